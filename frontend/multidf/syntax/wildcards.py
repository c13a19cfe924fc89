"""The patterns of `${V#p}`, `${V%p}` and `${V/p/r}`, matched without backtracking.

A pattern is runs of fixed length between stars. Taking each run at its first fit never loses a match,
so nothing is tried twice. As in stock, `*` and `?` do not match a line end.
"""

import re
from collections.abc import Iterator

from multidf import limits
from multidf.diagnostics.errors import BuildError


def _runs(pattern: str) -> list[list[str]]:
    """For each run, a regular expression per character."""
    runs: list[list[str]] = [[]]
    for token in re.findall(r"(?s)\\.?|.", pattern):
        if token == "*":
            runs.append([])
        elif token == "?":
            runs[-1].append(".")
        elif token[0] != "\\" or token[1:] in ("*", "?", "\\", "}", "/"):
            runs[-1].append(re.escape(token[-1]))
        else:
            escape = token.ljust(2, "\ufffd")
            raise BuildError(f"invalid pattern ({pattern}) in substitution: invalid escape '{escape}'")
    return runs


def _compile(runs: list[list[str]], longest: bool) -> re.Pattern[str]:
    first, *rest = map("".join, runs)
    last = (".*" if longest else ".*?") + rest.pop() if rest else ""
    return re.compile(first + "".join(f"(?>.*?{run})" for run in rest if run) + last)


def trim(value: str, pattern: str, *, suffix: bool, longest: bool) -> str:
    runs = _runs(pattern)
    if suffix:
        runs = [run[::-1] for run in reversed(runs)]
    match = _compile(runs, longest).match(value[::-1] if suffix else value)
    length = match.end() if match else 0
    return value[: len(value) - length] if suffix else value[length:]


def _matches(value: str, pattern: str) -> Iterator[re.Match[str]]:
    runs = _runs(pattern)
    whole, opening = _compile(runs, True), _compile(runs[:1], True)
    position, previous_end = 0, -1
    while position <= len(value) and (start := opening.search(value, position)):
        match = whole.match(value, start.start())
        if not match:
            # No later start on this line can do better.
            position = value.find("\n", start.start()) + 1 or len(value) + 1
            continue
        if match.end() != previous_end:
            yield match
        position, previous_end = max(match.end(), match.start() + 1), match.end()


def replace(value: str, pattern: str, replacement: str, *, every: bool) -> str:
    pieces, position = [], 0
    growth = limits.Allowance("the growth of an expanded value", limits.VALUE_GROWTH)
    around_match = _split_at_match(replacement) if every else [replacement]
    fixed_length = sum(map(len, around_match))
    for match in _matches(value, pattern):
        growth.spend(fixed_length + len(match[0]) * (len(around_match) - 2))
        pieces += [value[position : match.start()], match[0].join(around_match)]
        position = match.end()
        if not every:
            break
    return "".join(pieces) + value[position:]


def _split_at_match(replacement: str) -> list[str]:
    """In `${V//p/r}` stock reads r as a Go regexp template: $0 is the match, $$ a dollar, other names nothing."""
    pieces: list[list[str]] = [[]]
    for index, piece in enumerate(re.split(r"(\$\$|\$\w+|\$\{\w+\})", replacement)):
        if index % 2 == 0:
            pieces[-1].append(piece)
        elif piece == "$$":
            pieces[-1].append("$")
        elif piece in ("$0", "${0}"):
            pieces.append([])
    return ["".join(piece) for piece in pieces]
