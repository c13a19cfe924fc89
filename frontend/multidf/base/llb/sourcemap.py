"""Ties op digests to lines of files."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.limits import MIB
from multidf.base.diagnostics.places import Place, Source
from multidf.base.diagnostics.redact import redact_bytes
from multidf.base.pb import ops_pb2 as pb

# A failing step's error carries its whole file once for each place of the step. From 10 MB it is unreadable.
_MOST_PER_ERROR = 4 * MIB
_LEAN_WIDTH = 100
_LEAN_ORIGIN = 4096


def info(source: Source, data: bytes) -> pb.SourceInfo:
    origin = pb.Definition.FromString(source.origin) if source.origin else None
    return pb.SourceInfo(filename=source.path, data=data, language="Dockerfile", definition=origin)


def ranges(place: Place) -> list[pb.Range]:
    lines = range(place.first, place.last + 1)
    return [pb.Range(start=pb.Position(line=line), end=pb.Position(line=line)) for line in lines]


def write(into: pb.Source, places: Mapping[str, Sequence[Place]], *, lean: bool) -> None:
    """A lean map keeps the start of each instruction's first line, and nothing else of a file."""
    first_lines: dict[Source, set[int]] = {}
    # An input from another target may bring a file that we have too.
    twins: dict[tuple[str, bytes], Source] = {}

    def listed_as(source: Source) -> Source:
        return twins.setdefault((source.path, source.data), source)

    for listed in places.values():
        for place in listed:
            first_lines.setdefault(listed_as(place.source), set()).add(place.first)
    entries = {}
    for number, (source, lines) in enumerate(first_lines.items()):
        whole = not lean and len(source.data) <= _MOST_PER_ERROR
        data = redact_bytes(source.data) if whole else excerpts.keep_lines(source, lines, _LEAN_WIDTH)
        into.infos.append(info(source, data))
        if lean and len(source.origin) > _LEAN_ORIGIN:
            # A file that came in as a frontend input is all there in the definition that loaded it.
            into.infos[-1].ClearField("definition")
        entries[source] = number, whole, len(data)
    for digest, listed in places.items():
        locations, carried = into.locations[digest].locations, 0
        for place in listed:
            number, whole, size = entries[listed_as(place.source)]
            carried += size
            if carried > _MOST_PER_ERROR and locations:
                break
            lines_shown = range(place.first, (place.last if whole else place.first) + 1)
            locations.add(sourceIndex=number).MergeFromString(b"".join(map(_encoded_line, lines_shown)))


@lru_cache(maxsize=65536)
def _encoded_line(line: int) -> bytes:
    position = pb.Position(line=line)
    return pb.Location(ranges=[pb.Range(start=position, end=position)]).SerializeToString()
