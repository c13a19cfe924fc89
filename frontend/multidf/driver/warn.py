"""Sends lint findings and notices to the progress display."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from multidf.diagnostics import excerpts
from multidf.diagnostics.errors import BuildError, printable, shorten
from multidf.diagnostics.places import Notice, Place
from multidf.diagnostics.redact import redact
from multidf.gateway.bridge import Bridge, overlapped
from multidf.gateway.tree import Tree
from multidf.limits import MIB
from multidf.lint.config import Remark
from multidf.lint.rules import Finding
from multidf.llb import files, sourcemap
from multidf.llb.ops import Label
from multidf.pb import gateway_pb2 as wire

_MOST_WARNINGS = 1000
# The daemon may pass all of a build's warnings to the client in one message.
_SOURCE_BUDGET = 3 * MIB


class _Warning(NamedTuple):
    text: str
    place: Place | None
    detail: str = ""
    url: str = ""


class Warner:
    def __init__(self, bridge: Bridge, trees: Iterable[Tree], *, is_one_file: bool) -> None:
        self._bridge, self._is_one_file = bridge, is_one_file
        # A warning is shown under a step, and is dropped if that step is hidden.
        self._step = next((tree.root.op.digest for tree in trees if tree.is_shown), "")

    def send(self, remarks: Iterable[Remark]) -> None:
        """Errors among them are not warnings, and are passed over."""
        notices, findings = [], []
        for remark in remarks:
            if isinstance(remark, Notice):
                notices.append(_Warning(str(remark), remark.place))
            elif isinstance(remark, Finding):
                rule, place = remark.rule, remark.place
                where = f"line {place.first}" if self._is_one_file else place
                findings.append(_Warning(f"{rule.name}: {remark.message} ({where})", place, rule.description, rule.url))
        self._send([*notices, *findings])

    def _send(self, warnings: list[_Warning]) -> None:
        if len(warnings) > _MOST_WARNINGS:
            rest = _Warning(
                f"{len(warnings) - _MOST_WARNINGS} more warnings are not shown; --check lists findings", None
            )
            warnings = [*warnings[:_MOST_WARNINGS], rest]
        if warnings and not self._step:
            anchor = Tree(
                self._bridge, files.inline_file("/checked", 0o644, b"", Label("[internal] check Dockerfiles"))
            )
            anchor.size("checked")
            self._step = anchor.root.op.digest
        # One at a time, so that they arrive in order.
        for call in overlapped(map(self._bridge.warn, self._requests(warnings)), 1):
            try:
                call.result()
            except BuildError:
                return  # A daemon that takes no warnings can still build.

    def _requests(self, warnings: list[_Warning]) -> Iterator[wire.WarnRequest]:
        budget = _SOURCE_BUDGET
        for text, place, detail, url in warnings:
            short = printable(shorten(redact(text), 1000)).encode()
            request = wire.WarnRequest(digest=self._step, level=1, short=short, url=url)
            request.detail.extend([detail.encode()] if detail else [])
            if place:
                request.ranges.extend(sourcemap.ranges(excerpts.shown(place)))
                # Even an excerpt takes a byte for each line above it.
                if place.first < budget:
                    data = excerpts.around(place.source, [place], _SOURCE_BUDGET // len(warnings))
                    request.info.CopyFrom(sourcemap.info(place.source, data))
                else:
                    request.short += f" in {place}".encode() if self._is_one_file else b""
                budget -= request.ByteSize()
            yield request
