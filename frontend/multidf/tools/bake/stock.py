"""Bake targets for the stock frontend: each image's own build, with a `target:` context for each image that it uses."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from multidf.compiler import variants
from multidf.compiler.compile import Compiler, Purpose
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.facts.needs import Goal
from multidf.gocompat.text import quote
from multidf.link import order
from multidf.link.images import Declared
from multidf.link.stages import ContextRef
from multidf.link.targets import Selected
from multidf.oci import reference
from multidf.oci.platform import Platform
from multidf.plan.planner import Plan
from multidf.request.contexts import MAIN, Declares, NamedContext
from multidf.tools.bake import document as bake_file
from multidf.tools.bake.document import Names, Request, Target

_STOCK = "docker/dockerfile:1"
_CANNOT = "stock cannot build this"


class _Build(NamedTuple):
    """One bake target. Bake builds a linked target for its own platforms, so an image may need several."""

    selected: Selected
    platforms: tuple[Platform | None, ...]

    def goals(self) -> list[Goal]:
        return [Goal(self.selected.image, (self.selected.target,), platform) for platform in self.platforms]


class _Use(NamedTuple):
    # The name under which stock looks the context up.
    key: str
    goal: Goal


def targets(request: Request, wanted: Sequence[Selected]) -> tuple[dict[str, Target], list[str]]:
    return _Wiring(request).targets(wanted)


class _Wiring:
    def __init__(self, request: Request) -> None:
        self._request, self._compiler = request, request.compiler
        self._usual = tuple(dict.fromkeys(self._compiler.options.platforms_to_build))
        self._plans: dict[Goal, Plan] = {}
        # The images used on any common platform, by key.
        self._elsewhere: dict[Selected, dict[str, str]] = {}
        self._edges: dict[_Build, dict[str, _Build]] = {}

    def targets(self, wanted: Sequence[Selected]) -> tuple[dict[str, Target], list[str]]:
        roots = pending = [_Build(each, self._usual) for each in wanted]
        while pending:
            self._compile(pending)
            for build in pending:
                self._edges[build] = self._needed(build)
            if not (pending := self._unwired()):
                self._add_possible_edges()
                pending = self._unwired()
        self._refuse_cycles()
        names = Names(self._compiler)
        named = {build: names.new(build.selected, self._suffix(build)) for build in self._edges}
        return {name: self._target(build, named) for build, name in named.items()}, [named[each] for each in roots]

    def _unwired(self) -> list[_Build]:
        used = (each for edges in self._edges.values() for each in edges.values())
        return [each for each in dict.fromkeys(used) if each not in self._edges]

    def _compile(self, builds: Sequence[_Build]) -> None:
        goals = [goal for build in builds for goal in build.goals() if goal not in self._plans]
        if not goals:
            return
        outcome = self._compiler.compile(goals, Purpose.OVERVIEW, self._compiler.knowledge.forgiving())
        outcome.remarks.raise_first_error()
        self._plans |= {goal: each.plan for goal, each in outcome.goals.items() if each.plan}
        if self._compiler.options.platforms:
            return

        def on(_: Compiler, platform: Platform | None) -> list[Goal]:
            return list(dict.fromkeys(goal._replace(platform=platform) for goal in goals))

        # With no platform in the file, it is built for that of whichever machine runs it.
        for _, _, survey in variants.surveys(self._compiler, on):
            for goal, compiled in survey.goals.items():
                uses = self._elsewhere.setdefault(Selected(goal.image, goal.targets[0]), {})
                uses |= {key: used.image for key, used in (_uses(compiled.plan) if compiled.plan else ())}

    def _needed(self, build: _Build) -> dict[str, _Build]:
        by_key: dict[str, list[Goal]] = {}
        for goal in build.goals():
            for key, used in _uses(self._plans[goal]):
                by_key.setdefault(key, []).append(used)
        edges = {}
        for key, goals in by_key.items():
            if len({goal.image for goal in goals}) > 1:
                raise BuildError(f"{_CANNOT}: {key} means another image on each platform", self._place(build))
            platforms = self._serving(build.platforms, [goal.platform for goal in goals])
            edges[key] = _Build(Selected(goals[0].image, ""), platforms)
        return edges

    def _serving(self, own: Sequence[Platform | None], asked: Sequence[Platform | None]) -> tuple[Platform | None, ...]:
        """The platforms of a target that is asked for these, by a user that is built for `own`."""
        distinct = set(asked)
        # Where both have several, bake wants the user's platforms among those of the target.
        if len(distinct) > 1 and len(own) > 1:
            distinct.update(own)
        if distinct == set(self._usual):
            return self._usual
        return tuple(sorted({each or self._compiler.options.build_platform.normalized() for each in distinct}, key=str))

    def _add_possible_edges(self) -> None:
        """Those of other platforms, and the line's own, which an unseen ONBUILD trigger may use."""
        for build, edges in self._edges.items():
            own = self._declared(build).contexts
            possible = {key: each.value for key, each in own.items() if each.declares is Declares.IMAGE}
            for key, image in (self._elsewhere.get(build.selected, {}) | possible).items():
                used = _Build(Selected(image, ""), build.platforms)
                if key not in edges and build not in self._reached_from(used):
                    edges[key] = used

    def _steps(self, build: _Build) -> list[tuple[_Build, Place]]:
        edges = self._edges.get(build, {})
        return [(used, self._place(build)) for used in edges.values()]

    def _reached_from(self, start: _Build) -> set[_Build]:
        reached, pending = {start}, [start]
        for build in pending:
            new = set(self._edges.get(build, {}).values()) - reached
            reached |= new
            pending += new
        return reached

    def _refuse_cycles(self) -> None:
        builds = list(self._edges)
        numbers = {build: number for number, build in enumerate(builds)}

        def steps(number: int) -> list[tuple[int, Place]]:
            return [(numbers[used], place) for used, place in self._steps(builds[number])]

        for cycle in order.dependencies_first(range(len(builds)), steps)[1]:
            raise order.explain(cycle, lambda number: builds[number].selected.image).within(_CANNOT)

    def _suffix(self, build: _Build) -> str:
        return "" if build.platforms == self._usual else "-".join(map(str, build.platforms))

    def _plan(self, build: _Build) -> Plan:
        return self._plans[build.goals()[0]]

    def _place(self, build: _Build) -> Place:
        plan = self._plan(build)
        unit = plan.linked.unit
        return unit.image.place if unit.image else unit.catalogue.stages[plan.roots[0]].place

    def _declared(self, build: _Build) -> Declared:
        """The entry file's own stages count as an image of the whole context."""
        first, *others = (self._plans[goal].linked.unit.image for goal in build.goals())
        if first is None:
            has_syntax = self._compiler.program.files[0].parsed.syntax
            arguments = {"BUILDKIT_SYNTAX": _STOCK} if has_syntax else {}
            return Declared("", self._place(build), (), self._request.entry_in_context, build_args=arguments)
        if any(other and other._replace(tags=first.tags, arguments=first.arguments) != first for other in others):
            raise BuildError(f"{_CANNOT}: the line of {first.name} differs between the platforms", first.place)
        return first

    def _target(self, build: _Build, named: dict[_Build, str]) -> Target:
        plan, image, root = self._plan(build), self._declared(build), self._request.context
        _refuse_includes(plan)
        contexts = {
            key: _value(each, root) for key, each in image.contexts.items() if each.declares is not Declares.IMAGE
        }
        contexts |= {key: f"target:{named[used]}" for key, used in self._edges[build].items()}
        return {
            "context": bake_file.folder(os.path.join(root, image.context)),
            "dockerfile": os.path.relpath(os.path.join(root, image.file), os.path.join(root, image.context)),
            "target": _stage_name(plan, build.selected.target or image.target),
            "tags": bake_file.tags(self._compiler, build.selected) if build.platforms == self._usual else (),
            "args": {**self._compiler.options.build_args, **image.build_args},
            "labels": dict(image.labels),
            "contexts": dict(sorted(contexts.items())),
            "platforms": [str(each) for each in build.platforms if each],
        }


def _uses(plan: Plan) -> Iterator[_Use]:
    for context, goal, place in _linked_contexts(plan):
        key = reference.parse(context.name).context_name()
        # A context of the line replaces a stage for us too. A tag never does.
        if key not in plan.linked.unit.contexts:
            _refuse_capture(plan, key, place)
        yield _Use(key, goal)


def _linked_contexts(plan: Plan) -> Iterator[tuple[NamedContext, Goal, Place]]:
    for stage in plan.stages:
        head, base = stage.head, plan.bases.get(stage.number)
        context = head.replacement or (head.base.context if isinstance(head.base, ContextRef) else None)
        if context and base and base.goal:
            yield context, base.goal, stage.written.place
        sources: Iterable[tuple[object, Place]] = stage.sources if stage.is_built else ()
        for ref, place in sources:
            if isinstance(ref, ContextRef) and (source := plan.bases.get(ref)) and source.goal:
                yield ref.context, source.goal, place


def _refuse_capture(plan: Plan, key: str, place: Place) -> None:
    if key == MAIN:
        raise BuildError(f"{_CANNOT}: no context can be named {quote(key)}. Give the image another tag", place)
    for stage in plan.stages:
        if stage.written.name == key:
            message = f"{_CANNOT}: the context {quote(key)} would also replace the stage of that name. Rename the stage"
            raise BuildError(message, *dict.fromkeys((stage.written.place, place)))


def _refuse_includes(plan: Plan) -> None:
    for _, place in plan.linked.unit.program.files[0].parsed.includes:
        raise BuildError(f"{_CANNOT}: it has no `# include=`. `multi-df assemble` makes one file of them", place)


def _stage_name(plan: Plan, asked: str) -> str:
    stages = plan.linked.unit.catalogue.stages
    stage = stages[plan.roots[0]]
    if not asked or (not stage.name and stage is stages[-1]):
        return ""
    if [each for each in stages if each.name and each.name == stage.name][-1:] != [stage]:
        raise BuildError(f"{_CANNOT}: it cannot name this stage as a target. Give it a name of its own", stage.place)
    # TARGETSTAGE shows the name as it was spelled.
    return asked if asked.lower() == stage.name else stage.name


def _value(context: NamedContext, root: str) -> str:
    return bake_file.folder(os.path.join(root, context.value)) if context.declares else context.value
