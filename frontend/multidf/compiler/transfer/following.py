"""Which further paths a client must send because of the links on those that stages read."""

from collections.abc import Iterable, Iterator, Mapping

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.files import globs, ignore, links
from multidf.base.files.ignore import with_folders
from multidf.base.gocompat import paths


class Listing:
    """`entries` has what lies on the way of some paths, each with its target if it is a link."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries
        self._links = {path: target for path, target in entries.items() if target}

    def follow(self, wanted: Iterable[str], root: str) -> set[str]:
        """Every spelling that the patterns take on as links are followed. No link leads out of `root`."""
        found: set[str] = set()
        level = set(wanted)
        for _ in range(limits.LINKS_IN_A_PATH if self._links else 0):
            level = {each for path in level for each in self.follow_once(path, root)}
            level -= found
            found |= level
        # A link to a folder that holds it spells ever longer paths, which the kernel would not follow either.
        return {path for path in found if path.count("/") < 2 * limits.LINKS_IN_A_PATH}

    def follow_once(self, pattern: str, root: str = "") -> list[str]:
        return [self._through(link, rest, root) for link, rest in self.links_on(pattern, root)]

    def links_on(self, pattern: str, root: str = "") -> Iterator[tuple[str, str]]:
        """Each link that the pattern meets first, with the rest of the pattern."""
        for prefix in with_folders(pattern if self._links else ""):
            for link in self._matching(prefix, self._links):
                if is_within(link, root):
                    yield link, pattern[len(prefix) + 1 :]

    def has_match(self, pattern: str) -> bool:
        return any(self._matching(pattern, self._entries))

    @staticmethod
    def _matching(pattern: str, among: Mapping[str, str]) -> Iterable[str]:
        if globs.is_literal(pattern):
            return [pattern] if pattern in among else []
        glob, start = globs.Glob(pattern), globs.literal_runs(pattern)[0]
        depth = pattern.count("/")
        candidates = (path for path in among if path.startswith(start))
        return (path for path in candidates if ("**" in pattern or path.count("/") == depth) and glob.covers(path))

    def _through(self, link: str, rest: str, root: str) -> str:
        """As in BuildKit's client, only this one link is followed, whatever others its target passes."""
        within_root = link[len(root) :].removeprefix("/")
        pending = {within_root: self._links[link]}
        way = links.follow(within_root, lambda path: pending.pop(path, ""))
        return paths.join(globs.escape(paths.join(root, way.end)), rest)


def is_lossy(read: Iterable[str], listing: Listing) -> bool:
    """Whether the client, given only these paths, may leave out something that they need.

    It follows each link for one path only, follows none below a wildcard, and does not send a folder in which a
    wildcard matches nothing. A build that fails so in stock must not start to succeed because of other targets.
    """
    met: set[str] = set()
    pending = [path[1:] for path in read]
    for path in pending:
        is_literal = globs.is_literal(path)
        if not is_literal and "/" in path and not listing.has_match(path):
            return True
        for link, _ in listing.links_on(path):
            if link in met or not is_literal:
                return True
            met.add(link)
        pending += listing.follow_once(path)
    return False


def is_plain_pattern(path: str) -> bool:
    """A client reads each path as a pattern. Any other might break a transfer, or take something out of it."""
    try:
        ignore.check(path[1:])
    except BuildError:
        return False
    return path[1:] == path[1:].strip() and not path.startswith("/!")


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def may_touch(pattern: str, folder: str) -> bool:
    if globs.is_literal(pattern):
        return is_within(pattern, folder) or is_within(folder, pattern)
    return globs.Glob(pattern).may_match_below(folder)
