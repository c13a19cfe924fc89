"""One file's bytes to its stages. It knows nothing of other files, and never raises for bad input."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place, Source
from multidf.base.files import decode
from multidf.compiler.lint import config
from multidf.compiler.lint.config import Remark
from multidf.compiler.syntax import commands, includes, style_checks
from multidf.compiler.syntax.instructions import Arg, From, Include, Instruction, ParsedStage
from multidf.compiler.syntax.scanner import Scanner, Setting, Statement, setting

# Past this many, a file is most likely no Dockerfile at all.
_MOST_ERRORS = 10
_STRAY_BYTES = "this instruction has bytes that are not UTF-8, and each is read as U+FFFD. Save the file as UTF-8"


class Unread(NamedTuple):
    """Stands for instructions that could not be read."""

    error: BuildError
    opens_stage: bool = False


# What a file's lines give, in their order, before they are sorted into stages.
Item = Instruction | Unread | Remark


class Dockerfile(NamedTuple):
    """A file with errors keeps the stages that did parse, so that a check can go on to its users."""

    source: Source
    escape: str = "\\"
    args: tuple[Instruction, ...] = ()
    stages: tuple[ParsedStage, ...] = ()
    syntax: Setting | None = None
    includes: tuple[Setting, ...] = ()
    image_lines: tuple[Setting, ...] = ()
    library_lines: tuple[Setting, ...] = ()
    check: config.CheckConfig | BuildError = config.DEFAULT
    # Findings, notices and errors, in the order in which stock comes upon them.
    remarks: tuple[Remark, ...] = ()
    # The places of its own `INCLUDE` lines.
    pastes: tuple[Place, ...] = ()
    # Kept only where pasting needs them: in a fragment, and in a file with an `INCLUDE` line.
    items: tuple[Item, ...] = ()

    @property
    def error(self) -> BuildError | None:
        return next((remark for remark in self.remarks if isinstance(remark, BuildError)), None)


def parse(path: str, data: bytes, origin: bytes = b"", *, as_fragment: bool = False) -> Dockerfile:
    """A fragment gets only `items`, since what its lines mean depends on where they land."""
    source = Source(path, data, origin)
    try:
        source = Source(path, decode.to_utf8(data), origin)
        text = decode.to_text(source.data)
        scanner = Scanner(source, text)
        statements = list(scanner.statements())
    except BuildError as error:
        error = error.at(Place(source, 1, 1))
        error = _real_cause(error, source) or error
        return Dockerfile(source, remarks=(error,), items=(Unread(error),))
    items = (*scanner.findings, *scanner.notices, *_items(statements, scanner.escape))
    pastes = tuple(item.place for item in items if isinstance(item, Instruction) and item.kind in includes.KEYWORDS)
    file = Dockerfile(
        source,
        scanner.escape,
        syntax=scanner.syntax,
        includes=tuple(scanner.includes),
        image_lines=tuple(scanner.image_lines),
        library_lines=tuple(scanner.library_lines),
        check=_check_directive(source, text),
        pastes=pastes,
        items=items if pastes or as_fragment else (),
    )
    return file if as_fragment else arranged(file, items)


def _items(statements: list[Statement], escape: str) -> Iterator[Item]:
    errors = 0
    for statement in statements:
        place = statement.place
        yield from style_checks.of_statement(statement)
        try:
            yield commands.read(statement, escape)
        except BuildError as error:
            located = error.within(f"dockerfile parse error on line {place.first}").at(place)
            cause = _real_cause(located, place.source)
            yield Unread(cause or located, statement.line.keyword.upper() == "FROM")
            errors += 1
            if cause or errors == _MOST_ERRORS:
                return
            continue
        if decode.has_stray_bytes(statement.text):
            yield Notice(_STRAY_BYTES, place)


def arranged(file: Dockerfile, items: Iterable[Item]) -> Dockerfile:
    """The file with these items sorted into global ARGs, stages and remarks."""
    sorter = _Sorter()
    for item in items:
        sorter.add(item)
        if sorter.errors == _MOST_ERRORS:
            break
    stages = tuple(ParsedStage(head, opening, tuple(body)) for head, opening, body in sorter.stages)
    remarks = (*sorter.remarks, *style_checks.of_stages(stages))
    return file._replace(args=tuple(sorter.args), stages=stages, remarks=remarks)


class _Sorter:
    def __init__(self) -> None:
        self.remarks: list[Remark] = []
        self.errors = 0
        self.args: list[Instruction] = []
        self.stages: list[tuple[From, Instruction, list[Instruction]]] = []
        self._body: list[Instruction] | None = None

    def add(self, item: Item) -> None:
        if isinstance(item, Instruction):
            self._add_instruction(item)
        elif isinstance(item, Unread):
            self.remarks.append(item.error)
            self.errors += 1
            if self._body is None or item.opens_stage:
                # The lines that follow belong to a stage that was lost, and are only checked for their syntax.
                self._body = []
        else:
            self.remarks.append(item)

    def _add_instruction(self, instruction: Instruction) -> None:
        command = instruction.command
        if instruction.comments:
            self.remarks += style_checks.of_description(instruction)
        if isinstance(command, From):
            self._body = []
            self.stages.append((command, instruction, self._body))
        elif isinstance(command, Arg) and not self.stages:
            self.args.append(instruction)
        elif isinstance(command, Include):
            # The fragment is not pasted yet, and may open a stage.
            self._body = self._body if self.stages else []
        elif self._body is not None:
            self._body.append(instruction)
        else:
            error = BuildError("no build stage in current context", instruction.place)
            self.add(Unread(_real_cause(error, instruction.place.source) or error))


def _check_directive(source: Source, text: str) -> config.CheckConfig | BuildError:
    """Unlike `escape`, stock finds `check` below a shebang, and only up to its first space."""
    if not text.startswith("#"):
        return config.DEFAULT
    for number, line in enumerate(text[:65536].split("\n", 4)[:4], 1):
        name, value = setting(line)
        if name == "check":
            try:
                return config.parse(value.partition(" ")[0])
            except BuildError as error:
                return error.within("failed to parse check options").at(Place(source, number, number))
        is_shebang = number == 1 and line.startswith("#!")
        if name not in ("syntax", "escape") and not is_shebang:
            break
    return config.DEFAULT


def _real_cause(error: BuildError, source: Source) -> BuildError | None:
    """A better error for a binary file, a file with merge conflict markers, or a line with a no-break space."""
    data, place = source.data, error.places[0]
    if b"\0" in data:
        message = "this is a binary file, or UTF-16 without a byte-order mark: it holds NUL bytes"
        return BuildError(message, Place(Source(source.path, b""), 1, 1))
    if conflict := re.search(rb"(?m)^(<{7}|={7}|>{7})(?: |\r?$)", data):
        line = data.count(b"\n", 0, conflict.start()) + 1
        if line <= place.last:
            cause = f"unresolved merge conflict marker {conflict[1].decode()} ({error.message})"
            return BuildError(cause, Place(source, line, line))
    if "\xa0".encode() in excerpts.keep_lines(source, [place.first], 200):
        return error.within("", " (this line has a no-break space, U+00A0, which does not separate words)")
    return None


def parse_trigger(text: str, place: Place, escape: str) -> Instruction:
    """Reads one ONBUILD trigger, which takes its place and its `escape` from the FROM line that runs it."""
    try:
        scanner = Scanner(place.source, text)
        statements = list(scanner.statements())
        if len(statements) != 1:
            raise BuildError("onbuild trigger should be a single expression")
        trigger = commands.read(statements[0]._replace(place=place), scanner.escape)
    except BuildError as error:
        raise BuildError(error.message, place) from None
    if trigger.kind in ("FROM", *includes.KEYWORDS):
        raise BuildError(f"{trigger.kind} isn't allowed as an ONBUILD trigger", place)
    return trigger._replace(escape=escape)
