"""Writes the ops of each part, with the steps that hand files from one part to the next.

A nested definition has one result. So a part ends in a bundle: one filesystem with a folder for each crossing that
later parts read. A reader copies its folder back out, and is otherwise the op that it was.

A part refers only to the one before it, whose bundle also carries what is still needed from earlier ones. The daemon
follows every path between nested builds for each op that it loads, so parts that all referred to one another would
take time that doubles with each. The last part may read every bundle, as that adds only one path to each.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from multidf.base.llb import files, graph
from multidf.base.llb.files import Action, FileOp
from multidf.base.llb.imported import ImportedOp
from multidf.base.llb.ops import Label, Op, Output
from multidf.base.pb import ops_pb2 as pb
from multidf.gateway.parts.crossings import ROOT, Crossing
from multidf.gateway.parts.cut import Cut

# A copy cannot set the mode of a root folder, so a mounted root comes back as a folder below it.
_BOXED_ROOT = "/root"
_FOLDER_MODE = 0o755
_Copies = dict[Op, Op]


class Stitcher:
    """`solve` gives the op that builds the part of that number."""

    def __init__(self, ops: Sequence[ImportedOp], cut: Cut, solve: Callable[[int], Output]) -> None:
        self._ops = ops
        self._cut = cut
        self._last = len(cut.parts) - 1
        self._bundles = [solve(number) for number in range(self._last)]
        self._position: dict[Op, int] = {op: number for number, op in enumerate(ops)}
        self._recipes = _recipes(ops)
        # For each part, what it hands over, with an op that reads it.
        self._offers: list[dict[Crossing, ImportedOp]] = [{} for _ in cut.parts]
        # For each part, the latest bundle that must still hold its offers.
        self._carried_until = list(range(len(cut.parts)))
        self._folders: dict[Crossing, str] = {}
        self._taken: set[str] = set()
        for number in range(len(cut.parts)):
            self._note_needs(number)

    def _members(self, part: int) -> list[ImportedOp]:
        return [self._ops[position] for position in sorted(map(self._position.__getitem__, self._cut.parts[part]))]

    def _received(self, op: Op, part: int) -> dict[int, Crossing]:
        present = self._cut.parts[part]
        return {number: each for number, each in self._cut.crossings[op].items() if each.output.op not in present}

    def _note_needs(self, part: int) -> None:
        for op in self._members(part):
            for crossing in self._received(op, part).values():
                home = self._cut.home[crossing.output.op]
                self._offers[home].setdefault(crossing, op)
                if part != self._last:
                    self._carried_until[home] = part - 1
                if crossing not in self._folders:
                    self._folders[crossing] = f"/{home}/{self._new_name(crossing)}"

    def _new_name(self, crossing: Crossing) -> str:
        """The name enters the cache key, so equal files from another recipe, with other times, are not mixed up."""
        recipe = repr((self._recipes[crossing.output.op], crossing.output.slot, crossing.paths))
        name = sha256(recipe.encode()).hexdigest()[:16]
        while name in self._taken:
            name += "+"
        self._taken.add(name)
        return name

    def results(self) -> Iterator[Output | None]:
        """The result of each part in turn, so that only one is in memory at a time."""
        for part in range(self._last + 1):
            copies: _Copies = {}
            unpacked: dict[Crossing, Output] = {}
            for op in self._members(part):
                received = self._received(op, part)
                for crossing in received.values():
                    if crossing not in unpacked:
                        unpacked[crossing] = self._unpack(crossing, part)
                copies[op] = _rewire(op, received, copies, unpacked)
            yield self._bundle(part, copies) if part != self._last else Output(copies[self._ops[-1]])

    def _unpack(self, crossing: Crossing, part: int) -> Output:
        holder = self._cut.home[crossing.output.op] if part == self._last else part - 1
        actions = [Action(change, self._bundles[holder]) for change in _unpacking(crossing, self._folders[crossing])]
        return Output(FileOp(None, actions, _label("unpack files", part)))

    def _bundle(self, part: int, copies: _Copies) -> Output:
        actions = [Action(pb.FileActionMkDir(path=f"/{part}", mode=_FOLDER_MODE, timestamp=0))]
        for earlier in range(part):
            if self._carried_until[earlier] >= part:
                actions.append(Action(_copy(f"/{earlier}", f"/{earlier}"), self._bundles[part - 1]))
        for crossing, reader in self._offers[part].items():
            source = Output(copies[crossing.output.op], crossing.output.slot)
            if not crossing.is_whole:
                source = _pick(source, crossing, reader, part)
            actions.append(Action(_copy(ROOT, self._folders[crossing]), source))
        return Output(FileOp(None, actions, _label("bundle files", part)))


def _unpacking(crossing: Crossing, folder: str) -> list[pb.FileActionCopy]:
    """The copies that bring a crossing back out of its folder in a bundle."""
    if not crossing.shows_root_folder:
        return [_copy_contents(folder, ROOT)]
    root = _copy(folder, _BOXED_ROOT)
    if not crossing.is_writable_root:
        return [root]
    # A writable mount is a new overlay layer, whose root has the owner of the one below but the usual mode.
    root.mode = _FOLDER_MODE
    root.exclude_patterns.append("*")
    return [root, _copy_contents(folder, _BOXED_ROOT)]


def _pick(source: Output, crossing: Crossing, reader: ImportedOp, part: int) -> Output:
    """Only the paths that are read. A missing one fails here, so this step has the reader's place."""
    actions = []
    for path in crossing.paths:
        change = _copy(path, path)
        change.followSymlink = change.createDestPath = True
        actions.append(Action(change, source))
    place = reader.places[0] if reader.places else None
    return Output(FileOp(None, actions, _label("pick files", part)._replace(place=place)))


def _rewire(op: ImportedOp, received: dict[int, Crossing], copies: _Copies, unpacked: dict[Crossing, Output]) -> Op:
    sources = []
    for number, source in enumerate(op.sources):
        if number in received:
            sources.append(unpacked[received[number]])
        else:
            sources.append(Output(copies[source.op], source.slot))
    selectors = {number: _BOXED_ROOT for number, crossing in received.items() if crossing.shows_root_folder}
    return op if sources == op.sources else op.rewired(sources, selectors)


def _copy(source: str, destination: str) -> pb.FileActionCopy:
    return pb.FileActionCopy(src=source, dest=destination, mode=files.KEEP_MODE, timestamp=files.NO_TIMESTAMP)


def _copy_contents(source: str, destination: str) -> pb.FileActionCopy:
    change = _copy(source, destination)
    change.dirCopyContents = True
    return change


def _label(action: str, part: int) -> Label:
    """All of a part's helper steps show as one line of progress."""
    name = f"[internal] {action} for part {part + 1}"
    return Label(name, group=pb.ProgressGroup(id=name, name=name))


def _recipes(ops: Sequence[ImportedOp]) -> dict[Op, bytes]:
    """Like the digests, but the same from one build to the next, as they leave the client's session out."""
    recipes: dict[Op, bytes] = {}
    for op in ops:
        source = graph.source_of(op)
        digest = sha256(op.body() if source is None else source.identifier.encode())
        for each in op.sources:
            digest.update(recipes[each.op])
        recipes[op] = digest.digest()
    return recipes
