"""The rig's registry under another port, as if it were far away."""

import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from socketserver import BaseRequestHandler, ThreadingTCPServer

from rig import registry
from rig.rig import Rig

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|PATCH|DELETE) /v2")


def _forward(source: socket.socket, target: socket.socket, seconds: float) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(1 << 16):
            if _REQUEST.match(data):
                time.sleep(seconds)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


@contextmanager
def slow_registry(rig: Rig, seconds: float) -> Iterator[str]:
    """Gives its host. Each request waits that long."""

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(registry.ADDRESS) as upstream:
                replies = threading.Thread(target=_forward, args=(upstream, self.request, 0), daemon=True)
                replies.start()
                _forward(self.request, upstream, seconds)
                replies.join()

    with rig.namespace.call(partial(_Server, ("127.0.0.1", 0), Handler)) as server:
        # A thread starts in the network namespace of the one that makes it.
        rig.namespace.call(threading.Thread(target=server.serve_forever, daemon=True).start)
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
