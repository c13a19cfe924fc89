"""Places and sources as they appear in the JSON of replies. Zero values are left out, as Go leaves them."""

from collections.abc import Iterable

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.limits import MIB
from multidf.base.diagnostics.places import Place, Source
from multidf.base.gocompat.jsonfmt import omit_empty
from multidf.base.pb import ops_pb2 as pb

Json = dict[str, object]
_SOURCE_BUDGET = 4 * MIB


def span(first: int, last: int) -> Json:
    return {"start": omit_empty({"line": first}), "end": omit_empty({"line": last})}


def ranges(place: Place) -> list[Json]:
    return [span(line, line) for line in range(place.first, place.last + 1)]


def source_info(source: Source, data: bytes) -> Json:
    origin = _definition(pb.Definition.FromString(source.origin)) if source.origin else None
    return omit_empty({"filename": source.path, "data": data, "definition": origin, "language": "Dockerfile"})


def op_metadata(metadata: pb.OpMetadata) -> Json:
    fields: Json = {}
    for field, value in metadata.ListFields():
        if field.name in ("description", "caps"):
            fields[field.name] = dict(sorted(value.items()))
        else:
            fields[field.name] = value if field.message_type is None else {f.name: v for f, v in value.ListFields()}
    return fields


def _definition(definition: pb.Definition) -> Json:
    metadata = {digest: op_metadata(definition.metadata[digest]) for digest in sorted(definition.metadata)}
    located: Json = {digest: {} for digest in sorted(definition.Source.locations)}
    return {"def": list(getattr(definition, "def")), "metadata": metadata, "Source": omit_empty({"locations": located})}


class SourceTable:
    """The files that a reply points into: whole if there is room, else only around its places."""

    def __init__(self, first: Source, places: Iterable[Place]) -> None:
        self._places: dict[Source, list[Place]] = {first: []}
        for place in places:
            self._places.setdefault(place.source, []).append(place)
        self._numbers = {source: number for number, source in enumerate(self._places)}
        self.data = self._contents()

    def _contents(self) -> dict[Source, bytes]:
        all_fit = sum(len(source.data) for source in self._places) <= _SOURCE_BUDGET
        room, left = _SOURCE_BUDGET if all_fit else _SOURCE_BUDGET // len(self._places), _SOURCE_BUDGET
        contents = {}
        for source, places in self._places.items():
            data = excerpts.around(source, places, room)
            contents[source] = data if all_fit or len(data) <= left else b""
            left -= len(contents[source])
        return contents

    def location(self, place: Place) -> Json:
        return omit_empty({"sourceIndex": self._numbers[place.source], "ranges": ranges(place)})
