"""A graph that is already written, such as another bake target's, as an input to ours."""

from collections.abc import Mapping

from multidf.base.diagnostics.places import Place, Source
from multidf.base.llb.ops import Label, Op, Output, digest_of
from multidf.base.pb import ops_pb2 as pb

_INPUT_TAG = 0x0A


class ImportedOp(Op):
    """It keeps only the bytes: a parsed message would take several times the memory."""

    def __init__(self, data: bytes, metadata: pb.OpMetadata, places: list[Place]) -> None:
        super().__init__(Label())
        self.data = data
        self.metadata = metadata
        self.places = places
        self.sources: list[Output] = []

    def message(self) -> pb.Op:
        return pb.Op.FromString(self.data)

    def inputs(self) -> list[Output]:
        return self.sources

    def encode(self) -> bytes:
        return self.data

    def body(self) -> bytes:
        """All but the inputs, which come first. Each is short enough for its length to take one byte."""
        position = 0
        while self.data[position] == _INPUT_TAG:
            position += 2 + self.data[position + 1]
        return self.data[position:]

    def rewired(self, sources: list[Output], selectors: Mapping[int, str]) -> "ImportedOp":
        """The same op on other inputs. `selectors` replaces the selector of every mount of some inputs."""
        body = self.body()
        if selectors:
            message = pb.Op.FromString(body)
            for mount in message.exec.mounts:
                mount.selector = selectors.get(mount.input, mount.selector)
            process = pb.Op(exec=message.exec).SerializeToString()
            message.ClearField("exec")
            body = message.SerializeToString() + process
        twin = _RewiredOp(body, self.metadata, self.places)
        twin.sources = sources
        return twin


class _RewiredOp(ImportedOp):
    def encode(self) -> bytes:
        inputs = [pb.Input(digest=source.op.digest, index=source.slot) for source in self.sources]
        return pb.Op(inputs=inputs).SerializeToString() + self.data


def load(serialized: bytes) -> Output | None:
    return of_message(pb.Definition.FromString(serialized))


def of_message(definition: pb.Definition) -> Output | None:
    files = [Source(info.filename, info.data, info.definition.SerializeToString()) for info in definition.Source.infos]
    ops: dict[str, ImportedOp] = {}
    last = None
    for data in getattr(definition, "def"):
        digest = digest_of(data)
        places = [
            Place(files[at.sourceIndex], min(r.start.line for r in at.ranges), max(r.end.line for r in at.ranges))
            for at in definition.Source.locations[digest].locations
            if at.ranges and 0 <= at.sourceIndex < len(files)
        ]
        last = ops[digest] = ImportedOp(data, definition.metadata[digest], places)
        last.digest = digest
    for op in ops.values():
        op.sources = [Output(ops[each.digest], each.index) for each in op.message().inputs]
    return last.sources[0] if last and last.sources else None
