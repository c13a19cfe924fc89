"""`publish` keeps, retags or builds each image.

It works in rounds. Each round plans from what the registries hold, and then builds, or else runs the jobs and moves the
tags. It ends with a round that finds nothing to do. So it reports what the tags held after its own writes, and of two
runs at once the last to write also rebuilds the children whose published base the other has changed.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.tools.builder import DOCKER_DRIVER
from multidf.tools.parallel import parallel_map
from multidf.tools.publish import plan, survey
from multidf.tools.publish.baking import Baker
from multidf.tools.publish.building import Building, inputs_of, published
from multidf.tools.publish.passed import BakeArguments
from multidf.tools.publish.plan import Action, Decision, Rules
from multidf.tools.publish.planfile import Planned
from multidf.tools.publish.record import CHECKED, fingerprint_tag, key_of
from multidf.tools.publish.selection import Selection, Wish
from multidf.tools.publish.store import Store
from multidf.tools.publish.survey import Survey
from multidf.tools.registry.client import RegistryError
from multidf.tools.registry.destinations import Destinations
from multidf.tools.sources.world import World

# An undisturbed run takes three rounds. Each level that another run overwrites can cost two more.
_SPARE_ROUNDS = 8


class MaxAge(NamedTuple):
    seconds: int
    text: str


class Order(NamedTuple):
    wish: Wish = Wish()
    bake: BakeArguments = BakeArguments()
    is_dry_run: bool = False
    moves_tags: bool = True
    may_build: bool = True
    # Everything that is selected is built without cache.
    is_uncached: bool = False
    keeps_cache: bool = False
    verifies: bool = False
    max_age: MaxAge | None = None
    # Each is a prefix of our repositories, and the prefix to copy from.
    reuse: Sequence[tuple[str, str]] = ()


class Publication(NamedTuple):
    images: Mapping[str, Planned]
    jobs: Sequence[str]


def publish(world: World, order: Order, say: Callable[[Notice | str], None]) -> Publication:
    """`say` gets the progress as text, and warnings as notices."""
    say("computing fingerprints")
    selection = Selection(world, order.wish)
    for notice in selection.hashed.notices:
        say(notice)
    if not selection.images and not order.wish.only_platforms:
        say(Notice("no target has a tag to push, so nothing is published"))
    if order.keeps_cache and world.builder.driver == DOCKER_DRIVER:
        say(Notice("--cache writes no cache on the docker driver: use `docker buildx create --use`"))
    say("asking the registries")
    return _Run(world, selection, order, say).until_done()


class _Run:
    def __init__(self, world: World, selection: Selection, order: Order, say: Callable[[str], None]) -> None:
        self._selection = selection
        self._order = order
        self._say = say
        self._images = {image.name: image for image in selection.images}
        self._levels = plan.levels(selection.images)
        self._store = Store(Destinations(world.registry))
        reuse = survey.prefixes(order.reuse, selection.images)
        self._survey = Survey(self._store.destinations, selection.images, reuse, order.verifies)
        self._baker = Baker(world, selection, order.wish, order.bake)
        self._building = Building(world, selection, self._survey, self._store, self._baker, say, order.keeps_cache)
        if order.is_uncached:
            selection.rebuild |= dict.fromkeys(selection.parts, "--no-cache")
        self._rules = Rules(selection.rebuild, can_stand=selection.stages.can_stand)
        if order.max_age:
            oldest = time.time() - order.max_age.seconds
            self._rules = self._rules._replace(oldest=oldest, too_old=f"older than {order.max_age.text}")
        # The first thing that was done about each image, and why.
        self._done: dict[str, tuple[Action, str]] = {}
        # What each image's tags held before anything was built.
        self._held_at_first: dict[str, Mapping[str, str | None]] = {}

    def until_done(self) -> Publication:
        order, jobs = self._order, self._selection.jobs
        for _ in range(_SPARE_ROUNDS + 2 * max(self._levels.values(), default=0)):
            decisions = self._survey.plan(self._rules)
            self._held_at_first = self._held_at_first or {name: each.held for name, each in self._survey.found.items()}
            built, moved = (self._note(decisions, action) for action in (Action.BUILD, Action.RETAG))
            if built and not order.may_build:
                listed = "".join(f"\n  {name}: {self._done[name][1]}" for name in built)
                raise BuildError(f"--no-build: nothing was changed, since these would be built:{listed}")
            if order.is_dry_run:
                return self._outcome(decisions)
            decisions |= parallel_map(partial(self._settle, decisions), self._unsettled(decisions))
            if built:
                self._say(f"building {', '.join(built)}")
                self._building.build(decisions)
                self._survey.forget(built)
                continue
            if jobs:
                self._run_jobs(jobs, decisions)
                jobs = []
            if not moved or not order.moves_tags:
                self._write_metadata(decisions)
                return self._outcome(decisions)
            self._say(f"tagging {', '.join(moved)}")
            self._store.set_tags(
                (self._levels[name], decisions[name].digest or "", self._stale(name, decisions)) for name in moved
            )
            self._survey.forget(moved)
        unsettled = ", ".join([*built, *moved])
        raise BuildError(f"the registry does not keep what was pushed for {unsettled}. Is another run publishing them?")

    def _note(self, decisions: Mapping[str, Decision], action: Action) -> list[str]:
        """The images with that action. A build outranks a retag in what is reported."""
        names = [name for name, each in decisions.items() if each.action is action]
        new = [name for name in names if self._done.get(name, (Action.KEEP,))[0] not in (action, Action.BUILD)]
        reasons = parallel_map(lambda name: self._why(name, decisions[name]), new)
        self._done |= {name: (action, reason) for name, reason in reasons.items()}
        return names

    def _why(self, name: str, decision: Decision) -> str:
        if decision.why:
            return decision.why
        image, found, changes = self._images[name], self._survey.found[name], ""
        if not (found.compared or found.last or any(found.held.values())):
            return "first publish"
        if found.compared and found.compared.record.inputs and image.fingerprint:
            with suppress(RegistryError):
                blob = found.compared.record.inputs["digest"]
                stored = self._store.destinations.registry.document(found.compared.repository, blob)
                changes = inputs_of(self._selection, image).differences(stored or b"", decision.waits_for)
        waits = [f"{each} is built" for each in decision.waits_for[:2]]
        vague = "its steps changed" if found.compared else "its tags hold a build that has no record"
        return "; ".join(filter(None, [changes, *waits])) or vague

    def _stale(self, name: str, decisions: Mapping[str, Decision]) -> list[str]:
        return [tag for tag, held in self._survey.found[name].held.items() if held != decisions[name].digest]

    def _unsettled(self, decisions: Mapping[str, Decision]) -> list[str]:
        """The published images that lack a copy, a record or a fingerprint tag somewhere."""
        names = []
        for name, (action, build, *_) in decisions.items():
            if (
                build
                and not decisions[name].is_bystander
                and (build.absent_from or (build.record.fingerprint and not build.is_own))
            ):
                tag = fingerprint_tag(build.record.fingerprint)
                is_marked = all(tag in self._survey.tags_in(each) for each in self._images[name].repositories)
                if action is Action.RETAG or build.absent_from or build.record.uses is None or not is_marked:
                    names.append(name)
        return names

    def _settle(self, decisions: Mapping[str, Decision], name: str) -> Decision:
        """Brings a published image to all its repositories, so that a refusal there comes before any tag moves."""
        image, decision = self._images[name], decisions[name]
        build = decision.build
        assert build
        for repository in build.absent_from:
            self._store.copy(build.repository, repository, build.record)
        self._survey.note_copied(build, build.absent_from)
        try:
            self._mark(name, build, decisions)
        except RegistryError:
            # An image that is kept needs no write, and the user may have no right to one.
            if decision.action is not Action.KEEP:
                raise
        return decision._replace(build=build._replace(repository=image.repositories[0], absent_from=()))

    def _mark(self, name: str, build: plan.Build, decisions: Mapping[str, Decision]) -> None:
        image, record = self._images[name], build.record
        for repository in image.repositories if record.fingerprint else ():
            if record.uses is None:
                # Its layers have shown that it is right. With a record, the next run need not read them.
                uses = plan.stands_on(image, decisions, self._rules)
                checked = record._replace(uses=uses, serial=CHECKED, key=key_of(name))
                self._store.add_record(
                    repository, checked, inputs_of(self._selection, image).stored(record.fingerprint)
                )
            listed = self._survey.tags_in(repository)
            if decisions[name].action is Action.RETAG or fingerprint_tag(record.fingerprint) not in listed:
                self._store.mark(repository, record, listed)

    def _run_jobs(self, jobs: Sequence[str], decisions: Mapping[str, Decision]) -> None:
        self._say(f"running {', '.join(jobs)}")
        pulled = {name: published(self._images[name], each.build) for name, each in decisions.items() if each.build}
        baked = self._baker.run(jobs, pulled)
        if baked.failure:
            raise baked.failure
        self._building.metadata = {**baked.metadata, **self._building.metadata}

    def _write_metadata(self, decisions: Mapping[str, Decision]) -> None:
        """As bake writes it, with every image under its declared names."""
        if self._order.bake.metadata_file:
            names = (name for name, each in decisions.items() if each.build and not each.is_bystander)
            entries = self._building.metadata | parallel_map(lambda name: self._metadata(name, decisions[name]), names)
            Path(self._order.bake.metadata_file).write_text(json.dumps(entries, indent=2, sort_keys=True))

    def _metadata(self, name: str, decision: Decision) -> dict[str, Any]:
        assert decision.build
        image, record = self._images[name], decision.build.record
        entry: dict[str, Any] = dict(self._building.metadata.get(name, {}))
        if entry.get("containerimage.digest") != record.digest:
            entry = {"containerimage.digest": record.digest}
            home = image.repositories[0]
            entry["containerimage.descriptor"] = self._store.destinations.registry.describe(f"{home}@{record.digest}")
            if not record.manifests:
                entry["containerimage.config.digest"] = self._store.manifest(home, record.digest).document["config"][
                    "digest"
                ]
        return entry | {"image.name": ",".join(image.tags or image.repositories)}

    def _outcome(self, decisions: Mapping[str, Decision]) -> Publication:
        wish, images = self._order.wish, {}
        for name in sorted(decisions, key=lambda name: self._levels[name]):
            image, decision = self._images[name], decisions[name]
            action, why = self._done.get(name, (decision.action, ""))
            # An image that is only used, and is up to date, is no part of the answer. `tag` needs it to join others.
            is_listed = (
                wish.names is None or wish.only_platforms or name in self._selection.asked or action is not Action.KEEP
            )
            if is_listed and self._selection.is_wanted(name):
                digest = None if decision.is_bystander else decision.digest
                record = decision.build and decision.build.record
                images[name] = Planned(
                    action.value,
                    image.fingerprint,
                    digest,
                    image.tags,
                    tuple(filter(self._selection.is_wanted, image.uses)),
                    self._levels[name],
                    digest and f"{image.repositories[0]}@{digest}",
                    image.part.platforms if image.part else image.platforms,
                    image.platforms,
                    # `tag` must not undo the work of a newer run that has overtaken this one's build.
                    self._survey.found[name].held if self._order.moves_tags else self._held_at_first[name],
                    why or ("none of its platforms is listed" if action is Action.SKIP else None),
                    image.repositories,
                    str(record.tag) if record and record.inputs else None,
                    sorted(self._store.destinations.registry.hosts.insecure),
                )
        return Publication(images, self._selection.jobs)
