"""What is known at one point of a stage, and what all instructions do with it."""

from collections.abc import Mapping
from typing import NamedTuple

from multidf import limits
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice, Place
from multidf.diagnostics.suggest import closest
from multidf.link.linker import Linked
from multidf.link.nodes import Edge, Node, Step
from multidf.lint import rules
from multidf.llb.ops import Op, Output
from multidf.lower import progress
from multidf.lower.locals import Locals, Reads
from multidf.oci.image import History, Image
from multidf.oci.platform import Platform
from multidf.request import stock
from multidf.syntax.expand import expand, is_plain
from multidf.syntax.instructions import Instruction
from multidf.syntax.template import Style

# Declared with ARG, but never part of the environment.
SCAN_CONTEXT, SCAN_STAGE = "BUILDKIT_SBOM_SCAN_CONTEXT", "BUILDKIT_SBOM_SCAN_STAGE"


class Files(NamedTuple):
    """A stage as `--from` sees it."""

    root: Output | None
    reads: Reads


class Parameter(NamedTuple):
    """An ARG, secret or ssh socket of a stage, for the outline."""

    instruction: Instruction
    value: str = ""
    required: bool = False


class Interface:
    """What a stage takes from outside."""

    def __init__(self) -> None:
        # None for an ARG that only repeats a global one.
        self.args: dict[str, Parameter | None] = {}
        self.secrets: dict[str, Parameter] = {}
        self.ssh: dict[str, Parameter] = {}


class Workspace:
    """What the stages of one build share."""

    def __init__(self, linked: Linked, *, named_steps: bool) -> None:
        self.linked, self.named_steps = linked, named_steps
        self.locals = Locals(linked)
        self.files: dict[Node, Files] = {}
        self.interfaces: dict[Node, Interface] = {}
        self.growth = limits.Allowance("the growth of all expanded values", limits.TOTAL_GROWTH)
        self.repeated = limits.Allowance("the size of the compiled build", limits.DEFINITION_BYTES)
        # What could not be checked because a base image is not known.
        self.doubts: list[Notice] = []
        self.notices: list[Notice] = []
        only = linked.nodes[0]
        self.is_one_plain_stage = len(linked.nodes) == 1 and not any(
            source or step.instruction.kind == "RUN"
            for step in only.steps
            if not step.is_trigger
            for source in step.sources
        )


class StageState:
    def __init__(self, space: Workspace, node: Node, files: Files, image: Image, platform: Platform) -> None:
        assert node.stage
        self.space, self.node, self.options = space, node, space.linked.options
        self.root, self.reads = files
        self.image, self.platform = image, platform
        # Inherited by a child stage, as the above are.
        self.base_image: Image | None = None
        self.process_platform: Platform | None = None
        self.env: dict[str, str] = {}
        self.args: dict[str, str | None] = {}
        self.scan_settings: dict[str, str] = {}
        self.has_workdir = self.has_unknown_base = False

        self.title = "" if space.is_one_plain_stage else node.title
        self.style = self.options.style(node.file.escape)
        self.skips_cache = not node.context and self.options.skips_cache(node.name)
        self.counter = progress.Counter(node, self.title, self.options.multi_platform)
        self.interface = space.interfaces[node] = Interface()
        # Where CMD, ENTRYPOINT and HEALTHCHECK were last set in this stage.
        self.set_at: dict[str, Place] = {}
        self.step = Step(node.stage.opening, ())
        # This step used a variable that only the unknown base image could define.
        self.is_guessing = False
        self._env_positions: dict[str, int] | None = None
        # Whether the process's variables already end with the config's, in the config's order.
        self.env_follows_config = False

    def inherit(self, parent: "StageState", *, is_last_child: bool) -> None:
        """The last child takes its parent's tables instead of copying them, so a long chain stays linear."""
        self.base_image, self.process_platform = parent.base_image, parent.process_platform
        self.has_workdir, self.has_unknown_base = parent.has_workdir, parent.has_unknown_base
        self.env_follows_config, self.scan_settings = parent.env_follows_config, parent.scan_settings.copy()
        if is_last_child:
            self.env, self.args, self._env_positions = parent.env, parent.args, parent._env_positions
            self.image.on_build = []
        else:
            self.env, self.args, self.image = parent.env.copy(), parent.args.copy(), parent.image.derive()

    @property
    def place(self) -> Place:
        return self.step.instruction.place

    @property
    def working_dir(self) -> str:
        folder = self.image.working_dir or "/"
        return folder.replace("\\", "/") if self.platform.os == "windows" else folder

    def set_variable(self, name: str, value: str) -> None:
        """In a process a redefined name moves to the end."""
        self.env.pop(name, None)
        self.env[name] = value
        self.env_follows_config = False

    def set_image_variable(self, name: str, value: str) -> None:
        """In the image config it keeps its place."""
        entries, followed = self.image.env, self.env_follows_config
        self.set_variable(name, value)
        if self._env_positions is None:
            self._env_positions = {entries[n].partition("=")[0]: n for n in reversed(range(len(entries)))}
        position = self._env_positions.setdefault(name, len(entries)) if "=" not in name else len(entries)
        self.env_follows_config = followed and position == len(entries) and "=" not in name
        entries[position : position + 1] = [f"{name}={value}"]

    def unset_variables(self, names: set[str]) -> None:
        for name in names:
            self.env.pop(name, None)
            self.args.pop(name, None)
        self.image.env = [entry for entry in self.image.env if entry.partition("=")[0] not in names]
        self._env_positions = None

    def expand(self, text: str, style: Style | None = None) -> str:
        style = style or self.style
        if is_plain(text, style):
            return text
        unset: dict[str, None] = {}

        def lookup(name: str) -> str | None:
            if name not in self.env and name not in self.args and name not in (SCAN_CONTEXT, SCAN_STAGE):
                unset[name] = None
            return self.env.get(name)

        try:
            expanded = expand(text, style, lookup)
        finally:
            for name in unset:
                self._report_undefined(name)
        self.space.growth.spend(len(expanded) - len(text))
        return expanded

    def _report_undefined(self, name: str) -> None:
        if self.has_unknown_base:
            self.is_guessing = True
            self.space.doubts.append(Notice(f"${name} is undefined, unless the base image sets it", self.place))
        else:
            # Searching every name for every finding would be quadratic.
            match = closest(name, self.env) if len(self.env) < 1000 else ""
            self.report(rules.UNDEFINED_VAR, name, match and f" (did you mean ${match}?)")

    def report(self, rule: rules.Rule, *values: str, place: Place | None = None, is_new: bool = False) -> None:
        finding = rule.at(place or self.place, *values, comments=self.step.instruction.comments)
        self.space.linked.linter.report(finding._replace(is_new=is_new))

    def tolerate(self, problem: str) -> None:
        """Warn of what only stock 1.26 accepts, unless that is the release asked for."""
        if not self.options.is_stock_1_26:
            self.space.notices.append(Notice(stock.tolerated(problem), self.place))

    def record(self, *words: str, adds_layer: bool = False) -> None:
        image = self.image
        image.history = History(
            image.history, self.space.linked.created, words, "", "buildkit.dockerfile.v0", not adds_layer
        )

    def next_prefix(self, platform: Platform | None) -> str:
        return self.counter.advance(platform, self.env, self.step.is_trigger)

    def shown(self, text: str, style: Style, masked: Mapping[str, str] | None = None) -> str:
        """An instruction as its progress name gives it."""
        if not self.space.named_steps:
            return ""
        name = progress.step_name(text, style, {**self.env, **masked} if masked else self.env)
        self.space.growth.spend(len(name) - len(text))
        return name

    def source(self, edge: Edge) -> Files | None:
        """None for a stage that is defined too late to be used."""
        return None if edge.is_forward and edge.node.is_built else self.space.files.get(edge.node)

    def read(self, reads: Reads, path: str) -> None:
        if not self.is_guessing:
            reads.add(path)

    def checked(self, op: Op) -> Output:
        """The op's output, provided that the daemon can run it."""
        require(self.space.linked, op.caps | op.undeclared_caps)
        return Output(op)

    def build_on(self, root: Output) -> None:
        self.root, self.reads.is_built_on = root, True


def require(linked: Linked, caps: frozenset[str]) -> None:
    if linked.facts.caps is not None and (missing := caps - linked.facts.caps):
        raise BuildError(f"this needs a newer BuildKit: the daemon lacks the capability {', '.join(sorted(missing))}")
