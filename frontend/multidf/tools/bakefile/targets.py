"""A bake target as plain data, and the paths in it. It starts no program and reads no file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.files.native import relative

# By bake's own keys, in the form that `bake --print` has. Its strings are plain text, with none of bake's escapes.
Target = Mapping[str, Any]

DEFAULT_GROUP = "default"
# The keys that an `# image=` line can say. All others are *settings*, which belong to the client.
LINE_KEYS = ("context", "dockerfile", "target", "tags", "args", "labels", "contexts")
LINK = "target:"
# For each setting that is a list of objects, the field that holds a path on this machine.
_PATH_FIELDS = {"secret": "src", "cache-from": "src", "cache-to": "dest", "output": "dest", "ssh": "paths"}


class Definition(NamedTuple):
    """What a set of bake and compose files comes to."""

    targets: Mapping[str, Target] = {}
    # The targets of each group, with the groups in it replaced by theirs.
    groups: Mapping[str, Sequence[str]] = {}
    # For each target, those that inherit from it.
    heirs: Mapping[str, Sequence[str]] = {}
    # The targets whose secrets, ssh and outputs bake refused to print on this machine, each with the refusal.
    incomplete: Mapping[str, BuildError] = {}
    # The targets and groups that bake cannot print at all, each with its error.
    broken: Mapping[str, BuildError] = {}
    # The values of the secrets that compose takes from `.env`. Bake needs them in its environment.
    secret_variables: Mapping[str, str] = {}
    notices: Sequence[Notice] = ()


def escaped(json_text: str) -> str:
    """Bake reads every string as a template, keys too. JSON's own braces never follow `$` or `%`."""
    return json_text.replace("${", "$${").replace("%{", "%%{")


def is_path(context: str) -> bool:
    """Whether the value of a context names a folder on this machine."""
    return "://" not in context and not context.startswith((LINK, "git@", "github.com/", "docker-image:"))


def dockerfile_of(target: Target) -> str:
    """The path of the Dockerfile of a target whose context is a folder. Bake starts it from that context."""
    return relative(os.path.join(target["context"], target["dockerfile"]))


def links_of(target: Target) -> list[str]:
    """The targets that it names in `target:` contexts."""
    contexts = [target["context"], *target.get("contexts", {}).values()]
    return [value.removeprefix(LINK) for value in contexts if value.startswith(LINK)]


def with_contexts_moved(target: Target, move: Callable[[str], str]) -> Target:
    """Applies `move` to each context that is a folder. The Dockerfile's path is made to start from the context."""

    def moved(context: str) -> str:
        context = context.removeprefix("cwd://") or "."
        if not is_path(context):
            return context
        path = move(context)
        return path if is_path(path) else f"./{path}"

    result = {**target, "context": moved(target["context"])}
    if "contexts" in target:
        result["contexts"] = {name: moved(value) for name, value in target["contexts"].items()}
    file = target.get("dockerfile", "")
    if is_path(result["context"]) and (file.startswith("cwd://") or os.path.isabs(file)):
        result["dockerfile"] = relative(move(file.removeprefix("cwd://")), result["context"])
    return result


def with_settings_moved(target: Target, move: Callable[[str], str]) -> Target:
    """Applies `move` to the relative paths of secrets, ssh keys, caches and outputs."""

    def moved(path: str) -> str:
        return path if path in ("", "-") or os.path.isabs(path) else move(path)

    def with_field_moved(item: Mapping[str, Any], field: str) -> Mapping[str, Any]:
        if field not in item:
            return item
        if isinstance(item[field], list):
            return {**item, field: [moved(path) for path in item[field]]}
        return {**item, field: moved(item[field])}

    result = dict(target)
    for key, field in _PATH_FIELDS.items():
        if key in target:
            result[key] = [with_field_moved(item, field) for item in target[key]]
    return result
