"""Runs clients against the rig, and times them and the frontend's processes."""

import json
import os
import re
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rig.places import RigError
from rig.processes import command_lines_below
from rig.rig import Rig

_FRONTENDS = re.compile(r"^\S*python3 .*-m multidf\.driver|^/bin/dockerfile-frontend")


def write(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class Run(NamedTuple):
    seconds: float
    log: str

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
    """The lifetimes of the frontend and of a nested build's steps, and the largest resident set."""

    seconds: float
    nested_seconds: float
    megabytes: float


class Bench:
    def __init__(self, rig: Rig, folder: Path, repeats: int) -> None:
        self.rig, self.folder, self.repeats = rig, folder, repeats
        self._env = {**os.environ, **rig.exports(), "BUILDX_BAKE_ENTITLEMENTS_FS": "0"}

    def run(self, command: Sequence[str], cwd: Path | None = None, *, fails: bool = False) -> Run:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=cwd, env=self._env, capture_output=True, text=True)
        if bool(done.returncode) != fails:
            raise RigError(f"`{' '.join(command)}` exited with {done.returncode}:\n{done.stderr[-2000:]}")
        return Run(time.perf_counter() - start, done.stderr)

    def timed(self, ours: Callable[[], Run], stock: Callable[[], Run], times: int = 1) -> str:
        """The median of the ratios of pairs of runs, after one pair that fills the cache."""
        pairs = [(ours().seconds, stock().seconds) for _ in range(1 + self.repeats * times)][1:]
        medians = [statistics.median(column) for column in zip(*pairs, strict=True)]
        ratio = statistics.median(a / b for a, b in pairs)
        return f"ratio {ratio:.2f}: {medians[0]:.2f} s / {medians[1]:.2f} s"

    def in_turn(self, ours: Callable[[], Run], stock: Callable[[], Run], times: int = 1) -> str:
        timing = self.timed(ours, stock, times)
        memory = [self.footprint(each)[1].megabytes for each in (ours, stock)]
        return f"{timing}; peak {memory[0]:.0f} MB / {memory[1]:.0f} MB"

    def footprint(self, work: Callable[[], Run]) -> tuple[Run, Footprint]:
        """Sampled from /proc while the work runs, which slows it: never one of the timed pairs."""
        lives: dict[str, tuple[float, float]] = {}
        peaks, finished, start = [0], threading.Event(), time.perf_counter()

        def sample() -> None:
            while not finished.wait(0.005 + (time.perf_counter() - start) / 200):
                for pid, command in command_lines_below(self.rig.daemon.pid or 0).items():
                    with suppress(OSError):
                        if _FRONTENDS.match(command):
                            kind, now = command.split()[-1], time.perf_counter()
                            lives[kind] = lives.get(kind, (now, now))[0], now
                            status = Path(f"/proc/{pid}/status").read_text()
                            peaks.extend(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            run = work()
        finally:
            finished.set()
            sampler.join()
        seconds = {kind: last - first for kind, (first, last) in lives.items()}
        nested = sum(each for kind, each in seconds.items() if kind.startswith("multidf.driver."))
        # The frontend waits for the steps that cut a build into parts, so its lifetime includes theirs.
        return run, Footprint(seconds.get("multidf.driver", 0), nested, max(peaks) * 1024 / 1e6)
