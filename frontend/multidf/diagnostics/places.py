"""Files as the user knows them, and line ranges within them."""

from typing import NamedTuple


class Source:
    """One file's text. Compared by identity: two files may have the same name and content."""

    __slots__ = ("data", "origin", "path")

    def __init__(self, path: str, data: bytes, origin: bytes = b"") -> None:
        self.path = path
        self.data = data
        # The serialised definition that loaded it, which provenance records.
        self.origin = origin


class Place(NamedTuple):
    source: Source
    first: int
    last: int
    # The `INCLUDE` line that pasted this one, if the line stands in a fragment.
    pasted_at: "Place | None" = None

    def trail(self) -> list["Place"]:
        """This place, and then each line that led to it."""
        places = [self]
        while following := places[-1].pasted_at:
            places.append(following)
        return places

    @property
    def outermost(self) -> "Place":
        """The line of the Dockerfile in which this one ends up."""
        return self.trail()[-1] if self.pasted_at else self

    def __str__(self) -> str:
        return f"{self.source.path}:{max(self.first, 1)}"


class Notice(NamedTuple):
    """A warning of our own. Unlike a lint finding, it cannot be skipped and never fails a build."""

    message: str
    place: Place | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message
