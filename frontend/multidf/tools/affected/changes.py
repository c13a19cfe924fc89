"""The paths that changed on this machine, and the files as they were before. It knows nothing of git or of stages.

The earlier files are the disk with the changes undone, so whatever git does not track counts as unchanged.
"""

import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from multidf.diagnostics import limits
from multidf.files.ignore import with_folders
from multidf.files.tree import Kind

# Stands for content that is not known. It is neither a Dockerfile nor an ignore file, so whatever needs it fails.
UNKNOWN = b"[unknown\n"


class Item(NamedTuple):
    kind: Kind
    link: str = ""
    # What to ask `Changes.fetch` for. It is empty for a file on disk.
    blob: str = ""
    # Nothing is known of it: it may have been a link, or a folder with anything in it.
    is_unknown: bool = False


def on_disk(path: str) -> Item | None:
    try:
        mode = os.lstat(path).st_mode
    except (OSError, ValueError):
        return None
    if stat.S_ISLNK(mode):
        return Item(Kind.LINK, os.readlink(path))
    return Item(Kind.FILE if stat.S_ISREG(mode) else Kind.FOLDER if stat.S_ISDIR(mode) else Kind.SPECIAL)


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


class Changes:
    """`before` has what each changed path was, or None if it is new. Paths are absolute, with no link on the way."""

    def __init__(self, before: Mapping[str, Item | None], fetch: Callable[[Sequence[str]], list[bytes]]) -> None:
        self.before = before
        self.fetch = fetch
        self._sorted = sorted(before)
        self._names: dict[str, list[str]] = {}
        for path in self._sorted:
            self._names.setdefault(os.path.dirname(path), []).append(os.path.basename(path))
        # What the disk shows below a folder that has become a link was not there before.
        folders = (path for path, item in before.items() if item and item.kind is Kind.FOLDER)
        self._now_links = tuple(f"{path}/" for path in folders if os.path.islink(path))

    def unknown_above(self, path: str) -> str:
        """A submodule, or another folder that changed as a whole, that is or holds the real path."""
        above = ("/" + each for each in with_folders(path[1:]))
        return next((each for each in above if (item := self.before.get(each)) and item.is_unknown), "")

    def below(self, folder: str) -> Iterator[str]:
        start = folder.removesuffix("/") + "/"
        for index in range(bisect_left(self._sorted, start), len(self._sorted)):
            if not self._sorted[index].startswith(start):
                break
            yield self._sorted[index]

    def earlier(self, path: str) -> Item | None:
        if path in self.before:
            return self.before[path]
        return None if path.startswith(self._now_links) else on_disk(path)

    def earlier_names_in(self, folder: str) -> list[str]:
        """Some of them may not have existed."""
        return sorted({*names_in(folder), *self._names.get(folder, ())})


class Way(NamedTuple):
    end: str
    # Each path that was looked at, links included.
    passed: list[str]


def follow(start: str, path: str, look: Callable[[str], Item | None], root: str = "/") -> Way:
    """Where a path leads from the folder `start`. No link and no `..` leads out of `root`."""
    current, passed, links = start, [], 0
    pending = path.split("/")[::-1]
    while pending:
        name = pending.pop()
        if name == "..":
            current = current if current == root else os.path.dirname(current)
        elif name not in ("", "."):
            passed.append(os.path.join(current, name))
            item = look(passed[-1])
            if item and item.kind is Kind.LINK and links < limits.LINKS_IN_A_PATH:
                links += 1
                pending += item.link.split("/")[::-1]
                current = root if item.link.startswith("/") else current
            else:
                current = passed[-1]
    return Way(current, passed)


def follow_typed(path: str, look: Callable[[str], Item | None]) -> Way:
    return follow("/", os.path.join(os.getcwd(), path), look)
