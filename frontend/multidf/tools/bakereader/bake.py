"""Has bake evaluate its files: variables, matrices, `inherits`, groups and `--set`.

Bake prints only the targets that it is asked for, and fails as a whole if one of them is wrong. We need all that can
be had, since an image may be reached by its tag. So we list the names, print them at once, and halve a list that fails.
"""

import json
import os
import re
import socket
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import networkx

from multidf.base.diagnostics.errors import BuildError
from multidf.tools import buildx
from multidf.tools.bakereader import policies
from multidf.tools.bakereader.plugins import BAKE
from multidf.tools.bakereader.targets import DEFAULT_GROUP, INLINE, Definition, Target, escaped

# A group of our own. Bake adds whatever it is asked for to the default group, so we ask for this one name.
_WANTED = "multidf-wanted"
# Bake does not print `inherits`. A label that is set on a target shows on each one that inherits from it.
_MARK = "multidf-mark-of-"
# The keys whose values bake escapes as it prints them.
_ESCAPED = ("args", "labels", "extra-hosts", "annotations", INLINE)


def read(
    known: Definition,
    files: Sequence[str],
    flags: Sequence[str],
    asked_for: Sequence[str],
    folder: str,
    environment: Mapping[str, str],
) -> Definition:
    """The targets that come of `known`, then `files`, then `--set` and `--var` in `flags`. Bake runs in `folder`."""
    with tempfile.TemporaryDirectory(prefix="multi-df-") as scratch:
        bake = _Bake(scratch, folder, environment, flags)
        if known.targets:
            groups = {name: {"targets": members} for name, members in known.groups.items()}
            bake.files.append(bake.written(escaped({"group": groups, "target": known.targets})))
        bake.files += files
        try:
            listed = bake.listed() if files else []
            return _definition(bake, known, listed, [name for name in asked_for if re.fullmatch(r"_[\w-]*", name)])
        except buildx.Failed as error:
            raise BAKE.explained(_reworded(error)) from None


class _Bake:
    def __init__(self, scratch: str, folder: str, environment: Mapping[str, str], flags: Sequence[str]) -> None:
        self._scratch = scratch
        self.folder = folder
        self.flags = list(flags)
        self.files: list[str] = []
        # The real path for each stand-in.
        self.stand_ins: dict[str, str] = {}
        self.environment = dict(environment)
        # Bake prints `ssh = ["default"]` only if the agent's socket exists. It does not connect to it.
        if not os.path.exists(environment.get("SSH_AUTH_SOCK", "")):
            self.environment["SSH_AUTH_SOCK"] = self.stand_in("")

    def written(self, document: object) -> str:
        """The path of a new bake file that holds the document."""
        handle, path = tempfile.mkstemp(suffix=".json", dir=self._scratch)
        with open(handle, "w", encoding="ascii") as file:
            json.dump(document, file)
        return path

    def stand_in(self, real: str) -> str:
        """The path of a new socket, which bake takes for a secret's file and for an ssh key alike."""
        path = os.path.join(self._scratch, str(len(self.stand_ins)))
        self.stand_ins[path] = real
        if hasattr(socket, "AF_UNIX"):
            with suppress(OSError), socket.socket(socket.AF_UNIX) as placeholder:
                placeholder.bind(path)
        return path

    def listed(self) -> list[dict[str, Any]]:
        """The targets and groups. Bake leaves out the targets whose names start with `_`."""
        listing = self.run("--list=type=targets,format=json")
        return listing if isinstance(listing, list) else []

    def printed(self, names: Sequence[str]) -> dict[str, Any]:
        wanted = self.written({"group": {_WANTED: {"targets": names}}})
        return self.run(f"--file={wanted}", "--print", _WANTED) or {}

    def run(self, *words: str) -> Any:
        command = [*BAKE.words, "--progress=quiet", *(f"--file={path}" for path in self.files), *self.flags, *words]
        return BAKE.document(command, self.folder, self.environment)


def _definition(bake: _Bake, known: Definition, listed: Sequence[Mapping[str, Any]], hidden: list[str]) -> Definition:
    own = [each["name"] for each in listed if not each.get("group")]
    names = list(dict.fromkeys([*known.targets, *known.groups, *(each["name"] for each in listed), *hidden]))
    bake.flags += (f"--set={name}.labels.{_MARK}{name}=" for name in own)
    broken: dict[str, BuildError] = {}
    try:
        document = bake.printed(names)
    except buildx.Failed:
        with suppress(buildx.Failed):
            _stand_in_for_missing_files(bake, [*known.targets, *own])
        document, broken = _printed_in_parts(bake, names)

    targets, heirs = {}, dict[str, list[str]]()
    for name, target in (document.get("target") or {}).items():
        labels = target.get("labels", {})
        for mark in [label for label in labels if label.startswith(_MARK)]:
            del labels[mark]
            if mark != _MARK + name:
                heirs.setdefault(mark.removeprefix(_MARK), []).append(name)
        targets[name] = _plain(target, bake.stand_ins)
    groups = _groups(document, [name for name in names if name not in broken])
    # A group that cannot be printed is known by its error alone.
    groups |= {name: [name] for name in broken.keys() - {*own, *known.targets}}
    return known._replace(targets=targets, groups=groups, heirs=heirs, broken=broken)


def _stand_in_for_missing_files(bake: _Bake, names: Sequence[str]) -> None:
    """Bake prints no target whose secret or ssh key is missing, though only a build needs those.

    An expression can read a block's own attributes without that check. A further file then replaces each missing path,
    by its id, and bake does the inheriting as usual.
    """
    replaced: dict[str, Any] = {}
    seen: set[str] = set()
    while names := [name for name in dict.fromkeys(names) if name not in seen and re.fullmatch(r"[^\W\d][\w-]*", name)]:
        seen.update(names)
        labels = {
            name: "${{jsonencode([{0}.inherits, {0}.secret, {0}.ssh])}}".format(f"target.{name}") for name in names
        }
        probe = bake.written({"target": {_WANTED: {"labels": labels}}})
        shown = bake.run(f"--file={probe}", "--print", _WANTED)["target"][_WANTED]["labels"]
        blocks = {name: json.loads(_unescaped(shown[name])) for name in names}
        for name, (_, secrets, keys) in blocks.items():
            if missing := _with_stand_ins(bake, secrets or (), keys or ()):
                replaced[name] = missing
        names = [parent for parents, _, _ in blocks.values() for parent in parents or ()]
    if replaced:
        bake.files.append(bake.written(escaped({"target": replaced})))


def _with_stand_ins(bake: _Bake, secrets: Sequence[Any], keys: Sequence[Any]) -> dict[str, list[Any]]:
    def is_missing(path: str) -> bool:
        return bool(path) and not os.path.exists(os.path.join(bake.folder, path))

    found: dict[str, list[Any]] = {}
    for secret in secrets:
        variable = secret["env"] or (secret["id"] in bake.environment and not secret["src"])
        if not variable and is_missing(secret["src"] or secret["id"]):
            found.setdefault("secret", []).append({"id": secret["id"], "src": bake.stand_in(secret["src"])})
    for key in keys:
        if any(map(is_missing, key["paths"] or ())):
            found.setdefault("ssh", []).append({"id": key["id"], "paths": [bake.stand_in(",".join(key["paths"]))]})
    return found


def _printed_in_parts(bake: _Bake, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, BuildError]]:
    """What can be printed, and the error for each name that cannot. As in bake, that stops only those who ask."""
    with suppress(buildx.Failed):
        return bake.printed(names), {}
    # An override that is wrong fails here, for everyone.
    bake.printed([])
    broken = _unprintable(bake, names)
    return bake.printed([name for name in names if name not in broken]), broken


def _unprintable(bake: _Bake, names: Sequence[str]) -> dict[str, BuildError]:
    try:
        bake.printed(names)
    except buildx.Failed as error:
        if len(names) == 1:
            return {names[0]: _reworded(error).within(names[0])}
        half = len(names) // 2
        return _unprintable(bake, names[:half]) | _unprintable(bake, names[half:])
    return {}


def _reworded(error: buildx.Failed) -> BuildError:
    return BuildError(f"`docker buildx bake --print` failed: {error.said}")


def _plain(target: Mapping[str, Any], stand_ins: Mapping[str, str]) -> Target:
    plain = {key: value for key, value in target.items() if value not in ({}, []) and key != "description"}
    plain = {"context": ".", "dockerfile": "Dockerfile", **plain}
    for key in _ESCAPED:
        if key in plain:
            plain[key] = _unescaped(plain[key])
    if "policy" in plain:
        plain["policy"] = list(map(policies.of_printed, plain["policy"]))
    for secret in plain.get("secret", ()):
        if secret.get("src") in stand_ins and (real := stand_ins[secret.pop("src")]):
            secret["src"] = real
    for key in plain.get("ssh", ()):
        if key.get("paths") and key["paths"][0] in stand_ins:
            key["paths"] = stand_ins[key["paths"][0]].split(",")
    return plain


def _unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unescaped(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_unescaped(each) for each in value]
    return value.replace("$${", "${").replace("%%{", "%{")


def _groups(document: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[str]]:
    """The targets of each group, through the groups in it."""
    targets = document.get("target") or {}
    nested = {name: group.get("targets") or [] for name, group in document.get("group", {}).items()}
    nested.pop(_WANTED, None)
    default = [member for member in nested.pop(DEFAULT_GROUP, []) if member != _WANTED]
    if DEFAULT_GROUP in names:
        nested[DEFAULT_GROUP] = default or [DEFAULT_GROUP]
    members = networkx.from_dict_of_lists(nested, networkx.DiGraph)

    def flattened(group: str) -> list[str]:
        reached = networkx.bfs_tree(members, group)
        # A group may have the name of one of its targets.
        return [name for name in reached if name in targets and name in nested.get(name, [name])]

    return {group: flattened(group) for group in nested}
