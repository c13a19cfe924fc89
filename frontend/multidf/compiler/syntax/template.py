"""Reads a word with quotes, escapes and variables into parts that `expand` can fill in."""

import re
from functools import cache
from typing import NamedTuple, TypeAlias

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError


class Style(NamedTuple):
    """How a word is read. Each instruction family has its own mix."""

    escape: str
    # Quotes group text. In a heredoc body they are ordinary characters.
    quotes: bool = True
    keep_quotes: bool = False
    keep_escapes: bool = False
    # An unset variable stays as written instead of vanishing.
    keep_unset: bool = False


class Verbatim(NamedTuple):
    """Text whose spaces do not separate words."""

    text: str


class Quoted(NamedTuple):
    parts: "Parts"


class Variable(NamedTuple):
    name: str
    braces: bool
    modifier: str = ""
    word: "Parts" = ()
    replacement: "Parts" = ()


Parts: TypeAlias = tuple["str | Verbatim | Quoted | Variable", ...]

_NAME = re.compile(r"\d+|[@*#?$!-]|\w*")
_MISSING_BRACE = "syntax error: missing '}'"
_MISSING_SLASH = "syntax error: missing '/' in ${}"
_UNMATCHED = "unexpected end of statement while looking for matching "


@cache
def _next_special(characters: str, heredocs: bool) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(characters)}]" + (r"|<<[ \t\r]*" if heredocs else ""))


def read(text: str, style: Style) -> Parts:
    return _Reader(text, style).until("", style.keep_escapes, 0)


class _Reader:
    def __init__(self, text: str, style: Style) -> None:
        self._text, self._style, self._position = text, style, 0

    def _take(self) -> str:
        self._position += 1
        return self._text[self._position - 1 : self._position]

    def _peek(self) -> str:
        return self._text[self._position : self._position + 1]

    def until(self, closer: str, keep_escapes: bool, depth: int, *, is_pattern: bool = False) -> Parts:
        text, style = self._text, self._style
        special = _next_special(f"${style.escape}{closer}" + ("'\"" if style.quotes else ""), True)
        parts: list[str | Verbatim | Quoted | Variable] = []
        while match := special.search(text, self._position):
            if match.start() > self._position:
                parts.append(text[self._position : match.start()])
            found, self._position = match[0], match.end()
            if found == closer:
                return tuple(parts)
            if found == "$":
                parts.append(self._variable(depth))
            elif found == '"':
                parts.append(self._double_quoted(keep_escapes, is_pattern, depth))
            elif found == "'":
                parts.append(self._single_quoted(is_pattern))
            elif found == style.escape:
                parts.append(Verbatim(found + self._take() if keep_escapes else self._take()))
            else:
                # The space in `<< EOF` does not end the word.
                parts.append(Verbatim(found))
        rest, self._position = text[self._position :], len(text)
        if closer:
            raise BuildError(_UNMATCHED + closer)
        return (*parts, rest) if rest else tuple(parts)

    def _single_quoted(self, is_pattern: bool) -> Verbatim:
        start, end = self._position, self._text.find("'", self._position)
        if end < 0:
            self._position = len(self._text)
            raise BuildError(_UNMATCHED + "single-quote")
        self._position = end + 1
        style = self._style
        text = self._text[start - 1 : end + 1] if style.keep_quotes else self._text[start:end]
        # In a modifier's pattern, an escape character within single quotes stands for itself.
        if is_pattern:
            text = text.replace(style.escape, style.escape * 2)
        return Verbatim(text)

    def _double_quoted(self, keep_escapes: bool, is_pattern: bool, depth: int) -> Quoted:
        escape, mark = self._style.escape, '"' if self._style.keep_quotes else ""
        special = _next_special(f'$"{escape}', False)
        parts: list[str | Verbatim | Quoted | Variable] = [mark]
        while match := special.search(self._text, self._position):
            parts.append(self._text[self._position : match.start()])
            self._position = match.end()
            if match[0] == '"':
                return Quoted((*parts, mark))
            if match[0] == "$":
                parts.append(self._variable(depth))
            elif self._peek() in ('"', "$", escape):
                parts.append(escape + self._take() if keep_escapes else self._take())
            elif keep_escapes and (is_pattern or not self._style.keep_quotes):
                # It escapes nothing, so it is doubled for whoever reads the text next.
                parts.append(escape * 2)
            else:
                parts.append(escape)
        self._position = len(self._text)
        raise BuildError(_UNMATCHED + "double-quote")

    def _name(self) -> str:
        match = _NAME.match(self._text, self._position)
        name = match[0] if match else ""
        if not name.isascii():
            # \w also takes superscripts and fractions, which Go does not count as letters or digits.
            ends = (i for i, c in enumerate(name) if not (c.isalpha() or c.isdecimal() or c == "_"))
            name = name[: next(ends, None)]
        self._position += len(name)
        return name

    def _variable(self, depth: int) -> str | Variable:
        if self._peek() != "{":
            name = self._name()
            return Variable(name, False) if name else "$"
        self._position += 1
        if not self._peek():
            raise BuildError(_MISSING_BRACE)
        if self._peek() in "{}:":
            raise BuildError("syntax error: bad substitution")
        if depth >= limits.EXPANSION_DEPTH:
            raise limits.exceeded("the nesting of ${...}", limits.EXPANSION_DEPTH)
        name, modifier = self._name(), self._take()
        if modifier == "}":
            return Variable(name, True)
        if modifier == "/":
            if self._peek() == "/":
                modifier += self._take()
            pattern = self._operand("/", depth, keep_escapes=True, is_pattern=True)
            return Variable(name, True, modifier, pattern, self._operand("}", depth, keep_escapes=True))
        if modifier == ":":
            modifier += self._take()
        if modifier in (":#", ":%") or not modifier.startswith((":", "+", "-", "?", "#", "%")):
            raise unsupported(modifier)
        trims = modifier in ("#", "%")
        return Variable(name, True, modifier, self._operand("}", depth, keep_escapes=trims, is_pattern=trims))

    def _operand(self, closer: str, depth: int, *, keep_escapes: bool, is_pattern: bool = False) -> Parts:
        try:
            return self.until(closer, keep_escapes, depth + 1, is_pattern=is_pattern)
        except BuildError:
            if self._position >= len(self._text):
                raise BuildError(_MISSING_BRACE if closer == "}" else _MISSING_SLASH) from None
            raise


def unsupported(modifier: str) -> BuildError:
    return BuildError(f"unsupported modifier ({modifier or chr(0xFFFD)}) in substitution")
