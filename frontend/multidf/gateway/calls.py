"""gRPC's unary calls, on an HTTP/2 connection. It knows no service."""

import binascii
import re
from typing import Generic, TypeVar

from google.protobuf.message import Message

from multidf.base.diagnostics.errors import UNKNOWN, BuildError
from multidf.base.pb import gateway_pb2 as wire
from multidf.gateway.http2 import Connection, Headers

M = TypeVar("M", bound=Message)
# gRPC's status codes.
OK, TOO_LARGE = 0, 8
_HEADERS = ((":authority", "localhost"), ("content-type", "application/grpc"), ("te", "trailers"))
# A message follows a byte that says it is not compressed, and its length in four bytes.
_PREFIX_SIZE = 5


class Call(Generic[M]):
    """It starts at once, and each method waits for its end. `path` is /SERVICE/METHOD."""

    def __init__(self, connection: Connection, path: str, metadata: Headers, request: bytes, reply: type[M]) -> None:
        headers = ((":method", "POST"), (":scheme", "http"), (":path", path), *_HEADERS, *metadata)
        self._connection, self._reply = connection, reply
        self._stream = connection.start(headers, len(request).to_bytes(_PREFIX_SIZE) + request)

    def code(self) -> int:
        self._connection.wait(self._stream)
        return int(self._stream.headers.get(b"grpc-status", UNKNOWN))

    def result(self) -> M:
        if self.code() != OK:
            raise BuildError(self._message(), code=self.code(), details=self._details())
        return self._reply.FromString(b"".join(self._stream.body)[_PREFIX_SIZE:])

    def was_cancelled(self) -> bool:
        return self.code() != OK and "context canceled" in self._message()

    def _message(self) -> str:
        if b"grpc-status" not in self._stream.headers:
            return "the daemon ended a call without an answer"
        escaped = self._stream.headers.get(b"grpc-message", b"")
        # Importing urllib for this would slow every build, since each asks for a file that is not there.
        message = re.sub(rb"%([0-9A-Fa-f]{2})", lambda escape: binascii.unhexlify(escape[1]), escaped)
        return message.decode(errors="replace")

    def _details(self) -> list[tuple[str, bytes]]:
        # The base64 may come without its padding, and too much of that does no harm.
        encoded = self._stream.headers.get(b"grpc-status-details-bin", b"") + b"=="
        return [(each.type_url, each.value) for each in wire.Status.FromString(binascii.a2b_base64(encoded)).details]
