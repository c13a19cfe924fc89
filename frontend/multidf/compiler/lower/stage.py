"""What is known at one point of a stage, and what all instructions do with it. It knows no single instruction."""

from collections.abc import Mapping
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.diagnostics.suggest import closest
from multidf.base.files.context import Wanted
from multidf.base.llb.ops import Op, Output
from multidf.base.oci.image import History, Image
from multidf.base.oci.layered import Layered
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import Origin
from multidf.compiler.link.globalargs import Traced
from multidf.compiler.link.stages import LinkedStage, LinkedStep, may_read_context
from multidf.compiler.lint import rules
from multidf.compiler.lower import progress
from multidf.compiler.lower.readers import Filesystem, Read
from multidf.compiler.lower.variables import Variables
from multidf.compiler.lower.workspace import Workspace
from multidf.compiler.syntax.expand import expand, without_variables
from multidf.compiler.syntax.instructions import Instruction
from multidf.compiler.syntax.template import Style

# Declared with ARG, but never part of the environment.
SCAN_CONTEXT, SCAN_STAGE = "BUILDKIT_SBOM_SCAN_CONTEXT", "BUILDKIT_SBOM_SCAN_STAGE"
# Comparing every undefined name with every defined one would be quadratic.
_MOST_NAMES_COMPARED = 200


class Parameter(NamedTuple):
    """An ARG, secret or ssh socket of a stage, for the outline."""

    instruction: Instruction
    value: str = ""
    required: bool = False


class Interface:
    """What a stage takes from outside. It is filled in while the stage is lowered, and only read afterwards."""

    def __init__(self) -> None:
        # None for an ARG that only repeats a global one.
        self.args: dict[str, Parameter | None] = {}
        # The build-args and global ARGs that its ARG instructions take.
        self.variables: dict[str, Traced] = {}
        self.secrets: dict[str, Parameter] = {}
        self.ssh: dict[str, Parameter] = {}
        self.entitlements: set[str] = set()
        self.reads: list[Read] = []
        # The words, as written, that use a variable which only the unknown base image could define.
        self.guesses: list[str] = []


class Snapshot(NamedTuple):
    """A stage at its end, or a base as a stage starts from it. Whoever continues it makes tables of their own."""

    files: Filesystem
    image: Image
    platform: Platform
    process_platform: Platform | None
    # The config at the root of the FROM chain.
    base_image: Image | None
    has_unknown_base: bool
    # For the variables of the config.
    origins: Layered[str, Origin] | None = None
    # It stands on a declared image that is built without cache.
    is_uncached: bool = False
    has_workdir: bool = False
    variables: Variables | None = None
    # Every ARG that was declared, for the history of a RUN.
    args: Layered[str, str | None] | None = None
    scan_settings: Mapping[str, str] = {}


class StageState:
    def __init__(self, space: Workspace, stage: LinkedStage, start: Snapshot, counter: progress.Counter) -> None:
        self.space = space
        self.stage = stage
        self.options = space.options
        self.counter = counter
        self.stands_on_uncached = start.is_uncached
        self.skips_cache = start.is_uncached or space.skips_cache(stage)

        self._start = start
        self.root = start.files.root
        self.image = start.image.derive()
        self.platform = start.platform
        self.process_platform = start.process_platform
        self.has_workdir = start.has_workdir
        self.variables = Variables(start.image.env, start.variables, start.origins)
        self.args: Layered[str, str | None] = start.args.child() if start.args else Layered()
        self.scan_settings = dict(start.scan_settings)

        self.interface = Interface()
        # Where CMD, ENTRYPOINT and HEALTHCHECK were last set in this stage.
        self.set_at: dict[str, Place] = {}
        self.step = LinkedStep(stage.written.syntax.opening)
        # This step used a variable that only the unknown base image could define.
        self.is_guessing = False
        # What this step has read so far. Each is recorded once the step has its op.
        self._reads: list[Read] = []

    def snapshot(self) -> Snapshot:
        start = self._start
        return Snapshot(
            Filesystem(self.root, start.files.reading),
            self.image,
            self.platform,
            self.process_platform,
            start.base_image,
            start.has_unknown_base,
            self.variables.config_origins,
            start.is_uncached,
            self.has_workdir,
            self.variables,
            self.args,
            self.scan_settings,
        )

    @property
    def place(self) -> Place:
        return self.step.instruction.place

    @property
    def style(self) -> Style:
        return Style(self.step.instruction.escape)

    @property
    def working_dir(self) -> str:
        folder = self.image.working_dir or "/"
        return folder.replace("\\", "/") if self.platform.os == "windows" else folder

    def set_image_variable(self, name: str, value: str, origin: Origin = Origin.NONE) -> None:
        self.image.env.set(name, value)
        if "=" in name:
            # The config reads such an entry as another name, so this one lives on as an ARG does.
            self.variables.set_argument(name, value, origin)
        else:
            self.variables.set_in_config(name, value, origin)

    def unset_variables(self, names: frozenset[str]) -> None:
        self.variables.unset(names)
        self.args = self.args.without(names)
        self.image.env = self.image.env.without(names)

    def expand(self, text: str, style: Style | None = None) -> str:
        return self.trace(text, style)[0]

    def trace(self, text: str, style: Style | None = None) -> tuple[str, Origin]:
        """The word with its variables filled in, and what their values depend on."""
        style = style or self.style
        if (fixed := without_variables(text, style)) is not None:
            return fixed, Origin.NONE
        undefined: dict[str, None] = {}
        origin = Origin.NONE

        def lookup(name: str) -> str | None:
            nonlocal origin
            value = self.variables.get(name)
            if own_origin := self.variables.origin(name):
                origin |= own_origin
            if value is None and self._start.has_unknown_base:
                origin |= Origin.UNKNOWN_BASE
            if value is None and name not in self.args and name not in (SCAN_CONTEXT, SCAN_STAGE):
                undefined[name] = None
            return value

        try:
            return expand(text, style, lookup, self.space.budget), origin
        finally:
            if Origin.UNKNOWN_BASE in origin:
                self.interface.guesses.append(text)
            for name in undefined:
                self._report_undefined(name)

    def _report_undefined(self, name: str) -> None:
        if self._start.has_unknown_base:
            self.is_guessing = True
            self.space.doubts.append(Notice(f"${name} is undefined, unless the base image sets it", self.place))
            return
        known = self.variables.entries() if self.variables.size_bound() < _MOST_NAMES_COMPARED else {}
        near = closest(name, known)
        self.report(rules.UNDEFINED_VAR, name, near and f" (did you mean ${near}?)")

    def report(self, rule: rules.Rule, *values: str, place: Place | None = None) -> None:
        self.space.remarks.append(rule.at(place or self.place, *values, comments=self.step.instruction.comments))

    def record(self, *words: str, adds_layer: bool = False) -> None:
        earlier, created = self.image.history, self.space.created
        self.image.history = History(earlier, created, words, "", "buildkit.dockerfile.v0", not adds_layer)

    def next_prefix(self, platform: Platform | None) -> str:
        return self.counter.advance(platform, self.variables.get, self.step.is_trigger)

    def shown(self, text: str, style: Style, masked: Mapping[str, str] = {}) -> str:
        """An instruction as its progress name gives it."""
        if not self.space.names_steps:
            return ""
        return progress.step_name(
            text, style, lambda name: masked.get(name, self.variables.get(name)), self.space.budget
        )

    def context(self) -> Filesystem:
        return self.space.context(self.stage.written.file.source)

    def read(self, files: Filesystem, path: str, wanted: Wanted, origin: Origin) -> None:
        """`path` is what the client is asked to send, and `wanted` what the step takes of that."""
        if files.reading is None:
            return
        is_unknown = Origin.UNKNOWN_BASE in origin
        if not (is_unknown and self.is_guessing):
            files.reading.add(path)
        self._reads.append(Read(files.reading.folder, Wanted() if is_unknown else wanted, origin))

    def read_anything(self) -> None:
        """For a step that cannot be made without the base image. Nothing tells which paths it would read."""
        self.interface.guesses.append(self.step.instruction.text)
        sources = [self.space.source(ref, self.place) for ref in self.step.sources if ref]
        if may_read_context(self.step.instruction):
            sources.append(self.context())
        for files in filter(None, sources):
            self.may_read(files, Origin.UNKNOWN_BASE)

    def may_read(self, files: Filesystem, origin: Origin) -> None:
        """Records that the step could read any of the files, without asking the client for them."""
        if files.reading:
            self.interface.reads.append(Read(files.reading.folder, origin=origin))

    def record_reads(self, step: Op | None) -> None:
        if self._reads:
            self.interface.reads += (read._replace(step=step) for read in self._reads)
            self._reads = []

    def note_idle(self, path: str) -> None:
        """Stock adds some paths to the context's filter though nothing reads them."""
        if reading := self.context().reading:
            reading.add_idle(path)

    def read_own_root(self) -> None:
        """A process sees all of the folder that its stage starts from."""
        if self._start.files.reading:
            self._start.files.reading.add("/")

    def checked(self, op: Op) -> Output:
        """The op's output, provided that the daemon can run it."""
        self.space.require(op.caps | op.undeclared_caps)
        return Output(op)

    def build_on(self, root: Output) -> None:
        self.root = root
        if self._start.files.reading:
            self._start.files.reading.is_built_on = True

    def too_late(self, problem: str, number: int) -> BuildError:
        """The error for using the stage of that number, which is defined further down."""
        return BuildError(problem, self.place, self.space.plan.linked.unit.catalogue.stages[number].place)
