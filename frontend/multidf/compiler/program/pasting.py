"""Puts the instructions of fragments in place of `INCLUDE` lines. It reads no file.

A fragment is a file that an `INCLUDE` line names. What is pasted are its parsed instructions, so a fragment keeps its
own escape character, and the phases after loading see one ordinary file.
"""

from collections.abc import Iterator, Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.diagnostics.suggest import hint
from multidf.compiler.lint.rules import Finding
from multidf.compiler.program.model import File
from multidf.compiler.syntax.instructions import Arg, Include, Instruction
from multidf.compiler.syntax.parser import Item, Unread, arranged


def paste(file: File, fragments: Sequence[File | BuildError]) -> File:
    """`fragments` has one for each of the file's `INCLUDE` lines, and each of them has its own in turn."""
    file = file._replace(fragments=tuple(fragments))
    return file._replace(parsed=arranged(file.parsed, _Paster().items(file, None, {})))


class _Paster:
    """It recurses, since the loader has refused any nesting beyond the limit."""

    def __init__(self) -> None:
        self._has_stage = False
        # The comments above an `INCLUDE` line, which come to stand above the first instruction that it pastes.
        self._comments: tuple[str, ...] = ()

    def items(self, file: File, pasted_at: Place | None, values: Mapping[str, str]) -> Iterator[Item]:
        fragments = iter(file.fragments)
        set_globally: set[str] = set()
        for written in file.parsed.items:
            item = self._moved(written, pasted_at) if pasted_at or self._comments else written
            if not isinstance(item, Instruction):
                yield item
            elif isinstance(item.command, Include):
                yield from self._included(item, item.command, next(fragments))
            elif values and isinstance(item.command, Arg):
                yield self._with_values(item, item.command, values, set_globally)
            else:
                self._has_stage |= item.kind == "FROM"
                yield item

    def _included(self, line: Instruction, include: Include, fragment: File | BuildError) -> Iterator[Item]:
        if isinstance(fragment, BuildError):
            yield Unread(fragment.at(line.place))
            return
        try:
            values = _values(line, include, fragment)
        except BuildError as error:
            yield error.at(line.place)
            values = {}
        self._comments = line.comments
        yield from self.items(fragment, line.place, values)
        self._comments = ()

    def _moved(self, item: Item, pasted_at: Place | None) -> Item:
        def moved(place: Place) -> Place:
            return Place(place.source, place.first, place.last, pasted_at)

        if isinstance(item, Instruction):
            comments = self._comments + item.comments
            self._comments = ()
            return Instruction(
                item.kind, item.command, item.keyword, item.written, moved(item.place), comments, item.escape
            )
        if isinstance(item, Finding):
            return item._replace(place=moved(item.place), comments=self._comments + item.comments)
        if isinstance(item, Notice):
            return item._replace(place=item.place and moved(item.place))
        assert isinstance(item, Unread), "only pasting makes a bare error"
        return item._replace(error=item.error.moved_to(map(moved, item.error.places)))

    def _with_values(
        self, instruction: Instruction, command: Arg, values: Mapping[str, str], set_globally: set[str]
    ) -> Instruction:
        pairs: list[tuple[str, str | None]] = []
        for name, default in command.pairs:
            # A bare ARG takes the value of the global one, whose variables would mean something else in a stage.
            takes_global = default is None and name in set_globally
            pairs.append((name, values[name] if name in values and not takes_global else default))
            if not self._has_stage:
                set_globally.add(name)
        words = [name if default is None else f"{name}={default}" for name, default in pairs]
        return instruction._replace(command=Arg(tuple(pairs)), written=" ".join([instruction.keyword, *words]))


def declared_names(fragment: File) -> list[str]:
    """The names in its own ARG lines, each as often as it is declared."""
    commands = (item.command for item in fragment.parsed.items if isinstance(item, Instruction))
    return [name for command in commands if isinstance(command, Arg) for name, _ in command.pairs]


def _values(line: Instruction, include: Include, fragment: File) -> dict[str, str]:
    """The line's `NAME=VALUE` words, spelled for the fragment's escape character."""
    values = dict(include.values)
    if not values or any(isinstance(item, Unread) for item in fragment.parsed.items):
        return {}
    declared = dict.fromkeys(declared_names(fragment))
    for name in values:
        if name not in declared:
            raise BuildError(f"{fragment.source.path} has no `ARG {name}` to set{hint(name, declared)}")
    if line.escape == fragment.parsed.escape:
        return values
    from multidf.compiler.syntax.writer import translate

    return {name: translate(value, line.escape, fragment.parsed.escape) for name, value in values.items()}
