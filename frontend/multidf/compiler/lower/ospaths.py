"""Paths inside the image being built, which may be a Windows one. Results use forward slashes."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote


def without_drive(path: str, system: str, *, keep_slash: bool = False) -> str:
    if system != "windows":
        return path
    slashed = path.replace("\\", "/")
    drive, colon, rest = slashed.partition(":")
    if len(path) == 2 and path[1] == ":":
        problem = f"No relative path specified in {quote(path)}"
    elif slashed.startswith("//"):
        problem = "UNC paths are not supported"
    elif colon and drive.lower() != "c":
        problem = "The specified path is not on the system drive (C:)"
    else:
        cleaned = paths.clean(rest if colon else slashed)
        return cleaned + "/" if keep_slash and len(cleaned) > 1 and slashed.endswith("/") else cleaned
    raise BuildError(f"removing drive letter: {problem}")


def is_absolute(path: str, system: str) -> bool:
    try:
        return without_drive(path, system).startswith("/")
    except BuildError:
        return False


def absolute(folder: str, path: str, system: str) -> str:
    """A path that is already absolute stays as written, unclean or not."""
    folder = without_drive(folder or "/", system)
    folder = folder if folder.startswith("/") else paths.rooted(folder)
    path = without_drive(path or folder, system)
    return path if path.startswith("/") else paths.join(folder, path)


def destination(folder: str, written: str, system: str) -> str:
    """A COPY destination. A trailing `/` or `/.` is kept: it says that a folder is meant."""
    path = without_drive(written, system, keep_slash=True)
    path = "./" if path in ("", ".") else path
    cleaned = paths.clean(absolute(folder, path, system))
    ending = next((ending for ending in ("/", "/.") if path.endswith(ending)), "")
    return cleaned.rstrip("/") + ending if ending else cleaned
