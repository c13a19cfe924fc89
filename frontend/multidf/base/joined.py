"""A long text that is held once, though both the whole and its ending are needed."""

from typing import NamedTuple

# Below this, the two further objects take more than the copy.
_SHORT = 128


class JoinedText(NamedTuple):
    """`str` gives the whole."""

    start: str
    ending: str

    def __str__(self) -> str:
        return self.start + self.ending


Text = str | JoinedText


def sharing(text: str, ending: str) -> Text:
    """The text, without a copy of `ending` if it ends in that."""
    is_worth_it = len(ending) > _SHORT and text.endswith(ending)
    return JoinedText(text[: -len(ending)], ending) if is_worth_it else text
