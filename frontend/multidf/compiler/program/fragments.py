"""Finds and reads the fragments that `INCLUDE` lines name, and refuses what must not be pasted.

Each fragment is read and parsed once. Cycles and limits are checked on the graph of files, before anything is pasted.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.places import Place
from multidf.base.files import links
from multidf.base.files.tree import CONTEXT, ENTRY, Kind
from multidf.base.gocompat import paths
from multidf.compiler.program import libraries, pasting
from multidf.compiler.program.choose import broken_link
from multidf.compiler.program.model import File, Location
from multidf.compiler.program.sources import Address, Scope, Sources
from multidf.compiler.syntax.instructions import Include, Instruction
from multidf.compiler.syntax.parser import parse

_CONTEXT_ADVICE = "`INCLUDE context:PATH` reads from the root of the build context"


class _Whole(NamedTuple):
    """A fragment with the fragments below it, and what pasting it once amounts to."""

    file: File
    size: int
    instructions: int
    depth: int
    # How many names its own ARG lines declare. Each of them may get a value from the line that pastes it.
    declarations: int

    def size_at(self, line: "_Line") -> int:
        return self.size + self.declarations * line.longest_value


class _Line(NamedTuple):
    """An `INCLUDE` line, and what its path names."""

    place: Place
    address: Address | BuildError
    longest_value: int = 0


class Fragments:
    """`spend` counts files and their bytes toward the limits of the whole build."""

    def __init__(self, sources: Sources, spend: Callable[[int, int], None]) -> None:
        self._sources = sources
        self._spend = spend
        self._instructions = limits.Allowance("the number of pasted instructions", limits.PASTED_INSTRUCTIONS)
        # By the address that a line gives. Through linked folders, several addresses can lead to one file.
        self._found: dict[Address, File | BuildError] = {}
        self._files: dict[Address, File] = {}
        self._shown: dict[str, bytes] = {}
        self._wholes: dict[tuple[Address, Scope], _Whole] = {}

    def paste(self, wanted: Sequence[tuple[File, Scope]]) -> list[File]:
        """The files with their fragments pasted. What is wrong with an `INCLUDE` line becomes an error of its file."""
        homes = self._behind_links([self._sources.home(file.location) for file, _ in wanted])
        lines = [self._lines(file, home, scope) for (file, scope), home in zip(wanted, homes, strict=True)]
        self._shown |= {file.source.path: file.source.data for file, _ in wanted}
        self._read_all((line, scope) for own, (_, scope) in zip(lines, wanted, strict=True) for line in own)
        return [
            pasting.paste(file, [self._checked(line, home, scope) for line in own])
            for (file, scope), home, own in zip(wanted, homes, lines, strict=True)
        ]

    def without_fragments(self, files: Sequence[File], *, has_entry: bool) -> list[File]:
        """Leaves out each file that has no FROM of its own and is pasted by another, since it cannot stand alone."""
        by_content: dict[bytes, list[Location]] = {}
        for location, data in {each.location: each.source.data for f in files for each in f.all_fragments()}.items():
            by_content.setdefault(data, []).append(location)

        def is_only_a_fragment(file: File) -> bool:
            if any(not stage.opening.place.pasted_at for stage in file.parsed.stages):
                return False
            home = self._sources.home(file.location)
            return any(_is_same(home, location) for location in by_content.get(file.source.data, ()))

        return [*files[:has_entry], *(file for file in files[has_entry:] if not is_only_a_fragment(file))]

    def _lines(self, file: File, home: Address, scope: Scope) -> list[_Line]:
        lines = []
        for item in file.parsed.items:
            if isinstance(item, Instruction) and isinstance(item.command, Include):
                longest_value = max((len(value) for _, value in item.command.values), default=0)
                try:
                    lines.append(_Line(item.place, self._address(item.command.path, home, scope), longest_value))
                except BuildError as error:
                    lines.append(_Line(item.place, error.within(f"cannot include {shown_path(item.command.path)}")))
        return lines

    def _address(self, written: str, home: Address, scope: Scope) -> Address:
        prefix, colon, rest = written.partition(":")
        if colon and scope.has_library(prefix):
            role, folder = self._sources.library(prefix, scope)
            outside = f"the library {prefix}"
        elif colon and prefix == CONTEXT:
            role, folder, outside = CONTEXT, scope.context, "the build context"
        elif written.startswith("/"):
            raise BuildError(f"the path must be relative to this file. {_CONTEXT_ADVICE}")
        else:
            role, folder, rest = home.role, paths.folder(home.path), written
            outside = f"the folder that this file was sent in. {_CONTEXT_ADVICE}"
        path = paths.join(folder or ".", rest)
        if links.is_outside(path):
            raise BuildError(f"it reaches outside {outside}")
        return Address(role, path)

    def _read_all(self, lines: Iterable[tuple[_Line, Scope]]) -> None:
        """Reads a level of nesting at a time, since each look at a client's folder is a transfer."""
        seen: set[tuple[Address, Scope]] = set()
        for _ in range(limits.INCLUDE_DEPTH):
            named = ((line.address, scope) for line, scope in lines if isinstance(line.address, Address))
            level = [each for each in dict.fromkeys(named) if each not in seen]
            seen.update(level)
            by_role: dict[str, set[str]] = {}
            for address, _ in level:
                if address not in self._found:
                    by_role.setdefault(address.role, set()).add(address.path)
            for role, wanted in by_role.items():
                try:
                    self._read(role, sorted(wanted))
                except limits.LimitError:
                    raise
                except BuildError as error:
                    self._found |= {Address(role, path): error.within("failed to read fragment") for path in wanted}
            files = [(file, scope) for address, scope in level if isinstance(file := self._found[address], File)]
            lines = [(line, scope) for file, scope in files for line in self._lines(file, _home(file), scope)]

    def _read(self, role: str, wanted: Sequence[str]) -> None:
        source = self._sources[role]
        resolved = links.resolve(source, {path for path in wanted if path != "."})
        regular = {path: each.entry for path, each in resolved.items() if each.entry and each.entry.kind is Kind.FILE}
        homes = self._behind_links([Location(role, path, entry) for path, entry in regular.items()])
        unread = {home: entry for home, entry in zip(homes, regular.values(), strict=True) if home not in self._files}
        self._spend(len(unread), sum(entry.size for entry in unread.values()))
        for (home, entry), data in zip(unread.items(), source.read(list(unread.values())), strict=True):
            parsed = parse(self._name(home, data), data, self._sources.origin(role, entry), as_fragment=True)
            self._files[home] = File(parsed, Location(role, home.path, entry))
        self._found |= {Address(role, path): self._files[home] for path, home in zip(regular, homes, strict=True)}
        for path in wanted:
            if path not in regular:
                self._found[Address(role, path)] = self._absence(role, path, resolved.get(path))

    def _behind_links(self, locations: Sequence[Location]) -> list[Address]:
        """Each file by its own name in its real folder, which is where a `..` in its lines starts."""
        folders: dict[str, set[str]] = {}
        for role, path, entry in locations:
            if path != entry.path and "/" in path:
                folders.setdefault(role, set()).add(paths.folder(path))
        resolved = {role: links.resolve(self._sources[role], wanted) for role, wanted in folders.items()}
        addresses = []
        for role, path, _ in locations:
            folder = resolved.get(role, {}).get(paths.folder(path))
            real = paths.join(folder.entry.path, paths.base(path)) if folder and folder.entry else path
            addresses.append(Address(role, real))
        return addresses

    def _name(self, address: Address, data: bytes) -> str:
        """Different files at one path of two sources must not be shown under one name."""
        name = shown_path(self._sources[address.role].shown(address.path))
        if self._shown.setdefault(name, data) == data:
            return name
        return f"{address.role.partition(':')[0]}:{name}"

    def _absence(self, role: str, path: str, resolved: links.Resolved | None) -> BuildError:
        source = self._sources[role]
        library = re.search(f"(?:^|/)({libraries.NAME}):", path)
        if not resolved or resolved.entry:
            cause = "it is not a regular file"
        elif resolved.link:
            cause = f"no such file ({broken_link(resolved)})"
        elif library:
            cause = f"no such file, and the entry file declares no library with `# library={library[1]} URL`"
        elif role == ENTRY:
            cause = f"no such file in the folder of the entry file. {_CONTEXT_ADVICE}"
        else:
            cause = "no such file"
        return BuildError(f"cannot include {shown_path(source.shown(path))}: {cause}")

    def _checked(self, line: _Line, home: Address, scope: Scope) -> File | BuildError:
        """What to paste for a line of the outermost file."""
        try:
            whole = self._whole(line, scope, {home: line.place})
        except BuildError as error:
            return error
        if isinstance(whole, BuildError):
            return whole
        try:
            self._spend(0, whole.size_at(line))
            self._instructions.spend(whole.instructions)
        except BuildError as error:
            raise error.within(f"with {whole.file.source.path} pasted here").at(line.place) from None
        return whole.file

    def _whole(self, line: _Line, scope: Scope, above: dict[Address, Place]) -> _Whole | BuildError:
        """`above` has the files that are being pasted, each with its line that leads here.

        An error of the line itself is returned. A cycle, or nesting beyond the limit, is raised.
        """
        if isinstance(line.address, BuildError):
            return line.address
        place = above[next(reversed(above))]
        if len(above) > limits.INCLUDE_DEPTH:
            raise BuildError(limits.exceeded("the nesting of INCLUDE", limits.INCLUDE_DEPTH).message, place)
        file = self._found[line.address]
        if isinstance(file, BuildError):
            return file
        home = _home(file)
        if home in above:
            raise _cycle(list(above.values())[list(above).index(home) :])
        known = self._wholes.get((home, scope))
        if known and len(above) + known.depth <= limits.INCLUDE_DEPTH:
            return known
        self._wholes[home, scope] = self._measured(file, place, scope, above)
        return self._wholes[home, scope]

    def _measured(self, file: File, pasted_at: Place, scope: Scope, above: dict[Address, Place]) -> _Whole:
        home = _home(file)
        fragments: list[File | BuildError] = []
        size, instructions, depth = len(file.source.data), len(file.parsed.items), 0
        for line in self._lines(file, home, scope):
            inner = self._whole(line, scope, {**above, home: line.place._replace(pasted_at=pasted_at)})
            if isinstance(inner, BuildError):
                fragments.append(inner)
                continue
            fragments.append(inner.file)
            size += inner.size_at(line)
            instructions += inner.instructions
            depth = max(depth, inner.depth + 1)
        declarations = len(pasting.declared_names(file))
        return _Whole(file._replace(fragments=tuple(fragments)), size, instructions, depth, declarations)


def _home(fragment: File) -> Address:
    return Address(fragment.location.role, fragment.location.path)


def _is_same(one: Location, other: Location) -> bool:
    """For two files of equal content. One folder may be sent in two roles, and a file's paths then end alike."""
    shorter, longer = sorted((f"/{one.entry.path}", f"/{other.entry.path}"), key=len)
    return shorter == longer if one.role == other.role else longer.endswith(shorter)


def _cycle(lines: Sequence[Place]) -> BuildError:
    """The last line has all the others in its trail."""
    listing = " -> ".join([*map(str, lines), lines[0].source.path])
    return BuildError(f"INCLUDE goes round in a cycle: {listing}", lines[-1])
