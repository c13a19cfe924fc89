"""One version of the files, for one platform, as a graph of comparable parts. It compares nothing."""

import os
from bisect import bisect_right
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

from multidf.compiler import remarks
from multidf.compiler.compile import Compiled, Compiler, Purpose
from multidf.compiler.variants import PLATFORM_ARGS
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.facts.needs import Goal
from multidf.link import targets
from multidf.link.linker import EPOCH, Linked
from multidf.link.stages import LinkedStage, Ref, StageRef, may_read_context
from multidf.link.units import Unit
from multidf.oci.platform import Platform
from multidf.plan.meaning import Line, Meaning
from multidf.plan.planner import Plan
from multidf.request.contexts import ClientFolder
from multidf.syntax.instructions import Arg, Env, Instruction
from multidf.tools.affected import platforms as affected_platforms
from multidf.tools.affected.platforms import PlatformUse, mentions, paths_of
from multidf.tools.affected.reads import Reading
from multidf.views.targets import agreeing_names

# Global ARGs that the target's own file decides for the whole build.
_SETTINGS = (EPOCH, "BUILDKIT_DISABLE_ONBUILD")


class Version(NamedTuple):
    compiler: Compiler
    # The real path of each folder that the client sends.
    folders: Mapping[str, str]


class Part:
    """A stage, or the result of a target. It is compared by identity."""

    def __init__(self, title: str) -> None:
        self.title = title
        # What must be equal, by the words that tell a user of it.
        self.settings: dict[str, Hashable] = {}
        self.lines: list[tuple[Instruction, Line]] = []
        self.reads: list[Reading] = []
        self.uses: list[Part] = []
        self.errors: list[BuildError] = []
        # Its instructions could not be gone through, so nothing says what it reads.
        self.is_unknown = False
        # The variables whose values come from a base image.
        self.guessed: frozenset[str] = frozenset()
        self.platform_use = PlatformUse()


def target_names(compiler: Compiler, platform: Platform | None) -> dict[str, int | None]:
    """A name that works for each image, and for each stage with its number."""
    catalogue = compiler.catalogue
    # A stage of that very name wins, but not over `NAME:`.
    names: dict[str, int | None] = {
        f"{line.name}:" if key in catalogue.by_name else line.name: None for key, line in catalogue.images.items()
    }
    agreeing = agreeing_names(compiler, platform)
    for stage in catalogue.stages:
        is_offer = stage.name in agreeing and catalogue.by_name[stage.name][stage.file.source][-1] is stage
        names.setdefault(stage.name if is_offer else targets.name_of(catalogue, stage), stage.number)
    return names


class Survey:
    """`results` has a part for each of the names."""

    def __init__(self, version: Version, platform: Platform | None, names: Collection[str]) -> None:
        self._version = version
        self._platform = platform
        self._goals: dict[Goal, Compiled] = {}
        self._stages: dict[Goal, dict[int, Part]] = {}
        self._results: dict[Goal, Part] = {}
        compiler = version.compiler
        goals = {name: compiler.goal(name, platform) for name in names}
        together = self._together([name for name, goal in goals.items() if not goal.image])
        self._add(self._compile([goal for name, goal in goals.items() if name not in together]))
        self.results = {name: self._target(name, together.get(name) or self._results[goals[name]]) for name in names}
        for name, goal in goals.items():
            if image := compiler.images(platform).by_name.get(goal.image.lower()):
                self.results[name].settings["its tags"] = frozenset(image.tags)
        self.lines_ask_platform = not PLATFORM_ARGS.isdisjoint(compiler.images(platform).asked_for)

    def _compile(self, goals: list[Goal]) -> Mapping[Goal, Compiled]:
        return self._version.compiler.compile(goals, Purpose.SURVEY).goals if goals else {}

    def _together(self, names: list[str]) -> dict[str, Part]:
        """One compile serves all the stages, unless they depend on which of them is the target."""
        catalogue = self._version.compiler.catalogue
        if len(names) < 2 or any(name in catalogue.declarations.by_name for name in _SETTINGS):
            return {}
        everything = Goal("", (), self._platform)
        goals = self._compile([everything])
        plan = goals[everything].plan
        if not plan or "TARGETSTAGE" in plan.linked.arguments.asked_for:
            return {}
        self._add(goals)
        numbers = {name: targets.find(catalogue, name).number for name in names}
        return {name: self._result(everything, plan.folded.get(number, number)) for name, number in numbers.items()}

    def _target(self, name: str, result: Part) -> Part:
        """What counts for a target, but not for those that use it."""
        part = Part(name)
        part.uses.append(result)
        entry = self._version.compiler.program.entry
        part.settings["the `# syntax=` line"] = entry and entry.parsed.syntax and entry.parsed.syntax.value
        return part

    def _add(self, goals: Mapping[Goal, Compiled]) -> None:
        for goal, compiled in goals.items():
            if goal in self._goals:
                continue
            self._goals[goal] = compiled
            plan = compiled.plan
            self._stages[goal] = {}
            if plan:
                self._add_stages(goal, compiled, plan)
            self._results[goal] = self._result(goal, plan.roots[0] if plan and plan.roots else None)

    def _result(self, goal: Goal, number: int | None) -> Part:
        part = Part(goal.image)
        said, _, plan, lowered, _ = self._goals[goal]
        if plan and goal.image:
            # A survey goes past what is wrong with an image's files.
            of_files = remarks.of_files(plan.linked.unit.program, plan.linked.unit.options)
            part.errors += (each for each in of_files if isinstance(each, BuildError))
        if not plan or number not in self._stages[goal]:
            part.errors += (each for each in said if isinstance(each, BuildError))
            return part
        unit = plan.linked.unit
        part.uses.append(stage := self._stages[goal][number])
        part.guessed, part.platform_use = stage.guessed, PlatformUse(stage.platform_use.variables)
        if unit.image:
            part.settings["its labels"] = frozenset(unit.image.labels.items())
        # These act without an ARG instruction.
        arguments = unit.options.build_args.items()
        part.settings["its build-args"] = tuple(each for each in arguments if _is_predefined(each[0]))
        for name in _SETTINGS:
            part.settings[name] = _setting(plan.linked, name)
        if lowered and number in lowered.stages and (reading := lowered.stages[number].files.reading):
            part.reads.append(self._reading(reading.folder, None))
        return part

    def _add_stages(self, goal: Goal, compiled: Compiled, plan: Plan) -> None:
        linked, lowered = plan.linked, compiled.lowered
        stages = (*plan.stages, *plan.spare)
        parts = self._stages[goal] = {stage.number: Part(_title(linked.unit, stage)) for stage in stages}
        # The stages that are used, and the files that are read, are compared in their own right.
        meaning = Meaning(linked, lambda ref: None, lambda file: None)
        doubts = {doubt.place for doubt in lowered.doubts} if lowered else set()
        of_globals = affected_platforms.of_globals(linked)
        for stage in stages:
            part = parts[stage.number]
            part.lines = list(meaning.lines(stage))
            part.errors += (each for each in (*stage.head.remarks, *stage.errors) if isinstance(each, BuildError))
            base = self._used(goal, plan, stage.parent or stage.number)
            part.uses += filter(None, [base])
            part.guessed = base.guessed if base else frozenset()
            inherited = base.platform_use if base else PlatformUse()
            part.platform_use = affected_platforms.of_stage(stage, of_globals, inherited)
            if stage.is_built:
                refs = (ref for step in stage.steps for ref in step.sources if ref)
                part.uses += filter(None, (self._used(goal, plan, ref) for ref in refs))
                self._add_reads(part, stage, compiled, doubts)
        for number, error in _errors_by_stage(compiled, linked):
            if number in parts:
                parts[number].errors.append(error)

    def _used(self, goal: Goal, plan: Plan, ref: Ref | int) -> Part | None:
        if isinstance(ref, StageRef):
            return self._stages[goal].get(ref.number)
        base = plan.bases.get(ref)
        return self._results.get(base.goal) if base and base.goal else None

    def _add_reads(self, part: Part, stage: LinkedStage, compiled: Compiled, doubts: Collection[Place | None]) -> None:
        plan, lowered = compiled.plan, compiled.lowered
        if not plan or not lowered or stage.number not in lowered.interfaces:
            part.is_unknown = True
            return
        part.reads += (self._reading(*read) for read in lowered.interfaces[stage.number].reads)
        # A stage that builds on a folder has all of it in its result.
        if stage.steps and (reading := lowered.stages[stage.number].files.reading):
            part.reads.append(self._reading(reading.folder, None))
        for instruction, _, _ in stage.steps:
            command = instruction.command
            if isinstance(command, Env | Arg):
                for name, value in command.pairs:
                    if value and "$" in value and (instruction.place in doubts or mentions(value, part.guessed)):
                        part.guessed |= {name}
            elif "$" in (words := paths_of(command)) and (instruction.place in doubts or mentions(words, part.guessed)):
                # A path that comes from a base image may be any.
                context = plan.contexts.get(stage.written.file.source)
                if context and context.client_folder and may_read_context(instruction):
                    part.reads.append(self._reading(context.client_folder, None))
                named = (read.folder for read in lowered.interfaces[stage.number].reads)
                part.reads += (self._reading(folder, None) for folder in dict.fromkeys(named))

    def _reading(self, folder: ClientFolder, path: str | None) -> Reading:
        root = self._version.folders[folder.local]
        pattern = os.path.normpath("/" + (path or "").lstrip("/"))[1:]
        return Reading(os.path.join(root, folder.path) if folder.path else root, folder.rules, pattern)


def _title(unit: Unit, stage: LinkedStage) -> str:
    if not unit.image:
        return targets.name_of(unit.catalogue, stage.written)
    return f"{unit.name}:{stage.written.name}" if stage.written.name else unit.name


def _is_predefined(name: str) -> bool:
    return name.startswith(("BUILDKIT_", "MULTIDF_")) or name.lower().endswith("_proxy")


def _setting(linked: Linked, name: str) -> Hashable:
    try:
        value = linked.setting(name)[0]
    except BuildError as error:
        return error.message
    # SOURCE_DATE_EPOCH may name a stage, whose download gives the time.
    offers = linked.unit.catalogue.offers((value or "").lower())
    meaning = Meaning(linked, lambda ref: None, lambda file: None)
    return value, tuple(line for stage in offers for _, line in meaning.lines(linked.stages[stage.number]))


def _errors_by_stage(compiled: Compiled, linked: Linked) -> Iterator[tuple[int, BuildError]]:
    """An error in an ignore file has no stage. It shows in what the stages read."""
    for error in (each for each in compiled.remarks if isinstance(each, BuildError)):
        for place in error.places:
            stages = linked.unit.catalogue.by_file.get(place.source, [])
            if count := bisect_right(stages, place.first, key=lambda stage: stage.place.first):
                yield stages[count - 1].number, error
                break
