"""A folder on this machine as a source of files. It decides nothing: the loader does."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence

from multidf.diagnostics.errors import BuildError, shown_path
from multidf.files.ignore import with_folders
from multidf.files.tree import Entry, Kind, Search, Unreadable


class DiskSource:
    def __init__(self, folder: str) -> None:
        self._folder = folder or "."

    def shown(self, path: str) -> str:
        return path if self._folder == "." else f"{self._folder.removesuffix('/')}/{path}"

    def origin(self, entry: Entry) -> bytes:
        return b""

    def search(self, wanted: Search) -> dict[str, Entry]:
        found = {}
        folders = [""]
        for folder in folders:
            for item in self._scan(folder):
                path = f"{folder}/{item.name}" if folder else item.name
                if not item.is_dir(follow_symlinks=False):
                    found[path] = self._entry(path, item.stat(follow_symlinks=False))
                elif wanted.enters(path):
                    folders.append(path)
        return found

    def _scan(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(os.path.join(self._folder, folder)) as items:
                return list(items)
        except OSError as error:
            if folder and isinstance(error, PermissionError):
                raise Unreadable(folder) from None
            raise self._failure(folder, error) from None

    def look_up(self, paths: Collection[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        wanted = {each for path in paths for each in with_folders(path)}
        for path in sorted(wanted, key=len):
            folder = path.rpartition("/")[0]
            if folder and (folder not in found or found[folder].kind is not Kind.FOLDER):
                continue
            try:
                found[path] = self._entry(path, os.lstat(os.path.join(self._folder, path)))
            except PermissionError as error:
                raise self._failure(path, error) from None
            except (OSError, ValueError):
                continue
        return found

    def _entry(self, path: str, status: os.stat_result) -> Entry:
        if stat.S_ISREG(status.st_mode):
            return Entry(path, Kind.FILE, status.st_size)
        if stat.S_ISLNK(status.st_mode):
            return Entry(path, Kind.LINK, link=os.readlink(os.path.join(self._folder, path)))
        return Entry(path, Kind.FOLDER if stat.S_ISDIR(status.st_mode) else Kind.SPECIAL)

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        for entry in entries:
            try:
                with open(os.path.join(self._folder, entry.path), "rb") as file:
                    data = file.read()
            except OSError as error:
                raise self._failure(entry.path, error) from None
            yield data

    def _failure(self, path: str, error: OSError) -> BuildError:
        return BuildError(f"{shown_path(self.shown(path) if path else self._folder)}: {error.strerror}")
