"""One run of bake, for some images to push or for the jobs. It reads no registry, and no declared tag moves here."""

import json
import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import fingerprint
from multidf.compiler.program.spec import ImageSpec
from multidf.tools import buildx, exports
from multidf.tools.bakereader.reader import EPOCH
from multidf.tools.bakereader.targets import INLINE, LINK
from multidf.tools.bakewriter.document import BakeFile
from multidf.tools.bakewriter.targets import Targets
from multidf.tools.bakewriter.wiring import Frontend, Published
from multidf.tools.fingerprints import settings
from multidf.tools.fingerprints.stamps import annotation_name
from multidf.tools.publish import allowances
from multidf.tools.publish.passed import BakeArguments
from multidf.tools.publish.selection import Selection, Wish
from multidf.tools.sources import policy
from multidf.tools.sources.world import World

_BARRIER = "multi-df-barrier"

Written = dict[str, dict[str, Any]]


class Push(NamedTuple):
    # A tag in each of its repositories that no other build has.
    names: Sequence[str]
    # The images that share steps with it in this run of bake, itself included.
    group: Sequence[str]
    is_uncached: bool = False
    is_partial: bool = False
    # The references of the layer caches to read and to write.
    cache_from: str = ""
    cache_to: str = ""
    # It gets no tag, and so `names` are its bare repositories.
    is_by_digest: bool = False


class Baked(NamedTuple):
    failure: buildx.Failed | None
    # What bake says of each image or job that it was asked for.
    metadata: Mapping[str, Any]


class Baker:
    def __init__(self, world: World, selection: Selection, wish: Wish, arguments: BakeArguments) -> None:
        self._world = world
        self._selection = selection
        self._project = world.graph.project
        self._wish = wish
        self._arguments = arguments
        # The targets whose steps have run without cache in this run. Once is enough.
        self._refreshed: set[str] = set()

    def push(self, pushes: Mapping[str, Push], published: Mapping[str, Published]) -> Baked:
        targets, written, names = self._written(list(pushes), published)
        uncached: set[str] = set()
        for image, push in pushes.items():
            members = [image, *self._selection.parts[image]]
            written[names[image]] |= self._pushing(written[names[image]], image, push)
            # The daemon may take a user's steps from the cache, and with them the old layers of a part.
            has_uncached_part = any(self._is_never_cached(each) for each in members[1:])
            uncached.update(members if push.is_uncached else members[:has_uncached_part])
            for variant, name in targets.names.items() if push.cache_from else ():
                if variant.selected.image in members:
                    cache = {"type": "registry", "ref": push.cache_from}
                    written[name]["cache-from"] = [*written[name].get("cache-from", ()), cache]
        for variant, name in targets.names.items():
            image = variant.selected.image
            self._separate_secrets(written[name], pushes[image].group if image in pushes else [image])
            if image in uncached and (image in pushes or image not in self._refreshed):
                written[name] |= {"no-cache": True, "no-cache-filter": []}
        if bound := [names[image] for image, push in pushes.items() if len(push.group) > 1]:
            written[_BARRIER] = _barrier(bound)
        baked = self._bake(targets, written, names, published)
        if not baked.failure:
            self._refreshed.update(uncached, filter(self._is_never_cached, pushes))
        return baked

    def run(self, jobs: Sequence[str], published: Mapping[str, Published]) -> Baked:
        targets, written, names = self._written(jobs, published)
        for variant, name in targets.names.items():
            self._separate_secrets(written[name], [variant.selected.image])
            if variant.selected.image in self._refreshed:
                written[name] |= {"no-cache": False, "no-cache-filter": []}
            elif variant.selected.image in self._selection.rebuild:
                written[name] |= {"no-cache": True, "no-cache-filter": []}
        for job, name in names.items():
            spec = self._project.spec(job)
            # Bake would push a `registry` output whatever it says.
            outputs = [
                {**each, "type": "image"} if each["type"] == "registry" else each
                for each in exports.others(spec.outputs)
            ]
            written[name] |= {"tags": self._project.tags_for_bake(job), "call": spec.settings.get("call")}
            written[name]["output"] = outputs or ([] if written[name]["call"] else [{"type": "cacheonly"}])
            if job in published:
                written[name] |= self._stamped(written[name])
        return self._bake(targets, written, names, published)

    def _written(
        self, images: Sequence[str], published: Mapping[str, Published]
    ) -> tuple[Targets, Written, dict[str, str]]:
        """The targets, none of which exports anything yet, and the target's name for each of the images."""
        wanted, stages = list(map(self._project.as_target, images)), self._selection.stages
        targets = Targets(self._world.graph, wanted, Frontend.STOCK_IF_POSSIBLE, published, self._wish.only_platforms)
        file = targets.file()
        names = dict(zip(images, file.group, strict=True))
        written: Written = {
            name: {**target, "tags": [], "output": [], "call": None} for name, target in file.targets.items()
        }
        for variant, name in targets.names.items():
            image, target = variant.selected.image, written[name]
            target["platforms"] = target["platforms"] or self._pinned_platform(image)
            for number, earlier in enumerate(stages.uses.get(image, ())):
                if earlier in published and stages.can_stand(image, earlier):
                    pulled = f"docker-image://{published[earlier].reference}"
                    target["contexts"] |= dict.fromkeys(stages.contexts(image, earlier), pulled)
                elif (
                    earlier in names
                    and earlier not in published
                    and set(target["platforms"]) <= set(written[names[earlier]]["platforms"] or target["platforms"])
                ):
                    # Bake keeps a target's steps at hand until its users have ended. This one never reads it.
                    target["contexts"][f"multi-df-shares-{number}"] = LINK + names[earlier]
        return targets, written, names

    def _is_never_cached(self, image: str) -> bool:
        return any(map(self._project.spec(image).settings.get, ("no-cache", "no-cache-filter")))

    def _pushing(self, target: Mapping[str, Any], image: str, push: Push) -> dict[str, Any]:
        # The target's own output keeps its options, such as the compression.
        own = exports.pushing(self._project.spec(image).outputs)[0]
        options = {key: value for key, value in own.items() if key not in ("name", "push-by-digest")}
        if push.is_by_digest:
            options["push-by-digest"] = "true"
        if self._may_get_other_compression(image):
            options.setdefault("force-compression", "true")
        changes = self._stamped(target) | {
            "tags": list(push.names),
            "output": [options | {"type": "image", "push": "true"}],
        }
        if push.is_partial:
            # It must be an index, as the whole image will be, to take that one's annotations.
            changes["args"] = {**target.get("args", {}), "BUILDKIT_MULTI_PLATFORM": "1"}
        if push.cache_to:
            cache = {"type": "registry", "ref": push.cache_to, "mode": "max", "ignore-error": "true"}
            changes["cache-to"] = [
                *target.get("cache-to", ()),
                cache | {"image-manifest": "true", "oci-mediatypes": "true"},
            ]
        return changes

    def _may_get_other_compression(self, image: str) -> bool:
        """The daemon compresses a layer once, for whichever image asks first.

        Forcing gzip costs nothing. Forcing another would convert the base's layers too, so that is done only for a
        Dockerfile that is also pushed in another form.
        """
        spec = self._project.spec(image)
        own = exports.compression(exports.pushing(spec.outputs)[0])
        rivals = [each for kind, specs in self._by_compression.items() if kind != own for each in specs]
        return own in self._by_compression and any(
            own == "gzip" or (each.inline or each.file) == (spec.inline or spec.file) for each in rivals
        )

    @cached_property
    def _by_compression(self) -> dict[str, list[ImageSpec]]:
        found: dict[str, list[ImageSpec]] = {}
        for spec in self._project.specs.values():
            for kind in map(exports.compression, exports.pushing(spec.outputs)):
                found.setdefault(kind, []).append(spec)
        # It is a form of gzip, and a conversion would change the layers themselves.
        found.pop("estargz", None)
        return found

    def _stamped(self, target: Mapping[str, Any]) -> dict[str, Any]:
        stamps = self._wish.stamps
        given = set(map(annotation_name, stamps.annotations))
        own = [each for each in target.get("annotations", ()) if annotation_name(each) not in given]
        return {"labels": {**target.get("labels", {}), **stamps.labels}, "annotations": [*own, *stamps.annotations]}

    def _pinned_platform(self, image: str) -> list[str]:
        """The fingerprint is for this machine's platform, and the builder may have another."""
        goal, own = self._world.graph.inputs.get(Goal(image, ("",), None)), self._project.machine(None)
        return [str(own)] if goal and goal.config and goal.config.platform.normalized() == own else []

    def _separate_secrets(self, target: dict[str, Any], images: Collection[str]) -> None:
        """The daemon's cache key ignores a secret, so it would give one target the step that ran with another's.

        A limit that Linux has not enforced since 2.4 is the most harmless thing that does go into the key.
        """
        graph = self._world.graph
        goals = (each for goal, each in graph.inputs.items() if goal.image in images)
        found = filter(None, (settings.mounted_sources(self._project, goal) for goal in goals))
        sources = sorted(set(map(fingerprint.digest, found)))
        if sources and not any(each.startswith("windows") for each in target["platforms"]):
            target["ulimits"] = [f"locks={int(fingerprint.digest(sources)[:15], 16)}", *target.get("ulimits", ())]

    def _bake(
        self, targets: Targets, written: Written, names: Mapping[str, str], published: Mapping[str, Published]
    ) -> Baked:
        # Bake would turn the first into a build-arg that no fingerprint has seen.
        environment = {name: value for name, value in os.environ.items() if name not in (EPOCH, buildx.RELATIVE_PATHS)}
        environment |= self._project.definition.secret_variables
        request = self._project.request
        allowed = set(allowances.of_overrides(request.overrides, request.context))
        for variant, name in targets.names.items():
            if self._project.spec(variant.selected.image).is_service:
                allowed.update(allowances.of_service(written[name]))
        pulled = (name for each in published.values() for name in (each.reference, *each.manifests.values()))
        with tempfile.TemporaryDirectory(prefix="multi-df-") as folder:
            definition, rules, metadata = (Path(folder, f"{name}.json") for name in ("publish", "policy", "metadata"))
            definition.write_text(BakeFile(written, [*names.values(), *written.keys() & {_BARRIER}]).text())
            rules.write_text(self._world.policy_text(pulled))
            words = [f"--file={definition}", *(f"--allow={each}" for each in sorted(allowed)), *self._arguments.flags]
            is_by_digest = any("push-by-digest" in each for name in names.values() for each in written[name]["output"])
            words += [f"--metadata-file={metadata}"] if self._arguments.metadata_file or is_by_digest else []
            try:
                buildx.bake(words, {**environment, policy.VARIABLE: str(rules)})
            except buildx.Failed as failure:
                advice = self._missing_frontend(targets, written)
                return Baked(buildx.Failed(f"the build failed, so no tag was moved{advice}", failure.said), {})
            said = json.loads(metadata.read_bytes()) if metadata.exists() else {}
        return Baked(None, {image: said.get(name, {}) for image, name in names.items()})

    def _missing_frontend(self, targets: Targets, written: Written) -> str:
        """Explains a failure whose likely cause is that our own image is not published."""
        starts = cache(self._starts)
        for variant, reason in targets.needing_ours().items():
            frontend = written[targets.names[variant]]["args"].get("BUILDKIT_SYNTAX") or self._project.frontend
            if not starts(frontend):
                return (
                    f".\n{variant.selected.image} needs the multi-df frontend, since stock cannot build it: {reason}\n"
                    f"The builder cannot start the frontend's image {frontend}. Publish it from a checkout of "
                    "multi-df, with `docker buildx build --tag REGISTRY/multi-df --push .`, and name it in the "
                    "`# syntax=` line or with --build-arg BUILDKIT_SYNTAX=REGISTRY/multi-df"
                )
        return ""

    def _starts(self, frontend: str) -> bool:
        """Only the builder can tell, since it may have a mirror or a local image that this machine cannot see."""
        try:
            buildx.ask_frontend(frontend, self._world.builder_name, "--call=targets")
        except BuildError:
            return False
        return True


def _barrier(names: Sequence[str]) -> dict[str, Any]:
    """A target that builds nothing, but is wired to these.

    Bake starts no target before its users are compiled, so with this one they all start together. Otherwise one could
    finish an uncached stage before another began, and each would get a stage of its own.
    """
    wires = {f"wait-{number}": LINK + name for number, name in enumerate(names)}
    return {INLINE: "FROM scratch", "contexts": wires, "output": [{"type": "cacheonly"}]}
