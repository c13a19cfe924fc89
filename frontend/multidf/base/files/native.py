"""Turns this system's paths into POSIX paths, which every system accepts and which a tree uses throughout."""

import os

from multidf.base.files import decode


def to_posix(path: str) -> str:
    return path.replace(os.path.sep, "/")


def relative(path: str, start: str = ".") -> str:
    return to_posix(os.path.relpath(path, start))


def real(path: str) -> str:
    """The absolute path, with no link on the way."""
    return to_posix(os.path.realpath(path))


def to_tree(name: str) -> str:
    """A tree reads names as UTF-8, as BuildKit does, whatever the locale says."""
    return name if name.isascii() else decode.to_name(os.fsencode(name))


def of_tree(path: str) -> str:
    return path if path.isascii() else os.fsdecode(decode.to_bytes(path))
