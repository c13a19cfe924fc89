"""What the stages of one plan share while they are lowered. It knows nothing of instructions."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import Budget
from multidf.base.diagnostics.places import Notice, Place, Source
from multidf.base.files.ignore import Patterns
from multidf.base.llb import sources
from multidf.base.llb.execs import Mount
from multidf.base.llb.ops import Label, Output
from multidf.base.llb.sources import SourceOp
from multidf.compiler.link.stages import LinkedStage, Ref, StageRef
from multidf.compiler.lint.config import Remark
from multidf.compiler.lower.readers import Filesystem, FolderUse, Reader
from multidf.compiler.plan.bases import Base
from multidf.compiler.plan.planner import Plan
from multidf.compiler.request.contexts import ClientFolder


class Workspace:
    def __init__(self, plan: Plan, *, names_steps: bool) -> None:
        self.plan = plan
        self.options = plan.linked.unit.options
        # Expanding each instruction for its progress name is wasted on anything but a build.
        self.names_steps = names_steps
        self.created = plan.linked.epoch.created if plan.linked.epoch else ""
        self.budget = Budget()
        self.remarks: list[Remark] = []
        # What could not be checked because a base image is not known.
        self.doubts: list[Notice] = []
        self.stage_files: dict[int, Filesystem] = {}
        # The stages that named contexts replace. They can be used before their place in the file.
        self.replaced: set[int] = set()
        # Generated builds mount each stage the same way in all that use it. By spec, stage and escape.
        self.shared_mounts: dict[tuple[str, Ref | None, str], Mount] = {}
        self._contexts: dict[ClientFolder, FolderUse] = {}
        self._context_of_file: dict[Source, Filesystem] = {}
        self._named: list[FolderUse] = []
        self._matchers: dict[Source, Patterns] = {}
        self._matchers_by_rules: dict[tuple[str, ...], Patterns] = {}

    def context(self, file: Source) -> Filesystem:
        """The build context as this file's stages see it. All that see it alike share one op."""
        # Comparing folders goes through all their ignore rules, which is too much for every COPY.
        if file not in self._context_of_file:
            self._context_of_file[file] = self._shared_context(self.plan.contexts.get(file, Base()))
        return self._context_of_file[file]

    def _shared_context(self, base: Base) -> Filesystem:
        if not base.client_folder:
            return Filesystem(base.root)
        if base.client_folder not in self._contexts:
            self._contexts[base.client_folder] = FolderUse(self.options, base.client_folder)
        reading = self._contexts[base.client_folder]
        return Filesystem(reading.root, reading)

    def skips_cache(self, stage: LinkedStage) -> bool:
        return stage.is_built and self.options.skips_cache(self.plan.linked.unit.name, stage.written.name)

    def ignored(self, file: Source) -> Patterns:
        if file not in self._matchers:
            rules = self.plan.contexts.get(file, Base()).rules
            if rules not in self._matchers_by_rules:
                self._matchers_by_rules[rules] = Patterns(rules)
            self._matchers[file] = self._matchers_by_rules[rules]
        return self._matchers[file]

    def source(self, ref: Ref, place: Place) -> Filesystem | None:
        """None for a stage that is defined too late to be used."""
        if not isinstance(ref, StageRef):
            return self.open(self.plan.bases[ref], Label(command="", place=place))
        if ref.is_later and ref.number not in self.replaced:
            return None
        # A stage on a cycle, or one of an ambiguous name, is missing. That has been reported.
        return self.stage_files.get(ref.number, Filesystem(None))

    def open(self, base: Base, label: Label) -> Filesystem:
        """As in stock, each use of a named folder has a filter of its own. `label` is for an image that is pulled."""
        if base.client_folder:
            self._named.append(FolderUse(self.options, base.client_folder))
            return Filesystem(self._named[-1].root, self._named[-1])
        root = base.root
        if base.pulled:
            assert base.platform
            label = label._replace(name=f"FROM {base.pulled}")
            root = Output(sources.image(base.pulled, base.platform, label, self.options.resolve_mode))
        if root and isinstance(root.op, SourceOp):
            self.require(root.op.caps)
        return Filesystem(root)

    def require(self, caps: frozenset[str]) -> None:
        offered = self.plan.daemon.caps
        if offered is not None and not caps <= offered:
            missing = ", ".join(sorted(caps - offered))
            raise BuildError(f"this needs a newer BuildKit: the daemon lacks the capability {missing}")

    def readers(self) -> tuple[Reader, ...]:
        return tuple(reading.finish() for reading in (*self._contexts.values(), *self._named))
