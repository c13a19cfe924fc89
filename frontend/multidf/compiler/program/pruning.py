"""Exclude patterns that keep a client from walking folders which the include patterns cannot match.

A client skips an excluded folder only if no `!` exception has a wildcard. So names that are spelled out become
exceptions, and a wildcard is approximated by its opposite: whatever starts or ends in another way. The result may let
a needless folder through, which costs time. It never keeps a wanted file out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from multidf.base.files import globs
from multidf.base.files.ignore import with_folders

PACKAGES = "node_modules"
_Parts = tuple[str, ...]
_DEEPEST_COMPARISON = 3
_MOST_NAMES_COMPARED = 8


def only_these(wanted: Iterable[str]) -> list[str]:
    """Include patterns for these paths and the folders above them, without what any folder holds."""
    on_the_way = {each for path in wanted for each in with_folders(path)}
    by_depth = sorted(on_the_way, key=lambda path: (path.count("/"), path))
    return [pattern for path in by_depth for pattern in (path, f"!{path}/**")]


def outside(folders: Iterable[str]) -> list[str]:
    """Excludes all that is not in one of these folders."""
    return _excludes(folders, lambda prefix, rests: [])


def unmatched(patterns: Iterable[str]) -> list[str]:
    """Excludes what the patterns cannot match, and the installed packages that they would pass over."""
    patterns = list(patterns)
    if any(map(_has_enclosed_slash, patterns)):
        return []
    return _excludes(patterns, _packages_below)


def _has_enclosed_slash(pattern: str) -> bool:
    """A slash in brackets, or an escaped one. Such a pattern cannot be taken apart by folder."""
    return any("/" in token for token in re.findall(r"(?s)\[(?:\\.|[^\\\]])*+\]|\\.", pattern))


def _excludes(patterns: Iterable[str], within_match: Callable[[str, set[_Parts]], list[str]]) -> list[str]:
    found: list[str] = []
    pending = [("", True, {tuple(pattern.split("/")) for pattern in patterns})]
    for prefix, is_spelled, rests in pending:
        if any(not rest or "**" in rest[0] for rest in rests):
            found += within_match(prefix, rests)
        elif is_spelled and all(_is_plain(rest[0]) for rest in rests):
            by_name: dict[str, set[_Parts]] = {}
            for rest in rests:
                by_name.setdefault(rest[0], set()).add(rest[1:])
            found += [prefix + "*", *(f"!{prefix}{name}" for name in sorted(by_name))]
            pending += ((f"{prefix}{name}/", True, by_name[name]) for name in sorted(by_name) if by_name[name] != {()})
        else:
            found += (prefix + opposite for opposite in _opposites({rest[0] for rest in rests}))
            pending.append((prefix + "*/", False, {rest[1:] for rest in rests}))
    return found


def _is_plain(name: str) -> bool:
    return not any(special in name for special in "*?[]^\\") and name == name.strip()


def _packages_below(prefix: str, rests: set[_Parts]) -> list[str]:
    """Installed packages are left out at each depth at which no pattern can take them."""
    if any(PACKAGES in rest for rest in rests) or PACKAGES in prefix.split("/"):
        return []
    closed = [rest for rest in rests if not any("**" in part for part in rest)]
    deepest = max(map(len, closed), default=0)
    found = []
    for depth in range(deepest):
        names = {rest[depth] for rest in closed if len(rest) > depth}
        if not any(globs.Glob(name).covers(PACKAGES) for name in names if not globs.is_literal(name)):
            found.append(prefix + "*/" * depth + PACKAGES)
    return [*found, f"{prefix}{'*/' * deepest}**/{PACKAGES}"]


def _opposites(names: set[str]) -> Iterator[str]:
    """Patterns for names that match none of these."""
    starts, ends = set(), set()
    for name in names:
        runs = globs.literal_runs(name)
        if runs[0][:1].isalnum() or runs[0].startswith("."):
            starts.add(runs[0])
        elif runs[-1][-1:].isalnum():
            ends.add(runs[-1][::-1])
        else:
            return
    for start in _departures(starts):
        for end in _departures(ends):
            yield "".join(start) + "*" + "".join(reversed(end))


def _departures(words: set[str]) -> list[Sequence[str]]:
    """The ways in which a name can begin and then turn away from all the words, a pattern for each character."""
    if not words:
        return [()]
    found: list[Sequence[str]] = []
    pending = [""]
    for start in pending:
        following = {word[len(start) : len(start) + 1] for word in words if word.startswith(start)}
        if not all(character.isalnum() or character in (".", "_") for character in following):
            continue
        found.append([*start, f"[^{''.join(sorted(following))}]"])
        if len(start) + 1 < _DEEPEST_COMPARISON and len(words) <= _MOST_NAMES_COMPARED:
            pending += (start + character for character in sorted(following))
    return found
