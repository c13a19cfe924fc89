"""Reads a list of changed paths, as git and CI services print it. What the paths held before is not known."""

import codecs
import json
import os
import re
from collections.abc import Collection, Iterator

from multidf.base.diagnostics.errors import BuildError
from multidf.base.files import decode, native
from multidf.base.files.tree import Kind, child, with_folders
from multidf.tools.affected.changes import Item, machine_path

# What `git diff --name-status` and `git status --porcelain` put before a path.
_STATUS = re.compile(r"[ACDMRTUX][0-9]*\t|(?:[ACDMRTU?][ ACDMRTU?]| [ACDMRT]) ")
_WORD = re.compile(r'"(?:\\.|[^"\\])*"|[^\s,]+')


def changed_in(listing: bytes, top: str) -> dict[str, Item | None]:
    """`top` is the root of the repository, or else the current folder."""
    paths = {path for name in _names(listing, top) for path in _meanings(native.of_tree(name), top)}
    before: dict[str, Item | None] = dict.fromkeys(paths, Item(Kind.FILE, is_unknown=True))
    # A changed folder can only be a submodule, or stand for all that it holds.
    for path in filter(lambda path: os.path.isdir(f"/{path}") and not os.path.islink(f"/{path}"), paths):
        before[path] = Item(Kind.FOLDER, is_unknown=True, is_submodule=os.path.isfile(f"/{path}/.git"))
    seen = {*paths, *with_folders(machine_path(top))}
    for path in paths:
        for folder in with_folders(path.rpartition("/")[0]):
            if folder in seen:
                break
            seen.add(folder)
            if _has_other_file(folder, paths):
                break
            # A folder with no other file may have come or gone with them.
            before[folder] = Item(Kind.FOLDER)
    return before


def _names(listing: bytes, top: str) -> list[str]:
    text = decode.to_text(decode.to_utf8(listing))
    if re.match(r'\s*(\[\s*(\\?["\]]|\{)|\{\s*")', text):
        return _json_names(text)
    if "\0" not in text:
        return [name for line in re.split(r"\r?\n", text) if line.strip() for name in _names_on(line, top)]
    names = [name for name in text.split("\0") if name.strip()]
    if len(names) > 2 and all(len(name) == 1 for name in names):
        raise BuildError("standard input is UTF-16 without a byte-order mark: give the changed paths in UTF-8")
    # With `--name-status -z`, a status stands before each path.
    return [name for name in names if not _STATUS.fullmatch(f"{name}\t") or _exists(name, top)]


def _json_names(text: str) -> list[str]:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) and "\0" not in name for name in names):
        raise BuildError("standard input starts as JSON, but is not a list of strings: give one changed path to a line")
    return [name for name in names if name]


def _names_on(line: str, top: str) -> list[str]:
    """A line that names no file may be that of a deleted one, or may hold several paths. So it counts as both."""
    if _exists(line, top):
        return [line]
    if status := _STATUS.match(line):
        return [_unquoted(name) for name in re.split(r"\t| -> ", line[status.end() :])]
    words = [_unquoted(word) for word in _WORD.findall(line)]
    if len(words) == 1 or all(_exists(word, top) for word in words):
        return words
    return [line, *words]


def _exists(name: str, top: str) -> bool:
    return any(os.path.lexists(os.path.join(start, native.of_tree(name))) for start in (".", top))


def _unquoted(word: str) -> str:
    """Git quotes an unusual name as C does."""
    if len(word) < 2 or not word.startswith('"') or not word.endswith('"'):
        return word
    try:
        name = codecs.decode(decode.to_bytes(word[1:-1]), "unicode_escape").encode("latin-1")
    except UnicodeError:
        name = b"\0"
    if b"\0" in name:
        raise BuildError(f"the changed path {word} is not quoted as git quotes")
    return decode.to_name(name)


def _meanings(name: str, top: str) -> Iterator[str]:
    """Git names a path from the root, wherever it runs. Other tools start from the current folder."""
    from_top = os.path.join(top, name)
    may_be_here = os.path.lexists(name) or not os.path.lexists(from_top)
    for path in (from_top, name) if may_be_here else (from_top,):
        absolute = native.to_posix(os.path.abspath(path))
        folder, _, last = absolute.rpartition("/")
        yield native.to_tree(os.path.splitdrive(absolute)[1].strip("/"))
        yield child(machine_path(folder or "/"), native.to_tree(last))


def _has_other_file(folder: str, paths: Collection[str]) -> bool:
    for within, _, names in os.walk(f"/{folder}"):
        if any(native.to_posix(f"{within}/{name}").lstrip("/") not in paths for name in names):
            return True
    return False
