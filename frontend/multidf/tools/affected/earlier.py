"""A folder as it was before the changes, as a source of files."""

import os
from collections.abc import Collection, Iterator, Sequence

from multidf.files.disk import DiskSource
from multidf.files.ignore import with_folders
from multidf.files.tree import Entry, Kind, Search
from multidf.tools.affected.changes import UNKNOWN, Changes, follow_typed


class EarlierSource:
    def __init__(self, changes: Changes, folder: str) -> None:
        self._changes = changes
        self._today = DiskSource(folder)
        self._root = follow_typed(folder, changes.earlier).end
        self._disk = DiskSource(self._root)

    def shown(self, path: str) -> str:
        return self._today.shown(path)

    def origin(self, entry: Entry) -> bytes:
        return b""

    def _entry(self, path: str) -> Entry | None:
        item = self._changes.earlier(os.path.join(self._root, path))
        return item and Entry(path, item.kind, link=item.link)

    def search(self, wanted: Search) -> dict[str, Entry]:
        found = {}
        folders = [""]
        for folder in folders:
            for name in self._changes.earlier_names_in(os.path.join(self._root, folder) if folder else self._root):
                entry = self._entry(f"{folder}/{name}" if folder else name)
                if entry and entry.kind is not Kind.FOLDER:
                    found[entry.path] = entry
                elif entry and wanted.enters(entry.path):
                    folders.append(entry.path)
        return found

    def look_up(self, paths: Collection[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        wanted = {each for path in paths for each in with_folders(path)}
        for path in sorted(wanted, key=len):
            folder = path.rpartition("/")[0]
            is_reached = not folder or (folder in found and found[folder].kind is Kind.FOLDER)
            if is_reached and (entry := self._entry(path)):
                found[path] = entry
        return found

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        items = [self._changes.before.get(os.path.join(self._root, entry.path)) for entry in entries]
        blobs = iter(self._changes.fetch([item.blob for item in items if item and item.blob]))
        for entry, item in zip(entries, items, strict=True):
            if item:
                yield next(blobs) if item.blob else UNKNOWN
            else:
                yield from self._disk.read([entry])
