"""Draws a graph for a terminal: what nothing uses at the top, and beneath each entry what it needs."""

from collections import deque
from collections.abc import Mapping, Sequence

# Indentation would otherwise make the text grow with the square of a chain's length.
_DEEPEST = 24


def draw(labels: Mapping[str, str], needs: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    """`needs` gives, for a key of `labels`, the word for each edge and the key that it leads to."""
    used = {key for edges in needs.values() for _, key in edges}
    # The used ones come last, for those on a cycle that nothing else leads to.
    tops = deque(sorted((key for key in labels if key not in used or needs.get(key)), key=used.__contains__))
    drawn: set[str] = set()
    lines: list[str] = []

    def branch(key: str, indent: str, depth: int) -> None:
        drawn.add(key)
        edges = needs.get(key, ())
        for number, (word, needed) in enumerate(edges, 1):
            fork, stem = ("└── ", "    ") if number == len(edges) else ("├── ", "│   ")
            line = f"{indent}{fork}{word} {labels[needed]}"
            if not needs.get(needed):
                lines.append(line)
            elif needed in drawn:
                lines.append(f"{line} (see above)")
            elif depth == _DEEPEST:
                lines.append(f"{line} (see below)")
                tops.appendleft(needed)
            else:
                lines.append(line)
                branch(needed, indent + stem, depth + 1)

    while tops:
        top = tops.popleft()
        if top not in drawn:
            lines.append(labels[top])
            branch(top, "", 1)
    return "".join(f"{line}\n" for line in lines)
