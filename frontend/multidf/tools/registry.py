"""Asks registries, and sets tags, through `docker buildx imagetools`. So the credentials are Docker's own."""

import base64
import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci import platform as platforms
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import ImageFact, ImageNeed, Need
from multidf.compiler.views import lookup
from multidf.tools import buildx

T = TypeVar("T")
R = TypeVar("R")

_SIDE_BY_SIDE = 8
_SECONDS_TO_ANSWER = 60
_SECONDS_BETWEEN_TRIES = (0.5, 1.5, 4)
# imagetools exits with 1 whatever went wrong, so only its words tell these cases apart.
_PASSING = re.compile(r"(?i): (429|50[0234])\b|too ?many ?requests|connection reset|: EOF")
_REFUSED = re.compile(r"(?i): 40[13]\b|access denied|unauthorized|authorization failed|no basic auth")
# A platform runs images of these architectures too, if there is none of its own.
_ALSO_RUNS = {"amd64": "386", "arm64": "arm"}


class RegistryError(BuildError):
    """A registry did not say whether it has something. That never counts as "it has not"."""


class Published(NamedTuple):
    digest: str
    # The digests of the uncompressed layers.
    layers: Mapping[Platform, Sequence[str]]


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> dict[T, R]:
    """The first failure is raised, and work that has not started by then is dropped."""
    unique = list(dict.fromkeys(items))
    pool = ThreadPoolExecutor(_SIDE_BY_SIDE)
    try:
        return dict(zip(unique, pool.map(work, unique), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


class Registry:
    """`builder` names the buildx builder whose registry settings apply, if that is not the current one."""

    def __init__(self, builder: str = "") -> None:
        self._flags = ["--builder", builder] if builder else []
        # The digest that each pulled reference had when it was looked up.
        self.pinned: dict[str, str] = {}
        self._documents: dict[str, bytes | None] = {}

    def digest(self, name: str) -> str | None:
        """None if there is no such tag."""
        data = self._inspect(name, "--raw")
        return None if data is None else _digest(data)

    def published(self, name: str) -> Published | None:
        """None if there is no such tag."""
        data = self._inspect(name, "--format", "{{json .}}")
        if data is None:
            return None
        document = _json(data, name)
        image = document.get("image") or {}
        configs = [image] if "rootfs" in image else image.values()
        layers = {_platform(config): config["rootfs"].get("diff_ids") or [] for config in configs}
        return Published(document["manifest"]["digest"], layers)

    def set_tags(self, source: str, tags: Sequence[str]) -> None:
        """The tags get the digest of `source`. Within one repository, no layer moves."""
        words = ["create", "--prefer-index=false", *(f"--tag={tag}" for tag in tags), source]
        self._run(words, tags[0], "set the tag", seconds=None)

    def pulled(self, frontend: str, needs: Sequence[Need]) -> Iterable[tuple[Need, object]]:
        """Answers the compiler's needs for images. `frontend` is the image of our frontend, if one is known."""
        images = [need for need in needs if isinstance(need, ImageNeed)]
        answers: dict[Need, object] = {}
        for need in filter(lambda need: need.store, images):
            answers[need] = BuildError("only the client can read an OCI layout")
        in_registries = [need for need in images if not need.store]
        try:
            answers |= self._pulled_directly(in_registries)
        except RegistryError as error:
            if not frontend:
                raise
            try:
                answers |= self._pulled_by_builder(frontend, in_registries)
            except (BuildError, ValueError, KeyError):
                raise error from None
        return answers.items()

    def builder_starts(self, frontend: str) -> bool:
        """Only the builder can tell, since it may have a mirror or a local image that this machine cannot see."""
        try:
            self._ask_frontend(frontend, "--call=targets")
        except BuildError:
            return False
        return True

    def _ask_frontend(self, frontend: str, *flags: str) -> bytes:
        words = ["buildx", "build", *self._flags, f"--build-arg=BUILDKIT_SYNTAX={frontend}", *flags, "-"]
        return buildx.output(words, stdin=b"FROM scratch\n")

    def _pulled_directly(self, needs: Sequence[ImageNeed]) -> Iterator[tuple[Need, object]]:
        """Fetches the indexes, then the manifests, then the configs. Each is fetched once, whatever the platforms."""
        wanted = {need: need.reference for need in needs}
        while wanted:
            missing = (name for name in wanted.values() if name not in self._documents)
            self._documents |= side_by_side(lambda name: self._inspect(name, "--raw"), missing)
            found = {need: self._next_document(need, name) for need, name in wanted.items()}
            wanted = {need: name for need, name in found.items() if isinstance(name, str)}
            yield from ((need, answer) for need, answer in found.items() if need not in wanted)

    def _pulled_by_builder(self, frontend: str, needs: Sequence[ImageNeed]) -> Iterator[tuple[Need, object]]:
        """The builder may have a mirror or a network that this machine lacks."""
        asked = {}
        for need in needs:
            is_pinned = need.reference in self.pinned and "@" not in need.reference
            name = f"{need.reference}@{self.pinned[need.reference]}" if is_pinned else need.reference
            asked[need] = f"{name},{need.platform or platforms.host()}"
        argument = f"--build-arg={lookup.ARGUMENT}={' '.join(asked.values())}"
        reply = json.loads(self._ask_frontend(frontend, "--pull", "--call=lookup,format=json", argument))
        for need, word in asked.items():
            digest = self.pinned.setdefault(need.reference, reply[word]["digest"])
            yield need, ImageFact(f"docker-image://{need.reference}", digest, base64.b64decode(reply[word]["config"]))

    def _next_document(self, need: ImageNeed, name: str) -> str | ImageFact | BuildError:
        data = self._documents[name]
        if data is None:
            return BuildError(f"{name}: not found")
        parsed = reference.parse(need.reference)
        self.pinned.setdefault(need.reference, parsed.digest or _digest(data))
        document = _json(data, name)
        if "manifests" in document:
            manifest = _best_match(document["manifests"], need.platform)
            if manifest is None:
                return BuildError(f"{need.reference}: no match for platform {need.platform} in manifest: not found")
            return f"{parsed.name}@{manifest['digest']}"
        if "layers" in document and "rootfs" not in document:
            return f"{parsed.name}@{document['config']['digest']}"
        return ImageFact(f"docker-image://{need.reference}", self.pinned[need.reference], data)

    def _inspect(self, name: str, *flags: str) -> bytes | None:
        return self._run(["inspect", *flags, name], name, "look up", seconds=_SECONDS_TO_ANSWER)

    def _run(self, words: Sequence[str], name: str, purpose: str, seconds: int | None) -> bytes | None:
        """None if it looks up a name that the registry does not have."""
        parsed = reference.parse(name).with_default_tag()
        pauses = iter(_SECONDS_BETWEEN_TRIES)
        while True:
            try:
                return buildx.imagetools([*words, *self._flags], seconds)
            except buildx.Failed as failure:
                cause = failure.said.rpartition("ERROR: ")[2]
            except buildx.TimedOut:
                cause = f"no answer within {seconds} seconds"
            if words[0] == "inspect" and cause.endswith(f"{parsed}: not found"):
                return None
            pause = next(pauses, None) if _PASSING.search(cause) else None
            if pause is None:
                problem = f"the registry {parsed.domain} did not let us {purpose} {name}: {cause}"
                raise RegistryError(problem + _advice(parsed.domain, cause))
            time.sleep(pause)


def _advice(domain: str, cause: str) -> str:
    if not _REFUSED.search(cause):
        return ""
    if domain != "docker.io" and "repository does not exist" not in cause:
        return f"\nLog in with `docker login {domain}`, as a user who may pull and push there"
    return (
        "\nDocker Hub, and some other registries, also answer so for a repository that does not exist yet. Log in with "
        "`docker login`. If this is the first push, create the repository, or run publish once with --rebuild NAME"
    )


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _json(data: bytes, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise RegistryError(f"the registry gave no JSON object for {name}") from None


def _platform(fields: Mapping[str, Any]) -> Platform:
    return Platform(fields.get("os", ""), fields.get("architecture", ""), fields.get("variant", "")).normalized()


def _best_match(manifests: Sequence[Mapping[str, Any]], wanted: Platform | None) -> Mapping[str, Any] | None:
    """The manifest that the daemon takes: the platform's own, or else the newest that the platform can run."""
    wanted = (wanted or platforms.host()).normalized()

    def runs(found: Platform) -> bool:
        if found.architecture == wanted.architecture:
            return found.os == wanted.os and found.variant <= wanted.variant
        return found.os == wanted.os and found.architecture == _ALSO_RUNS.get(wanted.architecture)

    def rank(manifest: Mapping[str, Any]) -> tuple[bool, str]:
        found = _platform(manifest["platform"])
        return found.architecture == wanted.architecture, found.variant

    fitting = [each for each in manifests if "platform" in each and runs(_platform(each["platform"]))]
    return max(fitting, key=rank, default=next((each for each in manifests if "platform" not in each), None))
