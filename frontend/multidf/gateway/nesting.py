"""The nested route, for a definition that no gRPC message can hold.

The definition is never sent. A step on the frontend's own image mounts the Dockerfiles, compiles them again from
the recorded facts (see `recompile`), and hands the result to a BuildOp. That step is an ordinary cacheable op with
ordinary inputs, so it depends on nothing that garbage collection could take away. A definition that is too large
for one BuildOp goes through a second step, which cuts it into parts (see `split`).
"""

import json
import os
from collections.abc import Mapping

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.llb import graph, imported
from multidf.base.llb.definition import serialize, within
from multidf.base.llb.execs import Mount
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import BuildOp, Label, Output
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.compile import Compiler
from multidf.compiler.program.model import Location, Program
from multidf.gateway import job, split, steps
from multidf.gateway.bridge import Bridge
from multidf.gateway.sources import TreeSource
from multidf.gateway.tree import Tree

PROVENANCE_NOTICE = (
    "this build is too large for one BuildKit message, so it runs as a nested build. Its provenance lists the "
    "materials, but not the steps or their source lines, and is marked as incomplete"
)


class Nester:
    def __init__(self, bridge: Bridge, compiler: Compiler, sources: Mapping[str, TreeSource]) -> None:
        self._bridge = bridge
        self._compiler = compiler
        self._options = compiler.options
        self._sources = sources
        self._mounts: dict[tuple[str, int], Mount] = {}
        self._image = steps.own_image(compiler.options)

    def _mounted_at(self, location: Location) -> str:
        key = location.role, location.entry.snapshot
        if key not in self._mounts:
            tree = self._sources[location.role].trees[location.entry.snapshot]
            self._mounts[key] = Mount(f"/sources/{len(self._mounts)}", tree.root, read_only=True)
        return f"{self._mounts[key].target}/{location.entry.path}"

    def nest(self, product: int, root: Output) -> bytes:
        """The definition that stands for `root`. `product` numbers the results and then the SBOM scans."""
        ops = list(graph.walk(root))
        if any(isinstance(op, ImportedOp) and op.message().HasField("build") for op in ops):
            raise BuildError(
                "this build must be nested, but it uses another target that is nested already, and a second level "
                "would escape source policies and entitlements. Link that target's Dockerfiles instead"
            )
        materials = [op for op in ops if graph.source_of(op)]
        sources = filter(None, map(graph.source_of, materials))
        uses_session = any(name.endswith(".session") for source in sources for name in source.attrs)
        packed = job.pack(self._compiler, self._mounted_at, product, uses_session=uses_session)
        image, mounts = imported.load(self._image), list(self._mounts.values())
        compiled = steps.python_step(image, "multidf.gateway.recompile", packed, mounts, "compile nested build")
        # A budget of nothing asks for nesting, not for as many parts as there can be.
        budget = self._options.message_budget or limits.MESSAGE_BYTES
        if within(budget, [root], lean=True) is None and (in_parts := self._cut(compiled, budget)):
            return in_parts
        whole = steps.solve(compiled, BuildOp.DEFINITION_FILE, list(map(Output, materials)), "solve nested build")
        return serialize(whole, lean=True)

    def _cut(self, compiled: Output, budget: int) -> bytes | None:
        """None if it cannot be cut, and this daemon takes it whole."""
        step = split.step(split.pack(self._image, compiled, budget))
        written = Tree(self._bridge, step)
        if outer := written.read_if_present(split.OUTER):
            return outer
        if self._takes_any_size(step):
            return None
        path, line, size = json.loads(written.read(split.REFUSAL))
        known = (self._compiler.program, *self._compiler.knowledge.known.values())
        files = (file for program in known if isinstance(program, Program) for file in program.files)
        sources = (each.source for file in files for each in (file, *file.all_fragments()))
        places = [Place(source, line, line) for source in sources if source.path == path]
        raise BuildError(
            f"this step and those that it builds on compile to {size / limits.MIB:.1f} MiB, and this BuildKit takes "
            f"at most {limits.MESSAGE_BYTES // limits.MIB} MiB in one piece. A build can be cut only at COPY --from "
            "and at bind mounts, not within a stage or at FROM: move some steps to a stage that is used in that way",
            *places[:1],
        )

    def _takes_any_size(self, step: Output) -> bool:
        """No capability tells, so the daemon is tried. A weak group keeps its refusal out of the progress display."""
        title = "[internal] check the cap on nested builds"
        label = Label(title, ignore_cache=True, group=pb.ProgressGroup(id=os.urandom(12).hex(), name=title, weak=True))
        try:
            Tree(self._bridge, Output(BuildOp(step, split.PROBE, [], label))).size("/")
        except BuildError as error:
            if "exceeds maximum allowed size" not in error.message:
                raise
            return False
        return True
