"""Gathers what linking, planning and lowering found into the record. It resolves nothing itself."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.oci import reference
from multidf.base.oci.image import Image
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import record, stock
from multidf.compiler.inputs.record import GoalInputs, PlatformUse, StageInputs, Use, Used
from multidf.compiler.link.globalargs import PLATFORM_ARGS, Traced
from multidf.compiler.link.linker import EPOCH, NO_TRIGGERS, Linked
from multidf.compiler.link.stages import SCRATCH, ContextRef, LinkedStage, Ref, StageRef
from multidf.compiler.lint.config import Remark
from multidf.compiler.lower.stage import Interface
from multidf.compiler.lower.stages import Lowered
from multidf.compiler.plan.bases import Base
from multidf.compiler.plan.meaning import Meaning
from multidf.compiler.plan.planner import Plan


def of_goal(
    goal: Goal, plan: Plan | None, lowered: Lowered | None, config: Image | None, remarks: Sequence[Remark]
) -> GoalInputs:
    errors = [each for each in remarks if isinstance(each, BuildError)]
    if plan is None or not plan.linked.unit.program.files:
        return GoalInputs.empty(goal, tuple(errors))
    linked = plan.linked
    errors_by_stage = _errors_by_stage(plan, errors)
    stages = {
        stage.number: _of_stage(stage, plan, lowered, errors_by_stage.pop(stage.number, [])) for stage in plan.stages
    }
    result = plan.roots[0] if plan.roots and plan.roots[0] in stages else None
    end = lowered.stages.get(result) if lowered and result is not None else None
    syntax = linked.unit.program.files[0].parsed.syntax
    return GoalInputs(
        goal=goal,
        image=linked.unit.image,
        stages=stages,
        result=result,
        folded=plan.folded,
        settings=_settings(linked),
        errors=tuple(errors_by_stage.get(None, ())),
        predefined=_predefined_in_settings(linked),
        root=end.files.root if end else None,
        config=config,
        epoch=linked.epoch,
        folders={each.root.op: (each.folder, each.is_built_on) for each in lowered.readers} if lowered else {},
        frontend=syntax.value if syntax else "",
        beyond_stock=next(stock.obstacles(plan, stages), None),
        target_name=stock.target_name(plan, goal),
        libraries=tuple(each.value for each in linked.unit.program.libraries.values()),
    )


def _of_stage(stage: LinkedStage, plan: Plan, lowered: Lowered | None, errors: list[BuildError]) -> StageInputs:
    written, head = stage.written, stage.head
    lowered_interface = lowered.interfaces.get(stage.number) if lowered else None
    interface = lowered_interface or Interface()
    variables = {**head.variables, **interface.variables}
    base = plan.bases.get(stage.number)
    end = lowered.stages.get(stage.number) if lowered else None
    linking_errors = (each for each in (*head.remarks, *stage.errors) if isinstance(each, BuildError))
    return StageInputs(
        number=stage.number,
        name=written.name,
        title=written.title,
        place=written.place,
        file=written.file.source.path,
        base=_base(stage, base),
        sources=tuple(_sources(stage, plan)),
        reads=tuple(interface.reads),
        root=end.files.root if end else None,
        own_folder=end.files.reading.folder if end and end.files.reading else None,
        context=plan.contexts.get(written.file.source, Base()).client_folder,
        steps=tuple(_steps(stage, plan.linked)) if lowered_interface else (),
        variables={name: traced.value for name, traced in variables.items()},
        from_variables=frozenset(head.variables),
        predefined=frozenset().union(*(traced.predefined for traced in variables.values())),
        platform_use=_platform_use(stage, variables),
        secrets=frozenset(interface.secrets),
        ssh=frozenset(interface.ssh),
        entitlements=frozenset(interface.entitlements),
        errors=tuple({str(each): each for each in chain(linking_errors, errors)}.values()),
        guesses=tuple(interface.guesses),
        has_unknown_base=bool(base and base.is_unknown and not base.goal),
        is_complete=lowered_interface is not None,
    )


def _base(stage: LinkedStage, base: Base | None) -> Use | None:
    head = stage.head
    ref = ContextRef(head.replacement) if head.replacement else head.base
    used = _used(ref, base) if ref else None
    return Use(used, "FROM", stage.written.place) if used else None


def _sources(stage: LinkedStage, plan: Plan) -> Iterator[Use]:
    if not stage.is_built:
        return
    for instruction, refs, is_trigger in stage.steps:
        kind = f"ONBUILD {instruction.kind}" if is_trigger else instruction.kind
        for ref in filter(None, refs):
            base = None if isinstance(ref, StageRef) else plan.bases.get(ref)
            if used := _used(ref, base):
                yield Use(used, kind, instruction.place)


def _used(ref: Ref, base: Base | None) -> Used | None:
    if isinstance(ref, StageRef):
        return record.Stage(ref.number, ref.is_later)
    if not isinstance(ref, ContextRef):
        return None if ref.name == SCRATCH else record.Pulled(ref.name)
    if base and base.goal:
        return record.DeclaredImage(base.goal, reference.parse(ref.context.name).context_name())
    return record.Context(ref.context.name, ref.context.value)


def _steps(stage: LinkedStage, linked: Linked) -> Iterator[record.Step]:
    # The stages that it uses and the files that it reads have their own fields, so they are left out here.
    meaning = Meaning(linked, lambda ref: None, lambda file: None)
    for instruction, line in meaning.lines(stage):
        yield record.Step(instruction.place, instruction.text, line.written, (line.references, line.arguments))


def _platform_use(stage: LinkedStage, variables: dict[str, Traced]) -> PlatformUse:
    recipes = tuple((name, traced.recipe) for name, traced in variables.items() if traced.depends_on_platform)
    from_line = None
    if any(traced.depends_on_platform for traced in stage.head.variables.values()):
        from_line = (stage.written.syntax.head.platform, tuple(stage.head.variables.items()))
    return PlatformUse(stage.head.base_depends_on_platform, (from_line, recipes))


def _settings(linked: Linked) -> dict[str, Hashable]:
    unit = linked.unit
    settings: dict[str, Hashable] = {
        "its labels": frozenset(unit.image.labels.items() if unit.image else ()),
        "its build-args": tuple(each for each in unit.options.build_args.items() if _acts_without_arg(each[0])),
        EPOCH: linked.epoch,
    }
    try:
        settings[NO_TRIGGERS] = linked.setting(NO_TRIGGERS)[0]
    except BuildError as error:
        settings[NO_TRIGGERS] = error.message
    return settings


def _acts_without_arg(name: str) -> bool:
    return name.startswith(("BUILDKIT_", "MULTIDF_")) or name.lower().endswith("_proxy")


def _predefined_in_settings(linked: Linked) -> frozenset[str]:
    names = linked.unit.images.predefined
    if linked.epoch and linked.epoch.source:
        # The stage that gives the time may use any global ARG without declaring it.
        names |= PLATFORM_ARGS
    if stage := linked.aim.stage:
        for name in (EPOCH, NO_TRIGGERS):
            names |= linked.arguments.trace(stage.file.source, name).predefined
    return names


def _errors_by_stage(plan: Plan, errors: Sequence[BuildError]) -> dict[int | None, list[BuildError]]:
    """An error that stands in no stage, such as one in an ignore file, is under None."""
    found: dict[int | None, list[BuildError]] = {}
    syntax_errors = {file.parsed.error for file in plan.linked.unit.program.files}
    for error in errors:
        numbers = (_stage_at(plan, place) for place in error.places if error not in syntax_errors)
        found.setdefault(next((each for each in numbers if each is not None), None), []).append(error)
    return found


def _stage_at(plan: Plan, place: Place) -> int | None:
    stages = plan.linked.unit.catalogue.by_file.get(place.outermost.source, [])
    count = bisect_right(stages, _position(place), key=lambda stage: _position(stage.place))
    return stages[count - 1].number if count else None


def _position(place: Place) -> list[int]:
    """Orders the lines of one Dockerfile, pasted ones included."""
    return [each.first for each in reversed(place.trail())]
