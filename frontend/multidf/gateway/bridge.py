"""LLBBridge's calls. Each starts at once and returns something to wait on, so that calls overlap."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

from multidf.base.diagnostics import limits
from multidf.base.llb.ops import embed
from multidf.base.pb import gateway_pb2 as wire
from multidf.gateway.calls import TOO_LARGE, Call
from multidf.gateway.http2 import Connection, Headers

T = TypeVar("T")
M = TypeVar("M", bound=Message)
_UNKNOWN_FIELD = 15
_BUFFER = 64 << 10
_SERVICE = "/moby.buildkit.v1.frontend.LLBBridge/"


def overlapped(started: Iterable[T], window: int) -> Iterator[T]:
    """Draw calls from a lazy iterable ahead of their use, so that `window` of them are in flight."""
    waiting: deque[T] = deque()
    for call in started:
        waiting.append(call)
        if len(waiting) >= window:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _raw(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


class Bridge:
    """`metadata` goes with every call. A frontend needs none, since its connection belongs to one build."""

    def __init__(self, connection: Connection, metadata: Headers = ()) -> None:
        self._connection = connection
        self._metadata = metadata
        self._largest_message = 0

    @classmethod
    def on_standard_streams(cls) -> "Bridge":
        """Call it after `preface.send`. From here on anything printed goes to the daemon's log."""
        to_daemon = os.dup(1)
        os.dup2(2, 1)
        return cls(Connection(os.fdopen(0, "rb", _BUFFER), os.fdopen(to_daemon, "wb", _BUFFER)))

    def _start(self, name: str, request: Message | bytes, reply: type[M]) -> Call[M]:
        data = request if isinstance(request, bytes) else request.SerializeToString()
        return Call(self._connection, _SERVICE + name, self._metadata, data, reply)

    def ping(self) -> Call[wire.PongResponse]:
        return self._start("Ping", wire.Nothing(), wire.PongResponse)

    def largest_message(self) -> int:
        """No capability tells, so the daemon is sent a ping with padding that it ignores."""
        if not self._largest_message:
            padded = self._start("Ping", embed(_UNKNOWN_FIELD, bytes(limits.SMALL_MESSAGE_BYTES)), wire.Nothing)
            is_refused = padded.code() == TOO_LARGE
            self._largest_message = limits.SMALL_MESSAGE_BYTES if is_refused else limits.MESSAGE_BYTES
        return self._largest_message

    def inputs(self) -> Call[wire.InputsResponse]:
        return self._start("Inputs", wire.Nothing(), wire.InputsResponse)

    def solve(self, definition: bytes, imports: Iterable[wire.CacheOptionsEntry] = ()) -> Call[wire.SolveResponse]:
        """Lazy: nothing is built until the reference is read or returned."""
        # A large definition is already serialised, to be measured; it is not copied into a message again.
        request = embed(wire.SolveRequest.DEFINITION_FIELD_NUMBER, definition)
        request += wire.SolveRequest(CacheImports=imports).SerializeToString()
        return self._start("Solve", request, wire.SolveResponse)

    def read_file(self, ref: str, path: str, offset: int, length: int) -> Call[wire.ReadFileResponse]:
        request = wire.ReadFileRequest(Ref=ref, FilePath=_raw(path), Range=wire.FileRange(Offset=offset, Length=length))
        return self._start("ReadFile", request, wire.ReadFileResponse)

    def read_dir(self, ref: str, path: str, pattern: str = "") -> Call[wire.ReadDirResponse]:
        request = wire.ReadDirRequest(Ref=ref, DirPath=_raw(path), IncludePattern=pattern)
        return self._start("ReadDir", request, wire.ReadDirResponse)

    def stat(self, ref: str, path: str) -> Call[wire.StatFileResponse]:
        return self._start("StatFile", wire.StatFileRequest(Ref=ref, Path=_raw(path)), wire.StatFileResponse)

    def resolve_source(self, request: wire.ResolveSourceMetaRequest) -> Call[wire.ResolveSourceMetaResponse]:
        return self._start("ResolveSourceMeta", request, wire.ResolveSourceMetaResponse)

    def resolve_image(self, request: wire.ResolveImageConfigRequest) -> Call[wire.ResolveImageConfigResponse]:
        return self._start("ResolveImageConfig", request, wire.ResolveImageConfigResponse)

    def warn(self, request: wire.WarnRequest) -> Call[wire.Nothing]:
        return self._start("Warn", request, wire.Nothing)

    def finish(self, request: wire.ReturnRequest) -> Call[wire.Nothing]:
        return self._start("Return", request, wire.Nothing)
