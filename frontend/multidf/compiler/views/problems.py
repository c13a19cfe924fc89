"""What a check found, as one flat list, and in the forms that code scanners and CI services read."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

from multidf import __version__
from multidf.base.diagnostics.errors import BuildError, printable, shorten, shown_text
from multidf.base.diagnostics.places import Notice, Place, with_trails
from multidf.base.diagnostics.redact import redact
from multidf.base.gocompat import jsonfmt
from multidf.compiler.lint import config
from multidf.compiler.lint.config import Remark
from multidf.compiler.lint.rules import Finding, Rule
from multidf.compiler.replies.locations import Json

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# Every result needs a rule, so these stand for what is not one of stock's.
_ERROR = Rule("BuildError", "A build that reaches this fails", "", documented=False)
_NOTICE = Rule("Notice", "This builds, but perhaps not as it was meant to", "", documented=False)
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITHUB_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_DATA | str.maketrans({":": "%3A", ",": "%2C"})


class Span(NamedTuple):
    path: str
    first: int
    last: int


class Problem(NamedTuple):
    # In SARIF's words. An error or a warning fails the check, and a note does not.
    level: str
    rule: Rule
    message: str
    # The first is where it is reported.
    spans: tuple[Span, ...]


def message_of(finding: Finding) -> str:
    return printable(shorten(redact(finding.message), 500)) + finding.place.included_from


def listed(remarks: Iterable[Remark]) -> list[Problem]:
    """By file and line, and each once."""
    return sorted(dict.fromkeys(map(_problem, remarks)), key=lambda problem: problem.spans[:1])


def _problem(remark: Remark) -> Problem:
    places = config.places_of(remark)
    spans = tuple(dict.fromkeys(map(_span, with_trails(places))))
    ending = places[0].included_from if places else ""
    if isinstance(remark, BuildError):
        return Problem("error", _ERROR, printable(remark.summary) + ending, spans)
    if isinstance(remark, Notice):
        return Problem("note", _NOTICE, printable(redact(remark.message)) + ending, spans)
    level = "note" if remark.rule.is_warning_only else "warning"
    return Problem(level, remark.rule, message_of(remark), spans)


def _span(place: Place) -> Span:
    return Span(_path(place.source.path), max(place.first, 1), max(place.last, place.first, 1))


def _path(typed: str) -> str:
    """Services match a path against the repository's, so `./a` and an absolute path must both become `a`."""
    path = PurePath(os.path.normpath(typed))
    if path.is_absolute() and path.is_relative_to(os.getcwd()):
        path = path.relative_to(os.getcwd())
    return path.as_posix()


def in_repository(problems: Iterable[Problem], fallback: str) -> list[Problem]:
    """As services need them: each with a place, and with paths that start from the repository's root."""
    from_root = cache(_from_root)
    located = []
    for problem in problems:
        spans = problem.spans or (Span(_path(fallback), 1, 1),)
        located.append(problem._replace(spans=tuple(span._replace(path=from_root(span.path)) for span in spans)))
    return located


def _from_root(path: str) -> str:
    """The repository of the current folder comes first, since the file's own may be a submodule of it."""
    folder, name = os.path.split(os.path.abspath(path))
    file = Path(os.path.realpath(folder), name)
    for root in (Path.cwd(), *Path.cwd().parents, file, *file.parents):
        if file.is_relative_to(root) and os.path.exists(root / ".git"):
            return file.relative_to(root).as_posix()
    return path


def plain(problems: Sequence[Problem]) -> list[Json]:
    def where(span: Span) -> Json:
        return {"file": span.path, "line": span.first, "endLine": span.last}

    return [
        {"level": level, "rule": rule.name, "message": message} | (where(spans[0]) if spans else {})
        for level, rule, message, spans in problems
    ]


def sarif(problems: Sequence[Problem]) -> str:
    numbers = {rule: number for number, rule in enumerate(dict.fromkeys(problem.rule for problem in problems))}
    rules = [
        jsonfmt.omit_empty({"id": rule.name, "shortDescription": {"text": rule.description}, "helpUri": rule.url})
        for rule in numbers
    ]
    results = [
        {"ruleId": rule.name, "ruleIndex": numbers[rule], "level": level, "message": {"text": _sarif_text(message)}}
        | jsonfmt.omit_empty(
            {"locations": [*map(_sarif_location, spans[:1])], "relatedLocations": [*map(_sarif_location, spans[1:])]}
        )
        for level, rule, message, spans in problems
    ]
    run = {"tool": {"driver": {"name": "multi-df", "version": __version__, "rules": rules}}, "results": results}
    return jsonfmt.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=True) + "\n"


def _sarif_text(message: str) -> str:
    """In SARIF a brace opens a placeholder, and a bracket a link."""
    return message.replace("{", "{{").replace("}", "}}").replace("[", "\\[").replace("]", "\\]")


def _sarif_location(span: Span) -> Json:
    path = PurePath(span.path)
    uri = path.as_uri() if path.is_absolute() else quote(span.path)
    region = {"startLine": span.first, "endLine": span.last}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def github(problems: Sequence[Problem]) -> str:
    """Workflow commands, which GitHub Actions turns into annotations."""
    lines = []
    for level, rule, message, spans in problems:
        path, first, last = spans[0]
        fields = {"file": path, "line": str(first), "endLine": str(last), "title": rule.name}
        properties = ",".join(f"{name}={value.translate(_GITHUB_PROPERTY)}" for name, value in fields.items())
        text = shown_text(f"{message}\n{rule.url}" if rule.url else message)
        lines.append(f"::{_GITHUB_LEVELS[level]} {properties}::{text.translate(_GITHUB_DATA)}\n")
    return "".join(lines)
