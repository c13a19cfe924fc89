"""The graph of stages. An edge runs from what is used to its user.

networkx takes longer to import than a small build takes to run, so each function imports it.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs.record import DeclaredImage, GoalInputs, Inputs, Stage, Used

if TYPE_CHECKING:
    from networkx import DiGraph


class Node(NamedTuple):
    """A stage, whatever platforms it is compiled for."""

    # Empty for the main program.
    image: str
    number: int


def ancestors(goal: Goal, inputs: Inputs) -> Iterator[Goal]:
    """The declared images whose layers the goal starts with, the nearest first."""
    parent = inputs[goal].parent()
    while parent is not None and parent in inputs:
        yield parent
        parent = inputs[parent].parent()


def node_of(used: Used, user: GoalInputs, inputs: Inputs) -> Node | None:
    """The stage that gives what is used. None for something that is not built here."""
    if isinstance(used, Stage):
        return Node(user.goal.image, used.number)
    if isinstance(used, DeclaredImage) and used.goal in inputs:
        result = inputs[used.goal].result
        return None if result is None else Node(used.goal.image, result)
    return None


def for_reading(uses: Mapping[Node, Iterable[Node]], last: Node | None = None) -> list[Node] | None:
    """The stages by image, file and line, wherever the edges leave a choice. None if there is a cycle."""
    import networkx

    graph: DiGraph[Node] = networkx.DiGraph()
    graph.add_nodes_from(uses)
    graph.add_edges_from((used, user) for user in uses for used in uses[user] if used in uses)
    try:
        return list(networkx.lexicographical_topological_sort(graph, key=lambda node: (node == last, node)))
    except networkx.NetworkXUnfeasible:
        return None
