"""Writes the filter under which a client sends, or lists, all that a pool reads. `pools.py` defines the terms."""

from collections.abc import Iterable, Iterator

from multidf.base.files import globs
from multidf.base.files.tree import with_folders
from multidf.base.gocompat import paths
from multidf.base.llb.sources import Filter
from multidf.compiler.program import pruning
from multidf.compiler.program.selection import spelled_out
from multidf.compiler.request.contexts import ClientFolder

# The paths that are read through each view, as patterns from the root of the client's folder.
Views = dict[ClientFolder, set[str]]


def to_send(pool: Views) -> Filter:
    wanted = set().union(*pool.values())
    exclude = _excludes(pool)
    if "" in wanted:
        return Filter(exclude=exclude)
    subfolders = {globs.escape(view.path) for view in pool if view.path}
    if not subfolders:
        return Filter(tuple(sorted(wanted)), exclude=exclude)
    # The client would follow an absolute link from its own root, not from the subfolder. So it is told every path.
    if _would_walk_everything(wanted, exclude, pool):
        wanted = _spelled_out(wanted)
    parents = {paths.folder(path) for path in wanted if "/" in path}
    return Filter(include=(*pruning.only_these(subfolders | parents), *_with_contents(wanted)), exclude=exclude)


def to_list(pool: Views) -> Filter | None:
    """Shows the links on the way to what is read. None if each view reads only its whole folder."""
    wanted: set[str] = set()
    for view, read in pool.items():
        wanted |= read - {globs.escape(view.path)}
    if not wanted:
        return None
    exclude = _excludes(pool)
    if not _would_walk_everything(wanted, exclude, pool):
        return Filter(include=tuple(pruning.only_these(wanted)), exclude=exclude)
    starts = _spelled_out(wanted)
    # A link on the way is listed only if it is named itself.
    return Filter(include=(*pruning.only_these(starts), *_with_contents(starts)), exclude=exclude)


def _with_contents(wanted: Iterable[str]) -> Iterator[str]:
    for path in sorted(wanted):
        yield from (path, f"{path}/**")


def _would_walk_everything(wanted: set[str], exclude: tuple[str, ...], pool: Views) -> bool:
    """With wildcards both in what is wanted and in an exception, a client walks its whole tree, not just the pool's."""
    exceptions = [rule.removesuffix("/**") for rule in exclude if rule.startswith("!")]
    return _has_only_subfolders(pool) and _has_wildcard(wanted) and _has_wildcard(exceptions)


def _has_only_subfolders(pool: Views) -> bool:
    return all(view.path for view in pool)


def _has_wildcard(patterns: Iterable[str]) -> bool:
    return not all(map(globs.is_literal, patterns))


def _spelled_out(wanted: Iterable[str]) -> set[str]:
    return {spelled_out(path) or path for path in wanted}


def _excludes(pool: Views) -> tuple[str, ...]:
    rules: list[str] = []
    if _has_only_subfolders(pool) and any(map(_has_wildcard, pool.values())):
        rules += pruning.outside(globs.escape(view.path) for view in pool)
    with_rules = {view.path for view in pool if view.rules}
    for view in pool:
        if not view.path:
            rules += view.rules
            continue
        start = globs.escape(view.path)
        # The rules of a folder above this one do not hold in it.
        if with_rules.intersection(("", *with_folders(paths.folder(view.path)))):
            rules += [f"!{start}", f"!{start}/**"]
        rules += _moved(view.rules, start)
    return tuple(rules)


def _moved(rules: Iterable[str], start: str) -> Iterator[str]:
    """A subfolder's rules as they must be written from the root."""
    for rule in rules:
        mark = "!" if rule.startswith("!") else ""
        body = rule.removeprefix(mark)
        if body in (".", "/", "..") or body.startswith("../"):
            continue
        if body.startswith("**") and body[2:3] not in ("", "/") and globs.is_literal(body[2:]):
            # Only at the very start does `**.go` span folders and part of a name at once.
            body = "**/" + body[1:]
        yield f"{mark}{start}/{body}"
