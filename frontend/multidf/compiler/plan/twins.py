"""Sorts the stages that several files offer under one name by what they mean. It does not decide what follows.

A file "offers" its last stage of each name to the other files. Offers of one name are "twins". They are sorted twice:
all of them as they are written, and then the reached ones, once their ONBUILD triggers are known.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import zip_longest

from multidf.base.diagnostics.errors import BuildError, shorten
from multidf.base.diagnostics.places import Place
from multidf.compiler.link import order
from multidf.compiler.link.linker import Linked
from multidf.compiler.link.stages import LinkedStage, StageRef
from multidf.compiler.plan.meaning import LineMeaning, Meaning
from multidf.compiler.program.model import File
from multidf.compiler.syntax.instructions import Instruction

LOCAL_ADVICE = "Such a stage can be used only within its own file, or as the target `path:name`: rename one of them"
# In the order of the fields of a `LineMeaning`.
_REASONS = (
    "",
    " (it resolves to different stages, images or platforms)",
    " (a global ARG has different values)",
    " (the files have different ignore rules)",
)
_MOST_PLACES = 10
# A stage's number, or a name that stands for all its offers.
_Node = int | str
_Side = tuple[Instruction, LineMeaning] | None


class Twins:
    """`stages` has the offers to compare, and all that they use."""

    def __init__(
        self,
        linked: Linked,
        stages: Mapping[int, LinkedStage],
        offers: Mapping[str, list[int]],
        context_of: Callable[[File], Hashable],
    ) -> None:
        self._linked = linked
        self._stages = stages
        self._offers = offers
        self._meaning = Meaning(linked, self._kind_of_ref, context_of)
        self._kinds: dict[_Node, Hashable] = {}
        # For each name, one stage of each meaning. A name comes after those that its stages use.
        self.variants: dict[str, list[int]] = {}
        # For each stage that means the same as an earlier offer, that offer.
        self.folded: dict[int, int] = {}
        self._conflicts: dict[str, tuple[str, list[Place]]] = {}
        numbers: dict[Hashable, int] = {}
        names: list[_Node] = list(offers)
        for node in order.dependencies_first(names, self._uses)[0]:
            if isinstance(node, str):
                self._sort_offers(node)
            elif not self._is_unique(node):
                stage = stages[node]
                meaning = (stage.written.name, *(line for _, line in self._meaning.lines(stage)))
                self._kinds[node] = numbers.setdefault(meaning, len(numbers))

    def differing(self) -> list[str]:
        return [name for name, variants in self.variants.items() if len(variants) > 1]

    def _is_unique(self, number: int) -> bool:
        """The only offer of its name can equal no other stage, so there is no need to look inside."""
        written = self._stages[number].written
        files = self._linked.unit.catalogue.by_name.get(written.name, {})
        return len(files) == 1 and files[written.file.source][-1] is written

    def _uses(self, node: _Node) -> Iterable[tuple[_Node, Place]]:
        if isinstance(node, str):
            return [(number, self._stages[number].written.place) for number in self._offers[node]]
        if self._is_unique(node):
            return ()
        return [(ref.shared_name or ref.number, place) for ref, place in self._stages[node].stage_edges()]

    def _kind_of_ref(self, ref: StageRef) -> Hashable:
        # A stage without a kind is unique, or on a cycle, which is reported elsewhere.
        return self._kinds.get(ref.shared_name or ref.number, self._stages[ref.number].written.title)

    def _sort_offers(self, name: str) -> None:
        firsts: dict[Hashable, int] = {}
        for number in self._offers[name]:
            first = firsts.setdefault(self._kinds.get(number, name), number)
            if first != number:
                self.folded[number] = first
        self.variants[name] = list(firsts.values())
        self._kinds[name] = next(iter(firsts)) if len(firsts) == 1 else frozenset(firsts)

    def conflict(self, name: str, advice: str, used_at: Place | None = None) -> BuildError:
        if name not in self._conflicts:
            self._conflicts[name] = self._describe(name)
        message, places = self._conflicts[name]
        return BuildError(f"{message}\n{advice}" if advice else message, *filter(None, [used_at]), *places)

    def _describe(self, name: str) -> tuple[str, list[Place]]:
        variants = [self._stages[number] for number in self.variants[name][:_MOST_PLACES]]
        pairs = zip_longest(self._meaning.lines(variants[0]), self._meaning.lines(variants[1]))
        sides = next(((a, b) for a, b in pairs if not a or not b or a[1] != b[1]), (None, None))
        listing, places = "", []
        for side, stage in zip(sides, variants, strict=False):
            places.append(side[0].place if side else stage.written.place)
            listing += f"\n  {places[-1]}: {shorten(side[0].text, 200) if side else '(the stage ends before this)'}"
        defined = " and ".join(str(stage.written.place) for stage in variants)
        message = f'duplicate stage "{name}" is defined differently at {defined}. First difference{_reason(*sides)}:'
        return message + listing, places


def _reason(left: _Side, right: _Side) -> str:
    if not left or not right:
        return ""
    reason = next(text for text, a, b in zip(_REASONS, left[1], right[1], strict=True) if a != b)
    if not reason and left[0].text == right[0].text:
        return " (a heredoc body, its line endings or the escape character differs)"
    return reason
