"""Whether the stock frontend can build a goal, if it is given each declared image as a named context."""

from collections.abc import Iterator, Mapping

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.facts.needs import Goal
from multidf.gocompat.text import quote
from multidf.inputs.record import DeclaredImage, StageInputs
from multidf.plan.planner import Plan
from multidf.request.contexts import MAIN

_ASSEMBLE = "`multi-df assemble` makes one file of them"


def obstacles(plan: Plan, stages: Mapping[int, StageInputs]) -> Iterator[BuildError]:
    unit = plan.linked.unit
    parsed = unit.program.files[0].parsed
    for _, place in parsed.includes:
        yield BuildError(f"it has no `# include=`. {_ASSEMBLE}", place)
    for place in parsed.pastes:
        yield BuildError(f"it has no INCLUDE. {_ASSEMBLE}", place)
    by_name = {stage.name: stage for stage in stages.values()}
    for stage in stages.values():
        for used, _, place in stage.uses():
            # A context of the image's line replaces a stage for us too. A tag never does.
            if isinstance(used, DeclaredImage) and used.key not in unit.contexts:
                yield from _capture(used.key, place, by_name)
    if plan.roots and target_name(plan, None) is None:
        place = unit.catalogue.stages[plan.roots[0]].place
        yield BuildError("it cannot name this stage as a target. Give it a name of its own", place)


def _capture(key: str, place: Place, by_name: Mapping[str, StageInputs]) -> Iterator[BuildError]:
    if key == MAIN:
        yield BuildError(f"no context can be named {quote(key)}. Give the image another tag", place)
    if key in by_name:
        message = f"the context {quote(key)} would also replace the stage of that name. Rename the stage"
        yield BuildError(message, *dict.fromkeys((by_name[key].place, place)))


def target_name(plan: Plan, goal: Goal | None) -> str | None:
    """The `--target` with which stock builds the result. None if no name means that stage."""
    if not plan.roots:
        return None
    unit = plan.linked.unit
    stages = unit.catalogue.stages
    stage = stages[plan.roots[0]]
    asked = (goal.targets[0] if goal and goal.targets else "") or (unit.image.target if unit.image else "")
    if stage is stages[-1] and not (asked and stage.name):
        return ""
    if not stage.name or unit.catalogue.by_name[stage.name][stage.file.source][-1] is not stage:
        return None
    # TARGETSTAGE shows the name as it was spelled.
    return asked if asked.lower() == stage.name else stage.name
