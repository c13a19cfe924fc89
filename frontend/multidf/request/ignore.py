"""Lists of patterns in .dockerignore syntax: the last one that covers a path decides."""

from collections.abc import Iterator, Sequence

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place, Source
from multidf.gocompat import paths
from multidf.gocompat.text import SPACE
from multidf.request.globs import Glob, is_literal
from multidf.syntax import decode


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


def read(path: str, data: bytes) -> tuple[str, ...]:
    """The rules of an ignore file."""
    source, rules, number = Source(path, data), [], 1
    try:
        source.data = decode.to_utf8(data)
        for number, line in enumerate(decode.to_text(source.data).split("\n"), 1):  # noqa: B007
            if not line.startswith("#") and (rule := clean(line)):
                check(rule)
                rules.append(rule)
    except BuildError as error:
        raise error.at(Place(source, number, number)) from None
    return tuple(rules)


class Patterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self.has_removals = any(pattern.startswith("!") for pattern in patterns)
        # Literals go in a table, so that a list of thousands of paths costs no more per path than one.
        self._literals: dict[str, list[int]] = {}
        self._literal_folders: set[str] = set()
        self._globs: list[tuple[int, Glob]] = []
        for number, pattern in enumerate(patterns):
            body = pattern.removeprefix("!")
            if is_literal(body):
                self._literals.setdefault(body, []).append(number)
                self._literal_folders.update(_with_folders(body))
            else:
                self._globs.append((number, Glob(body)))

    def covering(self, path: str) -> list[int]:
        """The numbers of the patterns that cover the path."""
        found = [number for prefix in _with_folders(path) for number in self._literals.get(prefix, ())]
        return found + [number for number, glob in self._globs if glob.covers(path)]

    def decide(self, covering: list[int]) -> bool:
        return bool(covering) and not self.patterns[max(covering)].startswith("!")

    def match(self, path: str) -> bool:
        return self.decide(self.covering(path))

    def may_match_below(self, folder: str) -> bool:
        return (
            folder in self._literal_folders
            or any(prefix in self._literals for prefix in _with_folders(folder))
            or any(glob.may_match_below(folder) for _, glob in self._globs)
        )


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
