"""Files as the user knows them, and line ranges within them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MOST_PASTES_SHOWN = 40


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

    @property
    def included_from(self) -> str:
        """An ending for a message about a pasted line, and empty for any other."""
        return f" (included from {', '.join(map(str, self.trail()[1:]))})" if self.pasted_at else ""

    def says(self, message: str) -> str:
        return f"{self}: {message}{self.included_from}"

    def __str__(self) -> str:
        return f"{self.source.path}:{max(self.first, 1)}"


def with_trails(places: Iterable[Place]) -> list[Place]:
    """The places and the lines that pasted them, each once and each standing alone."""
    return list(dict.fromkeys(Place(*each[:3]) for place in places for each in place.trail()))


def with_all_pastes(copies: Sequence[Place]) -> Place:
    """For showing a line that is pasted several times: one place, with the lines of all the trails in its own."""
    pastes = with_trails(copy.pasted_at for copy in copies if copy.pasted_at)
    trail = None
    for place in reversed(pastes[:_MOST_PASTES_SHOWN]):
        trail = place._replace(pasted_at=trail)
    return copies[0]._replace(pasted_at=trail)


class Notice(NamedTuple):
    """A warning of our own. Unlike a lint finding, it cannot be skipped and never fails a build."""

    message: str
    place: Place | None = None

    def __str__(self) -> str:
        return self.place.says(self.message) if self.place else self.message
