"""Runs clients against the rig, and times them and the frontend's processes."""

import json
import os
import re
import resource
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rig.places import REPO, RigError
from rig.processes import command_lines_below
from rig.rig import Rig

STOCK = "docker/dockerfile:1"
COMMAND = str(REPO / ".venv/bin/multi-df")
MB = 1_000_000
_TICKS_IN_A_SECOND = os.sysconf("SC_CLK_TCK")
_FRONTENDS = re.compile(r"^\S*python3 .*-m multidf\.|^/bin/dockerfile-frontend")


def write(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def _cpu_times(pid: int) -> tuple[float, float]:
    """In seconds: those of a process, and those of its children that have ended."""
    ticks = [int(each) for each in Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]]
    return sum(ticks[:2]) / _TICKS_IN_A_SECOND, sum(ticks[2:]) / _TICKS_IN_A_SECOND


class Run(NamedTuple):
    seconds: float
    # That of the client, the daemon and all that it ran. Other work on the machine sways it less.
    cpu_seconds: float
    log: str
    output: str

    def listed(self, kind: str) -> list[dict[str, Any]]:
        events = (json.loads(line) for line in self.log.splitlines() if line.startswith('{"'))
        return [item for event in events for item in event.get(kind) or ()]

    def context_bytes(self) -> list[int]:
        """For each distinct transfer of the context, the most bytes that it reported."""
        moved = {each["digest"]: 0 for each in self.listed("vertexes") if each["name"].endswith("load build context")}
        for status in self.listed("statuses"):
            if status["vertex"] in moved and status["id"].startswith("transferring"):
                moved[status["vertex"]] = max(moved[status["vertex"]], status.get("current", 0))
        return list(moved.values())


class Footprint(NamedTuple):
    """What the frontend's own processes took. The first two figures include the steps of a nested build."""

    seconds: float
    cpu_seconds: float
    nested_cpu_seconds: float
    # The largest resident set.
    megabytes: float


class _Process(NamedTuple):
    pid: int
    # A step of a nested build, and not the frontend itself.
    is_step: bool
    cpu_seconds: float
    # The size of its resident set in bytes: the largest so far, and now.
    peak: int
    resident: int


class Bench:
    def __init__(self, rig: Rig, folder: Path, repeats: int) -> None:
        self.rig, self.folder, self.repeats = rig, folder, repeats
        self._env = {**os.environ, **rig.exports(), "BUILDX_BAKE_ENTITLEMENTS_FS": "0"}

    def run(self, command: Sequence[str], cwd: Path | None = None, *, fails: bool = False) -> Run:
        start, cpu_start = time.perf_counter(), self._cpu_seconds()
        done = subprocess.run(command, cwd=cwd, env=self._env, capture_output=True, text=True)
        if bool(done.returncode) != fails:
            raise RigError(f"`{' '.join(command)}` exited with {done.returncode}:\n{done.stderr[-2000:]}")
        return Run(time.perf_counter() - start, self._cpu_seconds() - cpu_start, done.stderr, done.stdout)

    def timed(self, ours: Callable[[], Run], stock: Callable[[], Run], times: int = 1) -> str:
        """The median of the ratios of pairs of runs, after one pair that fills the cache."""
        pairs = [(ours(), stock()) for _ in range(1 + self.repeats * times)][1:]
        medians = [statistics.median(run.seconds for run in side) for side in zip(*pairs, strict=True)]
        ratio = statistics.median(a.seconds / b.seconds for a, b in pairs)
        cpu_ratio = statistics.median(a.cpu_seconds / b.cpu_seconds for a, b in pairs)
        return f"ratio {ratio:.2f}: {medians[0]:.2f} s / {medians[1]:.2f} s; CPU ratio {cpu_ratio:.2f}"

    def _cpu_seconds(self) -> float:
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        return clients.ru_utime + clients.ru_stime + sum(_cpu_times(self.rig.daemon.pid or 0))

    def in_turn(self, ours: Callable[[], Run], stock: Callable[[], Run], times: int = 1) -> str:
        timing = self.timed(ours, stock, times)
        memory = [self.footprint(each)[1].megabytes for each in (ours, stock)]
        return f"{timing}; peak {memory[0]:.0f} MB / {memory[1]:.0f} MB"

    def footprint(self, work: Callable[[], Run]) -> tuple[Run, Footprint]:
        run, samples = self._sampled(work)
        last = {each.pid: each for _, processes in samples for each in processes}.values()
        # The frontend waits for the steps that cut a build into parts, so its lifetime includes theirs.
        moments = [moment for moment, processes in samples if not all(each.is_step for each in processes)] or [0]
        return run, Footprint(
            seconds=moments[-1] - moments[0],
            cpu_seconds=sum(each.cpu_seconds for each in last),
            nested_cpu_seconds=sum(each.cpu_seconds for each in last if each.is_step),
            megabytes=max((each.peak for each in last), default=0) / MB,
        )

    def crowd(self, work: Callable[[], Run]) -> str:
        """The sum of the resident sets counts shared pages once for each frontend, so the real use is lower."""
        run, samples = self._sampled(work)
        most = max(len(processes) for _, processes in samples)
        resident = max(sum(each.resident for each in processes) for _, processes in samples)
        return f"{run.seconds:.0f} s; at most {most} frontends at once, and {resident / MB:.0f} MB"

    def _sampled(self, work: Callable[[], Run]) -> tuple[Run, list[tuple[float, list[_Process]]]]:
        """Looks at the frontends again and again while the work runs, which slows it: never one of the timed pairs."""
        samples = []
        finished, start = threading.Event(), time.perf_counter()

        def sample() -> None:
            while not finished.wait(0.005 + (time.perf_counter() - start) / 200):
                samples.append((time.perf_counter(), list(self._frontends())))

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            return work(), samples
        finally:
            finished.set()
            sampler.join()

    def _frontends(self) -> Iterator[_Process]:
        for pid, command in command_lines_below(self.rig.daemon.pid or 0).items():
            if _FRONTENDS.match(command):
                with suppress(OSError):
                    sizes = re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
                    cpu_seconds = _cpu_times(pid)[0]
                    is_step = command.split()[-1].count(".") > 1
                    # A process that has just ended has neither size.
                    if sizes:
                        yield _Process(pid, is_step, cpu_seconds, int(sizes[0]) * 1024, int(sizes[1]) * 1024)
