"""A gRPC channel over stdin and stdout. grpcio cannot use pipes, so two threads copy through a socket."""

import os
import socket
import threading

import grpc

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


def _copy(source: int, sink: int) -> None:
    try:
        while chunk := memoryview(os.read(source, _CHUNK)):
            while chunk:
                chunk = chunk[os.write(sink, chunk) :]
    finally:
        # The daemon has gone or has cancelled the build: there is nobody left to tell.
        os._exit(1)


def open_channel() -> grpc.Channel:
    """From here on stdout belongs to gRPC, and anything printed goes to the daemon's log."""
    to_daemon = os.dup(1)
    os.dup2(2, 1)
    name = f"multi-df-{os.urandom(12).hex()}"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{name}")
    listener.listen(1)

    def pump() -> None:
        with listener:
            connection = listener.accept()[0].detach()
        threading.Thread(target=_copy, args=(connection, to_daemon), daemon=True).start()
        _copy(0, connection)

    threading.Thread(target=pump, daemon=True).start()
    return grpc.insecure_channel(f"unix-abstract:{name}", _OPTIONS)
