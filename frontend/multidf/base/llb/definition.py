"""An op graph as the message that the daemon solves."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import printable, shorten
from multidf.base.diagnostics.places import Place
from multidf.base.diagnostics.redact import redact
from multidf.base.llb import graph, sourcemap
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Label, Op, Output, digest_of, embed, input_field, map_entry
from multidf.base.pb import ops_pb2 as pb

_NAME, _COMMAND = "llb.customname", "com.docker.dockerfile.v1.command"
_LEAN_NAME_LENGTH = 120
_OPS_FIELD, _METADATA_FIELD = pb.Definition.DEF_FIELD_NUMBER, pb.Definition.METADATA_FIELD_NUMBER


class DefinitionWriter:
    """Serialises a definition op by op, inputs first, so that no op's bytes need be kept.

    It is stock's definition; or, if lean, the same ops with short names and little source. Equal ops share one digest,
    and each adds to what an earlier one has said about it.
    """

    def __init__(self, write: Callable[[bytes], object], *, lean: bool) -> None:
        self._write = write
        self._lean = lean
        self._size = 0
        # For each digest that is written, the encoded metadata. Messages would take several times the memory.
        self._metadata: dict[str, bytes] = {}
        self._places: dict[str, list[Place]] = {}
        self._caps = {"constraints", "platform"}

    def add_graph(self, root: Output) -> None:
        for op in graph.walk(root):
            if isinstance(op, ImportedOp):
                self.add(op.data, op.encoded_metadata, op.places)
            elif not isinstance(op, WrittenOp):
                data = op.data or op.encode()
                op.digest = op.digest or digest_of(data)
                metadata = _described(op, self._lean)
                self._caps.update(_caps_for(metadata))
                self._add(
                    op.digest, data, metadata.SerializeToString(), op.label.place.trail() if op.label.place else ()
                )

    def add(self, data: bytes, encoded_metadata: bytes, places: Sequence[Place] = ()) -> str:
        """Adds an op that is already encoded, and gives its digest."""
        digest = digest_of(data)
        shown, caps = _shown_metadata(encoded_metadata, self._lean)
        self._caps.update(caps)
        self._add(digest, data, shown, places)
        return digest

    def _add(self, digest: str, data: bytes, metadata: bytes, places: Sequence[Place]) -> None:
        if digest in self._metadata:
            metadata = pb.OpMetadata.FromString(self._metadata[digest] + metadata).SerializeToString()
        else:
            self._size += len(data)
            if self._size > limits.DEFINITION_BYTES:
                raise limits.exceeded("the size of the compiled build", limits.DEFINITION_BYTES)
            self._write(embed(_OPS_FIELD, data))
        self._metadata[digest] = metadata
        # Stock lists even the ops that have no place.
        if places or not self._lean:
            self._places.setdefault(digest, []).extend(places)

    def finish(self, root: Output) -> None:
        """Adds what is still missing of the graph, and names its result."""
        self.add_graph(root)
        terminal = input_field(root.op.digest, root.slot)
        self._write(embed(_OPS_FIELD, terminal))
        self._metadata[digest_of(terminal)] = _encoded_caps(frozenset(self._caps))
        for digest, metadata in self._metadata.items():
            self._write(map_entry(_METADATA_FIELD, digest, metadata))
        rest = pb.Definition()
        sourcemap.write(rest.Source, self._places, lean=self._lean)
        self._write(rest.SerializeToString())


class WrittenOp(Op):
    """Stands for an op that the writer already has."""

    def __init__(self, digest: str) -> None:
        super().__init__(Label())
        self.digest = digest


def serialize(root: Output | None, *, lean: bool = False) -> bytes:
    pieces: list[bytes] = []
    if root:
        DefinitionWriter(pieces.append, lean=lean).finish(root)
    return b"".join(pieces)


def marshal(root: Output | None, *, lean: bool = False) -> pb.Definition:
    return pb.Definition.FromString(serialize(root, lean=lean))


def within(room: int, roots: Sequence[Output | None], *, lean: bool) -> list[bytes] | None:
    """The serialised definitions, or None as soon as it is clear that together they take more room."""
    definitions = []
    for root in roots:
        if not graph.seal(graph.walk(root), room):
            return None
        definitions.append(serialize(root, lean=lean))
        room -= len(definitions[-1])
    return definitions if room >= 0 else None


# The ops that hand files between parts are most of a large build, and few of them differ in this.
@lru_cache(maxsize=256)
def _shown_metadata(encoded: bytes, lean: bool) -> tuple[bytes, list[str]]:
    metadata = pb.OpMetadata.FromString(encoded)
    if name := metadata.description.get(_NAME):
        metadata.description[_NAME] = _shown(name, lean)
    if lean:
        metadata.description.pop(_COMMAND, None)
    return metadata.SerializeToString(), _caps_for(metadata)


def _caps_for(metadata: pb.OpMetadata) -> list[str]:
    """What a definition that says this about an op must declare."""
    used = {
        "meta.ignorecache": metadata.ignore_cache,
        "meta.description": metadata.description,
        "meta.exportcache": metadata.HasField("export_cache"),
    }
    return [name for name, wanted in used.items() if wanted]


def metadata_of(op: Op) -> bytes:
    """What a lean definition says about one of our own ops."""
    return _described(op, lean=True).SerializeToString()


@cache
def _encoded_caps(caps: frozenset[str]) -> bytes:
    return pb.OpMetadata(caps=dict.fromkeys(sorted(caps), True)).SerializeToString()


def _described(op: Op, lean: bool) -> pb.OpMetadata:
    label, metadata = op.label, pb.OpMetadata.FromString(_encoded_caps(op.caps))
    if name := f"{label.prefix}{label.name}":
        metadata.description[_NAME] = _shown(name, lean)
    if not lean and label.command is not None:
        metadata.description[_COMMAND] = _shown(str(label.command), lean)
    if label.ignore_cache:
        metadata.ignore_cache = True
    if label.export_cache is not None:
        metadata.export_cache.Value = label.export_cache
    if label.group is not None:
        metadata.progress_group.CopyFrom(label.group)
        metadata.progress_group.name = _shown(label.group.name, lean)
    if label.resources is not None:
        metadata.linux_resources.CopyFrom(label.resources)
    return metadata


def _shown(text: str, lean: bool) -> str:
    text = printable(redact(text))
    return shorten(text, _LEAN_NAME_LENGTH) if lean else text
