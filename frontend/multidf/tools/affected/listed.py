"""Reads a list of changed paths, as `git diff --name-only` prints it. What they held before is not known."""

import codecs
import os
from collections.abc import Collection, Iterator

from multidf.diagnostics.errors import BuildError
from multidf.files.tree import Kind
from multidf.tools.affected.changes import Changes, Item


def changes_in(listing: bytes, top: str) -> Changes:
    """`top` is the root of the repository, or else the current folder."""
    paths = {path for name in _names(listing) for path in _meanings(name, top)}
    before: dict[str, Item | None] = dict.fromkeys(paths, Item(Kind.FILE, is_unknown=True))
    seen = set(paths)
    for path in paths:
        while (path := os.path.dirname(path)) not in seen and not f"{top}/".startswith(path.removesuffix("/") + "/"):
            seen.add(path)
            # A folder with no other file may have come or gone with them.
            if _has_other_file(path, paths):
                break
            before[path] = Item(Kind.FOLDER)
    return Changes(before, lambda names: [])


def _names(listing: bytes) -> Iterator[str]:
    for line in listing.split(b"\0") if b"\0" in listing else map(_unquoted, listing.splitlines()):
        if line:
            yield os.fsdecode(line)


def _unquoted(line: bytes) -> bytes:
    """Git quotes an unusual name as C does."""
    if len(line) < 2 or not line.startswith(b'"') or not line.endswith(b'"'):
        return line
    try:
        name = codecs.decode(line[1:-1], "unicode_escape").encode("latin-1")
    except UnicodeError:
        name = b"\0"
    if b"\0" in name:
        raise BuildError(f"the changed path {line.decode(errors='replace')} is not quoted as git quotes")
    return name


def _meanings(name: str, top: str) -> Iterator[str]:
    """Git names a path from the root, wherever it runs. Other tools start from the current folder."""
    from_top, from_here = (os.path.normpath(os.path.join(start, name)) for start in (top, os.getcwd()))
    may_be_here = os.path.lexists(from_here) or not os.path.lexists(from_top)
    for path in (from_top, from_here) if may_be_here else (from_top,):
        yield path
        yield os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _has_other_file(folder: str, paths: Collection[str]) -> bool:
    return any(os.path.join(within, name) not in paths for within, _, names in os.walk(folder) for name in names)
