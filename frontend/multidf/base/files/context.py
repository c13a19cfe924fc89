"""Which files a step sees when it reads a path of a build context. It knows nothing of steps or of file contents."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.files import ignore, links
from multidf.base.files.globs import Glob
from multidf.base.files.ignore import Patterns, Rules
from multidf.base.files.tree import Entry, Kind, Unreadable, WalkedTree, child

_patterns = lru_cache(maxsize=256)(Patterns)


class Wanted(NamedTuple):
    """What one source of a COPY, or one mount, asks for. The default is everything."""

    # From the root of the context.
    path: str = ""
    # A COPY takes `*`, `?` and `[` as wildcards, and a mount does not.
    may_have_wildcards: bool = False
    # The pattern of `--parents` and those of `--exclude`. They start from each thing that the path matches.
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Seen(NamedTuple):
    # The path by which the step knows it, which may be through links.
    name: str
    # Its own path starts from the root of the tree, not of the context.
    entry: Entry


# Files that follow each other in a folder, by their paths from the root of the context.
_Files = dict[str, Seen]
# What the views of one root have found in each folder, by its name and its path.
Folders = dict[tuple[str, str], list[Seen | _Files]]


class ContextView:
    """The folder `root` of a tree, as a client with these ignore rules would send it.

    `enters` can keep the walk out of folders that are copied whole. With `is_generous`, a wildcard also goes through
    linked folders. The daemon's does not, so that can only show too much. Views that differ only in their rules
    can share `folders`.
    """

    def __init__(
        self,
        tree: WalkedTree,
        root: str,
        rules: Rules,
        enters: Callable[[str], bool] = lambda folder: True,
        *,
        is_generous: bool = False,
        folders: Folders | None = None,
    ) -> None:
        self._tree = tree
        self._root = root
        self._start = len(root) + 1 if root else 0
        self._ignored = _patterns(rules)
        self._enters = enters
        self._is_generous = is_generous
        self._folders = {} if folders is None else folders
        # The paths of the tree that decided where a read leads, whether or not they exist.
        self.passed: list[str] = []

    def is_ignored(self, path: str) -> bool:
        """`path` starts from the root of the tree."""
        return bool(self._ignored.patterns) and self._ignored.match(path[self._start :])

    def may_hold_something(self, entry: Entry) -> bool:
        """Whether it is a folder that is sent, or one in which an exception may bring a file back."""
        if entry.kind is not Kind.FOLDER:
            return False
        return not self.is_ignored(entry.path) or self._ignored.may_except_below(entry.path[self._start :])

    def read(self, wanted: Wanted) -> Iterator[Seen]:
        """Each folder comes before what it holds, and names are in the order of their code points."""
        return chain.from_iterable(self.batches(wanted))

    def batches(self, wanted: Wanted) -> Iterator[Collection[Seen]]:
        """What `read` gives, with neighbouring files together."""
        choice = _Choice(wanted)
        for name, entry in self._matches(wanted):
            if entry.kind is Kind.FOLDER:
                yield from self._walk(Seen(name, entry), choice)
            elif not self.is_ignored(entry.path):
                yield [Seen(name, entry)]

    def _matches(self, wanted: Wanted) -> list[Seen]:
        names = wanted.path.split("/")
        literal = len(names)
        if wanted.may_have_wildcards:
            literal = next((index for index, name in enumerate(names) if has_wildcard(name)), literal)
        found = self._followed("/".join(names[:literal]), "/".join(names[:literal]))
        for index in range(literal, len(names)):
            follows_links = self._is_generous or index == len(names) - 1
            found = [match for folder in found for match in self._matching(folder, names[index], follows_links)]
        return found

    def _followed(self, name: str, path: str) -> list[Seen]:
        """What is at a path of the context once links are followed: one entry, or none."""
        way = links.follow(path, self._link_at)
        self.passed += (child(self._root, each) for each in way.passed)
        if way.is_circular:
            return []
        entry = self._entry(way.end) if way.end else Entry(self._root, Kind.FOLDER)
        return [Seen(name, entry)] if entry else []

    def _entry(self, path: str) -> Entry | None:
        return self._tree.entry(child(self._root, path))

    def _link_at(self, path: str) -> str:
        entry = self._entry(path)
        return entry.link if entry and entry.link and not self.is_ignored(entry.path) else ""

    def _matching(self, folder: Seen, pattern: str, follows_links: bool) -> Iterator[Seen]:
        if folder.entry.path != self._root and not self.may_hold_something(folder.entry):
            return
        # Within one name, two stars mean no more than one.
        glob = Glob(re.sub(r"(?s)(\\.)|\*+", lambda match: match[1] or "*", pattern))
        for name, entry in self._children(folder):
            if not glob.covers(name.rpartition("/")[2]):
                continue
            self.passed.append(entry.path)
            if entry.kind is Kind.LINK and follows_links:
                yield from self._followed(name, entry.path[self._start :])
            else:
                yield Seen(name, entry)

    def _children(self, folder: Seen) -> list[Seen]:
        try:
            entries = sorted(self._tree.children(folder.entry.path), key=attrgetter("path"))
        except Unreadable as error:
            raise BuildError(f"{shown_path(self._tree.shown(error.message))}: permission denied") from None
        return [Seen(child(folder.name, entry.path.rpartition("/")[2]), entry) for entry in entries]

    def _grouped_children(self, folder: Seen) -> list[Seen | _Files]:
        key = folder.name, folder.entry.path
        if key not in self._folders:
            found: list[Seen | _Files] = []
            for are_files, run in groupby(self._children(folder), lambda seen: seen.entry.kind is Kind.FILE):
                by_path = {seen.entry.path[self._start :]: seen for seen in run}
                found += [by_path] if are_files else by_path.values()
            self._folders[key] = found
        return self._folders[key]

    def _sent(self, files: _Files) -> Collection[Seen]:
        paths = list(files)
        ignored = self._ignored.match_all(paths[0].rpartition("/")[0], paths)
        return [seen for path, seen in files.items() if path not in ignored] if ignored else files.values()

    def _walk(self, top: Seen, choice: "_Choice") -> Iterator[Collection[Seen]]:
        start = len(top.name) + 1 if top.name else 0
        # The folders above the current entry that are left out, unless something in them is seen.
        held_back: list[Seen] = []
        stack: list[Seen | _Files] = [top]
        while stack:
            seen = stack.pop()
            name, entry = seen if isinstance(seen, Seen) else next(iter(seen.values()))
            is_root = entry.path == self._root
            while held_back and not name.startswith(held_back[-1].name + "/"):
                held_back.pop()
            if not isinstance(seen, Seen):
                if sent := self._sent(seen):
                    yield from (held_back, sent)
                    held_back = []
                continue
            if is_root:
                # A client does not send the mode of the context's own folder.
                pass
            elif (seen is top or choice.takes(name[start:])) and not self.is_ignored(entry.path):
                yield [*held_back, seen]
                held_back.clear()
                if entry.kind is Kind.LINK and choice.is_partial and "/" not in name:
                    # For a link in the root of the context, the daemon's cache key takes what the link leads to.
                    yield from self.batches(Wanted(name))
            elif entry.kind is Kind.FOLDER:
                held_back.append(seen)
            is_open = is_root or (self.may_hold_something(entry) and choice.may_take_below(name[start:]))
            if is_open and self._enters(entry.path):
                stack += reversed(self._children(seen) if choice.is_partial else self._grouped_children(seen))


class _Choice:
    """What `--parents` and `--exclude` leave of a folder."""

    def __init__(self, wanted: Wanted) -> None:
        self._include = [Glob(pattern) for pattern in map(ignore.clean, wanted.include) if pattern]
        self._exclude = _patterns(tuple(filter(None, map(ignore.clean, wanted.exclude))))
        self.is_partial = bool(self._include or self._exclude.patterns)

    def takes(self, path: str) -> bool:
        if not self.is_partial:
            return True
        is_included = not self._include or any(glob.covers(path) for glob in self._include)
        return is_included and not self._exclude.match(path)

    def may_take_below(self, folder: str) -> bool:
        if not self.is_partial or not folder:
            return True
        if self._exclude.match(folder) and not self._exclude.may_except_below(folder):
            return False
        return not self._include or any(glob.may_match_below(folder) for glob in self._include)


def has_wildcard(path: str) -> bool:
    unescaped = re.sub(r"(?s)\\.", "", path)
    return any(character in unescaped for character in "*?[")
