"""Go's slash-separated paths. They differ from posixpath on `//` and on joining absolute parts."""

import posixpath


def clean(path: str) -> str:
    cleaned = posixpath.normpath(path) if "\0" not in path else _clean_with_nul(path)
    return cleaned[1:] if cleaned.startswith("//") else cleaned


def _clean_with_nul(path: str) -> str:
    # Some releases of normpath stop at a NUL.
    return posixpath.normpath(path.replace("\0", "\ud800")).replace("\ud800", "\0")


def join(*parts: str) -> str:
    joined = "/".join(filter(None, parts))
    return clean(joined) if joined else ""


def rooted(path: str) -> str:
    return clean("/" + path)


def base(path: str) -> str:
    return (path.rstrip("/").rpartition("/")[2] or "/") if path else "."


def folder(path: str) -> str:
    return clean(path[: path.rfind("/") + 1])
