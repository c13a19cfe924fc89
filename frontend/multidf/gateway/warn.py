"""Sends lint findings and notices to the progress display."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.errors import BuildError, printable, shorten
from multidf.base.diagnostics.limits import MIB
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.diagnostics.redact import redact
from multidf.base.llb import files, sourcemap
from multidf.base.llb.ops import Label, digest_of
from multidf.base.pb import gateway_pb2 as wire
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.lint.config import Remark
from multidf.compiler.lint.rules import Finding
from multidf.gateway.bridge import Bridge
from multidf.gateway.tree import Tree

_STEP = "[internal] check Dockerfiles"
_MOST_WARNINGS = 1000
# The daemon may pass all of a build's warnings to the client in one message.
_SOURCE_BUDGET = 3 * MIB


class _Warning(NamedTuple):
    text: str
    place: Place | None
    detail: str = ""
    url: str = ""


class Warner:
    def __init__(self, bridge: Bridge, *, is_one_file: bool) -> None:
        self._bridge, self._is_one_file = bridge, is_one_file

    def send(self, remarks: Iterable[Remark]) -> None:
        """Errors among them are not warnings, and are passed over."""
        notices, findings = [], []
        for remark in remarks:
            if isinstance(remark, Notice):
                notices.append(_Warning(str(remark), remark.place))
            elif isinstance(remark, Finding):
                rule, place = remark.rule, remark.place
                where = f"line {place.first}" if self._is_one_file else place
                text = f"{rule.name}: {remark.message} ({where}){place.included_from}"
                findings.append(_Warning(text, place, rule.description, rule.url))
        if notices or findings:
            self._send([*notices, *findings])

    def _send(self, warnings: list[_Warning]) -> None:
        if len(warnings) > _MOST_WARNINGS:
            rest = _Warning(
                f"{len(warnings) - _MOST_WARNINGS} more warnings are not shown; --check lists findings", None
            )
            warnings = [*warnings[:_MOST_WARNINGS], rest]
        # The display drops a warning whose step it has not yet seen.
        step = self._run_step(b"")
        try:
            # One at a time, so that they arrive in order.
            for request in self._requests(step, warnings):
                self._bridge.warn(request).result()
        except BuildError:
            return  # A daemon that takes no warnings can still build.
        # Plain progress prints a warning only when its step next changes.
        self._run_step(digest_of(ascii([each.text for each in warnings]).encode()).encode())

    def _run_step(self, content: bytes) -> str:
        """Shows one more step of the group under which the warnings stand, and gives its digest."""
        group = pb.ProgressGroup(id=_STEP, name=_STEP)
        step = Tree(self._bridge, files.inline_file("/checked", 0o644, content, Label(_STEP, group=group)))
        step.size("checked")
        return step.root.op.digest

    def _requests(self, step: str, warnings: list[_Warning]) -> Iterator[wire.WarnRequest]:
        budget = _SOURCE_BUDGET
        for text, place, detail, url in warnings:
            short = printable(shorten(redact(text), 1000)).encode()
            request = wire.WarnRequest(digest=step, level=1, short=short, url=url)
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
