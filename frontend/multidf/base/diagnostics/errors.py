"""The one exception that stands for bad input, or for a refusal by the daemon."""

from collections.abc import Iterable
from typing import Self

from multidf.base.diagnostics.places import Place
from multidf.base.diagnostics.redact import redact

UNKNOWN, UNIMPLEMENTED = 2, 12
_LONGEST_MESSAGE = 32_000


class BuildError(Exception):
    """Code that knows no place raises it bare; the first caller that knows one adds it with `at`."""

    def __init__(
        self, message: str, *places: Place, code: int = UNKNOWN, details: Iterable[tuple[str, bytes]] = ()
    ) -> None:
        super().__init__(message)
        self.message = message
        self.places = places
        self.code = code
        # Typed gRPC details, as (type URL, JSON).
        self.details = tuple(details)

    def at(self, place: Place | None) -> Self:
        if not place or self.places:
            return self
        return self._with(self.message, (place,))

    def within(self, prefix: str, suffix: str = "") -> Self:
        message = f"{prefix}: {self.message}{suffix}" if prefix else self.message + suffix
        return self._with(message, self.places)

    def moved_to(self, places: Iterable[Place]) -> Self:
        return self._with(self.message, tuple(places))

    def _with(self, message: str, places: tuple[Place, ...]) -> Self:
        """A copy, which keeps the fields of a subclass too."""
        changed = type(self)(message)
        vars(changed).update(vars(self), message=message, places=places)
        return changed

    @property
    def summary(self) -> str:
        """The message as it may be shown: without credentials, and of a length that can be read."""
        return shorten(redact(self.message), _LONGEST_MESSAGE)

    def __str__(self) -> str:
        return self.places[0].says(self.summary) if self.places else self.summary


class SourceError(BuildError):
    """An error that no line is to blame for, with the file or folder that was being opened."""

    path = "."

    @classmethod
    def of(cls, error: BuildError, path: str) -> BuildError:
        if error.places or isinstance(error, SourceError):
            return error
        blamed = cls(error.message, code=error.code, details=error.details)
        blamed.path = path
        return blamed


def shorten(text: str, length: int) -> str:
    """Cut out the middle: the end of a message often holds its cause."""
    return text if len(text) <= length else f"{text[: length * 3 // 4]} ... {text[-(length // 4) :]}"


def printable(text: str) -> str:
    """Replace each byte that was not UTF-8 in the file with U+FFFD, as Go does."""
    return text if text.isascii() else text.translate(_STRAY_BYTES)


def shown_path(path: str) -> str:
    """A file's name as it is safe to show: no line break or escape sequence in it reaches a terminal."""
    return path if path.isprintable() else printable(path).translate(_CONTROLS)


def shown_text(text: str) -> str:
    """The same for a message or an excerpt, which may have lines and tabs."""
    return printable(text).replace("\r\n", "\n").translate(_CONTROLS | {ord("\n"): "\n", ord("\t"): "\t"})


_STRAY_BYTES = dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
