"""Has bake evaluate its files: variables, matrices, `inherits`, groups and `--set`."""

import json
import os
import socket
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from multidf.base.diagnostics.errors import BuildError
from multidf.tools import buildx
from multidf.tools.bakefile.programs import BAKE
from multidf.tools.bakefile.targets import DEFAULT_GROUP, Definition, Target, escaped

# A group of our own. Bake adds whatever it is asked for to the default group, so we ask for this one name.
_WANTED = "multidf-wanted"
# Bake does not print `inherits`. A label that is set on a target shows on each one that inherits from it.
_MARK = "multidf-mark-of-"
# Even to print them, bake checks these against this machine: a secret's file must exist, for example.
_LOCAL_SETTINGS = ("secrets", "ssh", "output")
# The keys whose values bake escapes as it prints them.
_ESCAPED = ("args", "labels", "extra-hosts", "annotations", "dockerfile-inline")


def read(
    known: Definition, files: Sequence[str], overrides: Sequence[str], folder: str, environment: Mapping[str, str]
) -> Definition:
    """The targets that come of `known`, then `files`, then `overrides`. Bake runs in `folder`."""
    with tempfile.TemporaryDirectory(prefix="multi-df-") as scratch:
        bake = _Bake(scratch, folder, _with_agent(environment, scratch))
        if known.targets:
            groups = {name: {"targets": members} for name, members in known.groups.items()}
            bake.files.append(bake.written({"group": groups, "target": known.targets}))
        bake.files += files
        try:
            return _definition(bake, known, bool(files), overrides)
        except buildx.Failed as error:
            raise BAKE.explained(_reworded(error)) from None


class _Bake:
    def __init__(self, scratch: str, folder: str, environment: Mapping[str, str]) -> None:
        self._scratch = scratch
        self._folder = folder
        self._environment = environment
        self.files: list[str] = []

    def written(self, document: object) -> str:
        """The path of a new bake file that holds the document."""
        handle, path = tempfile.mkstemp(suffix=".json", dir=self._scratch)
        with open(handle, "w", encoding="ascii") as file:
            file.write(escaped(json.dumps(document)))
        return path

    def listed(self) -> list[dict[str, Any]]:
        """The targets and groups. Bake leaves out the targets whose names start with `_`."""
        listing = self._run("--list=type=targets,format=json")
        return listing if isinstance(listing, list) else []

    def printed(self, names: Sequence[str], overrides: Sequence[str]) -> dict[str, Any]:
        wanted = self.written({"group": {_WANTED: {"targets": names}}})
        return self._run(f"--file={wanted}", *(f"--set={each}" for each in overrides), "--print", _WANTED) or {
            "target": {}
        }

    def _run(self, *words: str) -> Any:
        command = [*BAKE.words, "--progress=quiet", *(f"--file={path}" for path in self.files), *words]
        return BAKE.document(command, self._folder, self._environment)


def _definition(bake: _Bake, known: Definition, has_files: bool, overrides: Sequence[str]) -> Definition:
    names = [*known.targets, *known.groups]
    marks = []
    if has_files:
        listed = bake.listed()
        names = list(dict.fromkeys([*names, *(each["name"] for each in listed)]))
        marks = [f"{each['name']}.labels.{_MARK}{each['name']}=" for each in listed if not each.get("group")]
    overrides = [*overrides, *marks]
    incomplete: dict[str, BuildError] = {}
    broken: dict[str, BuildError] = {}
    try:
        document = bake.printed(names, overrides)
    except buildx.Failed:
        # As in bake, a target or group that cannot be printed must stop only those who ask for it.
        document, broken, incomplete = _printed_in_parts(bake, names, overrides)

    targets, heirs = {}, dict[str, list[str]]()
    for name, target in (document.get("target") or {}).items():
        labels = target.get("labels", {})
        for mark in [label for label in labels if label.startswith(_MARK)]:
            del labels[mark]
            if mark != _MARK + name:
                heirs.setdefault(mark.removeprefix(_MARK), []).append(name)
        targets[name] = _plain(target)
    return Definition(targets, _groups(document, names), heirs, incomplete, broken, known.secret_variables)


def _printed_in_parts(
    bake: _Bake, names: Sequence[str], overrides: Sequence[str]
) -> tuple[dict[str, Any], dict[str, BuildError], dict[str, BuildError]]:
    """What can be printed, the names that cannot be at all, and the targets that can without their local settings."""
    keys = tuple(f".{key}{ending}" for key in _LOCAL_SETTINGS for ending in ("", "+"))
    without_local = [each for each in overrides if not each.partition("=")[0].endswith(keys)]
    without_local += (f"*.{key}=" for key in _LOCAL_SETTINGS)
    # An override that is wrong, or a default group that is, fails here for everyone.
    bake.printed([DEFAULT_GROUP] if DEFAULT_GROUP in names else [], without_local)
    broken = _unprintable(bake, names, without_local)
    names = [name for name in names if name not in broken]
    with suppress(buildx.Failed):
        return bake.printed(names, overrides), broken, {}

    document = bake.printed(names, without_local)
    incomplete: dict[str, BuildError] = {}

    def complete(name: str) -> None:
        try:
            document["target"][name] = bake.printed([name], overrides)["target"][name]
        except buildx.Failed as error:
            incomplete[name] = _reworded(error).within(f"target {name}")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(complete, list(document["target"])))
    return document, broken, incomplete


def _unprintable(bake: _Bake, names: Sequence[str], overrides: Sequence[str]) -> dict[str, BuildError]:
    """Halves the list until it finds them."""
    try:
        bake.printed(names, overrides)
    except buildx.Failed as error:
        if len(names) == 1:
            return {names[0]: _reworded(error).within(names[0])}
        half = len(names) // 2
        return _unprintable(bake, names[:half], overrides) | _unprintable(bake, names[half:], overrides)
    return {}


def _reworded(error: buildx.Failed) -> BuildError:
    return BuildError(f"`docker buildx bake --print` failed: {error.said}")


def _plain(target: Mapping[str, Any]) -> Target:
    plain = {key: value for key, value in target.items() if value not in ({}, []) and key != "description"}
    plain = {"context": ".", "dockerfile": "Dockerfile", **plain}
    for key in _ESCAPED:
        if key in plain:
            plain[key] = _unescaped(plain[key])
    return plain


def _unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unescaped(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_unescaped(each) for each in value]
    return value.replace("$${", "${").replace("%%{", "%{")


def _groups(document: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[str]]:
    nested = {name: group.get("targets") or [] for name, group in document.get("group", {}).items()}
    nested.pop(_WANTED, None)
    default = [member for member in nested.pop(DEFAULT_GROUP, []) if member != _WANTED]
    if DEFAULT_GROUP in names:
        is_target = not default and DEFAULT_GROUP in document["target"]
        nested[DEFAULT_GROUP] = [DEFAULT_GROUP] if is_target else default

    def flattened(group: str) -> list[str]:
        reached = list(dict.fromkeys(nested[group]))
        for name in reached:
            reached += (member for member in nested.get(name, ()) if member not in reached)
        # A group may have the name of one of its targets.
        return [name for name in reached if name in document["target"] and name in nested.get(name, [name])]

    return {group: flattened(group) for group in nested}


def _with_agent(environment: Mapping[str, str], scratch: str) -> Mapping[str, str]:
    """Bake prints `ssh = ["default"]` only if the agent's socket exists. It does not connect to it."""
    if not os.path.exists(environment.get("SSH_AUTH_SOCK", "")) and hasattr(socket, "AF_UNIX"):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as placeholder:
            placeholder.bind(os.path.join(scratch, "agent"))
            return {**environment, "SSH_AUTH_SOCK": placeholder.getsockname()}
    return environment
