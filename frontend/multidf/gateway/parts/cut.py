"""Shares the ops out among a few large parts. It only counts bytes, and writes no op.

It goes through the ops whose files could be handed to another part, in dependency order. Each joins the current part
together with all that it builds on, which is repeated in every part that needs it. When a part is full, the next
one starts, so that files only ever travel forward.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from multidf.base.diagnostics import limits
from multidf.base.llb import graph
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Op, Output
from multidf.gateway.parts.crossings import Crossing, crossings_of

# What travels beside an op: its name, its caps and its line of source.
_OP_OVERHEAD = 700
# The ops that hand one crossing over, on either side.
_CROSSING_OVERHEAD = 1000
# Some room is left for the steps that every part repeats, and for the error in the estimates above.
_FULL_PART = 12 * limits.MIB
_LARGEST_PART = limits.MESSAGE_BYTES
# The daemon's work on each op grows with the number of parts, so a low budget does not multiply them without end.
_USUAL_PART_COUNT = 48
_LARGEST_REPEATED_GRAPH = 32 << 10


class Uncuttable(Exception):
    """An op that is too large together with what it builds on."""

    def __init__(self, op: Op, size: int) -> None:
        self.op = op
        self.size = size


class Cut:
    """`ops` come inputs first, and end with the result."""

    def __init__(self, ops: Sequence[ImportedOp], budget: int) -> None:
        self._size: dict[Op, int] = {op: len(op.data) + _OP_OVERHEAD for op in ops}
        self._target = min(max(budget, sum(self._size.values()) // _USUAL_PART_COUNT), _FULL_PART)
        # For each input of each op, what it takes as a copy whenever the input's op is in another part.
        self.crossings = crossings_of(ops)
        readers = Counter(filter(None, chain.from_iterable(self.crossings.values())))
        repeated = self._cheap_graphs(readers)
        self._never_copy({each for each in readers if each.op in repeated})
        self._offered = Counter(each.op for each in readers if each.op not in repeated)
        self.parts: list[set[Op]] = []
        # The part that hands each output over.
        self.home: dict[Op, int] = {}
        self._fill([op for op in ops if op in self._offered or op is ops[-1]])

    def _cheap_graphs(self, readers: Mapping[Crossing, int]) -> set[Op]:
        """A toolchain has few ops and many files: repeating it in every part is cheaper than copying it."""
        users: Counter[Op] = Counter()
        for crossing, count in readers.items():
            users[crossing.op] += count
        repeated = {op for op in users if graph.source_of(op)}
        room = self._target // 8
        for op, _ in users.most_common():
            ancestry, size = self._small_graph(op, repeated, min(room, _LARGEST_REPEATED_GRAPH))
            repeated |= ancestry
            room -= size
        return repeated

    def _small_graph(self, root: Op, known: set[Op], most_bytes: int) -> tuple[set[Op], int]:
        """The op with all its ancestors that are not known yet; or nothing, if they are too large."""
        found, size = set(), 0
        stack: list[Output | None] = [Output(root)]
        while stack:
            if (output := stack.pop()) and (op := output.op) not in found and op not in known:
                found.add(op)
                size += self._size[op]
                if size > most_bytes:
                    return set(), 0
                stack += op.inputs()
        return found, size

    def _never_copy(self, unwanted: set[Crossing]) -> None:
        for op, crossings in self.crossings.items():
            if not unwanted.isdisjoint(crossings):
                self.crossings[op] = [None if each in unwanted else each for each in crossings]

    def _fill(self, outputs: list[ImportedOp]) -> None:
        part: set[Op] = set()
        received: set[Crossing] = set()
        room = -1
        for op in outputs:
            added, needed, size = self._missing(op, part, received)
            if size > room:
                part, received = set(), set()
                self.parts.append(part)
                added, needed, size = self._missing(op, part, received)
                self._check_fits(op, added)
                # Stages on one large base would otherwise each get a part of their own.
                room = min(max(self._target, size + self._target // 4), _LARGEST_PART - limits.MIB)
            part |= added
            received |= needed
            room -= size
            self.home[op] = len(self.parts) - 1

    def _missing(self, root: Op, part: set[Op], received: set[Crossing]) -> tuple[set[Op], set[Crossing], int]:
        """What a part lacks to make this op, and how many bytes that would add."""
        added: set[Op] = set()
        wanted: set[Crossing] = set()
        stack = [root]
        while stack:
            op = stack.pop()
            if op in added or op in part:
                continue
            added.add(op)
            crossings = self.crossings[op]
            wanted.update(filter(None, crossings))
            stack += [each.op for each, crossing in zip(op.inputs(), crossings, strict=True) if not crossing and each]
        needed = {each for each in wanted - received if each.op not in part and each.op not in added}
        handed_over = len(needed) + self._offered[root]
        return added, needed, sum(self._size[op] for op in added) + handed_over * _CROSSING_OVERHEAD

    def _check_fits(self, root: Op, ops: set[Op]) -> None:
        size = sum(len(op.data) for op in ops)
        if size > _LARGEST_PART or len(self.parts) > limits.PART_COUNT:
            raise Uncuttable(root, size)
