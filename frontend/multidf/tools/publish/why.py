"""The hashes of an image's inputs, which its record keeps, and the comparison that tells why it is built again.

Nothing here decides anything: a wrong or missing hash can only give a vaguer reason. docs/records.md has the format.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from multidf.base.files.tree import Kind
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs.fingerprint import canonical, digest
from multidf.compiler.inputs.record import DeclaredImage, GoalInputs, StageInputs
from multidf.tools.fingerprints.hashing import Hashed
from multidf.tools.fingerprints.stamps import annotation_name

# With more files than this, folders stand for the files in them.
_MOST_FILES = 2000
_MOST_REASONS = 3
_DEEPEST = 64
_LIKE_A_STAMP = re.compile(r"(?i)sha|commit|rev|date|time|created|epoch|build.?(id|num)|vcs")
# What a umask of 022 takes away, and one of 077.
_UMASK_BITS = 0o066


class _Input(NamedTuple):
    value: object
    # What to say if it differs from the record, or is not in it.
    changed: str
    added: str = ""
    # The name that --stamp would need, if the input is likely to be one.
    stamp: str = ""


class Inputs:
    """Those of one image. `members` are the image and the targets that are parts of it."""

    def __init__(self, hashed: Hashed, members: Sequence[str], used: Mapping[str, str | None]) -> None:
        self._hashed = hashed
        self._goals = {goal: hashed.graph.inputs[goal] for goal in hashed.prints if goal.image in members}
        self._others = {f"image {name}": _Input(value, f"{name} changed") for name, value in used.items()}
        self._others["platforms"] = _Input(
            sorted(map(str, hashed.images[members[0]].by_platform)), "its platforms changed"
        )
        # The same input may have a value for each platform and each part.
        for goal, each in self._goals.items():
            for key, new in self._of_goal(goal, each):
                earlier = self._others.get(key)
                self._others[key] = (
                    new
                    if not earlier or earlier.value == new.value
                    else earlier._replace(value=[earlier.value, new.value])
                )
        self._files = dict(sorted(self._read_files()))

    def _of_goal(self, goal: Goal, inputs: GoalInputs) -> Iterator[tuple[str, _Input]]:
        spec, options = inputs.image, self._hashed.graph.project.compiler.options
        assert spec
        for name, version in self._hashed.prints[goal].fetched.items():
            # A reference or a URL may hold a build-arg's value, so the record has only its hash.
            shown = name.removeprefix("docker.io/").removeprefix("library/")
            yield (
                f"source {digest(name)[:12]}",
                _Input(version, f"{shown} {'changed' if '://' in name else 'moved'}", f"{shown} is new"),
            )
        variables = {name: value for stage in inputs.stages.values() for name, value in _variables(stage)}
        if inputs.epoch and inputs.epoch.instant:
            variables["SOURCE_DATE_EPOCH"] = str(inputs.epoch.instant.seconds)
        for name, value in variables.items():
            kind = "build-arg" if name in spec.build_args or name in options.build_args else "ARG"
            if value is not None and (kind != "ARG" or not name.startswith(("TARGET", "BUILD"))):
                stamp = name if kind != "ARG" and _LIKE_A_STAMP.search(name) else ""
                yield f"build-arg {name}", _Input(value, f"{kind} {name} changed", stamp=stamp)
        settings = dict(self._hashed.settings[goal])
        annotations = {annotation_name(each): each for each in settings.pop("annotations", ())}
        for kind, values in (("label", spec.labels), ("annotation", annotations)):
            for name, value in values.items():
                stamp = "" if "version" in name.lower() else name
                yield f"{kind} {name}", _Input(value, f"{kind} {name} changed", f"{kind} {name} is new", stamp)
        yield from ((f"setting {key}", _Input(value, f"setting {key} changed")) for key, value in settings.items())
        yield f"target {spec.name}", _Input(spec.target, "setting target changed")
        yield from _instructions(inputs)

    def _read_files(self) -> Iterator[tuple[str, tuple[str, int]]]:
        """The path, content and mode of each file. A folder's path ends in a slash."""
        files = self._hashed.files
        for folder, wanted in dict.fromkeys(
            each for goal in self._goals for each in self._hashed.prints[goal].listings
        ):
            disk = files.disks[folder.local]
            for _, entry in files.seen(folder, wanted):
                content = disk.sha256(entry.path) if entry.kind is Kind.FILE else entry.link
                yield disk.shown(entry.path) + "/" * (entry.kind is Kind.FOLDER), (content, entry.mode)

    def _grouped(self, depth: int) -> dict[str, str]:
        """For each path cut to that depth, a hash of the contents, one of the modes, and one that no umask changes."""
        groups: dict[str, list[tuple[str, str, int]]] = {}
        for path, (content, mode) in self._files.items():
            names = path.split("/")
            groups.setdefault(path if len(names) <= depth else "/".join([*names[:depth], ""]), []).append(
                (path, content, mode)
            )
        return {
            path: " ".join(
                digest(values)[:length]
                for values, length in (
                    ([each[:2] for each in members], 12),
                    ([mode for _, _, mode in members], 6),
                    ([mode & ~_UMASK_BITS & ~0o011 for _, _, mode in members], 6),
                )
            )
            for path, members in groups.items()
        }

    def _hashes(self, salt: str) -> dict[str, str]:
        return {key: digest([salt, key, each.value])[:12] for key, each in self._others.items()}

    def stored(self, salt: str) -> bytes:
        """The salt keeps equal values from having equal hashes in all records."""
        depth = max((path.count("/") + 1 for path in self._files), default=1)
        while depth > 1 and len({tuple(path.split("/")[:depth]) for path in self._files}) > _MOST_FILES:
            depth -= 1
        depth = _DEEPEST if len(self._files) <= _MOST_FILES else depth
        return canonical(
            {"salt": salt, "depth": depth, "files": self._grouped(depth), "others": self._hashes(salt)}
        ).encode()

    def differences(self, stored: bytes, built: Sequence[str]) -> str:
        """What differs from a record, in a few words. `built` are used images of which more will be said."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            old = json.loads(stored)
            files, hint = _changed_files(old["files"], self._grouped(old["depth"]))
            hashes, before = self._hashes(old["salt"]), old["others"]
            keys = [key for key in hashes if before.get(key) != hashes[key] and key.removeprefix("image ") not in built]
            if any(key.startswith("line ") for key in keys):
                keys = [key for key in keys if not key.startswith("dockerfile ")]
            said = [
                self._others[key].changed if key in before else self._others[key].added or self._others[key].changed
                for key in keys
            ]
            gone = [f"{key} is gone" for key in before if key not in hashes and key.split()[0] in _NAMED]
            reasons = list(dict.fromkeys([*said, *gone, *files]))
            stamps = [self._others[key].stamp for key in keys if key in before]
            if not files and any(stamps):
                hint = "to leave it out, pass " + " ".join(f"--stamp {name}" for name in filter(None, stamps))
            more = f" and {len(reasons) - _MOST_REASONS} more" if len(reasons) > _MOST_REASONS else ""
            return "; ".join(reasons[:_MOST_REASONS]) + more + (f" ({hint})" if hint else "")
        return ""


# The kinds of input whose keys can be shown.
_NAMED = ("build-arg", "label", "annotation", "setting")


def _variables(stage: StageInputs) -> Iterator[tuple[str, str | None]]:
    """One that only spells the name of a declared image is no input: that image is."""
    is_on_declared = stage.base and isinstance(stage.base.used, DeclaredImage)
    texts = [step.text for step in stage.steps if step.place != stage.place]
    for name, value in stage.variables.items():
        if not (is_on_declared and name in stage.from_variables) or any(name in text for text in texts):
            yield name, value


def _instructions(goal: GoalInputs) -> Iterator[tuple[str, _Input]]:
    """Each by its text, so that a line which only moves is no change. The file's entry has their order."""
    order: dict[str, list[str]] = {}
    lines = {}
    for stage in goal.stages.values():
        for place in (stage.place, *(step.place for step in stage.steps)):
            source = place.source
            if source not in lines:
                lines[source] = source.data.decode(errors="replace").splitlines()
            text = digest([line.strip() for line in lines[source][place.first - 1 : place.last]])[:12]
            order.setdefault(source.path, []).append(text)
            yield f"line {text}", _Input(None, f"{place} changed")
    yield from ((f"dockerfile {path}", _Input(texts, f"{path} changed")) for path, texts in order.items())


def _changed_files(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[list[str], str]:
    """The reasons, and the cure if there is a likely one."""
    paths = sorted(
        (path for path in {*old, *new} if old.get(path) != new.get(path)), key=lambda path: path.endswith("/")
    )
    folders = [found[0] for path in paths if (found := re.match(r"(.*/)?\.git(?=/|$)", path))]
    reasons = [f"{folder} changed" for folder in folders]
    umasks = 0
    for path in (path for path in paths if not re.match(r"(.*/)?\.git(/|$)", path)):
        if path not in old or path not in new:
            reasons.append(f"{path} is {'new' if path in new else 'gone'}")
        elif old[path].split()[0] != new[path].split()[0]:
            reasons.append(f"{path} changed")
        else:
            reasons.append(f"the mode of {path} changed")
            umasks += old[path].split()[2] == new[path].split()[2]
    if folders:
        return reasons, "to leave it out, add .git to .dockerignore"
    return reasons, "check the files out with one umask, such as 022" if paths and umasks == len(paths) else ""
