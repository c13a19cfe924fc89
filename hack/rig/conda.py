"""Installs conda-forge's packages into the rig's tools, with py-rattler, so that no conda program is needed."""

import importlib.util
import shutil
import sys
from pathlib import Path

from rig import debian
from rig.places import TOOLS, locked, run, say

_RATTLER = "0.28.0"


def installed(name: str, *packages: str) -> Path:
    """The prefix that holds the packages."""
    prefix = TOOLS / f"conda-{name}"
    with locked(f"conda-{name}"):
        if not (prefix / ".complete").exists():
            say(f"installing {packages[0]} from conda-forge")
            shutil.rmtree(prefix, ignore_errors=True)
            _solve("--install", prefix, *packages)
            (prefix / ".complete").touch()
    return prefix


def newest(package: str) -> str:
    return dict(line.split() for line in _solve(package).splitlines())[package]


def _solve(*words: str | Path) -> str:
    script = Path(__file__).with_name("conda_solver.py")
    return run(sys.executable, "-P", script, *words, env={"PYTHONPATH": str(_rattler())})


def _rattler() -> Path:
    folder = TOOLS / f"rattler-{_RATTLER}"
    with locked("rattler"):
        if not folder.exists():
            say("installing py-rattler from PyPI")
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            run(*_pip(), "install", "--only-binary=:all:", "--target", partial, f"py-rattler=={_RATTLER}")
            partial.rename(folder)
    return folder


def _pip() -> list[str | Path]:
    """Debian's python3 comes without pip. A wheel of pip runs as it is."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    return [sys.executable, next(debian.unpacked("python3-pip-whl").rglob("pip-*.whl")) / "pip"]
