"""The stage graph, grouped by file, as JSON, Mermaid or DOT. Arrows run from a stage to those that use it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from multidf.diagnostics.errors import printable
from multidf.diagnostics.places import Place
from multidf.diagnostics.redact import redact
from multidf.link import order
from multidf.link.nodes import SCRATCH, Node
from multidf.replies.locations import Json
from multidf.request import contexts
from multidf.request.options import Options


class _Arrow(NamedTuple):
    source: str
    user: str
    # FROM, COPY or RUN, after ONBUILD for a trigger.
    kind: str


class StageGraph:
    def __init__(self, nodes: list[Node], options: Options) -> None:
        self._options = options
        self._ids = {node: f"s{number}" for number, node in enumerate(order.canonical(nodes))}
        self._outside: dict[tuple[str, str], str] = {}
        self._arrows: dict[_Arrow, Place] = {}
        self._files: dict[str, list[Node]] = {}
        for node, user in self._ids.items():
            self._files.setdefault(node.file.source.path, []).append(node)
            for source, kind, place in self._sources(node):
                self._arrows.setdefault(_Arrow(source, user, kind), place)

    def _outside_id(self, name: str, node: Node) -> str:
        is_context = node.context or contexts.named(self._options, name, node.base and node.base.platform)
        return self._outside.setdefault((name, "context" if is_context else "image"), f"x{len(self._outside)}")

    def _sources(self, node: Node) -> Iterator[tuple[str, str, Place]]:
        if node.parent:
            yield self._ids[node.parent], "FROM", node.place
        elif node.context or node.base_name != SCRATCH:
            yield self._outside_id(node.name if node.context else node.base_name, node), "FROM", node.place
        for instruction, sources, is_trigger in node.steps if node.is_built else ():
            for source, place, _ in filter(None, sources):
                if source.stage or source.base_name != SCRATCH:
                    origin = self._ids[source] if source.stage else self._outside_id(source.base_name, source)
                    yield origin, f"ONBUILD {instruction.kind}" if is_trigger else instruction.kind, place

    def document(self) -> Json:
        return {
            "files": [
                {"path": path, "stages": [{"id": self._ids[n], "name": n.title, "line": n.place.first} for n in nodes]}
                for path, nodes in self._files.items()
            ],
            "external": [{"id": key, "name": name, "kind": kind} for (name, kind), key in self._outside.items()],
            "edges": [
                {"from": source, "to": user, "kind": kind, "file": place.source.path, "line": place.first}
                for (source, user, kind), place in self._arrows.items()
            ],
        }

    def mermaid(self) -> str:
        def label(text: str) -> str:
            return '"' + re.sub(r"[^\w ./:@,+-]", lambda match: f"#{ord(match[0])};", _shown(text)) + '"'

        lines = [f"{key}([{label(name)}])" for (name, _), key in self._outside.items()]
        for number, (path, nodes) in enumerate(self._files.items()):
            stages = (f"  {self._ids[node]}[{label(node.title)}]" for node in nodes)
            lines += [f"subgraph f{number}[{label(path)}]", *stages, "end"]
        for source, user, kind in self._arrows:
            lines.append(f"{source} --> {user}" if kind == "FROM" else f"{source} -.->|{kind}| {user}")
        return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)

    def dot(self) -> str:
        def label(text: str) -> str:
            escaped = re.sub(r'["\\]', r"\\\g<0>", _shown(text)).replace("&", "&amp;")
            return 'label="' + re.sub(r"[\x00-\x1f]", lambda match: f"&#{ord(match[0])};", escaped) + '"'

        lines = ["rankdir=LR;", "node [shape=box];"]
        lines += (f"{key} [{label(name)}, shape=ellipse];" for (name, _), key in self._outside.items())
        for number, (path, nodes) in enumerate(self._files.items()):
            stages = (f"  {self._ids[node]} [{label(node.title)}];" for node in nodes)
            lines += [f"subgraph cluster_{number} {{", f"  {label(path)};", *stages, "}"]
        for source, user, kind in self._arrows:
            lines.append(f"{source} -> {user}" + (";" if kind == "FROM" else f" [{label(kind)}, style=dashed];"))
        return "digraph stages {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _shown(text: str) -> str:
    return printable(redact(text))
