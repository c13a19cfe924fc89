"""The sources that the loader reads, by role: those that it is given, and those that are opened only if used."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from multidf.diagnostics.errors import BuildError
from multidf.files.tree import ENTRY, Entry, FileSource
from multidf.program.model import Location
from multidf.syntax.scanner import Setting


class Address(NamedTuple):
    role: str
    path: str


class Scope(NamedTuple):
    """What the prefixes of paths mean in one program."""

    # The folder of the build context from which `context:` starts.
    context: str
    libraries: tuple[tuple[str, Setting], ...]


class Host(Protocol):
    """The frontend or the command. Each method gives a role, under which it has added the source to the loader's."""

    def library(self, name: str, url: str) -> str:
        """The client's named context outranks the URL."""

    def original(self, location: Location) -> Location:
        """Where the file's fragments are, if the client sent only a copy of the file itself."""


class Sources:
    def __init__(self, by_role: Mapping[str, FileSource], host: Host | None) -> None:
        self._by_role = by_role
        self._host = host
        self._libraries: dict[tuple[str, str], str | BuildError] = {}

    def __getitem__(self, role: str) -> FileSource:
        return self._by_role[role]

    def origin(self, role: str, entry: Entry) -> bytes:
        return self[role].origin(entry) if role == ENTRY else b""

    def home(self, location: Location) -> Location:
        return self._host.original(location) if self._host else location

    def library(self, name: str, url: Setting) -> str:
        """The role of a library, which is fetched when it is first asked for."""
        key = name, url.value
        if key not in self._libraries:
            try:
                if not self._host:
                    raise BuildError("nothing can be fetched here")
                self._libraries[key] = self._host.library(name, url.value)
            except BuildError as error:
                self._libraries[key] = error.within(f"failed to load the library {name} of {url.place}")
        role = self._libraries[key]
        if isinstance(role, BuildError):
            raise role.within("")
        return role
