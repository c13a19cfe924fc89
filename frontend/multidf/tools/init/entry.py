"""Writes `# image=` lines, and tries the result out. It does not know where the lines came from."""

import re
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from multidf.compiler.compile import Purpose
from multidf.diagnostics.errors import BuildError, shown_path
from multidf.facts.needs import Goal
from multidf.files.tree import ENTRY, Entry, Kind
from multidf.gocompat import paths
from multidf.program import imagelines
from multidf.program.load import Loader
from multidf.program.model import File, Location
from multidf.request.contexts import MAIN
from multidf.request.options import Options
from multidf.syntax.parser import Dockerfile, parse
from multidf.tools.bake.linked import FRONTEND
from multidf.tools.local import LocalFiles

_SHOWN_AS = "<output>"
_MOST_LISTED = 8


class Said(NamedTuple):
    guesses: list[str]
    warnings: list[str]


class Line(NamedTuple):
    """Every value is literal. Paths start from the root, which is "."."""

    name: str
    context: str
    file: str
    target: str = ""
    tags: Sequence[str] = ()
    build_args: Mapping[str, str] = {}
    labels: Mapping[str, str] = {}
    contexts: Mapping[str, str] = {}


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(shown_path, names[:_MOST_LISTED])) + more


def valid_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-") or "image"


def unused_name(stem: str, taken: Container[str]) -> str:
    """`taken` are in lower case, since names of images ignore case."""
    name, number = stem, 1
    while name.lower() in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


def is_entry(file: Dockerfile) -> bool:
    try:
        return bool(imagelines.read_all(file)[0] or (file.includes and not file.stages))
    except BuildError:
        return True


def fits_a_line(text: str) -> bool:
    return not re.search(r"[\0\n\r\ud800-\udfff]", text)


def text(lines: Sequence[Line], said: Said) -> str:
    width = min(max(len(line.name) for line in lines), 28)
    written = (f"# image={line.name:{width}} {shlex.join(_words(line, said))}\n" for line in lines)
    return f"# syntax={FRONTEND}\n{''.join(written)}"


def _words(line: Line, said: Said) -> Iterator[str]:
    for tag in line.tags:
        yield from ("-t", tag)
    if line.file != paths.join(line.context, "Dockerfile"):
        yield from ("-f", line.file)
    if line.target:
        yield from ("--target", line.target)
    for flag, values in (
        ("--build-arg", line.build_args),
        ("--label", line.labels),
        ("--build-context", line.contexts),
    ):
        for key, value in values.items():
            if fits_a_line(key + value) and "=" not in key:
                yield from (flag, f"{key}={value}")
            else:
                said.warnings.append(f"{line.name}: {flag} {shown_path(key)} is left out: one line cannot hold it")
    yield f"./{line.context}" if line.context.startswith("-") else line.context


def problems(root: str, entry: str) -> list[str]:
    """The errors that a build of each image would meet, as far as they show without a daemon."""
    location = Location(ENTRY, _SHOWN_AS, Entry(_SHOWN_AS, Kind.FILE))
    try:
        program = Loader({}).program(File(parse(_SHOWN_AS, entry.encode()), location), [])
        compiler = LocalFiles({MAIN: root}).compiler_for(program, Options({}))
        goals = [Goal(line.name, ("",), None) for line in program.images]
        errors = compiler.compile(goals, Purpose.CHECK, compiler.knowledge.forgiving()).remarks.errors()
    except BuildError as error:
        errors = [error]
    return [f"this will not build as declared: {error}" for error in errors]
