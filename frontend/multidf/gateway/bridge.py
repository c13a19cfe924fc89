"""LLBBridge's calls. Each starts at once and returns something to wait on, so that calls overlap."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import Message

from multidf.diagnostics import limits
from multidf.diagnostics.errors import BuildError
from multidf.llb.ops import embed
from multidf.pb import gateway_pb2 as wire

T = TypeVar("T")
M = TypeVar("M", bound=Message)
TOO_LARGE = grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
_UNKNOWN_FIELD = 15
_SERVICE = "/moby.buildkit.v1.frontend.LLBBridge/"


class Call(Generic[M]):
    def __init__(self, future: Any, reply: type[M]) -> None:
        self._future, self._reply = future, reply

    def result(self) -> M:
        try:
            return self._reply.FromString(self._future.result())
        except grpc.RpcError:
            raise self._error() from None

    def was_cancelled(self) -> bool:
        return self._future.code() != grpc.StatusCode.OK and "context canceled" in (self._future.details() or "")

    def _error(self) -> BuildError:
        trailers = dict(self._future.trailing_metadata() or ())
        status = wire.Status.FromString(trailers.get("grpc-status-details-bin", b""))
        details = [(detail.type_url, detail.value) for detail in status.details]
        return BuildError(self._future.details() or "", code=self._future.code().value[0], details=details)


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
    def __init__(self, channel: grpc.Channel) -> None:
        self._method: Any = cache(lambda name: channel.unary_unary(_SERVICE + name))
        self._largest_message = 0

    def _start(self, name: str, request: Message, reply: type[M]) -> Call[M]:
        return Call(self._method(name).future(request.SerializeToString()), reply)

    def ping(self) -> Call[wire.PongResponse]:
        return self._start("Ping", wire.Nothing(), wire.PongResponse)

    def largest_message(self) -> int:
        """No capability tells, so the daemon is sent a ping with padding that it ignores."""
        if not self._largest_message:
            padded = self._method("Ping").future(embed(_UNKNOWN_FIELD, bytes(limits.SMALL_MESSAGE_BYTES)))
            is_refused = padded.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            self._largest_message = limits.SMALL_MESSAGE_BYTES if is_refused else limits.MESSAGE_BYTES
        return self._largest_message

    def inputs(self) -> Call[wire.InputsResponse]:
        return self._start("Inputs", wire.Nothing(), wire.InputsResponse)

    def solve(self, definition: bytes, imports: Iterable[wire.CacheOptionsEntry] = ()) -> Call[wire.SolveResponse]:
        """Lazy: nothing is built until the reference is read or returned."""
        # A large definition is already serialised, to be measured; it is not copied into a message again.
        request = embed(wire.SolveRequest.DEFINITION_FIELD_NUMBER, definition)
        request += wire.SolveRequest(CacheImports=imports).SerializeToString()
        return Call(self._method("Solve").future(request), wire.SolveResponse)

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
