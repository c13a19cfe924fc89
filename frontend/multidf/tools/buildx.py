"""Runs `docker buildx` and `docker compose`. No other module starts either."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError, printable

_SECONDS = 120
_STANDARD_ERROR = 2
# A third of a lookup's time would go to Go's garbage collector. With these it runs only near the limit.
_LAZY_COLLECTOR = {"GOGC": "off", "GOMEMLIMIT": "256MiB"}
_LARGEST_SCRIPT = 1 << 20
# In the order in which `docker` searches them.
_SYSTEM_PLUGINS = [f"/usr/{place}/docker/cli-plugins" for place in ("local/lib", "local/libexec", "lib", "libexec")]


class TimedOut(BuildError):
    """The program was still running when its time was up."""


class Failed(BuildError):
    """The program ran, and ended with an error. `said` has its own words."""

    said = ""


def output(
    words: Sequence[str], *, folder: str = ".", environment: Mapping[str, str] | None = None, stdin: bytes = b""
) -> bytes:
    """What `docker WORDS` prints. `environment` replaces ours, if it is given."""
    return _output(["docker", *words], f"`docker {' '.join(words[:2])}`", _SECONDS, folder, environment, stdin)


def _output(
    command: Sequence[str],
    title: str,
    seconds: int | None,
    folder: str = ".",
    environment: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> bytes:
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, timeout=seconds)
    except OSError as error:
        raise BuildError(f"{title} could not be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise TimedOut(f"{title} did not end within {seconds} seconds") from None
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace").strip())
        failure = Failed(f"{title} failed: {said}")
        failure.said = said
        raise failure
    return done.stdout


def imagetools(words: Sequence[str], seconds: int | None) -> bytes:
    command = [*_buildx(), "imagetools", *words]
    return _output(command, "`docker buildx imagetools`", seconds, environment=_LAZY_COLLECTOR | os.environ)


def bake(words: Sequence[str], environment: Mapping[str, str]) -> int:
    """Runs a build, with all that it prints on our standard error. The result is its exit code."""
    try:
        return subprocess.run(["docker", "buildx", "bake", *words], env=environment, stdout=_STANDARD_ERROR).returncode
    except OSError as error:
        raise BuildError(f"`docker buildx bake` could not be run: {error.strerror}") from None


def _buildx() -> list[str]:
    """The plugin by itself if it is in a usual place: going through `docker` doubles the time of a lookup."""
    docker = shutil.which("docker")
    own_plugins = os.path.join(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "cli-plugins")
    plugin = shutil.which("docker-buildx", path=os.pathsep.join([own_plugins, *_SYSTEM_PLUGINS]))
    # A `docker` this small is a script, which may set things up for the real one.
    if docker and plugin and os.path.getsize(docker) > _LARGEST_SCRIPT:
        return [plugin]
    return ["docker", "buildx"]
