"""One file's bytes to its stages."""

import re

from multidf.diagnostics import excerpts
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice, Place, Source
from multidf.lint import config
from multidf.lint.rules import Finding
from multidf.syntax import commands, decode, style_checks
from multidf.syntax.instructions import Arg, From, Instruction, Stage
from multidf.syntax.scanner import Scanner, Statement, setting


class Dockerfile:
    """A parsed file. One that does not parse has `error`, and keeps the findings made before it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.escape = "\\"
        self.args: list[Instruction] = []
        self.stages: list[Stage] = []
        self.syntax: tuple[str, Place] | None = None
        self.includes: list[tuple[str, Place]] = []
        self.check: config.CheckConfig | BuildError = config.CheckConfig()
        self.findings: list[Finding] = []
        self.notices: list[Notice] = []
        self.error: BuildError | None = None


def parse(path: str, data: bytes, origin: bytes = b"") -> Dockerfile:
    file = Dockerfile(Source(path, data, origin))
    try:
        file.source.data = decode.to_utf8(data)
        _parse_into(file)
    except BuildError as error:
        file.error = _explain(error.at(Place(file.source, 1, 1)), file.source)
    return file


def _parse_into(file: Dockerfile) -> None:
    text = decode.to_text(file.source.data)
    file.check = _check_directive(file.source, text)
    scanner = Scanner(file.source, text)
    del text
    statements = list(scanner.statements())[::-1]
    file.escape, file.syntax, file.includes = scanner.escape, scanner.syntax, scanner.includes
    file.findings, file.notices = scanner.findings, scanner.notices
    del scanner
    while statements:
        _add(file, statements.pop())
    file.findings += style_checks.of_stages(file.stages)


def _add(file: Dockerfile, statement: Statement) -> None:
    file.findings += style_checks.of_statement(statement)
    try:
        instruction = commands.read(statement, file.escape)
    except BuildError as error:
        raise error.within(f"dockerfile parse error on line {statement.place.first}").at(statement.place) from None
    if statement.comments:
        file.findings += style_checks.of_description(instruction)
    if decode.has_stray_bytes(statement.text):
        message = "this instruction has bytes that are not UTF-8, and each is read as U+FFFD. Save the file as UTF-8"
        file.notices.append(Notice(message, statement.place))
    if isinstance(instruction.command, From):
        file.stages.append(Stage(instruction.command, instruction, []))
    elif file.stages:
        file.stages[-1].body.append(instruction)
    elif isinstance(instruction.command, Arg):
        file.args.append(instruction)
    else:
        raise BuildError("no build stage in current context", statement.place)


def _check_directive(source: Source, text: str) -> config.CheckConfig | BuildError:
    """Unlike `escape`, stock finds `check` below a shebang, and only up to its first space."""
    for number, line in enumerate(text[:65536].split("\n", 4)[:4], 1):
        name, value = setting(line)
        if name == "check":
            try:
                return config.parse(value.partition(" ")[0])
            except BuildError as error:
                return error.within("failed to parse check options").at(Place(source, number, number))
        if name in ("", "include") and not (number == 1 and line.startswith("#!")):
            break
    return config.CheckConfig()


def _explain(error: BuildError, source: Source) -> BuildError:
    """Name the real cause when a file is not a Dockerfile at all, or was left in mid-merge."""
    data = source.data
    if b"\0" in data:
        message = "this is a binary file, or UTF-16 without a byte-order mark: it holds NUL bytes"
        return BuildError(message, Place(Source(source.path, b""), 1, 1))
    conflict = re.search(rb"(?m)^(<{7}|={7}|>{7})(?: |\r?$)", data)
    if conflict and (line := data.count(b"\n", 0, conflict.start()) + 1) <= error.places[0].last:
        cause = f"unresolved merge conflict marker {conflict[1].decode()} ({error.message})"
        return BuildError(cause, Place(source, line, line))
    if "\xa0".encode() in excerpts.keep_lines(source, [error.places[0].first], 200):
        return error.within("", " (this line has a no-break space, U+00A0, which does not separate words)")
    return error


def parse_trigger(text: str, place: Place) -> Instruction:
    """One ONBUILD trigger, located at the FROM that runs it."""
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
    return trigger
