"""Reads bake and compose files into targets. `init` and every command that takes a source read them through here."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.files.disk import DiskSource
from multidf.base.files.native import relative
from multidf.tools.bakefile import bake, compose
from multidf.tools.bakefile.files import Files, Places, absolute, current_folder, is_compose
from multidf.tools.bakefile.targets import (
    DEFAULT_GROUP,
    Definition,
    Target,
    dockerfile_of,
    is_path,
    links_of,
    with_contexts_moved,
    with_settings_moved,
)
from multidf.tools.local import Opener

# Bake gives this variable of its environment to every target, as a build-arg.
EPOCH = "SOURCE_DATE_EPOCH"


class Query(NamedTuple):
    # Bake and compose files, as they were typed.
    files: Sequence[str]
    # The values of `--set`.
    overrides: Sequence[str] = ()
    # Where bake runs. The paths in a bake file start there.
    folder: str = "."
    # The targets that the files add to, with absolute paths.
    known: Definition = Definition()
    takes_epoch: bool = True
    # The names that the user asked for. Such a target is an image, whoever inherits from it.
    asked_for: Sequence[str] = ()


class Reading(NamedTuple):
    # Its paths start from the current folder, and it has no target that exists only to be inherited from.
    definition: Definition
    places: Places

    def with_targets(self, targets: Mapping[str, Target]) -> "Reading":
        return self._replace(definition=self.definition._replace(targets=targets))

    def place_of(self, target: str) -> Place:
        """A target that a matrix made has no block of its own, but it is in the group that has the block's name."""
        groups = (name for name, members in self.definition.groups.items() if target in members)
        return self.places.of(target, *(name for name in groups if name != DEFAULT_GROUP))


def read(query: Query, opener: Opener = DiskSource) -> Reading:
    files = Files(opener)
    paths = files.with_overrides(query.files)
    contents = files.read(paths)
    for path in paths:
        if path not in contents:
            raise BuildError(f"{shown_path(path)}: No such file")
    places = Places(contents.items())
    if opener is DiskSource:
        definition = _evaluated(query, paths, copy="")
    else:
        compose_files = list(filter(is_compose, paths))
        mentioned = files.with_mentioned(compose_files) if compose_files else {}
        with tempfile.TemporaryDirectory(prefix="multi-df-") as copy:
            os.makedirs(_within(copy, query.folder))
            for path, data in (mentioned | contents).items():
                os.makedirs(os.path.dirname(_within(copy, path)), exist_ok=True)
                Path(_within(copy, path)).write_bytes(data)
            try:
                definition = _evaluated(query, paths, copy)
            except BuildError as error:
                raise BuildError(error.message.replace(copy, "")) from None
    notices = [
        Notice("`x-bake` has no effect, since compose does not read it: move it to a bake file, and add that with -f")
        for path, data in contents.items()
        if is_compose(path) and b"x-bake:" in data
    ]
    left_out = [Notice(error.within("left out").message, places.of(name)) for name, error in definition.broken.items()]
    return Reading(
        _without_templates(definition, query.asked_for, files)._replace(notices=[*notices[:1], *left_out]), places
    )


def _within(copy: str, path: str) -> str:
    """Where a path is in the folder `copy`, which stands for the root of this machine."""
    return copy + os.path.splitdrive(absolute(path))[1] if copy else absolute(path)


def _evaluated(query: Query, paths: Sequence[str], copy: str) -> Definition:
    """`copy` is the folder with the copies of the files, or empty to read them where they are."""

    def real(text: str) -> str:
        return text.replace(copy, os.path.splitdrive(current_folder())[0]) if copy else text

    def from_here(path: str) -> str:
        return relative(os.path.join(absolute(query.folder), real(path)), current_folder())

    environment = {name: value for name, value in os.environ.items() if query.takes_epoch or name != EPOCH}
    # A program that we start sees the variable, and not the folder that it was started in.
    environment["PWD"] = absolute(query.folder)
    known = query.known
    if compose_files := [_within(copy, path) for path in paths if is_compose(path)]:
        services = compose.read(compose_files, _within(copy, query.folder), environment, real)
        known = _with_services(known, services)
    # Bake runs in the real folder in any case, where the files of secrets are.
    bake_files = [
        _within(copy, path) if copy else _typed_in(query.folder, path) for path in paths if not is_compose(path)
    ]
    definition = bake.read(known, bake_files, query.overrides, query.folder, environment)
    targets = {
        name: with_settings_moved(with_contexts_moved(target, from_here), from_here)
        for name, target in definition.targets.items()
    }
    return definition._replace(targets=targets)


def _typed_in(folder: str, path: str) -> str:
    """The path as it would be typed in the folder, so that bake's messages name it in a familiar way."""
    return path if os.path.isabs(path) else relative(os.path.abspath(path), os.path.realpath(folder))


def _with_services(known: Definition, services: Definition) -> Definition:
    if not services.targets:
        return known
    targets = dict(known.targets)
    for name, service in services.targets.items():
        earlier = targets.get(name, {})
        maps = {key: earlier.get(key, {}) | value for key, value in service.items() if isinstance(value, Mapping)}
        targets[name] = {**earlier, **service, **maps}
    default = [*known.groups.get(DEFAULT_GROUP, ()), *services.groups[DEFAULT_GROUP]]
    return Definition(targets, {DEFAULT_GROUP: default}, secret_variables=services.secret_variables)


def _without_templates(definition: Definition, asked_for: Sequence[str], files: Files) -> Definition:
    """A *template* is a target that exists only to be inherited from. Without a default group, all others are in it."""
    targets = definition.targets
    wanted = {name for members in (asked_for, *definition.groups.values()) for name in members}
    wanted |= {name for target in targets.values() for name in links_of(target)}

    def is_template(name: str) -> bool:
        if name in wanted:
            return False
        if name.startswith("_"):
            return True
        heirs = [targets[heir] for heir in definition.heirs.get(name, ())]
        return bool(heirs) and not _stands_alone(targets[name], heirs, files)

    kept = {name: target for name, target in targets.items() if not is_template(name)}
    return definition._replace(targets=kept, groups={DEFAULT_GROUP: list(kept), **definition.groups})


def _stands_alone(target: Target, heirs: Sequence[Target], files: Files) -> bool:
    """Whether a target that others inherit from is an image as well, as `app` is beside `app-debug`."""
    tags = set(target.get("tags", ()))
    if any(tags.intersection(heir.get("tags", ())) for heir in heirs):
        # A tag may be there only to be handed down, but with a stage and an output it is a whole build.
        is_whole = bool(target.get("target") and target.get("output"))
    else:
        is_whole = bool(tags or target.get("target"))
    if not is_whole:
        return False
    if "dockerfile-inline" in target or not is_path(target["context"]):
        return True
    return bool(files.read([dockerfile_of(target)]))
