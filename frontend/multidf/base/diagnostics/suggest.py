"""Finds the name that was probably meant."""

from collections.abc import Iterable

_FURTHEST = 2


def _within(edits: int, typed: str, option: str) -> bool:
    """Whether that many single-character edits turn one into the other. Linear, as `edits` is tiny."""
    if abs(len(typed) - len(option)) > edits:
        return False
    same = next((i for i, (a, b) in enumerate(zip(typed, option, strict=False)) if a != b), None)
    if same is None:
        return True
    return edits > 0 and any(
        _within(edits - 1, typed[same + left :], option[same + right :]) for left, right in ((1, 1), (1, 0), (0, 1))
    )


def closest(typed: str, options: Iterable[str]) -> str:
    """The first of the nearest options. Nothing if none is near, or if `typed` is itself an option."""
    best, edits = "", _FURTHEST
    for option in options:
        if option == typed:
            return ""
        while edits and _within(edits, typed, option):
            best, edits = option, edits - 1
    return best


def hint(typed: str, options: Iterable[str]) -> str:
    match = closest(typed, options)
    return f" (did you mean {match}?)" if match else ""
