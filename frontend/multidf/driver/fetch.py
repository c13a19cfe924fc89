"""Gets the facts that the compiler asks for, a whole batch at a time."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from multidf.diagnostics.errors import BuildError
from multidf.gateway.bridge import Bridge, Call, overlapped
from multidf.gateway.tree import Tree, was_not_sent
from multidf.gocompat.units import Instant
from multidf.link.facts import Facts, IgnoreNeed, ImageFact, ImageNeed, Missing, Need, TimeNeed
from multidf.llb.ops import Label, Output, platform_message
from multidf.llb.sources import SourceOp
from multidf.pb import gateway_pb2 as wire
from multidf.pb import ops_pb2 as pb
from multidf.request import contexts, ignore
from multidf.request.options import Options

T = TypeVar("T")
_IN_FLIGHT = 64
_SOURCE_RESOLVER = "source.metaresolver"


class Fetcher:
    def __init__(self, bridge: Bridge, options: Options, facts: Facts, gateway_caps: frozenset[str]) -> None:
        self._bridge, self._options, self.facts, self._caps = bridge, options, facts, gateway_caps

    def settle(self, step: Callable[[], T]) -> T:
        """Repeat the step until it lacks nothing."""
        while True:
            try:
                return step()
            except Missing as missing:
                for table, need, wait in overlapped(map(self._start, missing.needs), _IN_FLIGHT):
                    try:
                        table[need] = wait()
                    except BuildError as error:
                        table[need] = error

    def _start(self, need: Need) -> tuple[dict[Any, Any], Need, Callable[[], object]]:
        if isinstance(need, ImageNeed):
            return self.facts.images, need, self._start_image(need)
        if isinstance(need, IgnoreNeed):
            tree = Tree(self._bridge, contexts.ignore_file(self._options, need.local, need.context_key))
            tree.prefetch(contexts.IGNORE_FILE)
            return self.facts.ignore_rules, need, partial(self._rules, tree, need)
        return self.facts.times, need, partial(self._time, need)

    def _start_image(self, need: ImageNeed) -> Callable[[], ImageFact]:
        platform = platform_message(need.platform) if need.platform else None
        mode, session = self._options.resolve_mode, self._options.session
        scheme = "oci-layout" if need.store else "docker-image"
        if _SOURCE_RESOLVER in self._caps:
            attributes = {"oci.session": session, "oci.store": need.store} if need.store else {}
            source = pb.SourceOp(identifier=f"{scheme}://{need.reference}", attrs=attributes)
            request = wire.ResolveSourceMetaRequest(
                Source=source, Platform=platform, LogName=need.log_name, ResolveMode=mode
            )
            return partial(_image_fact, self._bridge.resolve_source(request), need)
        older = wire.ResolveImageConfigRequest(
            Ref=need.reference, Platform=platform, LogName=need.log_name, ResolveMode=mode
        )
        older.ResolverType, older.SessionID, older.StoreID = bool(need.store), session, need.store
        call = self._bridge.resolve_image(older)

        def wait() -> ImageFact:
            reply = call.result()
            return ImageFact(f"{scheme}://{reply.Ref or need.reference}", reply.Digest, reply.Config)

        return wait

    @staticmethod
    def _rules(tree: Tree, need: IgnoreNeed) -> tuple[str, ...]:
        try:
            return ignore.read(contexts.IGNORE_FILE, tree.read_if_present(contexts.IGNORE_FILE) or b"")
        except BuildError as error:
            # A check needs no context, and a build without one fails when it gets there.
            if was_not_sent(error) and not need.context_key:
                return ()
            raise

    def _time(self, need: TimeNeed) -> Instant | None:
        if _SOURCE_RESOLVER not in self._caps:
            raise BuildError(f"this SOURCE_DATE_EPOCH needs a newer BuildKit: the daemon lacks {_SOURCE_RESOLVER}")
        attributes, is_git = dict(need.attributes), need.identifier.startswith("git://")
        request = wire.ResolveSourceMetaRequest(
            Source=pb.SourceOp(identifier=need.identifier, attrs=attributes),
            LogName=need.log_name,
            Git=wire.GitQuestion(ReturnObject=True) if is_git else None,
        )
        reply = self._bridge.resolve_source(request).result()
        if is_git:
            return _commit_time(reply.Git.CommitObject)
        if reply.HTTP.HasField("LastModified"):
            return Instant(reply.HTTP.LastModified.seconds)
        if "http.filename" not in attributes:
            return None
        download = Tree(self._bridge, Output(SourceOp(need.identifier, attributes, Label(need.log_name), ())))
        return _newest_file(download.read(attributes["http.filename"]))


def _image_fact(call: Call[wire.ResolveSourceMetaResponse], need: ImageNeed) -> ImageFact:
    try:
        reply = call.result()
    except BuildError as error:
        raise error.within(f"failed to resolve source metadata for {need.reference}") from None
    return ImageFact(
        reply.Source.identifier, reply.Image.Digest, reply.Image.Config if reply.HasField("Image") else None
    )


def _commit_time(commit: bytes) -> Instant:
    match = re.search(rb"(?m)^committer .*> (-?\d+) ([+-])(\d\d)(\d\d)$", commit)
    if not match:
        raise BuildError("SOURCE_DATE_EPOCH cannot be taken from git: this BuildKit does not give the commit's time")
    offset = int(match[3]) * 3600 + int(match[4]) * 60
    return Instant(int(match[1]), -offset if match[2] == b"-" else offset)


def _newest_file(archive: bytes) -> Instant | None:
    import io
    import lzma
    import tarfile
    import zlib

    if contexts.is_zstd(archive):
        raise BuildError("SOURCE_DATE_EPOCH cannot be taken from a zstd archive that has no Last-Modified header")
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as members:
            newest = max((member.mtime for member in members if member.isfile()), default=None)
    except (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError):
        return None
    return None if newest is None else Instant(int(newest))
