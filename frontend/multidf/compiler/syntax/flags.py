"""The `--flags` of one instruction."""

from collections.abc import Mapping
from typing import Literal

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.suggest import hint

Kind = Literal["switch", "value", "repeated"]


class Flags:
    def __init__(self, written: list[str], known: Mapping[str, Kind]) -> None:
        self._values: dict[str, list[str]] = {}
        for flag in written:
            name, equals, value = flag[2:].partition("=")
            kind = known.get(name)
            if kind is None:
                raise BuildError(f"unknown flag: --{name}{hint(name, known)}")
            if kind != "repeated" and name in self._values:
                raise BuildError(f"duplicate flag specified: --{name}")
            if not value and bool(equals) == (kind == "switch"):
                raise BuildError(f"missing a value on flag: --{name}")
            if kind == "switch" and value.lower() not in ("", "true", "false"):
                raise BuildError(f"expecting boolean value for flag --{name}, not: {value}")
            self._values.setdefault(name, []).append(value)

    def repeated(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def value(self, name: str, default: str = "") -> str:
        return self._values[name][0] if name in self._values else default

    def switch(self, name: str) -> bool | None:
        return self._values[name][0].lower() != "false" if name in self._values else None
