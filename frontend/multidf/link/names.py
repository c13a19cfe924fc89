"""What a name in FROM, `--from` or `from=` means.

In order: an earlier stage of the same file; a stage of another file; an image. A named context comes before them
all, by replacing the stage or the image. A stage never means itself or a duplicate of itself.
"""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.diagnostics.suggest import hint
from multidf.gocompat.text import quote, signed
from multidf.link.nodes import SCRATCH, Edge, Node, Step
from multidf.oci import reference
from multidf.request.options import Options
from multidf.syntax.expand import expand, no_variables
from multidf.syntax.instructions import Copy, Instruction, Run
from multidf.syntax.parser import Dockerfile
from multidf.syntax.template import Style

_NO_VARIABLES = (
    "variable expansion is not supported for --from, "
    "define a new stage with FROM using ARG from global scope as a workaround"
)


class Names:
    def __init__(self, nodes: list[Node], options: Options) -> None:
        self._options = options
        self._by_file: dict[Dockerfile, list[Node]] = {}
        self._by_name: dict[str, dict[Dockerfile, list[Node]]] = {}
        self._mounted: dict[tuple[Dockerfile, str], Node] = {}
        for node in nodes:
            self._by_file.setdefault(node.file, []).append(node)
            if node.name:
                self._by_name.setdefault(node.name, {}).setdefault(node.file, []).append(node)

    def exported(self) -> dict[str, list[Node]]:
        """For each name, the stage that each file offers under it: its last."""
        return {name: [each[-1] for each in files.values()] for name, files in self._by_name.items()}

    def _in_other_file(self, user: Node, name: str) -> Node | None:
        if name != user.name and name != SCRATCH:
            for file, stages in self._by_name.get(name, {}).items():
                if file is not user.file:
                    return stages[-1]
        return None

    def parent(self, node: Node) -> Node | None:
        """FROM is case-sensitive, and takes a later stage's name for an image."""
        own = self._by_name.get(node.base_name, {}).get(node.file, [])
        if earlier := bisect_left(own, node.index, key=attrgetter("index")):
            return own[earlier - 1]
        return None if own and self._options.local_duplicates else self._in_other_file(node, node.base_name)

    def _stage(self, user: Node, name: str) -> Node | None:
        """`--from` ignores case, and takes the last stage of a name even if that comes later."""
        own = self._by_name.get(name, {}).get(user.file)
        found = own and (own[-1] if own[-1] is not user else own[-2] if len(own) > 1 else None)
        if found and (found.index < user.index or self._options.local_duplicates):
            return found
        return self._in_other_file(user, name) or found or None

    def step(self, user: Node, instruction: Instruction, *, is_trigger: bool = False) -> Step:
        command, place = instruction.command, instruction.place
        found: list[Node | None] = []
        try:
            if isinstance(command, Run):
                found = [self._mount_source(user, mount.source, place) for mount in command.mounts]
            elif isinstance(command, Copy):
                found = [self._copy_source(user, command.source, place) if command.source else None]
        except BuildError as error:
            raise error.at(place) from None
        file, index = user.file, user.index
        edges = [Edge(node, place, node.index > index and node.file is file) if node else None for node in found]
        return Step(instruction, tuple(edges), is_trigger)

    def _mount_source(self, user: Node, name: str, place: Place) -> Node | None:
        # Stock gives a mount without `from` the stage named scratch, if the file has one.
        stage = self._stage(user, name.lower() or SCRATCH)
        if stage or not name:
            return stage
        if self._options.has_contexts or name.lower() == user.name:
            # Each use of a client folder has its own path filter.
            return self._outside(user, name, place)
        if (user.file, name) not in self._mounted:
            self._mounted[user.file, name] = self._outside(user, name, place)
        return self._mounted[user.file, name]

    def _copy_source(self, user: Node, name: str, place: Place) -> Node:
        if expand(name, Style(user.file.escape), no_variables) != name:
            raise BuildError(_NO_VARIABLES)
        number = signed(name) if name[-1].isdigit() else None
        if number is None:
            return self._stage(user, name.lower()) or self._outside(user, name, place)
        stages = self._by_file[user.file]
        if 0 <= number < len(stages):
            return stages[number]
        for position, image in enumerate(self._images_before(user.file, place), len(stages)):
            if position == number:
                return self._outside(user, image, place)
        raise BuildError(f"invalid stage index {number}")

    def _images_before(self, file: Dockerfile, place: Place) -> Iterator[str]:
        """Stock numbers the images that `--from` names after the stages, and a number may reach them."""
        for node in self._by_file[file]:
            for step in node.steps:
                for edge in step.sources if step.instruction.place != place or step.is_trigger else ():
                    if edge and not edge.node.stage:
                        yield edge.node.base_name
                    elif not edge and isinstance(step.instruction.command, Run):
                        yield SCRATCH

    def _outside(self, user: Node, name: str, place: Place) -> Node:
        node = Node(user.file, -1, None, place)
        node.base_name, node.trigger_depth = name, user.trigger_depth + 1
        node.named_after_user = name.lower() == user.name
        self.check_image_name(name)
        return node

    def check_image_name(self, name: str) -> None:
        try:
            reference.parse(name)
        except BuildError as error:
            raise error.within(f"failed to parse stage name {quote(name)}", hint(name, self._by_name)) from None
