"""Lists of patterns in .dockerignore syntax: the last one that covers a path decides."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place, Source
from multidf.base.files import decode
from multidf.base.files.globs import Glob, is_literal, literal_runs
from multidf.base.files.tree import with_folders as with_folders
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import SPACE

Rules = tuple[str, ...]
_LONGEST_PIECE = 8


def clean(pattern: str) -> str:
    pattern = pattern.strip(SPACE)
    mark, body = ("!", pattern[1:].strip(SPACE)) if pattern.startswith("!") else ("", pattern)
    body = body and paths.clean(body)
    return mark + (body if body == "/" else body.removeprefix("/"))


def check(pattern: str) -> None:
    if pattern == "!":
        raise BuildError('illegal exclusion pattern: "!"')
    if not is_literal(pattern):
        Glob(pattern.removeprefix("!"))


@lru_cache(maxsize=1024)
def read(path: str, data: bytes) -> Rules:
    """The rules of an ignore file."""
    try:
        source = Source(path, decode.to_utf8(data))
    except BuildError as error:
        raise error.at(Place(Source(path, b""), 1, 1)) from None
    rules = []
    for number, line in enumerate(decode.to_text(source.data).split("\n"), 1):
        rule = "" if line.startswith("#") else clean(line)
        try:
            check(rule)
        except BuildError as error:
            raise error.at(Place(source, number, number)) from None
        if rule:
            rules.append(rule)
    return tuple(rules)


class Patterns:
    """A path is tried only against the patterns that could match it, so thousands cost little more than one."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self.has_removals = any(pattern.startswith("!") for pattern in patterns)
        self._bodies = [pattern.removeprefix("!") for pattern in patterns]
        self._literals: dict[str, list[int]] = {}
        self._globs: dict[int, Glob] = {}
        runs: dict[int, set[str]] = {}
        for number, body in enumerate(self._bodies):
            if is_literal(body):
                self._literals.setdefault(body, []).append(number)
            else:
                runs[number] = {piece for run in literal_runs(body) for piece in _pieces(run)} or {""}
        # Each wildcard pattern is filed under its rarest piece of plain text.
        frequency = Counter(piece for pieces in runs.values() for piece in pieces)
        self._by_piece: dict[str, list[int]] = {}
        for number, pieces in runs.items():
            rarest = min(pieces, key=lambda piece: (frequency[piece], -len(piece), piece))
            self._by_piece.setdefault(rarest, []).append(number)
        self._piece_lengths = {len(piece) for piece in self._by_piece}

    def glob(self, number: int) -> Glob:
        if number not in self._globs:
            self._globs[number] = Glob(self._bodies[number])
        return self._globs[number]

    def covering(self, path: str) -> list[int]:
        """The numbers of the patterns that cover the path."""
        found = [number for prefix in with_folders(path) for number in self._literals.get(prefix, ())]
        pieces = {path[start : start + length] for length in self._piece_lengths for start in range(len(path) + 1)}
        for piece in pieces & self._by_piece.keys():
            found += (number for number in self._by_piece[piece] if self.glob(number).covers(path))
        return found

    def decide(self, covering: list[int]) -> bool:
        return bool(covering) and not self.patterns[max(covering)].startswith("!")

    def match(self, path: str) -> bool:
        return self.decide(self.covering(path))

    def match_all(self, folder: str, paths: Sequence[str]) -> set[str]:
        """Those that match, of some paths in one folder. Most patterns are ruled out for all of them at once."""
        covered: dict[int, Sequence[str]] = {}
        for path in self._literals.keys() & paths:
            covered |= dict.fromkeys(self._literals[path], (path,))
        above = self.covering(folder) if folder else []
        text = "\n".join(paths)
        for piece in filter(text.__contains__, self._by_piece):
            near = [path for path in paths if piece in path]
            for number in set(self._by_piece[piece]).difference(above):
                covered[number] = list(filter(self.glob(number).covers, near))
        matched: set[str] = set()
        for number, each in sorted((covered | dict.fromkeys(above, paths)).items()):
            (matched.difference_update if self.patterns[number].startswith("!") else matched.update)(each)
        return matched

    def may_except_below(self, folder: str) -> bool:
        """Whether a `!` pattern may bring back something in this folder."""
        exceptions = (number for number, pattern in enumerate(self.patterns) if pattern.startswith("!"))
        return self.has_removals and any(self.glob(number).may_match_below(folder) for number in exceptions)


def _pieces(run: str) -> Iterator[str]:
    for start in range(max(len(run) - _LONGEST_PIECE, 0) + 1):
        if run:
            yield run[start : start + _LONGEST_PIECE]
