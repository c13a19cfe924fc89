"""Which inputs of an op may come from another part, and what must be handed over for them.

A part is a share of the ops that fits one message. A crossing is what an op reads of another part's output.

An edge can be cut only if the daemon keys it by content. A copy of the files then gives the same cache key as the
files themselves. That holds for the source of a copy and for a bind mount, but never for what an op builds on.
"""

from typing import NamedTuple

from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Output
from multidf.base.pb import ops_pb2 as pb

ROOT = "/"
_NO_OUTPUT = -1
# These stand for a mount of the whole filesystem. Unlike a copy, a mount shows the root folder's own mode and owner.
_READ_ONLY_ROOT = ""
_WRITABLE_ROOT = "rw"
_MOUNTED_ROOTS = frozenset({_READ_ONLY_ROOT, _WRITABLE_ROOT})


class Crossing(NamedTuple):
    """The files of one output that one op reads."""

    output: Output
    paths: tuple[str, ...]

    @property
    def is_whole(self) -> bool:
        return self.paths == (ROOT,) or self.shows_root_folder

    @property
    def shows_root_folder(self) -> bool:
        return self.paths[0] in _MOUNTED_ROOTS

    @property
    def is_writable_root(self) -> bool:
        return self.paths == (_WRITABLE_ROOT,)


def crossings_of(op: ImportedOp) -> dict[int, Crossing]:
    """By the number of the input. An input that is not listed must stay in the op's own part."""
    message = op.message()
    if message.HasField("exec"):
        read, built_on = _mounted(message.exec)
    elif message.HasField("file"):
        read, built_on = _copied(message.file)
    else:
        return {}
    found = {}
    for number, source in enumerate(op.sources):
        paths = read.get(number)
        if not paths or number in built_on:
            continue
        if paths & _MOUNTED_ROOTS and len(paths) > 1:
            continue  # No one copy has both the root folder's mode and links that resolve from the root.
        # Each path is copied by itself, which parts hard links. Keeping them would mean copying whole toolchains.
        if _overlap(paths):
            paths = {ROOT}
        found[number] = Crossing(source, tuple(sorted(paths)))
    return found


def _mounted(process: pb.ExecOp) -> tuple[dict[int, set[str]], set[int]]:
    read: dict[int, set[str]] = {}
    built_on = set()
    for mount in process.mounts:
        is_kept = mount.output != _NO_OUTPUT
        if mount.mountType != pb.BIND or mount.dest == ROOT or is_kept:
            built_on.add(mount.input)
        else:
            read.setdefault(mount.input, set()).add(_mounted_path(mount))
    return read, built_on


def _mounted_path(mount: pb.Mount) -> str:
    if path := mount.selector.rstrip("/"):
        return path
    return _READ_ONLY_ROOT if mount.readonly else _WRITABLE_ROOT


def _copied(changes: pb.FileOp) -> tuple[dict[int, set[str]], set[int]]:
    read: dict[int, set[str]] = {}
    built_on = set()
    for action in changes.actions:
        built_on.add(action.input)
        if action.HasField("copy"):
            read.setdefault(action.secondaryInput, set()).add(_copied_path(action.copy))
    return read, built_on


def _copied_path(copy: pb.FileActionCopy) -> str:
    """A wildcard may match a link to anywhere, so it needs everything."""
    is_literal = not any(special in copy.src for special in "*?[\\")
    is_plain = copy.followSymlink and not copy.required_paths and ".." not in copy.src
    if is_literal and is_plain and copy.src.startswith("/"):
        return copy.src.rstrip("/") or ROOT
    return ROOT


def _overlap(paths: set[str]) -> bool:
    """One path lies in another, where it may be a link: that cannot be copied both as it is and as its target."""
    for path in paths:
        while path.startswith("/") and path != ROOT:
            path = path.rpartition("/")[0] or ROOT
            if path in paths:
                return True
    return False
