"""Builds Go programs from their modules, at the pinned release or another."""

import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rig import conda
from rig.places import REPO, TOOLS, RigError, run, say


class Project(NamedTuple):
    name: str
    module: str
    pinned: str
    # The Go module that pins its programs and all their dependencies.
    folder: Path


def newest(project: Project) -> str:
    """The newest release for which the module proxy has every dependency. Says which it passed over."""
    listed = _go("list", "-m", "-versions", project.module, cwd=project.folder).split()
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
def _module(project: Project, release: str) -> Path:
    """A Go module whose tools are of that release."""
    if release == project.pinned:
        return project.folder
    module = TOOLS / f"{project.name}-{release}/module"
    module.mkdir(parents=True, exist_ok=True)
    # Starting without requirements gives each dependency the version that this release was made with.
    header = (project.folder / "go.mod").read_text().partition("require ")[0]
    (module / "go.mod").write_text(f"{header}require {project.module} {release}\n")
    _go("mod", "tidy", cwd=module)
    return module


def program(project: Project, name: str, package: str, release: str, tags: str = "") -> Path:
    binary = TOOLS / f"{project.name}-{release}" / name
    if binary.exists():
        return binary
    say(f"building {name} {release} (minutes for the first program, then cached)")
    binary.parent.mkdir(parents=True, exist_ok=True)
    partial = binary.with_suffix(".partial")
    stamp = f"-s -w -X {project.module}/version.Version={release}"
    # The linker drops the debugging data, so the compiler need not make it.
    flags = ("-buildvcs=false", "-gcflags=all=-dwarf=false", "-tags", tags, "-ldflags", stamp)
    _go("build", *flags, "-o", partial, f"{project.module}/{package}", cwd=_module(project, release))
    return partial.rename(binary)


def _go(*words: str | Path, cwd: Path) -> str:
    command, env = _toolchain()
    return run(command, *words, cwd=cwd, env={"CGO_ENABLED": "0", **env})


@cache
def _toolchain() -> tuple[Path, dict[str, str]]:
    """The Go on PATH if it accepts our module, or else conda-forge's, with the variables that it needs."""
    if found := shutil.which("go"):
        with suppress(RigError):
            # A Go that knows no `tool` line, or that is too old and may not switch, fails here.
            run(found, "list", "-m", cwd=REPO / "hack/tools")
            return Path(found), {}
    # conda-forge lags by some patch releases. Go then fetches the one that go.mod names, as a module.
    return conda.installed("go", "go-nocgo>=1.26") / "bin/go", {"GOROOT": "", "GOTOOLCHAIN": "auto"}
