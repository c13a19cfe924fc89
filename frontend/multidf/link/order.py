"""Puts stages after the ones that they use, and explains cycles.

networkx takes longer to import than a small build takes to run. So a build walks its stages here, and networkx
is loaded only to explain a cycle or to give the canonical order that people read.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from multidf.diagnostics.errors import BuildError
from multidf.link.nodes import Edge, Node

if TYPE_CHECKING:
    import networkx

EdgesOf = Callable[[Node], Iterable[Edge]]
_MOST_EDGES_LISTED = 200
_MOST_EDGES_SHOWN = 10


def _built_first(node: Node) -> Iterable[Edge]:
    return (edge for edge in node.edges() if not edge.is_forward and edge.node.stage)


def _within_file(node: Node) -> Iterable[Edge]:
    sources = (edge for step in node.steps for edge in step.sources if edge)
    return (edge for edge in sources if edge.node.stage and edge.node.file is node.file)


def dependencies_first(nodes: Iterable[Node], edges_of: EdgesOf = _built_first) -> list[Node]:
    """The given order, as far as the edges allow: one file's stages stay as written."""
    ordered: list[Node] = []
    finished: dict[Node, bool] = {}
    for root in nodes:
        if root in finished:
            continue
        finished[root] = False
        stack = [(root, iter(edges_of(root)))]
        while stack:
            for edge in stack[-1][1]:
                if edge.node not in finished:
                    finished[edge.node] = False
                    stack.append((edge.node, iter(edges_of(edge.node))))
                    break
                if not finished[edge.node]:
                    raise _cycle([node for node, _ in stack], edge.node, edges_of)
            else:
                ordered.append(stack.pop()[0])
                finished[ordered[-1]] = True
    return ordered


def check_cycles(nodes: list[Node]) -> None:
    """A cycle is an error even if the target does not reach it."""
    dependencies_first(nodes)
    # Within a file, stock counts later stages too, but not FROM.
    dependencies_first((node for node in nodes if any(edge.is_forward for edge in node.edges())), _within_file)


def _graph(nodes: list[Node], edges_of: EdgesOf) -> "networkx.DiGraph[Node]":
    import networkx

    graph: networkx.DiGraph[Node] = networkx.DiGraph()
    graph.add_nodes_from(nodes)
    for node in nodes:
        for edge in edges_of(node):
            if edge.node in graph and not graph.has_edge(node, edge.node):
                graph.add_edge(node, edge.node, place=edge.place)
    return graph


def canonical(nodes: list[Node], last: Node | None = None, more_edges: EdgesOf = lambda node: ()) -> list[Node]:
    """The order for people: by file and line wherever the edges leave a choice."""
    import networkx

    def edges_of(node: Node) -> list[Edge]:
        return [*_built_first(node), *more_edges(node)]

    position = {node: number for number, node in enumerate(nodes)} | ({last: len(nodes)} if last else {})
    users = _graph(dependencies_first(nodes, edges_of), edges_of).reverse(copy=False)
    return list(networkx.lexicographical_topological_sort(users, key=position.__getitem__))


def _cycle(path: list[Node], start: Node, edges_of: EdgesOf) -> BuildError:
    import networkx

    graph = _graph(path, edges_of)
    ring = [*networkx.shortest_path(graph, start, path[-1]), start]
    edges = [(user, used, graph.edges[user, used]["place"]) for user, used in networkx.utils.pairwise(ring)]
    lines = [f"\n  {place}: {user.title} uses {used.title}" for user, used, place in edges[:_MOST_EDGES_LISTED]]
    if len(edges) > len(lines):
        lines.append(f"\n  and {len(edges) - len(lines)} more")
    places = (place for _, _, place in edges[:_MOST_EDGES_SHOWN])
    return BuildError(f"circular dependency detected on stage: {start.title}{''.join(lines)}", *places)
