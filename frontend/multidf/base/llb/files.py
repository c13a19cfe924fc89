"""The op that copies and creates files."""

from collections.abc import Sequence
from typing import NamedTuple

from multidf.base.llb.ops import InputList, Label, Op, Output, header
from multidf.base.pb import ops_pb2 as pb

NO_TIMESTAMP = -1
KEEP_MODE = -1


class FileAction(NamedTuple):
    change: pb.FileActionCopy | pb.FileActionMkDir | pb.FileActionMkFile
    source: Output | None = None


_FIELDS = {pb.FileActionCopy: "copy", pb.FileActionMkDir: "mkdir", pb.FileActionMkFile: "mkfile"}


class FileOp(Op):
    """A chain of actions on one base. Only the last has an output."""

    caps = frozenset({"file.base"})

    def __init__(self, base: Output | None, actions: Sequence[FileAction], label: Label) -> None:
        super().__init__(label)
        self._base = base
        self._sources = [action.source for action in actions]
        # Bytes take far less memory than a message, which owns an arena.
        self._changes = [(_FIELDS[type(action.change)], action.change.SerializeToString()) for action in actions]

    def inputs(self) -> list[Output | None]:
        return [self._base, *reversed(self._sources)]

    def encode(self) -> bytes:
        inputs, op = InputList(), pb.Op()
        base = inputs.add(self._base)
        sources = list(map(inputs.add, self._sources))
        for number, ((field, encoded), source) in enumerate(zip(self._changes, sources, strict=True)):
            # An action's result is numbered after the op's inputs.
            previous = len(inputs.numbers) + number - 1 if number else base
            change = getattr(op.file.actions.add(input=previous, secondaryInput=source, output=-1), field)
            change.MergeFromString(encoded)
            for account in (change.owner.user, change.owner.group) if change.HasField("owner") else ():
                if account.HasField("byName"):
                    account.byName.input = base
        op.file.actions[-1].output = 0
        return header(inputs.numbers) + op.SerializeToString()


def inline_file(path: str, mode: int, data: bytes, label: Label) -> Output:
    create = pb.FileActionMkFile(path=path, mode=mode, data=data, timestamp=NO_TIMESTAMP)
    return Output(FileOp(None, [FileAction(create)], label))


def folder_as_root(source: Output | None, path: str) -> Output:
    """A folder of the build context as a context of its own, within which `..` and absolute links then stay."""
    copy = pb.FileActionCopy(src=f"/{path}", dest="/", mode=KEEP_MODE, timestamp=NO_TIMESTAMP)
    copy.dirCopyContents = copy.followSymlink = True
    return Output(FileOp(None, [FileAction(copy, source)], Label(f"[internal] use {path} as a context")))


def copy_to_root(source: Output | None, path: str, *, unpack: bool = False) -> Output:
    """A folder's contents, or an unpacked archive, as a filesystem of its own."""
    copy = pb.FileActionCopy(src=path, dest="/", mode=KEEP_MODE, timestamp=NO_TIMESTAMP)
    copy.dirCopyContents, copy.attemptUnpackDockerCompatibility = not unpack, unpack
    return Output(FileOp(None, [FileAction(copy, source)], Label()))
