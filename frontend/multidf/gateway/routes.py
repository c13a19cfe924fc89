"""Picks how definitions reach the daemon: as stock would send them, or trimmed. What fits neither way is nested."""

from collections.abc import Sequence

from multidf.base.diagnostics import limits
from multidf.base.gocompat import paths
from multidf.base.llb import graph
from multidf.base.llb.definition import within
from multidf.base.llb.ops import Output
from multidf.base.pb import ops_pb2 as pb
from multidf.gateway.bridge import Bridge

# For what the daemon and the client add around the definitions.
_ENVELOPE = 64 << 10
# Names and source take three times as much again, which the daemon would decode and record for every build.
_MOST_PLAIN_OP_BYTES = 2560 << 10


def direct(bridge: Bridge, roots: Sequence[Output | None], metadata_size: int, budget: int) -> list[bytes] | None:
    """All of them travel back to the client in one message, so one budget covers them together."""
    definitions = fitted(roots, metadata_size, budget)
    size = sum(map(len, definitions or ())) + metadata_size + _ENVELOPE
    if size > limits.SMALL_MESSAGE_BYTES and bridge.largest_message() < budget:
        return fitted(roots, metadata_size, bridge.largest_message())
    return definitions


def for_debugger(definition: bytes, entry: str, folder: str) -> bytes:
    """Names the linked files so that `buildx dap` finds them. `folder` holds them, seen from the entry file's folder.

    The debugger replaces the first occurrence of the entry file's name by its real path, and then cleans the result.
    """
    message = pb.Definition.FromString(definition)
    for info in message.Source.infos:
        if info.filename != entry:
            info.filename = f"{entry}/../{paths.join(folder, info.filename)}"
    return message.SerializeToString()


def fitted(roots: Sequence[Output | None], metadata_size: int, budget: int) -> list[bytes] | None:
    room = budget - metadata_size - min(_ENVELOPE, budget // 100)
    is_large = not all(graph.seal(graph.walk(root), _MOST_PLAIN_OP_BYTES) for root in roots)
    plain = None if is_large else within(room, roots, lean=False)
    return plain or within(room, roots, lean=True)
