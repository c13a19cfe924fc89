"""The variables that a stage's instructions and processes see. It does not work their values out.

Their order is part of a RUN's cache key. Stock starts every stage by setting its config's variables again, and a name
that is set again moves to the end. So a process gets the inherited ARGs, then the config, then this stage's own.
"""

from multidf.base.oci.environment import Environment
from multidf.base.oci.layered import Layered
from multidf.compiler.facts.needs import Origin

# A value, between its rank in the order in which values were set and its origin.
_Ranked = tuple[int, str, Origin]


class Variables:
    def __init__(self, config: Environment, parent: "Variables | None", origins: Layered[str, Origin] | None) -> None:
        """`config` is the one that the stage starts from, which is never changed. `origins` are those of its values."""
        self.config_origins: Layered[str, Origin] = origins.child() if origins else Layered()
        self._own_origins: dict[str, Origin] = {}
        self._config = config
        self._arguments: Layered[str, _Ranked] = parent._arguments.child() if parent else Layered()
        self._count: int = parent._count if parent else 0
        self._own: dict[str, str] = {}
        # The process's whole environment as `name=value`, kept up to date once a RUN has asked for it.
        self._entries: dict[str, str] | None = None

    def get(self, name: str) -> str | None:
        if name in self._own:
            return self._own[name]
        value = self._config.get(name)
        if value is None and (ranked := self._arguments.get(name)):
            return ranked[1]
        return value

    def origin(self, name: str) -> Origin:
        if name in self._own:
            return self._own_origins[name]
        if self._config.get(name) is None and (ranked := self._arguments.get(name)):
            return ranked[2]
        return self.config_origins.get(name) or Origin.NONE

    def set_in_config(self, name: str, value: str, origin: Origin) -> None:
        self._set(name, value, origin)
        self.config_origins[name] = origin

    def _set(self, name: str, value: str, origin: Origin) -> None:
        self._own_origins[name] = origin
        self._own.pop(name, None)
        self._own[name] = value
        if self._entries is not None:
            self._entries.pop(name, None)
            self._entries[name] = f"{name}={value}"

    def set_argument(self, name: str, value: str, origin: Origin) -> None:
        """Unlike an ENV, it reaches a child stage without being in the config."""
        self._set(name, value, origin)
        self._count += 1
        self._arguments[name] = self._count, value, origin

    def unset(self, names: frozenset[str]) -> None:
        self._config = self._config.without(names)
        self._arguments = self._arguments.without(names)
        self._own = {name: value for name, value in self._own.items() if name not in names}
        self._entries = None

    def size_bound(self) -> int:
        return len(self._own) + self._config.size_bound() + self._arguments.size_bound()

    def entries(self) -> dict[str, str]:
        """`name=value` by name, in a process's order."""
        if self._entries is None:
            arguments = sorted(self._arguments.to_dict().items(), key=lambda item: item[1])
            settings = [(name, value) for name, (_, value, _) in arguments]
            settings += (entry.partition("=")[::2] for entry in self._config.entries())
            self._entries = {}
            for name, value in (*settings, *self._own.items()):
                self._entries.pop(name, None)
                self._entries[name] = f"{name}={value}"
        return self._entries
