"""A folder on this machine that is read once, and can later tell whether a build may have seen something else in it."""

import os
from collections.abc import Iterable, Iterator, Sequence

from multidf.base.files.context import ContextView, Wanted
from multidf.base.files.disk import DiskSource
from multidf.base.files.tree import Entry, child
from multidf.compiler.request.contexts import ClientFolder

# No program can set the last of these, so an edit shows even after it has been undone.
_Signature = tuple[int, int, int, int, int]


def _signature(status: os.stat_result) -> _Signature:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class WatchedFolder(DiskSource):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._signatures: dict[str, _Signature | None] = {}
        self._entries: dict[str, Entry | None] = {}
        self._children: dict[str, list[Entry]] = {}
        self._hashes: dict[str, str] = {}
        self._read: set[str] = set()

    def _entry(self, path: str, status: os.stat_result) -> Entry:
        self._signatures.setdefault(path, _signature(status))
        return super()._entry(path, status)

    def entry(self, path: str) -> Entry | None:
        if path not in self._entries:
            self._entries[path] = super().entry(path)
            self._signatures.setdefault(path, None)
        return self._entries[path]

    def children(self, folder: str) -> list[Entry]:
        if folder not in self._children:
            self._signatures.setdefault(folder, self._now(folder))
            self._children[folder] = super().children(folder)
        return self._children[folder]

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        self._read.update(entry.path for entry in entries)
        return super().read(entries)

    def sha256(self, path: str) -> str:
        if path not in self._hashes:
            self._hashes[path] = super().sha256(path)
        return self._hashes[path]

    def changed(self, reads: Iterable[tuple[ClientFolder, Wanted]]) -> Iterator[str]:
        """The paths that have changed since we saw them, as far as that matters to the loader or to these reads."""
        touched = [path for path, signature in self._signatures.items() if self._now(path) != signature]
        if not touched:
            return
        yield from (path for path in touched if path in self._read or path in self._hashes)
        disk = DiskSource(self._folder)
        for path in filter(self._entries.__contains__, touched):
            if _shape(disk.entry(path)) != _shape(self._entries[path]):
                yield path
        for folder, wanted in reads:
            before, now = ({*ContextView(tree, folder.path, folder.rules).read(wanted)} for tree in (self, disk))
            yield from sorted(seen.entry.path for seen in before ^ now)
        yield from (path for path in touched if path in self._children and self._had_a_visitor(path))

    def _had_a_visitor(self, folder: str) -> bool:
        """Whether something came and went: the folder's time has moved, and nothing in it explains that."""
        paths = [entry.path for entry in self._children[folder]]
        if {child(folder, name) for name in os.listdir(self._on_disk(folder))} != set(paths):
            return False
        return all((self._now(path) or ())[:1] == (self._signatures[path] or ())[:1] for path in paths)

    def _now(self, path: str) -> _Signature | None:
        try:
            return _signature(os.lstat(self._on_disk(path)))
        except (OSError, ValueError):
            return None


def _shape(entry: Entry | None) -> object:
    return entry and (entry.kind, entry.link)
