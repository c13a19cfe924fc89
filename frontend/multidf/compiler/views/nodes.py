"""The planned stages of all goals, for the two views that show instructions: `assemble` and `outline`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from multidf.compiler.compile import Outcome
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs.graph import Node as Node
from multidf.compiler.inputs.graph import for_reading as for_reading
from multidf.compiler.link.stages import LinkedStage, Ref, StageRef
from multidf.compiler.link.units import Unit
from multidf.compiler.plan.bases import Base
from multidf.compiler.plan.planner import Plan


class PlannedStage(NamedTuple):
    """A stage with the plan that it is in."""

    outcome: Outcome
    plan: Plan
    stage: LinkedStage

    @property
    def unit(self) -> Unit:
        return self.plan.linked.unit

    @property
    def node(self) -> Node:
        return Node(self.unit.name, self.stage.number)

    @property
    def base(self) -> Base | None:
        return self.plan.bases.get(self.stage.number)

    def parent(self) -> Node | None:
        if self.stage.parent:
            return Node(self.unit.name, self.stage.parent.number)
        return root_of(self.outcome, self.base.goal) if self.base and self.base.goal else None

    def source(self, ref: Ref) -> Node | None:
        """None for something that is not built here."""
        if isinstance(ref, StageRef):
            return Node(self.unit.name, ref.number)
        base = self.plan.bases.get(ref)
        return root_of(self.outcome, base.goal) if base and base.goal else None

    def uses(self) -> list[Node]:
        return list(filter(None, [self.parent(), *(self.source(ref) for ref, _ in self.stage.sources)]))

    def built_first(self) -> list[Node]:
        earlier = (ref for ref, _ in self.stage.sources if not (isinstance(ref, StageRef) and ref.is_later))
        return list(filter(None, [self.parent(), *map(self.source, earlier)]))


def root_of(outcome: Outcome, goal: Goal) -> Node | None:
    plan = outcome.goals[goal].plan if goal in outcome.goals else None
    return Node(goal.image, plan.roots[0]) if plan and plan.roots else None


def stages_of(outcome: Outcome) -> Iterator[PlannedStage]:
    for plan in outcome.plans():
        yield from (PlannedStage(outcome, plan, stage) for stage in plan.stages)


def by_node(outcomes: Iterable[Outcome]) -> dict[Node, PlannedStage]:
    """Of a stage that was planned several times, as for several platforms, the first stands for all."""
    found: dict[Node, PlannedStage] = {}
    for outcome in outcomes:
        for planned in stages_of(outcome):
            found.setdefault(planned.node, planned)
    return found
