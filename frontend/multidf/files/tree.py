"""Where files come from: a folder on disk, or a tree on the daemon. Only the loader decides what to take from one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from multidf.diagnostics.errors import BuildError

# The roles that a source can have. The command has a further source for each path that is typed.
ENTRY = "entry"
CONTEXT = "context"
DOCKERFILES = "dockerfiles"


class Kind(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    # A pipe, a socket or a device.
    SPECIAL = "special"


class Entry(NamedTuple):
    # From the root of the source, without a leading slash.
    path: str
    kind: Kind
    size: int = 0
    link: str = ""
    # Which of the source's snapshots holds it. Only the source gives this a meaning.
    snapshot: int = 0


class Search(Protocol):
    """What a source needs to know to do no more work than a choice of files takes."""

    def enters(self, folder: str) -> bool: ...

    def transfer_filter(self) -> tuple[list[str], list[str]]:
        """Include and exclude patterns that keep at least every wanted file."""


class FileSource(Protocol):
    def search(self, wanted: Search) -> Mapping[str, Entry]:
        """At least the wanted files, from the folders that it enters. May raise `Unreadable`."""

    def look_up(self, paths: Collection[str]) -> Mapping[str, Entry]:
        """Those of the paths, and of the folders above them, that exist. No link is followed."""

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]: ...

    def shown(self, path: str) -> str:
        """The path as its user knows it."""

    def origin(self, entry: Entry) -> bytes:
        """The definition that loaded it, for provenance."""


class Unreadable(BuildError):
    """The message is the path of a folder that has to be entered and cannot be."""
