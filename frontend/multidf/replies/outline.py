"""The answer to `--call=outline`: the ARGs, secrets and ssh sockets that a target takes."""

from collections.abc import Iterator

from multidf.gocompat.jsonfmt import omit_empty
from multidf.gocompat.text import table
from multidf.link.nodes import Node
from multidf.lower.stage import Interface, Parameter, Workspace
from multidf.replies.locations import Json, Sources


def _nearest_first(target: Node) -> Iterator[Node]:
    """Of two declarations of one name, the one nearer the target is shown."""
    stack, seen = [target], set()
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            stack += reversed([edge.node for edge in node.edges()])


def _arguments(space: Workspace, node: Node, inherited: set[str]) -> Iterator[tuple[str, Parameter]]:
    own = space.interfaces.get(node, Interface()).args
    names = list(dict.fromkeys([*sorted(inherited), *own]))
    seen = set(names)
    for name in names:
        if parameter := own.get(name):
            yield name, parameter
        elif declaration := space.linked.arguments.declaration(node.file, name):
            yield name, Parameter(declaration.instruction, declaration.value or "")
            names += sorted(declaration.uses - seen)
            seen |= declaration.uses


class Outline:
    def __init__(self, space: Workspace, nodes: list[Node]) -> None:
        self._target, self._first = space.linked.target(), space.linked.program.files[0].source
        from_args: dict[Node | None, set[str]] = {None: set()}
        for node in nodes:
            inherited = from_args[node.parent]
            from_args[node] = inherited | node.from_args if node.from_args and not node.context else inherited
        found: dict[str, dict[str, Parameter]] = {"args": {}, "secrets": {}, "ssh": {}}
        for node in _nearest_first(self._target):
            interface = space.interfaces.get(node, Interface())
            arguments = _arguments(space, node, from_args.get(node, set()))
            for kind, named in (
                ("args", arguments),
                ("secrets", interface.secrets.items()),
                ("ssh", interface.ssh.items()),
            ):
                for name, parameter in named:
                    found[kind].setdefault(name, parameter)
        order = {file.source: number for number, file in enumerate(space.linked.program.files)}
        self._found = {
            kind: sorted(named.items(), key=lambda each: (order[(at := each[1].instruction.place).source], at.first))
            for kind, named in found.items()
        }
        assert self._target.stage
        self._description = self._target.stage.opening.description(self._target.name)

    def document(self) -> Json:
        sources = Sources(self._first, (each.instruction.place for named in self._found.values() for _, each in named))
        reply: Json = {"name": self._target.name, "description": self._description}
        for kind, named in self._found.items():
            reply[kind] = [
                omit_empty(
                    {
                        "name": name,
                        "description": instruction.description(name) if kind == "args" else "",
                        "value": value,
                        "required": required,
                        "location": sources.location(instruction.place),
                    }
                )
                for name, (instruction, value, required) in named
            ]
        return omit_empty(reply | {"sources": list(sources.data.values())})

    def text(self) -> str:
        heading = [row for row in (["TARGET:", self._target.name], ["DESCRIPTION:", self._description]) if row[1]]
        tables = [table(heading, 1)] if heading else []
        if arguments := [[name, each.value, each.instruction.description(name)] for name, each in self._found["args"]]:
            tables.append(table([["BUILD ARG", "VALUE", "DESCRIPTION"], *arguments], 3))
        for kind, title in (("secrets", "SECRET"), ("ssh", "SSH")):
            if rows := [[name, "true" if each.required else ""] for name, each in self._found[kind]]:
                tables.append(table([[title, "REQUIRED"], *rows], 3))
        return "".join(each + "\n" for each in tables)
