"""A bake file as JSON, and names and paths as bake needs them spelled."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.files import native
from multidf.base.gocompat import paths
from multidf.compiler.link.targets import Selected
from multidf.tools.bakefile.targets import DEFAULT_GROUP, escaped

Target = dict[str, Any]
# A longer value is written once, as a variable, however many targets have it.
_LONGEST_REPEATED = 200
# Stands for the start of a reference to a variable, while the users' own `${` is escaped.
_REFERENCE = "\udc00{"


class BakeFile(NamedTuple):
    targets: Mapping[str, Target]
    # The targets that were asked for. The others are built only for their users.
    group: Sequence[str]

    def text(self) -> str:
        variables: dict[str, str] = {}
        # Flags such as --push apply to `*`, and bake fails if that matches no target.
        targets = {name: _written(target, variables) for name, target in self.targets.items()} or {"nothing": {}}
        document: dict[str, object] = {"group": {DEFAULT_GROUP: {"targets": self.group}}, "target": targets}
        if variables:
            document["variable"] = {name: {"default": value} for value, name in variables.items()}
        text = escaped(json.dumps(document, indent=2))
        return text.replace(f'"{json.dumps(_REFERENCE)[1:-1]}MULTIDF_', '"${MULTIDF_') + "\n"


def _written(target: Target, variables: dict[str, str]) -> Target:
    written = {key: value for key, value in target.items() if value or value is False}
    shared = target.get("args", {}).get("MULTIDF_SHARE", "")
    if len(shared) > _LONGEST_REPEATED:
        name = variables.setdefault(shared, f"MULTIDF_SHARE_{len(variables) + 1}")
        written["args"] = {**target["args"], "MULTIDF_SHARE": f"{_REFERENCE}{name}}}"}
    return written


class TargetNames:
    """Bake allows letters, digits, `_` and `-`. An image whose name is such keeps it, whatever else is listed."""

    def __init__(self, images: Iterable[str]) -> None:
        self._kept = {name for name in images if _spelled(name) == name} - {DEFAULT_GROUP}
        self._taken = {DEFAULT_GROUP, *self._kept}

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


def folder(*parts: str) -> str:
    """The joined path, spelled so that bake cannot take it for a URL or a target."""
    cleaned = paths.join(*map(native.to_posix, parts)) or "."
    has_drive = re.match(r"[A-Za-z]:/", cleaned)
    is_unclear = ":" in cleaned or cleaned.startswith(("github.com/", "git@", "-"))
    return f"./{cleaned}" if is_unclear and not cleaned.startswith("/") and not has_drive else cleaned
