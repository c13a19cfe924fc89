"""One file's bytes to its stages. It knows nothing of other files, and never raises for bad input."""

import re
from typing import NamedTuple

from multidf.diagnostics import excerpts
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice, Place, Source
from multidf.files import decode
from multidf.lint import config
from multidf.lint.config import Remark
from multidf.syntax import commands, style_checks
from multidf.syntax.instructions import Arg, From, Instruction, Stage
from multidf.syntax.scanner import Scanner, Setting, Statement, setting

# Past this many, a file is most likely no Dockerfile at all.
_MOST_ERRORS = 10


class Dockerfile(NamedTuple):
    """A file with errors keeps the stages that did parse, so that a check can go on to its users."""

    source: Source
    escape: str = "\\"
    args: tuple[Instruction, ...] = ()
    stages: tuple[Stage, ...] = ()
    syntax: Setting | None = None
    includes: tuple[Setting, ...] = ()
    image_lines: tuple[Setting, ...] = ()
    check: config.CheckConfig | BuildError = config.DEFAULT
    # Findings, notices and errors, in the order in which stock comes upon them.
    remarks: tuple[Remark, ...] = ()
    # The places of its own `INCLUDE` lines.
    pastes: tuple[Place, ...] = ()

    @property
    def error(self) -> BuildError | None:
        return next((remark for remark in self.remarks if isinstance(remark, BuildError)), None)


def parse(path: str, data: bytes, origin: bytes = b"") -> Dockerfile:
    source = Source(path, data, origin)
    try:
        source = Source(path, decode.to_utf8(data), origin)
        text = decode.to_text(source.data)
        scanner = Scanner(source, text)
        statements = list(scanner.statements())
    except BuildError as error:
        error = error.at(Place(source, 1, 1))
        return Dockerfile(source, remarks=(_real_cause(error, source) or error,))
    reader = _Reader([*scanner.findings, *scanner.notices])
    reader.read(statements, scanner.escape)
    stages = tuple(Stage(head, opening, tuple(body)) for head, opening, body in reader.stages)
    return Dockerfile(
        source,
        scanner.escape,
        tuple(reader.args),
        stages,
        scanner.syntax,
        tuple(scanner.includes),
        tuple(scanner.image_lines),
        _check_directive(source, text),
        (*reader.remarks, *style_checks.of_stages(stages)),
    )


class _Reader:
    def __init__(self, remarks: list[Remark]) -> None:
        self.remarks = remarks
        self.args: list[Instruction] = []
        self.stages: list[tuple[From, Instruction, list[Instruction]]] = []
        self._body: list[Instruction] | None = None

    def read(self, statements: list[Statement], escape: str) -> None:
        errors = 0
        for statement in statements:
            try:
                self._add(statement, escape)
            except BuildError as error:
                cause = _real_cause(error, statement.place.source)
                self.remarks.append(cause or error)
                errors += 1
                if cause or errors == _MOST_ERRORS:
                    return
                if self._body is None or statement.line.keyword.upper() == "FROM":
                    # The lines that follow belong to a stage that was lost, and are only checked for their syntax.
                    self._body = []

    def _add(self, statement: Statement, escape: str) -> None:
        place = statement.place
        self.remarks += style_checks.of_statement(statement)
        try:
            instruction = commands.read(statement, escape)
        except BuildError as error:
            raise error.within(f"dockerfile parse error on line {place.first}").at(place) from None
        if statement.comments:
            self.remarks += style_checks.of_description(instruction)
        if decode.has_stray_bytes(statement.text):
            message = (
                "this instruction has bytes that are not UTF-8, and each is read as U+FFFD. Save the file as UTF-8"
            )
            self.remarks.append(Notice(message, place))
        if isinstance(instruction.command, From):
            self._body = []
            self.stages.append((instruction.command, instruction, self._body))
        elif isinstance(instruction.command, Arg) and not self.stages:
            self.args.append(instruction)
        elif self._body is not None:
            self._body.append(instruction)
        else:
            raise BuildError("no build stage in current context", place)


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
    """For a file that is not a Dockerfile at all, was left in mid-merge, or has a space that is none."""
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
    """One ONBUILD trigger. It has the place of the FROM that runs it, and is expanded with that line's `escape`."""
    try:
        scanner = Scanner(place.source, text)
        statements = list(scanner.statements())
        if len(statements) != 1:
            raise BuildError("onbuild trigger should be a single expression")
        trigger = commands.read(statements[0]._replace(place=place), scanner.escape)
    except BuildError as error:
        raise BuildError(error.message, place) from None
    if trigger.kind == "FROM":
        raise BuildError("FROM isn't allowed as an ONBUILD trigger", place)
    return trigger._replace(escape=escape)
