"""Asks bake or compose for JSON, and says what is needed if the program is missing or too old."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.tools import buildx


class Plugin(NamedTuple):
    words: tuple[str, ...]
    # A flag that we rely on, and the first release that has it.
    flag: str
    release: str

    def require(self) -> None:
        """Raises if the program cannot do what we ask of it."""
        needed = f"{self.release} or later is needed to read bake and compose files"
        try:
            usage = buildx.output([*self.words, "--help"]).decode(errors="replace")
        except BuildError as error:
            raise BuildError(f"{error.message}\n{needed}") from None
        if self.flag not in usage.split():
            raise BuildError(f"`docker {' '.join(self.words)}` is missing or has no {self.flag}: {needed}")

    def document(self, words: Sequence[str], folder: str, environment: Mapping[str, str]) -> Any:
        """What `docker WORDS` prints, or None if it prints nothing."""
        printed = buildx.output(words, folder=folder, environment=environment)
        try:
            return json.loads(printed) if printed.strip() else None
        except ValueError:
            raise BuildError(f"`docker {' '.join(self.words)}` did not print JSON") from None

    def explained(self, error: BuildError) -> BuildError:
        """Adds what is needed to a failure, if the cause is the program and not the file."""
        try:
            self.require()
        except BuildError:
            return error.within("", f"\n{self.release} or later is needed to read this file")
        return error


BAKE = Plugin(("buildx", "bake"), "--list", "Docker with buildx 0.23")
COMPOSE = Plugin(("compose", "build"), "--print", "Docker with compose 2.35")
