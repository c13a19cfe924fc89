"""Stages as one platform sees them, with their references resolved."""

from collections.abc import Iterator
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.llb.ops import Output
from multidf.oci.image import Image
from multidf.oci.platform import Platform
from multidf.request.contexts import NamedContext
from multidf.syntax.instructions import Copy, Instruction, Run, Stage
from multidf.syntax.mounts import may_bind
from multidf.syntax.parser import Dockerfile

SCRATCH = "scratch"


class Base(NamedTuple):
    """What a stage without a parent starts from."""

    root: Output | None
    # None when the source has no config, or it is not known.
    image: Image | None = None
    # What the stage is built for, and what its processes are marked with.
    platform: Platform | None = None
    process_platform: Platform | None = None
    # The named context, if the root is a client folder whose path filter is still open.
    local_key: str = ""
    is_unknown: bool = False
    # A FROM that is pulled counts as a step, and is checked against the platform.
    is_pulled: bool = False


class Node:
    """A stage; or, with `stage` None, an image or context that `--from` names."""

    def __init__(self, file: Dockerfile, index: int, stage: Stage | None, place: Place) -> None:
        self.file, self.index, self.stage, self.place = file, index, stage, place
        self.name = stage.head.name if stage else ""
        self.base_name = ""
        self.platform: Platform | None = None
        # The global ARGs that FROM uses.
        self.from_args: set[str] = set()
        # The named context that replaces the whole stage.
        self.context: NamedContext | None = None
        self.parent: Node | None = None
        self.steps: list[Step] = []
        # An error that counts only if the target reaches this stage.
        self.problem: BuildError | None = None
        self.base: Base | None = None
        self.triggers_added = False
        self.trigger_depth = 0
        # An image only because a stage never means itself.
        self.named_after_user = False

    @property
    def title(self) -> str:
        return self.name or (f"stage-{self.index}" if self.stage else self.base_name)

    @property
    def is_built(self) -> bool:
        """Whether its own instructions make its files."""
        return self.stage is not None and self.context is None

    def edges(self) -> Iterator["Edge"]:
        if self.parent:
            yield Edge(self.parent, self.place, False)
        for step in self.steps:
            yield from filter(None, step.sources)


class Edge(NamedTuple):
    node: Node
    place: Place
    # To a later stage of the same file: reached, but never built first.
    is_forward: bool


class Step(NamedTuple):
    instruction: Instruction
    # One for a COPY, and one for each mount of a RUN; None where there is no `from`.
    sources: tuple[Edge | None, ...]
    is_trigger: bool = False


def may_read_context(instruction: Instruction) -> bool:
    command = instruction.command
    if isinstance(command, Run):
        return any(not mount.source and may_bind(mount) for mount in command.mounts)
    return isinstance(command, Copy) and not command.source and bool(command.paths)
