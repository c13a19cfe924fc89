"""A dict that can be continued without being copied or changed. It knows nothing of what it holds."""

from collections.abc import Container, Iterable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Layered(Generic[K, V]):
    """A chain of 10,000 stages that each copied their parent's tables would take quadratic time.

    So a child writes to a dict of its own, on top of its parent's. Layers of like size are merged into new ones, as
    the digits of a binary counter carry, which keeps them few. A parent must be finished before it has a child.
    """

    __slots__ = ("_for_children", "_inherited", "_own")

    def __init__(self, items: Mapping[K, V] | Iterable[tuple[K, V]] = ()) -> None:
        self._own: dict[K, V] = dict(items)
        # The newest comes first.
        self._inherited: tuple[dict[K, V], ...] = ()
        self._for_children: tuple[dict[K, V], ...] | None = None

    def child(self) -> "Layered[K, V]":
        if self._for_children is None:
            layers = (self._own, *self._inherited) if self._own else self._inherited
            while len(layers) > 1 and 2 * len(layers[0]) >= len(layers[1]):
                layers = (layers[1] | layers[0], *layers[2:])
            self._for_children = layers
        child: Layered[K, V] = Layered()
        child._inherited = self._for_children
        return child

    def __setitem__(self, key: K, value: V) -> None:
        self._own[key] = value

    def __contains__(self, key: K) -> bool:
        return key in self._own or any(key in layer for layer in self._inherited)

    def get(self, key: K) -> V | None:
        if key in self._own:
            return self._own[key]
        for layer in self._inherited:
            if key in layer:
                return layer[key]
        return None

    def size_bound(self) -> int:
        """At least the number of keys, without going through them."""
        return len(self._own) + sum(map(len, self._inherited))

    def to_dict(self) -> dict[K, V]:
        """A key that was set twice keeps its first place."""
        merged: dict[K, V] = {}
        for layer in reversed(self._inherited):
            merged |= layer
        return merged | self._own

    def without(self, keys: Container[K]) -> "Layered[K, V]":
        return Layered((key, value) for key, value in self.to_dict().items() if key not in keys)
