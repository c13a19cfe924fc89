"""What both kinds of bake file share: the targets that were asked for, their names, and the JSON."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.compiler.compile import Compiler
from multidf.diagnostics.errors import BuildError
from multidf.link import targets
from multidf.link.images import Declared
from multidf.link.targets import Selected
from multidf.oci.platform import Platform

Target = dict[str, object]
_GROUP = "default"


class Request(NamedTuple):
    compiler: Compiler
    # Both are as typed, so the printed file works from the same folder.
    entry: str
    context: str

    @property
    def entry_in_context(self) -> str:
        """Bake looks for a Dockerfile from the context."""
        return os.path.relpath(self.entry, self.context)


def wanted(compiler: Compiler, names: Sequence[str] | None) -> list[Selected]:
    """Every image, if there is no list. A name that means nothing is an error."""
    catalogue, program = compiler.catalogue, compiler.program
    if names is None:
        if not program.images:
            path = program.files[0].source.path
            raise BuildError(f"{path} has no `# image=` line: add some, or name the stages to build after it")
        return [Selected(line.name, "") for line in program.images]
    selected = [targets.select(catalogue, name) for name in names]
    for each in selected:
        if not each.image:
            targets.find(catalogue, each.target)
    return list(dict.fromkeys(selected))


def tags(compiler: Compiler, selected: Selected) -> tuple[str, ...]:
    """Only an image itself has tags, and no other stage of its file."""
    if not selected.image:
        return ()
    first, *others = (_declared(compiler, selected.image, each) for each in compiler.options.platforms_to_build)
    if selected.target:
        return ()
    if any(other.tags != first.tags for other in others):
        raise BuildError(f"the tags of {first.name} differ between the platforms: name one --platform", first.place)
    return first.tags


def _declared(compiler: Compiler, name: str, platform: Platform | None) -> Declared:
    image = compiler.images(platform).by_name[name.lower()]
    if image.problem:
        raise image.problem
    return image


class Names:
    """Bake allows letters, digits, `_` and `-`. An image whose name is such keeps it, whatever else is listed."""

    def __init__(self, compiler: Compiler) -> None:
        self._kept = {line.name for line in compiler.program.images if _spelled(line.name) == line.name} - {_GROUP}
        self._taken = {_GROUP, *self._kept}

    def new(self, selected: Selected, suffix: str = "") -> str:
        if selected.image in self._kept and not selected.target and not suffix:
            return selected.image
        name = stem = _spelled("-".join(filter(None, (*selected, suffix))))
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}-{number}"
        self._taken.add(name)
        return name


def _spelled(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("-") or "target"


def folder(path: str) -> str:
    """Spelled so that bake cannot take it for a URL or a target."""
    cleaned = os.path.normpath(path)
    is_unclear = ":" in cleaned or cleaned.startswith(("github.com/", "git@", "-"))
    return os.path.join(".", cleaned) if is_unclear else cleaned


def text(by_name: Mapping[str, Target], group: Sequence[str]) -> str:
    filled = {name: {key: value for key, value in each.items() if value} for name, each in by_name.items()}
    document = {"group": {_GROUP: {"targets": group}}} | ({"target": filled} if filled else {})
    # Bake reads every string as a template, keys too. JSON's own braces never follow `$` or `%`.
    return json.dumps(document, indent=2).replace("${", "$${").replace("%{", "%%{") + "\n"
