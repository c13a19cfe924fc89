"""Picks how definitions reach the daemon: as stock would send them, or trimmed. What fits neither way is nested."""

from collections.abc import Sequence

from multidf import limits
from multidf.gateway.bridge import Bridge
from multidf.llb.definition import within
from multidf.llb.ops import Output

# For what the daemon and the client add around the definitions.
_ENVELOPE = 64 << 10


def direct(bridge: Bridge, roots: Sequence[Output | None], metadata_size: int, budget: int) -> list[bytes] | None:
    """All of them travel back to the client in one message, so one budget covers them together."""
    definitions = _fitted(roots, metadata_size, budget)
    size = sum(map(len, definitions or ())) + metadata_size + _ENVELOPE
    if size > limits.SMALL_MESSAGE_BYTES and bridge.largest_message() < budget:
        return _fitted(roots, metadata_size, bridge.largest_message())
    return definitions


def _fitted(roots: Sequence[Output | None], metadata_size: int, budget: int) -> list[bytes] | None:
    room = budget - metadata_size - min(_ENVELOPE, budget // 100)
    return within(room, roots, lean=False) or within(room, roots, lean=True)
