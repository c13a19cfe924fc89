"""Takes the images from a bake or compose file. Bake itself reads it, so every feature of either format counts."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from multidf.diagnostics.errors import BuildError, shown_path
from multidf.files.links import is_outside
from multidf.gocompat import paths
from multidf.oci import reference
from multidf.syntax.parser import parse
from multidf.tools.init import entry as init_entry
from multidf.tools.init import from_tree as init_tree
from multidf.tools.init.entry import Line, Said, listed

_Target = Mapping[str, Any]
_DEFAULT_FILES = (
    "compose.yaml compose.yml docker-compose.yml docker-compose.yaml "
    "docker-bake.json docker-bake.hcl docker-bake.override.json docker-bake.override.hcl"
)
_CARRIED = ("context", "dockerfile", "target", "tags", "args", "labels", "contexts", "description")
_OF_THE_WHOLE_BUILD = ("BUILDKIT_CONTEXT_KEEP_GIT_DIR", "BUILDKIT_MULTI_PLATFORM", "BUILDKIT_SYNTAX")
_SECONDS = 120


def lines(root: str, files: Sequence[str], said: Said) -> list[Line]:
    """Nothing, if the default files give no image. Files that were asked for by name must give some."""
    present = files or [name for name in _DEFAULT_FILES.split() if os.path.isfile(os.path.join(root, name))]
    if not present:
        return []
    try:
        found = _Converter(root, _targets(root, files), said).lines()
        if not found:
            raise BuildError("no target can be declared")
    except BuildError as error:
        if files:
            raise error.within(listed(present)) from None
        said.warnings.append(f"{listed(present)}: not used, so each Dockerfile is declared instead: {error}")
        return []
    _mention_unused(root, found, said)
    return found


def _targets(root: str, files: Sequence[str]) -> dict[str, _Target]:
    command = ["docker", "buildx", "bake", "--progress=quiet", *(f"--file={name}" for name in files), "--print"]
    try:
        # The pattern takes in the targets outside the default group.
        return _printed([*command, "*"], root)
    except BuildError as error:
        # An older buildx has no patterns, but can list the names.
        with suppress(BuildError, ValueError, TypeError, KeyError):
            listing = json.loads(_output([*command[:-1], "--list=type=targets,format=json"], root))
            return _printed([*command, "--", *(each["name"] for each in listing if not each.get("group"))], root)
        raise error from None


def _printed(command: Sequence[str], root: str) -> dict[str, _Target]:
    try:
        return dict(json.loads(_output(command, root)).get("target") or {})
    except (ValueError, TypeError, AttributeError):
        raise BuildError("`docker buildx bake --print` did not print a bake file") from None


def _output(command: Sequence[str], root: str) -> bytes:
    try:
        done = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
        )
    except OSError as error:
        raise BuildError(f"`docker buildx bake --print` could not be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise BuildError(f"`docker buildx bake --print` did not end within {_SECONDS} seconds") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("ERROR: ")[2]
        raise BuildError(f"`docker buildx bake --print` failed: {cause}")
    return done.stdout


def _mention_unused(root: str, found: Sequence[Line], said: Said) -> None:
    used = {line.file for line in found}
    with suppress(BuildError):
        files = init_tree.dockerfiles(root, Said([], []))
        if unused := [path for path in files if path not in used]:
            advice = "name further bake or compose files with -f, or use --scan"
            said.warnings.append(f"no target builds {listed(unused)}: to declare them, {advice}")


class _Converter:
    def __init__(self, root: str, targets: Mapping[str, _Target], said: Said) -> None:
        self._root, self._said = root, said
        linked = {value for each in targets.values() for value in (each.get("contexts") or {}).values()}
        # By bake's convention, a target whose name starts with `_` is only there to be inherited.
        self._targets = {name: each for name, each in targets.items() if name[:1] != "_" or f"target:{name}" in linked}
        self._lines: dict[str, Line] = {}
        self._tag_owners: dict[str, str] = {}

    def lines(self) -> list[Line]:
        taken: set[str] = set()
        for name, target in self._targets.items():
            try:
                context, file = self._paths(target)
            except BuildError as error:
                self._said.warnings.append(f"the target {name} is left out: {error}")
                continue
            own_name = init_entry.unused_name(init_entry.valid_name(name), taken)
            taken.add(own_name.lower())
            self._lines[name] = Line(own_name, context, file, target.get("target") or "")
        self._mention_the_rest()
        return [self._completed(line, self._targets[name]) for name, line in self._lines.items()]

    def _paths(self, target: _Target) -> tuple[str, str]:
        if target.get("dockerfile-inline"):
            raise BuildError("its Dockerfile is inline. Move that into a file")
        context = self._inside(target.get("context") or ".", "its context")
        written = target.get("dockerfile") or "Dockerfile"
        file = self._inside(written if "://" in written else os.path.join(context, written), "its Dockerfile")
        path = os.path.join(self._root, file)
        # The shell has emptied the entry file before we run, if the output goes there.
        with suppress(OSError), open(path if os.path.isfile(path) else "", "rb") as opened:
            data = opened.read()
            if not data or init_entry.is_entry(parse(file, data)):
                raise BuildError(f"{shown_path(file)} is {'an entry file' if data else 'empty'}")
        return context, file

    def _inside(self, written: str, what: str) -> str:
        path = written.removeprefix("cwd://") or "."
        if _is_url(path):
            raise BuildError(f"{what} is not a local path")
        if os.path.isabs(path):
            path = os.path.relpath(os.path.realpath(path), os.path.realpath(self._root))
        if is_outside(paths.clean(path)):
            raise BuildError(f"{what}, {shown_path(written)}, is outside the folder")
        if not init_entry.fits_a_line(path):
            raise BuildError(f"one line cannot hold the path of {what}")
        return paths.clean(path)

    def _completed(self, line: Line, target: _Target) -> Line:
        contexts = {}
        for key, value in (target.get("contexts") or {}).items():
            try:
                contexts[key] = self._context(value)
            except BuildError as error:
                self._said.warnings.append(f"{line.name}: the context {key} is left out: {error}")
        return line._replace(
            tags=[tag for tag in dict.fromkeys(target.get("tags") or ()) if self._claims(line.name, tag)],
            build_args=_literal(target.get("args")),
            labels=_literal(target.get("labels")),
            contexts=contexts,
        )

    def _context(self, value: str) -> str:
        if value.startswith("target:"):
            if (used := self._lines.get(value.removeprefix("target:"))) is None:
                raise BuildError(f"{value} is not declared")
            return f"target:{used.name}"
        if value.startswith("oci-layout://"):
            raise BuildError("only the client can serve an OCI layout. Pass it with --build-context")
        return value if _is_url(value.removeprefix("cwd://")) else self._inside(value, "its path")

    def _claims(self, name: str, tag: str) -> bool:
        """Bake lets targets share a tag, but a FROM must mean one image."""
        try:
            owner = self._tag_owners.setdefault(str(reference.parse(tag).with_default_tag()), name)
        except BuildError as error:
            self._said.warnings.append(f"{name}: the tag {shown_path(tag)} is left out: {error}")
            return False
        if owner != name:
            self._said.warnings.append(f"{name}: the tag {tag} is left out: {owner} has it too")
        return owner == name

    def _mention_the_rest(self) -> None:
        by_key: dict[str, list[str]] = {}
        for name in self._lines:
            for key, value in self._targets[name].items():
                if value:
                    by_key.setdefault(key, []).append(name)
        for key, names in sorted(by_key.items()):
            if key not in _CARRIED:
                self._said.warnings.append(f"`{key}` belongs to the client and is not carried over: {listed(names)}")
        for argument in _OF_THE_WHOLE_BUILD:
            if names := [name for name in by_key.get("args", ()) if argument in self._targets[name]["args"]]:
                self._said.warnings.append(f"{argument} works only when the client passes it: {listed(names)}")
        if "args" in by_key:
            advice = "check that none is a secret before you commit them"
            self._said.warnings.append(f"build-args have the values that bake gave them in this environment: {advice}")


def _literal(values: Mapping[str, str | None] | None) -> dict[str, str]:
    """Bake escapes these values as it prints them, so that it can read its own output."""
    given = {key: value for key, value in (values or {}).items() if value is not None}
    return {key: value.replace("$${", "${").replace("%%{", "%{") for key, value in given.items()}


def _is_url(text: str) -> bool:
    return "://" in text or text.startswith("git@")
