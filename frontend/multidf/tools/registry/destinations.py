"""Asks the repositories that we push to. Some registries answer 401 or 403 there for what does not exist."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from multidf.base.oci import reference
from multidf.tools.registry.client import Registry, RegistryError
from multidf.tools.registry.manifests import Manifest

T = TypeVar("T")


class Destinations:
    """A denial counts as "missing" only for a user who may push, and only if the list of tags agrees."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._may_push = cache(registry.may_push)
        self._listed: dict[str, frozenset[str]] = {}

    def tags(self, repository: str) -> frozenset[str]:
        try:
            self._listed[repository] = frozenset(self.registry.tags(repository))
        except RegistryError as error:
            if not (error.is_denied and self._may_push(repository)):
                raise
            self._listed[repository] = frozenset()
        return self._listed[repository]

    def digest(self, name: str) -> str | None:
        found = self._unless_missing(self.registry.describe, name)
        return None if found is None else str(found["digest"])

    def denies(self, name: str) -> bool:
        """Whether it answers 403 for this missing tag. The builder takes that for a refusal to push the tag."""
        try:
            self.registry.describe(name)
        except RegistryError as error:
            return error.status == 403
        return False

    def manifest(self, name: str) -> Manifest | None:
        return self._unless_missing(self.registry.manifest, name)

    def has_blob(self, repository: str, digest: str) -> bool:
        return bool(
            self._unless_missing(lambda _: self.registry.has_blob(repository, digest), f"{repository}@{digest}")
        )

    def _unless_missing(self, ask: Callable[[str], T], name: str) -> T | None:
        try:
            return ask(name)
        except RegistryError as error:
            parsed = reference.parse(name).with_default_tag()
            if not error.is_denied or not self._may_push(parsed.name):
                raise
            listed = self._listed[parsed.name] if parsed.name in self._listed else self.tags(parsed.name)
            # A 401 stands for a missing repository, and a 403 also for a missing tag.
            if parsed.tag in listed or (listed and error.status == 401):
                raise
            return None
