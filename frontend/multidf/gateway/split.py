"""The step that cuts a nested definition into parts, for daemons that cap its size.

Each part must hold, to the byte, the ops that solve the earlier ones, and so this very step. Those ops differ in
every build, so that no other build, with other entitlements, can share them. That is why this is not done by the
compile step, which stays cacheable.
"""

import gc
import json
import os
import pickle
import zlib
from pathlib import Path
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.llb import graph, imported
from multidf.base.llb.definition import serialize
from multidf.base.llb.execs import Mount
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import BuildOp, Op, Output, embed
from multidf.base.pb import ops_pb2 as pb
from multidf.gateway import steps
from multidf.gateway.parts.cut import Cut, Uncuttable
from multidf.gateway.parts.stitch import Stitcher

# What the step leaves for the frontend: the definition to return, or else why there is none.
OUTER = "outer"
REFUSAL = "refusal"
# A definition just over the cap that builds nothing new. Solving it tells whether this daemon has the cap.
PROBE = "probe"
_WHOLE = "/whole"
_UNKNOWN_FIELD = 15


class CutJob(NamedTuple):
    """Only ever read by the image that wrote it, so its format is not a stored one."""

    image: bytes
    compile_step: bytes
    budget: int
    nonce: bytes


def step(job: bytes) -> Output:
    """The frontend and the step itself both call this, and so get the same op."""
    fields = CutJob._make(pickle.loads(zlib.decompress(job)))
    whole = Mount(_WHOLE, imported.load(fields.compile_step), read_only=True)
    return steps.python_step(imported.load(fields.image), "multidf.gateway.split", job, [whole], "cut into parts")


def pack(image: bytes, compile_step: Output, budget: int) -> bytes:
    job = CutJob(image, serialize(compile_step, lean=True), budget, os.urandom(16))
    return zlib.compress(pickle.dumps(tuple(job)))


def _write_parts(root: Output, own_step: Output, budget: int) -> Output:
    ops = [op for op in graph.walk(root) if isinstance(op, ImportedOp)]
    cut = Cut(ops, budget)
    count = len(cut.parts)
    earlier = [steps.solve(own_step, f"part-{n}", [], f"solve part {n + 1}/{count}") for n in range(count - 1)]
    stitcher = Stitcher(ops, cut, earlier.__getitem__)
    for number in range(count):
        data = stitcher.definition(number, root.slot)
        if len(data) > limits.MESSAGE_BYTES:
            raise Uncuttable(next(op for op in reversed(ops) if op in cut.parts[number]), len(data))
        Path(steps.OUT, f"part-{number}").write_bytes(data)
    # The daemon applies policies and entitlements only within ops that the outer definition lists.
    materials = [Output(op) for op in ops if not op.sources and graph.source_of(op)]
    return steps.solve(own_step, f"part-{count - 1}", [*earlier, *materials], "solve nested build")


def _nearest_place(start: Op) -> tuple[str, int]:
    ops = [start]
    for op in ops:
        if isinstance(op, ImportedOp) and op.places:
            return op.places[0].source.path, op.places[0].first
        ops += (each.op for each in op.inputs() if each)
    return "", 0


def main() -> None:
    gc.disable()
    job = Path(steps.JOB).read_bytes()
    fields = CutJob._make(pickle.loads(zlib.decompress(job)))
    root = imported.of_message(pb.Definition.FromString(Path(_WHOLE, BuildOp.DEFINITION_FILE).read_bytes()))
    assert root, "an empty definition is never too large"
    try:
        outer = _write_parts(root, step(job), fields.budget)
    except Uncuttable as refusal:
        Path(steps.OUT, REFUSAL).write_text(json.dumps([*_nearest_place(refusal.op), refusal.size]))
        Path(steps.OUT, PROBE).write_bytes(fields.image + embed(_UNKNOWN_FIELD, bytes(limits.MESSAGE_BYTES)))
    else:
        Path(steps.OUT, OUTER).write_bytes(serialize(outer, lean=True))
    os._exit(0)


if __name__ == "__main__":
    main()
