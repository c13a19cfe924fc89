"""What `publish` and `tag` print: a table, Markdown for a job summary, or the plan."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.errors import shorten, shown_path
from multidf.base.diagnostics.redact import redact
from multidf.tools.publish import planfile
from multidf.tools.publish.planfile import Planned

FORMATS = ("text", "json", "markdown")
_WIDTH = 120
_LONGEST_NAME = 40


def text(wanted: str, images: Mapping[str, Planned], jobs: Sequence[str] = ()) -> str:
    if wanted == "json":
        return planfile.text(images)
    return _markdown(images, jobs) if wanted == "markdown" else _table(images, jobs)


def _totals(images: Mapping[str, Planned], jobs: Sequence[str]) -> str:
    counts = Counter(each.action for each in images.values())
    actions = [f"{counts[action]} {action}" for action in ("build", "retag", "keep", *counts.keys() & {"skip"})]
    total = f"{len(images)} image{'s' * (len(images) != 1)}: {', '.join(actions)}"
    return f"{total}; {len(jobs)} other target{'s' * (len(jobs) != 1)} to run" if jobs else total


def _cells(name: str, image: Planned) -> list[str]:
    why = shown_path(redact(image.why or ""))
    return [shown_path(name), image.action, (image.fingerprint or "-")[:12], (image.digest or "-")[:19], why]


def _table(images: Mapping[str, Planned], jobs: Sequence[str]) -> str:
    """An image's tags stand under it, since a list of them fits no column."""
    rows = [(["IMAGE", "ACTION", "FINGERPRINT", "DIGEST", "WHY"], list[str]())]
    rows += ((_cells(name, each), list(each.tags)) for name, each in images.items())
    rows += (([shown_path(name), "run", "-", "-", ""], []) for name in jobs)
    widths = [min(max(len(cells[column]) for cells, _ in rows), _LONGEST_NAME) + 2 for column in range(4)]
    lines = []
    for (name, *cells, why), tags in rows:
        if len(name) > _LONGEST_NAME:
            lines.append(shorten(name, _WIDTH - 5))
            name = ""
        start = "".join(cell.ljust(width) for cell, width in zip([name, *cells], widths, strict=True))
        first, *rest = textwrap.wrap(why, _WIDTH - len(start), break_on_hyphens=False) or [""]
        lines += [(start + first).rstrip(), *(" " * len(start) + line for line in rest)]
        lines += textwrap.wrap(
            ", ".join(tags), _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
    return "\n".join([*lines, _totals(images, jobs), ""])


def _markdown(images: Mapping[str, Planned], jobs: Sequence[str]) -> str:
    rows = [["Image", "Action", "Digest", "Tags", "Why"], ["---"] * 5]
    for name, each in images.items():
        shown, action, _, digest, why = _cells(name, each)
        rows.append([_literal(shown), action, digest, ", ".join(map(_literal, each.tags)), _literal(why)])
    rows += ([_literal(shown_path(name)), "run", "-", "", ""] for name in jobs)
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{_totals(images, jobs)}\n"


def _literal(text: str) -> str:
    """Markdown shows it as it is: no mark-up, HTML, link, mention, emoji or formula comes of it."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$@#!]|:(?=//|[\w+-]+:)|(?<=www)\.", r"\\\g<0>", text)
