"""Declares each Dockerfile of a tree, with guesses at its name, its context and its tags."""

import glob
import os
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress

from multidf.diagnostics.errors import BuildError, shown_path
from multidf.files import globs
from multidf.gocompat import paths
from multidf.program.load import NO_FILES
from multidf.syntax.expand import expand, no_variables, variables
from multidf.syntax.instructions import Run, Transfer
from multidf.syntax.parser import Dockerfile
from multidf.syntax.template import Style
from multidf.tools.init import entry as init_entry
from multidf.tools.init import tags as init_tags
from multidf.tools.init.entry import Line, Said, listed
from multidf.tools.local import LocalFiles

_STEMS = ("dockerfile", "containerfile")
# Such a folder says nothing about the image in it.
_PLAIN_FOLDERS = ("src", "docker", "dockerfiles")


def dockerfiles(root: str, said: Said) -> dict[str, Dockerfile]:
    """By their paths from the root."""
    files, notices = LocalFiles({}).files_of(root, [])
    said.warnings.extend(map(str, notices))
    found = {}
    for file in files:
        path, parsed = file.location.path, file.parsed
        # The shell makes the output file before we run, so an empty one is no news.
        if not parsed.source.data.strip():
            continue
        if init_entry.is_entry(parsed):
            said.warnings.append(f"{shown_path(path)} is left out: it is an entry file")
        elif not parsed.stages:
            said.warnings.append(f"{shown_path(path)} is left out: {parsed.error or 'it has no stage'}")
        elif not init_entry.fits_a_line(path):
            said.warnings.append(f"{shown_path(path)} is left out: one line cannot hold its path")
        else:
            found[path] = parsed
    return found


def lines(root: str, said: Said) -> list[Line]:
    files = dockerfiles(root, said)
    if not files:
        raise BuildError(NO_FILES.format(shown_path(root)))
    root_name = os.path.basename(os.path.abspath(root))
    names = _names(list(files), root_name)
    contexts = {path: _context(root, path, file, names[path], said) for path, file in files.items()}
    for path, file in files.items():
        if needed := init_tags.needed_arguments(file):
            advice = "add --build-arg to its line, or delete the line"
            said.warnings.append(f"{names[path]}: its FROM needs a value for {listed(needed)}: {advice}")
    tags = init_tags.guess(files, _known_as(list(files), root_name), names, said)
    return [Line(names[path], contexts[path], path, tags=tags.get(path, ())) for path in files]


def _variant(path: str) -> str:
    """The `dev` of Dockerfile.dev or dev.Dockerfile."""
    return ".".join(part for part in paths.base(path).split(".") if part.lower() not in _STEMS)


def _known_as(files: Sequence[str], root_name: str) -> dict[str, list[str]]:
    """The words in which a reference to each file's image may end."""
    neighbours = Counter(map(paths.folder, files))
    known = {}
    for path in files:
        folder, variant = paths.folder(path), _variant(path)
        folder_name = root_name if folder == "." else paths.base(folder)
        known[path] = [variant, folder_name + variant] if variant else []
        if not variant or neighbours[folder] == 1:
            known[path].append(folder_name)
    return known


def _names(files: Sequence[str], root_name: str) -> dict[str, str]:
    """Each is as short as it can be while it tells its file from the others."""
    homes = set(map(paths.folder, files)) - {"."}
    choices = {path: _possible_names(path, root_name, homes) for path in files}
    counts = Counter(name for each in choices.values() for name in set(each))
    names: dict[str, str] = {}
    taken: set[str] = set()
    for path, possible in choices.items():
        stem = next((name for name in possible if counts[name] == 1), possible[-1])
        names[path] = init_entry.unused_name(stem, taken)
        taken.add(names[path])
    return names


def _possible_names(path: str, root_name: str, homes: Container[str]) -> list[str]:
    *folders, name = path.split("/")
    words = [each for each in folders if each.lower() not in _PLAIN_FOLDERS]
    variant = _variant(path)
    words = [*words, variant] if variant else words or folders[-1:] or [root_name]
    # In Dockerfile.dev the suffix only qualifies the folder, while web.Dockerfile names an image.
    is_qualifier = bool(variant) and name.lower().startswith(_STEMS)
    # So does a folder within another image's folder, such as pytorch/cuda.
    is_qualifier |= not variant and "/".join(folders[:-1]) in homes
    shortest = min(2, len(words)) if is_qualifier else 1
    joined = ("-".join(words[-count:]) for count in range(shortest, len(words) + 1))
    return [init_entry.valid_name(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", each)).lower() for each in joined]


def _context(root: str, path: str, file: Dockerfile, name: str, said: Said) -> str:
    folder = paths.folder(path)
    sources = list(dict.fromkeys(_sources(file)))
    parts = folder.split("/")
    between = ("/".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
    missing: Mapping[str, list[str]] = {
        candidate: [each for each in sources if not _exists(os.path.join(root, candidate), each)]
        for candidate in (folder, ".", *between)
    }
    # The first of equals wins, and that is the file's own folder.
    context = min(missing, key=lambda candidate: len(missing[candidate]))
    if context != folder:
        only_there = [each for each in missing[folder] if each not in missing[context]]
        where = "the root" if context == "." else shown_path(context)
        said.guesses.append(f"{name}: the context is {where}, since {shown_path(folder)} has no {listed(only_there)}")
    # A wildcard may match nothing.
    if needed := list(filter(globs.is_literal, missing[context])):
        said.warnings.append(f"{name}: its context, {shown_path(context)}, has no {listed(needed)}")
    return context


def _sources(file: Dockerfile) -> Iterator[str]:
    """The paths that it reads from its context. One with a variable in it tells nothing."""
    style = Style(file.escape)
    for written in _written_sources(file):
        if "://" not in written and not written.startswith("git@") and not variables(written, style):
            with suppress(BuildError):
                if source := paths.rooted(expand(written, style, no_variables)).removeprefix("/"):
                    yield source


def _written_sources(file: Dockerfile) -> Iterator[str]:
    for command in (instruction.command for stage in file.stages for instruction in stage.body):
        if isinstance(command, Transfer) and not command.source:
            yield from command.paths
        elif isinstance(command, Run):
            for mount in command.mounts:
                fields = {
                    key.lower(): value for key, _, value in (each.partition("=") for each in mount.spec.split(","))
                }
                if not mount.source and fields.get("type", "bind") == "bind":
                    yield fields.get("source") or fields.get("src", "")


def _exists(folder: str, pattern: str) -> bool:
    if os.path.lexists(os.path.join(folder, pattern)):
        return True
    return "\0" not in pattern and any(glob.iglob(pattern, root_dir=folder, recursive=True, include_hidden=True))
