"""A gRPC channel over stdin and stdout.

The daemon serves the LLBBridge on the frontend's standard streams, and grpcio can only dial a socket. So we listen on
an abstract Unix socket, let grpcio connect to it, and copy bytes each way in a thread. When either side closes, the
daemon has gone or has cancelled the build, and the process ends.
"""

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


def over_standard_streams() -> grpc.Channel:
    """From here on anything printed goes to the daemon's log."""
    to_daemon = os.dup(1)
    os.dup2(2, 1)
    name = f"multi-df-{os.urandom(12).hex()}"
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"\0{name}")
    listener.listen(1)
    threading.Thread(target=_relay, args=(listener, to_daemon), daemon=True).start()
    return grpc.insecure_channel(f"unix-abstract:{name}", _OPTIONS)


def _relay(listener: socket.socket, to_daemon: int) -> None:
    with listener:
        connection = listener.accept()[0].detach()
    threading.Thread(target=_copy, args=(connection, to_daemon), daemon=True).start()
    _copy(0, connection)


def _copy(source: int, sink: int) -> None:
    try:
        while rest := memoryview(os.read(source, _CHUNK)):
            while rest:
                rest = rest[os.write(sink, rest) :]
    finally:
        # There is nobody left to tell.
        os._exit(1)
