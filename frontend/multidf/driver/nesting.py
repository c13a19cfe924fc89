"""The nested route, for a definition that no gRPC message can hold.

The definition is never sent. A step on the frontend's own image mounts the Dockerfiles, compiles them again from
the recorded facts (see `recompile`), and hands the result to a BuildOp. That step is an ordinary cacheable op with
ordinary inputs, so it depends on nothing that garbage collection could take away.
"""

import os
import sys
from collections.abc import Mapping

import multidf
from multidf.diagnostics.errors import BuildError
from multidf.driver import recompile
from multidf.driver.choose import Stored
from multidf.link.facts import Facts
from multidf.link.program import Program
from multidf.llb import files, graph, imported
from multidf.llb.execs import ExecOp, Mount
from multidf.llb.imported import ImportedOp
from multidf.llb.ops import BuildOp, Label, Output
from multidf.pb import ops_pb2 as pb
from multidf.request.options import Options
from multidf.syntax.parser import Dockerfile

PROVENANCE_NOTICE = (
    "this build is too large for one BuildKit message, so it runs as a nested build. Its provenance lists the "
    "materials, but not the steps or their source lines, and is marked as incomplete. BuildKit v0.33.1 and later "
    "refuse a nested definition of more than 16 MiB"
)
_OWN_IMAGE = "/run/config/buildkit/metadata/frontend.bin"


class Nester:
    def __init__(self, program: Program, stored: Mapping[Dockerfile, Stored], options: Options, facts: Facts) -> None:
        self._program, self._options, self._facts = program, options, facts
        trees = list(dict.fromkeys(stored[file].tree for file in program.files))
        self._mounts = [Mount(f"/sources/{n}", tree.root, read_only=True) for n, tree in enumerate(trees)]
        self._locations = [(f"/sources/{trees.index(stored[file].tree)}", stored[file].path) for file in program.files]

    def nest(self, product: int, root: Output) -> Output:
        """`product` numbers the results and then the SBOM scans, platform by platform."""
        ops = list(graph.walk(root))
        if any(isinstance(op, ImportedOp) and op.message.HasField("build") for op in ops):
            raise BuildError(
                "this build must be nested, but it uses another target that is nested already, and a second level "
                "would escape source policies and entitlements. Link that target's Dockerfiles instead"
            )
        materials = {op: source for op in ops if (source := graph.source_of(op)) is not None}
        uses_session = any(name.endswith(".session") for source in materials.values() for name in source.attrs)
        job = recompile.pack(self._program, self._locations, self._options, self._facts, product, uses_session)
        # Without ignore_cache the daemon would skip the inner graph, and with it changed files and source policies.
        label = Label("[internal] solve nested build", ignore_cache=True)
        return Output(BuildOp(self._compile_step(job), [Output(op) for op in materials], label))

    def _compile_step(self, job: bytes) -> Output:
        try:
            with open(_OWN_IMAGE, "rb") as definition:
                own_image = imported.load(definition.read())
        except FileNotFoundError:
            raise BuildError(
                f"a build of this size needs a newer BuildKit: the daemon provides no {_OWN_IMAGE}"
            ) from None
        # Neither step is exported with the cache: they hold build-args, and are cheap to repeat.
        recorded = files.inline_file("/job", 0o444, job, Label("[internal] record build facts", export_cache=False))
        meta = pb.Meta(
            args=[
                sys.executable,
                "-S",
                "-P",
                "-X",
                "utf8",
                "-m",
                recompile.__name__,
                "/job/job",
                f"/out/{BuildOp.DEFINITION_FILE}",
            ],
            env=[f"PYTHONPATH={os.path.dirname(os.path.dirname(multidf.__file__))}"],
            cwd="/",
        )
        mounts = [
            Mount("/", own_image, kept=True),
            Mount("/job", recorded, read_only=True),
            Mount("/out", None, kept=True),
            *self._mounts,
        ]
        label = Label("[internal] compile nested build", export_cache=False)
        process = pb.ExecOp(meta=meta, network=pb.NONE)
        return ExecOp(process, mounts, self._options.build_platform.normalized(), label).output("/out")
