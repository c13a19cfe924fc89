"""`Targets` writes the bake file for some images or stages of a project."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.diagnostics.redact import redact
from multidf.base.files import globs, native
from multidf.base.gocompat import paths
from multidf.compiler.link.images import Declared
from multidf.compiler.link.targets import Selected
from multidf.compiler.request.contexts import MAIN, Declares
from multidf.compiler.request.stock import OUR_IMAGE
from multidf.tools.bake import needs, sharing
from multidf.tools.bake.document import BakeFile, Target, TargetNames, folder
from multidf.tools.bake.wiring import CANNOT, Build, Frontend, Wiring
from multidf.tools.bakefile.targets import LINK, is_path, links_of
from multidf.tools.images import as_target, selected, tags_of
from multidf.tools.project import Project

_STOCK = "docker/dockerfile:1"
# A further target for another platform exports nothing.
_EXPORTS = ("tags", "output", "cache-to")


class Targets:
    """`names` are images, stages and unlinked targets. `published` has the references of the images to pull."""

    def __init__(
        self, project: Project, names: Sequence[str], frontend: Frontend, published: Mapping[str, str] = {}
    ) -> None:
        self._project = project
        self._compiler = project.compiler
        self._root = project.folders[MAIN]
        self._published = published
        self._unlinked = self._with_links([name for name in names if name in project.unlinked])
        wanted = list(dict.fromkeys(selected(project, name) for name in names if name not in project.unlinked))
        linked = (each for target in self._unlinked.values() for each in links_of(target))
        helpers = [Selected(name, "") for name in linked if name not in project.unlinked and name not in published]
        self._wiring = Wiring(project, list(dict.fromkeys([*wanted, *helpers])), frontend, published)
        new = TargetNames([*(line.name for line in self._compiler.program.images), *project.unlinked]).new
        self._names = {build: new(build.selected, self._suffix(build)) for build in self._wiring.wires}
        built = frozenset(goal.image for goal in self._wiring.inputs) - published.keys()
        project.require_complete([*(build.selected.image for build in self._names), *self._unlinked])
        self._grants = needs.of_goals(project, self._wiring.inputs, built)
        self._shared = self._shares()
        self._group = [self._names[self._wiring.usual(each)] for each in wanted]
        self._group += (name for name in names if name in project.unlinked)

    def file(self) -> BakeFile:
        written = {name: self._target(build) for build, name in self._names.items()}
        return BakeFile(written | {name: self._unlinked_target(name) for name in self._unlinked}, self._group)

    def names_of(self, image: str) -> list[str]:
        """The targets that build an image. The one for its own platforms comes first."""
        if image in self._unlinked:
            return [image]
        builds = (build for build in self._names if build.selected == (image, ""))
        return [self._names[build] for build in sorted(builds, key=self._suffix)]

    def notices(self) -> list[Notice]:
        return self._wiring.notices

    def needing_ours(self) -> dict[str, BuildError]:
        """For each image that stock cannot build, the reason."""
        reasons = {build.selected.image: self._wiring.beyond_stock(build) for build in self._names}
        return {image: reason for image, reason in reasons.items() if reason}

    def _with_links(self, names: list[str]) -> dict[str, Target]:
        unlinked = self._project.unlinked
        for name in names:
            names += (each for each in links_of(unlinked[name]) if each in unlinked and each not in names)
        return {name: dict(unlinked[name]) for name in names}

    def _unlinked_target(self, name: str) -> Target:
        def pulled(value: str) -> str:
            reference = self._published.get(value.removeprefix(LINK)) if value.startswith(LINK) else None
            return f"docker-image://{reference}" if reference else value

        target = self._unlinked[name]
        return target | {"contexts": {key: pulled(value) for key, value in target.get("contexts", {}).items()}}

    def _suffix(self, build: Build) -> str:
        return "" if build == self._wiring.usual(build.selected) else "-".join(map(str, build.platforms))

    def _target(self, build: Build) -> Target:
        if self._wiring.is_own_build(build):
            target = self._own_build(build)
        elif self._project.entry:
            target = self._through_entry(build)
        else:
            target = self._through_inline_entry(build)
        contexts = target.get("contexts", {})
        for key, (_, source) in self._wiring.wires[build].items():
            contexts[key] = LINK + self._names[source] if isinstance(source, Build) else f"docker-image://{source}"
        given = self._project.request.build_contexts
        contexts |= {key: folder(value) if is_path(value) else value for key, value in given.items()}
        platforms = [str(each) for each in build.platforms if each]
        return target | self._settings(build) | {"contexts": dict(sorted(contexts.items())), "platforms": platforms}

    def _settings(self, build: Build) -> Target:
        image, stage = build.selected
        settings = dict(self._project.settings.get(image, {}))
        if image:
            settings["tags"] = tags_of(self._project, image)
        if stage or self._suffix(build):
            settings = {key: value for key, value in settings.items() if key not in _EXPORTS}
        grants = needs.declared(settings)
        for goal in build.goals():
            grants = grants.joined(self._grants[goal])
        return settings | grants.as_settings()

    def _own_build(self, build: Build) -> Target:
        if problem := self._wiring.beyond_stock(build):
            raise problem.within(CANNOT)
        goal = self._wiring.inputs[build.goals()[0]]
        arguments = dict(self._compiler.options.build_args)
        if goal.frontend and (not goal.image or _is_ours(goal.frontend)):
            arguments.setdefault("BUILDKIT_SYNTAX", _STOCK)
        if not goal.image:
            return self._entry_paths() | {"target": goal.target_name, "args": arguments}
        image = goal.image
        own = {key: each for key, each in image.contexts.items() if each.declares is not Declares.IMAGE}
        contexts = {key: folder(self._root, each.value) if each.declares else each.value for key, each in own.items()}
        return {
            "context": folder(self._root, image.context),
            "dockerfile": native.relative(image.file, image.context or "."),
            "target": goal.target_name,
            "args": {**arguments, **image.build_args},
            "labels": dict(image.labels),
            "contexts": contexts,
        }

    def _entry_paths(self) -> Target:
        """Bake looks for a Dockerfile from the context."""
        entry = self._project.request.paths[0]
        return {"context": folder(self._root), "dockerfile": native.relative(entry, self._root)}

    def _through_entry(self, build: Build) -> Target:
        arguments = {"MULTIDF_SHARE": self._shared[build]} if build in self._shared else {}
        if not self._compiler.program.files[0].parsed.syntax:
            arguments["BUILDKIT_SYNTAX"] = OUR_IMAGE
        arguments |= self._compiler.options.build_args
        return self._entry_paths() | {"target": as_target(self._project, *build.selected), "args": arguments}

    def _shares(self) -> dict[Build, str]:
        """The value of MULTIDF_SHARE for each target that shares a transfer."""
        if not self._project.entry:
            return {}
        through_entry = (build for build in self._names if not self._wiring.is_own_build(build))
        spelled = {build: as_target(self._project, *build.selected) for build in through_entry}
        # MULTIDF_SHARE would take a path with brackets for a glob, so such a target has a transfer of its own.
        sharers = [build for build, name in spelled.items() if name and globs.is_literal(name)]
        shared: dict[Build, str] = {}
        for group in sharing.groups({build: self._wiring.compiled_by(build) for build in sharers}):
            shared |= dict.fromkeys(group, _csv(list(dict.fromkeys(spelled[build] for build in group))))
        return shared

    def _through_inline_entry(self, build: Build) -> Target:
        """For an image that needs our frontend, where no entry file on the disk declares it as it is."""
        goal = self._wiring.inputs[build.goals()[0]]
        if goal.image is None:
            problem = f"{build.selected.target} is built through the entry file, whose lines -f and --set cannot change"
            raise BuildError(problem)
        program, image = self._compiler.program, goal.image
        declared = self._compiler.images(build.platforms[0]).by_name
        lines = []
        for name, (url, place) in program.libraries.items():
            if redact(url) != url:
                raise BuildError("this URL would go into the bake file: give git its credentials another way", place)
            lines.append(f"# library={name} {url}")
        lines.append(_line(image))
        # Their wires stand for the images that it uses, so only their tags matter.
        used = dict.fromkeys(wire.image for wire in self._wiring.wires[build].values())
        used |= dict.fromkeys(each.value for each in image.contexts.values() if each.declares is Declares.IMAGE)
        stand_ins = (declared[name.lower()] for name in used if name != image.name)
        lines += (_line(Declared(each.name, each.place, each.tags, "given-by-bake")) for each in stand_ins)
        entry = program.files[0].parsed.syntax
        frontend = goal.frontend if _is_ours(goal.frontend) else entry.value if entry else OUR_IMAGE
        return {
            "context": folder(self._root),
            "dockerfile-inline": "".join(f"{line}\n" for line in lines),
            "target": as_target(self._project, *build.selected),
            "args": {"BUILDKIT_SYNTAX": frontend, **self._compiler.options.build_args, **image.build_args},
            "labels": dict(image.labels),
        }


def _is_ours(frontend: str) -> bool:
    return bool(frontend) and "dockerfile" not in frontend.rpartition("/")[2]


def _line(image: Declared) -> str:
    """Build-args and labels are left to the client, which can also pass values of several lines."""
    words = [image.name, "-f", image.file, *(word for tag in image.tags for word in ("-t", tag))]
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
