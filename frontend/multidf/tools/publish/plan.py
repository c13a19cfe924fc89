"""Decides which images to keep, to retag and to build. It is a pure function of the images and of what was found.

A build is *right* for an image if it has the image's fingerprint, is whole, and was built from the very digests that
we have chosen for the images that it uses. We go through the images, parents first, and choose among the right builds:

1. the one that all its tags hold, which keeps an old release as it is, unless this run has made a later one;
2. or else one from after the image's last rebuild: that which some tag holds, or the latest.

An image with no such build is built, and so are its users. A later stage that cannot stand on the published earlier
one has that built with it. Since this reaches back to an image that was already decided, we then start over.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import networkx

from multidf.tools.publish.record import Record

# The digests of an image's uncompressed layers, by platform.
Layers = Mapping[str, tuple[str, ...]]


class Part(NamedTuple):
    """Some of an image's platforms, which one runner builds."""

    fingerprint: str | None
    platforms: tuple[str, ...]


class PushedImage(NamedTuple):
    """An image that is pushed."""

    name: str
    # None if nothing can show that it is unchanged.
    fingerprint: str | None
    tags: tuple[str, ...]
    # The first is where its users pull it from.
    repositories: tuple[str, ...]
    platforms: tuple[str, ...] = ()
    # The pushed images that it uses, directly or through others that are not pushed.
    uses: tuple[str, ...] = ()
    # Those of them that are earlier stages of a Dockerfile, each with the target that has the later stage.
    stages: tuple[tuple[str, str], ...] = ()
    # For each platform, the used image that it starts with, and that one's platform.
    # None if it also copies from one, so that its layers cannot show what it was built from.
    parents: Mapping[str, tuple[str, str]] | None = {}
    # Why it is built at each run, if it is.
    always: str = ""
    # This run leaves it alone. Others stand on it only if its tags hold a right build.
    is_bystander: bool = False
    part: Part | None = None


class Build(NamedTuple):
    record: Record
    # A repository that has it whole, and those of the image's own that have not.
    repository: str
    absent_from: tuple[str, ...] = ()
    # This run has made it.
    is_own: bool = False


class Found(NamedTuple):
    """What the registries said of one image."""

    # What each of its tags holds.
    held: Mapping[str, str | None] = {}
    # The builds with its fingerprint, or with that of its part.
    builds: Sequence[Build] = ()
    # The serial of its last rebuild, and the highest serial in its repository.
    rebuilt: int = 0
    latest: int = 0
    # What the same tags hold where `--reuse-from` points.
    offered: str | None = None
    # Its last build, and that which it is compared with to tell why it is built.
    last: Record | None = None
    compared: Build | None = None
    # A build with its fingerprint is listed, but its record cannot be read or its manifests are gone.
    is_damaged: bool = False
    # By digest. Only those that a build without a record needs are there.
    layers: Mapping[str, Layers] = {}


class Rules(NamedTuple):
    # The images to build without cache, each with the reason.
    rebuild: Mapping[str, str] = {}
    # A build whose steps last ran without cache before this time is too old, and this is the reason to give.
    oldest: float | None = None
    too_old: str = ""
    # Whether a target can stand on the published image of an earlier stage.
    can_stand: Callable[[str, str], bool] = lambda user, earlier: True


class Action(Enum):
    KEEP = "keep"
    RETAG = "retag"
    BUILD = "build"
    # It is a bystander that is not published.
    SKIP = "skip"


class Decision(NamedTuple):
    action: Action
    # None until it is built.
    build: Build | None = None
    # Empty if only a comparison of the inputs can tell.
    why: str = ""
    # The used images that are built.
    waits_for: tuple[str, ...] = ()
    # The earlier stages that must be built in one run of bake with it.
    together_with: tuple[str, ...] = ()
    # The image with the same fingerprint whose build it gets.
    twin: str = ""
    is_uncached: bool = False
    is_rebuild: bool = False
    is_bystander: bool = False

    @property
    def digest(self) -> str | None:
        return self.build.record.digest if self.build else None


def plan(images: Sequence[PushedImage], found: Mapping[str, Found], rules: Rules) -> dict[str, Decision]:
    """Each image comes after those that it uses."""
    dragged: dict[str, str] = {}
    while True:
        decisions: dict[str, Decision] = {}
        alike: dict[str | None, list[PushedImage]] = {}
        for image in images:
            decision = _decide(image, found, decisions, rules, dragged.get(image.name, ""))
            if image.fingerprint and not image.is_bystander:
                decision = _as_twin(image, decision, alike.setdefault(image.fingerprint, []), decisions)
                alike[image.fingerprint].append(image)
            decisions[image.name] = decision
        more = {
            other: f"it shares its steps with {name}"
            for name, each in decisions.items()
            for other in filter(None, (*each.together_with, each.twin))
            if each.action is Action.BUILD and decisions[other].action is not Action.BUILD
        }
        if not more:
            return _with_rebuilds_spread(decisions)
        dragged |= more


def _decide(
    image: PushedImage, found: Mapping[str, Found], decided: Mapping[str, Decision], rules: Rules, dragged: str
) -> Decision:
    own = found[image.name]
    waits_for = tuple(name for name in image.uses if decided[name].action is Action.BUILD)
    right = [] if waits_for or dragged else [each for each in own.builds if _fits(image, each, found, decided, rules)]
    young = [each for each in right if each.is_own or not _is_too_old(each.record, rules)]
    demanded = rules.rebuild.get(image.name) or image.always
    chosen = _choose([each for each in young if each.is_own or not demanded], own)
    if image.is_bystander:
        is_held = chosen and chosen.record.digest == _held_by_all(own)
        return (Decision(Action.KEEP, chosen) if is_held else Decision(Action.SKIP))._replace(is_bystander=True)
    if chosen:
        why = _why_retag(chosen, own)
        return Decision(Action.RETAG if why else Action.KEEP, chosen, why)

    is_aged = len(young) < len(right) or _is_too_old(own.last, rules)
    # A warm builder still has the steps of the build from before the rebuild.
    is_outdated = bool(own.builds) and all(each.record.serial < own.rebuilt for each in own.builds)
    if demanded or dragged or waits_for:
        why = demanded or dragged
    elif len(young) < len(right):
        why = rules.too_old
    elif young:
        why = "its build is from before its last rebuild"
    elif own.builds:
        why = _why_unfit(image, max((each.record for each in own.builds), key=lambda each: each.serial), decided)
    else:
        why = "its record or one of its manifests is damaged" if own.is_damaged else ""
    together_with = [
        earlier
        for earlier, user in image.stages
        if not decided[earlier].is_bystander and not rules.can_stand(user, earlier)
    ]
    is_rebuild = image.name in rules.rebuild or is_aged
    return Decision(Action.BUILD, None, why, waits_for, tuple(together_with), "", is_rebuild or is_outdated, is_rebuild)


def _is_too_old(record: Record | None, rules: Rules) -> bool:
    return rules.oldest is not None and (record is None or record.uncached is None or record.uncached < rules.oldest)


def _held_by_all(found: Found) -> str | None:
    digests = set(found.held.values())
    return digests.pop() if len(digests) == 1 else None


def _choose(right: Sequence[Build], found: Found) -> Build | None:
    current = [each for each in right if each.record.serial >= found.rebuilt]
    first = [each for each in right if each.is_own or each.record.digest == _held_by_all(found)]
    first += (each for each in current if each.record.digest == found.offered)
    held_by_some = [each for each in current if each.record.digest in found.held.values()]
    return max(
        first or held_by_some or current, key=lambda each: (each.record.serial, each.record.digest), default=None
    )


def stands_on(image: PushedImage, decided: Mapping[str, Decision], rules: Rules) -> dict[str, str]:
    """The digest of each used image that a right build must have been made from."""
    apart = {
        earlier
        for earlier, user in image.stages
        if decided[earlier].is_bystander and not rules.can_stand(user, earlier)
    }
    return {name: digest for name in image.uses if (digest := decided[name].digest) and name not in apart}


def _fits(
    image: PushedImage, build: Build, found: Mapping[str, Found], decided: Mapping[str, Decision], rules: Rules
) -> bool:
    needed, record = stands_on(image, decided, rules), build.record
    if record.uses is not None:
        # Names do not count, so that an image can be renamed.
        return set(needed.values()) <= set(record.uses.values())
    if image.parents is None:
        return not needed
    own = found[image.name].layers.get(record.digest, {})
    for platform, (parent, parents_platform) in image.parents.items():
        if parent in needed:
            below = _on(found[image.name].layers.get(needed[parent], {}), parents_platform)
            above = _on(own, platform)
            if below is None or above is None or above[: len(below)] != below:
                return False
    return True


def _on(layers: Layers, platform: str) -> tuple[str, ...] | None:
    """An image of one platform may name another than it was built for, if its base does."""
    return next(iter(layers.values())) if len(layers) == 1 else layers.get(platform)


def _why_unfit(image: PushedImage, record: Record, decided: Mapping[str, Decision]) -> str:
    if record.uses is None:
        return f"it has no record, and its layers do not show that it stands on {', '.join(image.uses)}"
    others = [name for name in image.uses if decided[name].digest not in (None, *record.uses.values())]
    return f"it stands on another build of {', '.join(others)}"


def _why_retag(build: Build, found: Found) -> str:
    """Empty if there is nothing to do."""
    stale = {tag: held for tag, held in found.held.items() if held != build.record.digest}
    if stale:
        (tag, held), *others = stale.items()
        more = f", and {len(others)} more" if others else ""
        return f"{tag.rpartition('/')[2]} {'holds another build' if held else 'is new'}{more}"
    return f"{build.absent_from[0]} lacks it" if build.absent_from else ""


def _as_twin(
    image: PushedImage, decision: Decision, alike: Collection[PushedImage], decided: Mapping[str, Decision]
) -> Decision:
    """Two images with one fingerprint must agree if they share a tag. In one repository, one build serves both."""

    def footing(each: PushedImage) -> set[str]:
        return {decided[name].digest or decided[name].twin or name for name in each.uses}

    for other in alike:
        leader = decided[other.name]
        are_both_built = decision.action is leader.action is Action.BUILD
        is_same_build = are_both_built and other.repositories[0] == image.repositories[0]
        if set(other.tags) & set(image.tags) or (is_same_build and footing(other) == footing(image)):
            if leader.action is Action.BUILD or decision.is_rebuild or (image.always and not decision.build):
                return decision._replace(action=Action.BUILD, build=None, twin=leader.twin or other.name)
            return decision if decision.digest == leader.digest else leader._replace(action=Action.RETAG)
    return decision


def build_order(decisions: Mapping[str, Decision]) -> "networkx.DiGraph[str]":
    """The images to build, with an edge to each from what it waits for. Those of one run of bake form a cycle."""
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    for name, each in decisions.items():
        if each.action is Action.BUILD:
            graph.add_node(name)
            bound = list(filter(None, (*each.together_with, each.twin)))
            graph.add_edges_from((other, name) for other in (*each.waits_for, *bound))
            graph.add_edges_from((name, other) for other in bound)
    return graph


def _with_rebuilds_spread(decisions: Mapping[str, Decision]) -> dict[str, Decision]:
    """What stands on a rebuilt image is rebuilt too."""
    graph = build_order(decisions)
    starts = [name for name, each in decisions.items() if each.is_rebuild]
    rebuilt = (name for layer in networkx.bfs_layers(graph, starts) for name in layer)
    return {**decisions, **{name: decisions[name]._replace(is_uncached=True, is_rebuild=True) for name in rebuilt}}


def levels(images: Sequence[PushedImage]) -> dict[str, int]:
    """Each image's level is higher than that of everything that it uses."""
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(image.name for image in images)
    graph.add_edges_from((used, image.name) for image in images for used in image.uses)
    return {name: level for level, names in enumerate(networkx.topological_generations(graph)) for name in names}
