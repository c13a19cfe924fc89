"""The `Env` list of an image config. It knows nothing of ARGs or of processes."""

from collections.abc import Iterable

from multidf.base.oci.layered import Layered

# A list may repeat a name. Each further entry is then kept under the name and a number.
_Key = str | tuple[str, int]


class Environment:
    __slots__ = ("_entries", "_repeats")

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._entries: Layered[_Key, str] = Layered()
        self._repeats: Layered[str, int] = Layered()
        for entry in entries:
            self._append(entry)

    def child(self) -> "Environment":
        child = Environment.__new__(Environment)
        child._entries = self._entries.child()
        child._repeats = self._repeats.child()
        return child

    def _append(self, entry: str) -> None:
        name = entry.partition("=")[0]
        if name in self._entries:
            number = (self._repeats.get(name) or 0) + 1
            self._repeats[name] = number
            self._entries[name, number] = entry
        else:
            self._entries[name] = entry

    def set(self, name: str, value: str) -> None:
        """As in stock, it replaces the first entry of that name, which keeps its place."""
        if "=" in name:
            self._append(f"{name}={value}")
        else:
            self._entries[name] = f"{name}={value}"

    def get(self, name: str) -> str | None:
        """The value that a process would see: that of the last entry."""
        number = self._repeats.get(name)
        entry = self._entries.get((name, number) if number else name)
        return None if entry is None else entry.partition("=")[2]

    def without(self, names: frozenset[str]) -> "Environment":
        return Environment(entry for entry in self.entries() if entry.partition("=")[0] not in names)

    def size_bound(self) -> int:
        return self._entries.size_bound()

    def entries(self) -> list[str]:
        return list(self._entries.to_dict().values())
