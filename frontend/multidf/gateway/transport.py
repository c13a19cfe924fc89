"""A gRPC channel over stdin and stdout. grpcio cannot use pipes, so two threads copy through a socket."""

import os
import socket
import threading
from collections.abc import Callable

import grpc

from multidf.gateway.preface import PREFACE, SETTINGS_ACKNOWLEDGED

_CHUNK = 1 << 20
# Error details travel in trailers, and hold the failing op and its source.
_LARGEST_MESSAGE = 64 << 20
_OPTIONS = [
    ("grpc.max_receive_message_length", _LARGEST_MESSAGE),
    ("grpc.max_metadata_size", _LARGEST_MESSAGE),
    ("grpc.absolute_max_metadata_size", _LARGEST_MESSAGE),
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.default_authority", "localhost"),
]
_acknowledged = threading.Event()


def _write(sink: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(sink, rest) :]


def _read_exactly(source: int, count: int) -> bytes:
    data = b""
    while len(data) < count:
        chunk = os.read(source, count - len(data))
        if not chunk:
            raise EOFError
        data += chunk
    return data


def _drop_preface(source: int, sink: int) -> None:
    """The daemon already has ours."""
    _read_exactly(source, len(PREFACE))
    # The daemon may answer two sets of settings with one acknowledgement, and grpcio would then wait for ever.
    _acknowledged.wait()


def _drop_first_acknowledgement(source: int, sink: int) -> None:
    """It answers the settings that went with our preface, which grpcio never sent."""
    while (header := _read_exactly(source, len(SETTINGS_ACKNOWLEDGED))) != SETTINGS_ACKNOWLEDGED:
        _write(sink, header + _read_exactly(source, int.from_bytes(header[:3])))
    _acknowledged.set()


def _copy(source: int, sink: int, opening: Callable[[int, int], None]) -> None:
    try:
        opening(source, sink)
        while chunk := os.read(source, _CHUNK):
            _write(sink, chunk)
    finally:
        # The daemon has gone or has cancelled the build: there is nobody left to tell.
        os._exit(1)


def open_channel() -> grpc.Channel:
    """Call it after `preface.send`. From here on anything printed goes to the daemon's log."""
    to_daemon = os.dup(1)
    os.dup2(2, 1)
    name = f"multi-df-{os.urandom(12).hex()}"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{name}")
    listener.listen(1)

    def pump() -> None:
        with listener:
            connection = listener.accept()[0].detach()
        threading.Thread(target=_copy, args=(connection, to_daemon, _drop_preface), daemon=True).start()
        _copy(0, connection, _drop_first_acknowledgement)

    threading.Thread(target=pump, daemon=True).start()
    return grpc.insecure_channel(f"unix-abstract:{name}", _OPTIONS)
