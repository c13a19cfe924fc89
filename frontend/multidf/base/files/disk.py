"""A folder on this machine as a tree of files."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterator, Sequence

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.files import native
from multidf.base.files.tree import Entry, Kind, Unreadable, WalkedTree, child

_CHUNK = 1 << 18


class DiskSource(WalkedTree):
    def __init__(self, folder: str) -> None:
        self._folder = native.to_posix(folder) or "."
        self._prefix = self._folder.removesuffix("/") + "/"

    def shown(self, path: str) -> str:
        return path if self._folder == "." else self._prefix + path

    def _on_disk(self, path: str) -> str:
        return self._prefix + native.of_tree(path)

    def entry(self, path: str) -> Entry | None:
        try:
            return self._entry(path, os.lstat(self._on_disk(path)))
        except PermissionError as error:
            raise self._failure(path, error) from None
        except (OSError, ValueError):
            return None

    def children(self, folder: str) -> list[Entry]:
        try:
            with os.scandir(self._on_disk(folder)) as items:
                named = ((child(folder, native.to_tree(item.name)), item) for item in items)
                return [self._entry(path, item.stat(follow_symlinks=False)) for path, item in named]
        except OSError as error:
            if folder and isinstance(error, PermissionError):
                raise Unreadable(folder) from None
            raise self._failure(folder, error) from None

    def _entry(self, path: str, status: os.stat_result) -> Entry:
        if stat.S_ISLNK(status.st_mode):
            target = native.to_posix(os.readlink(self._on_disk(path)))
            return Entry(path, Kind.LINK, link=native.to_tree(target))
        mode = stat.S_IMODE(status.st_mode)
        if sys.platform == "win32":
            # Windows has no execute bit, so BuildKit's client sets it on everything.
            mode = (mode | 0o111) & 0o755
        if stat.S_ISREG(status.st_mode):
            return Entry(path, Kind.FILE, status.st_size, mode=mode)
        return Entry(path, Kind.FOLDER if stat.S_ISDIR(status.st_mode) else Kind.SPECIAL, mode=mode)

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        for entry in entries:
            try:
                with open(self._on_disk(entry.path), "rb") as file:
                    data = file.read()
            except OSError as error:
                raise self._failure(entry.path, error) from None
            yield data

    def sha256(self, path: str) -> str:
        """It holds one chunk at a time, so a file of any size will do."""
        digest = hashlib.sha256()
        try:
            with open(self._on_disk(path), "rb", buffering=0) as file:
                while chunk := file.read(_CHUNK):
                    digest.update(chunk)
        except OSError as error:
            raise self._failure(path, error) from None
        return digest.hexdigest()

    def _failure(self, path: str, error: OSError) -> BuildError:
        return BuildError(f"{shown_path(self.shown(path) if path else self._folder)}: {error.strerror}")
