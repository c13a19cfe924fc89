"""Cuts a file into statements: directives, comments, continuations and heredoc bodies are dealt with here."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place, Source
from multidf.base.gocompat.text import SPACE
from multidf.compiler.lint import rules
from multidf.compiler.syntax import heredocs, words
from multidf.compiler.syntax.instructions import Heredoc

_SETTING = re.compile(r"(?ai)#\s*(syntax|escape|check|include|image|library)\s*=\s*(.+)")


class Setting(NamedTuple):
    """The value of a `# name=value` line."""

    value: str
    place: Place


class Statement(NamedTuple):
    line: words.Line
    text: str
    heredocs: tuple[Heredoc, ...]
    place: Place
    comments: tuple[str, ...]


def setting(line: str) -> tuple[str, str]:
    """The name and value in a directive or include line; empty for any other line."""
    match = _SETTING.match(line.rstrip("\r"))
    return (match[1].lower(), match[2].rstrip("\t\f\r ") or " ") if match else ("", "")


def is_continued(value: str) -> bool:
    """Whether it ends in a backslash that is not itself escaped."""
    backslashes = len(value) - len(value.rstrip("\\"))
    return backslashes % 2 == 1


class Scanner:
    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        self._lines = text.split("\n")
        if not self._lines[-1]:
            self._lines.pop()
        self._number = 0
        self.escape = "\\"
        self.syntax: Setting | None = None
        self.includes: list[Setting] = []
        self.image_lines: list[Setting] = []
        self.library_lines: list[Setting] = []
        self.findings: list[rules.Finding] = []
        self.notices: list[Notice] = []

    def _since(self, first: int) -> Place:
        return Place(self._source, first, self._number)

    def statements(self) -> Iterator[Statement]:
        self._read_directives()
        lines, in_header = self._lines, True
        comments: list[str] = []
        while self._number < len(lines):
            raw = lines[self._number]
            self._number = first = self._number + 1
            line = raw.lstrip(SPACE)
            if not line:
                continue
            if line[0] == "#":
                if not self._is_include(line, in_header):
                    # Stock drops the first character, even when that is indentation and not the `#`.
                    if comment := raw[1:].strip(SPACE):
                        comments.append(comment)
                    else:
                        comments.clear()
                continue
            try:
                text = self._logical_line(line)
                parts = words.split(text, self.escape)
                bodies = tuple(map(self._read_body, self._markers(parts, text)))
            except BuildError as error:
                raise error.at(self._since(first)) from None
            yield Statement(parts, text, bodies, self._since(first), tuple(comments))
            in_header = False
            comments.clear()

    def _read_directives(self) -> None:
        seen = set()
        for line in self._lines:
            name, value = setting(line.lstrip(SPACE))
            if name in ("", "include", "image", "library"):
                return
            self._number += 1
            if name in seen:
                raise BuildError(f"only one {name} parser directive can be used", self._since(self._number))
            seen.add(name)
            if name == "syntax":
                self.syntax = Setting(value.partition(" ")[0], self._since(self._number))
            elif name == "escape":
                if value not in ("`", "\\"):
                    message = f"invalid escape token '{value}' does not match ` or \\"
                    raise BuildError(message, self._since(self._number))
                self.escape = value

    def _is_include(self, comment: str, in_header: bool) -> bool:
        name, value = setting(comment)
        place = self._since(self._number)
        if name == "include" and in_header:
            self.includes.append(Setting(value.strip(), place))
            return True
        if name == "include":
            self.notices.append(Notice("`# include=` has no effect below the first instruction", place))
        elif name == "image" and in_header:
            # It stays a comment as well, as it is to stock: it may be an old one that only looks like ours.
            self.image_lines.append(self._continued(value.strip()))
        elif name == "image":
            if re.search(r"\s(-t|-f|--tag|--file)\b", value):
                self.notices.append(Notice("`# image=` has no effect below the first instruction", place))
        elif name == "library" and in_header:
            self.library_lines.append(Setting(value.strip(), place))
        elif name == "library":
            if re.search("://|git@", value):
                self.notices.append(Notice("`# library=` has no effect below the first instruction", place))
        elif name and in_header and (above := self._first_kind_of_setting()):
            self.notices.append(Notice(f"`# {name}=` is not a directive here: move it above `# {above}=`", place))
        return False

    def _first_kind_of_setting(self) -> str:
        kinds = {"include": self.includes, "image": self.image_lines, "library": self.library_lines}
        return next((name for name, lines in kinds.items() if lines), "")

    def _continued(self, value: str) -> Setting:
        """A value that ends in a backslash goes on in the next comment. A line break then stands for the backslash."""
        pieces, last = [value], self._number
        while is_continued(pieces[-1]) and last < len(self._lines):
            line = self._lines[last].strip(SPACE)
            if line == "#" or not line.startswith("#") or setting(line)[0]:
                break
            pieces[-1] = pieces[-1][:-1]
            pieces.append(line[1:])
            last += 1
        return Setting("\n".join(pieces), Place(self._source, self._number, last))

    def _logical_line(self, line: str) -> str:
        lines, escape, doubled = self._lines, self.escape, self.escape * 2
        pieces, number, saw_blank = [], self._number, False
        while True:
            line = line.rstrip("\r")
            trimmed = line.rstrip(" \t")
            if trimmed[-1:] != escape or trimmed[-2:] == doubled:
                pieces.append(line)
                break
            pieces.append(trimmed[:-1])
            while number < len(lines):
                line = lines[number]
                number += 1
                opening = line.lstrip(SPACE)[:1]
                if opening and opening != "#":
                    break
                saw_blank |= not opening
            else:
                break
        self._number = number
        if saw_blank:
            self.findings.append(rules.NO_EMPTY_CONTINUATION.at(self._since(number)))
        text = "".join(pieces)
        if limits.size_of(text) > limits.LINE_LENGTH:
            raise limits.exceeded("the length of this instruction", limits.LINE_LENGTH)
        return text

    def _markers(self, line: words.Line, text: str) -> list[Heredoc]:
        if line.keyword.upper() == "ONBUILD":
            line = words.split(line.rest, self.escape)
        if "<<" not in text or line.is_json or line.keyword.upper() not in ("RUN", "COPY", "ADD"):
            return []
        return heredocs.markers(text)

    def _read_body(self, heredoc: Heredoc) -> Heredoc:
        lines, start, indent = self._lines, self._number, "\t" if heredoc.strip_tabs else ""
        for end in range(start, len(lines)):
            if lines[end].rstrip("\r").lstrip(indent) == heredoc.name:
                body = "\n".join([*lines[start:end], ""])
                self._number = end + 1
                if "\r\n" in body:
                    message = (
                        f"heredoc {heredoc.name} has CRLF line endings: its carriage returns are kept, "
                        "and a shell reads them as part of each line. Save the file with LF line endings"
                    )
                    self.notices.append(Notice(message, self._since(start)))
                return heredoc._replace(body=body)
        self._number = len(lines)
        raise BuildError("unterminated heredoc")
