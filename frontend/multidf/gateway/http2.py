"""The client's side of one HTTP/2 connection (RFC 9113), for requests with one reply each. It knows nothing of gRPC.

Every build starts a frontend, and importing a gRPC or HTTP/2 library takes longer than compiling most Dockerfiles.
There is no thread: frames are read whenever a caller waits, whichever request they answer.
"""

import struct
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO

import hpack

Headers = Sequence[tuple[str, str]]

# The kinds of frame, and their flags.
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM = _ACKNOWLEDGES = 1
_END_HEADERS, _PADDED, _HAS_PRIORITY = 4, 8, 32
# The numbers of the settings.
_ENABLE_PUSH, _MOST_STREAMS, _INITIAL_WINDOW, _LARGEST_FRAME = 2, 3, 4, 5
_CANCEL = 8

# A frame starts with its length in three bytes, its kind, its flags and its stream.
_FRAME_START = struct.Struct(">3sBBI")
_SETTING = struct.Struct(">HI")
# A window is the number of bytes that a side may still send. Ours are so wide that the server never waits.
_DEFAULT_WINDOW = 65_535
_OUR_WINDOW = 1 << 30
_OUR_SETTINGS = {_ENABLE_PUSH: 0, _INITIAL_WINDOW: _OUR_WINDOW, _LARGEST_FRAME: 1 << 20}
# An error's details travel in headers, and hold the failing op and its source.
_LARGEST_HEADERS = 64 << 20
# A server may count a stream as open for a moment after its end, so we stay below the limit that it names.
_SPARE_STREAMS = 10


class Stream:
    """One request's reply. `headers` includes the trailers, which are the headers that follow the body."""

    def __init__(self) -> None:
        self.headers: dict[bytes, bytes] = {}
        self.body: list[bytes] = []
        self.is_finished = False
        # What the server has allowed beyond the initial window, less what we have sent.
        self.credit = 0


class Connection:
    """The files are buffered, and the preface is sent. Methods raise `ConnectionError` once the server has gone."""

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._decoder = hpack.Decoder(_LARGEST_HEADERS)
        self._settings = {_MOST_STREAMS: 100, _INITIAL_WINDOW: _DEFAULT_WINDOW, _LARGEST_FRAME: 16_384}
        self._open: dict[int, Stream] = {}
        self._next_number = 1
        self._window = _DEFAULT_WINDOW
        self._received = 0
        self._write(_SETTINGS, 0, 0, b"".join(_SETTING.pack(*each) for each in _OUR_SETTINGS.items()))
        self._write(_WINDOW_UPDATE, 0, 0, _OUR_WINDOW.to_bytes(4))

    def start(self, headers: Headers, body: bytes) -> Stream:
        """Sends a whole request, whose body must not be empty."""
        while len(self._open) >= max(self._settings[_MOST_STREAMS] - _SPARE_STREAMS, 1):
            self._receive()
        number, stream = self._next_number, Stream()
        self._next_number += 2
        self._open[number] = stream
        self._write(_HEADERS, _END_HEADERS, number, _encoded(tuple(headers)))
        self._write_body(number, stream, memoryview(body))
        self._sink.flush()
        return stream

    def wait(self, stream: Stream) -> None:
        while not stream.is_finished:
            self._receive()

    def _write_body(self, number: int, stream: Stream, rest: memoryview) -> None:
        while rest:
            if stream.is_finished:
                # The server has refused the request without reading all of it.
                self._write(_RESET, 0, number, _CANCEL.to_bytes(4))
                return
            stream_window = self._settings[_INITIAL_WINDOW] + stream.credit
            size = min(len(rest), self._window, stream_window, self._settings[_LARGEST_FRAME])
            if size <= 0:
                self._receive()
                continue
            self._write(_DATA, _END_STREAM if size == len(rest) else 0, number, rest[:size])
            self._window -= size
            stream.credit -= size
            rest = rest[size:]

    def _write(self, kind: int, flags: int, number: int, payload: bytes | memoryview) -> None:
        self._sink.write(_FRAME_START.pack(len(payload).to_bytes(3), kind, flags, number))
        self._sink.write(payload)

    def _read(self, size: int) -> bytes:
        data = self._source.read(size)
        if len(data) < size:
            raise ConnectionError("the server has closed the connection")
        return data

    def _read_frame(self) -> tuple[int, int, int, bytes]:
        size, kind, flags, number = _FRAME_START.unpack(self._read(_FRAME_START.size))
        return kind, flags, number, self._read(int.from_bytes(size))

    def _receive(self) -> None:
        """Acts on one frame. A server that says it is going away still answers what is open, so that is ignored."""
        self._sink.flush()
        kind, flags, number, payload = self._read_frame()
        # A frame may still arrive for a stream that has finished.
        stream = self._open.get(number) or Stream()
        if kind == _DATA:
            stream.body.append(_unpadded(payload, flags))
            self._keep_window_wide(len(payload))
        elif kind == _HEADERS:
            stream.headers.update(self._decoder.decode(self._header_block(payload, flags), raw=True))
        elif kind == _WINDOW_UPDATE and number:
            stream.credit += int.from_bytes(payload)
        elif kind == _WINDOW_UPDATE:
            self._window += int.from_bytes(payload)
        elif kind == _SETTINGS and not flags & _ACKNOWLEDGES:
            self._settings.update(_SETTING.iter_unpack(payload))
            self._write(_SETTINGS, _ACKNOWLEDGES, 0, b"")
        elif kind == _PING and not flags & _ACKNOWLEDGES:
            self._write(_PING, _ACKNOWLEDGES, 0, payload)
        if kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
            stream.is_finished = True
            self._open.pop(number, None)

    def _header_block(self, payload: bytes, flags: int) -> bytes:
        priority_size = 5 if flags & _HAS_PRIORITY else 0
        pieces = [_unpadded(payload, flags)[priority_size:]]
        while not flags & _END_HEADERS:
            _, flags, _, payload = self._read_frame()
            pieces.append(payload)
        return b"".join(pieces)

    def _keep_window_wide(self, size: int) -> None:
        self._received += size
        if self._received > _OUR_WINDOW // 2:
            self._write(_WINDOW_UPDATE, 0, 0, self._received.to_bytes(4))
            self._received = 0


def _unpadded(payload: bytes, flags: int) -> bytes:
    return payload[1 : len(payload) - payload[0]] if flags & _PADDED else payload


@cache
def _encoded(headers: tuple[tuple[str, str], ...]) -> bytes:
    """Headers that are never indexed do not depend on earlier ones, so one encoding serves every request."""
    return hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*each) for each in headers], huffman=False)
