"""The nodes of an op graph. An op's bytes are Go's, since the daemon keys source maps by their digest."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from itertools import starmap
from typing import NamedTuple

from multidf.base.diagnostics.places import Place
from multidf.base.joined import Text
from multidf.base.oci.platform import Platform
from multidf.base.pb import ops_pb2 as pb


class Label(NamedTuple):
    """What is said about an op without changing its digest."""

    # The progress name, in two parts so that the long one is shared with the instruction's text.
    prefix: str = ""
    name: Text = ""
    command: Text | None = None
    place: Place | None = None
    ignore_cache: bool = False
    export_cache: bool | None = None
    group: pb.ProgressGroup | None = None
    resources: pb.LinuxResources | None = None


class Output(NamedTuple):
    """A filesystem. The empty one, scratch, is None."""

    op: "Op"
    slot: int = 0


class Op:
    # The digest is set when the op is first marshalled. The bytes are kept only if it is sealed.
    data = b""
    digest = ""
    # Caps that the op declares to the daemon, and further ones that stock uses without declaring.
    caps: frozenset[str] = frozenset()
    undeclared_caps: frozenset[str] = frozenset()

    def __init__(self, label: Label) -> None:
        self.label = label

    def inputs(self) -> Iterable[Output | None]:
        return ()

    def encode(self) -> bytes:
        """Called once every input has its digest."""
        raise NotImplementedError


class InputList:
    """An op's inputs, numbered in order of first use."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, int], int] = {}

    def add(self, output: Output | None) -> int:
        if output is None:
            return -1
        return self.numbers.setdefault((output.op.digest, output.slot), len(self.numbers))


def digest_of(data: bytes) -> str:
    return f"sha256:{sha256(data).hexdigest()}"


def platform_message(platform: Platform) -> pb.Platform:
    return pb.Platform(
        OS=platform.os,
        Architecture=platform.architecture,
        Variant=platform.variant,
        OSVersion=platform.os_version,
        OSFeatures=platform.os_features,
    )


def header(inputs: Iterable[tuple[str, int]], platform: Platform | None = None) -> bytes:
    """The fields that Go writes before an op's oneof, and Python would write after it."""
    return b"".join(starmap(_shared_input_field, inputs)) + _platform_fields(platform)


def input_field(digest: str, slot: int) -> bytes:
    """One entry of an op's `inputs`, as it stands in the op's bytes."""
    return embed(pb.Op.INPUTS_FIELD_NUMBER, pb.Input(digest=digest, index=slot).SerializeToString())


# In a large build each output has dozens of users.
_shared_input_field = lru_cache(maxsize=1 << 15)(input_field)


@cache
def _platform_fields(platform: Platform | None) -> bytes:
    message = pb.Op(constraints=pb.WorkerConstraints(), platform=platform_message(platform) if platform else None)
    return message.SerializeToString()


def embed(field: int, payload: bytes) -> bytes:
    """One length-delimited field, for where the order of fields must be ours. Field numbers are below 16."""
    return _field_start(field, len(payload)) + payload


def map_entry(field: int, key: str, value: bytes) -> bytes:
    """One entry of a map whose values are already encoded."""
    return embed(field, embed(1, key.encode()) + embed(2, value))


@lru_cache(maxsize=1 << 14)
def _field_start(field: int, length: int) -> bytes:
    start = bytearray([field << 3 | 2])
    while length > 0x7F:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes((*start, length))


class MergeOp(Op):
    caps = frozenset({"mergeop"})

    def __init__(self, layers: list[Output], label: Label) -> None:
        super().__init__(label)
        self._layers = layers

    def inputs(self) -> list[Output]:
        return self._layers

    def encode(self) -> bytes:
        merge = pb.MergeOp(inputs=[pb.MergeInput(input=number) for number in range(len(self._layers))])
        return header((layer.op.digest, layer.slot) for layer in self._layers) + pb.Op(merge=merge).SerializeToString()


class BuildOp(Op):
    """Solves the definition in a file of its first input. The other inputs only make ops known to the daemon."""

    DEFINITION_FILE = "buildkit.llb.definition"

    def __init__(self, definition: Output, filename: str, listed: Sequence[Output], label: Label) -> None:
        super().__init__(label)
        self._filename = filename
        self._inputs = [definition, *listed]

    def inputs(self) -> list[Output]:
        return self._inputs

    def encode(self) -> bytes:
        inputs = InputList()
        for output in self._inputs:
            inputs.add(output)
        build = pb.BuildOp(builder=-1, inputs={self.DEFINITION_FILE: pb.BuildInput(input=0)})
        if self._filename != self.DEFINITION_FILE:
            build.attrs["llbbuild.filename"] = self._filename
        return header(inputs.numbers) + pb.Op(build=build).SerializeToString()
