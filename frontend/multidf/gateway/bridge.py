"""LLBBridge's calls. Each starts at once and returns something to wait on, so that calls overlap."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import grpc
from google.protobuf.message import Message

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.llb.ops import embed
from multidf.base.pb import gateway_pb2 as wire

T = TypeVar("T")
M = TypeVar("M", bound=Message)
TOO_LARGE = grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
_UNKNOWN_FIELD = 15
_SERVICE = "/moby.buildkit.v1.frontend.LLBBridge/"


class Call(Generic[M]):
    """A call in flight. Each method waits for its end."""

    def __init__(self, future: "grpc._CallFuture[bytes]", reply: type[M]) -> None:
        self._future, self._reply = future, reply

    def code(self) -> int:
        return self._future.code().value[0]

    def result(self) -> M:
        try:
            return self._reply.FromString(self._future.result())
        except grpc.RpcError:
            raise BuildError(self._message(), code=self.code(), details=self._details()) from None

    def was_cancelled(self) -> bool:
        return "context canceled" in self._message()

    def _message(self) -> str:
        return self._future.details() or ""

    def _details(self) -> list[tuple[str, bytes]]:
        encoded = dict(self._future.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        assert isinstance(encoded, bytes)
        return [(each.type_url, each.value) for each in wire.Status.FromString(encoded).details]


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
        self._channel = channel
        self._largest_message = 0

    def _start(self, name: str, request: Message | bytes, reply: type[M]) -> Call[M]:
        data = request if isinstance(request, bytes) else request.SerializeToString()
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(_SERVICE + name)
        return Call(method.future(data), reply)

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
