"""One platform's way from parsed files to ops and an image config."""

from functools import cached_property
from typing import NamedTuple

from multidf.diagnostics.places import Notice
from multidf.gocompat.units import Instant
from multidf.link.facts import Facts, all_of
from multidf.link.linker import Linked
from multidf.link.nodes import Node
from multidf.link.plan import Planner
from multidf.link.program import Program
from multidf.lint.config import Linter
from multidf.llb.ops import Output
from multidf.lower import sbom, share
from multidf.lower.locals import EVERYTHING, TransferKey
from multidf.lower.stage import SCAN_CONTEXT, StageState, Workspace
from multidf.lower.stages import Lowering
from multidf.oci import platform as platforms
from multidf.oci.image import Image
from multidf.oci.platform import Platform
from multidf.request.options import Options


class Build(NamedTuple):
    # The platform under which the result is listed.
    platform: Platform
    root: Output | None
    image: Image
    base_image: Image | None
    epoch: Instant | None
    sbom: Output | None
    notices: list[Notice]


class Compiler:
    """Each method may raise `Missing`, and can then be called again: nothing is lowered until all is known."""

    def __init__(self, program: Program, options: Options, facts: Facts, platform: Platform | None) -> None:
        self.program, self._options, self._facts, self._platform = program, options, facts, platform
        self.linter = program.linter(options.check)
        self._wants_sbom = options.sbom is not None and options.request is None

    @cached_property
    def linked(self) -> Linked:
        return Linked(self.program, self._options, self._facts, self._platform, self.linter)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.linked)

    @cached_property
    def _shared(self) -> dict[TransferKey, set[str]] | None:
        return share.shared_paths(self.linked) if self._options.share else None

    def reach(self, *, everything: bool = False) -> list[Node]:
        """The stages that the target needs; or, with `everything` and no target, all of them."""
        linked = self.linked
        if self._options.target or not everything:
            return self._planner.reach([linked.target()])
        if len(self.program.files) > 1 or not self.program.default_target():
            return self._planner.reach(linked.nodes)
        # For one file, stock runs only the triggers that its last stage reaches.
        self._planner.reach([linked.target()])
        return self._planner.reach(linked.nodes, with_triggers=False)

    def overview(self) -> list[Node]:
        """The target's stages, or all of them, with every edge that triggers add."""
        return self._planner.reach([self.linked.target()] if self._options.target else self.linked.nodes)

    def check(self, *, everything: bool) -> Workspace:
        """Lower the stages only for what that tells: findings, errors, and each stage's interface."""
        nodes = self.reach(everything=everything)
        space = Workspace(self.linked, named_steps=False)
        Lowering(space, replaced_too=everything and not self._options.target).run(nodes, None)
        self.linter.enforce()
        return space

    def _prepare_scan(self) -> None:
        if not self._wants_sbom:
            return
        if any(SCAN_CONTEXT.encode() in file.source.data for file in self.program.files):
            self.linked.rules_of(self.linked.target().file)
        sbom.scanner(self.linked)

    @cached_property
    def build(self) -> Build:
        linked, nodes = self.linked, list[Node]()
        all_of([lambda: nodes.extend(self.reach()), lambda: self._shared, self._prepare_scan])
        space = Workspace(linked, named_steps=True)
        lowering = Lowering(space)
        target = lowering.run(nodes, linked.target())
        assert target
        self.linter.enforce()
        target.reads.paths.add(EVERYTHING)
        listed = (self._platform or platforms.host()).normalized()
        scan = sbom.scan(target, lowering.scanned, str(listed)) if self._wants_sbom else None
        # A scan sees all that was transferred, so sharing would change it.
        scans_locals = scan and (lowering.scanned or sbom.wants_scan(target, SCAN_CONTEXT))
        space.locals.apply_filters(None if scans_locals else self._shared)
        image = self._final_image(target)
        return Build(listed, target.root, image, target.base_image, linked.epoch, scan, linked.notices + space.notices)

    def _final_image(self, target: StageState) -> Image:
        image, wanted = target.image, self._platform
        image.labels |= self._options.labels
        if wanted:
            own = image.platform
            inherited = own if own.same_machine(wanted) else wanted
            image.platform = wanted._replace(
                variant=wanted.variant or inherited.variant,
                os_version=wanted.os_version or inherited.os_version,
                os_features=wanted.os_features or own.os_features,
            )
        image.platform = image.platform.normalized()
        return image


def for_each_platform(program: Program, options: Options, facts: Facts) -> list[Compiler]:
    wanted: list[Platform | None] = [*options.platforms] or [None]
    compilers = [Compiler(program, options, facts, platform) for platform in wanted]
    # As in stock, only the first platform is linted.
    for compiler in compilers[1:]:
        compiler.linter = Linter({})
    return compilers
