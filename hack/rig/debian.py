"""Unpacks Debian's packages into the rig's tools."""

import os
import shutil
from functools import cache
from pathlib import Path

from rig.places import TOOLS, RigError, run, say


def unpacked(package: str, suite: str = "") -> Path:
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
