"""Writes the definition of each part, with the steps that hand files from one part to the next.

A nested definition has one result. So a part ends in a bundle: one filesystem with a folder for each crossing that
later parts read. A reader copies its folder back out, and is otherwise the op that it was.

A part refers only to the one before it, whose bundle also carries what is still needed from earlier ones. The daemon
follows every path between nested builds for each op that it loads, so parts that all referred to one another would
take time that doubles with each. The last part may read every bundle, as that adds only one path to each.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from hashlib import sha256

from multidf.base.llb import files, graph
from multidf.base.llb.definition import DefinitionWriter, WrittenOp, metadata_of
from multidf.base.llb.files import FileAction, FileOp
from multidf.base.llb.imported import ImportedOp, body_of
from multidf.base.llb.ops import Label, Op, Output, input_field
from multidf.base.pb import ops_pb2 as pb
from multidf.gateway.parts.crossings import ROOT, Crossing
from multidf.gateway.parts.cut import Cut

# A copy cannot set the mode of a root folder, so a mounted root comes back as a folder below it.
_BOXED_ROOT = "/root"
_FOLDER_MODE = 0o755
_ANY_BUNDLE = Output(WrittenOp("any"))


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
        # For each part, what it reads of other parts, with the number of the one that hands it over.
        self._received: list[dict[Crossing, int]] = [{} for _ in cut.parts]
        # For each part, the latest bundle that must still hold its offers.
        self._carried_until = list(range(len(cut.parts)))
        self._folders: dict[Crossing, str] = {}
        self._unpacking_bodies: dict[Crossing, bytes] = {}
        self._taken: set[str] = set()
        for number in range(len(cut.parts)):
            self._note_needs(number)

    def _members(self, part: int) -> list[ImportedOp]:
        return [self._ops[position] for position in sorted(map(self._position.__getitem__, self._cut.parts[part]))]

    def _note_needs(self, part: int) -> None:
        present = self._cut.parts[part]
        received = self._received[part]
        for op in self._members(part):
            for crossing in self._cut.crossings[op]:
                if crossing and crossing.op not in present:
                    home = received[crossing] = self._cut.home[crossing.op]
                    if crossing not in self._folders:
                        self._offers[home][crossing] = op
                        self._folders[crossing] = f"/{home}/{self._new_name(crossing)}"
        if part != self._last:
            for home in set(received.values()):
                self._carried_until[home] = part - 1

    def _new_name(self, crossing: Crossing) -> str:
        """The name enters the cache key, so equal files from another recipe, with other times, are not mixed up."""
        recipe = repr((self._recipes[crossing.op], crossing.slot, crossing.paths))
        name = sha256(recipe.encode()).hexdigest()[:16]
        while name in self._taken:
            name += "+"
        self._taken.add(name)
        return name

    def definition(self, part: int, slot: int) -> bytes:
        """`slot` is the output of the last op that is the result of the whole."""
        pieces: list[bytes] = []
        writer = DefinitionWriter(pieces.append, lean=True)
        unpacked = self._unpack(part, writer)
        digests: dict[Op, str] = {}
        for op in self._members(part):
            crossings = self._cut.crossings[op]
            inputs = [
                unpacked.get(crossing) or input_field(digests[source.op], source.slot)
                for source, crossing in zip(op.sources, crossings, strict=True)
            ]
            boxed = {
                number for number, each in enumerate(crossings) if each and each.shows_root_folder and each in unpacked
            }
            digests[op] = writer.add(b"".join(inputs) + _body(op, boxed), op.encoded_metadata, op.places)
        is_last = part == self._last
        writer.finish(Output(WrittenOp(digests[self._ops[-1]]), slot) if is_last else self._bundle(part, digests))
        return b"".join(pieces)

    def _unpack(self, part: int, writer: DefinitionWriter) -> dict[Crossing | None, bytes]:
        """Writes the op that brings each crossing out of a bundle, and gives that op as an input for others."""
        metadata = metadata_of(FileOp(None, (), _label("unpack files", part)))

        @cache
        def bundle_as_input(holder: int) -> bytes:
            writer.add_graph(self._bundles[holder])
            return input_field(self._bundles[holder].op.digest, 0)

        unpacked: dict[Crossing | None, bytes] = {}
        for crossing, home in self._received[part].items():
            bundle = bundle_as_input(home if part == self._last else part - 1)
            unpacked[crossing] = input_field(writer.add(bundle + self._unpacking_body(crossing), metadata), 0)
        return unpacked

    def _unpacking_body(self, crossing: Crossing) -> bytes:
        """Every part that reads a crossing unpacks it alike, only from another bundle. So it is encoded once."""
        if crossing not in self._unpacking_bodies:
            actions = [FileAction(change, _ANY_BUNDLE) for change in _unpacking(crossing, self._folders[crossing])]
            self._unpacking_bodies[crossing] = body_of(FileOp(None, actions, Label()).encode())
        return self._unpacking_bodies[crossing]

    def _bundle(self, part: int, digests: Mapping[Op, str]) -> Output:
        actions = [FileAction(pb.FileActionMkDir(path=f"/{part}", mode=_FOLDER_MODE, timestamp=0))]
        for earlier in range(part):
            if self._carried_until[earlier] >= part:
                actions.append(FileAction(_copy(f"/{earlier}", f"/{earlier}"), self._bundles[part - 1]))
        for crossing, reader in self._offers[part].items():
            source = Output(WrittenOp(digests[crossing.op]), crossing.slot)
            if not crossing.is_whole:
                source = _pick(source, crossing, reader, part)
            actions.append(FileAction(_copy(ROOT, self._folders[crossing]), source))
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
        actions.append(FileAction(change, source))
    place = reader.places[0] if reader.places else None
    return Output(FileOp(None, actions, _label("pick files", part)._replace(place=place)))


def _body(op: ImportedOp, boxed_inputs: set[int]) -> bytes:
    """All of the op but its inputs. The mounts of some inputs select the folder in which their root came back."""
    body = body_of(op.data)
    if not boxed_inputs:
        return body
    message = pb.Op.FromString(body)
    for mount in message.exec.mounts:
        if mount.input in boxed_inputs:
            mount.selector = _BOXED_ROOT
    # As in Go, the oneof comes last.
    process = pb.Op(exec=message.exec).SerializeToString()
    message.ClearField("exec")
    return message.SerializeToString() + process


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
        digest = sha256(body_of(op.data) if source is None else source.identifier.encode())
        for each in op.sources:
            digest.update(recipes[each.op])
        recipes[op] = digest.digest()
    return recipes
