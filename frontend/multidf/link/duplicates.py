"""Folds stages of one name in several files, when they mean the same."""

from collections.abc import Callable, Hashable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError, shorten
from multidf.diagnostics.places import Place
from multidf.link.globalargs import GlobalArgs, Undecided
from multidf.link.nodes import Edge, Node, may_read_context
from multidf.oci import reference
from multidf.syntax.instructions import Arg, Assign, Command, Copy, Instruction, Mount, Run, Unset, Value, Words
from multidf.syntax.parser import Dockerfile

RulesOf = Callable[[Dockerfile], tuple[str, ...]]
_REASONS = (
    "",
    " (it resolves to different stages, images or platforms)",
    " (a global ARG has different values)",
    " (the files have different ignore rules)",
)


class _Line(NamedTuple):
    """What one instruction means, in the order of `_REASONS`."""

    written: Hashable
    references: Hashable
    arguments: Hashable = None
    rules: Hashable = None


class Duplicates:
    def __init__(self, exported: dict[str, list[Node]], arguments: GlobalArgs, rules_of: RulesOf) -> None:
        self._arguments, self._rules_of = arguments, rules_of
        self._unique = {nodes[0] for nodes in exported.values() if len(nodes) == 1}
        self._kinds: dict[Hashable, int] = {}
        self._kind_of: dict[Node, int] = {}
        # For each name, one stage of each meaning; and for each stage, the one that stands for it.
        self.variants: dict[str, list[Node]] = {}
        self.folded: dict[Node, Node] = {}
        for name, nodes in exported.items():
            firsts: dict[Hashable, Node] = {}
            for node in nodes:
                first = firsts.setdefault(self._classify(node), node)
                if first is not node:
                    self.folded[node] = first
            self.variants[name] = list(firsts.values())

    def first_conflict(self) -> str | None:
        """A name that differs for a reason of its own, not because a stage that it uses does."""
        differing = [name for name, nodes in self.variants.items() if len(nodes) > 1]
        return min(differing, key=lambda name: self._kind_of[self.variants[name][1]], default=None)

    def conflict(self, name: str, advice: str, *used_at: Place) -> BuildError:
        one, other = self.variants[name][:2]
        pairs = zip_longest(self._lines(one), self._lines(other), fillvalue=(None, None))
        (left, left_line), (right, right_line) = next(pair for pair in pairs if pair[0][1] != pair[1][1])
        reason = ""
        if left_line and right_line:
            reason = next(text for text, a, b in zip(_REASONS, left_line, right_line, strict=True) if a != b)
            if not reason and left and right and left.text == right.text:
                reason = " (a heredoc body, its line endings or the escape character differs)"
        sides = [
            f"\n  {line.place}: {shorten(line.text, 200)}"
            if line
            else f"\n  {node.place}: (the stage ends before this)"
            for line, node in ((left, one), (right, other))
        ]
        places = [*used_at, *(line.place if line else node.place for line, node in ((left, one), (right, other)))]
        defined = " and ".join(str(node.place) for node in self.variants[name][:10])
        message = f'duplicate stage "{name}" is defined differently at {defined}. First difference{reason}:'
        return BuildError(f"{message}{''.join(sides)}\n{advice}", *places)

    def _classify(self, root: Node) -> Hashable:
        """A number for each meaning, given to the stages that a stage uses before the stage itself."""
        stack, open_nodes = [root], set()
        while stack:
            node = stack[-1]
            if node in self._unique or node in self._kind_of or not node.stage:
                stack.pop()
            elif node not in open_nodes:
                open_nodes.add(node)
                stack += (edge.node for edge in node.edges() if edge.node not in open_nodes)
            else:
                meaning = (node.name, *(line for _, line in self._lines(node)))
                self._kind_of[node] = self._kinds.setdefault(meaning, len(self._kinds))
        return self._kind_of.get(root)

    def _target(self, edge: Edge | None) -> Hashable:
        if edge is None:
            return None
        node = edge.node
        if not node.stage:
            return _image(node.base_name)
        # A stage without a number yet is unique, or on a cycle, which is reported later.
        return self._kind_of.get(node, node.title), edge.is_forward

    def _lines(self, node: Node) -> Iterator[tuple[Instruction, _Line]]:
        assert node.stage
        if node.context:
            yield node.stage.opening, _Line("FROM", node.context)
            return
        base = self._target(Edge(node.parent, node.place, False)) if node.parent else _image(node.base_name)
        yield (
            node.stage.opening,
            _Line("FROM", (base, node.platform, node.stage.head.reset), node.problem and node.problem.message),
        )
        for instruction, sources, _ in node.steps:
            command = instruction.command
            redeclared = (
                [name for name, default in command.pairs if default is None] if isinstance(command, Arg) else []
            )
            yield (
                instruction,
                _Line(
                    (instruction.kind, _without_references(command), _escape_if_used(command, node.file)),
                    tuple(map(self._target, sources)),
                    tuple(self._argument(node, name) for name in redeclared),
                    self._rules_of(node.file) if may_read_context(instruction) else None,
                ),
            )

    def _argument(self, node: Node, name: str) -> Hashable:
        try:
            return self._arguments.get(node.file, name)
        except Undecided:
            return Undecided


def _image(name: str) -> str:
    return name and str(reference.parse(name).with_default_tag())


def _without_references(command: Command) -> Command:
    """`--from=0` and `--from=deps` are the same if they resolve alike."""
    if isinstance(command, Copy):
        return command._replace(source="")
    if isinstance(command, Run):
        specs = (mount.spec.replace(f"from={mount.source}", "from=") for mount in command.mounts)
        return command._replace(mounts=tuple(Mount(spec, "") for spec in specs))
    return command


def _escape_if_used(command: Command, file: Dockerfile) -> str:
    expanded: object = ()
    if isinstance(command, Run):
        expanded = command.mounts
    elif isinstance(command, Copy):
        expanded = command._replace(heredocs=(), excludes=())
    elif isinstance(command, Assign | Unset | Arg | Words | Value):
        expanded = command
    text = repr(expanded)
    return file.escape if "\\\\" in text or "`" in text else ""
