"""`Targets` writes the bake file for some images or stages of a project."""

import csv
import io
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.redact import redact
from multidf.base.files import globs, native
from multidf.base.gocompat import paths
from multidf.base.oci.platform import Platform
from multidf.compiler.inputs.record import GoalInputs
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.program.surroundings import POLICY_FILE
from multidf.compiler.request.contexts import Declares
from multidf.compiler.request.stock import OUR_IMAGE
from multidf.tools.bakereader import policies
from multidf.tools.bakereader.targets import INLINE, LINK, is_path
from multidf.tools.bakewriter import grants, sharing
from multidf.tools.bakewriter.document import BakeFile, TargetNames, folder, target_of
from multidf.tools.bakewriter.wiring import CANNOT, Frontend, Published, Variant, Wiring
from multidf.tools.graph import ImageGraph

_STOCK = "docker/dockerfile:1"
# A further target for another platform exports nothing.
_EXPORTS = ("tags", "output", "cache-to")


class Targets:
    """`names` are images and stages. `published` has the images to pull, and `only` the platforms to keep to."""

    def __init__(
        self,
        graph: ImageGraph,
        names: Sequence[str],
        frontend: Frontend,
        published: Mapping[str, Published] = {},
        only: Collection[Platform] = (),
    ) -> None:
        self._graph = graph
        self._project = graph.project
        self._compiler = graph.project.compiler
        self._root = graph.project.root
        self._frontend = frontend
        self._published = published
        wanted = list(dict.fromkeys(map(self._project.selected, names)))
        self._wiring = Wiring(graph, wanted, frontend, published, only)
        new = TargetNames(each.name for each in self._compiler.program.images).new
        # The name of each target.
        self.names = {variant: new(variant.selected, self._suffix(variant)) for variant in self._wiring.wires}
        self._shared = self._shares()
        self._group = [self.names[self._wiring.usual(each)] for each in wanted]

    def file(self) -> BakeFile:
        return BakeFile({name: self._target(variant) for variant, name in self.names.items()}, self._group)

    def needing_ours(self) -> dict[Variant, BuildError]:
        """For each target that stock cannot build, the reason."""
        reasons = {variant: self._wiring.beyond_stock(variant) for variant in self.names}
        return {variant: reason for variant, reason in reasons.items() if reason}

    def _suffix(self, variant: Variant) -> str:
        return "" if variant == self._wiring.usual(variant.selected) else "-".join(map(str, variant.platforms))

    def _target(self, variant: Variant) -> dict[str, Any]:
        if self._wiring.is_own_build(variant):
            target = self._own_build(variant)
        elif self._project.entry:
            target = self._through_entry(variant)
        else:
            target = self._through_image_lines(variant)
        contexts = target.get("contexts", {})
        for key, (_, source) in self._wiring.wires[variant].items():
            contexts[key] = LINK + self.names[source] if isinstance(source, Variant) else f"docker-image://{source}"
        given = self._project.request.build_contexts
        contexts |= {key: folder(value) if is_path(value) else value for key, value in given.items()}
        platforms = [str(each) for each in variant.platforms if each]
        settings = self._settings(variant) | {"contexts": dict(sorted(contexts.items())), "platforms": platforms}
        return target | settings | ({"policy": target["policy"]} if "policy" in target else {})

    def _settings(self, variant: Variant) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if spec := self._wiring.spec(variant):
            _require_files(spec)
            settings = {**spec.settings, "tags": self._project.tags_for_bake(spec.name), "output": list(spec.outputs)}
        if variant.selected.target or self._suffix(variant):
            settings |= dict.fromkeys(_EXPORTS, ())
        # The steps of an image that is handed over by `target:` may run in its user's session.
        steps = self._graph.beneath(variant.goals(), self._published.__contains__)
        return settings | grants.declared(settings).joined(grants.of_goals(self._project, steps)).as_settings()

    def _own_build(self, variant: Variant) -> dict[str, Any]:
        goal, spec = self._graph.inputs[variant.goals()[0]], self._wiring.spec(variant)
        arguments = dict(self._compiler.options.build_args)
        if problem := self._wiring.beyond_stock(variant):
            if self._frontend is Frontend.STOCK:
                raise problem.within(CANNOT)
            arguments["BUILDKIT_SYNTAX"] = self._our_frontend(goal)
        elif goal.frontend and (not spec or _is_ours(goal.frontend)):
            arguments.setdefault("BUILDKIT_SYNTAX", _STOCK)
        if not spec:
            return self._entry_paths() | {"target": goal.target_name, "args": arguments}
        stage = (variant.selected.target or spec.target) if spec.unlinked else goal.target_name
        return target_of(spec, self._root) | {"target": stage, "args": {**arguments, **spec.build_args}}

    def _our_frontend(self, goal: GoalInputs) -> str:
        named = self._compiler.options.build_args.get("BUILDKIT_SYNTAX")
        return named or (goal.frontend if _is_ours(goal.frontend) else self._project.frontend or OUR_IMAGE)

    def _entry_paths(self) -> dict[str, Any]:
        """Bake looks for a Dockerfile from the context."""
        entry = self._project.request.paths[0]
        return {"context": folder(self._root), "dockerfile": native.relative(entry, self._root)}

    def _through_entry(self, variant: Variant) -> dict[str, Any]:
        arguments = {"MULTIDF_SHARE": self._shared[variant]} if variant in self._shared else {}
        if not self._project.frontend:
            arguments["BUILDKIT_SYNTAX"] = OUR_IMAGE
        arguments |= self._compiler.options.build_args
        return self._entry_paths() | {"target": self._project.as_target(*variant.selected), "args": arguments}

    def _shares(self) -> dict[Variant, str]:
        """The value of MULTIDF_SHARE for each target that shares a transfer."""
        if not self._project.entry:
            return {}
        through_entry = (variant for variant in self.names if not self._wiring.is_own_build(variant))
        spelled = {variant: self._project.as_target(*variant.selected) for variant in through_entry}
        # MULTIDF_SHARE would take a path with brackets for a glob, so such a target has a transfer of its own.
        sharers = [variant for variant, name in spelled.items() if name and globs.is_literal(name)]
        shared: dict[Variant, str] = {}
        for group in sharing.groups({variant: self._wiring.compiled_by(variant) for variant in sharers}):
            shared |= dict.fromkeys(group, _csv(list(dict.fromkeys(spelled[variant] for variant in group))))
        return shared

    def _through_image_lines(self, variant: Variant) -> dict[str, Any]:
        """For an image that needs our frontend, where no entry file on the disk declares it as it is.

        A line is the only way to tell the frontend of an image whose fragments lie outside its own context.
        """
        goal = self._graph.inputs[variant.goals()[0]]
        if goal.image is None:
            stage = variant.selected.target
            raise BuildError(f"{stage} is built through the entry file, whose lines -f and --set cannot change")
        image, declared = goal.image, self._compiler.images(variant.platforms[0]).by_name
        lines = []
        for name, (url, place) in self._compiler.program.libraries.items():
            if redact(url) != url:
                raise BuildError("this URL would go into the bake file: give git its credentials another way", place)
            lines.append(f"# library={name} {url}")
        lines.append(_line(image))
        # Their wires stand for the images that it uses, so only their tags matter.
        used = dict.fromkeys([*(wire.image for wire in self._wiring.wires[variant].values()), *image.links.values()])
        for other in (declared[name.lower()] for name in used if name != image.name):
            lines.append(_line(other._replace(file="given-by-bake", context="", target="", contexts={})))
        arguments = {"BUILDKIT_SYNTAX": self._our_frontend(goal), **self._compiler.options.build_args}
        return {
            "context": folder(self._root),
            INLINE: "".join(f"{line}\n" for line in lines),
            "target": self._project.as_target(*variant.selected),
            "args": {**arguments, **image.build_args},
            "labels": dict(image.labels),
            "policy": self._policies_from_root(image),
        }

    def _policies_from_root(self, image: ImageSpec) -> list[str]:
        """The target has neither the image's context nor its Dockerfile, from which buildx would find these."""

        def moved(name: str) -> str:
            return name if name.startswith("cwd://") else paths.join(image.context, name)

        own = [policies.with_files_moved(each, moved) for each in image.settings.get("policy", ())]
        beside = image.file + POLICY_FILE
        if os.path.isfile(os.path.join(self._root, beside)) and not any(map(policies.is_disabled, own)):
            return [policies.of_file(beside), *own]
        return own


def _require_files(spec: ImageSpec) -> None:
    """Only a build needs these, so they were let pass when the image was read."""
    paths = [secret["src"] for secret in spec.settings.get("secret", ()) if secret.get("src")]
    for path in (*paths, *(path for key in spec.settings.get("ssh", ()) for path in key.get("paths", ()))):
        if not os.path.exists(path):
            raise BuildError(f"target {spec.name}: the secret or ssh key {shown_path(path)} does not exist", spec.place)


def _is_ours(frontend: str) -> bool:
    return bool(frontend) and "dockerfile" not in frontend.rpartition("/")[2]


def _line(image: ImageSpec) -> str:
    """Build-args and labels are left to the client, which can also pass values of several lines."""
    tags = (tag for tag in image.tags if tag not in image.shadowed_tags)
    words = [image.name, "-f", image.file, *(word for tag in tags for word in ("-t", tag))]
    if image.target:
        words += ["--target", image.target]
    for key, context in image.contexts.items():
        value = LINK + context.value if context.declares is Declares.IMAGE else context.value or "."
        words += ["--build-context", f"{key}={value}"]
    return "# image=" + shlex.join([*words, "--", paths.clean(image.context)])


def _csv(fields: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(fields)
    return line.getvalue().removesuffix("\r\n")
