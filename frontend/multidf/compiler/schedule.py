"""Runs the compile of each goal, and of the images that it turns out to use. It knows nothing of the phases.

A compile is a generator that yields what it lacks. All of them advance as far as they can before anything is
fetched, so that facts are asked for in few, large batches. Nothing recurses, as a chain of images may be long.
"""

from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Generic, TypeVar

from multidf.base.diagnostics.places import Place
from multidf.compiler.facts.knowledge import Knowledge
from multidf.compiler.facts.needs import Built, Facts, Goal, Need, Needs
from multidf.compiler.link import order

R = TypeVar("R")
# The compile of one goal. It yields what it lacks, and returns its result and what its users get.
Compiling = Generator[Needs, None, tuple[R, Built]]


class Schedule(Generic[R]):
    def __init__(
        self, knowledge: Knowledge, start: Callable[[Goal, Facts], Compiling[R]], built: dict[Goal, Built]
    ) -> None:
        self._knowledge = knowledge
        self._start = start
        self._built: dict[Any, Any] = built
        self._facts = Facts(knowledge.daemon, ChainMap[Any, Any](knowledge.known, self._built))
        self._running: dict[Goal, Compiling[R]] = {}
        self._waiting: dict[Goal, dict[Need, Place | None]] = {}
        self._finished: set[Goal] = set(built)

    def run(self, goals: Sequence[Goal]) -> Iterator[tuple[Goal, R]]:
        """Each result as it is ready, after those that it uses."""
        while not self._finished.issuperset(goals):
            stalled: set[Goal] = set()
            for goal in goals:
                yield from self._advance(goal, stalled)
            wanted = (need for goal in self._running if goal in stalled for need in self._waiting[goal])
            self._knowledge.learn(dict.fromkeys(need for need in wanted if not isinstance(need, Goal)))

    def _advance(self, root: Goal, stalled: set[Goal]) -> Iterator[tuple[Goal, R]]:
        stack = [root]
        # The platform is left out, or an image that uses itself on ever new platforms would go on for ever.
        depths = {root.without_platform(): 0}
        while stack:
            goal = stack[-1]
            if goal in self._finished or goal in stalled:
                del depths[stack.pop().without_platform()]
                continue
            waiting = {need: at for need, at in self._waiting.get(goal, {}).items() if need not in self._facts.known}
            self._waiting[goal] = waiting
            used = next((need for need in waiting if isinstance(need, Goal) and need not in stalled), None)
            if not waiting:
                yield from self._resume(goal)
            elif used is None:
                stalled.add(goal)
            elif used.without_platform() in depths:
                self._built[used] = self._cycle(stack[depths[used.without_platform()] :], used)
            else:
                depths[used.without_platform()] = len(stack)
                stack.append(used)

    def _resume(self, goal: Goal) -> Iterator[tuple[Goal, R]]:
        if goal not in self._running:
            self._running[goal] = self._start(goal, self._facts)
        try:
            self._waiting[goal] = dict(next(self._running[goal]).wanted)
        except StopIteration as end:
            result, self._built[goal] = end.value
            self._finished.add(goal)
            del self._running[goal]
            yield goal, result

    def _cycle(self, ring: list[Goal], closing: Goal) -> Exception:
        edges = []
        for user, used in zip(ring, [*ring[1:], closing], strict=True):
            place = self._waiting[user][used]
            assert place, "only a stage asks for an image"
            edges.append(order.Edge(user.image, used.image, place))
        return order.explain(edges, str, "image")
