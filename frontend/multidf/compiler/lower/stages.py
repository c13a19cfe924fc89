"""Lowers the stages of a plan in order, each from its base or its parent."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import LimitError
from multidf.base.diagnostics.places import Notice
from multidf.base.llb.ops import Label
from multidf.base.oci import image as images
from multidf.base.oci.platform import Platform
from multidf.compiler.link.stages import LinkedStage
from multidf.compiler.lint.config import Remark
from multidf.compiler.lower import copy, expose, metadata, progress, run, sbom, unset, workdir
from multidf.compiler.lower.readers import EVERYTHING, Filesystem, Read, Reader
from multidf.compiler.lower.stage import Interface, Snapshot, StageState
from multidf.compiler.lower.workspace import Workspace
from multidf.compiler.plan.bases import Base
from multidf.compiler.plan.planner import Plan
from multidf.compiler.syntax import instructions as ast

_HANDLERS: dict[type, Callable[[StageState, Any], None]] = {
    ast.Add: copy.copy,
    ast.Arg: metadata.arg,
    ast.Cmd: metadata.cmd,
    ast.Copy: copy.copy,
    ast.Entrypoint: metadata.entrypoint,
    ast.Env: metadata.env,
    ast.Expose: expose.expose,
    images.Healthcheck: metadata.healthcheck,
    ast.SetLabel: metadata.label,
    ast.Maintainer: metadata.maintainer,
    ast.Onbuild: metadata.onbuild,
    ast.Run: run.run,
    ast.Shell: metadata.shell,
    ast.StopSignal: metadata.stop_signal,
    ast.UnsetEnv: unset.variables,
    ast.UnsetLabel: unset.labels,
    ast.UnsetVolume: unset.volumes,
    ast.User: metadata.user,
    ast.Volume: metadata.volume,
    ast.Workdir: workdir.workdir,
}
# Stock has no platform for a stage on a context without a config until that stage has been built.
_NO_PLATFORM = Platform("", "")


class Depth(Enum):
    """How much of the work is wanted."""

    BUILD = "ops with their progress names"
    ANALYSIS = "ops without names"
    FULL_CHECK = "the same, and for the stages that named contexts replace too"


class Lowered(NamedTuple):
    # A build has these two only for its targets, and for the stages that others start from.
    stages: Mapping[int, Snapshot]
    interfaces: Mapping[int, Interface]
    # Their ops still lack filters, which depend on everything else that is built.
    readers: tuple[Reader, ...]
    scan: sbom.Scan | None
    remarks: tuple[Remark, ...]
    doubts: tuple[Notice, ...]


def lower(plan: Plan, depth: Depth) -> Lowered:
    space = Workspace(plan, names_steps=depth is Depth.BUILD)
    lowering = _Lowering(space, depth)
    scan = None
    try:
        lowering.run()
        if plan.scanner:
            scan = sbom.scan(space, lowering.finished)
    except BuildError as error:
        space.remarks.append(error)
    for root in plan.roots:
        if root in space.stage_files and (reading := space.stage_files[root].reading):
            reading.add(EVERYTHING)
    return Lowered(
        lowering.finished, lowering.interfaces, space.readers(), scan, tuple(space.remarks), tuple(space.doubts)
    )


class _Lowering:
    def __init__(self, space: Workspace, depth: Depth) -> None:
        self._space = space
        self._depth = depth
        self.finished: dict[int, Snapshot] = {}
        self.interfaces: dict[int, Interface] = {}

    def run(self) -> None:
        space = self._space
        stages = (*space.plan.stages, *space.plan.spare)
        for stage in stages:
            if not stage.is_built:
                space.replaced.add(stage.number)
                space.stage_files[stage.number] = self._open(stage, Label())
        # Of most stages a build needs only the files, and the rest would be a sixth of its memory.
        keeps_all = self._depth is not Depth.BUILD or space.plan.scanner is not None
        continued = {*space.plan.roots, *(stage.parent.number for stage in stages if stage.parent)}
        for stage in stages:
            counter = progress.Counter(stage, space.plan.linked.unit)
            start = self._start(stage, counter)
            state = StageState(space, stage, start, counter)
            if stage.is_built or self._depth is Depth.FULL_CHECK:
                self._lower(state)
            if start.files.reading and stage.steps and stage.is_built:
                # A stage that builds on a folder has all of it in its result.
                state.interface.reads.append(Read(start.files.reading.folder))
            end = state.snapshot()
            space.stage_files[stage.number] = end.files
            if keeps_all or stage.number in continued:
                self.finished[stage.number] = end
                self.interfaces[stage.number] = state.interface

    def _open(self, stage: LinkedStage, label: Label) -> Filesystem:
        try:
            return self._space.open(self._space.plan.bases[stage.number], label)
        except BuildError as error:
            self._space.remarks.append(error.at(stage.written.place))
            return Filesystem(None)

    def _start(self, stage: LinkedStage, counter: progress.Counter) -> Snapshot:
        plan = self._space.plan
        if stage.parent:
            # A parent on a cycle, or one of an ambiguous name, is missing. That has been reported.
            unknown = Base(is_unknown=True)
            return self.finished.get(stage.parent.number) or self._snapshot(stage, unknown, Filesystem(None))
        base = plan.bases[stage.number]
        if not stage.is_built:
            return self._snapshot(stage, base, self._space.stage_files[stage.number])
        opening = stage.written.syntax.opening
        prefix = counter.advance(base.platform, lambda name: None) if base.pulled else ""
        return self._snapshot(stage, base, self._open(stage, Label(prefix, command=opening.text, place=opening.place)))

    def _snapshot(self, stage: LinkedStage, base: Base, files: Filesystem) -> Snapshot:
        if stage.is_built:
            image, base_image = base.image or images.scratch(self._space.plan.linked.platform), base.image
        else:
            image, base_image = base.image or images.Image(_NO_PLATFORM), None
        platform = base.platform or _NO_PLATFORM
        return Snapshot(
            files, image, platform, base.process_platform, base_image, base.is_unknown, base.origins, base.is_uncached
        )

    def _lower(self, state: StageState) -> None:
        self._attempt(state, _apply_config, state.stage.written.syntax.head)
        state.counter.add_triggers()
        for step in state.stage.steps:
            state.step = step
            state.is_guessing = False
            command = step.instruction.command
            self._attempt(state, _HANDLERS[type(command)], command)
        if state.platform is _NO_PLATFORM:
            state.platform = self._space.plan.linked.platform

    def _attempt(self, state: StageState, handler: Callable[[StageState, Any], None], command: ast.Command) -> None:
        try:
            handler(state, command)
        except LimitError as error:
            raise error.at(state.place) from None
        except BuildError as error:
            if state.is_guessing:
                state.read_anything()
                self._space.doubts.append(Notice(f"without the base image: {error.summary}", state.place))
            else:
                self._space.remarks.append(error.at(state.place))
            state.record_reads(None)


def _apply_config(state: StageState, head: ast.From) -> None:
    unset.reset(state, head.reset)
    if state.platform.os != "windows" and state.image.env.get("PATH") is None:
        state.set_image_variable("PATH", images.DEFAULT_PATH)
    if state.image.working_dir:
        workdir.change_to(state, state.image.working_dir)
