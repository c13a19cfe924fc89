"""Whether a stage that reads a path sees other files than before. It knows nothing of stages."""

import os
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError, shown_path
from multidf.files.globs import Glob, is_literal
from multidf.files.ignore import Patterns, Rules
from multidf.files.tree import Kind
from multidf.tools.affected.changes import Changes, follow, names_in, on_disk


class Reading(NamedTuple):
    # The real path of the context.
    root: str
    rules: Rules
    # From the root, perhaps with wildcards. It is empty for everything.
    pattern: str


class _Area(NamedTuple):
    """What lies below a real path, as far as it matches."""

    path: str
    glob: Glob | None


class Reads:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._look = cache(on_disk)
        self._names_in = cache(names_in)
        self._patterns = cache(Patterns)
        # Many stages read the same.
        self.difference = cache(self._difference)

    def _difference(self, old: Reading, new: Reading) -> str:
        """The first reason that is found, or nothing."""
        if (old.root, old.pattern) != (new.root, new.pattern):
            return f"it reads {_shown(os.path.join(new.root, new.pattern))}, and did not before"
        if folder := self._changes.unknown_above(new.root):
            return f"{_shown(folder)} changed"
        # A link that changed is on the way in both versions, so it is enough to follow today's.
        passed, areas = self._reach(new)
        for path in self._changed(passed, areas):
            was_seen = self._changes.before[path] and self._may_show(old, path)
            if was_seen or (self._look(path) and self._may_show(new, path)):
                return f"{_shown(path)} changed"
        if old.rules != new.rules:
            links = (path for path in passed if self._is(path, Kind.LINK))
            for path in (*links, *(area.path for area in areas if not area.glob and self._look(area.path))):
                if reason := self._visibility(old, new, path):
                    return reason
            for area in areas:
                for path in filter(lambda path: _covers(area, path), self._walk(area, old, new)):
                    if reason := self._visibility(old, new, path):
                        return reason
        return ""

    def _is(self, path: str, kind: Kind) -> bool:
        item = self._look(path)
        return item is not None and item.kind is kind

    def _reach(self, reading: Reading) -> tuple[list[str], list[_Area]]:
        """The paths on the way, and where the pattern ends up once links are followed."""
        passed: list[str] = []
        areas: list[_Area] = []
        pending = [(reading.root, spelling) for spelling in _spellings(reading.pattern)]
        seen = set()
        for start, pattern in pending:
            names = pattern.split("/")
            plain = next((index for index, name in enumerate(names) if not is_literal(name)), len(names))
            way = follow(start, "/".join(names[:plain]), self._look, reading.root)
            passed += way.passed
            if (way.end, rest := "/".join(names[plain:])) in seen:
                continue
            seen.add((way.end, rest))
            areas.append(area := _Area(way.end, _glob(rest)))
            for link in self._links_in(area):
                way = follow(os.path.dirname(link), os.path.basename(link), self._look, reading.root)
                passed += way.passed
                depth = _relative(link, area.path).count("/") + 1
                pending.append((way.end, "" if "**" in rest else "/".join(names[plain + depth :])))
        return passed, areas

    def _links_in(self, area: _Area) -> Iterator[str]:
        """The links that a wildcard matches or goes through. Those within a matched folder are copied as links."""
        folders = [area.path]
        for folder in folders if area.glob else ():
            for name in self._names_in(folder):
                path = os.path.join(folder, name)
                if not _may_lead_to(area, path):
                    continue
                if self._is(path, Kind.LINK):
                    yield path
                elif self._is(path, Kind.FOLDER) and not _covers(area, path):
                    folders.append(path)

    def _changed(self, passed: list[str], areas: list[_Area]) -> Iterator[str]:
        before = self._changes.before
        yield from (path for path in passed if path in before and self._may_redirect(path))
        for area in areas:
            if area.path in before:
                yield area.path
            for path in self._changes.below(area.path):
                if _covers(area, path) or (_may_lead_to(area, path) and self._may_redirect(path)):
                    yield path

    def _may_redirect(self, path: str) -> bool:
        """Whether its change can alter what lies below it, beyond the changes that are listed."""
        old = self._changes.before[path]
        return bool(old and (old.is_unknown or old.kind is Kind.LINK)) or self._is(path, Kind.LINK)

    def _is_ignored(self, reading: Reading, path: str) -> bool:
        return path != reading.root and self._patterns(reading.rules).match(_relative(path, reading.root))

    def _may_show(self, reading: Reading, path: str) -> bool:
        if not self._is_ignored(reading, path):
            return True
        # An exception may bring back something in an ignored folder whose changes are not listed.
        old = self._changes.before[path]
        return bool(old and old.is_unknown) and self._is(path, Kind.FOLDER) and self._has_exceptions(reading)

    def _has_exceptions(self, reading: Reading) -> bool:
        return self._patterns(reading.rules).has_removals

    def _visibility(self, old: Reading, new: Reading, path: str) -> str:
        is_ignored = self._is_ignored(new, path)
        if is_ignored == self._is_ignored(old, path):
            return ""
        return f"{_shown(path)} is {'now' if is_ignored else 'no longer'} ignored"

    def _walk(self, area: _Area, *readings: Reading) -> Iterator[str]:
        folders = [area.path]
        for folder in folders:
            if all(self._is_ignored(each, folder) and not self._has_exceptions(each) for each in readings):
                continue
            for path in (os.path.join(folder, name) for name in self._names_in(folder)):
                yield path
                if _may_lead_to(area, path) and self._is(path, Kind.FOLDER):
                    folders.append(path)


def _spellings(pattern: str) -> list[str]:
    """Without `--parents` two stars are one, and for Windows a backslash separates names."""
    return list(dict.fromkeys([pattern, pattern.replace("**", "*"), pattern.replace("\\", "/")]))


def _glob(pattern: str) -> Glob | None:
    """A pattern that cannot be read stands for everything."""
    try:
        return Glob(pattern) if pattern else None
    except BuildError:
        return None


def _relative(path: str, folder: str) -> str:
    return path[len(folder) :].removeprefix("/")


def _covers(area: _Area, path: str) -> bool:
    return not area.glob or area.glob.covers(_relative(path, area.path))


def _may_lead_to(area: _Area, path: str) -> bool:
    return not area.glob or area.glob.may_match_below(_relative(path, area.path))


def _shown(path: str) -> str:
    return shown_path(os.path.relpath(path))
