"""Tells git URLs from other text, and reads the options in their fragment and query."""

import re
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths, urls
from multidf.base.gocompat.text import boolean, quote

_SWITCHES = ("keep-git-dir", "submodules", "fetch-by-commit")
_TEXTS = ("ref", "tag", "branch", "subdir", "checksum", "commit", "mtime")


class GitUrl(NamedTuple):
    remote: str
    # Host and path, without the protocol, so that https and ssh share a cache.
    repository: str
    over_ssh: bool
    ref: str
    subdir: str
    checksum: str
    mtime: str
    keep_git_dir: bool | None
    submodules: bool | None
    fetch_by_commit: bool | None


def _as_url(text: str) -> urls.Url | None:
    if "://" in text and re.match(r"[a-zA-Z0-9]+://", text):
        url = urls.parse(text)
        by_suffix = url and url.scheme in ("http", "https") and url.path.endswith(".git")
        return url if by_suffix or (url and url.scheme in ("ssh", "git")) else None
    scp = "@" in text and re.fullmatch(
        r"([\w-]+@([a-zA-Z0-9.-]+):([^?#\n]*))(?:\?([^#\n]*))?(?:#(.*))?", text, re.ASCII
    )
    return urls.Url("ssh", scp[2], scp[3], scp[4] or "", scp[5] or "", scp[1]) if scp else None


def parse(text: str, *, bare_github: bool = False) -> GitUrl | None:
    """None if it is no git URL. `github.com/x/y` is one as a context, but a path in ADD."""
    url = urls.parse(f"https://{text}") if bare_github and text.startswith("github.com/") else _as_url(text)
    if not url:
        return None
    query = _read_query(url.query)
    ref, _, subdir = url.fragment.partition(":")
    ref = _agreed("ref", ref, query.get("ref"))
    if "tag" in query and "branch" in query:
        raise BuildError("branch conflicts with tag")
    for key, prefix in (("tag", "refs/tags/"), ("branch", "refs/heads/")):
        if key in query:
            ref = _agreed("ref", ref, prefix + query[key].removeprefix(prefix))
    if query.get("mtime", "commit") not in ("checkout", "commit"):
        raise BuildError(f'invalid mtime value: {quote(query["mtime"])} (must be "checkout" or "commit")')
    return GitUrl(
        url.location,
        url.host + paths.rooted(url.path),
        url.scheme == "ssh",
        ref,
        _agreed("subdir", paths.rooted(subdir)[1:], query.get("subdir")),
        query.get("checksum") or query.get("commit", ""),
        query.get("mtime", ""),
        *(boolean(query.get(key, "")) for key in _SWITCHES),
    )


def _read_query(text: str) -> dict[str, str]:
    query = {}
    for key, (value, *others) in urls.parse_query(text).items():
        if others:
            raise BuildError(f"query {quote(key)} has multiple values")
        if key in _SWITCHES:
            if boolean(value or "true") is None:
                raise BuildError(f"invalid {key} value: {quote(value)}")
        elif not value:
            raise BuildError(f"query {quote(key)} has no value")
        elif key not in _TEXTS:
            raise BuildError(f"unexpected query {quote(key)}")
        query[key] = value or "true"
    return query


def _agreed(what: str, first: str, second: str | None) -> str:
    if first and second and first != second:
        raise BuildError(f"{what} conflicts: {quote(first)} vs {quote(second)}")
    return second or first
