"""A graph that someone else wrote, such as another bake target's, as an input to ours."""

from hashlib import sha256

from multidf.diagnostics.places import Place, Source
from multidf.llb.ops import Label, Op, Output
from multidf.pb import ops_pb2 as pb


class ImportedOp(Op):
    def __init__(self, data: bytes, metadata: pb.OpMetadata, places: list[Place]) -> None:
        super().__init__(Label())
        self.data, self.metadata, self.places = data, metadata, places
        self.message = pb.Op.FromString(data)
        self.sources: list[Output] = []

    def inputs(self) -> list[Output]:
        return self.sources

    def encode(self) -> bytes:
        return self.data


def load(serialized: bytes) -> Output | None:
    definition = pb.Definition.FromString(serialized)
    files = [Source(info.filename, info.data, info.definition.SerializeToString()) for info in definition.Source.infos]
    ops: dict[str, ImportedOp] = {}
    last = None
    for data in getattr(definition, "def"):
        digest = f"sha256:{sha256(data).hexdigest()}"
        places = [
            Place(files[at.sourceIndex], min(r.start.line for r in at.ranges), max(r.end.line for r in at.ranges))
            for at in definition.Source.locations[digest].locations
            if at.ranges and 0 <= at.sourceIndex < len(files)
        ]
        last = ops[digest] = ImportedOp(data, definition.metadata[digest], places)
    for op in ops.values():
        op.sources = [Output(ops[each.digest], each.index) for each in op.message.inputs]
    return last.sources[0] if last and last.sources else None
