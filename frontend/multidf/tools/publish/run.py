"""`publish` keeps, retags or builds each image.

It works in rounds. Each round plans from what the registries hold, and then either builds or moves tags. It ends with
a round that finds nothing to do. So the last of several runs to write also checks the result, and mends a fork.
"""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import networkx

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.files import globs
from multidf.base.oci import reference
from multidf.compiler.inputs import graph
from multidf.tools import builder as builders
from multidf.tools import hashing, images
from multidf.tools.bakefile.targets import Target, links_of
from multidf.tools.images import goals_of
from multidf.tools.parallel import parallel_map
from multidf.tools.project import Project
from multidf.tools.publish import passed
from multidf.tools.publish.build import Builder, Extras
from multidf.tools.publish.plan import Action, Planner, Step, fingerprint_tag, repository
from multidf.tools.registry.client import Registry
from multidf.tools.registry.destinations import Destinations
from multidf.tools.registry.images import copy

# A target that is not linked has no fingerprint. It waits under this tag until all builds have succeeded.
_STAGING_TAG = "multi-df-staged-{}"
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
    project, pulls = hashing.looking_up(project, registry.registry, builder)
    members = images.everything(project) if order.names is None else project.members(order.names)
    asked = [_spelled(project, name) for name in members]
    uncached = _with_users(project, members, _matching(project, order.rebuild))
    say("computing fingerprints")
    names = [*asked, *sorted(uncached)]
    unlinked = [name for name in names if name in project.unlinked]
    names += (_spelled(project, name) for name in images.with_used(project, unlinked))
    unlinked = [name for name in dict.fromkeys(names) if name in project.unlinked]
    hashed = hashing.hash_images(project, [name for name in names if name not in project.unlinked], pulls)
    for notice in hashed.notices:
        say(notice)
    planner = Planner(hashed, registry)
    run = _Run(planner, registry, Builder(hashed, pulls, order.extras, builder), say)
    say("asking the registries")
    steps = planner.steps(uncached - project.unlinked.keys()) | _unlinked_steps(project, unlinked, planner)
    _check_tags(steps, asked if order.names else ())
    if not order.is_dry_run:
        steps = run.until_done(steps, uncached)
    # An image that is only used, and is up to date, is no part of the answer.
    is_everything = order.names is None
    listed = [name for name, step in steps.items() if is_everything or name in asked or step.action is not Action.KEEP]
    return {name: steps[name] for name in sorted(listed, key=lambda name: steps[name].level)}


def _spelled(project: Project, name: str) -> str:
    return name if name in project.unlinked else images.image_name(project, name)


def _matching(project: Project, patterns: Sequence[str]) -> set[str]:
    """A glob reaches only what a plain `publish` would build. A name reaches any image."""
    found = set()
    for pattern in project.members(patterns):
        if globs.is_literal(pattern):
            found.add(_spelled(project, pattern))
            continue
        known = (_spelled(project, name) for name in images.everything(project))
        matches = [name for name in known if fnmatch.fnmatchcase(name.lower(), pattern.lower())]
        if not matches:
            raise BuildError(f"--rebuild {pattern}: no image matches")
        found.update(matches)
    return found


def _with_users(project: Project, asked: Sequence[str], uncached: set[str]) -> set[str]:
    """The images to rebuild and all their users, whether or not those were asked for. Otherwise they would fork."""
    if not uncached:
        return set()
    uses = graph.of_images(project.compiler.inputs(goals_of(project, [*images.everything(project), *asked])))
    users = networkx.bfs_layers(uses, [name for name in uncached if name in uses])
    return uncached.union(*users)


def _unlinked_steps(project: Project, names: Sequence[str], planner: Planner) -> dict[str, Step]:
    uses = {name: links_of(project.unlinked[name]) for name in names}
    order: networkx.DiGraph[str] = networkx.DiGraph((used, name) for name in names for used in uses[name])
    order.add_nodes_from(names)
    levels, steps = dict(planner.levels), {}
    for name in filter(uses.__contains__, networkx.topological_sort(order)):
        levels[name] = max((levels[used] + 1 for used in uses[name]), default=0)
        target: Target = project.unlinked[name]
        if tags := tuple(target.get("tags", ())):
            steps[name] = Step(Action.BUILD, None, None, tags, tuple(uses[name]), levels[name], tags)
    return steps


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
        unlinked = {name: step for name, step in steps.items() if step.fingerprint is None}
        done: dict[str, Action] = {}
        for _ in range(_SPARE_ROUNDS + 2 * max(step.level for step in steps.values())):
            if built := [name for name, step in steps.items() if step.action is Action.BUILD]:
                self._build(built, steps, uncached)
                done |= dict.fromkeys(built, Action.BUILD)
                unlinked |= {name: self._staged(name, steps[name]) for name in built if name in unlinked}
                uncached = set()
            elif moved := [name for name, step in steps.items() if step.action is Action.RETAG]:
                self._move_tags({name: steps[name] for name in moved})
                done = dict.fromkeys(moved, Action.RETAG) | done
                unlinked = {name: step._replace(action=Action.KEEP) for name, step in unlinked.items()}
            else:
                return {name: step._replace(action=done.get(name, Action.KEEP)) for name, step in steps.items()}
            steps = self._planner.steps() | unlinked
        unsettled = ", ".join(name for name, step in steps.items() if step.action is not Action.KEEP)
        raise BuildError(f"the registry does not keep what was pushed for {unsettled}. Is another run publishing them?")

    def _build(self, names: Sequence[str], steps: Mapping[str, Step], uncached: set[str]) -> None:
        self._say(f"building {', '.join(names)}")
        pushed = {name: _waiting_tags(name, steps[name]) for name in names}
        published = {name: step.reference for name, step in steps.items() if name not in pushed and step.fingerprint}
        self._builder.build(pushed, published, uncached)
        linked = [name for name in names if steps[name].fingerprint]
        self._planner.forget(linked, with_tags=False)
        self._planner.note_stale(linked)

    def _staged(self, name: str, step: Step) -> Step:
        tag = _waiting_tags(name, step)[0]
        digest = self._registry.digest(tag)
        if digest is None:
            raise BuildError(f"{name} was built, but the registry does not have {tag}")
        return step._replace(action=Action.RETAG, digest=digest)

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
            for tag in _waiting_tags(name, step)[1:]
            if repository(tag) in map(repository, step.stale)
        ]
        parallel_map(lambda copy: self._set_tags(copy[0], [copy[1]]), copies)
        # Parents come first, so that whoever pulls a new child also finds its parent.
        for level in sorted({step.level for step in steps.values()}):
            moves = ((step.reference, step.stale) for step in steps.values() if step.level == level)
            parallel_map(lambda move: self._set_tags(*move), moves)
        self._planner.forget((name for name, step in steps.items() if step.fingerprint), with_tags=True)


def _waiting_tags(name: str, step: Step) -> list[str]:
    """The name under which each of the image's repositories gets it before the declared tags move."""
    if step.fingerprint is None:
        return list(dict.fromkeys(f"{repository(tag)}:{_STAGING_TAG.format(name)}" for tag in step.tags))
    return list(dict.fromkeys(fingerprint_tag(tag, step.fingerprint) for tag in step.tags))
