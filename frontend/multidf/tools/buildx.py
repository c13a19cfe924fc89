"""Runs `docker buildx` and `docker compose`. No other module starts either."""

import subprocess
from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError, printable

_SECONDS = 120
_SECONDS_TO_STOP = 10
_STANDARD_ERROR = 2
# With this variable, bake starts a file's paths at the file's own folder.
RELATIVE_PATHS = "BUILDX_BAKE_FILE_RELATIVE_PATHS"


class Failed(BuildError):
    """The program ran, and ended with an error. `said` has its own words."""

    said = ""


def output(
    words: Sequence[str], *, folder: str = ".", environment: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    """What `docker WORDS` prints. `environment` replaces ours, if it is given."""
    command, title = ["docker", *words], f"`docker {' '.join(words[:2])}`"
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, timeout=_SECONDS)
    except OSError as error:
        raise BuildError(f"{title} could not be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BuildError(f"{title} did not end within {_SECONDS} seconds") from None
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace").strip())
        failure = Failed(f"{title} failed: {said}")
        failure.said = said
        raise failure
    return done.stdout


def ask_frontend(frontend: str, builder: str, *flags: str) -> bytes:
    """Runs a frontend's image on a Dockerfile with no step."""
    chosen = [f"--builder={builder}"] if builder else []
    words = ["buildx", "build", *chosen, f"--build-arg=BUILDKIT_SYNTAX={frontend}", *flags, "-"]
    return output(words, stdin=b"FROM scratch\n")


def bake(words: Sequence[str], environment: Mapping[str, str]) -> int:
    """Runs a build, with all that it prints on our standard error. The result is its exit code."""
    try:
        process = subprocess.Popen(["docker", "buildx", "bake", *words], env=environment, stdout=_STANDARD_ERROR)
    except OSError as error:
        raise BuildError(f"`docker buildx bake` could not be run: {error.strerror}") from None
    try:
        return process.wait()
    finally:
        # We are being stopped if it still runs. Left alone, it would go on to push.
        process.terminate()
        try:
            process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
