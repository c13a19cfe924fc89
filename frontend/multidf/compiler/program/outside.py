"""Finds the paths of a declared image that resolve only because we are sent the whole build context.

Plain `docker build -f` and `docker buildx bake` send two folders: the Dockerfile's, and the image's own context.
A path that leaves the one in which it starts builds here and fails there, so it draws a warning.
"""

from collections.abc import Iterator
from typing import NamedTuple

from multidf.base.diagnostics.errors import shown_path
from multidf.base.diagnostics.places import Place
from multidf.base.files import links
from multidf.base.files.tree import CONTEXT
from multidf.base.gocompat import paths
from multidf.compiler.lint import rules
from multidf.compiler.lint.rules import Finding
from multidf.compiler.program.model import File
from multidf.compiler.program.sources import Scope
from multidf.compiler.syntax.instructions import Include, Instruction

_OWN_FOLDER = "the Dockerfile's folder"
_OWN_CONTEXT = "the image's context"
_CURES = {
    _OWN_FOLDER: "Write `context:PATH`, with a context that holds the file",
    _OWN_CONTEXT: "Give the image a context that holds the file",
}


class _Position(NamedTuple):
    """A file or folder as a plain build sees it: which of the two folders has it, and its path there."""

    sent: str
    path: str


def with_findings(written: list[File], pasted: list[File], scope: Scope) -> list[File]:
    """`written` are the files of one image before pasting, its Dockerfile first. `pasted` are those that remain."""
    finder = _Tracer(written[0], scope)
    by_source = {file.source: file for file in written}
    files = []
    for file in pasted:
        findings = [*finder.in_patterns(file)] if file is pasted[0] else []
        if file.fragments and (position := finder.position_of(file)):
            findings += finder.in_lines(by_source[file.source]._replace(fragments=file.fragments), position, None)
        remarks = (*file.parsed.remarks, *findings)
        files.append(file._replace(parsed=file.parsed._replace(remarks=remarks)) if findings else file)
    return files


class _Tracer:
    def __init__(self, dockerfile: File, scope: Scope) -> None:
        self._dockerfile = dockerfile
        self._scope = scope
        self._roots = {_OWN_FOLDER: dockerfile.location.path.rpartition("/")[0], _OWN_CONTEXT: scope.context}
        self._seen: set[_Position] = set()

    def position_of(self, file: File) -> _Position | None:
        """None for a library's file, and for one that only a pattern with a finding of its own reaches."""
        from_context = any(text.startswith(f"{CONTEXT}:") for text, _ in self._dockerfile.parsed.includes)
        sent = _OWN_CONTEXT if from_context and file.source != self._dockerfile.source else _OWN_FOLDER
        root = self._roots[sent]
        if file.location.role != CONTEXT or not _is_below(file.location.path, root):
            return None
        return _Position(sent, file.location.path.removeprefix(root).lstrip("/"))

    def in_patterns(self, dockerfile: File) -> Iterator[Finding]:
        for text, place in dockerfile.parsed.includes:
            reached = None if text.startswith("!") else self._reached(text, _Position(_OWN_FOLDER, "."))
            if reached and links.is_outside(reached.path):
                yield _finding(text, reached, place, ())

    def in_lines(self, file: File, position: _Position, pasted_at: Place | None) -> Iterator[Finding]:
        self._seen.add(position)
        folder = position._replace(path=paths.folder(position.path))
        items = (item for item in file.parsed.items if isinstance(item, Instruction))
        lines = [(item, item.command.path) for item in items if isinstance(item.command, Include)]
        for (line, path), fragment in zip(lines, file.fragments, strict=True):
            reached = self._reached(path, folder)
            if not reached or not isinstance(fragment, File):
                continue
            place = line.place._replace(pasted_at=pasted_at)
            if links.is_outside(reached.path) or self._is_link_out(fragment, reached):
                yield _finding(path, reached, place, line.comments)
            elif reached not in self._seen:
                yield from self.in_lines(fragment, reached, place)

    def _reached(self, written: str, folder: _Position) -> _Position | None:
        """None for a path into a library."""
        prefix, colon, rest = written.partition(":")
        if colon and self._scope.has_library(prefix):
            return None
        if colon and prefix == CONTEXT:
            return _Position(_OWN_CONTEXT, paths.join(".", rest))
        return folder._replace(path=paths.join(folder.path, written))

    def _is_link_out(self, fragment: File, reached: _Position) -> bool:
        """Where the Dockerfile itself lies behind a link, the real folders are not known."""
        own = self._dockerfile.location
        root = self._roots[reached.sent]
        is_real = own.path == own.entry.path and _is_below(own.path, root)
        return is_real and not _is_below(fragment.location.entry.path, root)


def _is_below(path: str, folder: str) -> bool:
    return folder in ("", ".") or path.startswith(f"{folder}/")


def _finding(written: str, reached: _Position, place: Place, comments: tuple[str, ...]) -> Finding:
    values = (shown_path(written), reached.sent, _CURES[reached.sent])
    return rules.INCLUDE_OUTSIDE_FOLDER.at(place, *values, comments=comments)
