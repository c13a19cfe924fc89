"""Has compose turn its files into bake targets. Bake can read them too, but gives other paths, tags and platforms."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from multidf.base.diagnostics.errors import BuildError
from multidf.tools import buildx
from multidf.tools.bakereader.plugins import BAKE, COMPOSE
from multidf.tools.bakereader.targets import DEFAULT_GROUP, Definition, Target

# Releases of compose escape `$` in different ways. What becomes of this build-arg shows which way applies.
_PROBE, _PROBE_VALUE = "MULTIDF_PROBE", "$ ${"
# These tell of the checkout's folder and of compose's release, and would change the image from machine to machine.
_OWN_LABELS = ("com.docker.compose.project", "com.docker.compose.service", "com.docker.compose.version")


def read(files: Sequence[str], folder: str, environment: Mapping[str, str], real: Callable[[str], str]) -> Definition:
    """Every service that is built. `real` turns a path in a copy of the files into the path that it stands for."""
    # Without buildx, or with BuildKit turned off, compose 5 ignores --print and builds.
    BAKE.require()
    environment = {**environment, "DOCKER_BUILDKIT": "1"}

    def compose(*words: str) -> list[str]:
        return ["compose", *(f"--file={path}" for path in files), *words]

    def printed(*flags: str, variables: Iterable[str] = ()) -> dict[str, Any]:
        arguments = (f"--build-arg={each}" for each in (f"{_PROBE}={_PROBE_VALUE}", *variables))
        return COMPOSE.document(compose(*flags, "build", "--print", "--push", *arguments), folder, environment) or {}

    every: dict[str, Any] = {}
    # Profiles may exclude each other. The services of the enabled ones are then all that can be had.
    with suppress(buildx.Failed):
        every = printed("--profile=*").get("target", {})
    try:
        if every:
            # Compose refuses to print a service that uses one whose profile is not enabled, and bake builds it.
            words = compose("config", "--services", "--no-consistency")
            enabled = buildx.output(words, folder=folder, environment=environment).decode().replace(".", "_").split()
            targets, default = every, [name for name in every if name in enabled]
        else:
            targets = printed().get("target", {})
            default = list(targets)
    except buildx.Failed as error:
        raise COMPOSE.explained(BuildError(f"`docker compose build --print` failed: {error.said}")) from None
    services = {name: _made_up_tag(target) for name, target in targets.items()}
    plain = {name: _plain(_each_text(target, real)) for name, target in targets.items()}

    # Compose hands bake the variable of a secret from `.env` too. A build-arg without a value makes it show the value.
    secrets = (secret for target in plain.values() for secret in target.get("secret", ()))
    unset = {secret.rpartition(",env=")[2] for secret in secrets if ",env=" in secret} - environment.keys()
    values = {}
    if unset:
        with suppress(buildx.Failed):
            shown = map(_plain, printed("--profile=*", variables=unset)["target"].values())
            values = {name: value for target in shown for name, value in target["args"].items() if name in unset}
    return Definition(plain, {DEFAULT_GROUP: sorted(default)}, services=services, secret_variables=values)


def _made_up_tag(target: Target) -> str:
    """Compose would push a service only if it has an `image`. That name, or the one that it makes up, comes last."""
    is_pushed = any("type=registry" in each or "push=true" in each for each in target.get("output", ()))
    return "" if is_pushed or not target.get("tags") else str(target["tags"][-1])


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _plain(target: dict[str, Any]) -> Target:
    """The target without compose's escapes, and without what compose adds for its own use."""
    if target.get("args", {}).get(_PROBE, "").startswith("$$"):
        target = json.loads(json.dumps(target).replace("$$", "$"))
    args = target.get("args", {})
    if args.pop(_PROBE, _PROBE_VALUE) != _PROBE_VALUE:
        target["args"] = {name: value.replace("$${", "${") for name, value in args.items()}
    if "dockerfile-inline" in target:
        target["dockerfile-inline"] = target["dockerfile-inline"].replace("$${", "${")
    for label in _OWN_LABELS:
        target.get("labels", {}).pop(label, None)
    # A service has no output of its own. This one only loads the image into the local engine.
    target.pop("output", None)
    target["ssh"] = [key.removesuffix("=") for key in target.get("ssh", ())]
    # Compose collects these from maps, in an order that changes from run to run.
    for key in ("ulimits", "ssh"):
        target.get(key, []).sort()
    return target
