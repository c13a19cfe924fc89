"""The files of a solved definition: any number and any size of them, through messages of 16 MiB."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from multidf import limits
from multidf.diagnostics.errors import BuildError
from multidf.gateway.bridge import TOO_LARGE, Bridge, Call, overlapped
from multidf.llb.definition import marshal
from multidf.llb.ops import Output
from multidf.llb.sources import SourceOp
from multidf.pb import gateway_pb2 as wire

_RANGE = 8 * limits.MIB
_IN_FLIGHT = 200
_MOST_RETRIES = 5
# Type bits of Go's fs.FileMode.
_FOLDER, _LINK, _ANY_TYPE = 1 << 31, 1 << 27, 0x8F280000
_ABSENT = ("no such file or directory", "not a directory", "not a regular file", "is a directory", "too many links")
_NOT_SENT = ("no access allowed to dir", "no local sources enabled", "local files without session")


class Entry(NamedTuple):
    size: int
    # Where it points, if it is a symbolic link.
    link: str


def is_absent(error: BuildError) -> bool:
    # A failure to load the tree carries its vertex; a failure to read one file does not.
    of_tree = any(kind.endswith("errdefs.Vertex+json") for kind, _ in error.details)
    return not of_tree and any(cause in error.message for cause in _ABSENT)


def was_not_sent(error: BuildError) -> bool:
    return any(cause in error.message for cause in _NOT_SENT)


class Tree:
    def __init__(self, bridge: Bridge, root: Output) -> None:
        self._bridge = bridge
        self._early: dict[str, Call[wire.ReadFileResponse]] = {}
        self._early_listing: Call[wire.ReadDirResponse] | None = None
        self._solve(root)

    def _solve(self, root: Output) -> None:
        self.root, self.definition = root, marshal(root).SerializeToString()
        self._solving, self._solved = self._bridge.solve(self.definition), ""

    def _await_transfer(self) -> None:
        """The daemon sometimes reports a client's refusal as a cancellation. Asking again tells which it was."""
        for _ in range(_MOST_RETRIES):
            op, first = self.root.op, self._early_listing or next(iter(self._early.values()), None)
            if not (first and first.was_cancelled() and isinstance(op, SourceOp) and op.is_local):
                return
            self._solve(Output(op.again()))
            self.prefetch(*self._early)
            if self._early_listing:
                self.prefetch_listing()

    @property
    def _ref(self) -> str:
        self._solved = self._solved or self._solving.result().ref
        return self._solved

    def prefetch(self, *paths: str) -> None:
        """Start the daemon on the transfer, and on these files, while we do something else."""
        self._early |= {path: self._bridge.read_file(self._ref, path, 0, _RANGE) for path in paths}

    def prefetch_listing(self) -> None:
        self._early_listing = self._bridge.read_dir(self._ref, "/")

    def start_of(self, path: str, length: int) -> bytes:
        return self._bridge.read_file(self._ref, path, 0, length).result().Data

    def size(self, path: str) -> int:
        """Follows links, which cannot lead out of the tree."""
        stat = self._bridge.stat(self._ref, path).result().stat
        if stat.mode & _ANY_TYPE:
            raise BuildError(f"{path} is not a regular file")
        return stat.size

    def read(self, path: str) -> bytes:
        self._await_transfer()
        call = self._early.pop(path, None) or self._bridge.read_file(self._ref, path, 0, _RANGE)
        data = call.result().Data
        if len(data) < _RANGE:
            return data
        if (size := self.size(path)) > limits.TOTAL_BYTES:
            raise limits.exceeded(f"the size of {path}", limits.TOTAL_BYTES)
        return next(self.read_all({path: size}))[1]

    def read_if_present(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except BuildError as error:
            if is_absent(error):
                return None
            raise

    def read_all(self, sizes: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
        pieces = ((path, offset) for path, size in sizes.items() for offset in range(0, size or 1, _RANGE))
        calls = ((path, offset, self._bridge.read_file(self._ref, path, offset, _RANGE)) for path, offset in pieces)
        typical = min(_RANGE, sum(sizes.values()) // (len(sizes) or 1) + 1)
        parts = []
        for path, offset, call in overlapped(calls, min(_IN_FLIGHT, 4 * _RANGE // typical)):
            parts.append(call.result().Data)
            if offset + _RANGE >= sizes[path]:
                yield path, b"".join(parts)
                parts = []

    def list(self, enters: Callable[[str], bool], start: str = "") -> dict[str, Entry]:
        """The files and links at and below `start`. Links to folders are not followed."""
        self._await_transfer()
        found, level = {}, [start]
        while level:
            folders, level = level, []
            for folder, call in overlapped(((each, self._start_listing(each)) for each in folders), _IN_FLIGHT):
                for stat in self._entries(folder, call):
                    path = f"{folder}/{stat.path}" if folder else stat.path
                    if stat.mode & _FOLDER and enters(path):
                        level.append(path)
                    elif stat.mode & _ANY_TYPE in (0, _LINK):
                        # A hard link's size is that of the name listed first, so it is looked up like a symbolic one.
                        link = stat.linkname if stat.mode & _LINK else ""
                        found[path] = Entry(self.size(path) if stat.linkname and not link else stat.size, link)
        return found

    def _start_listing(self, folder: str) -> Call[wire.ReadDirResponse]:
        early, self._early_listing = self._early_listing, None
        return early if early and not folder else self._bridge.read_dir(self._ref, f"/{folder}")

    def _entries(self, folder: str, call: Call[wire.ReadDirResponse]) -> Iterator[wire.Stat]:
        """A listing too large for one message is asked for in parts, by the names' first characters."""
        parts, seen = [("", call)], set()
        for prefix, part in parts:
            try:
                entries = part.result().entries
            except BuildError as error:
                if error.code != TOO_LARGE or prefix.endswith("*"):
                    raise
                for longer, pattern in _narrower(prefix):
                    parts.append((longer, self._bridge.read_dir(self._ref, f"/{folder}", pattern)))
                continue
            for stat in entries:
                if stat.path not in seen:
                    seen.add(stat.path)
                    yield stat


def _narrower(prefix: str) -> Iterator[tuple[str, str]]:
    """Longer prefixes, with the patterns that together cover every name under `prefix`."""
    # Digits and letters are told apart; the rest, and the prefix alone, can only be split by what follows.
    groups = ["[0-1]", "[2-4]", "[5-9]", "[a-c]", "[d-f]", "[g-n]", "[o-z]", "[A-Z]", "[^0-9a-zA-Z]"]
    if prefix:
        yield prefix + "*", prefix
    for group in groups:
        yield prefix + group, f"{prefix}{group}*"
