"""The opts that apply to every RUN."""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import csv_fields, integer, quote
from multidf.base.gocompat.urls import canonical_ip
from multidf.base.pb import ops_pb2 as pb

T = TypeVar("T")
NETWORKS = {"sandbox": pb.UNSET, "host": pb.HOST, "none": pb.NONE}
_ULIMITS = "core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack"
_AMOUNTS = {
    "memory": "memory",
    "memswap": "memorySwap",
    "cpushares": "cpuShares",
    "cpuperiod": "cpuPeriod",
    "cpuquota": "cpuQuota",
}
_CPU_SETS = {"cpusetcpus": "cpusetCpus", "cpusetmems": "cpusetMems"}
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy", "all_proxy")


class Sandbox:
    def __init__(self, opts: Mapping[str, str], build_args: Mapping[str, str]) -> None:
        # Every process starts as a copy of this one.
        self.process = pb.ExecOp()
        meta = self.process.meta
        meta.hostname = build_args.get("BUILDKIT_SANDBOX_HOSTNAME") or opts.get("hostname", "")
        meta.cgroupParent = opts.get("cgroup-parent", "")
        if hosts := opts.get("add-hosts"):
            meta.extraHosts.extend(_parsing("additional hosts", lambda: list(map(_host, csv_fields(hosts)))))
        if ulimits := opts.get("ulimit"):
            meta.ulimit.extend(_parsing("ulimit", lambda: list(map(_ulimit, csv_fields(ulimits)))))
        for name in sorted(build_args):
            if name.lower() in _PROXIES:
                setattr(meta.proxy_env, name.lower(), build_args[name])
        network = opts.get("force-network-mode") or "sandbox"
        if network not in NETWORKS:
            raise BuildError(f"invalid netmode {network}")
        self.process.network = NETWORKS[network]
        self.shm_size = _parsing("shm size", lambda: integer(opts.get("shm-size") or "0"))
        self.resources = _parsing("resource limits", lambda: _resources(opts))
        self.cache_namespace = build_args.get("BUILDKIT_CACHE_MOUNT_NS", "")


def _parsing(what: str, parse: Callable[[], T]) -> T:
    try:
        return parse()
    except BuildError as error:
        raise error.within(f"failed to parse {what}") from None


def _host(field: str) -> pb.HostIP:
    host, equals, address = field.lower().partition("=")
    if not equals:
        raise BuildError(f"invalid key-value pair {field}")
    if not (canonical := canonical_ip(address)):
        raise BuildError(f"failed to parse IP {address}")
    return pb.HostIP(Host=host, IP=canonical)


def _ulimit(field: str) -> pb.Ulimit:
    name, equals, values = field.partition("=")
    if not equals:
        raise BuildError(f"invalid ulimit argument: {field}")
    if name not in _ULIMITS.split():
        raise BuildError(f"invalid ulimit type: {name}")
    if values.count(":") > 1:
        raise BuildError(f"too many limit value arguments - {values}, can only have up to two, `soft[:hard]`")
    soft, hard = integer(values.partition(":")[0]), integer(values.rpartition(":")[2])
    if hard != -1 and (soft == -1 or soft > hard):
        raise BuildError(f"ulimit soft limit must be less than or equal to hard limit: {soft} > {hard}")
    return pb.Ulimit(Name=name, Soft=soft, Hard=hard)


def _resources(opts: Mapping[str, str]) -> pb.LinuxResources | None:
    resources = pb.LinuxResources()
    for opt, field in (_AMOUNTS | _CPU_SETS).items():
        if text := opts.get(opt):
            try:
                setattr(resources, field, _amount(opt, text) if opt in _AMOUNTS else _cpu_set(text))
            except BuildError as error:
                raise error.within(f"invalid {opt} value: {text}") from None
    return resources if resources.ByteSize() else None


def _amount(opt: str, text: str) -> int:
    amount = integer(text)
    if amount <= 0 and (opt, amount) != ("memswap", -1):
        raise BuildError("must be -1 (unlimited) or > 0" if opt == "memswap" else "must be > 0")
    return amount


def _cpu_set(text: str) -> str:
    for part in filter(None, map(str.strip, text.split(","))):
        span = re.fullmatch(r"\+?([0-9]{1,9})(?:\s*-\s*\+?([0-9]{1,9}))?", part)
        if not span or not int(span[1]) <= int(span[2] or span[1]) <= 8192:
            raise BuildError(f"invalid cpuset {'range' if '-' in part else 'element'} {quote(part)}")
    return text
