"""Picks how definitions reach the daemon: as stock would send them, trimmed, or nested."""

from collections.abc import Callable, Sequence

from multidf.llb import graph
from multidf.llb.definition import marshal
from multidf.llb.ops import Output

# For what the daemon and the client add around the definitions.
_ENVELOPE = 64 << 10


def definitions(
    roots: Sequence[Output | None], metadata_size: int, budget: int, nest: Callable[[int, Output], Output]
) -> list[bytes]:
    """All of them travel back to the client in one message, so one budget covers them together."""
    room = budget - metadata_size - min(_ENVELOPE, budget // 100)
    if all(graph.seal(graph.walk(root), room) for root in roots):
        for lean in (False, True):
            fitted = _within(room, roots, lean)
            if fitted is not None:
                return fitted
    return [marshal(root and nest(number, root), lean=True).SerializeToString() for number, root in enumerate(roots)]


def _within(room: int, roots: Sequence[Output | None], lean: bool) -> list[bytes] | None:
    fitted = []
    for root in roots:
        fitted.append(marshal(root, lean=lean).SerializeToString())
        room -= len(fitted[-1])
        if room < 0:
            return None
    return fitted
