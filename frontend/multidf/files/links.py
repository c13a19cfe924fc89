"""Follows symbolic links within a source. It is the only code that does, so every front door agrees."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from multidf.diagnostics import limits
from multidf.files.ignore import with_folders
from multidf.files.tree import Entry, FileSource, Kind
from multidf.gocompat import paths


class Resolved(NamedTuple):
    # None if nothing is there.
    entry: Entry | None
    # The target of the first link on the way, as written.
    link: str = ""
    leaves_source: bool = False


def resolve(source: FileSource, wanted: Collection[str]) -> dict[str, Resolved]:
    """All paths advance together, one link at a time, since each round is a transfer from the client.

    An absolute link starts from the root of the source, as it does for the daemon.
    """
    results: dict[str, Resolved] = {}
    pending = {path: path for path in wanted}
    first_links: dict[str, str] = {}
    for _ in range(limits.LINKS_IN_A_PATH + 1):
        if not pending:
            break
        found = source.look_up(set(pending.values()))
        following = {}
        for path, current in pending.items():
            link = _first_link(found, current)
            if link is None:
                entry = found.get(current) if current else Entry("", Kind.FOLDER)
                results[path] = Resolved(entry, first_links.get(path, ""))
                continue
            first_links.setdefault(path, link.link)
            start = "" if link.link.startswith("/") else paths.folder(link.path)
            target = paths.join(start, link.link.lstrip("/"), current[len(link.path) + 1 :])
            if is_outside(target):
                results[path] = Resolved(None, first_links[path], leaves_source=True)
            else:
                following[path] = paths.rooted(target)[1:]
        pending = following
    # What is left goes round in a circle.
    return results | {path: Resolved(None, first_links[path]) for path in pending}


def is_outside(cleaned: str) -> bool:
    return cleaned == ".." or cleaned.startswith("../")


def _first_link(found: Mapping[str, Entry], path: str) -> Entry | None:
    for prefix in reversed(list(with_folders(path))):
        entry = found.get(prefix)
        if entry and entry.kind is Kind.LINK:
            return entry
    return None
