"""Puts things after those that they use, and explains cycles. It knows nothing of what the things are.

networkx takes longer to import than a small build takes to run, so a build is ordered by the walk below.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place

N = TypeVar("N", bound=Hashable)
_MOST_CYCLES = 20
_MOST_EDGES_LISTED = 200
_MOST_EDGES_SHOWN = 10


class Edge(NamedTuple, Generic[N]):
    user: N
    used: N
    place: Place


def dependencies_first(
    nodes: Iterable[N], edges_of: Callable[[N], Iterable[tuple[N, Place]]]
) -> tuple[list[N], list[list[Edge[N]]]]:
    """The given order, as far as the edges allow; and the cycles, whose closing edges that order ignores."""
    ordered: list[N] = []
    cycles: list[list[Edge[N]]] = []
    finished: set[N] = set()
    for root in nodes:
        if root in finished:
            continue
        stack = [(root, iter(edges_of(root)))]
        path: list[Edge[N]] = []
        depths = {root: 0}
        while stack:
            user, edges = stack[-1]
            for used, place in edges:
                if used in finished:
                    continue
                if used not in depths:
                    depths[used] = len(stack)
                    path.append(Edge(user, used, place))
                    stack.append((used, iter(edges_of(used))))
                    break
                if len(cycles) < _MOST_CYCLES:
                    cycles.append([*path[depths[used] :], Edge(user, used, place)])
            else:
                stack.pop()
                del path[-1:]
                finished.add(user)
                ordered.append(user)
    return ordered, cycles


def explain(cycle: list[Edge[N]], title_of: Callable[[N], str], what: str = "stage") -> BuildError:
    lines = [f"\n  {place}: {title_of(user)} uses {title_of(used)}" for user, used, place in cycle[:_MOST_EDGES_LISTED]]
    if len(cycle) > len(lines):
        lines.append(f"\n  and {len(cycle) - len(lines)} more")
    places = [edge.place for edge in cycle[:_MOST_EDGES_SHOWN]]
    return BuildError(f"circular dependency detected on {what}: {title_of(cycle[0].user)}{''.join(lines)}", *places)
