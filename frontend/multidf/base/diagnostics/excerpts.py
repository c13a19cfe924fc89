"""As much of a file as a message needs, with every line still at its own number."""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate

from multidf.base.diagnostics.places import Place, Source
from multidf.base.diagnostics.redact import redact_bytes

_CONTEXT_LINES = 3


def clip(line: bytes, width: int) -> bytes:
    line = redact_bytes(line)
    return line if len(line) <= width else line[:width].decode(errors="ignore").encode() + b"..."


@lru_cache(maxsize=4096)
def _lengths_before(source: Source) -> "array[int]":
    """For each line, and for the end, the length of all earlier lines. One file may be quoted many times."""
    return array("q", accumulate(map(len, source.data.split(b"\n")), initial=0))


def keep_lines(source: Source, numbers: Iterable[int], width: int) -> bytes:
    """The numbered lines, clipped, with blank lines in place of the rest."""
    lengths, pieces, previous = _lengths_before(source), [], 1
    for number in sorted({number for number in numbers if 1 <= number < len(lengths)}):
        breaks = number - 1
        line = source.data[lengths[number - 1] + breaks : lengths[number] + breaks]
        pieces += [b"\n" * (number - previous), clip(line, width)]
        previous = number
    return b"".join(pieces)


def around(source: Source, places: Iterable[Place], room: int) -> bytes:
    """The whole file if there is room for it, else the places with a few lines on each side."""
    if len(source.data) <= room:
        return redact_bytes(source.data)
    spans = (range(place.first - _CONTEXT_LINES, shown(place).last + _CONTEXT_LINES + 1) for place in places)
    return keep_lines(source, (number for span in spans for number in span), 200)


def shown(place: Place) -> Place:
    """No reader is helped by more than a few screens of one instruction."""
    return place if place.last - place.first < 200 else place._replace(last=place.first + 199)


def render(path: str, lines: list[bytes], place: Place) -> str:
    """The block that buildctl and buildx print beneath an error."""
    if not 1 <= place.first <= len(lines):
        return ""
    start, end = place.first, min(place.last, len(lines))
    padding = 4 if start == end else 2
    while padding > 0:
        above, below = start > 1, end < len(lines)
        start, end, padding = start - above, end + below, padding - above - below - 1
    rule = "-" * 20 + "\n"
    body = "".join(
        f" {number:3} | {'>>>' if place.first <= number <= place.last else '   '} "
        f"{lines[number - 1].decode(errors='replace')}\n"
        for number in range(start, end + 1)
    )
    return f"{path}:{place.first}\n{rule}{body}{rule}"
