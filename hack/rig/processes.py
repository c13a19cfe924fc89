"""Background processes that outlive the script which started them, and the namespace that they share."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rig.places import RigError

T = TypeVar("T")
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def _identity(pid: int) -> str | None:
    """The id with the start time, so that a reused id is never taken for our process."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else f"{pid} {fields[19]}"


class Service:
    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        self._record = folder / f"{name}.pid"

    @property
    def pid(self) -> int | None:
        recorded = self._record.read_text() if self._record.exists() else ""
        pid = int(recorded.split()[0]) if recorded else None
        return pid if pid and _identity(pid) == recorded else None

    def start(self, *command: str | Path, ready: Callable[[], bool], env: Mapping[str, str] | None = None) -> None:
        with open(self.log, "w") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        self._record.write_text(_identity(process.pid) or "")
        deadline = time.monotonic() + 300
        while process.poll() is None and time.monotonic() < deadline:
            if ready():
                return
            time.sleep(0.05)
        self.stop()
        raise RigError(f"{self.name} did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self, *, at_once: bool = False) -> None:
        for ending in (signal.SIGKILL,) if at_once else (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid:
                with suppress(ProcessLookupError):
                    os.kill(pid, ending)
            deadline = time.monotonic() + 15
            while self.pid and time.monotonic() < deadline:
                time.sleep(0.02)


class Namespace:
    """A network namespace with nothing but loopback, held open by a sleeping process."""

    def __init__(self, folder: Path) -> None:
        self.holder = Service(folder, "namespace")

    def start(self) -> None:
        def separated() -> bool:
            pid = self.holder.pid
            return pid is not None and os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")

        def raise_loopback() -> None:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))

        self.holder.start("unshare", "--net", "sleep", "infinity", ready=separated)
        self.call(raise_loopback)

    def call(self, work: Callable[[], T]) -> T:
        """Run `work` on a thread inside. Sockets, threads and processes that it creates stay inside."""

        def inside() -> T:
            with open(f"/proc/{self.holder.pid}/ns/net") as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), _CLONE_NEWNET):
                    raise RigError(f"cannot enter the rig's namespace: {os.strerror(ctypes.get_errno())}")
            return work()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()


def accepts(address: tuple[str, int] | Path) -> bool:
    with socket.socket(socket.AF_UNIX if isinstance(address, Path) else socket.AF_INET) as probe:
        return probe.connect_ex(str(address) if isinstance(address, Path) else address) == 0


def command_lines_below(pid: int) -> dict[int, str]:
    """Every descendant of a process, with its command line."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            children.setdefault(int(stat.read_text().rpartition(")")[2].split()[1]), []).append(int(stat.parent.name))
    found, queue = {}, list(children.get(pid, ()))
    for child in queue:
        queue += children.get(child, ())
        with suppress(OSError):
            found[child] = Path(f"/proc/{child}/cmdline").read_text(errors="replace").replace("\0", " ")
    return found
