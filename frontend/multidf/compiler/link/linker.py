"""Links one unit for one platform. Nothing here depends on what the target reaches, or on any image."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import Budget
from multidf.base.diagnostics.places import Place, Source
from multidf.base.gocompat.text import boolean, quote
from multidf.base.gocompat.units import Instant
from multidf.base.oci.platform import Platform
from multidf.compiler.link import heads, order
from multidf.compiler.link.globalargs import GlobalArgs, predefined
from multidf.compiler.link.names import Names
from multidf.compiler.link.stages import LinkedStage, StageRef, Written, linked_stage
from multidf.compiler.link.units import Unit
from multidf.compiler.lint.config import Remark

EPOCH = "SOURCE_DATE_EPOCH"
NO_TRIGGERS = "BUILDKIT_DISABLE_ONBUILD"


class Aim(NamedTuple):
    """What linking has to know of the request."""

    # None if the client named no platform.
    platform: Platform | None
    # The stage whose file decides the settings that a global ARG can give, and the value of TARGETSTAGE.
    stage: Written | None
    stage_name: str
    # Where several files offer the target, all of their stages. No one of those files may decide a setting alone.
    twins: tuple[Written, ...] = ()


class Epoch(NamedTuple):
    """SOURCE_DATE_EPOCH, once it is resolved. Without a time, the ARG is unset."""

    instant: Instant | None
    # The same as image history has it.
    created: str = ""
    # The git repository or the download that gives the time, by its identifier and attributes in LLB.
    source: tuple[str, tuple[tuple[str, str], ...]] | None = None


class Linked(NamedTuple):
    unit: Unit
    aim: Aim
    names: Names
    arguments: GlobalArgs
    build_args: Mapping[str, str]
    epoch: Epoch | None
    # By number. Each is linked when it is first asked for, so that a survey of one target costs only what it reaches.
    stages: Mapping[int, LinkedStage]

    @property
    def platform(self) -> Platform:
        return self.aim.platform or self.unit.options.build_platform

    def all_stages(self) -> list[LinkedStage]:
        return [self.stages[stage.number] for stage in self.unit.catalogue.stages]

    def setting(self, name: str) -> tuple[str | None, Place | None]:
        """A build-arg, or else the global ARG as the target's file sees it, unless that is empty."""
        if name in self.build_args:
            return self.build_args[name], None
        if not self.aim.stage:
            return None, None
        value, place = self._setting_in(self.aim.stage.file.source, name)
        for twin in self.aim.twins:
            other, other_place = self._setting_in(twin.file.source, name)
            if other != value:
                problem = f"the files that have the target {twin.name} disagree on the default of ARG {name}"
                advice = "Pass it as a build-arg, or name the target as `path:name`"
                message = f"{problem}, at {place} and {other_place}. {advice}"
                raise BuildError(message, *filter(None, (place, other_place)))
        return value, place

    def _setting_in(self, file: Source, name: str) -> tuple[str | None, Place | None]:
        declaration = self.arguments.declaration(file, name)
        if not declaration:
            return None, None
        place = declaration.instruction.place
        try:
            return self.arguments.get(file, name) or None, place
        except BuildError as error:
            raise error.at(place) from None


class _OnDemand(dict[int, LinkedStage]):
    def __init__(self, make: Callable[[int], LinkedStage]) -> None:
        self._make = make

    def __missing__(self, number: int) -> LinkedStage:
        self[number] = self._make(number)
        return self[number]


def link(unit: Unit, aim: Aim, epoch: Epoch | None = None) -> Linked:
    options = unit.options
    platform = aim.platform or options.build_platform
    build_args = dict(options.build_args)
    overrides: dict[str, str | None] = {}
    if epoch:
        overrides[EPOCH] = str(epoch.instant.seconds) if epoch.instant else None
        if build_args.pop(EPOCH, None) and epoch.instant:
            build_args[EPOCH] = str(epoch.instant.seconds)
    builtins = predefined(options.build_platform, platform, aim.stage_name, options.build_args)
    arguments = GlobalArgs(unit.catalogue.declarations, options.build_args, builtins, overrides)
    names = Names(unit, platform)
    budget = Budget()

    def link_stage(number: int) -> LinkedStage:
        written = unit.catalogue.stages[number]
        head = heads.HeadReader(written, arguments, budget).read(names, aim.platform)
        steps, errors = [], []
        for instruction in written.syntax.body:
            try:
                steps.append(names.step(written, instruction))
            except BuildError as error:
                errors.append(error)
        return linked_stage(written, head, tuple(steps), tuple(errors))

    return Linked(unit, aim, names, arguments, build_args, epoch, _OnDemand(link_stage))


def skips_triggers(linked: Linked) -> tuple[bool, list[BuildError]]:
    text, place = linked.setting(NO_TRIGGERS)
    if text and boolean(text) is None:
        cause = f"strconv.ParseBool: parsing {quote(text)}: invalid syntax"
        return False, [BuildError(f"invalid {NO_TRIGGERS} value {quote(text)}: {cause}").at(place)]
    return bool(text and boolean(text)), []


class Scoped(NamedTuple):
    """A remark on the files as they are linked. An error counts only if the file, where one is named, is reached."""

    remark: Remark
    file: Source | None


def review(linked: Linked) -> Iterator[Scoped]:
    """Everything that can be said without looking at an image, in the order in which stock would say it."""
    unit = linked.unit
    defaults = GlobalArgs(unit.catalogue.declarations, {}, linked.arguments.builtins)
    budget = Budget()
    for file in unit.program.files:
        for finding in heads.findings_without_build_args(file, defaults, budget):
            yield Scoped(finding, file.source)
    for file in unit.program.files:
        yield from (Scoped(error, file.source) for error in linked.arguments.errors_in(file.source))
    stages = linked.all_stages()
    for stage in stages:
        yield from (Scoped(remark, stage.written.file.source) for remark in stage.head.remarks)
    for stage in stages:
        yield from (Scoped(error, stage.written.file.source) for error in stage.errors)
    yield from _cycles(stages)


def _cycles(stages: list[LinkedStage]) -> Iterator[Scoped]:
    """A cycle through several files is an error even if the target does not reach it."""

    def built_first(number: int) -> list[tuple[int, Place]]:
        return [(ref.number, place) for ref, place in stages[number].stage_edges() if not ref.is_later]

    def within_file(number: int) -> list[tuple[int, Place]]:
        """Stock counts later stages too, but not FROM."""
        edges = ((ref.number, place) for ref, place in stages[number].sources if isinstance(ref, StageRef))
        return [(used, place) for used, place in edges if stages[used].written.file is stages[number].written.file]

    # Every cycle has an edge that does not lead to a lower number.
    starts = [stage.number for stage in stages if any(ref.number >= stage.number for ref, _ in stage.stage_edges())]
    cycles = order.dependencies_first(range(len(stages)), built_first)[1] if starts else []
    # Only an edge to a later stage can close a cycle that the first walk did not see.
    if not cycles and any(ref.is_later for number in starts for ref, _ in stages[number].stage_edges()):
        cycles = order.dependencies_first(starts, within_file)[1]
    for cycle in cycles:
        files = {edge.place.outermost.source for edge in cycle}
        error = order.explain(cycle, lambda number: stages[number].written.title)
        yield Scoped(error, files.pop() if len(files) == 1 else None)
