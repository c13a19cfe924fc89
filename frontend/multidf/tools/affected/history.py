"""Asks git how the working tree differs from a commit."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from multidf.diagnostics.errors import BuildError, shown_path
from multidf.files.ignore import with_folders
from multidf.files.tree import Kind
from multidf.gocompat.text import quote
from multidf.tools import git
from multidf.tools.affected.changes import Changes, Item, on_disk

_ABSENT, _LINK, _SUBMODULE = "000000", "120000", "160000"
# What a commit changes in the repository's own folder, which a stage may read like any other.
_OWN_FILES = ("HEAD", "index", "logs", "objects", "packed-refs", "refs")


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _commit(top: str, ref: str) -> str:
    try:
        return (
            git.run(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
        )
    except BuildError:
        return ""


def _unknown_ref(top: str, ref: str) -> BuildError:
    problem = f"--since {quote(ref)}: the repository in {shown_path(top)} has no such commit"
    if git.run(top, "rev-parse", "--is-shallow-repository").strip() == b"true":
        advice = "run `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout"
        return BuildError(f"{problem}. It is a shallow clone: {advice}")
    return BuildError(problem)


def _blobs(top: str, names: Sequence[str]) -> list[bytes]:
    if not names:
        return []
    output = git.run(top, "cat-file", "--batch", stdin="".join(f"{name}\n" for name in names).encode())
    blobs, position = [], 0
    for name in names:
        start = output.index(b"\n", position) + 1
        size = output[position:start].split()[-1]
        if not size.isdigit():
            raise BuildError(f"git does not have the object {name}")
        blobs.append(output[start : start + int(size)])
        position = start + int(size) + 1
    return blobs


def changes_since(top: str, ref: str) -> Changes:
    """Committed, staged, unstaged and untracked changes alike. A rename is a removal and an addition."""
    commit = _commit(top, ref)
    if not commit or commit.startswith("^"):
        raise _unknown_ref(top, ref)
    before: dict[str, Item | None] = dict(_untracked(top))
    before.update(_tracked(top, commit))
    folders = {folder for path in before for folder in with_folders(path.rpartition("/")[0])}
    old_folders = set(_fields(git.run(top, "ls-tree", "-r", "-d", "-z", "--name-only", commit))) if before else set()
    # A folder that comes or goes is a change, even if all the files in it are ignored.
    for folder in folders:
        now = on_disk(os.path.join(top, folder))
        if (folder in old_folders) != bool(now and now.kind is Kind.FOLDER):
            before.setdefault(folder, None)
    for path in old_folders.intersection(before):
        before[path] = before[path] or Item(Kind.FOLDER)
    if commit != _commit(top, "HEAD"):
        before.update((f".git/{name}", Item(Kind.FILE)) for name in _OWN_FILES if os.path.isdir(f"{top}/.git"))
    return Changes({os.path.join(top, path): item for path, item in before.items()}, partial(_blobs, top))


def _tracked(top: str, commit: str) -> Iterator[tuple[str, Item | None]]:
    flags = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
    fields = _fields(git.run(top, "-c", "diff.autoRefreshIndex=true", "diff", *flags, commit, "--"))
    links = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, blob, _, _ = record.removeprefix(":").split()
        if _SUBMODULE in (old_mode, new_mode):
            yield path, Item(Kind.FILE, is_unknown=True)
        elif old_mode == _LINK:
            links[path] = blob
        else:
            yield path, None if old_mode == _ABSENT else Item(Kind.FILE, blob=blob)
    for path, target in zip(links, _blobs(top, list(links.values())), strict=True):
        yield path, Item(Kind.LINK, os.fsdecode(target))


def _untracked(top: str) -> Iterator[tuple[str, Item | None]]:
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    for path in _fields(git.run(top, *listing)):
        # Git does not look into another repository.
        yield path.removesuffix("/"), Item(Kind.FILE, is_unknown=True) if path.endswith("/") else None
    for path in _fields(git.run(top, *listing, "--directory")):
        folder = os.path.join(top, path)
        if path.endswith("/") and not any(files for _, _, files in os.walk(folder)):
            yield from ((os.path.relpath(empty, top), None) for empty, _, _ in os.walk(folder))
