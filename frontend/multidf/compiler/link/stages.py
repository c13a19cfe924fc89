"""A stage with its names resolved, and the three things that a name can mean."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.oci.platform import Platform
from multidf.compiler.link.globalargs import Traced
from multidf.compiler.lint.config import Remark
from multidf.compiler.program.model import File
from multidf.compiler.request.contexts import NamedContext
from multidf.compiler.syntax.instructions import Instruction, ParsedStage, Run, Transfer
from multidf.compiler.syntax.mounts import may_bind

SCRATCH = "scratch"


class StageRef(NamedTuple):
    number: int
    # It comes later in the same file: it is reached, but cannot be built first.
    is_later: bool = False
    # Set when several files offer this name. The reference then means all of them, and they must agree.
    shared_name: str = ""


class ImageRef(NamedTuple):
    name: str
    # It is an image only because a stage never means itself.
    is_own_name: bool = False


class ContextRef(NamedTuple):
    context: NamedContext


Ref = StageRef | ImageRef | ContextRef


class Written(NamedTuple):
    """A stage as its file has it."""

    # Among all the stages of the program, and within its file.
    number: int
    position: int
    file: File
    syntax: ParsedStage

    @property
    def name(self) -> str:
        return self.syntax.head.name

    @property
    def title(self) -> str:
        return self.name or f"stage-{self.position}"

    @property
    def place(self) -> Place:
        return self.syntax.opening.place


class Head(NamedTuple):
    """A FROM line with its variables filled in."""

    base_name: str = ""
    platform: Platform | None = None
    # The global ARGs that it asks for.
    variables: Mapping[str, Traced] = {}
    base_depends_on_platform: bool = False
    # None if the line is in error.
    base: Ref | None = None
    # The named context that stands in for the whole stage.
    replacement: NamedContext | None = None
    # Errors among them count if any stage of the file is reached, as in stock. `problem` counts only if this one is.
    remarks: tuple[Remark, ...] = ()
    problem: BuildError | None = None

    @property
    def arguments(self) -> frozenset[str]:
        """The global ARGs that give it a value."""
        return frozenset(name for name, traced in self.variables.items() if traced.value is not None)


class LinkedStep(NamedTuple):
    instruction: Instruction
    # One for a COPY, and one for each mount of a RUN; None where there is no `from`.
    sources: tuple[Ref | None, ...] = ()
    is_trigger: bool = False


class LinkedStage(NamedTuple):
    written: Written
    head: Head
    steps: tuple[LinkedStep, ...]
    # For the instructions that are missing from `steps`.
    errors: tuple[BuildError, ...]
    # Each thing that the steps name, and the place of its first use. Pairs would take three times the memory.
    named: tuple[Ref, ...]
    named_at: tuple[Place, ...]
    # The first step that may read the build context.
    reads_context_at: Place | None

    @property
    def number(self) -> int:
        return self.written.number

    @property
    def sources(self) -> list[tuple[Ref, Place]]:
        return list(zip(self.named, self.named_at, strict=True))

    @property
    def is_built(self) -> bool:
        """Whether its own instructions make its files."""
        return self.head.replacement is None

    @property
    def parent(self) -> StageRef | None:
        base = self.head.base
        return base if isinstance(base, StageRef) and self.is_built else None

    def stage_edges(self) -> list[tuple[StageRef, Place]]:
        edges = [(self.parent, self.written.place)] if self.parent else []
        return edges + [(ref, place) for ref, place in self.sources if isinstance(ref, StageRef)]

    def with_steps(self, steps: Iterable[LinkedStep]) -> "LinkedStage":
        return linked_stage(self.written, self.head, tuple(steps), self.errors)


def linked_stage(
    written: Written, head: Head, steps: tuple[LinkedStep, ...], errors: tuple[BuildError, ...]
) -> LinkedStage:
    sources: dict[Ref, Place] = {}
    reads_context_at = None
    for instruction, refs, _ in steps:
        for ref in refs:
            if ref and ref not in sources:
                sources[ref] = instruction.place
        if refs and not reads_context_at and may_read_context(instruction):
            reads_context_at = instruction.place
    return LinkedStage(written, head, steps, errors, tuple(sources), tuple(sources.values()), reads_context_at)


def may_read_context(instruction: Instruction) -> bool:
    command = instruction.command
    if isinstance(command, Run):
        return any(not mount.source and may_bind(mount) for mount in command.mounts)
    return isinstance(command, Transfer) and not command.source and bool(command.paths)
