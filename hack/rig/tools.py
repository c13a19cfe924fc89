"""Finds the programs that the rig needs, and installs the missing ones from package registries."""

import os
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rig.places import REPO, TOOLS, RigError, run, say

PINNED_BUILDKIT = "v0.35.1"
# The last daemon without a cap on nested definitions.
OLD_BUILDKIT = "v0.32.2"
PYTHON_VERSION = "3.13"


class GoProject(NamedTuple):
    name: str
    module: str
    pinned: str
    # The Go module that pins its programs and all their dependencies.
    folder: Path


BUILDKIT = GoProject("buildkit", "github.com/moby/buildkit", PINNED_BUILDKIT, REPO / "hack/tools")
BUILDX = GoProject("buildx", "github.com/docker/buildx", "v0.39.1", REPO / "hack/tools/buildx")
_STOCK_FRONTEND = "frontend/dockerfile/cmd/dockerfile-frontend"


def buildkit(program: str, release: str = PINNED_BUILDKIT) -> Path:
    """`buildkitd` or `buildctl` of one release."""
    found = shutil.which(program)
    if found and f" {release} " in run(found, "--version"):
        return Path(found).resolve()
    return _go_tool(BUILDKIT, program, f"cmd/{program}", release)


def stock_frontend(release: str, *, labs: bool = False) -> Path:
    if labs:
        return _go_tool(BUILDKIT, "dockerfile-frontend-labs", _STOCK_FRONTEND, release, tags="dfunset,dfreset")
    return _go_tool(BUILDKIT, "dockerfile-frontend", _STOCK_FRONTEND, release)


def oracle_for(release: str) -> str:
    """The release whose frontend we must equal on this daemon: its own, unless that is older than ours."""
    return max(release, PINNED_BUILDKIT, key=lambda version: [int(part) for part in version[1:].split(".")])


def newest(project: GoProject) -> str:
    """The newest release for which the module proxy has every dependency. Says which it passed over."""
    listed = run("go", "list", "-m", "-versions", project.module, cwd=project.folder).split()
    releases = [version for version in listed if re.fullmatch(r"v[\d.]+", version)]
    for release in reversed(releases[releases.index(project.pinned) + 1 :]):
        try:
            _module(project, release)
        except RigError as error:
            say(f"{project.name} {release} cannot be had: {str(error).strip().splitlines()[-1].strip()}")
        else:
            return release
    return project.pinned


@cache
def _module(project: GoProject, release: str) -> Path:
    """A Go module whose tools are of that release."""
    if release == project.pinned:
        return project.folder
    module = TOOLS / f"{project.name}-{release}/module"
    module.mkdir(parents=True, exist_ok=True)
    # Starting without requirements gives each dependency the version that this release was made with.
    header = (project.folder / "go.mod").read_text().partition("require ")[0]
    (module / "go.mod").write_text(f"{header}require {project.module} {release}\n")
    run("go", "mod", "tidy", cwd=module)
    return module


def _go_tool(project: GoProject, name: str, package: str, release: str, tags: str = "") -> Path:
    binary = TOOLS / f"{project.name}-{release}" / name
    if binary.exists():
        return binary
    if not shutil.which("go"):
        raise RigError(f"Go 1.26 or newer is needed to build {name}")
    say(f"building {name} {release} (minutes for the first program, then cached)")
    partial = binary.with_suffix(".partial")
    stamp = f"-s -w -X {project.module}/version.Version={release}"
    command = ("go", "build", "-tags", tags, "-ldflags", stamp, "-o", partial, f"{project.module}/{package}")
    run(*command, cwd=_module(project, release), env={"CGO_ENABLED": "0"})
    return partial.rename(binary)


def runc() -> Path:
    return _on_path("runc", (1, 1)) or _conda("runc", "runc") / "bin/runc"


def docker() -> Path:
    return _on_path("docker", (23, 0)) or _conda("docker-cli", "docker-cli") / "bin/docker"


def buildx() -> Path:
    return _go_tool(BUILDX, "docker-buildx", "cmd/buildx", os.environ.get("MULTIDF_RIG_BUILDX") or BUILDX.pinned)


def compose() -> Path:
    return _conda("compose-2.38", "docker-compose=2.38.2") / "bin/docker-compose"


def compose_5() -> Path:
    return _conda("compose-5.5", "docker-compose=5.5.1") / "bin/docker-compose"


def registry() -> Path:
    return _on_path("docker-registry", (2, 7)) or _debian("docker-registry") / "usr/bin/docker-registry"


def busybox() -> Path:
    return next(path for path in _debian("busybox-static").rglob("bin/busybox") if path.is_file())


def python_prefix() -> Path:
    """A relocatable, profile-optimised CPython, as the official image has."""
    return _conda(f"python-{PYTHON_VERSION}", f"python={PYTHON_VERSION}", "pip", "libstdcxx")


def _on_path(program: str, oldest: tuple[int, int], ask: str = "--version") -> Path | None:
    found = shutil.which(program)
    if not found:
        return None
    version = re.search(r"(\d+)\.(\d+)\.\d+", run(found, ask))
    return Path(found).resolve() if version and (int(version[1]), int(version[2])) >= oldest else None


def _conda(name: str, *packages: str) -> Path:
    prefix = TOOLS / f"conda-{name}"
    if not (prefix / ".complete").exists():
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not installer:
            raise RigError(f"micromamba, mamba or conda is needed to install {packages[0]} from conda-forge")
        say(f"installing {packages[0]} from conda-forge")
        shutil.rmtree(prefix, ignore_errors=True)
        run(installer, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)
        (prefix / ".complete").touch()
    return prefix


def docker_engine() -> list[Path]:
    """The folders with dockerd and containerd, from the first Debian release whose engine has a BuildKit new enough."""
    return [_debian("docker.io", "trixie") / "usr/sbin", _debian("containerd", "trixie") / "usr/bin"]


def _debian(package: str, suite: str = "") -> Path:
    """Unpack rather than install, so that no service starts and nothing on the machine is replaced."""
    root = TOOLS / f"debian-{package}"
    if not root.exists():
        say(f"unpacking Debian's {package}")
        download = TOOLS / f"download-{package}"
        shutil.rmtree(download, ignore_errors=True)
        download.mkdir(parents=True)
        run("apt-get", *_apt_options(suite), "download", package, cwd=download)
        run("dpkg-deb", "--extract", next(download.glob("*.deb")), download / "root")
        os.rename(download / "root", root)
        shutil.rmtree(download)
    return root


@cache
def _apt_options(suite: str) -> list[str]:
    """Fresh package lists: the machine's own, or private ones for another suite on the machine's mirror."""
    options = []
    if suite:
        _apt_options("")
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
        folder = TOOLS / f"apt-{suite}"
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (folder / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror} {suite} main\n")
        settings = {"Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-", "Cache": folder}
        options = [f"-oDir::{name}={value}" for name, value in (settings | {"State::Lists": folder / "lists"}).items()]
    try:
        run("apt-get", *options, "update")
    except RigError:
        say("apt-get update reported errors; going on with the lists that it did fetch")
    return options
