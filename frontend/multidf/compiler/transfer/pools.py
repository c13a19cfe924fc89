"""Gives each op that reads a client's folder its filter. It knows nothing of stages.

A view is that folder as one reader sees it: a subfolder of it, under some ignore rules. A pool is a set of views that
get one filter, so that the daemon transfers once for them all. Its readers are the images of one build, and under
MULTIDF_SHARE those of the other targets. A pool must never change what a reader sees, or whether its build succeeds.
The client follows symbolic links in ways that depend on the other paths, so a pool first lists what lies on its paths.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, filterfalse

from multidf.base.files import globs
from multidf.base.files.tree import with_folders
from multidf.base.gocompat import paths
from multidf.base.llb.sources import Filter, SourceOp
from multidf.compiler.facts.needs import Facts, ListingNeed, Need, Needs, TransferNeed
from multidf.compiler.lower.readers import EVERYTHING, Reader
from multidf.compiler.program.selection import spelled_out
from multidf.compiler.request.contexts import ClientFolder
from multidf.compiler.transfer import filters, following
from multidf.compiler.transfer.filters import Views


def alone(reader: Reader) -> Filter:
    """Stock's filter."""
    wanted = reader.paths | reader.idle_paths
    if EVERYTHING in wanted:
        return Filter(exclude=reader.folder.rules)
    return Filter(tuple(sorted(path[1:] for path in wanted)), exclude=reader.folder.rules)


def pooled(own: Sequence[Reader], others: Sequence[Reader], facts: Facts) -> Mapping[SourceOp, Filter] | Needs:
    """`others` are the readers of the targets that share with this one, which each of them works out alike."""
    joining = list(filter(_can_join, own))
    if not others and len(joining) == 1 and not joining[0].folder.path:
        joining = []
    views = _views_of(joining, list(filter(_can_join, others)))
    own_views = {reader.folder for reader in joining}
    listings = _list_and_follow(views, own_views, facts)
    if isinstance(listings, Needs):
        return listings
    filter_of: dict[ClientFolder, Filter] = {}
    transfers = []
    for pool in _pools(views, own_views):
        transfers.append(TransferNeed(next(iter(pool)), filters.to_send(pool)))
        filter_of |= dict.fromkeys(pool, transfers[-1].paths)
    if others:
        # A path that only another target reads may be unreadable, which must not fail this one.
        verdicts = {need: facts.can_transfer(need) for need in transfers}
        if unknown := [need for need, verdict in verdicts.items() if isinstance(verdict, Needs)]:
            return Needs(dict.fromkeys(unknown))
        if not all(verdicts.values()):
            return pooled(own, (), facts)
    chosen = {reader.op: alone(reader) for reader in own}
    for reader in joining:
        if reader.folder.path or not following.is_lossy(reader.paths, listings[reader.folder]):
            chosen[reader.op] = filter_of[reader.folder]
    return chosen


def _can_join(reader: Reader) -> bool:
    """A subfolder is copied out, and keyed by its content. Anything else that is built on is keyed by its filter."""
    if reader.folder.path:
        return bool(reader.paths) or not reader.idle_paths
    return bool(reader.paths) and not reader.is_built_on and all(map(following.is_plain_pattern, reader.paths))


def _views_of(own: Sequence[Reader], others: Sequence[Reader]) -> Views:
    """They are sorted, so that each comes after those of the folders above it."""
    # The rules of a named folder are read only for this target. They are the same for the others.
    named = {reader.folder.context_key: reader.folder for reader in own if reader.folder.context_key}
    views: Views = {}
    for reader in (*own, *others):
        view = named.get(reader.folder.context_key, reader.folder)
        start = globs.escape(view.path)
        views.setdefault(view, set()).update(paths.join(start, path[1:]) for path in reader.paths)
    return dict(sorted(views.items()))


def _list_and_follow(
    views: Views, own_views: set[ClientFolder], facts: Facts
) -> Mapping[ClientFolder, following.Listing] | Needs:
    """Adds to the views every path that theirs lead to through links."""
    while True:
        listings: dict[ClientFolder, following.Listing] = {}
        needs: dict[Need, None] = {}
        for pool in _pools(views, own_views):
            wanted = filters.to_list(pool)
            listed = facts.listing(ListingNeed(next(iter(pool)).local, wanted)) if wanted else {}
            if isinstance(listed, Needs):
                needs |= dict.fromkeys(listed.wanted)
            else:
                listings |= dict.fromkeys(pool, following.Listing(listed))
        if needs:
            return Needs(needs)
        found = {view: listing.follow(views[view], view.path) for view, listing in listings.items()}
        if all(more <= views[view] for view, more in found.items()):
            return listings
        for view, more in found.items():
            views[view] |= more


class _Member:
    """A view in a pool. Its paths are filed by the names that start them, so that few are compared with a folder."""

    def __init__(self, view: ClientFolder, read: set[str]) -> None:
        self._has_rules = bool(view.rules)
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for path in read:
            self._by_start[spelled_out(path)].append(path)
        self._on_the_way = {folder for start in self._by_start for folder in with_folders(start)}

    def clashes_with(self, inner: ClientFolder) -> bool:
        """Whether the rules of one would hide what the other reads. `inner` is of a folder below this one."""
        if not self._has_rules and not inner.rules:
            return False
        near = (path for start in ("", *with_folders(inner.path)) for path in self._by_start.get(start, ()))
        return inner.path in self._on_the_way or any(following.may_touch(path, inner.path) for path in near)


def _pools(views: Views, own_views: set[ClientFolder]) -> list[Views]:
    """The pools in which this target has a reader. A view joins the first pool with which it does not clash."""
    pools: dict[int, Views] = defaultdict(dict)
    of_named_contexts = []
    # By the folder's path, and then by the pool's number.
    members: dict[str, dict[int, _Member]] = defaultdict(dict)
    for view, read in views.items():
        if view.context_key:
            of_named_contexts.append({view: read})
            continue
        # Two views of one folder differ in their rules, so they always clash.
        closed = set(members[view.path])
        for above in {"", *with_folders(view.path)} - {view.path}:
            closed.update(number for number, member in members[above].items() if member.clashes_with(view))
        number = next(filterfalse(closed.__contains__, count()))
        pools[number][view] = read
        members[view.path][number] = _Member(view, read)
    return [pool for pool in (*pools.values(), *of_named_contexts) if not own_views.isdisjoint(pool)]
