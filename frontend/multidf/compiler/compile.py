"""The phases in order, one call each. The frontend, the command and the nested step all compile through here.

It knows nothing of the daemon or the disk: whatever it lacks comes through `Knowledge`.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import NamedTuple, TypeVar

from multidf.compiler import remarks as judged
from multidf.compiler.schedule import Job, Schedule
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Source
from multidf.facts.knowledge import Knowledge
from multidf.facts.needs import Built, Facts, FolderNeed, Goal, Needs, ProgramNeed
from multidf.link import images, linker, targets
from multidf.link.catalogue import Catalogue
from multidf.link.globalargs import GlobalArgs, predefined
from multidf.link.images import Images
from multidf.link.linker import Aim, Linked
from multidf.link.stages import StageRef
from multidf.link.units import Unit
from multidf.lint.config import Remark
from multidf.lower import result
from multidf.lower.stages import Depth, Lowered, lower
from multidf.oci.image import Image
from multidf.oci.platform import Platform
from multidf.plan import duplicates, epoch
from multidf.plan.planner import Plan, Scope, plan
from multidf.program.load import ImageFile
from multidf.program.model import Folder, Program
from multidf.request.options import Options

T = TypeVar("T")
# TARGETSTAGE when several targets are compiled together. Whatever it shows up in differs from one to the next.
ANY_TARGET = "\x01"


class Purpose(Enum):
    BUILD = "stops at the first error"
    CHECK = "goes on, to find every error and finding"
    OVERVIEW = "wants the stages and their edges, and no op"
    SURVEY = "wants what the stages read and make, whatever errors they have"


class Compiled(NamedTuple):
    """One goal. What a phase did not get to is None."""

    remarks: tuple[Remark, ...]
    # The files whose `check=error=true` counts.
    strict_files: frozenset[Source] = frozenset()
    plan: Plan | None = None
    lowered: Lowered | None = None
    # The final config of the first target.
    image: Image | None = None


class Outcome(NamedTuple):
    # Each goal comes after the images that it uses.
    goals: Mapping[Goal, Compiled]
    remarks: judged.Remarks

    def plans(self) -> list[Plan]:
        return [each.plan for each in self.goals.values() if each.plan]


class Compiler:
    """`folder` is the main program's context, if that is not the whole build context."""

    def __init__(self, program: Program, options: Options, knowledge: Knowledge, folder: Folder | None = None) -> None:
        self.program = program
        self.options = options
        self.knowledge = knowledge
        self.catalogue = Catalogue(program)
        self._folder = folder
        self._catalogues: dict[ImageFile, Catalogue] = {}
        self._images: dict[Platform | None, Images] = {}

    def goal(self, target: str, platform: Platform | None) -> Goal:
        image, within = targets.select(self.catalogue, target)
        return Goal(image, (within,), platform)

    def goals_for_everything(self, platform: Platform | None) -> list[Goal]:
        return [Goal(name, (), platform) for name in ("", *(line.name for line in self.program.images))]

    def images(self, platform: Platform | None) -> Images:
        if platform not in self._images:
            options = self.options
            builtins = predefined(options.build_platform, platform or options.build_platform, "", options.build_args)
            arguments = GlobalArgs(self.catalogue.declarations, options, options.build_args, builtins)
            self._images[platform] = images.declare(self.program, arguments, options.build_args)
        return self._images[platform]

    def compile(self, goals: Sequence[Goal], purpose: Purpose, knowledge: Knowledge | None = None) -> Outcome:
        remarks = judged.Remarks()
        remarks.add([*self.options.notices, *judged.of_files(self.program, self.options)])
        remarks.add(remark for goal in goals[:1] for remark in self.images(goal.platform).remarks)
        compiled: dict[Goal, Compiled] = {}
        stops_early = purpose in (Purpose.BUILD, Purpose.OVERVIEW)
        if stops_early and remarks.errors():
            return Outcome(compiled, remarks)
        roots = frozenset(goals)
        schedule = Schedule(knowledge or self.knowledge, partial(self._compile_goal, roots, purpose))
        for goal, each in schedule.run(goals):
            compiled[goal] = each
            # As in stock, only the first platform is linted.
            is_linted = goal.platform == goals[0].platform or goal not in roots
            remarks.add(each.remarks if is_linted else judged.without_findings(each.remarks))
            if stops_early and judged.has_error(each.remarks):
                break
        if purpose is not Purpose.OVERVIEW:
            remarks.enforce(frozenset().union(*(each.strict_files for each in compiled.values())))
        return Outcome(compiled, remarks)

    def _compile_goal(self, roots: frozenset[Goal], purpose: Purpose, goal: Goal, facts: Facts) -> Job[Compiled]:
        said: list[Remark] = []
        try:
            compiled = yield from self._phases(goal, goal in roots, purpose, facts, said)
        except BuildError as error:
            compiled = Compiled((*said, error))
        if not (compiled.plan and compiled.lowered and compiled.image):
            return compiled, Built(None, None, True)
        end = compiled.lowered.stages[compiled.plan.roots[0]]
        return compiled, Built(end.files.root, compiled.image, end.has_unknown_base)

    def _phases(
        self, goal: Goal, is_root: bool, purpose: Purpose, facts: Facts, said: list[Remark]
    ) -> Generator[Needs, None, Compiled]:
        """`said` keeps the remarks so far, in case a phase raises."""
        is_survey = purpose is Purpose.SURVEY
        unit = yield from _once_known(partial(self._unit, goal), facts)
        if unit.image and not is_survey:
            said += (*unit.images.remarks, *judged.of_files(unit.program, unit.options))
            if judged.has_error(said) and purpose is not Purpose.CHECK:
                return Compiled(tuple(said))
        aim, scope, lost = _aim(unit, goal, purpose)
        linked = linker.link(unit, aim)
        if resolved := (yield from _once_known(partial(epoch.resolve, linked), facts)):
            linked = linker.link(unit, aim, resolved)
        twins = None if is_survey else (yield from _once_known(partial(duplicates.compare, linked), facts))
        is_scanned = is_root and purpose is Purpose.BUILD and bool(unit.options.sbom) and not unit.options.request
        planned = yield from _once_known(partial(plan, linked, scope._replace(is_scanned=is_scanned), twins), facts)

        reached = _reached_files(linked, planned, goal)
        if twins:
            said += judged.of_reached(linker.review(linked), reached)
            said += filter(None, [duplicates.clash(linked, twins)])
        said += (*lost, *planned.remarks)
        lowered = image = None
        is_hopeless = purpose in (Purpose.BUILD, Purpose.OVERVIEW) and judged.has_error(said)
        if not is_hopeless and not (is_root and purpose is Purpose.OVERVIEW and not unit.image):
            lowered = lower(planned, _depth(goal, purpose))
            image = result.config(planned, lowered, self.options.labels if is_root else {})
            said += () if purpose is Purpose.OVERVIEW else lowered.remarks
        if is_survey:
            return Compiled(tuple(said), frozenset(), planned, lowered, image)
        return Compiled(judged.that_count(said, unit), judged.strict_among(reached, unit), planned, lowered, image)

    def _unit(self, goal: Goal, facts: Facts) -> Unit | Needs:
        declared = self.images(goal.platform)
        if not goal.image:
            return Unit(self.catalogue, self.options, declared, folder=self._folder)
        image = declared.by_name[goal.image.lower()]
        if image.problem:
            raise image.problem
        file = ImageFile(image.file, image.context)
        try:
            folder = facts.folder(FolderNeed(image.context))
            program = facts.program(ProgramNeed(file))
        except BuildError as error:
            raise (error if error.places else error.within(f"image {image.name}").at(image.place)) from None
        if isinstance(folder, Needs) or isinstance(program, Needs):
            return Needs({FolderNeed(image.context): None, ProgramNeed(file): None})
        if file not in self._catalogues:
            self._catalogues[file] = Catalogue(program)
        return Unit(self._catalogues[file], self.options.with_build_args(image.build_args), declared, image, folder)


def _once_known(phase: Callable[[Facts], T | Needs], facts: Facts) -> Generator[Needs, None, T]:
    while isinstance(outcome := phase(facts), Needs):
        yield outcome
    return outcome


def _aim(unit: Unit, goal: Goal, purpose: Purpose) -> tuple[Aim, Scope, list[BuildError]]:
    """What to link for, what to reach, and the errors for targets that do not exist."""
    catalogue = unit.catalogue
    own_target = unit.image.target if unit.image else ""
    names = [name or own_target for name in goal.targets or ("",)]
    roots, lost = [], []
    for name in names:
        try:
            roots.append(targets.find(catalogue, name))
        except BuildError as error:
            # A view of everything needs no target, and a program without stages is reported as such.
            if (goal.targets or name) and (catalogue.stages or unit.program.images):
                lost.append(error.at(unit.image.place if unit.image else None))
    stage = catalogue.stages[roots[0].number] if roots else None
    if len(names) > 1 or (not goal.targets and purpose is Purpose.SURVEY):
        stage_name = ANY_TARGET
    elif stage and stage.name != names[0].lower():
        stage_name = stage.name
    else:
        stage_name = names[0]
    twins = tuple(catalogue.offers(roots[0].shared_name)) if roots else ()
    aim = Aim(goal.platform, stage, stage_name, twins)
    if goal.targets:
        return aim, Scope(roots), lost
    everything = [StageRef(each.number) for each in catalogue.stages]
    if purpose is Purpose.CHECK and len(unit.program.files) == 1 and roots:
        return aim, Scope(roots, idle=everything), lost
    return aim, Scope([*(StageRef(each.number) for each in roots), *everything]), lost


def _reached_files(linked: Linked, planned: Plan, goal: Goal) -> set[Source]:
    files = linked.unit.program.files
    return {file.source for file in files} if not goal.targets or len(files) == 1 else planned.files()


def _depth(goal: Goal, purpose: Purpose) -> Depth:
    if purpose is Purpose.BUILD:
        return Depth.BUILD
    return Depth.FULL_CHECK if purpose is Purpose.CHECK and not goal.targets else Depth.ANALYSIS
