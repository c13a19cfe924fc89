"""What each reached stage reads and uses, as the compiler found it. Tools read this, and never an instruction.

A *goal* is one target of one image, compiled for one platform. A stage that several goals reach has a record for each.
"""

from collections.abc import Hashable, Mapping, Set
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.llb import graph
from multidf.base.llb.ops import Op, Output
from multidf.base.llb.sources import SourceOp
from multidf.base.oci.image import Image
from multidf.compiler.facts.needs import Goal
from multidf.compiler.link.linker import Epoch
from multidf.compiler.lower.readers import Read
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.request.contexts import ClientFolder


class Stage(NamedTuple):
    """Another stage of the same goal."""

    number: int
    # It stands further down in the same file, so it is not built first.
    is_later: bool = False


class Pulled(NamedTuple):
    # With its variables filled in, but not normalised.
    reference: str


class Context(NamedTuple):
    """A named context that is no declared image."""

    name: str
    value: str


class DeclaredImage(NamedTuple):
    goal: Goal
    # The name of the context with which stock would have to be given this image.
    key: str


Used = Stage | Pulled | Context | DeclaredImage


class Use(NamedTuple):
    used: Used
    # FROM, COPY or RUN, after `ONBUILD ` for a trigger.
    kind: str
    place: Place


class Step(NamedTuple):
    """One instruction or trigger. Two steps do the same if `written` and `resolved` are equal."""

    place: Place
    text: str
    # What it says, without comments and spelling.
    written: Hashable
    # What its references and global ARGs stand for.
    resolved: Hashable


class PlatformUse(NamedTuple):
    """How a stage would differ on another platform."""

    # Its FROM may name something else there.
    chooses_base: bool = False
    # The expressions that depend on the platform. Two versions with the same value here, and the same steps on one
    # platform, have the same steps on every platform.
    expressions: Hashable = None


class StageInputs(NamedTuple):
    number: int
    # Empty if it has none. `title` is then `stage-N`.
    name: str
    title: str
    # Its FROM line, and the Dockerfile that has the stage.
    place: Place
    file: str
    # What it starts from. None for scratch, and if its FROM line is in error.
    base: Use | None
    # What its steps copy from or mount.
    sources: tuple[Use, ...]
    reads: tuple[Read, ...]
    # Its files. None if it has none, or was not lowered.
    root: Output | None
    # The client's folder that its files are, or are built on.
    own_folder: ClientFolder | None
    # Its build context. None if that is no folder of the client's, or if its ignore rules were never needed.
    context: ClientFolder | None
    steps: tuple[Step, ...]
    # The global ARGs and build-args that it used, each with its value. None means that it had none.
    variables: Mapping[str, str | None]
    # Those of them that its FROM line uses.
    from_variables: frozenset[str]
    # The predefined ARGs on which those values depend.
    predefined: frozenset[str]
    platform_use: PlatformUse
    # The ids of its secrets and ssh sockets, and the entitlements that it needs.
    secrets: frozenset[str]
    ssh: frozenset[str]
    entitlements: frozenset[str]
    errors: tuple[BuildError, ...]
    # The words, as written, that use a variable which only an unknown base image could define.
    guesses: tuple[str, ...]
    # Its base image was not looked up, so that image's ENV and ONBUILD triggers are unknown.
    has_unknown_base: bool
    # False if an error kept its steps from being gone through. Nothing then says what it reads.
    is_complete: bool

    def uses(self) -> list[Use]:
        return [self.base, *self.sources] if self.base else list(self.sources)


class GoalInputs(NamedTuple):
    goal: Goal
    # None for the stages of the entry file and its linked files.
    image: ImageSpec | None
    # By number, each after those that it uses.
    stages: Mapping[int, StageInputs]
    # The number of the stage that is the result. None if there is no such stage.
    result: int | None
    # For each duplicate stage that was folded into an equal one, the number of that one.
    folded: Mapping[int, int]
    # What acts on the whole goal without an instruction, by the words that name it to a user.
    settings: Mapping[str, Hashable]
    # The errors that belong to no one stage.
    errors: tuple[BuildError, ...]
    # The predefined ARGs on which the settings and the `# image=` lines depend.
    predefined: frozenset[str] = frozenset()
    # The result's files and final config.
    root: Output | None = None
    config: Image | None = None
    epoch: Epoch | None = None
    # The client's folder that each of these ops stands for, and whether a stage builds on it.
    folders: Mapping[Op, tuple[ClientFolder, bool]] = {}
    # What its Dockerfile's `# syntax=` line names.
    frontend: str = ""
    # Why the stock frontend cannot build it, if it cannot.
    beyond_stock: BuildError | None = None
    # The `--target` with which stock builds it.
    target_name: str | None = None
    # The URLs of the libraries that its files can use.
    libraries: tuple[str, ...] = ()

    @staticmethod
    def empty(goal: Goal, errors: tuple[BuildError, ...] = ()) -> "GoalInputs":
        return GoalInputs(goal, None, {}, None, {}, {}, errors)

    def depends_on(self, names: Set[str]) -> bool:
        """Whether anything in it depends on one of these predefined ARGs."""
        stages = (stage.predefined for stage in self.stages.values())
        return not all(map(names.isdisjoint, (self.predefined, *stages)))

    def images_used(self) -> list[DeclaredImage]:
        uses = (use.used for stage in self.stages.values() for use in stage.uses())
        return list(dict.fromkeys(used for used in uses if isinstance(used, DeclaredImage)))

    def fetches(self) -> list[SourceOp]:
        """The ops that bring in a git repository or a download."""
        ops = (op for op in graph.walk(self.root) if isinstance(op, SourceOp))
        return [op for op in ops if op.identifier.startswith(("git://", "http://", "https://"))]

    def parent(self) -> Goal | None:
        """The declared image whose layers the result starts with."""
        used: Used | None = None if self.result is None else Stage(self.result)
        for _ in self.stages:
            if isinstance(used, Stage) and used.number in self.stages:
                base = self.stages[used.number].base
                used = base.used if base else None
        return used.goal if isinstance(used, DeclaredImage) else None


# Each goal comes after the images that it uses.
Inputs = Mapping[Goal, GoalInputs]
