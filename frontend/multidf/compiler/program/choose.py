"""Finds the chosen files of one source, and what lies beside them, without reading any."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.places import Place, Source
from multidf.base.files import globs, links
from multidf.base.files.ignore import with_folders
from multidf.base.files.tree import Entry, FileSource, Kind, Unreadable
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote
from multidf.compiler.program.selection import ByName, ByPattern, Pattern, Selection, spelled_out
from multidf.compiler.program.surroundings import neighbours
from multidf.compiler.request.contexts import IGNORE_FILE


class Chosen(NamedTuple):
    # The path is as it was asked for. The entries are where it and its neighbours really are, behind any links.
    path: str
    file: Entry
    companion: Entry | None
    folder_ignore_file: Entry | None
    has_policy: bool


def choose(source: FileSource, selection: Selection, written: Sequence[Pattern] = ()) -> list[Chosen]:
    """`written` are the selection's patterns as the user wrote them. One that matches nothing is an error."""
    listed = _search(source, selection, written)
    if isinstance(selection, ByPattern):
        listed |= _behind_linked_folders(source, selection, listed, written)
    candidates = sorted(path for path, entry in listed.items() if entry.kind in (Kind.FILE, Kind.LINK))
    if isinstance(selection, ByPattern):
        _check_all_match(selection, candidates, written)
    taken = selection.choose(candidates)
    wanted = {each for path in taken for each in (path, *neighbours(path)) if each in listed}
    followed = links.resolve(source, [listed[path].path for path in wanted if listed[path].kind is Kind.LINK])
    resolved = {path: followed.get(listed[path].path) or links.Resolved(listed[path]) for path in wanted}
    return [each for path in taken if (each := with_neighbours(source, path, resolved))]


def with_neighbours(source: FileSource, path: str, resolved: Mapping[str, links.Resolved]) -> Chosen | None:
    """None unless it is a regular file."""
    companion, folder_ignore_file, policy = neighbours(path)
    for each in (path, companion):
        if each in resolved and resolved[each].link and not resolved[each].entry:
            # Behind a linked folder, a file that is simply not there is no dangling link.
            folder = resolved.get(paths.folder(each))
            if not (folder and folder.link):
                raise BuildError(broken_link(resolved[each]), Place(Source(shown_path(source.shown(each)), b""), 1, 1))

    def regular(name: str) -> Entry | None:
        entry = resolved[name].entry if name in resolved else None
        return entry if entry and entry.kind is Kind.FILE else None

    file = regular(path)
    return file and Chosen(path, file, regular(companion), regular(folder_ignore_file), bool(regular(policy)))


def _search(source: FileSource, selection: Selection, written: Sequence[Pattern]) -> dict[str, Entry]:
    try:
        return dict(source.search(selection))
    except Unreadable as error:
        folder = shown_path(error.message)
        place = next((each.place for each in written if each.place), None)
        if place:
            cure = f"add the line `# include={_removal(error.message, selection, written)}`"
        elif isinstance(selection, ByName):
            cure = f"set the build-arg MULTIDF_FILES=!{folder}"
        else:
            cure = f"add the pattern !{folder}"
        message = f"cannot read the folder {shown_path(source.shown(error.message))}: permission denied"
        raise BuildError(f"{message}. To leave it out, {cure}").at(place) from None


def _removal(folder: str, selection: Selection, written: Sequence[Pattern]) -> str:
    """The `!` pattern for a folder, relative to where the written patterns start."""
    assert isinstance(selection, ByPattern)
    pattern, text = selection.patterns[0].removeprefix("!"), paths.clean(written[0].text.removeprefix("!"))
    start = pattern.removesuffix(text) if pattern.endswith(text) else ""
    return "!" + shown_path(folder.removeprefix(start))


def _behind_linked_folders(
    source: FileSource, selection: ByPattern, listed: Mapping[str, Entry], written: Sequence[Pattern]
) -> dict[str, Entry]:
    """A search follows no link. So a pattern that spells out a linked folder is tried again on the real one."""
    seen = {folder for path, entry in listed.items() if entry.kind is not Kind.LINK for folder in with_folders(path)}
    unseen = {pattern: spelled_out(pattern) for pattern in selection.patterns if not pattern.startswith("!")}
    unseen = {pattern: start for pattern, start in unseen.items() if start and start not in seen}
    resolved = links.resolve(source, {each for start in unseen.values() for each in with_folders(start)})
    by_folder: dict[tuple[str, str], list[str]] = {}
    for pattern, start in unseen.items():
        for folder in with_folders(start):
            entry, link, _ = resolved[folder]
            if entry and entry.kind is Kind.FOLDER and link:
                rest = pattern[len(folder) + 1 :]
                by_folder.setdefault((folder, entry.path), []).append(
                    paths.join(globs.escape(entry.path), rest) or "**"
                )
                break
    found = {}
    for (folder, real), patterns in by_folder.items():
        for path, entry in _search(source, ByPattern(patterns), written).items():
            if not real or path.startswith(real + "/"):
                found[paths.join(folder, path[len(real) :])] = entry
    return found


def _check_all_match(selection: ByPattern, candidates: list[str], written: Sequence[Pattern]) -> None:
    used = {number for path in candidates if not path.endswith(IGNORE_FILE) for number in selection.covering(path)}
    for number, (text, place) in enumerate(written):
        if number in used or text.startswith("!"):
            continue
        # What a later `!` pattern prunes is never listed, though this pattern may well match there.
        start = spelled_out(selection.patterns[number])
        if not start or selection.enters(start):
            raise BuildError(f"no Dockerfile matches {quote(text)}").at(place)


def broken_link(resolved: links.Resolved) -> str:
    target = shown_path(resolved.link)
    if resolved.leaves_source:
        return f"this symbolic link points outside the folder that is sent to the build, to {target}"
    return f"dangling symbolic link: its target {target} does not exist within the folder that is sent"
