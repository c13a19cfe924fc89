"""An exception as the status that clients show."""

import traceback

from multidf import __version__
from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.errors import UNKNOWN, BuildError, printable, shorten
from multidf.base.diagnostics.places import with_trails
from multidf.base.diagnostics.redact import redact
from multidf.base.pb import gateway_pb2 as wire
from multidf.compiler.replies import locations
from multidf.compiler.request.options import typed_detail

_WHOLE_FILE = 128 << 10
# With the message, they must fit the smallest cap that a daemon has.
_MOST_DETAIL_BYTES = 3 << 20


def describe(error: Exception) -> str:
    if isinstance(error, BuildError):
        return printable(str(error))
    if isinstance(error, MemoryError):
        return "multi-df ran out of memory"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = redact(shorten(f"{type(error).__name__}: {error}", 500))
    where = f"{frame.filename.rpartition('/multidf/')[2]} line {frame.lineno}"
    return printable(f"this is a bug in the multi-df frontend ({__version__}), please report it: {cause}, in {where}")


def status_of(error: Exception) -> wire.Status:
    if not isinstance(error, BuildError):
        traceback.print_exception(error)  # To the daemon's log, for the report.
        return wire.Status(code=UNKNOWN, message=describe(error))
    details = list(error.details)
    for place in with_trails(error.places):
        info = locations.source_info(place.source, excerpts.around(place.source, [place], _WHOLE_FILE))
        details.append(typed_detail("Source", {"info": info, "ranges": locations.ranges(excerpts.shown(place))}))
    status, room = wire.Status(code=error.code, message=describe(error)), _MOST_DETAIL_BYTES
    for kind, value in details:
        if len(value) <= room:
            status.details.add(type_url=kind, value=value)
            room -= len(value)
    return status
