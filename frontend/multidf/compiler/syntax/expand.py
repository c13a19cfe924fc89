"""Fills in the variables of a word."""

import re
from collections.abc import Callable

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError, printable, shorten
from multidf.base.diagnostics.limits import Budget
from multidf.base.gocompat.text import SPACE, quote
from multidf.compiler.syntax import template, wildcards
from multidf.compiler.syntax.template import Parts, Quoted, Style, Variable, Verbatim

Lookup = Callable[[str], str | None]


def no_variables(name: str) -> None:
    return None


def is_plain(text: str, style: Style) -> bool:
    """Whether expansion would leave it as it is, whatever the variables."""
    if "$" in text or style.escape in text or not text.isascii():
        return False
    return not style.quotes or style.keep_quotes or ('"' not in text and "'" not in text)


def without_variables(text: str, style: Style) -> str | None:
    """The value of a plain or simply quoted word, which most are. None for one that needs reading."""
    if is_plain(text, style):
        return text
    inside = text[1:-1]
    if len(text) > 1 and text[0] == text[-1] == '"' and is_plain(inside, style) and style.quotes:
        return None if style.keep_quotes else inside
    return None


def expand(text: str, style: Style, lookup: Lookup, budget: Budget | None = None) -> str:
    """A caller that expands many words passes one budget for all of them."""
    if is_plain(text, style):
        return text
    budget = budget or Budget()
    try:
        expanded = _Filler(text, style, lookup, budget).join(_read(text, style))
    except BuildError as error:
        raise _failed(text, error) from None
    budget.growth.spend(limits.size_of(expanded) - limits.size_of(text))
    return expanded


def variables(text: str, style: Style) -> list[str]:
    """The names that expanding it would look up. Nothing, if it cannot be read."""
    try:
        parts = list(_read(text, style)) if "$" in text else []
    except BuildError:
        return []
    names = []
    for part in parts:
        if isinstance(part, Variable):
            names.append(part.name)
            parts += (*part.word, *part.replacement)
        elif isinstance(part, Quoted):
            parts += part.parts
    return names


def expand_words(text: str, style: Style, lookup: Lookup, budget: Budget | None = None) -> list[str]:
    """Expand, then split at the white space that is neither quoted nor escaped."""
    try:
        return _Filler(text, style, lookup, budget or Budget()).split(_read(text, style))
    except BuildError as error:
        raise _failed(text, error) from None


def _read(text: str, style: Style) -> Parts:
    return template.read(printable(text).removeprefix("\ufeff"), style)


def _failed(text: str, error: BuildError) -> BuildError:
    return error if error.places else error.within(f"failed to process {quote(shorten(text, 2000))}")


def _has_operand(part: object) -> bool:
    if isinstance(part, Quoted):
        return any(map(_has_operand, part.parts))
    return isinstance(part, Variable) and bool(part.modifier)


class _Filler:
    def __init__(self, text: str, style: Style, lookup: Lookup, budget: Budget) -> None:
        self._keep_unset = style.keep_unset
        self._lookup = lookup
        self._matching = budget.matching
        self._longest = limits.size_of(text) + limits.VALUE_GROWTH

    def _pieces(self, parts: Parts) -> list[str]:
        pieces, room = [], self._longest
        for part in parts:
            if isinstance(part, str):
                piece = part
            elif isinstance(part, Variable):
                piece = self._variable(part)
            else:
                piece = part.text if isinstance(part, Verbatim) else self.join(part.parts)
            pieces.append(piece)
            room -= limits.size_of(piece)
            if room < 0:
                raise limits.exceeded("the growth of an expanded value", limits.VALUE_GROWTH)
        return pieces

    def join(self, parts: Parts) -> str:
        return "".join(self._pieces(parts))

    def split(self, parts: Parts) -> list[str]:
        gaps = re.compile(f"[{SPACE}]+")
        words: list[list[str]] = [[]]
        for part, piece in zip(parts, self._pieces(parts), strict=True):
            if _has_operand(part):
                # Stock loses the start of a word here: `EXPOSE 80${P:-80}` exposes 80.
                words[-1] = []
            first, *others = gaps.split(piece) if isinstance(part, str | Variable) else [piece]
            words[-1].append(first)
            words += ([word] for word in others)
        return list(filter(None, map("".join, words)))

    def _variable(self, variable: Variable) -> str:
        name, modifier = variable.name, variable.modifier
        if not modifier:
            value = self._lookup(name)
            if value is None and self._keep_unset:
                return f"${{{name}}}" if variable.braces else f"${name}"
            return value or ""
        word, replacement = self.join(variable.word), self.join(variable.replacement)
        value = self._lookup(name)
        if value is None and self._keep_unset:
            return f"${{{name}/{word}/{replacement}}}" if modifier[0] == "/" else f"${{{name}{modifier}{word}}}"
        missing = value is None or (modifier[0] == ":" and not value)
        match modifier.removeprefix(":"):
            case "-":
                return word if missing else value or ""
            case "+":
                return "" if missing else word
            case "?" if missing:
                state = "unset" if value is None else "empty"
                raise BuildError(f"{name}: {word or f'is not allowed to be {state}'}")
            case "?":
                return value or ""
        if modifier in ("#", "%"):
            pattern = word.removeprefix(modifier)
            return wildcards.trim(value or "", pattern, self._matching, suffix=modifier == "%", longest=pattern != word)
        if modifier in ("/", "//"):
            return wildcards.replace(value or "", word, replacement, self._matching, every=modifier == "//")
        raise template.unsupported(modifier)
