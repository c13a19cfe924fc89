"""A bake file as JSON, an image as a target in it, and names and paths as bake needs them spelled."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.files import native
from multidf.base.gocompat import paths
from multidf.compiler.link.targets import Selected
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.request.contexts import Declares, NamedContext
from multidf.tools.bakereader.targets import DEFAULT_GROUP, INLINE, LINK, Target, escaped

# A longer value is written once, as a variable, however many targets have it.
_LONGEST_REPEATED = 200


class BakeFile(NamedTuple):
    targets: Mapping[str, Target]
    # The targets that were asked for. The others are built only for their users.
    group: Sequence[str]

    def text(self) -> str:
        # Flags such as --push apply to `*`, and bake fails if that matches no target.
        targets = escaped({name: _without_empty(target) for name, target in self.targets.items()}) or {"nothing": {}}
        variables: dict[str, str] = {}
        for arguments in (target.get("args", {}) for target in targets.values()):
            if len(shared := arguments.get("MULTIDF_SHARE", "")) > _LONGEST_REPEATED:
                name = variables.setdefault(shared, f"MULTIDF_SHARE_{len(variables) + 1}")
                arguments["MULTIDF_SHARE"] = f"${{{name}}}"
        document = {"group": {DEFAULT_GROUP: {"targets": self.group}}, "target": targets}
        if variables:
            document["variable"] = {name: {"default": value} for value, name in variables.items()}
        return json.dumps(document, indent=2) + "\n"


def _without_empty(target: Target) -> Target:
    return {key: value for key, value in target.items() if value or value is False}


def target_of(spec: ImageSpec, root: str, names: Mapping[str, str] = {}) -> dict[str, Any]:
    """The image's own build. `names` has the target for each image that it links to. Other links are left out."""

    def value_of(context: NamedContext) -> str:
        if context.declares is Declares.IMAGE:
            return LINK + names[context.value]
        return folder(root, context.value) if context.declares else context.value

    is_remote = bool(spec.unlinked) and _is_url(spec.context)
    is_as_written = is_remote or "://" in spec.file
    contexts = {key: each for key, each in spec.contexts.items() if key not in spec.links or each.value in names}
    return {
        "context": spec.context if is_remote else folder(root, spec.context),
        "dockerfile": spec.file if is_as_written else native.relative(spec.file or "Dockerfile", spec.context or "."),
        **({INLINE: spec.inline} if spec.inline else {}),
        "target": spec.target,
        "tags": list(dict.fromkeys(spec.tags)),
        "args": dict(spec.build_args),
        "labels": dict(spec.labels),
        "contexts": {key: value_of(each) for key, each in contexts.items()},
    }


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


def _is_url(text: str) -> bool:
    return "://" in text or text.startswith(("github.com/", "git@"))


def folder(*parts: str) -> str:
    """The joined path, spelled so that bake cannot take it for a URL or a target."""
    cleaned = paths.join(*map(native.to_posix, parts)) or "."
    has_drive = re.match(r"[A-Za-z]:/", cleaned)
    is_unclear = ":" in cleaned or _is_url(cleaned) or cleaned.startswith("-")
    return f"./{cleaned}" if is_unclear and not cleaned.startswith("/") and not has_drive else cleaned
