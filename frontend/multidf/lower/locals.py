"""The path filters of client folders. They depend on every stage, so they are applied last."""

from collections.abc import Iterable, Iterator, Mapping

from multidf.gocompat import paths
from multidf.link.facts import Missing
from multidf.link.linker import Linked
from multidf.llb.ops import Output
from multidf.llb.sources import SourceOp
from multidf.request import contexts
from multidf.request.ignore import Patterns
from multidf.syntax.parser import Dockerfile

# Two reads can share a transfer if they have the same key: a named context, or the main one's ignore rules.
TransferKey = str | tuple[str, ...]
EVERYTHING = "/"


class Reads:
    """The paths that are read from one filesystem."""

    def __init__(self, op: SourceOp | None = None, key: TransferKey = "") -> None:
        self.op, self.key = op, key
        self.paths: set[str] = set()
        # Layers were put on it, so all that is transferred goes into their cache keys.
        self.is_built_on = False

    def add(self, path: str) -> None:
        self.paths.add(paths.rooted(path))


class Locals:
    def __init__(self, linked: Linked) -> None:
        self._linked = linked
        self._main: dict[tuple[str, ...], Reads] = {}
        self._named: list[Reads] = []
        self._idle: dict[Dockerfile, Reads] = {}
        self._matchers: dict[tuple[str, ...], Patterns] = {}

    def main(self, file: Dockerfile) -> tuple[Output | None, Reads]:
        """The context as this file's stages see it."""
        if remote := self._linked.remote_context:
            return remote.files, Reads()
        rules = self._linked.rules_of(file)
        if rules not in self._main:
            self._main[rules] = Reads(contexts.main_local(self._linked.options, rules), rules)
        reads = self._main[rules]
        return Output(reads.op) if reads.op else None, reads

    def ignored(self, file: Dockerfile) -> Patterns:
        rules = self._linked.rules_of(file)
        if rules not in self._matchers:
            self._matchers[rules] = Patterns(rules)
        return self._matchers[rules]

    def named(self, op: SourceOp, key: str) -> Reads:
        self._named.append(Reads(op, key))
        return self._named[-1]

    def note_idle(self, file: Dockerfile, path: str) -> None:
        """A path that stock adds to the context's filter though nothing reads it, as for a tmpfs mount."""
        self._idle.setdefault(file, Reads()).add(path)

    def __iter__(self) -> Iterator[Reads]:
        yield from self._main.values()
        yield from self._named

    def apply_filters(self, shared: Mapping[TransferKey, set[str]] | None = None) -> None:
        if shared is None:
            self._add_idle_paths()
            for reads in self:
                _narrow(reads, reads.paths)
            return
        union = {key: set(wanted) for key, wanted in shared.items()}
        widened = [reads for reads in self if reads.paths and not reads.is_built_on]
        for reads in widened:
            union.setdefault(reads.key, set()).update(reads.paths)
        for reads in self:
            _narrow(reads, union[reads.key] if reads.paths and not reads.is_built_on else reads.paths)

    def _add_idle_paths(self) -> None:
        for file, idle in self._idle.items():
            try:
                reads = self._main.get(self._linked.rules_of(file))
            except Missing:
                continue  # No stage reads the context through these rules.
            if reads:
                reads.paths |= idle.paths


def _narrow(reads: Reads, wanted: Iterable[str]) -> None:
    if reads.op and EVERYTHING not in wanted:
        reads.op.follow_only(sorted(path[1:] for path in wanted))
