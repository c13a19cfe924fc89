"""How much input we take. Each limit is far above real builds; docs/limits.md lists them."""

from multidf.diagnostics.errors import BuildError

MIB = 1 << 20

TOTAL_BYTES = 512 * MIB
FILE_COUNT = 100_000
LINE_LENGTH = 16 * MIB
EXPANSION_DEPTH = 100
# By how much variables may lengthen one value, and all the values of a build together.
VALUE_GROWTH = 4 * MIB
TOTAL_GROWTH = 512 * MIB
ONBUILD_DEPTH = 32
DEFINITION_BYTES = 1024 * MIB
PART_COUNT = 256

# BuildKit's cap on one gRPC message.
MESSAGE_BYTES = 16 * MIB
# The same cap in Docker Engine 26.1 and older.
SMALL_MESSAGE_BYTES = 4 * MIB


def exceeded(what: str, limit: int) -> BuildError:
    shown = f"{limit // MIB} MiB" if limit % MIB == 0 else f"{limit:,}"
    return BuildError(f"{what} is over the limit of {shown}")


class Allowance:
    """A running total that must stay under a limit."""

    def __init__(self, what: str, limit: int) -> None:
        self._what, self._limit, self._left = what, limit, limit

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise exceeded(self._what, self._limit)
