"""Links the files for one platform. Nothing here depends on what the target reaches, or on any image."""

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice
from multidf.diagnostics.suggest import hint
from multidf.gocompat.text import boolean, quote
from multidf.gocompat.units import Instant
from multidf.link import epoch, heads, order
from multidf.link.duplicates import Duplicates
from multidf.link.facts import Facts, IgnoreNeed
from multidf.link.globalargs import GlobalArgs, predefined
from multidf.link.names import Names
from multidf.link.nodes import SCRATCH, Edge, Node, Step, may_read_context
from multidf.link.program import Program
from multidf.lint.config import Linter
from multidf.oci.platform import Platform
from multidf.request import contexts, stock
from multidf.request.options import Options
from multidf.syntax.instructions import Instruction
from multidf.syntax.parser import Dockerfile

_MOST_CANDIDATES = 30
_FOLD_ADVICE = (
    "Make them match, or rename one. If each file should keep its own, pass the build-arg MULTIDF_DUPLICATES=local"
)
_LOCAL_ADVICE = "Under MULTIDF_DUPLICATES=local such a stage can be used only within its own file: rename one of them"


class Linked:
    """May raise `Missing`. The linter then holds findings of this attempt, so each attempt starts it afresh."""

    def __init__(
        self, program: Program, options: Options, facts: Facts, platform: Platform | None, linter: Linter
    ) -> None:
        self.program, self.options, self.facts, self.linter = program, options, facts, linter
        self.requested = platform
        self.platform = platform or options.build_platform
        self.remote_context = contexts.remote_main(options, facts.inputs, facts.context_is_archive)
        self.build_args = dict(options.build_args)

        linter.findings.clear()
        program.report_findings(linter, options.check)
        program.check_parsed()
        written = [
            Node(file, index, stage, stage.opening.place)
            for file in program.files
            for index, stage in enumerate(file.stages)
        ]
        default = program.default_target()
        self._default = next((node for node in written if default and node.stage is default[1]), None)
        self.arguments = self._global_args()
        # The epoch as image history has it.
        self.created = ""
        self.epoch = self._resolve_epoch(written)
        self.notices: list[Notice] = []
        self.skips_triggers = self._skips_triggers(written)
        self._names = Names(written, options)
        self._resolve_references(written)
        self._duplicates = Duplicates(self._names.exported(), self.arguments, self.rules_of)
        self._twins: dict[Node, list[Node]] = {}
        for twin, kept in self._duplicates.folded.items():
            self._twins.setdefault(kept, []).append(twin)
        self.nodes = self._fold(written)
        order.check_cycles(self.nodes)

    def rules_of(self, file: Dockerfile) -> tuple[str, ...]:
        """The ignore rules through which this file's stages see the context."""
        if self.remote_context:
            return ()
        own = self.program.own_rules(file)
        return self.facts.rules(IgnoreNeed()) if own is None else own

    def named(self) -> dict[str, Node]:
        """The stages that can be targets."""
        return {name: nodes[0] for name, nodes in self._duplicates.variants.items() if len(nodes) == 1}

    def stage_names(self) -> list[str]:
        return list(self._duplicates.variants)

    def stands_for(self, node: Node) -> Node:
        return self._duplicates.folded.get(node, node)

    def optional_target(self) -> Node | None:
        return self.target() if self.options.target or self._default else None

    def target(self) -> Node:
        wanted = self.options.target
        if not wanted and self._default:
            return self.stands_for(self._default)
        variants = self._duplicates.variants.get(wanted.lower(), [])
        if len(variants) > 1:
            raise self._duplicates.conflict(wanted.lower(), _LOCAL_ADVICE)
        if variants:
            return variants[0]
        if wanted:
            problem = f"target stage {quote(wanted)} could not be found{hint(wanted.lower(), self.stage_names())}"
        elif self.program.chosen_count > 1:
            problem = f"a target is required, as there are {self.program.chosen_count} Dockerfiles (set --target)"
        else:
            problem = f"a target is required, as {self.program.files[0].source.path} has no stage (set --target)"
        raise BuildError(problem + ("" if wanted and len(self.program.files) == 1 else self._candidates()))

    def _candidates(self) -> str:
        used = {edge.node for node in self.nodes for edge in node.edges()}
        stages = sorted(self.named().values(), key=lambda node: node in used)
        listed = "".join(f"\n  {node.name} ({node.place})" for node in stages[:_MOST_CANDIDATES])
        more = f"\n  and {len(stages) - _MOST_CANDIDATES} more" if len(stages) > _MOST_CANDIDATES else ""
        return f". Candidates:{listed}{more}" if stages else ". Name a stage with FROM ... AS name"

    def trigger_step(self, node: Node, trigger: Instruction) -> Step:
        for twin in self._twins.get(node, ()) if node.is_built and may_read_context(trigger) else ():
            if self.rules_of(twin.file) != self.rules_of(node.file):
                cause = "an ONBUILD trigger reads the context, and the files have different ignore rules"
                message = f'duplicate stage "{node.name}" at {node.place} and {twin.place}: {cause}'
                raise BuildError(message, node.place, twin.place)
        return self._redirect(node, self._names.step(node, trigger, is_trigger=True))

    def _global_args(self) -> GlobalArgs:
        options, files = self.options, self.program.files
        target_name = options.target or (self._default.name if self._default else "")
        builtins = predefined(options.build_platform, self.platform, target_name, options.build_args)
        defaults = None
        try:
            defaults = GlobalArgs(files, {}, builtins, options.style)
        except BuildError:
            pass  # Build-args may mend it; if not, it is raised below.
        else:
            for file in files:
                heads.check_defaults(file, defaults, self.linter)
        if defaults and not any(map(defaults.is_declared, options.build_args)):
            return defaults
        return GlobalArgs(files, options.build_args, builtins, options.style)

    def _written_target(self, nodes: list[Node]) -> Node | None:
        wanted = self.options.target.lower()
        return next((node for node in reversed(nodes) if node.name == wanted), None) if wanted else self._default

    def _skips_triggers(self, nodes: list[Node]) -> bool:
        name, target = "BUILDKIT_DISABLE_ONBUILD", self._written_target(nodes)
        text = self.build_args.get(name, target and self.arguments.get(target.file, name))
        if not text or self.options.is_stock_1_26:
            return False
        if boolean(text) is None:
            self.notices.append(Notice(stock.tolerated(f"invalid {name} value {quote(text)}")))
        return bool(boolean(text))

    def _resolve_epoch(self, nodes: list[Node]) -> Instant | None:
        target = self._written_target(nodes)
        value, place = self.build_args.get(epoch.NAME), None
        if value is None and target and (declaration := self.arguments.declaration(target.file, epoch.NAME)):
            value, place = self.arguments.get(target.file, epoch.NAME) or None, declaration.instruction.place
        if value is None:
            return None
        try:
            instant = epoch.resolve(value, nodes, self.arguments, self.options, self.facts) if value else None
            self.created = instant.rfc3339() if instant else ""
        except BuildError as error:
            raise error.at(place) from None
        self.arguments.override(epoch.NAME, str(instant.seconds) if instant else None)
        if self.build_args.pop(epoch.NAME, None) and instant:
            self.build_args[epoch.NAME] = str(instant.seconds)
        return instant

    def _resolve_references(self, nodes: list[Node]) -> None:
        for node in nodes:
            heads.Head(node, self.arguments, self.linter).resolve()
            try:
                node.context = (
                    contexts.named(self.options, node.name, node.platform or self.requested) if node.name else None
                )
            except BuildError as error:
                raise error.at(node.place) from None
            node.parent = None if node.context else self._names.parent(node)
        for node in nodes:
            assert node.stage
            for instruction in node.stage.body:
                node.steps.append(self._names.step(node, instruction))
        for node in nodes:
            if not node.parent and node.base_name not in ("", SCRATCH):
                try:
                    self._names.check_image_name(node.base_name)
                except BuildError as error:
                    raise error.at(node.place) from None

    def _fold(self, nodes: list[Node]) -> list[Node]:
        duplicates = self._duplicates
        conflict = duplicates.first_conflict()
        if conflict and not self.options.local_duplicates:
            raise duplicates.conflict(conflict, _FOLD_ADVICE)
        if not conflict and not duplicates.folded:
            return nodes
        for node in nodes:
            self._check_unambiguous(node)
        kept = [node for node in nodes if node not in duplicates.folded]
        for node in kept:
            node.parent = node.parent and self.stands_for(node.parent)
            node.steps = [self._redirect(node, step) for step in node.steps]
        return kept

    def _check_unambiguous(self, node: Node) -> None:
        node.problem = node.problem or next(filter(None, (self._ambiguity(node, edge) for edge in node.edges())), None)

    def _ambiguity(self, user: Node, edge: Edge) -> BuildError | None:
        if edge.node.file is user.file or len(self._duplicates.variants[edge.node.name]) == 1:
            return None
        return self._duplicates.conflict(edge.node.name, _LOCAL_ADVICE, edge.place)

    def _redirect(self, user: Node, step: Step) -> Step:
        for edge in filter(None, step.sources) if step.is_trigger else ():
            if ambiguity := self._ambiguity(user, edge):
                raise ambiguity
        sources = tuple(edge and edge._replace(node=self.stands_for(edge.node)) for edge in step.sources)
        return step._replace(sources=sources)
