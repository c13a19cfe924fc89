"""Which inputs of an op may come from another part, and what must be handed over for them.

A part is a share of the ops that fits one message. A crossing is what an op reads of another part's output.

An edge can be cut only if the daemon keys it by content. A copy of the files then gives the same cache key as the
files themselves. That holds for the source of a copy and for a bind mount, but never for what an op builds on.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Op, Output
from multidf.base.pb import ops_pb2 as pb

ROOT = "/"
_NO_OUTPUT = -1
# These stand for a mount of the whole filesystem. Unlike a copy, a mount shows the root folder's own mode and owner.
_READ_ONLY_ROOT = ""
_WRITABLE_ROOT = "rw"
_MOUNTED_ROOTS = frozenset({_READ_ONLY_ROOT, _WRITABLE_ROOT})
# It stands for any use that the daemon does not key by content.
_BUILT_ON = "base"


class Crossing:
    """The files of one output that an op reads. Ops that read the same share one, so it is compared by identity."""

    __slots__ = ("op", "paths", "slot")

    def __init__(self, output: Output, paths: tuple[str, ...]) -> None:
        self.op, self.slot = output
        self.paths = paths

    @property
    def is_whole(self) -> bool:
        return self.paths == (ROOT,) or self.shows_root_folder

    @property
    def shows_root_folder(self) -> bool:
        return self.paths[0] in _MOUNTED_ROOTS

    @property
    def is_writable_root(self) -> bool:
        return self.paths == (_WRITABLE_ROOT,)


def crossings_of(ops: Iterable[ImportedOp]) -> dict[Op, list[Crossing | None]]:
    """For each op, one for each input. None stands for an input that must stay in the op's own part."""
    shared = cache(Crossing)
    found: dict[Op, list[Crossing | None]] = {}
    for op in ops:
        wanted = map(_paths_to_copy, _paths_read(op))
        found[op] = [shared(source, paths) if paths else None for source, paths in zip(op.sources, wanted, strict=True)]
    return found


def _paths_read(op: ImportedOp) -> list[frozenset[str]]:
    """For each input."""
    message = op.message()
    uses = _mounted(message.exec) if message.HasField("exec") else _copied(message.file)
    read: dict[int, list[str]] = {}
    for number, path in uses:
        read.setdefault(number, []).append(path)
    return [frozenset(read.get(number, ())) for number in range(len(op.sources))]


@lru_cache(maxsize=1024)
def _paths_to_copy(paths: frozenset[str]) -> tuple[str, ...]:
    """Nothing, if no copy can stand for the input."""
    if _BUILT_ON in paths:
        return ()
    if paths & _MOUNTED_ROOTS and len(paths) > 1:
        return ()  # No one copy has both the root folder's mode and links that resolve from the root.
    # Each path is copied by itself, which parts hard links. Keeping them would mean copying whole toolchains.
    return (ROOT,) if _overlap(paths) else tuple(sorted(paths))


def _mounted(process: pb.ExecOp) -> Iterator[tuple[int, str]]:
    for mount in process.mounts:
        is_kept = mount.output != _NO_OUTPUT
        if is_kept or mount.mountType != pb.BIND or mount.dest == ROOT:
            yield mount.input, _BUILT_ON
        else:
            yield mount.input, mount.selector.rstrip("/") or (_READ_ONLY_ROOT if mount.readonly else _WRITABLE_ROOT)


def _copied(changes: pb.FileOp) -> Iterator[tuple[int, str]]:
    for action in changes.actions:
        yield action.input, _BUILT_ON
        if action.HasField("copy"):
            yield action.secondaryInput, _copied_path(action.copy)


def _copied_path(copy: pb.FileActionCopy) -> str:
    """A wildcard may match a link to anywhere, so it needs everything."""
    is_literal = not any(special in copy.src for special in "*?[\\")
    is_plain = copy.followSymlink and not copy.required_paths and ".." not in copy.src
    if is_literal and is_plain and copy.src.startswith("/"):
        return copy.src.rstrip("/") or ROOT
    return ROOT


def _overlap(paths: frozenset[str]) -> bool:
    """One path lies in another, where it may be a link: that cannot be copied both as it is and as its target."""
    for path in paths:
        while path.startswith("/") and path != ROOT:
            path = path.rpartition("/")[0] or ROOT
            if path in paths:
                return True
    return False
