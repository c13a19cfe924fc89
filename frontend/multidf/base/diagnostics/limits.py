"""How much input we take. Each limit is far above real builds; docs/limits.md lists them."""

from multidf.base.diagnostics.errors import BuildError

KIB = 1 << 10
MIB = 1 << 20

TOTAL_BYTES = 512 * MIB
FILE_COUNT = 100_000
LINE_LENGTH = 16 * MIB
EXPANSION_DEPTH = 100
# By how much variables may lengthen one value, and all the values of a build together.
VALUE_GROWTH = 4 * MIB
TOTAL_GROWTH = 256 * MIB
# What the patterns of all `${V#p}`, `${V%p}` and `${V/p/r}` may look at together.
PATTERN_WORK = 256 * MIB
WILDCARD_LENGTH = 16 * KIB
LINKS_IN_A_PATH = 40
ONBUILD_DEPTH = 32
INCLUDE_DEPTH = 32
# A few small files can paste more short lines than memory holds, and still stay under TOTAL_BYTES.
PASTED_INSTRUCTIONS = 2_000_000
DEFINITION_BYTES = 1024 * MIB
# Each RUN holds its own copy of the environment.
REPEATED_BYTES = 512 * MIB
PART_COUNT = 256

# BuildKit's cap on one gRPC message.
MESSAGE_BYTES = 16 * MIB
# The same cap in Docker Engine 26.1 and older.
SMALL_MESSAGE_BYTES = 4 * MIB


class LimitError(BuildError):
    """Unlike other errors it ends a check too, since going on would take what the limit is there to save."""


def exceeded(what: str, limit: int) -> LimitError:
    if limit % MIB == 0:
        shown = f"{limit // MIB} MiB"
    elif limit % KIB == 0:
        shown = f"{limit // KIB} KiB"
    else:
        shown = f"{limit:,}"
    return LimitError(f"{what} is over the limit of {shown}")


def size_of(text: str) -> int:
    """Limits count bytes. Python stores every character of a string as wide as its widest, so that is what counts."""
    if text.isascii():
        return len(text)
    return max(len(text.encode(errors="replace")), text.__sizeof__() - "\U00010000".__sizeof__())


class Allowance:
    """A running total that must stay under a limit."""

    def __init__(self, what: str, limit: int) -> None:
        self._what = what
        self._limit = limit
        self._left = limit

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise exceeded(self._what, self._limit)


class Budget:
    """What one phase may spend on text that it makes rather than reads."""

    def __init__(self) -> None:
        self.growth = Allowance("the growth of all expanded values", TOTAL_GROWTH)
        self.matching = Allowance("the text searched by the patterns of variable modifiers", PATTERN_WORK)
        self.repeated = Allowance("the size of the environments of all RUN steps", REPEATED_BYTES)
