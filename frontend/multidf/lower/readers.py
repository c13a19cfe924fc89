"""Records what is read of the client's folders. It does not decide what is transferred: `transfer.pools` does."""

from typing import NamedTuple

from multidf.gocompat import paths
from multidf.llb import files
from multidf.llb.ops import Output
from multidf.llb.sources import SourceOp
from multidf.request import contexts
from multidf.request.contexts import ClientFolder
from multidf.request.options import Options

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


class Reading:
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
        return Reader(self._op, self.folder, frozenset(self._paths), frozenset(self._idle_paths), self.is_built_on)


class Files(NamedTuple):
    """A filesystem as `--from` sees it."""

    root: Output | None
    # Set if it is, or is built on, a client's folder.
    reading: Reading | None = None


class Read(NamedTuple):
    """A path that one stage reads. It is None if it depends on a base image that is not known."""

    folder: ClientFolder
    path: str | None
