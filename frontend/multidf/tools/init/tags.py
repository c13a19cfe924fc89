"""Guesses the tags of a tree's images from the references that its other files would pull."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.limits import Budget
from multidf.diagnostics.places import Place
from multidf.gocompat import paths
from multidf.link.globalargs import predefined
from multidf.oci import platform as platforms
from multidf.oci import reference
from multidf.oci.reference import Reference
from multidf.syntax.expand import expand, variables
from multidf.syntax.instructions import Arg, Run, Transfer
from multidf.syntax.parser import Dockerfile
from multidf.syntax.template import Style
from multidf.tools.init.entry import Said, listed


class _Pull(NamedTuple):
    user: str
    written: str
    reference: Reference
    place: Place


def guess(
    files: Mapping[str, Dockerfile], known_as: Mapping[str, Sequence[str]], names: Mapping[str, str], said: Said
) -> dict[str, list[str]]:
    """All the mappings are by the path of a file."""
    pulls = [pull for path, file in files.items() for pull in _pulls(path, file)]
    by_word: dict[str, list[str]] = {}
    for path, words in known_as.items():
        for word in dict.fromkeys(map(_folded, words)):
            by_word.setdefault(word, []).append(path)
    by_reference: dict[Reference, list[_Pull]] = {}
    for pull in pulls:
        # A reference with a digest never links.
        if not pull.reference.digest:
            by_reference.setdefault(pull.reference, []).append(pull)
    # postgres/Dockerfile with `FROM postgres` builds on that image, and does not make it.
    wrapped = {(pull.user, pull.reference.name) for pull in pulls}

    offers: dict[str, list[list[_Pull]]] = {}
    for pulled, uses in by_reference.items():
        named_so = by_word.get(_folded(paths.base(pulled.path)), [])
        makers = sorted((path for path in named_so if (path, pulled.name) not in wrapped), key=_preference)
        if makers:
            offers.setdefault(makers[0], []).append(uses)
        if makers[1:]:
            said.warnings.append(f"{uses[0].written} could also mean {listed([names[path] for path in makers[1:]])}")
    return {path: _most_used(names[path], offers[path], said) for path in files if path in offers}


def needed_arguments(file: Dockerfile) -> list[str]:
    """The ARGs without a default for want of which a FROM names no image."""
    style, budget = Style(file.escape), Budget()
    defaults = _defaults(file, style, budget)
    needed: list[str] = []
    for head, _, _ in file.stages:
        try:
            reference.parse(expand(head.base, style, defaults.get, budget))
        except BuildError:
            needed += (name for name in variables(head.base, style) if not defaults.get(name))
    return list(dict.fromkeys(needed))


def _folded(word: str) -> str:
    return re.sub(r"[-_]", "", word).lower()


def _preference(path: str) -> tuple[bool, int]:
    return "." in paths.base(path), path.count("/")


def _most_used(name: str, offers: Sequence[Sequence[_Pull]], said: Said) -> list[str]:
    """A rarer spelling is most often an old release, which someone pinned on purpose."""
    most = max(map(len, offers))
    tags = []
    for first, *others in offers:
        where = f"{first.place}" + (f" and {len(others)} more" if others else "")
        if len(others) + 1 == most:
            tags.append(first.written)
            said.guesses.append(f"{name}: the tag is {first.written}, as used at {where}")
        else:
            said.guesses.append(f"{name}: {first.written}, at {where}, is another image. If not, add it with -t")
    return tags


def _pulls(path: str, file: Dockerfile) -> Iterator[_Pull]:
    for written, place in _outside_names(file):
        with suppress(BuildError):
            yield _Pull(path, written, reference.parse(written).with_default_tag(), place)


def _outside_names(file: Dockerfile) -> Iterator[tuple[str, Place]]:
    style, budget = Style(file.escape), Budget()
    defaults = _defaults(file, style, budget)
    earlier = {"scratch"}
    stages = {"", "scratch", *(stage.head.name for stage in file.stages)}
    for head, opening, body in file.stages:
        with suppress(BuildError):
            if (base := expand(head.base, style, defaults.get, budget)) not in earlier:
                yield base, opening.place
        earlier.add(head.name)
        for instruction in body:
            command = instruction.command
            sources = [command.source] if isinstance(command, Transfer) else []
            sources += (mount.source for mount in (command.mounts if isinstance(command, Run) else ()))
            yield from (
                (each, instruction.place) for each in sources if each.lower() not in stages and not each.isdigit()
            )


def _defaults(file: Dockerfile, style: Style, budget: Budget) -> dict[str, str]:
    values = predefined(platforms.host(), platforms.host(), "", {})
    for instruction in file.args:
        assert isinstance(instruction.command, Arg)
        for name, default in instruction.command.pairs:
            if default is not None:
                with suppress(BuildError):
                    values[name] = expand(default, style, values.get, budget)
    return values
