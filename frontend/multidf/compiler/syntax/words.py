"""Takes one logical line apart: keyword, flags, and arguments in the form that the keyword has."""

import json
import re
from functools import cache
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, printable
from multidf.base.files.decode import to_bytes, to_text
from multidf.base.gocompat.text import SPACE, quote

_GAP = re.compile(r"[\t\v\f\r ]+")
_PLAIN_FLAGS = re.compile(r"(?:--[!#-&(-\[\]-_a-~]++(?:[ \t]++|\Z))*+")
_LATIN_1_SPACE = "\t\n\v\f\r \x85\xa0"
_LISTS = ("ADD", "COPY", "VOLUME")
_COMMAND_LINES = ("RUN", "CMD", "ENTRYPOINT", "SHELL")


class Line(NamedTuple):
    keyword: str
    flags: list[str]
    rest: str
    # ENV and LABEL give alternating keys and values.
    arguments: list[str]
    is_json: bool


def split(text: str, escape: str) -> Line:
    keyword, *tail = _GAP.split(text.strip(SPACE), 1)
    flags, rest = _take_flags(tail[0], escape) if tail else ([], "")
    rest = rest.strip(SPACE)
    kind = keyword.upper()
    if not rest:
        return Line(keyword, flags, rest, [], False)
    if kind == "HEALTHCHECK":
        mode, *command = _GAP.split(rest, 1)
        items = _json_strings(command[0]) if command else None
        return Line(keyword, flags, rest, [mode, *(command if items is None else items)], items is not None)
    if (kind in _LISTS or kind in _COMMAND_LINES) and (items := _json_strings(rest)) is not None:
        return Line(keyword, flags, rest, items, True)
    if kind in _LISTS or kind in ("FROM", "EXPOSE"):
        arguments = _GAP.split(rest)
    elif kind in ("ENV", "LABEL") and not _unsets(flags):
        arguments = _pairs(kind, rest, escape)
    else:
        arguments = quoted_words(rest, escape) if kind in ("ARG", "ENV", "LABEL") else [rest]
    return Line(keyword, flags, rest, arguments, False)


def _unsets(flags: list[str]) -> bool:
    return any(flag.partition("=")[0] == "--unset" and flag.lower() != "--unset=false" for flag in flags)


def _take_flags(text: str, escape: str) -> tuple[list[str], str]:
    plain = _PLAIN_FLAGS.match(text)
    assert plain, "it matches the empty string"
    flags, rest = plain[0].split(), text[plain.end() :]
    if not rest.startswith("--") and rest[:1] not in ("\v", "\f", "\r"):
        return flags, rest
    # Stock reads flags a byte at a time, as Latin-1, and its ops carry the result.
    rest, position = to_bytes(rest).decode("latin-1"), 0
    flag, decoration = _flag_patterns(escape)
    while match := flag.match(rest, position):
        position = match.end()
        word = decoration.sub(lambda found: _undecorate(found, escape), match[1])
        if word == "--":
            break
        flags.append(word)
    return flags, to_text(rest[position:].lstrip(_LATIN_1_SPACE).encode("latin-1"))


@cache
def _flag_patterns(escape: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    e, space = re.escape(escape), _LATIN_1_SPACE
    decoration = rf"""{e}.?|"(?:{e}.?|[^"{e}]++)*+"?|'(?:{e}.?|[^'{e}]++)*+'?"""
    flag = rf"""[{space}]*+(--(?:[^{space}"'{e}]++|{decoration})*+)"""
    return re.compile(flag, re.DOTALL), re.compile(decoration, re.DOTALL)


def _undecorate(match: re.Match[str], escape: str) -> str:
    text = match[0]
    if text[0] == escape:
        return text[1:]
    return re.sub(rf"(?s){re.escape(escape)}(.?)|{text[0]}", r"\1", text[1:])


def quoted_words(text: str, escape: str) -> list[str]:
    """Split at white space outside quotes. Quotes and escapes stay in, for expansion to remove."""
    e = re.escape(escape)
    word = rf"""(?s)(?:[^{SPACE}"'{e}]++|{e}.|"(?:{e}.|[^"{e}]++)*+"?|'[^']*+'?)++"""
    return re.findall(word, printable(text))


def _pairs(kind: str, rest: str, escape: str) -> list[str]:
    words = quoted_words(rest, escape)
    if words and "=" not in words[0]:
        pair = _GAP.split(rest, 1)
        if len(pair) < 2:
            raise BuildError(f"{kind} must have two arguments")
        return pair
    for word in words:
        if "=" not in word:
            raise BuildError(f"Syntax error - can't find = in {quote(word)}. Must be of the form: name=value")
    return [half for word in words for half in word.split("=", 1)]


def _not_json(constant: str) -> None:
    raise ValueError(constant)


def _json_strings(text: str) -> list[str] | None:
    """None for anything that is not a JSON array, which is then shell form."""
    if not text.startswith("["):
        return None
    try:
        items = json.loads(text, parse_constant=_not_json, parse_int=float)
    except (ValueError, RecursionError):
        return None
    if not all(isinstance(item, str) for item in items):
        raise BuildError("when using JSON array syntax, arrays must be comprised of strings only")
    return [printable(item) for item in items]
