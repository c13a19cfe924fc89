"""Recognises `<<NAME` markers."""

import re

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.syntax.expand import expand_words, no_variables
from multidf.compiler.syntax.instructions import Heredoc
from multidf.compiler.syntax.template import Style

_UNQUOTED = Style("\\", keep_unset=True)
_QUOTED = _UNQUOTED._replace(keep_quotes=True)
_AS_WRITTEN = _QUOTED._replace(keep_escapes=True)


def _quote_count(text: str) -> int:
    return text.count('"') + text.count("'")


def _marker(word: str) -> Heredoc | None:
    match = re.fullmatch(r"[0-9]*+<<(-?+)[\t\n\f\r ]*+([^<]++)", word) if "<<" in word else None
    names = expand_words(match[2], _UNQUOTED, no_variables) if match else []
    if not match or len(names) != 1:
        return None
    with_quotes = expand_words(match[2], _QUOTED, no_variables)
    if len(with_quotes) != 1:
        raise BuildError(f"internal lexing of heredoc produced inconsistent results: {match[2]}")
    return Heredoc(names[0], "", _quote_count(names[0]) == _quote_count(with_quotes[0]), bool(match[1]))


def marker(word: str) -> Heredoc | None:
    """The heredoc, still without a body, that this one word opens."""
    try:
        return _marker(word)
    except BuildError:
        return None


def markers(line: str) -> list[Heredoc]:
    try:
        words = expand_words(line, _AS_WRITTEN, no_variables)
    except BuildError:
        return []
    return list(filter(None, map(_marker, words)))


def content(heredoc: Heredoc) -> str:
    return re.sub(r"(?m)^\t+", "", heredoc.body) if heredoc.strip_tabs else heredoc.body


def rejoin(line: str, heredocs: tuple[Heredoc, ...]) -> str:
    """The line with its bodies and terminators, as a shell would read it."""
    return line + "".join(f"\n{heredoc.body}{heredoc.name}" for heredoc in heredocs)
