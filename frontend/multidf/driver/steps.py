"""The steps of a nested build that run on the frontend's own image, and the ops that solve what they write."""

import os
import sys
from collections.abc import Sequence

import multidf
from multidf.llb import files
from multidf.llb.execs import ExecOp, Mount
from multidf.llb.ops import BuildOp, Label, Output
from multidf.oci import platform as platforms
from multidf.pb import ops_pb2 as pb

JOB = "/job/job"
OUT = "/out"


def python_step(image: Output | None, module: str, job: bytes, mounts: Sequence[Mount], title: str) -> Output:
    """Runs the module, which finds the job at JOB and writes its result below OUT."""
    # Neither step is exported with the cache: they hold build-args, and are cheap to repeat.
    recorded = files.inline_file("/job", 0o444, job, Label("[internal] record build facts", export_cache=False))
    meta = pb.Meta(
        args=[sys.executable, "-S", "-P", "-X", "utf8", "-m", module],
        env=[f"PYTHONPATH={os.path.dirname(os.path.dirname(multidf.__file__))}"],
        cwd="/",
    )
    own_mounts = [Mount("/", image, kept=True), Mount("/job", recorded, read_only=True), Mount(OUT, None, kept=True)]
    label = Label(f"[internal] {title}", export_cache=False)
    process = pb.ExecOp(meta=meta, network=pb.NONE)
    return ExecOp(process, [*own_mounts, *mounts], platforms.host(), label).output(OUT)


def solve(step: Output, filename: str, listed: Sequence[Output], title: str) -> Output:
    # Without ignore_cache the daemon would skip the inner graph, and with it changed files and source policies.
    return Output(BuildOp(step, filename, listed, Label(f"[internal] {title}", ignore_cache=True)))
