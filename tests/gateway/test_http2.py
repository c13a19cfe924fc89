"""Our gRPC client against grpcio's server, which shares no code with it or with the daemon."""

import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.base.pb import gateway_pb2 as wire
from multidf.gateway import http2, preface
from multidf.gateway.calls import TOO_LARGE, Call

LIMIT = 6 << 20


class Service(grpc.GenericRpcHandler):
    def __init__(self):
        self.released = threading.Event()

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(getattr(self, details.method.rpartition("/")[2]))

    def echo(self, request, context):
        return request

    def hold(self, request, context):
        self.released.wait()
        return request

    def fail(self, request, context):
        status = wire.Status(details=[wire.Any(type_url="kind", value=request)])
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.NOT_FOUND, "100% of café\nis gone")


@contextmanager
def connected(folder):
    """Gives a function that starts a call, and the service."""
    options = {"max_receive_message_length": LIMIT, "max_concurrent_streams": 30, "absolute_max_metadata_size": LIMIT}
    # Otherwise it counts a stream until its handler is collected, which a client cannot know.
    options["http.overload_protection"] = 0
    service = Service()
    server = grpc.server(ThreadPoolExecutor(4), [service], options=[(f"grpc.{k}", v) for k, v in options.items()])
    server.add_insecure_port(f"unix://{folder}/s")
    server.start()
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"{folder}/s")
        preface.send(link.fileno())
        with link.makefile("rb") as source, link.makefile("wb") as sink:
            connection = http2.Connection(source, sink)

            def start(method, data):
                request = wire.ReadFileResponse(Data=data).SerializeToString()
                return Call(connection, f"/test/{method}", (), request, wire.ReadFileResponse)

            try:
                start("echo", b"").result()
                yield start, service
            finally:
                service.released.set()
                server.stop(0)


@pytest.fixture
def parties(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("s")) as each:
        yield each


def test_many_calls_of_any_size_overlap(parties):
    start, rng = parties[0], random.Random(1)
    sizes = [0, 1, 16_379, 16_384, 65_535, 5 << 20, *(rng.randrange(40_000) for _ in range(300))]
    sent = [rng.randbytes(size) for size in sizes]
    calls = [start("echo", data) for data in sent]
    assert [call.result().Data for call in reversed(calls)] == sent[::-1]


def test_a_slow_call_does_not_hold_up_a_later_one(parties):
    start, service = parties
    slow = start("hold", b"slow")
    assert start("echo", b"quick").result().Data == b"quick"
    service.released.set()
    assert slow.result().Data == b"slow"


def test_more_is_received_than_one_window(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(http2, "_OUR_WINDOW", 100_000)
    with connected(tmp_path_factory.mktemp("s")) as (start, _):
        assert [len(start("echo", bytes(300_000)).result().Data) for _ in range(3)] == [300_000] * 3


@pytest.mark.parametrize("size", [0, 1, 2, 3, 2_000_000])
def test_an_error_has_its_code_message_and_details(parties, size):
    data = random.Random(size).randbytes(size)
    with pytest.raises(BuildError) as raised:
        parties[0]("fail", data).result()
    assert (raised.value.code, raised.value.message) == (5, "100% of café\nis gone")
    assert raised.value.details == (("kind", wire.ReadFileResponse(Data=data).SerializeToString()),)


def test_the_connection_outlives_a_refused_request(parties):
    start = parties[0]
    assert start("echo", bytes(3 * LIMIT)).code() == TOO_LARGE
    assert start("echo", b"next").result().Data == b"next"


def test_a_server_that_has_gone_is_not_waited_for():
    ours, theirs = socket.socketpair()
    with ours, theirs, ours.makefile("rb") as source, ours.makefile("wb") as sink:
        call = Call(http2.Connection(source, sink), "/test/echo", (), b"", wire.Nothing)
        theirs.shutdown(socket.SHUT_WR)
        with pytest.raises(ConnectionError):
            call.result()
