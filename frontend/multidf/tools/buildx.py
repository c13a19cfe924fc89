"""Runs `docker buildx` and `docker compose`. No other module starts either."""

import subprocess
from collections.abc import Mapping, Sequence

from multidf.diagnostics.errors import BuildError, printable

_SECONDS = 120


class Failed(BuildError):
    """The program ran, and ended with an error. `said` has its own words."""

    said = ""


def output(
    words: Sequence[str], *, folder: str = ".", environment: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    """What `docker WORDS` prints. `environment` replaces ours, if it is given."""
    title = f"`docker {' '.join(words[:2])}`"
    try:
        done = subprocess.run(
            ["docker", *words], cwd=folder, env=environment, input=stdin, capture_output=True, timeout=_SECONDS
        )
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
