"""The patterns of `${V#p}`, `${V%p}` and `${V/p/r}`, matched without backtracking.

A pattern is runs of fixed length between stars. Taking each run at its first fit never loses a match,
so nothing is tried twice. As in stock, `*` and `?` do not match a line end.
"""

import re
from collections.abc import Iterator

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError

# Compiling one character of a pattern, or handling one match, takes as long as searching this many bytes.
_COMPILING = 1000
_MATCH = 250


def _runs(value: str, pattern: str, work: limits.Allowance) -> list[list[str]]:
    """For each run, a regular expression per character."""
    work.spend(_COMPILING * len(pattern))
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
    # At worst the longest run is tried at every position.
    work.spend(limits.size_of(value) * (1 + max(map(len, runs)) // 4))
    return runs


def _compile(runs: list[list[str]], longest: bool) -> re.Pattern[str]:
    first, *rest = map("".join, runs)
    last = (".*" if longest else ".*?") + rest.pop() if rest else ""
    return re.compile(first + "".join(f"(?>.*?{run})" for run in rest if run) + last)


def trim(value: str, pattern: str, work: limits.Allowance, *, suffix: bool, longest: bool) -> str:
    runs = _runs(value, pattern, work)
    if suffix:
        runs = [run[::-1] for run in reversed(runs)]
    match = _compile(runs, longest).match(value[::-1] if suffix else value)
    length = match.end() if match else 0
    return value[: len(value) - length] if suffix else value[length:]


def _matches(value: str, pattern: str, work: limits.Allowance) -> Iterator[re.Match[str]]:
    runs = _runs(value, pattern, work)
    whole, opening = _compile(runs, True), _compile(runs[:1], True)
    position, previous_end = 0, -1
    while position <= len(value) and (start := opening.search(value, position)):
        work.spend(_MATCH)
        match = whole.match(value, start.start())
        if not match:
            # No later start on this line can do better.
            position = value.find("\n", start.start()) + 1 or len(value) + 1
            continue
        if len(runs) > 1:
            # A star looks as far as the end of the line, even if the match then ends sooner.
            work.spend((value.find("\n", match.end()) + 1 or len(value)) - match.end())
        if match.end() != previous_end:
            yield match
        position, previous_end = max(match.end(), match.start() + 1), match.end()


def replace(value: str, pattern: str, replacement: str, work: limits.Allowance, *, every: bool) -> str:
    pieces, position = [], 0
    growth = limits.Allowance("the growth of an expanded value", limits.VALUE_GROWTH)
    around_match = _split_at_match(replacement) if every else [replacement]
    fixed_length = sum(map(limits.size_of, around_match))
    for match in _matches(value, pattern, work):
        growth.spend(fixed_length + limits.size_of(match[0]) * (len(around_match) - 2))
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
