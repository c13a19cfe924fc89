"""The stages as one ordinary Dockerfile, which stock builds to the same ops."""

from collections.abc import Iterator
from itertools import count

from multidf.diagnostics.errors import BuildError, printable
from multidf.diagnostics.places import Place
from multidf.link import order
from multidf.link.linker import Linked
from multidf.link.nodes import SCRATCH, Edge, Node, Step, may_read_context
from multidf.oci import reference
from multidf.replies.assembled_args import AssembledArgs
from multidf.request.contexts import IGNORE_FILE
from multidf.syntax.instructions import Arg, Copy, Run
from multidf.syntax.parser import Dockerfile
from multidf.syntax.writer import Rewriter, edit_fields, inexpressible


class Assembler:
    """May raise `Missing`, for the context's ignore rules."""

    def __init__(self, linked: Linked, reached: list[Node]) -> None:
        self._linked, self._target = linked, linked.optional_target()
        self._escape = "`" if all(node.file.escape == "`" for node in reached) else "\\"
        self._arguments = AssembledArgs(linked, self._escape)
        self._stages = linked.named()
        self._nodes = order.canonical(self._with_other_platforms(reached), self._target, self._other_parents)
        self._names = self._choose_names()
        self._taken = set(self._names.values())
        # What someone who builds the file has to know.
        self.notes = [*self._note_on_ignore_rules()]
        if self._target and self._nodes[-1] is not self._target:
            self.notes.append(f"Build it with --target {self._names[self._target]}.")

    def _other_parents(self, node: Node) -> Iterator[Edge]:
        """`FROM build-$TARGETARCH` means another stage on another platform."""
        assert node.stage
        for name in set(self._arguments.values(node.stage.head.base, node.file)) if node.from_args else ():
            other = self._stages.get(name or "")
            if other and other.name != node.name and (other.file is not node.file or other.index < node.index):
                yield Edge(other, node.place, False)

    def _with_other_platforms(self, reached: list[Node]) -> list[Node]:
        nodes, seen = list(reached), set(reached)
        for node in nodes:
            for edge in (*node.edges(), *self._other_parents(node)):
                if edge.node.stage and edge.node not in seen:
                    seen.add(edge.node)
                    nodes.append(edge.node)
        return [node for node in self._linked.nodes if node in seen]

    def _choose_names(self) -> dict[Node, str]:
        """A name that is missing, or that several stages have, becomes one that nothing else uses."""
        used = {edge.node for node in self._nodes for edge in node.edges()}
        owners = {node.name: node for node in self._nodes}
        owners |= {
            node.name: node for node in self._nodes if node is self._target or node is self._stages.get(node.name)
        }
        taken, names = {SCRATCH, *owners}, {}
        for node in self._nodes:
            if node.name not in ("", SCRATCH) and owners[node.name] is node:
                names[node] = node.name
            elif node.name or node in used or (node is self._target and node is not self._nodes[-1]):
                names[node] = next(
                    name for n in count(len(names)) if (name := f"{node.name or 'stage'}-{n}") not in taken
                )
                taken.add(names[node])
        return names

    def _note_on_ignore_rules(self) -> Iterator[str]:
        linked = self._linked
        readers: dict[tuple[str, ...], tuple[Dockerfile, Place]] = {}
        for node in self._nodes:
            if step := next((step for step in node.steps if may_read_context(step.instruction)), None):
                readers.setdefault(linked.rules_of(node.file), (node.file, step.instruction.place))
        if len(readers) > 1:
            places = [place for _, place in readers.values()][:5]
            reason = f"{' and '.join(map(str, places))} see the context through different ignore rules"
            raise BuildError(inexpressible(reason).message, *places)
        for file, _ in readers.values():
            if not linked.remote_context and linked.program.own_rules(file) is not None:
                yield f"It needs a copy of {file.source.path}{IGNORE_FILE} beside it, named <this file>{IGNORE_FILE}."

    def text(self) -> str:
        header = [f"# escape={self._escape}"] if self._escape != "\\" else []
        header += map(_comment, ["Assembled by multi-df.", *self.notes])
        blocks = ["\n".join([*header, "#"]), "\n".join(self._arguments.lines)]
        declared: set[str] = set()
        for node in self._nodes:
            blocks.append("\n".join(self._stage(node, declared)))
            declared.add(self._names.get(node, ""))
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _stage(self, node: Node, declared: set[str]) -> Iterator[str]:
        assert node.stage
        if node.problem:
            raise node.problem
        yield _comment(f"from {node.place}")
        for step in [Step(node.stage.opening, ()), *node.steps]:
            try:
                if step.is_trigger:
                    self._check_trigger(node, step)
                    continue
                yield from (f"# {line}" for line in step.instruction.comments if not line.startswith("#"))
                rewriter = Rewriter(step.instruction, node.file.escape, self._escape)
                if step.instruction.kind == "FROM":
                    self._rewrite_from(node, rewriter, declared)
                else:
                    self._rewrite(node, step, rewriter)
                yield rewriter.text()
            except BuildError as error:
                raise error.at(step.instruction.place) from None

    def _rewrite_from(self, node: Node, rewriter: Rewriter, declared: set[str]) -> None:
        assert node.stage
        head = node.stage.head
        base = self._arguments.word(head.base, node.file)
        if node.parent and self._names[node.parent] != node.base_name:
            base = self._names[node.parent]
        elif not node.parent and node.base_name in declared:
            base = str(reference.parse(node.base_name))
        if head.platform:
            platform = f"--platform={self._arguments.word(head.platform, node.file)}"
            rewriter.flags = [platform if flag.startswith("--platform=") else flag for flag in rewriter.flags]
        name = self._names.get(node, "")
        if (base, name) != (head.base, head.name):
            rewriter.rest = f"{base} AS {name}" if name else base

    def _reference(self, written: str, edge: Edge | None) -> str:
        if not edge or not written:
            return written
        if edge.is_forward and edge.node.is_built:
            message = f'cannot use stage "{written}", it needs to be defined before the current stage'
            raise BuildError(message, edge.place, edge.node.place)
        name = self._names[edge.node] if edge.node.stage else edge.node.base_name
        if not edge.node.stage and name.lower() in self._taken:
            return str(reference.parse(name))
        return written if written.lower() == name else name

    def _rewrite(self, node: Node, step: Step, rewriter: Rewriter) -> None:
        command = step.instruction.command
        if isinstance(command, Arg):
            pairs = [(name, self._arguments.redeclaration(name, default, node.file)) for name, default in command.pairs]
            if tuple(pairs) != command.pairs:
                rewriter.rest = " ".join(name if value is None else f"{name}={value}" for name, value in pairs)
        elif isinstance(command, Copy) and command.source:
            source = self._reference(command.source, step.sources[0])
            rewriter.flags = [f"--from={source}" if flag.startswith("--from=") else flag for flag in rewriter.flags]
        elif isinstance(command, Run):
            positions = [n for n, flag in enumerate(rewriter.flags) if flag.startswith("--mount=")]
            for position, mount, edge in zip(positions, command.mounts, step.sources, strict=True):
                if (source := self._reference(mount.source, edge)) != mount.source:
                    rewriter.flags[position] = _with_source(rewriter.flags[position], source)

    def _check_trigger(self, node: Node, step: Step) -> None:
        command = step.instruction.command
        written = [each.source for each in command.mounts] if isinstance(command, Run) else []
        written += [command.source] if isinstance(command, Copy) else []
        for name, edge in zip(written, step.sources, strict=True) if node.is_built else ():
            is_same_number = edge and name.isdigit() and self._nodes[int(name) : int(name) + 1] == [edge.node]
            if not is_same_number and self._reference(name, edge) != name:
                raise inexpressible(f"an ONBUILD trigger names {name}, which would mean something else there")


def _with_source(flag: str, source: str) -> str:
    return "--mount=" + edit_fields(flag[8:], lambda key, value: source if key == "from" else value)


def _comment(text: str) -> str:
    return "# " + printable(text).replace("\n", " ").replace("\r", " ")
