"""Records what is read of the client's folders. It does not decide what is transferred: `transfer.pools` does."""

from typing import NamedTuple

from multidf.base.files.context import Wanted
from multidf.base.gocompat import paths
from multidf.base.llb import files
from multidf.base.llb.ops import Op, Output
from multidf.base.llb.sources import SourceOp
from multidf.compiler.facts.needs import Origin
from multidf.compiler.request import contexts
from multidf.compiler.request.contexts import ClientFolder
from multidf.compiler.request.options import Options

EVERYTHING = "/"


class Reader(NamedTuple):
    """One op that transfers a client's folder, with what was read through it. Paths start with a slash."""

    op: SourceOp
    folder: ClientFolder
    paths: frozenset[str]
    # Paths that stock adds to the filter though nothing reads them, as for a tmpfs mount.
    idle_paths: frozenset[str]
    # Layers were put on it, so all that is transferred goes into their cache keys.
    is_built_on: bool
    # The folder as stages get it. For a subfolder that is a copy out of `op`.
    root: Output


class FolderUse:
    """A `Reader` while stages are still being lowered."""

    def __init__(self, options: Options, folder: ClientFolder) -> None:
        self.folder = folder
        self._op = contexts.local_source(options, folder)
        self.root = files.folder_as_root(Output(self._op), folder.path) if folder.path else Output(self._op)
        self._paths: set[str] = set()
        self._idle_paths: set[str] = set()
        self.is_built_on = False

    def add(self, path: str) -> None:
        self._paths.add(paths.rooted(path))

    def add_idle(self, path: str) -> None:
        self._idle_paths.add(paths.rooted(path))

    def finish(self) -> Reader:
        read, idle = frozenset(self._paths), frozenset(self._idle_paths)
        return Reader(self._op, self.folder, read, idle, self.is_built_on, self.root)


class Filesystem(NamedTuple):
    """A filesystem as `--from` sees it."""

    root: Output | None
    # Set if it is, or is built on, a client's folder.
    reading: FolderUse | None = None


class Read(NamedTuple):
    """Something that a stage reads of a client's folder."""

    folder: ClientFolder
    # It is everything, if the path depends on a base image that is not known.
    wanted: Wanted = Wanted()
    # What the path depends on.
    origin: Origin = Origin.NONE
    # The op that reads it. None if the stage builds on the folder, or if the step could not be made.
    step: Op | None = None

    @property
    def is_guess(self) -> bool:
        return Origin.UNKNOWN_BASE in self.origin
