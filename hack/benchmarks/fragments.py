"""What `INCLUDE` costs. Both sides of the ratio are our frontend: with a fragment, and on the pasted file."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Bench, write
from rig.places import RigError
from rig.rig import IMAGE

_STAGES = 2000
_DOUBLINGS = 30
_FRAGMENT = 'ARG NAME=app\nENV HOME=/home/$NAME\nLABEL user=$NAME\nRUN echo "$NAME" >> /users\nUSER $NAME\n'


def _dockerfile(shared: str) -> str:
    stages = (f"FROM busybox AS s{number}\nENV STAGE={number}\n{shared}" for number in range(_STAGES))
    return "".join(stages)


def fragments(bench: Bench) -> Iterator[str]:
    context = write(bench.folder / "context", {})
    pasting = {"Dockerfile": _dockerfile("INCLUDE user.inc\n"), "user.inc": _FRAGMENT}
    folders = [
        write(bench.folder / "pasting", pasting),
        write(bench.folder / "flat", {"Dockerfile": _dockerfile(_FRAGMENT)}),
    ]
    build = ["buildctl", "build", "--frontend=gateway.v0", f"--opt=source={IMAGE}", f"--local=context={context}"]
    for title, more in (("Cached build of the last stage", []), ("Check", ["--opt=requestid=frontend.lint"])):
        ours, flat = (partial(bench.run, [*build, f"--local=dockerfile={folder}", *more]) for folder in folders)
        yield f"{title}, one fragment in {_STAGES:,} stages against the flat file: {bench.in_turn(ours, flat)}"
    ours, flat = (
        partial(bench.run, [sys.executable, "-m", "multidf", "check", "Dockerfile"], each) for each in folders
    )
    yield f"The same in `multi-df check`: {bench.timed(ours, flat)}"
    yield _doubling(bench)


def _doubling(bench: Bench) -> str:
    def cap_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    files = {str(number): f"INCLUDE {number + 1}\n" * 2 for number in range(_DOUBLINGS)}
    files |= {str(_DOUBLINGS): "USER a\n", "Dockerfile": "FROM scratch\nINCLUDE 0\n"}
    folder = write(bench.folder / "doubling", files)
    command = [sys.executable, "-m", "multidf", "check", "Dockerfile"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, preexec_fn=cap_memory, capture_output=True, text=True)
    if "over the limit" not in done.stderr:
        raise RigError(f"the doubling fragments were not refused:\n{done.stderr[-2000:]}")
    return f"Fragments that double {_DOUBLINGS} times, under a 1 GB cap: refused in {time.perf_counter() - start:.2f} s"
