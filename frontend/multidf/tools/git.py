"""Runs git. No other module starts it."""

import os
import subprocess
from collections.abc import Iterable

from multidf.diagnostics.errors import BuildError, printable


def run(folder: str, *words: str, stdin: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", "-C", folder, *words], input=stdin, capture_output=True, check=False)
    except FileNotFoundError:
        raise BuildError("this needs git, which is not on the PATH") from None
    if done.returncode:
        raise BuildError(f"git: {printable(os.fsdecode(done.stderr).strip())}")
    return done.stdout


def top_of(folders: Iterable[str]) -> str:
    """The real path of the working tree that holds the first of the folders that is in one."""
    failures = []
    for folder in folders:
        try:
            return os.path.realpath(os.fsdecode(run(folder, "rev-parse", "--show-toplevel")).removesuffix("\n"))
        except BuildError as error:
            failures.append(error)
    raise failures[0]
