"""Remembers the facts of one request. It is the only part of the compiler that asks for any, and knows no source."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.facts.needs import Daemon, Facts, IgnoreNeed, ImageNeed, Need, Needs, TimeNeed

T = TypeVar("T")
# Answers a whole batch, so that it can do the work concurrently. An answer may be a `BuildError`.
Supplier = Callable[[Sequence[Need]], Iterable[tuple[Need, object]]]


class Knowledge:
    def __init__(self, daemon: Daemon, supply: Supplier) -> None:
        self.daemon = daemon
        self._supply = supply
        self.known: dict[Need, object] = {}

    def learn(self, needs: Iterable[Need]) -> None:
        missing = [need for need in needs if need not in self.known]
        if missing:
            self.known.update(self._supply(missing))

    def settle(self, phase: Callable[[Facts], T | Needs]) -> T:
        """Runs the phase until it lacks nothing."""
        while isinstance(result := phase(Facts(self.daemon, self.known)), Needs):
            self.learn(result.wanted)
        return result

    def with_supplier(self, kinds: tuple[type, ...], other: Supplier) -> "Knowledge":
        """The same, except that needs of these kinds go to another supplier."""

        def supply(needs: Sequence[Need]) -> Iterable[tuple[Need, object]]:
            usual = [need for need in needs if not isinstance(need, kinds)]
            self.learn(usual)
            yield from ((need, self.known[need]) for need in usual)
            yield from other([need for need in needs if isinstance(need, kinds)])

        return Knowledge(self.daemon, supply)

    def blind(self) -> "Knowledge":
        """The same without anything that another target might not have been given, or be allowed to look up."""

        def supply(needs: Sequence[Need]) -> Iterable[tuple[Need, object]]:
            answers: dict[Need, object] = {}
            for need in needs:
                if isinstance(need, ImageNeed | TimeNeed):
                    answers[need] = None
                elif isinstance(need, IgnoreNeed) and need.context_key:
                    answers[need] = ()
            self.learn(need for need in needs if need not in answers)
            return [(need, answers[need] if need in answers else self.known[need]) for need in needs]

        return Knowledge(self.daemon._replace(takes_wires=False), supply)

    def forgiving(self) -> "Knowledge":
        """The same, except that an image which cannot be resolved is merely unknown."""

        def supply(needs: Sequence[Need]) -> Iterable[tuple[Need, object]]:
            self.learn(needs)
            for need in needs:
                is_forgiven = isinstance(need, ImageNeed) and isinstance(self.known[need], BuildError)
                yield need, None if is_forgiven else self.known[need]

        return Knowledge(self.daemon, supply)
