"""What the compiler must be told from outside. It asks by raising `Missing`; the driver fetches and asks again."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import NamedTuple, TypeVar

from multidf.diagnostics.errors import BuildError
from multidf.gocompat.units import Instant
from multidf.oci.platform import Platform
from multidf.request.contexts import MAIN

T = TypeVar("T")


class ImageNeed(NamedTuple):
    reference: str
    platform: Platform | None
    log_name: str
    # The client's OCI layout that holds it, if it is not in a registry.
    store: str = ""


class IgnoreNeed(NamedTuple):
    local: str = MAIN
    context_key: str = ""


class TimeNeed(NamedTuple):
    identifier: str
    attributes: tuple[tuple[str, str], ...]
    log_name: str


Need = ImageNeed | IgnoreNeed | TimeNeed


class ImageFact(NamedTuple):
    # With its scheme. A source policy may have changed it, even to something that is no image.
    identifier: str
    digest: str
    config: bytes | None


class Missing(Exception):
    def __init__(self, needs: Iterable[Need]) -> None:
        self.needs = list(dict.fromkeys(needs))


def all_of(steps: Iterable[Callable[[], T]]) -> list[T]:
    """Run every step, so that what they lack is asked for in one batch."""
    results, needs = [], []
    for step in steps:
        try:
            results.append(step())
        except Missing as missing:
            needs += missing.needs
    if needs:
        raise Missing(needs)
    return results


class Facts:
    def __init__(self, inputs: Mapping[str, bytes] | None = None, caps: frozenset[str] | None = None) -> None:
        # The client's frontend inputs, serialised.
        self.inputs = inputs or {}
        # None when there is no daemon to ask.
        self.caps = caps
        self.context_is_archive = False
        self.images: dict[ImageNeed, ImageFact | BuildError] = {}
        self.ignore_rules: dict[IgnoreNeed, tuple[str, ...] | BuildError] = {}
        self.times: dict[TimeNeed, Instant | BuildError | None] = {}
        # Whether images and named contexts' rules are left unknown instead of asked for.
        self.blind = False
        # Whether an image that could not be resolved is unknown instead of an error.
        self.lenient = False

    def blindfolded(self) -> "Facts":
        blind = copy(self)
        blind.blind = True
        return blind

    def image(self, need: ImageNeed) -> ImageFact | None:
        if self.blind or (self.lenient and isinstance(self.images.get(need), BuildError)):
            return None
        return _known(self.images, need)

    def rules(self, need: IgnoreNeed) -> tuple[str, ...]:
        return () if self.blind and need.context_key else _known(self.ignore_rules, need)

    def time(self, need: TimeNeed) -> Instant | None:
        return None if self.blind and need not in self.times else _known(self.times, need)

    def supports(self, cap: str) -> bool:
        return self.caps is None or cap in self.caps


N = TypeVar("N", ImageNeed, IgnoreNeed, TimeNeed)


def _known(table: Mapping[N, T | BuildError], need: N) -> T:
    if need not in table:
        raise Missing([need])
    fact = table[need]
    if isinstance(fact, BuildError):
        raise fact.within("")
    return fact
