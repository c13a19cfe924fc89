"""Finds the chosen files of one source, through symbolic links too, without reading them."""

from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.driver.origins import LocalFolder
from multidf.gateway.tree import Entry, Tree, is_absent
from multidf.gocompat import paths
from multidf.request import globs
from multidf.request.contexts import IGNORE_FILE
from multidf.request.selection import ByPattern, Selection


class Stored(NamedTuple):
    tree: Tree
    path: str
    size: int


class Chosen(NamedTuple):
    file: Stored
    ignore_file: Stored | None


def choose(tree: Tree, folder: LocalFolder | None, selection: Selection) -> list[Chosen]:
    """`folder` is given when `tree` holds only a filtered part of it."""
    listed = {path: (tree, entry) for path, entry in tree.list(selection.enters).items()}
    if isinstance(selection, ByPattern):
        listed |= _behind_linked_folders(tree, folder, selection, listed)
    chosen = selection.choose(listed)
    wanted = {path: listed[path] for each in chosen for path in (each, each + IGNORE_FILE) if path in listed}
    links = {path: entry.link for path, (home, entry) in wanted.items() if entry.link and home is tree}
    followed = _follow(tree, folder, links)
    stored = {}
    for path, (home, entry) in wanted.items():
        home = followed if path in links else home
        size = _size_behind_link(home, path, entry.link) if entry.link else entry.size
        if size is not None:
            stored[path] = Stored(home, path, size)
    return [Chosen(stored[path], stored.get(path + IGNORE_FILE)) for path in chosen if path in stored]


def _behind_linked_folders(
    tree: Tree, folder: LocalFolder | None, selection: ByPattern, listed: dict[str, tuple[Tree, Entry]]
) -> dict[str, tuple[Tree, Entry]]:
    unseen = [each for each in selection.fixed_folders() if not any(path.startswith(each + "/") for path in listed)]
    if unseen and folder:
        below = tuple(each + "/" for each in unseen)
        patterns = [pattern for pattern in selection.transfer_filter()[0] if pattern.startswith(below)]
        tree = folder.open("load Dockerfiles in linked folders", "-folders", follow=patterns)
    found: dict[str, tuple[Tree, Entry]] = {}
    for start in unseen:
        try:
            found |= {path: (tree, entry) for path, entry in tree.list(selection.enters, start).items()}
        except BuildError as error:
            if not is_absent(error):
                raise
    return found


def _follow(tree: Tree, folder: LocalFolder | None, links: dict[str, str]) -> Tree:
    """A tree that also holds what the links point to."""
    if not links or not folder:
        return tree
    targets: list[str] = []
    for path, link in links.items():
        target = paths.clean(link) if link.startswith("/") else paths.join(paths.folder(path), link)
        if target == ".." or target.startswith("../"):
            raise BuildError(f"{path}:1: this symbolic link points to {link}, outside the folder that the client sent")
        targets += filter(None, [paths.rooted(target)[1:]])
    include = [globs.escape(path) for path in (*links, *targets)]
    return folder.open(
        "load linked Dockerfiles", "-links", include=include, follow=[*filter(globs.is_literal, targets)]
    )


def _size_behind_link(tree: Tree, path: str, link: str) -> int | None:
    """None for a link to a folder."""
    try:
        return tree.size(path)
    except BuildError as error:
        if not is_absent(error):
            raise
        if "not a regular file" in error.message:
            return None
        problem = f"its target {link} does not exist within the folder that the client sent"
        raise BuildError(f"{path}:1: dangling symbolic link: {problem}") from None
