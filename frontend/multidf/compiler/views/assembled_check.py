"""Compiles an assembled file and compares it with the files that it came from. It knows nothing of how it was made.

There are many ways in which one file can mean something else than several. Checking the result rules them all out,
as far as they show without the base images.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.files.decode import to_bytes
from multidf.base.files.tree import ENTRY, Entry, Kind
from multidf.base.llb import graph
from multidf.base.oci.platform import Platform
from multidf.compiler.compile import Compiled, Compiler, Outcome, Purpose
from multidf.compiler.facts.needs import Goal
from multidf.compiler.lower.stage import Snapshot
from multidf.compiler.program.libraries import Libraries
from multidf.compiler.program.model import File, Folder, Location, Program
from multidf.compiler.request.options import Options
from multidf.compiler.syntax.parser import parse
from multidf.compiler.syntax.writer import inexpressible
from multidf.compiler.views.nodes import Node


class Layout(NamedTuple):
    # The number that each stage has in the assembled file.
    positions: Mapping[Node, int]
    context: Folder | None
    # Empty for the last stage.
    target: str
    libraries: Libraries


def compare(compiler: Compiler, platform: Platform | None, original: Outcome, text: str, layout: Layout) -> None:
    assembled = _compile(compiler, platform, text, layout)
    where = f" on {platform}. Name one platform" if platform and not compiler.options.platforms else ""
    for goal, compiled in original.goals.items():
        if not compiled.plan or not compiled.lowered or not assembled.lowered:
            continue
        for stage in compiled.plan.stages:
            position = layout.positions.get(Node(goal.image, stage.number))
            theirs = assembled.lowered.stages.get(-1 if position is None else position)
            ours = compiled.lowered.stages.get(stage.number)
            entries = sum(step.instruction.kind != "ONBUILD" for step in stage.steps) if stage.is_built else 0
            # A stage that only a base image's trigger reaches is in neither compile.
            if ours and (not theirs or _signature(ours, entries) != _signature(theirs, entries)):
                cause = "an ARG, a context or a platform would reach this stage in another way"
                raise inexpressible(cause + where).at(stage.written.place)


def _compile(compiler: Compiler, platform: Platform | None, text: str, layout: Layout) -> Compiled:
    own = compiler.options
    # The values that image lines give are written in, and the client's would override them.
    fixed = {f"build-arg:{name}" for image in compiler.images(platform).by_name.values() for name in image.build_args}
    options = Options(
        {key: value for key, value in own.opts.items() if key not in fixed}, own.session, own.build_platform
    )
    file = File(parse("assembled", to_bytes(text)), Location(ENTRY, "", Entry("", Kind.FILE)), ignore_file=b"")
    if error := file.parsed.error:
        raise inexpressible(error.message)
    again = Compiler(Program((file,), True, libraries=layout.libraries), options, compiler.knowledge, layout.context)
    goal = Goal("", (layout.target,) if own.target else (), platform)
    return again.compile([goal], Purpose.SURVEY, compiler.knowledge.blind()).goals[goal]


def _signature(end: Snapshot, history_entries: int) -> Hashable:
    """The stage's ops, and its own part of the history, which records every change to the config."""
    root = end.files.root
    graph.seal(graph.walk(root, unsealed_only=True), limits.DEFINITION_BYTES)
    history: list[tuple[str, ...]] = []
    entry = end.image.history
    while entry and len(history) < history_entries:
        history.append(entry.created_by)
        entry = entry.earlier
    return root and (root.op.digest, root.slot), tuple(history), tuple(end.image.on_build)
