"""Turns this system's paths into POSIX paths, which every system accepts and which a tree uses throughout."""

import os


def to_posix(path: str) -> str:
    return path.replace(os.path.sep, "/")


def relative(path: str, start: str = ".") -> str:
    return to_posix(os.path.relpath(path, start))


def real(path: str) -> str:
    """The absolute path, with no link on the way."""
    return to_posix(os.path.realpath(path))
