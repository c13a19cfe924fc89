"""Finds and reads Dockerfiles on this machine, by the rules that the frontend has for a client's folder."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from multidf import limits
from multidf.diagnostics.errors import BuildError
from multidf.link.program import File, Program
from multidf.request.contexts import IGNORE_FILE
from multidf.request.selection import ByName, ByPattern, Selection
from multidf.syntax.parser import parse


def selection_of(patterns: Sequence[str]) -> Selection:
    return ByPattern([(pattern, None) for pattern in patterns]) if patterns else ByName()


def _listing(folder: str, selection: Selection, start: str = "") -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise BuildError(f"{error.filename}: {error.strerror}")

    for current, subfolders, names in os.walk(os.path.join(folder, start), onerror=refuse):
        relative = Path(os.path.relpath(current, folder)).as_posix()
        prefix = "" if relative == "." else f"{relative}/"
        subfolders[:] = [name for name in subfolders if selection.enters(prefix + name)]
        yield from (prefix + name for name in names)


def choose(folder: str, selection: Selection) -> list[str]:
    """Paths relative to the folder."""
    starts = selection.fixed_folders() if isinstance(selection, ByPattern) else []
    linked = [start for start in starts if os.path.isdir(os.path.join(folder, start))]
    chosen = selection.choose({path for start in ("", *linked) for path in _listing(folder, selection, start)})
    root = Path(folder).resolve()
    for path in (each + ending for each in chosen for ending in ("", IGNORE_FILE)):
        if not Path(os.path.realpath(root / path)).is_relative_to(root):
            raise BuildError(f"{shown(folder, path)}:1: this symbolic link points outside {folder}")
    return chosen


def shown(folder: str, path: str) -> str:
    return path if folder in ("", ".") else f"{folder.removesuffix('/')}/{path}"


def expand(typed: str, selection: Selection) -> list[str]:
    """A file stands for itself, whatever its name; a folder for the files chosen in it."""
    if not os.path.isdir(typed):
        return [typed]
    chosen = choose(typed, selection)
    if not chosen:
        raise BuildError(f"no Dockerfile was found in {typed}: name files Dockerfile, *.Dockerfile or Dockerfile.*")
    return [shown(typed, path) for path in chosen]


class Reader:
    """Reads within the limits that the frontend has."""

    def __init__(self) -> None:
        self._bytes = limits.Allowance("the total size of the Dockerfiles", limits.TOTAL_BYTES)
        self._count = limits.Allowance("the number of Dockerfiles", limits.FILE_COUNT)

    def admit(self, paths: Sequence[str]) -> None:
        """Refuse too much before reading any of it."""
        self._count.spend(len(paths))
        self._bytes.spend(sum(os.path.getsize(path) for path in paths if os.path.isfile(path)))

    def read(self, path: str) -> bytes:
        try:
            with open(path, "rb") as file:
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    return file.read()
                # A pipe has no size to admit beforehand.
                data = b""
                while chunk := file.read(16 * limits.MIB):
                    self._bytes.spend(len(chunk))
                    data += chunk
                return data
        except OSError as error:
            if os.path.islink(path) and not os.path.exists(path):
                cause = f"dangling symbolic link: its target {os.readlink(path)} does not exist"
                raise BuildError(f"{path}:1: {cause}") from None
            raise BuildError(f"{path}: {error.strerror}") from None

    def read_if_present(self, path: str) -> bytes | None:
        return self.read(path) if os.path.lexists(path) and not os.path.isdir(path) else None

    def files(self, paths: Sequence[str]) -> list[File]:
        self.admit(paths)
        return [File(parse(path, self.read(path)), self.read_if_present(path + IGNORE_FILE)) for path in paths]


def distinct(paths: Sequence[str]) -> list[str]:
    """A file that is named twice, or both by itself and through its folder, counts once."""
    firsts: dict[str, str] = {}
    for path in paths:
        firsts.setdefault(os.path.abspath(path), path)
    return list(firsts.values())


def load(typed: Sequence[str], patterns: Sequence[str]) -> Program:
    """One file alone is an entry file, with its includes. Anything else is a `dockerfiles` source."""
    reader = Reader()
    if len(typed) > 1 or os.path.isdir(typed[0]):
        selection = selection_of(patterns)
        paths = distinct([path for each in typed for path in expand(each, selection)])
        return Program(None, [], reader.files(sorted(paths)))
    (entry,) = reader.files(typed)
    folder, name = os.path.split(typed[0])
    included = choose(folder or ".", ByPattern(entry.parsed.includes)) if entry.parsed.includes else []
    return Program(entry, reader.files([shown(folder, path) for path in included if path != name]), [])
