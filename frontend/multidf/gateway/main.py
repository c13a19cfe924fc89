"""Runs one request, and makes sure that the daemon hears its outcome."""

import json
import os
from typing import NoReturn

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci.platform import Platform
from multidf.base.pb import gateway_pb2 as wire
from multidf.compiler.request.options import Options
from multidf.gateway import transport
from multidf.gateway.bridge import Bridge
from multidf.gateway.origins import Origins

_ENVELOPE = 4096


def serve() -> NoReturn:
    bridge = Bridge(transport.over_standard_streams())
    try:
        outcome = wire.ReturnRequest(result=_respond(bridge))
        size = outcome.ByteSize() + _ENVELOPE
        if size > limits.SMALL_MESSAGE_BYTES and size > bridge.largest_message():
            raise limits.exceeded("the size of the reply, which must fit one gRPC message,", bridge.largest_message())
    except Exception as error:
        from multidf.compiler.replies.failure import status_of

        outcome = wire.ReturnRequest(error=status_of(error))
    try:
        bridge.finish(outcome).result()
    except BuildError as error:
        print(f"multi-df: the daemon did not take the result: {error}", flush=True)
        os._exit(1)
    # Tearing the interpreter down would only add to every build's time.
    os._exit(0)


def _respond(bridge: Bridge) -> wire.Result:
    pong, handed_over = bridge.ping(), bridge.inputs()
    options = _options()
    inputs = {name: definition.SerializeToString() for name, definition in handed_over.result().Definitions.items()}
    origins = Origins(bridge, options, inputs)
    # The compiler is imported only now, while the daemon fetches the files.
    from multidf.gateway.phases import respond

    return respond(bridge, options, origins, pong.result())


def _options() -> Options:
    settings = (value.partition("=") for name, value in os.environ.items() if name.startswith("BUILDKIT_FRONTEND_OPT_"))
    workers = json.loads(os.environ.get("BUILDKIT_WORKERS") or "[]")
    first = workers[0]["platforms"][0] if workers and workers[0].get("platforms") else None
    platform = first and Platform(
        first["os"],
        first["architecture"],
        first.get("variant", ""),
        first.get("os.version", ""),
        tuple(first.get("os.features", ())),
    )
    return Options({key: value for key, _, value in settings}, os.environ.get("BUILDKIT_SESSION_ID", ""), platform)
