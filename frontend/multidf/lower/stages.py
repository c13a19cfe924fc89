"""Lowers planned stages in order, each from its base or its parent."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice
from multidf.link.nodes import Base, Node
from multidf.llb.sources import SourceOp
from multidf.lower import copy, expose, metadata, run, sbom, unset, workdir
from multidf.lower.locals import Reads
from multidf.lower.stage import SCAN_STAGE, Files, StageState, Workspace, require
from multidf.oci import image as images
from multidf.oci.platform import Platform
from multidf.syntax.instructions import Unset

_HANDLERS: dict[str, Callable[[StageState, Any], None]] = {
    "ADD": copy.copy,
    "ARG": metadata.arg,
    "CMD": metadata.launch,
    "COPY": copy.copy,
    "ENTRYPOINT": metadata.launch,
    "ENV": metadata.assign,
    "EXPOSE": expose.expose,
    "HEALTHCHECK": metadata.healthcheck,
    "LABEL": metadata.assign,
    "MAINTAINER": metadata.maintainer,
    "ONBUILD": metadata.onbuild,
    "RUN": run.run,
    "SHELL": metadata.shell,
    "STOPSIGNAL": metadata.stop_signal,
    "USER": metadata.user,
    "VOLUME": metadata.volume,
    "WORKDIR": workdir.workdir,
}
_NO_PLATFORM = Platform("", "")


class Lowering:
    def __init__(self, space: Workspace, *, tolerant: bool = False, replaced_too: bool = False) -> None:
        """`replaced_too` also goes through the stages that named contexts replace, as a full check does."""
        self._space, self._tolerant, self._replaced_too = space, tolerant, replaced_too
        self._parents: dict[Node, StageState] = {}
        # The stages that asked to be part of the SBOM.
        self.scanned: list[StageState] = []

    def run(self, nodes: list[Node], target: Node | None) -> StageState | None:
        for node in nodes:
            for outside in (node, *(edge.node for edge in node.edges())):
                if not outside.is_built and outside.base and outside not in self._space.files:
                    self._space.files[outside] = self._files_of(outside, outside.base)
        children = Counter(node.parent for node in nodes)
        result = None
        for node in nodes:
            if not node.base and node.parent not in self._parents:
                continue  # Only when tolerant: it could not be planned.
            children[node.parent] -= 1
            if node.parent:
                is_last = not children[node.parent]
                stage = self._inherit(
                    node, self._parents.pop(node.parent) if is_last else self._parents[node.parent], is_last
                )
            else:
                stage = self._start(node)
            if node.is_built or self._replaced_too:
                self._lower(stage)
            self._space.files[node] = Files(stage.root, stage.reads)
            if children[node]:
                self._parents[node] = stage
            result = stage if node is target else result
        return result

    def _files_of(self, node: Node, base: Base) -> Files:
        op = base.root and base.root.op
        if isinstance(op, SourceOp):
            try:
                require(self._space.linked, op.caps)
            except BuildError as error:
                raise error.at(node.place) from None
            if base.local_key:
                return Files(base.root, self._space.locals.named(op, base.local_key))
            if base.is_pulled:
                op.label = op.label._replace(command=node.stage.opening.text if node.stage else "", place=node.place)
        return Files(base.root, Reads())

    def _start(self, node: Node) -> StageState:
        base, space = node.base, self._space
        assert base
        files = space.files[node] if node.context else self._files_of(node, base)
        if base.image:
            image = base.image.derive()
        else:
            image = images.Image(_NO_PLATFORM) if node.context else images.scratch(space.linked.platform)
        stage = StageState(space, node, files, image, base.platform or _NO_PLATFORM)
        stage.base_image = None if node.context else base.image
        stage.process_platform, stage.has_unknown_base = base.process_platform, base.is_unknown
        if base.is_pulled and base.root:
            base.root.op.label = base.root.op.label._replace(prefix=stage.counter.advance(base.platform, {}))
        return stage

    def _inherit(self, node: Node, parent: StageState, is_last_child: bool) -> StageState:
        stage = StageState(self._space, node, Files(parent.root, parent.reads), parent.image, parent.platform)
        stage.inherit(parent, is_last_child=is_last_child)
        return stage

    def _lower(self, stage: StageState) -> None:
        try:
            _apply_config(stage)
        except BuildError as error:
            raise error.at(stage.node.place) from None
        stage.counter.add_triggers()
        for step in stage.node.steps:
            stage.step, stage.is_guessing, instruction = step, False, step.instruction
            try:
                if isinstance(instruction.command, Unset):
                    unset.unset(stage, instruction.command)
                else:
                    _HANDLERS[instruction.kind](stage, instruction.command)
            except BuildError as error:
                if stage.is_guessing:
                    self._space.doubts.append(Notice(f"without the base image: {error.summary}", instruction.place))
                elif not self._tolerant:
                    raise error.at(instruction.place) from None
        # Stock has no platform for a stage on a context without a config until that stage has been built.
        if stage.platform is _NO_PLATFORM:
            stage.platform = self._space.linked.platform
        if stage.options.sbom and sbom.wants_scan(stage, SCAN_STAGE):
            self.scanned.append(stage)


def _apply_config(stage: StageState) -> None:
    """Every stage begins by setting its config's variables again, so they follow, and beat, inherited ARGs."""
    image = stage.image
    assert stage.node.stage
    unset.reset(stage, stage.node.stage.head.reset)
    if not stage.env_follows_config:
        for entry in image.env:
            name, _, value = entry.partition("=")
            stage.set_variable(name, value)
        stage.env_follows_config = True
    if stage.platform.os != "windows" and not any(entry.partition("=")[0] == "PATH" for entry in image.env):
        stage.set_image_variable("PATH", images.DEFAULT_PATH)
    if image.working_dir:
        workdir.change_to(stage, image.working_dir)
