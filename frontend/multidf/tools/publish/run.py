"""`publish` keeps, retags or builds each image.

It works in rounds. Each round plans from what the registries hold, and then either builds or moves tags. It ends with
a round that finds nothing to do. So the last of several runs to write also checks the result, and mends a fork.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.files import globs
from multidf.base.oci import reference
from multidf.compiler.compile import Purpose
from multidf.tools import builder as builders
from multidf.tools import hashing
from multidf.tools.graph import ImageGraph
from multidf.tools.parallel import parallel_map
from multidf.tools.project import Project
from multidf.tools.publish import passed
from multidf.tools.publish.build import Builder, Extras
from multidf.tools.publish.plan import Action, Planner, Step, repository
from multidf.tools.pulls import Pulls
from multidf.tools.registry.client import Registry
from multidf.tools.registry.destinations import Destinations
from multidf.tools.registry.images import copy

# An undisturbed run takes three rounds. Each level that another run overwrites can cost two more.
_SPARE_ROUNDS = 8


class Order(NamedTuple):
    # None means the default group, or every image.
    names: Sequence[str] | None = None
    # Names and globs.
    rebuild: Sequence[str] = ()
    is_dry_run: bool = False
    extras: Extras = Extras()


def publish(project: Project, order: Order, say: Callable[[Notice | str], None]) -> dict[str, Step]:
    """What was done about each tagged image. `say` gets the progress as text, and warnings as notices."""
    passed.check(order.extras.bake_arguments)
    builder = passed.builder(order.extras.bake_arguments)
    registry = Destinations(Registry(builders.find(builder), say))
    pulls = Pulls(registry.registry, project.frontend, builder)
    graph = ImageGraph(project.with_pulls(pulls.supply), Purpose.FINGERPRINT)
    asked = list(map(project.image_name, project.members(order.names) if order.names else project.default_members()))
    say("computing fingerprints")
    uncached: set[str] = set()
    if order.rebuild:
        everything = list(map(project.image_name, graph.everything()))
        graph.add(asked)
        uncached.update(graph.with_users(_matching(project, order.rebuild, everything)))
    hashed = hashing.hash_images(graph, [*asked, *graph.edges], pulls)
    for notice in hashed.notices:
        say(notice)
    planner = Planner(hashed, registry)
    run = _Run(planner, registry, Builder(hashed, pulls, order.extras, builder), say)
    say("asking the registries")
    steps = planner.steps(uncached)
    _check_tags(steps, asked if order.names else ())
    if not order.is_dry_run:
        steps = run.until_done(steps, uncached)
    # An image that is only used, and is up to date, is no part of the answer.
    is_everything = order.names is None
    listed = [name for name, step in steps.items() if is_everything or name in asked or step.action is not Action.KEEP]
    return {name: steps[name] for name in sorted(listed, key=lambda name: steps[name].level)}


def _matching(project: Project, patterns: Sequence[str], everything: Sequence[str]) -> set[str]:
    """A glob reaches only what a plain `publish` would build. A name reaches any image."""
    found = set()
    for pattern in patterns:
        named = set(map(project.image_name, project.members([pattern])))
        found |= named if globs.is_literal(pattern) else named.intersection(everything)
    return found


def _check_tags(steps: Mapping[str, Step], named: Sequence[str]) -> None:
    if not steps or (named and not steps.keys() & named):
        which = f"{', '.join(named)} has no tag" if named else "no image has a tag"
        raise BuildError(f"{which}, so there is nothing to publish: give each image the tag to push")
    owners: dict[str, str] = {}
    for name, step in steps.items():
        for tag in step.tags:
            owner = owners.setdefault(str(reference.parse(tag).with_default_tag()), name)
            if owner != name and (step.fingerprint is None or steps[owner].fingerprint != step.fingerprint):
                raise BuildError(f"{owner} and {name} differ, but both have the tag {tag}: publish only one of them")


class _Run:
    def __init__(self, planner: Planner, registry: Destinations, builder: Builder, say: Callable[[str], None]) -> None:
        self._planner = planner
        self._registry = registry
        self._builder = builder
        self._say = say

    def until_done(self, steps: dict[str, Step], uncached: set[str]) -> dict[str, Step]:
        done: dict[str, Action] = {}
        for _ in range(_SPARE_ROUNDS + 2 * max(step.level for step in steps.values())):
            if built := [name for name, step in steps.items() if step.action is Action.BUILD]:
                self._build(built, steps, uncached)
                done |= dict.fromkeys(built, Action.BUILD)
                uncached = set()
            elif moved := [name for name, step in steps.items() if step.action is Action.RETAG]:
                self._move_tags({name: steps[name] for name in moved})
                done = dict.fromkeys(moved, Action.RETAG) | done
            else:
                return {name: step._replace(action=done.get(name, Action.KEEP)) for name, step in steps.items()}
            steps = self._planner.steps()
        unsettled = ", ".join(name for name, step in steps.items() if step.action is not Action.KEEP)
        raise BuildError(f"the registry does not keep what was pushed for {unsettled}. Is another run publishing them?")

    def _build(self, names: Sequence[str], steps: Mapping[str, Step], uncached: set[str]) -> None:
        self._say(f"building {', '.join(names)}")
        pushed = {name: self._planner.waiting_tags(name) for name in names}
        self._builder.build(
            pushed, {name: step.published for name, step in steps.items() if name not in pushed}, uncached
        )
        self._planner.staged.update(names)
        self._planner.forget(names, with_tags=False)
        self._planner.note_stale(names)

    def _set_tags(self, source: str, tags: Sequence[str]) -> None:
        for tag in tags:
            manifest = copy(self._registry, repository(source), repository(tag), source.partition("@")[2])
            self._registry.registry.put_manifest(tag, manifest)

    def _move_tags(self, steps: Mapping[str, Step]) -> None:
        """Another repository gets the image first, so that a refusal there comes before any declared tag moves."""
        self._say(f"tagging {', '.join(steps)}")
        copies = [
            (step.reference, tag)
            for name, step in steps.items()
            for tag in self._planner.waiting_tags(name)[1:]
            if repository(tag) in map(repository, step.stale)
        ]
        parallel_map(lambda copy: self._set_tags(copy[0], [copy[1]]), copies)
        # Parents come first, so that whoever pulls a new child also finds its parent.
        for level in sorted({step.level for step in steps.values()}):
            moves = ((step.reference, step.stale) for step in steps.values() if step.level == level)
            parallel_map(lambda move: self._set_tags(*move), moves)
        self._planner.forget(steps, with_tags=True)
