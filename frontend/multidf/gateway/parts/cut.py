"""Shares the ops out among a few large parts. It only counts bytes, and writes no op."""

from collections import Counter
from collections.abc import Iterator, Sequence

from multidf.base.diagnostics import limits
from multidf.base.llb import graph
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Op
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
        # For each op, the inputs that it takes as a copy whenever their op is in another part.
        self.crossings: dict[Op, dict[int, Crossing]] = {op: crossings_of(op) for op in ops}
        self._keep_cheap_graphs_whole()
        self._offered = Counter(each.output.op for each in set(self._all_crossings()))
        self.parts: list[set[Op]] = []
        # The part that hands each output over.
        self.home: dict[Op, int] = {}
        self._fill([op for op in ops if op in self._offered or op is ops[-1]])

    def _all_crossings(self) -> Iterator[Crossing]:
        for by_input in self.crossings.values():
            yield from by_input.values()

    def _keep_cheap_graphs_whole(self) -> None:
        """A toolchain has few ops and many files: repeating it in every part is cheaper than copying it."""
        users = Counter(each.output.op for each in self._all_crossings())
        repeated = {op for op in users if graph.source_of(op)}
        room = self._target // 8
        for op, _ in users.most_common():
            ancestry, size = self._small_graph(op, repeated, min(room, _LARGEST_REPEATED_GRAPH))
            repeated |= ancestry
            room -= size
        for op, by_input in self.crossings.items():
            self.crossings[op] = {number: each for number, each in by_input.items() if each.output.op not in repeated}

    def _small_graph(self, root: Op, known: set[Op], most_bytes: int) -> tuple[set[Op], int]:
        """The op with all its ancestors that are not known yet; or nothing, if they are too large."""
        found, size, stack = set(), 0, [root]
        while stack:
            op = stack.pop()
            if op not in found and op not in known:
                found.add(op)
                size += self._size[op]
                if size > most_bytes:
                    return set(), 0
                stack += (each.op for each in op.inputs() if each)
        return found, size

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
            wanted.update(crossings.values())
            stack += (each.op for number, each in enumerate(op.inputs()) if each and number not in crossings)
        needed = {each for each in wanted - received if each.output.op not in part and each.output.op not in added}
        handed_over = len(needed) + self._offered[root]
        return added, needed, sum(self._size[op] for op in added) + handed_over * _CROSSING_OVERHEAD

    def _check_fits(self, root: Op, ops: set[Op]) -> None:
        size = sum(len(op.data) for op in ops)
        if size > _LARGEST_PART or len(self.parts) > limits.PART_COUNT:
            raise Uncuttable(root, size)
