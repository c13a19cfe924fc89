"""Decides which bake targets there are, and which of them hands its result to which. It writes no target.

A *wire* is a named context that gives a target a finished image: another target's result, or a published one.
Two targets that each compiled a common base would share its steps only by luck, or through the cache.
With a wire they stand on the very same layers, so the images are *one family*.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import networkx

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.oci.platform import Platform
from multidf.compiler import variants
from multidf.compiler.compile import Purpose
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import graph
from multidf.compiler.inputs.record import DeclaredImage, GoalInputs
from multidf.compiler.link.globalargs import PLATFORM_ARGS
from multidf.compiler.link.targets import Selected
from multidf.compiler.lint.rules import near_misses
from multidf.compiler.request.contexts import Declares, wire_name
from multidf.tools.images import machine
from multidf.tools.project import Project

CANNOT = "stock cannot build this"
# Bake follows every path along the wires before it starts, and their number can double with each image.
_MOST_PATHS = 100_000


class Frontend(Enum):
    OURS = "every target builds through the entry file"
    STOCK = "every target is its own build, and one that stock cannot do is an error"
    STOCK_IF_POSSIBLE = "only a target that needs something of ours builds through an entry file"


class Build(NamedTuple):
    """One bake target. Bake builds a target for its own platforms, so an image may need several."""

    selected: Selected
    platforms: tuple[Platform | None, ...]

    def goals(self) -> list[Goal]:
        return [Goal(self.selected.image, (self.selected.target,), platform) for platform in self.platforms]


class Wire(NamedTuple):
    image: str
    # Another target, or the reference of the published image.
    source: Build | str


class Wiring:
    """`published` has the reference, by digest, of each image that is to be pulled and not built."""

    def __init__(
        self, project: Project, wanted: Sequence[Selected], frontend: Frontend, published: Mapping[str, str]
    ) -> None:
        self._project = project
        self._frontend = frontend
        self._published = published
        self.notices: list[Notice] = []
        self.inputs: dict[Goal, GoalInputs] = {}
        # The images that a target uses only on another machine than this one.
        self._elsewhere: dict[Selected, list[DeclaredImage]] = {}
        pending = [self.usual(each) for each in wanted]
        self._listed = set(pending)
        # For each target, its wires by the names of their contexts.
        self.wires: dict[Build, dict[str, Wire]] = {}
        while pending:
            self._compile(pending)
            self.wires |= {build: self._needed_wires(build) for build in pending}
            pending = self._without_wires()
            if not pending:
                self._add_possible_wires()
                pending = self._without_wires()
        self._refuse_cycles()
        self._thin_out()

    def usual(self, selected: Selected) -> Build:
        return Build(selected, tuple(dict.fromkeys(self._project.platforms_of(selected.image))))

    def is_own_build(self, build: Build) -> bool:
        """Whether the target has the image's own context and Dockerfile, as stock needs them."""
        if self._frontend is Frontend.STOCK_IF_POSSIBLE:
            return self.beyond_stock(build) is None
        return self._frontend is Frontend.STOCK

    def beyond_stock(self, build: Build) -> BuildError | None:
        first, *others = (self.inputs[goal] for goal in build.goals())
        if first.image and any(each.image and not each.image.builds_as(first.image) for each in others):
            return BuildError(f"the line of {first.image.name} differs between the platforms", first.image.place)
        return next(filter(None, (each.beyond_stock for each in (first, *others))), None)

    def compiled_by(self, build: Build) -> list[GoalInputs]:
        """The target's own goals, and those of the images that it uses without a wire."""
        wired = {wire.image for wire in self.wires[build].values()}
        goals = dict.fromkeys(build.goals())
        found = [self.inputs[goal] for goal in goals]
        for each in found:
            for used in each.images_used():
                if used.goal.image not in wired and used.goal not in goals and used.goal in self.inputs:
                    goals[used.goal] = None
                    found.append(self.inputs[used.goal])
        return found

    def _compile(self, builds: Sequence[Build]) -> None:
        compiler = self._project.compiler
        goals = [goal for build in builds for goal in build.goals() if goal not in self.inputs]
        if not goals:
            return
        if self._frontend is Frontend.OURS and not compiler.program.images:
            # There is nothing to wire, and compiling each of many stages by itself takes long.
            self.inputs |= {goal: GoalInputs.empty(goal) for goal in goals}
            return
        outcome = compiler.compile(goals, Purpose.SURVEY)
        self.notices += near_misses(outcome.remarks.findings())
        if self._frontend is not Frontend.OURS:
            # Our frontend reports an error when it gets there, but stock would be wired wrongly.
            compiler.compile(goals, Purpose.OVERVIEW, compiler.knowledge.forgiving()).remarks.raise_first_error()
        inputs = outcome.inputs()
        self.inputs |= inputs
        # A target without a platform is built for that of whichever machine runs the file.
        open_goals = [goal for goal, each in inputs.items() if goal.platform is None and _may_use_other_images(each)]
        for builder, platform in variants.COMMON_PAIRS if open_goals else ():
            moved = [goal._replace(platform=platform) for goal in open_goals]
            found = variants.for_builder(compiler, builder).inputs(moved)
            for goal in moved:
                self._elsewhere.setdefault(Selected(goal.image, goal.targets[0]), []).extend(found[goal].images_used())

    def _without_wires(self) -> list[Build]:
        sources = (wire.source for wires in self.wires.values() for wire in wires.values())
        return [each for each in dict.fromkeys(sources) if isinstance(each, Build) and each not in self.wires]

    def _needed_wires(self, build: Build) -> dict[str, Wire]:
        by_key: dict[str, list[Goal]] = {}
        for used in self._uses_to_wire(build):
            by_key.setdefault(self._key(build, used), []).append(used.goal)
        wires: dict[str, Wire] = {}
        for key, goals in by_key.items():
            if len({goal.image for goal in goals}) > 1:
                place = next(iter(self.inputs[build.goals()[0]].stages.values())).place
                raise BuildError(f"{CANNOT}: {key} means another image on each platform", place)
            if key:
                wires |= self._wires_for(build, key, goals)
        return wires

    def _key(self, build: Build, used: DeclaredImage) -> str:
        return used.key if self.is_own_build(build) else wire_name(used.goal.image)

    def _uses_to_wire(self, build: Build) -> Iterator[DeclaredImage]:
        """Through the entry file, a target compiles an image itself if nothing else builds it."""
        goals = build.goals()
        seen = set(goals)
        for goal in goals:
            for used in self.inputs[goal].images_used():
                if self._must_wire(build, used.goal.image):
                    yield used
                elif used.goal not in seen and used.goal in self.inputs:
                    seen.add(used.goal)
                    goals.append(used.goal)

    def _must_wire(self, user: Build, image: str) -> bool:
        if self._frontend is not Frontend.OURS or image in self._published or self._project.settings.get(image):
            return True
        return image != user.selected.image and self.usual(Selected(image, "")) in self._listed

    def _wires_for(self, user: Build, key: str, goals: Sequence[Goal]) -> dict[str, Wire]:
        image = goals[0].image
        usual = self.usual(Selected(image, ""))
        asked = {machine(self._project, goal.platform) for goal in goals}
        missing = asked - self._machines(usual.platforms)
        whole: Build | str | None = self._published.get(image)
        if not whole and usual in self._listed and _bake_accepts(user.platforms, usual.platforms):
            whole = usual
        if not whole or missing == asked:
            return {key: Wire(image, self._serving(user, usual, [goal.platform for goal in goals]))}
        # A context for one platform outranks the plain one.
        further = {f"{key}::{each}": Wire(image, Build(usual.selected, (each,))) for each in sorted(missing)}
        return {key: Wire(image, whole)} | further

    def _serving(self, user: Build, usual: Build, asked: Sequence[Platform | None]) -> Build:
        """A target that gives the image on these platforms."""
        platforms = set(asked)
        if len(platforms) > 1 and len(user.platforms) > 1:
            platforms.update(user.platforms)
        machines = self._machines(platforms)
        if machines == self._machines(usual.platforms):
            return usual
        return Build(usual.selected, tuple(sorted(machines, key=str)))

    def _machines(self, platforms: Iterable[Platform | None]) -> set[Platform]:
        return {machine(self._project, platform) for platform in platforms}

    def _add_possible_wires(self) -> None:
        """Those for other machines, and those of the image's line, which an unseen ONBUILD trigger may use."""
        builds = self._graph()
        for build, wires in self.wires.items():
            for used in self._possible_uses(build):
                key, image = self._key(build, used), used.goal.image
                if not key or key in wires or not self._must_wire(build, image):
                    continue
                usual = self.usual(Selected(image, ""))
                source = self._published.get(image) or self._serving(build, usual, build.platforms)
                if isinstance(source, Build):
                    if source in builds and networkx.has_path(builds, build, source):
                        continue
                    builds.add_edge(source, build)
                wires[key] = Wire(image, source)

    def _possible_uses(self, build: Build) -> Iterator[DeclaredImage]:
        yield from self._elsewhere.get(build.selected, ())
        image = self.inputs[build.goals()[0]].image
        if image and self.is_own_build(build):
            for key, context in image.contexts.items():
                if context.declares is Declares.IMAGE:
                    yield DeclaredImage(Goal(context.value, ("",), None), key)

    def _graph(self) -> "networkx.DiGraph[Build]":
        """An edge runs from a target to its user."""
        builds: networkx.DiGraph[Build] = networkx.DiGraph()
        builds.add_nodes_from(self.wires)
        for user, wires in self.wires.items():
            builds.add_edges_from((wire.source, user) for wire in wires.values() if isinstance(wire.source, Build))
        return builds

    def _refuse_cycles(self) -> None:
        """Images may use each other in one order on one platform, and in the other order on another."""
        builds = self._graph()
        while not networkx.is_directed_acyclic_graph(builds):
            source, user = networkx.find_cycle(builds)[0][:2]
            if self._frontend is not Frontend.OURS:
                image = self.inputs[user.goals()[0]].image
                problem = f"circular dependency between the images {source.selected.image} and {user.selected.image}"
                raise BuildError(f"{CANNOT}: {problem}").at(image and image.place)
            self.wires[user] = {key: wire for key, wire in self.wires[user].items() if wire.source != source}
            builds.remove_edge(source, user)

    def _thin_out(self) -> None:
        """If bake would take too long over the wires, keep only those that one family needs: the FROM edges."""
        builds = self._graph()
        paths: dict[Build, int] = {}
        for build in networkx.topological_sort(builds):
            paths[build] = 1 + sum(paths[source] for source in builds.predecessors(build))
        if self._frontend is not Frontend.OURS or max(paths.values(), default=0) <= _MOST_PATHS:
            return
        for build, wires in self.wires.items():
            below = {each.image for goal in build.goals() for each in graph.ancestors(goal, self.inputs)}
            self.wires[build] = {
                key: wire
                for key, wire in wires.items()
                if wire.image in below or wire.source not in self._listed or self._project.settings.get(wire.image)
            }


def _may_use_other_images(goal: GoalInputs) -> bool:
    """Whether the platform can change which images the goal uses."""
    chooses = any(stage.platform_use.chooses_base for stage in goal.stages.values())
    return chooses or not goal.predefined.isdisjoint(PLATFORM_ARGS)


def _bake_accepts(user: Sequence[Platform | None], used: Sequence[Platform | None]) -> bool:
    """Where both targets have several platforms, bake wants the user's among those of the other."""
    return len(user) == 1 or len(used) == 1 or set(user) <= set(used)
