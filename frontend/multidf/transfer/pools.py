"""Gives each op that reads a client's folder its filter. It knows nothing of stages.

The daemon transfers once for all ops with the same filter. So readers are pooled: the images of one build, and under
MULTIDF_SHARE those of the other targets. A pool must never change what a reader sees, or whether its build succeeds.
The client follows symbolic links in ways that depend on the other paths, so a pool first lists what lies on its paths.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from multidf.facts.needs import Facts, ListingNeed, Need, Needs, TransferNeed
from multidf.files import globs
from multidf.files.ignore import with_folders
from multidf.gocompat import paths
from multidf.llb.sources import Filter, SourceOp
from multidf.lower.readers import EVERYTHING, Reader
from multidf.program import pruning
from multidf.program.selection import spelled_out
from multidf.request.contexts import ClientFolder
from multidf.transfer import following

# The paths that are read through each view of a local, as patterns from the root of that local.
_Views = dict[ClientFolder, set[str]]


def alone(reader: Reader) -> Filter:
    """Stock's filter."""
    wanted = reader.paths | reader.idle_paths
    follow = () if EVERYTHING in wanted else tuple(sorted(path[1:] for path in wanted))
    return Filter(follow, exclude=reader.folder.rules)


def pooled(own: Sequence[Reader], others: Sequence[Reader], facts: Facts) -> Mapping[SourceOp, Filter] | Needs:
    """`others` are the readers of the targets that share with this one, which each of them works out alike."""
    joining = [reader for reader in own if _can_join(reader)]
    if not others and len(joining) == 1 and not joining[0].folder.path:
        joining = []
    views = _views_of(joining, [reader for reader in others if _can_join(reader)])
    own_views = {reader.folder for reader in joining}
    listings = _list_and_follow(views, own_views, facts)
    if isinstance(listings, Needs):
        return listings
    filters = {folder: _filter(pool) for pool in _pools(views, own_views) for folder in pool}
    if others:
        verdicts = [facts.can_transfer(TransferNeed(folder, filters[folder])) for folder in own_views]
        if needs := {need: None for each in verdicts if isinstance(each, Needs) for need in each.wanted}:
            return Needs(needs)
        if not all(verdicts):
            return pooled(own, (), facts)
    chosen = {reader.op: alone(reader) for reader in own}
    for reader in joining:
        if reader.folder.path or not following.is_lossy(reader.paths, listings[reader.folder]):
            chosen[reader.op] = filters[reader.folder]
    return chosen


def _can_join(reader: Reader) -> bool:
    """A subfolder is copied out, and keyed by its content. Anything else that is built on is keyed by its filter."""
    if reader.folder.path:
        return bool(reader.paths) or not reader.idle_paths
    return bool(reader.paths) and not reader.is_built_on and all(map(following.is_plain_pattern, reader.paths))


def _views_of(own: Sequence[Reader], others: Sequence[Reader]) -> _Views:
    # The rules of a named folder are read only for this target. They are the same for the others.
    named = {reader.folder.context_key: reader.folder for reader in own if reader.folder.context_key}
    views: _Views = {}
    for reader in (*own, *others):
        folder = named.get(reader.folder.context_key, reader.folder)
        start = globs.escape(folder.path)
        views.setdefault(folder, set()).update(paths.join(start, path[1:]) for path in reader.paths)
    return dict(sorted(views.items()))


def _list_and_follow(
    views: _Views, own_views: set[ClientFolder], facts: Facts
) -> Mapping[ClientFolder, following.Listing] | Needs:
    """Adds to the views every path that theirs lead to through links."""
    while True:
        listings: dict[ClientFolder, following.Listing] = {}
        needs: dict[Need, None] = {}
        for pool in _pools(views, own_views):
            listed = _listing(pool, facts)
            if isinstance(listed, Needs):
                needs |= dict.fromkeys(listed.wanted)
            else:
                listings |= dict.fromkeys(pool, following.Listing(listed))
        if needs:
            return Needs(needs)
        found = {folder: listing.follow(views[folder], folder.path) for folder, listing in listings.items()}
        if all(more <= views[folder] for folder, more in found.items()):
            return listings
        for folder, more in found.items():
            views[folder] |= more


def _listing(pool: _Views, facts: Facts) -> Mapping[str, str] | Needs:
    wanted = {path for folder, read in pool.items() for path in read if path != globs.escape(folder.path)}
    if not wanted:
        return {}
    exclude = _excludes(pool)
    if _is_prunable(wanted, exclude, pool):
        include = pruning.only_these(wanted)
    else:
        starts = _spelled_out(wanted)
        # A link on the way is listed only if it is named itself.
        include = [*pruning.only_these(starts), *_whole(starts)]
    return facts.listing(ListingNeed(next(iter(pool)).local, Filter(include=tuple(include), exclude=exclude)))


def _pools(views: _Views, own_views: set[ClientFolder]) -> list[_Views]:
    """The pools in which this target has a reader."""
    pools: list[_Views] = []
    for folder, read in views.items():
        pool = next((each for each in pools if all(_agree(other, each[other], folder) for other in each)), None)
        if pool is None:
            pools.append({folder: read})
        else:
            pool[folder] = read
    return [pool for pool in pools if not own_views.isdisjoint(pool)]


def _agree(outer: ClientFolder, read: set[str], inner: ClientFolder) -> bool:
    """Whether one transfer can give both what they would see alone. `outer` is never the deeper folder."""
    if outer.context_key or inner.context_key:
        return False
    if not following.is_within(inner.path, outer.path) or not (outer.rules or inner.rules):
        return True
    return outer.path != inner.path and not any(following.may_touch(path, inner.path) for path in read)


def _filter(pool: _Views) -> Filter:
    wanted = set().union(*pool.values())
    exclude = _excludes(pool)
    if "" in wanted:
        return Filter(exclude=exclude)
    if not any(folder.path for folder in pool):
        return Filter(tuple(sorted(wanted)), exclude=exclude)
    # The client would follow an absolute link from its own root, not from the subfolder. So it is told every path.
    if not _is_prunable(wanted, exclude, pool):
        wanted = set(_spelled_out(wanted))
    folders = {globs.escape(folder.path) for folder in pool if folder.path}
    on_the_way = pruning.only_these(folders | {paths.folder(path) for path in wanted if "/" in path})
    return Filter(include=(*on_the_way, *_whole(wanted)), exclude=exclude)


def _whole(wanted: Iterable[str]) -> Iterator[str]:
    return (pattern for path in sorted(wanted) for pattern in (path, f"{path}/**"))


def _is_prunable(wanted: set[str], exclude: tuple[str, ...], pool: _Views) -> bool:
    """With wildcards both in what is wanted and in an exception, a client walks its whole tree, not just the pool's."""
    has_wild_exception = any(
        rule.startswith("!") and not globs.is_literal(rule.removesuffix("/**")) for rule in exclude
    )
    return not has_wild_exception or all(map(globs.is_literal, wanted)) or not all(folder.path for folder in pool)


def _spelled_out(wanted: Iterable[str]) -> list[str]:
    return sorted({spelled_out(path) or path for path in wanted})


def _excludes(pool: _Views) -> tuple[str, ...]:
    rules: list[str] = []
    has_wildcards = not all(globs.is_literal(path) for read in pool.values() for path in read)
    if has_wildcards and all(folder.path for folder in pool):
        rules += pruning.outside(globs.escape(folder.path) for folder in pool)
    ruled = {folder.path for folder in pool if folder.rules}
    for folder in pool:
        start = globs.escape(folder.path)
        if folder.path and ruled.intersection(("", *with_folders(paths.folder(folder.path)))):
            rules += [f"!{start}", f"!{start}/**"]
        rules += _moved(folder.rules, start) if start else folder.rules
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
