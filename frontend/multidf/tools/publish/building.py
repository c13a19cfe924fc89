"""Builds what the plan says, level by level, and records each image once we know what it was built from.

Each level is one run of bake, and pulls the levels below by digest. So a user stands on exactly the published bytes,
whatever the builder has in its cache, and its steps have the same cache keys on the day that only it is built.

Bake pushes to a tag that no other build has, which is how we learn the digest on every driver, and even where a
neighbour's failure leaves no metadata. Only then do we check that the inputs have not moved, and write the record.
"""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import networkx

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.oci import platform as platforms
from multidf.base.oci.platform import Platform
from multidf.tools.bakewriter.wiring import Published
from multidf.tools.builder import DOCKER_DRIVER
from multidf.tools.parallel import parallel_map
from multidf.tools.publish import why
from multidf.tools.publish.baking import Baker, Push
from multidf.tools.publish.plan import Build, Decision, PushedImage, build_order
from multidf.tools.publish.record import Record, RecordTag, cache_tag
from multidf.tools.publish.selection import Selection
from multidf.tools.publish.store import Store
from multidf.tools.publish.survey import Survey, keys_of
from multidf.tools.registry import images as registry_images
from multidf.tools.registry.manifests import Manifest
from multidf.tools.sources.world import World
from multidf.tools.watch import WatchedFolder

# A Distribution registry says this now and then while two pushes bring it one layer, as an image and its cache do.
_LOST_BLOB = "blob unknown"


def published(image: PushedImage, build: Build) -> Published:
    record = build.record
    is_part = image.part is not None and record.key == keys_of(image)[0]
    repository = build.repository if image.repositories[0] in build.absent_from else image.repositories[0]
    built_for = image.part.platforms if image.part and is_part else image.platforms
    manifests = {_platform(name): f"{repository}@{digest}" for digest, name in record.manifests.items() if name}
    return Published(f"{repository}@{record.digest}", frozenset(map(_platform, built_for)), manifests)


def _platform(text: str) -> Platform:
    return platforms.parse(text).normalized()


def inputs_of(selection: Selection, image: PushedImage) -> why.Inputs:
    hashed = selection.hashed
    used = {name: hashed.images[name].fingerprint for name in image.uses if name in hashed.images}
    return why.Inputs(hashed, [image.name, *selection.parts[image.name]], used)


class Building:
    """With `keeps_cache`, each image has a layer cache in its repository."""

    def __init__(
        self,
        world: World,
        selection: Selection,
        survey: Survey,
        store: Store,
        baker: Baker,
        say: Callable[[str], None],
        keeps_cache: bool,
    ) -> None:
        self._world = world
        self._selection = selection
        self._images = {image.name: image for image in selection.images}
        self._survey = survey
        self._store = store
        self._baker = baker
        self._say = say
        self._keeps_cache = keeps_cache
        # What bake has said of each image.
        self.metadata: dict[str, Any] = {}

    def build(self, decisions: Mapping[str, Decision]) -> None:
        builds = {name: each.build for name, each in decisions.items() if each.build}
        groups = networkx.condensation(build_order(decisions))
        for generation in networkx.topological_generations(groups):
            level = [sorted(groups.nodes[node]["members"]) for node in generation]
            level = [[name for name in group if not decisions[name].twin] for group in level]
            # Where layers cannot show that two images share their steps, no cache may have a part in them.
            uncached = {name for group in level if self._must_be_uncached(group, decisions) for name in group}
            self._build_level(level, decisions, builds, uncached)
            if apart := [group for group in level if group[0] not in builds]:
                self._say("the cache gave two stages of one file different layers, so they are built again without it")
                self._build_level(apart, decisions, builds, {name for group in apart for name in group})
            for name in (name for group in level for name in group if name not in builds):
                raise BuildError(f"{name} does not get the layers of its earlier stage, so no tag was moved")
            for name, each in decisions.items():
                if each.twin in builds and name not in builds:
                    lacking = set(self._images[name].repositories).difference(self._images[each.twin].repositories)
                    builds[name] = builds[each.twin]._replace(absent_from=tuple(sorted(lacking)))
                    self._survey.note_built(name, builds[name])

    def _must_be_uncached(self, group: Sequence[str], decisions: Mapping[str, Decision]) -> bool:
        if any(decisions[name].is_uncached for name in group):
            return True
        if len(group) == 1:
            return False
        stages = self._selection.stages.uses
        bound = [(earlier, user) for name in group for earlier, user in self._images[name].stages if earlier in group]
        are_checked = all(user in group and use.is_base for earlier, user in bound for use in stages[user][earlier])
        waits = {(other, name) for name in group for other in decisions[name].waits_for if other in group}
        return not are_checked or not waits <= set(bound) or any(self._images[name].always for name in group)

    def _build_level(
        self,
        level: Sequence[Sequence[str]],
        decisions: Mapping[str, Decision],
        builds: dict[str, Build],
        uncached: Collection[str],
        retries: int = 2,
    ) -> None:
        """Adds to `builds` those that succeed."""
        started = time.time()
        serials = {
            name: max(int(started * 1000), self._survey.found[name].latest + 1) for group in level for name in group
        }
        groups = {name: group for group in level for name in group}
        pushes = parallel_map(lambda name: self._push(name, groups[name], serials[name], name in uncached), groups)
        pulled = {name: published(self._images[name], build) for name, build in builds.items()}
        baked = self._baker.push(pushes, pulled)
        self.metadata |= baked.metadata
        self._refuse_moved_inputs(list(pushes))
        manifests = parallel_map(lambda name: self._pushed(pushes[name], baked.metadata.get(name, {})), pushes)
        digests = {name: each.record.digest for name, each in builds.items()}
        digests |= {name: manifest.digest for name, manifest in manifests.items() if manifest}
        for name in (name for name in pushes if name not in digests and not baked.failure):
            raise BuildError(f"{name} was built, but the registry does not have {pushes[name].names[0]}")

        def record(name: str) -> Build:
            image, manifest = self._images[name], manifests[name]
            assert manifest
            self._store.remember(image.repositories, manifest)
            value = image.part.fingerprint if image.part else image.fingerprint
            apart = self._left_apart(image, decisions)
            uses = {each: digests[each] for each in image.uses if each in digests and each not in apart}
            uncached_at = self._uncached_at(image, pushes[name], int(started))
            made = Record(value or "", manifest.digest, manifest.platforms(), uses, uncached_at, serials[name])
            return self._record(image, made._replace(key=keys_of(image)[0], is_rebuild=decisions[name].is_rebuild))

        finished = (group for group in level if digests.keys() >= set(group) and self._share_layers(group, digests))
        builds |= parallel_map(record, (name for group in finished for name in group))
        if baked.failure and not (retries and _LOST_BLOB in baked.failure.said):
            raise baked.failure
        if baked.failure and (rest := [group for group in level if group[0] not in builds]):
            self._say("the registry has lost sight of a layer, so the push is tried again")
            self._build_level(rest, decisions, builds, uncached, retries - 1)

    def _pushed(self, push: Push, metadata: Mapping[str, Any]) -> Manifest | None:
        if not push.is_by_digest:
            return self._store.destinations.manifest(push.names[0])
        digest = metadata.get("containerimage.digest")
        return self._store.destinations.manifest(f"{push.names[0]}@{digest}") if digest else None

    def _left_apart(self, image: PushedImage, decisions: Mapping[str, Decision]) -> set[str]:
        """The earlier stages that it has built for itself, since they are no part of this run."""
        can_stand = self._selection.stages.can_stand
        return {
            earlier
            for earlier, user in image.stages
            if decisions[earlier].is_bystander and not can_stand(user, earlier)
        }

    def _push(self, name: str, group: Sequence[str], serial: int, is_uncached: bool) -> Push:
        image = self._images[name]
        home, key = image.repositories[0], keys_of(image)[0]
        tag = f"mdfb-{serial:013}-{key}-{os.urandom(4).hex()}"
        push = Push([f"{repository}:{tag}" for repository in image.repositories], group, is_uncached, bool(image.part))
        if any(map(self._store.destinations.denies, push.names)) and self._world.builder.driver != DOCKER_DRIVER:
            push = push._replace(names=image.repositories, is_by_digest=True)
        if not self._keeps_cache:
            return push
        # Only the last build's cache is read. An earlier one could have steps from before a rebuild.
        listed = self._survey.tags_in(home)
        if image.fingerprint:
            own = [each for each in map(RecordTag.parse, listed) if each and each.key == key]
            earlier = max(own).cache_tag if own else ""
            is_current = bool(own) and (max(own).is_rebuild or max(own).serial >= self._survey.found[name].rebuilt)
        else:
            earlier, is_current = max((each for each in listed if _is_cache_of(each, key)), default=""), True
        is_usable = earlier in listed and is_current and not is_uncached
        can_export = self._world.builder.driver != DOCKER_DRIVER
        return push._replace(
            cache_from=f"{home}:{earlier}" * is_usable, cache_to=f"{home}:{cache_tag(serial, key)}" * can_export
        )

    def _uncached_at(self, image: PushedImage, push: Push, now: int) -> int | None:
        """Steps that may have come from a cache are as old as those of the last build."""
        specs = list(map(self._world.graph.project.spec, [image.name, *self._selection.parts[image.name]]))
        if push.is_uncached or all(spec.settings.get("no-cache") for spec in specs):
            return now
        if last := self._survey.found[image.name].last:
            return last.uncached
        return None if push.cache_from or any(spec.settings.get("cache-from") for spec in specs) else now

    def _record(self, image: PushedImage, record: Record) -> Build:
        if record.fingerprint:
            inputs = inputs_of(self._selection, image).stored(record.fingerprint)
            record = record.with_inputs(inputs)
            for repository in image.repositories:
                self._store.add_record(repository, record, inputs)
                self._store.mark(repository, record, self._survey.tags_in(repository))
        build = Build(record, image.repositories[0], is_own=True)
        self._survey.note_built(image.name, build)
        return build

    def _share_layers(self, group: Sequence[str], digests: Mapping[str, str]) -> bool:
        """Whether each later stage of the group starts with the layers of its earlier one."""

        def layers(name: str, platform: Platform | None) -> tuple[str, ...] | None:
            found = registry_images.layers_of(
                self._store.destinations, self._images[name].repositories[0], digests[name]
            )
            return next(iter(found.values())) if len(found) == 1 else found.get(machine(platform))

        machine = self._world.graph.project.machine
        uses = (
            use for name in group for listed in self._selection.stages.uses.get(name, {}).values() for use in listed
        )
        for use in (use for use in uses if use.is_base and use.earlier.image in group):
            below, above = layers(use.earlier.image, use.earlier.platform), layers(use.user.image, use.user.platform)
            if below is not None and above is not None and above[: len(below)] != below:
                return False
        return True

    def _refuse_moved_inputs(self, names: Sequence[str]) -> None:
        members = {member for name in names for member in (name, *self._selection.parts[name])}
        prints = (each for goal, each in self._selection.hashed.prints.items() if goal.image in members)
        reads = list(dict.fromkeys(read for each in prints for read in each.listings))
        moved = list(self._world.pulls.moved())
        for local, disk in self._world.graph.project.files.disks().items():
            if isinstance(disk, WatchedFolder):
                changed = disk.changed(read for read in reads if read[0].local == local)
                moved += (shown_path(disk.shown(path) or ".") for path in changed)
        if moved:
            first = ", ".join(list(dict.fromkeys(moved))[:5])
            raise BuildError(f"{first} changed during the run, so no tag was moved. Run it again")


def _is_cache_of(tag: str, key: str) -> bool:
    return tag.startswith("mdfc-") and tag.endswith(key)
