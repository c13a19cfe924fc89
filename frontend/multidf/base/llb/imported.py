"""A graph that is already written, such as another bake target's, as an input to ours."""

from functools import cache

from multidf.base.diagnostics.places import Place, Source
from multidf.base.llb.ops import Label, Op, Output, digest_of
from multidf.base.pb import ops_pb2 as pb

_INPUT_TAG = 0x0A
_NO_LABEL = Label()


class ImportedOp(Op):
    """It keeps only the bytes: a parsed message would take several times the memory."""

    def __init__(self, data: bytes, digest: str, encoded_metadata: bytes, places: tuple[Place, ...]) -> None:
        super().__init__(_NO_LABEL)
        self.data, self.digest = data, digest
        self.encoded_metadata = encoded_metadata
        self.places = places
        self.sources: list[Output] = []

    @property
    def metadata(self) -> pb.OpMetadata:
        return pb.OpMetadata.FromString(self.encoded_metadata)

    def message(self) -> pb.Op:
        return pb.Op.FromString(self.data)

    def inputs(self) -> list[Output]:
        return self.sources


def body_of(data: bytes) -> bytes:
    """All of an op but the inputs, which come first. Each is short enough for its length to take one byte."""
    position = 0
    while data[position] == _INPUT_TAG:
        position += 2 + data[position + 1]
    return data[position:]


def load(serialized: bytes) -> Output | None:
    return of_message(pb.Definition.FromString(serialized))


def of_message(definition: pb.Definition) -> Output | None:
    """The graph holds on to no part of the message."""
    files = [Source(info.filename, info.data, info.definition.SerializeToString()) for info in definition.Source.infos]
    metadata, located = definition.metadata, definition.Source.locations
    ops: dict[str, ImportedOp] = {}
    last = None
    for data in getattr(definition, "def"):
        digest = digest_of(data)
        places = tuple(
            Place(files[at.sourceIndex], min(r.start.line for r in at.ranges), max(r.end.line for r in at.ranges))
            for at in located[digest].locations
            if at.ranges and 0 <= at.sourceIndex < len(files)
        )
        last = ops[digest] = ImportedOp(data, digest, metadata[digest].SerializeToString(), places)

    @cache
    def output(digest: str, slot: int) -> Output:
        return Output(ops[digest], slot)

    for op in ops.values():
        op.sources = [output(each.digest, each.index) for each in op.message().inputs]
    return last.sources[0] if last and last.sources else None
