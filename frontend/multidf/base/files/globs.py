"""One pattern in .dockerignore syntax, matched in time linear in the path."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError

_MOST_STATES_KEPT = 4096


class _Step(NamedTuple):
    """Takes one character that is within the ranges, or, if negated, outside them."""

    ranges: tuple[tuple[str, str], ...]
    negated: bool = False
    # Takes any number of them, none included.
    repeats: bool = False
    # Starts `**/`: it takes nothing, and may jump over the two steps after it.
    opens_folders: bool = False

    def takes(self, character: str) -> bool:
        return any(low <= character <= high for low, high in self.ranges) != self.negated


_SLASH = _Step((("/", "/"),))
_IN_NAME = _SLASH._replace(negated=True)
_ANY_NAME = _IN_NAME._replace(repeats=True)
_ANYTHING = _Step((), negated=True, repeats=True)
_NOTHING = _Step((), opens_folders=True)
_ANY_FOLDERS = [_NOTHING, _ANYTHING, _SLASH]


def is_literal(pattern: str) -> bool:
    return not any(special in pattern for special in "*?[\\")


def escape(path: str) -> str:
    """A pattern for just this path. Classes guard what would be trimmed or read as a removal."""
    escaped = re.sub(r"[*?\[\\^]", r"\\\g<0>", path)
    # A byte that is not UTF-8 cannot be sent in a pattern, so a wildcard stands for it.
    escaped = re.sub("[\ud800-\udfff]", "?", escaped)
    return re.sub(r"^[!\s]|\s$", r"[\g<0>]", escaped)


def _character_class(body: str) -> _Step:
    negated = body.startswith("^")
    member = r"(\\.|[^\\\]-])"
    items = re.compile(f"(?s){member}(?:-{member})?")
    if not body[negated:] or items.sub("", body[negated:]):
        raise BuildError("syntax error in pattern")
    return _Step(tuple((low[-1], (high or low)[-1]) for low, high in items.findall(body[negated:])), negated)


def _steps(pattern: str) -> list[_Step]:
    steps: list[_Step] = []
    for match in re.finditer(r"(?s)(?:\*\*/)*\*\*/?|\[(?:\\.|[^\\\]])*+\]|\\.|.", pattern):
        token = match[0]
        if token in ("[", "\\"):
            raise BuildError("syntax error in pattern")
        if token.startswith("**"):
            # Alone at either end it spans anything: `**.txt` is any path ending so.
            open_ended = match.end() == len(pattern) or (
                match.start() == 0 and token == "**" and is_literal(pattern[2:])
            )
            if open_ended:
                steps.append(_ANYTHING)
            elif steps[-3:] != _ANY_FOLDERS:
                steps += _ANY_FOLDERS
        elif token in ("*", "?"):
            steps.append(_ANY_NAME if token == "*" else _IN_NAME)
        else:
            steps.append(_character_class(token[1:-1]) if token[0] == "[" else _Step(((token[-1], token[-1]),)))
    return steps


def _bits(flags: Iterable[bool]) -> int:
    """The first flag is the lowest bit."""
    return int("".join("01"[flag] for flag in flags)[::-1] or "0", 2)


def literal_runs(pattern: str) -> list[str]:
    """The plain text between the wildcards, starting with what comes before the first. Every match holds it all."""
    return re.split(r"(?s)\*\*/|[*?]|\[(?:\\.|[^\\\]])*+\]|\\.", pattern)


class Glob:
    """The steps as a set of positions held in one integer, advanced a character at a time."""

    def __init__(self, pattern: str) -> None:
        if limits.size_of(pattern) > limits.WILDCARD_LENGTH:
            raise limits.exceeded("the length of a pattern with wildcards", limits.WILDCARD_LENGTH)
        self._steps = _steps(pattern)
        self._finished = 1 << len(self._steps)
        self._repeating = _bits(step.repeats for step in self._steps)
        self._optional = _bits(step.opens_folders for step in self._steps)
        self._taking: dict[str, int] = {}
        self._moves: dict[tuple[int, str], int] = {}
        self._start = self._with_skips(1)

    def _with_skips(self, positions: int) -> int:
        while True:
            optional = positions & self._optional
            more = positions | (positions & self._repeating) << 1 | optional << 1 | optional << 3
            if more == positions:
                return positions
            positions = more

    def _move(self, positions: int, character: str) -> int:
        if character not in self._taking:
            self._taking[character] = _bits(step.takes(character) for step in self._steps)
        taken = positions & self._taking[character]
        following = self._with_skips(taken & self._repeating | (taken & ~self._repeating) << 1)
        if len(self._moves) < _MOST_STATES_KEPT:
            self._moves[positions, character] = following
        return following

    def _run(self, path: str) -> int:
        """The positions after the path; finished at once if a folder above it matches."""
        positions, known = self._start, self._moves
        for character in path:
            if not positions or (character == "/" and positions & self._finished):
                break
            positions = known.get((positions, character)) or self._move(positions, character)
        return positions

    def covers(self, path: str) -> bool:
        """Whether it matches the path or a folder above it."""
        return bool(self._run(path) & self._finished)

    def may_match_below(self, folder: str) -> bool:
        return bool(self._run(folder + "/"))
