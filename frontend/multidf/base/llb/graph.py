"""Walks and seals an op graph."""

from collections.abc import Iterable, Iterator

from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Op, Output, digest_of
from multidf.base.llb.sources import SourceOp
from multidf.base.pb import ops_pb2 as pb


def walk(root: Output | None, *, unsealed_only: bool = False) -> Iterator[Op]:
    """Each op once, inputs first. It can leave out the inputs that have their digest, with all behind them."""
    if root is None:
        return
    seen = {root.op}
    stack = [(root.op, iter(root.op.inputs()))]
    while stack:
        for output in stack[-1][1]:
            if output and (op := output.op) not in seen and not (unsealed_only and op.digest):
                seen.add(op)
                stack.append((op, iter(op.inputs())))
                break
        else:
            yield stack.pop()[0]


def seal(ops: Iterable[Op], most_bytes: int) -> bool:
    """Give each op its bytes and digest. Stops, with False, once they cannot fit."""
    counted = set()
    for op in ops:
        if not op.data:
            op.data = op.encode()
            op.digest = digest_of(op.data)
        if op.digest not in counted:
            counted.add(op.digest)
            most_bytes -= len(op.data)
            if most_bytes < 0:
                return False
    return True


def source_of(op: Op) -> pb.SourceOp | None:
    if isinstance(op, SourceOp):
        return pb.SourceOp(identifier=op.identifier, attrs=op.attributes)
    if isinstance(op, ImportedOp) and not op.sources and op.message().HasField("source"):
        return op.message().source
    return None
