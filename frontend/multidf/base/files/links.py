"""Follows symbolic links within a tree. It is the only code that does, so the frontend and every tool agree."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.files.tree import Entry, FileSource, Kind, child

# Gives the target of the link at a path, and "" for anything that is no link.
LinkAt = Callable[[str], str]


class Way(NamedTuple):
    """Where a path leads."""

    # It is empty for the root.
    end: str
    # Each path that was looked at, links included, in order.
    passed: tuple[str, ...]
    # The target of the first link on the way, as written.
    link: str
    # A `..` tried to leave the root. It stayed there, as it does for the daemon.
    leaves_root: bool
    is_circular: bool


def follow(path: str, link_at: LinkAt, start: str = "") -> Way:
    """Walks the path from the folder `start`, one name at a time, as the system does.

    So a `..` after a link leaves the folder that the link leads to. An absolute link starts from the root of the tree.
    """
    current = start
    passed: list[str] = []
    targets: list[str] = []
    leaves_root = False
    pending = path.split("/")[::-1]
    while pending and len(targets) <= limits.LINKS_IN_A_PATH:
        name = pending.pop()
        if name in ("", "."):
            continue
        if name == "..":
            leaves_root |= not current
            current = current.rpartition("/")[0]
            continue
        passed.append(child(current, name))
        if target := link_at(passed[-1]):
            targets.append(target)
            pending += target.split("/")[::-1]
            if target.startswith("/"):
                current = ""
        else:
            current = passed[-1]
    first_link = targets[0] if targets else ""
    return Way(current, tuple(passed), first_link, leaves_root, len(targets) > limits.LINKS_IN_A_PATH)


class Resolved(NamedTuple):
    # None if nothing is there.
    entry: Entry | None
    # The target of the first link on the way, as written.
    link: str = ""
    leaves_source: bool = False


def resolve(source: FileSource, wanted: Collection[str]) -> dict[str, Resolved]:
    """What is at each path. All paths advance together, since each look at a client's folder is a transfer."""
    found: dict[str, Entry] = {}
    asked: set[str] = set()

    def link_at(path: str) -> str:
        return found[path].link if path in found else ""

    results: dict[str, Resolved] = {}
    pending = list(wanted)
    missing = set(wanted)
    while pending:
        found |= source.look_up(missing)
        asked |= missing | found.keys()
        missing = set()
        for path in pending:
            way = follow(path, link_at)
            if way.link and not asked.issuperset(way.passed):
                missing.update(each for each in way.passed if each not in asked)
            else:
                results[path] = _resolved(way, found)
        pending = [path for path in pending if path not in results]
    return results


def _resolved(way: Way, found: Mapping[str, Entry]) -> Resolved:
    if way.leaves_root:
        return Resolved(None, way.link, leaves_source=True)
    if way.is_circular or not all(path in found for path in way.passed):
        return Resolved(None, way.link)
    if any(found[path].kind not in (Kind.FOLDER, Kind.LINK) for path in way.passed[:-1]):
        return Resolved(None, way.link)
    return Resolved(found[way.end] if way.end else Entry("", Kind.FOLDER), way.link)


def is_outside(cleaned: str) -> bool:
    return cleaned == ".." or cleaned.startswith("../")
