"""The op that runs a process."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from multidf.base.llb.ops import InputList, Label, Op, Output, header
from multidf.base.oci.platform import Platform
from multidf.base.pb import ops_pb2 as pb


class Mount(NamedTuple):
    target: str
    source: Output | None
    selector: str = ""
    read_only: bool = False
    # Whether what the process writes there is an output of the op.
    kept: bool = False
    cache: pb.CacheOpt | None = None
    tmpfs: pb.TmpfsOpt | None = None


class ExecOp(Op):
    """`process` holds all but the arguments and the filesystem mounts, which join it when the op is encoded.

    The arguments may be long, and so stay shared with the instruction. A mount's input has no number until then.
    """

    def __init__(
        self, arguments: Sequence[str], process: pb.ExecOp, mounts: list[Mount], platform: Platform, label: Label
    ) -> None:
        super().__init__(label)
        process.meta.removeMountStubsRecursive = True
        self._arguments = arguments
        self._mounts = sorted(mounts, key=attrgetter("target"))
        self._platform = platform
        self.caps = _caps(process, mounts, label)
        # Bytes take far less memory than a message, which owns an arena.
        self._process = process.SerializeToString()

    def output(self, target: str) -> Output:
        return Output(self, [mount.target for mount in self._mounts if mount.kept].index(target))

    def inputs(self) -> list[Output | None]:
        return [mount.source for mount in self._mounts]

    def encode(self) -> bytes:
        inputs, op, outputs = InputList(), pb.Op(), 0
        add = op.exec.mounts.add
        for target, source, selector, read_only, kept, cache, tmpfs in self._mounts:
            mount = add(
                input=inputs.add(source), selector=selector, dest=target, output=outputs if kept else -1,
                readonly=read_only,
            )  # fmt: skip
            outputs += kept
            if cache is not None:
                mount.mountType = pb.CACHE
                mount.cacheOpt.CopyFrom(cache)
            elif tmpfs is not None:
                mount.mountType = pb.TMPFS
                mount.TmpfsOpt.CopyFrom(tmpfs)
        # Merging appends the secret and ssh mounts, which come last.
        op.exec.MergeFromString(self._process)
        op.exec.meta.args.extend(self._arguments)
        return header(inputs.numbers, self._platform) + op.SerializeToString()


_SHARED_SETS: dict[frozenset[str], frozenset[str]] = {}


def _caps(process: pb.ExecOp, mounts: list[Mount], label: Label) -> frozenset[str]:
    credentials = {mount.mountType for mount in process.mounts}
    used = {
        "meta.base": True,
        "meta.setsdefaultpath": True,
        "meta.ulimit": process.meta.ulimit,
        "meta.proxyenv": process.meta.HasField("proxy_env"),
        "meta.network": process.network,
        "meta.security": process.security,
        "meta.cdi": process.cdiDevices,
        "meta.linux.resources": label.resources is not None,
        "mount.secret": pb.SECRET in credentials or process.secretenv,
        "mount.ssh": pb.SSH in credentials,
        "secretenv": process.secretenv,
    }
    for mount in mounts:
        if mount.selector:
            used["mount.selector"] = True
        if mount.cache is not None:
            used["mount.cache"] = used["mount.cache.sharing"] = True
        elif mount.tmpfs is not None:
            used["mount.tmpfs"] = True
            used["mount.tmpfs.size"] = used.get("mount.tmpfs.size") or mount.tmpfs.size > 0
        elif mount.source:
            used["mount.bind"] = True
    caps = frozenset(f"exec.{name}" for name, wanted in used.items() if wanted)
    return _SHARED_SETS.setdefault(caps, caps)
