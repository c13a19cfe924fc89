"""The graph of stages and images, grouped by file. Arrows run from a stage to those that use it."""

import re
from typing import NamedTuple

from multidf.base.diagnostics.errors import shown_path
from multidf.base.diagnostics.places import Place
from multidf.base.diagnostics.redact import redact
from multidf.compiler.inputs.graph import Node, for_reading, node_of
from multidf.compiler.inputs.record import Context, GoalInputs, Inputs, Pulled, Stage, StageInputs, Used
from multidf.compiler.lint.rules import near_misses
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.replies.locations import Json
from multidf.compiler.views import tree
from multidf.compiler.views.report import Inquiry, Report, unknown_images

TRIGGERS_UNKNOWN = "a stage that only their ONBUILD triggers use may be missing or out of order"


class _Arrow(NamedTuple):
    source: str
    user: str
    # FROM, COPY or RUN, after ONBUILD for a trigger.
    kind: str


def report(inquiry: Inquiry) -> Report:
    outcome = inquiry.overview(inquiry.goals(inquiry.platform))
    graph = _Graph(outcome.inputs())
    texts = {"mermaid": graph.mermaid, "dot": graph.dot, "tree": graph.tree}
    warnings = [*outcome.remarks.notices(), *near_misses(outcome.remarks.findings())]
    return Report(graph.document, texts, warnings, unknown_images(outcome, TRIGGERS_UNKNOWN))


class _Graph:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        # Of a stage that was compiled for several platforms, the first record stands for all.
        self._stages: dict[Node, StageInputs] = {}
        self._owners: dict[Node, GoalInputs] = {}
        # Each declared image, with the stage that its tags mean.
        self._images: dict[str, tuple[ImageSpec, Node]] = {}
        for each in inputs.values():
            self._add_goal(each)
        # An image may use itself on another platform, which is no cycle in the build but is one here.
        ordered = for_reading({node: self._built_first(node) for node in self._stages})
        self._ids = {node: f"s{number}" for number, node in enumerate(ordered or self._stages)}
        self._outside: dict[tuple[str, str], str] = {}
        self._arrows: dict[_Arrow, Place] = {}
        self._groups: dict[tuple[str, str], list[Node]] = {}
        for node, user in self._ids.items():
            self._groups.setdefault((node.image, self._stages[node].file), []).append(node)
            for used, kind, place in self._stages[node].uses():
                self._arrows.setdefault(_Arrow(self._id(used, node), user, kind), place)

    def _add_goal(self, goal: GoalInputs) -> None:
        name = goal.goal.image
        for number, stage in goal.stages.items():
            self._stages.setdefault(Node(name, number), stage)
            self._owners.setdefault(Node(name, number), goal)
        if goal.image and goal.result is not None:
            self._images.setdefault(name, (goal.image, Node(name, goal.result)))

    def _built_first(self, user: Node) -> list[Node]:
        uses = (use.used for use in self._stages[user].uses())
        earlier = (used for used in uses if not (isinstance(used, Stage) and used.is_later))
        return list(filter(None, (node_of(used, self._owners[user], self._inputs) for used in earlier)))

    def _id(self, used: Used, user: Node) -> str:
        if node := node_of(used, self._owners[user], self._inputs):
            return self._ids[node]
        if isinstance(used, Pulled):
            key = used.reference, "image"
        else:
            assert not isinstance(used, Stage)
            key = used.name if isinstance(used, Context) else used.key, "context"
        return self._outside.setdefault(key, f"x{len(self._outside)}")

    def _title(self, node: Node) -> str:
        return self._stages[node].title

    def _heading(self, image: str, path: str) -> str:
        if not image:
            return path
        tags = ", ".join(self._images[image][0].tags)
        return f"image {image}: {tags}, from {path}" if tags else f"image {image}, from {path}"

    def document(self) -> Json:
        def stage(node: Node) -> Json:
            line = self._stages[node].place.outermost.first
            return {"id": self._ids[node], "name": self._title(node), "line": line}

        files = [
            {"path": path, "stages": list(map(stage, members))} | ({"image": image} if image else {})
            for (image, path), members in self._groups.items()
        ]
        images = [
            {"name": name, "tags": image.tags, "context": image.context or ".", "stage": self._ids[root]}
            for name, (image, root) in self._images.items()
        ]
        edges = [
            {"from": source, "to": user, "kind": kind, "file": place.source.path, "line": place.first}
            for (source, user, kind), place in self._arrows.items()
        ]
        external = [{"id": key, "name": name, "kind": kind} for (name, kind), key in self._outside.items()]
        return {"files": files, "external": external, "edges": edges} | ({"images": images} if images else {})

    def mermaid(self) -> str:
        def label(text: str) -> str:
            return '"' + re.sub(r"[^\w ./:@,+-]", lambda match: f"#{ord(match[0])};", _shown(text)) + '"'

        lines = [f"{key}([{label(name)}])" for (name, _), key in self._outside.items()]
        for number, (group, members) in enumerate(self._groups.items()):
            stages = (f"  {self._ids[node]}[{label(self._title(node))}]" for node in members)
            lines += [f"subgraph f{number}[{label(self._heading(*group))}]", *stages, "end"]
        for source, user, kind in self._arrows:
            lines.append(f"{source} --> {user}" if kind == "FROM" else f"{source} -.->|{kind}| {user}")
        return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)

    def dot(self) -> str:
        def label(text: str) -> str:
            return 'label="' + re.sub(r'["\\]', r"\\\g<0>", _shown(text)).replace("&", "&amp;") + '"'

        lines = ["rankdir=LR;", "node [shape=box];"]
        lines += (f"{key} [{label(name)}, shape=ellipse];" for (name, _), key in self._outside.items())
        for number, (group, members) in enumerate(self._groups.items()):
            stages = (f"  {self._ids[node]} [{label(self._title(node))}];" for node in members)
            lines += [f"subgraph cluster_{number} {{", f"  {label(self._heading(*group))};", *stages, "}"]
        for source, user, kind in self._arrows:
            lines.append(f"{source} -> {user}" + (";" if kind == "FROM" else f" [{label(kind)}, style=dashed];"))
        return "digraph stages {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def tree(self) -> str:
        labels = {key: f"{name} ({kind})" for (name, kind), key in self._outside.items()}
        for node, key in self._ids.items():
            labels[key] = f"{self._title(node)} ({self._stages[node].place})"
        for name, (image, root) in self._images.items():
            tags = f" [{', '.join(image.tags)}]" if image.tags else ""
            labels[self._ids[root]] = f"image {name}{tags}: {labels[self._ids[root]]}"
        needs: dict[str, list[tuple[str, str]]] = {}
        for source, user, kind in self._arrows:
            needs.setdefault(user, []).append((kind, source))
        return tree.draw({key: _shown(label) for key, label in labels.items()}, needs)


def _shown(text: str) -> str:
    return shown_path(redact(text))
