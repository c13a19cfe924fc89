"""Reads and parses a set of files: an entry file, its includes, and the `dockerfiles` sources."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from multidf.diagnostics import limits
from multidf.diagnostics.errors import BuildError, shown_path
from multidf.diagnostics.places import Notice, Place, Source
from multidf.files import links
from multidf.files.tree import CONTEXT, DOCKERFILES, ENTRY, FileSource, Kind
from multidf.gocompat import paths
from multidf.program import imagelines, selection, surroundings
from multidf.program.choose import Chosen, choose, with_neighbours
from multidf.program.model import File, Folder, Location, Program
from multidf.program.selection import ByName, Pattern, Selection
from multidf.program.surroundings import POLICY_FILE, spellings
from multidf.request.contexts import IGNORE_FILE
from multidf.syntax.parser import parse

NO_FILES = "no Dockerfile was found in {}: name files Dockerfile, *.Dockerfile or Dockerfile.*"

_FROM_CONTEXT = "context:"
_OTHER_LANGUAGES = (
    "bzl c cc cpp cs ejs envsubst erb ex exs go gotmpl groovy h hbs hs html in j2 java jinja jinja2 js json jsx kt "
    "liquid lua m4 mako mjs mustache nix php pl pm ps1 py pyc pyi rb rego rs scala scm sh snap swift tera template "
    "templ tmpl toml tpl ts tsx tt twig txt vim xml yaml yml"
)


class ImageFile(NamedTuple):
    """Asks for the program of one image. Both paths start from the root of the build context."""

    path: str
    context: str


class Loader:
    """`sources` are by role. It keeps count, so that the limits hold for all that one build reads."""

    def __init__(self, sources: Mapping[str, FileSource]) -> None:
        self._sources = sources
        self._bytes = limits.Allowance("the total size of the Dockerfiles", limits.TOTAL_BYTES)
        self._count = limits.Allowance("the number of Dockerfiles", limits.FILE_COUNT)

    def program(self, entry: File | None, chosen: Sequence[File], notices: Sequence[Notice] = ()) -> Program:
        """The main program. `chosen` are the files of the `dockerfiles` sources."""
        images, image_notices = imagelines.read_all(entry.parsed) if entry else ((), ())
        by_entry, policies = self._with_includes(entry, "") if entry else ([], [])
        files = [*by_entry, *_new_among(chosen, by_entry, f"{DOCKERFILES}/")]
        kept = {file.source.path for file in files[bool(entry) :]}
        # A notice about a file that turned out to be the entry file itself does not hold.
        notices = [each for each in (*notices, *policies) if not each.place or each.place.source.path in kept]
        all_notices = (*image_notices, *notices, *_stray_settings(files[bool(entry) :]))
        return Program(tuple(files), entry is not None, len(chosen), images, all_notices)

    def choose(self, role: str, wanted: Selection, written: Sequence[Pattern] = ()) -> tuple[list[File], list[Notice]]:
        chosen = choose(self._sources[role], wanted, written)
        files, notices = [], []
        for each, file in zip(chosen, self.read(role, chosen), strict=True):
            if isinstance(wanted, ByName) and file.parsed.error and _is_another_language(each.path):
                notices.append(Notice(f"{file.source.path} is left out: it does not parse as a Dockerfile"))
                continue
            files.append(file)
            if each.has_policy:
                notices.append(_unapplied_policy(file))
        return files, notices

    def find(self, role: str, names: Sequence[str]) -> Chosen | None:
        """The first of the names that is a file."""
        source = self._sources[role]
        resolved = links.resolve(source, surroundings.of_all(names))
        return next(filter(None, (with_neighbours(source, name, resolved) for name in names)), None)

    def read(self, role: str, chosen: Sequence[Chosen]) -> Iterator[File]:
        """Each file is parsed as it arrives, while the later ones are on their way."""
        source = self._sources[role]
        ignore_files = list({entry for each in chosen for entry in (each.companion, each.folder_ignore_file) if entry})
        entries = [*ignore_files, *(each.file for each in chosen)]
        self._count.spend(len(chosen))
        self._bytes.spend(sum(entry.size for entry in entries))
        contents = source.read(entries)
        rules = {entry: next(contents) for entry in ignore_files}
        for each, data in zip(chosen, contents, strict=True):
            origin = source.origin(each.file) if role == ENTRY else b""
            yield File(
                parse(shown_path(source.shown(each.path)), data, origin),
                Location(role, each.path, each.file),
                rules[each.companion] if each.companion else None,
                rules[each.folder_ignore_file] if each.folder_ignore_file else None,
            )

    def images(
        self, files: Sequence[ImageFile], folders: Sequence[str]
    ) -> Iterator[tuple[ImageFile | str, Program | Folder | BuildError]]:
        """Programs and context folders, looked up together, since each look is a transfer from the client."""
        source = self._sources[CONTEXT]
        wanted = surroundings.of_all([name for each in files for name in spellings(each.path)])
        wanted |= {path for folder in folders for path in (folder, paths.join(folder, IGNORE_FILE))}
        resolved = links.resolve(source, wanted)
        yield from self._folders(folders, resolved)
        found: dict[ImageFile, Chosen] = {}
        for each in files:
            try:
                found[each] = self._image_file(each.path, resolved)
            except BuildError as error:
                yield each, error
        for each, file in zip(found, self.read(CONTEXT, list(found.values())), strict=True):
            try:
                members, notices = self._with_includes(file, each.context)
            except BuildError as error:
                yield each, error
                continue
            if found[each].has_policy:
                notices.append(_unapplied_policy(file))
            yield each, Program(tuple(members), True, notices=(*notices, *_stray_settings(members[1:])))

    def _image_file(self, path: str, resolved: Mapping[str, links.Resolved]) -> Chosen:
        source = self._sources[CONTEXT]
        for name in spellings(path):
            if chosen := with_neighbours(source, name, resolved):
                return chosen
        raise BuildError(f"failed to read dockerfile: the build context has no file {shown_path(path)}")

    def _folders(
        self, folders: Sequence[str], resolved: Mapping[str, links.Resolved]
    ) -> Iterator[tuple[str, Folder | BuildError]]:
        ignore_files = {}
        for folder in folders:
            entry = resolved[paths.join(folder, IGNORE_FILE)].entry
            if entry and entry.kind is Kind.FILE:
                self._bytes.spend(entry.size)
                ignore_files[folder] = entry
        contents = dict(zip(ignore_files, self._sources[CONTEXT].read(list(ignore_files.values())), strict=True))
        for folder in folders:
            entry = resolved[folder].entry
            if entry and entry.kind is Kind.FOLDER:
                yield folder, Folder(entry.path, contents.get(folder))
            else:
                yield folder, BuildError(f"the build context has no folder {shown_path(folder)}")

    def _with_includes(self, entry: File, context: str) -> tuple[list[File], list[Notice]]:
        """`context` is the folder from which `context:` patterns start."""
        beside, in_context = [], []
        for text, place in entry.parsed.includes:
            mark = "!" if text.startswith("!") else ""
            body = text.removeprefix(mark).strip()
            if body.startswith(_FROM_CONTEXT):
                in_context.append(Pattern(mark + body.removeprefix(_FROM_CONTEXT), place))
            else:
                beside.append(Pattern(text, place))
        files, notices = [entry], []
        own_folder = entry.location.path.rpartition("/")[0]
        for role, folder, written in ((entry.location.role, own_folder, beside), (CONTEXT, context, in_context)):
            if not all(each.text.startswith("!") for each in written):
                included, more = self.choose(role, selection.by_patterns(written, folder), written)
                if written is beside:
                    files += (file for file in included if file.location.path != entry.location.path)
                else:
                    files += list(_new_among(included, files, _FROM_CONTEXT))
                notices += more
        return files, notices


def _new_among(files: Sequence[File], known: Sequence[File], prefix: str) -> Iterator[File]:
    """One folder may be sent in two roles, and a file then arrives twice. Two files of one path get a prefix."""

    def identity(file: File) -> tuple[str, bytes, bytes | None]:
        return paths.base(file.source.path), file.source.data, file.ignore_file

    def is_same(path: str, other: str) -> bool:
        # Seen from the entry file's folder and from the context, one file's paths end alike.
        return prefix != _FROM_CONTEXT or f"/{path}".endswith(f"/{other}") or f"/{other}".endswith(f"/{path}")

    alike: dict[tuple[str, bytes, bytes | None], list[str]] = {}
    for file in known:
        alike.setdefault(identity(file), []).append(file.location.path)
    taken = {file.source.path for file in known}
    for file in files:
        if alike and any(is_same(file.location.path, other) for other in alike.get(identity(file), ())):
            continue
        if file.source.path in taken:
            file = file._replace(parsed=parse(prefix + file.source.path, file.source.data))
        yield file


def _is_another_language(path: str) -> bool:
    return path.rpartition(".")[2].lower() in _OTHER_LANGUAGES.split()


def _unapplied_policy(file: File) -> Notice:
    message = f"{file.source.path}{POLICY_FILE} is not applied: buildx reads only the policy beside the entry file"
    return Notice(message, Place(Source(file.source.path, file.source.data), 1, 1))


def _stray_settings(files: Sequence[File]) -> Iterator[Notice]:
    for file in files:
        for _, place in file.parsed.includes:
            yield Notice("`# include=` has no effect here: only the entry file can include others", place)
        for text, place in file.parsed.image_lines:
            try:
                imagelines.read(text, place)
            except BuildError:
                continue
            yield Notice("`# image=` has no effect here: only the entry file can declare images", place)
            break
