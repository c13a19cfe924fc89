"""Where the rig keeps things, and how it runs the programs that set them up."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
STATE = Path(os.environ.get("MULTIDF_RIG_HOME") or _CACHE / "multi-df-rig")
TOOLS = STATE / "tools"


class RigError(Exception):
    """Something that the person at the terminal has to put right."""


def say(message: str) -> None:
    # stdout is kept for the exports that `hack/up` prints.
    print(f"rig: {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Run a program quietly and return its stdout."""
    done = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RigError(f"`{' '.join(map(str, command))}` failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep two terminals, or two test workers, from setting up the same thing at once."""
    STATE.mkdir(parents=True, exist_ok=True)
    with open(STATE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
