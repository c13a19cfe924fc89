"""Which bake targets should send the context together, so that no byte of it is sent twice."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TypeVar

import networkx

from multidf.base.files.context import has_wildcard
from multidf.base.files.tree import with_folders
from multidf.base.gocompat import paths
from multidf.compiler.inputs.record import GoalInputs
from multidf.compiler.request.contexts import MAIN

T = TypeVar("T")

# Each target of a group compiles all the others to learn their paths. Among this few, that costs next to nothing.
_MOST_IN_ONE_GROUP = 8


def groups(compiled: Mapping[T, Sequence[GoalInputs]]) -> list[list[T]]:
    """`compiled` has what each target compiles itself. A target whose files no other reads is in no group."""
    if len(compiled) <= _MOST_IN_ONE_GROUP:
        return [list(compiled)]
    read = {target: {path for goal in goals for path in _paths(goal)} for target, goals in compiled.items()}
    every_path = set().union(*read.values())
    overlaps: networkx.Graph[object] = networkx.Graph()
    for target, own in read.items():
        overlaps.add_node(target)
        for path in own:
            overlaps.add_edges_from((target, above) for above in (*with_folders(path), "") if above in every_path)
    _join_used_images(overlaps, compiled)
    components = ([each for each in nodes if each in compiled] for nodes in networkx.connected_components(overlaps))
    positions: dict[object, int] = {target: number for number, target in enumerate(compiled)}
    targets = list(compiled)
    return [[targets[number] for number in sorted(map(positions.__getitem__, each))] for each in components if each[1:]]


def _paths(goal: GoalInputs) -> Iterator[str]:
    """What the goal reads, each path up to its first wildcard."""
    if not goal.goal.image:
        # The stages of the main program have one context, and mostly read some of the same paths.
        yield MAIN
    for stage in goal.stages.values():
        for folder, wanted, _, _ in stage.reads:
            names = paths.join(wanted.path, *wanted.include[:1]).split("/")
            yield paths.join(folder.local, folder.path, *takewhile(lambda name: not has_wildcard(name), names))


def _join_used_images(overlaps: "networkx.Graph[object]", compiled: Mapping[T, Sequence[GoalInputs]]) -> None:
    """A group's transfer also has the files of the images under its members, so their targets join it."""
    by_goal = {goals[0].goal.image: target for target, goals in compiled.items() if goals[0].goal.targets == ("",)}
    components = (nodes & compiled.keys() for nodes in networkx.connected_components(overlaps))
    grouped = {target for members in components if len(members) > 1 for target in members}
    uses: networkx.DiGraph[T] = networkx.DiGraph()
    uses.add_nodes_from(compiled)
    for target, goals in compiled.items():
        images = (used.goal.image for goal in goals for used in goal.images_used())
        uses.add_edges_from((target, by_goal[image]) for image in images if image in by_goal)
    overlaps.add_edges_from(networkx.edge_bfs(uses, [target for target in compiled if target in grouped]))
