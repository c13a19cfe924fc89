"""An op graph as the message that the daemon solves."""

from collections.abc import Iterator, Sequence

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import printable, shorten
from multidf.base.diagnostics.places import Place
from multidf.base.diagnostics.redact import redact
from multidf.base.llb import graph, sourcemap
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Op, Output, digest_of, embed
from multidf.base.pb import ops_pb2 as pb

_NAME, _COMMAND = "llb.customname", "com.docker.dockerfile.v1.command"
_LEAN_NAME_LENGTH = 120


def marshal(root: Output | None, *, lean: bool = False) -> pb.Definition:
    """Stock's definition; or, if lean, the same ops with short names and little source."""
    encoded, definition = _ops_and_rest(root, lean)
    getattr(definition, "def").extend(encoded)
    return definition


def pieces(root: Output | None, *, lean: bool) -> Iterator[bytes]:
    """Together they are the serialised definition. A large one is so written without being copied."""
    encoded, rest = _ops_and_rest(root, lean)
    for data in encoded:
        yield embed(pb.Definition.DEF_FIELD_NUMBER, data)
    yield rest.SerializeToString()


def _ops_and_rest(root: Output | None, lean: bool) -> tuple[list[bytes], pb.Definition]:
    definition = pb.Definition()
    if root is None:
        return [], definition
    ops = list(graph.walk(root))
    if not graph.seal(ops, limits.DEFINITION_BYTES):
        raise limits.exceeded("the size of the compiled build", limits.DEFINITION_BYTES)
    places: dict[str, list[Place]] = {}
    encoded = []
    for op in ops:
        if op.digest not in places:
            encoded.append(op.data)
            places[op.digest] = []
        places[op.digest] += _describe(op, definition.metadata[op.digest], lean)
    terminal = pb.Op(inputs=[pb.Input(digest=root.op.digest, index=root.slot)]).SerializeToString()
    encoded.append(terminal)
    caps = {"constraints": True, "platform": True}
    for metadata in definition.metadata.values():
        used = {"ignorecache": metadata.ignore_cache, "description": bool(metadata.description)}
        used["exportcache"] = metadata.HasField("export_cache")
        caps |= {f"meta.{name}": True for name, wanted in used.items() if wanted}
    definition.metadata[digest_of(terminal)].caps.update(caps)
    sourcemap.write(definition.Source, places, lean=lean)
    return encoded, definition


def within(room: int, roots: Sequence[Output | None], *, lean: bool) -> list[bytes] | None:
    """The serialised definitions, or None as soon as it is clear that together they take more room."""
    definitions = []
    for root in roots:
        if not graph.seal(graph.walk(root), room):
            return None
        definitions.append(b"".join(pieces(root, lean=lean)))
        room -= len(definitions[-1])
    return definitions if room >= 0 else None


def _describe(op: Op, metadata: pb.OpMetadata, lean: bool) -> list[Place]:
    """Equal ops share one digest, so this adds to what an earlier one has said."""
    label = op.label
    if isinstance(op, ImportedOp):
        metadata.MergeFrom(op.metadata)
        name, command, places = metadata.description.get(_NAME, ""), None, op.places
    else:
        name, command = label.prefix + label.name, label.command
        places = label.place.trail() if label.place else []
    if name:
        metadata.description[_NAME] = _shown(name, lean)
    if lean:
        metadata.description.pop(_COMMAND, None)
    elif command is not None:
        metadata.description[_COMMAND] = _shown(command, lean)
    for cap in op.caps:
        metadata.caps[cap] = True
    if label.ignore_cache:
        metadata.ignore_cache = True
    if label.export_cache is not None:
        metadata.export_cache.Value = label.export_cache
    if label.group is not None:
        metadata.progress_group.CopyFrom(label.group)
        metadata.progress_group.name = _shown(label.group.name, lean)
    if label.resources is not None:
        metadata.linux_resources.CopyFrom(label.resources)
    return places


def _shown(text: str, lean: bool) -> str:
    text = printable(redact(text))
    return shorten(text, _LEAN_NAME_LENGTH) if lean else text
