"""One bake run that builds images and pushes each under its fingerprint tag. No declared tag moves here."""

import json
import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.facts.needs import Goal
from multidf.compiler.link.targets import Selected
from multidf.tools import buildx
from multidf.tools.bakereader.targets import Target
from multidf.tools.bakewriter.document import BakeFile, TargetNames
from multidf.tools.bakewriter.targets import Targets
from multidf.tools.bakewriter.wiring import Frontend, Published
from multidf.tools.hashing import Hashed
from multidf.tools.pulls import Pulls

_POLICY = "EXPERIMENTAL_BUILDKIT_SOURCE_POLICY"
_BARRIER = "multi-df-barrier"


class Extras(NamedTuple):
    """What goes on a build, and stays out of the fingerprint."""

    labels: Mapping[str, str] = {}
    annotations: Sequence[str] = ()
    bake_arguments: Sequence[str] = ()


class Builder:
    def __init__(self, hashed: Hashed, pulls: Pulls, extras: Extras, builder: str) -> None:
        self._hashed = hashed
        self._project = hashed.graph.project
        self._pulls, self._builder = pulls, builder
        self._extras = extras

    def build(
        self, pushed: Mapping[str, Sequence[str]], published: Mapping[str, Published], uncached: Collection[str]
    ) -> None:
        """`pushed` has the names under which to push each image, and `published` the references of those to pull."""
        targets = Targets(
            self._hashed.graph, list(map(self._project.as_target, pushed)), Frontend.STOCK_IF_POSSIBLE, published
        )
        file = targets.file()
        written: dict[str, Any] = {name: {**target, "tags": []} for name, target in file.targets.items()}
        for name, tags in zip(file.group, pushed.values(), strict=True):
            written[name] = self._pushing(written[name], tags)
        for variant, name in targets.names.items():
            written[name] |= self._pinned_platform(variant.selected.image, written[name])
            if variant.selected.image in uncached:
                written[name]["no-cache"] = True
        if uncached:
            written[_BARRIER] = _barrier(written)
        if self._bake(BakeFile(self._idle_targets() | written, [*file.group, *written.keys() & {_BARRIER}])):
            raise BuildError(f"the build failed, so no tag was moved{self._missing_frontend(targets, written)}")

    def _idle_targets(self) -> dict[str, Target]:
        """Bake refuses a `--set` for a target that it does not know, so every image needs one."""
        declared = [line.name for line in self._project.compiler.program.images]
        names = TargetNames(declared)
        return {names.new(Selected(each, "")): {} for each in declared}

    def _pushing(self, target: Target, tags: Sequence[str]) -> Target:
        outputs = target.get("output", [])
        to_registry = [each for each in outputs if each.get("type") in ("image", "registry")]
        others = [each for each in outputs if each not in to_registry and each.get("type") != "cacheonly"]
        # The target's own image output keeps its options, such as the compression.
        own = to_registry[0] if to_registry else {}
        options = {key: value for key, value in own.items() if key not in ("name", "push-by-digest")}
        return {**target} | {
            "tags": list(tags),
            "output": [options | {"type": "image", "push": "true"}, *others],
            "labels": {**target.get("labels", {}), **self._extras.labels},
            "annotations": [*target.get("annotations", ()), *self._extras.annotations],
        }

    def _pinned_platform(self, image: str, target: Target) -> Target:
        """The fingerprint is for this machine's platform, and the builder may have another."""
        goal = self._hashed.graph.inputs.get(Goal(image, ("",), None))
        own = self._project.machine(None)
        if target["platforms"] or not goal or not goal.config or goal.config.platform.normalized() != own:
            return {}
        return {"platforms": [str(own)]}

    def _bake(self, file: BakeFile) -> int:
        # Bake would turn this variable into a build-arg that no fingerprint has seen.
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in ("SOURCE_DATE_EPOCH", buildx.RELATIVE_PATHS)
        }
        environment |= self._project.definition.secret_variables
        with tempfile.TemporaryDirectory(prefix="multi-df-") as folder:
            definition, policy = Path(folder, "publish.json"), Path(folder, "policy.json")
            definition.write_text(file.text())
            policy.write_text(json.dumps({"rules": [*_users_rules(), *self._pins()]}))
            words = ["--file", str(definition), *self._extras.bake_arguments]
            return buildx.bake(words, environment | {_POLICY: str(policy)})

    def _pins(self) -> list[dict[str, Any]]:
        """Source policy rules that hold the build to what was hashed. A named context could replace a stage."""
        updates: dict[str, dict[str, Any]] = {
            f"docker-image://{name}": {"identifier": f"docker-image://{name}@{digest}"}
            for name, digest in self._pulls.digests.items()
            if "@" not in name
        }
        updates |= {name: {"attrs": {"git.checksum": commit}} for name, commit in self._hashed.commits.items()}
        return [
            {"action": "CONVERT", "selector": {"identifier": name, "match_type": "EXACT"}, "updates": update}
            for name, update in updates.items()
        ]

    def _starts(self, frontend: str) -> bool:
        try:
            buildx.ask_frontend(frontend, self._builder, "--call=targets")
        except BuildError:
            return False
        return True

    def _missing_frontend(self, targets: Targets, written: Mapping[str, Target]) -> str:
        """Explains a failure whose likely cause is that our own image is not published."""
        starts = cache(self._starts)
        for variant, reason in targets.needing_ours().items():
            arguments = written[targets.names[variant]]["args"]
            frontend = arguments.get("BUILDKIT_SYNTAX") or self._project.frontend
            if starts(frontend):
                continue
            return (
                f".\n{variant.selected.image} needs the multi-df frontend, since stock cannot build it: {reason}\n"
                f"The builder cannot start the frontend's image {frontend}. Publish it from a checkout of multi-df, "
                "with `docker buildx build --tag REGISTRY/multi-df --push .`, and name it in the `# syntax=` line or "
                "with --build-arg BUILDKIT_SYNTAX=REGISTRY/multi-df"
            )
        return ""


def _barrier(targets: Mapping[str, Target]) -> Target:
    """A target that builds nothing, but is wired to all the others.

    Bake starts no target before its users are compiled, so with this one they all start together. Otherwise, up to
    buildx 0.36, one could finish an uncached base before another began, and each would get a base of its own.
    """
    wires = {f"wait-{number}": f"target:{name}" for number, name in enumerate(targets)}
    return {"dockerfile-inline": "FROM scratch", "contexts": wires, "output": [{"type": "cacheonly"}]}


def _users_rules() -> list[Any]:
    if not (path := os.environ.get(_POLICY)):
        return []
    try:
        return list(json.loads(Path(path).read_bytes()).get("rules", ()))
    except (ValueError, AttributeError):
        raise BuildError(f"{path}, which {_POLICY} names, is not a source policy in JSON") from None
