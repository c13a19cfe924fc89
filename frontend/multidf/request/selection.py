"""Which files of a source are Dockerfiles: by their names, or by the user's patterns."""

from collections.abc import Iterable, Sequence

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.gocompat import paths
from multidf.gocompat.text import quote
from multidf.request import globs, ignore
from multidf.request.contexts import IGNORE_FILE

_STEMS = ("dockerfile", "containerfile")
_LEFTOVERS = (".bak", ".orig", ".rej", ".swp", ".md", "~")


def _any_case(text: str) -> str:
    return "".join(f"[{letter.upper()}{letter}]" if letter.isalpha() else letter for letter in text)


class ByName:
    """The default: Dockerfile, *.Dockerfile, Dockerfile.* and the same for Containerfile."""

    def transfer_filter(self) -> tuple[list[str], list[str]]:
        """Include and exclude patterns that leave the chosen files and their ignore files."""
        stems = list(map(_any_case, _STEMS))
        names = [f"**/{form.format(stem)}" for stem in stems for form in ("{}", "*.{}", "{}.*")]
        # A folder with such a name would bring all that it holds: take that away, and name the files again.
        include = [*names, *(f"!{name}/*" for name in names), *names, *(f"**/*.{stem}{IGNORE_FILE}" for stem in stems)]
        return include, ["**/.*/*", *(f"**/{stem}*{_any_case(ending)}" for stem in stems for ending in _LEFTOVERS)]

    def enters(self, folder: str) -> bool:
        return not paths.base(folder).startswith(".")

    def choose(self, listed: Iterable[str]) -> list[str]:
        return sorted(path for path in listed if self._is_dockerfile(paths.base(path).lower()))

    @staticmethod
    def _is_dockerfile(name: str) -> bool:
        parts = name.split(".")
        return (parts[0] in _STEMS or parts[-1] in _STEMS) and not name.endswith((IGNORE_FILE, *_LEFTOVERS))


class ByPattern:
    """The `dockerfiles` opt, MULTIDF_FILES, or an entry file's includes."""

    def __init__(self, written: Sequence[tuple[str, Place | None]], folder: str = "") -> None:
        self._written = written
        cleaned = []
        for text, place in written:
            try:
                cleaned.append(_below(folder, text))
            except BuildError as error:
                raise error.within(f"invalid pattern {quote(text)}").at(place) from None
        self._patterns = ignore.Patterns(cleaned)

    def transfer_filter(self) -> tuple[list[str], list[str]]:
        return [each + ending for each in self._patterns.patterns for ending in ("", IGNORE_FILE)], []

    def fixed_folders(self) -> list[str]:
        """The folders that the patterns spell out. Unlike those that a wildcard finds, they may be links."""
        folders = set()
        for pattern in self._patterns.patterns:
            parts = [] if pattern.startswith("!") else pattern.split("/")[:-1]
            fixed = next((n for n, part in enumerate(parts) if not globs.is_literal(part)), len(parts))
            folders.add("/".join(parts[:fixed]))
        return sorted(folders - {""})

    def enters(self, folder: str) -> bool:
        return self._patterns.may_match_below(folder)

    def choose(self, listed: Iterable[str]) -> list[str]:
        chosen, used = [], set()
        for path in listed:
            if not path.endswith(IGNORE_FILE):
                covering = self._patterns.covering(path)
                used.update(covering)
                if self._patterns.decide(covering):
                    chosen.append(path)
        for number, (text, place) in enumerate(self._written):
            if number not in used and not text.startswith("!"):
                raise NoMatch(f"no Dockerfile matches {quote(text)}").at(place)
        return sorted(chosen)


class NoMatch(BuildError):
    """A path or glob that chose nothing."""


Selection = ByName | ByPattern


def _below(folder: str, text: str) -> str:
    ignore.check(ignore.clean(text))
    mark, body = ("!", text[1:].strip()) if text.startswith("!") else ("", text)
    pattern = paths.join(globs.escape(folder), body.lstrip("/") or ".")
    if pattern == ".." or pattern.startswith("../"):
        raise BuildError("it reaches outside the folder that the client sent")
    return mark + ("**" if pattern == "." else pattern)
