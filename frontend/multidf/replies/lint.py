"""The answer to `--check`."""

from functools import cache

from multidf.diagnostics import excerpts
from multidf.diagnostics.errors import BuildError, printable, shorten
from multidf.diagnostics.places import Source
from multidf.diagnostics.redact import redact
from multidf.gocompat.jsonfmt import omit_empty
from multidf.limits import MIB
from multidf.link.program import Program
from multidf.lint.config import LintError
from multidf.lint.rules import Finding
from multidf.replies.locations import Json, Sources, source_info

# With the sources, the findings and their text must fit one message.
_MOST_RANGES = 16_000
_RANGES_PER_FINDING = 3
_MOST_TEXT = 3 * MIB


def _message(finding: Finding) -> str:
    return printable(shorten(redact(finding.message), 500))


def _that_fit(findings: list[Finding]) -> list[Finding]:
    kept, room = [], _MOST_RANGES
    for finding in findings:
        place = excerpts.shown(finding.place)
        room -= place.last - place.first + _RANGES_PER_FINDING
        if room < 0:
            break
        kept.append(finding._replace(place=place))
    return kept


def document(program: Program, findings: list[Finding], error: BuildError | None, *, for_buildx: bool = False) -> Json:
    """buildx heads every excerpt with the entry file's name, so for it the message names any other file."""

    def detail(finding: Finding) -> str:
        is_misnamed = for_buildx and not (program.entry and finding.place.source is program.entry.source)
        return f"{finding.place}: {_message(finding)}" if is_misnamed else _message(finding)

    kept = _that_fit(findings)
    is_one_file = program.files == [program.entry] if for_buildx else len(program.files) == 1
    if len(kept) < len(findings):
        rest = f"only the first {len(kept)} of {len(findings)} findings fit the reply; `multi-df check` lists them all"
        error = error.within("", f" ({rest})") if error else BuildError(rest)
    # For one file this is stock's reply to the letter, and it does not locate a lint violation.
    place = error.places[0] if error and error.places and not (is_one_file and isinstance(error, LintError)) else None
    sources = Sources(program.files[0].source, [*(each.place for each in kept), *filter(None, [place])])
    warnings = [
        {"ruleName": each.rule.name, "description": each.rule.description}
        | omit_empty({"url": each.rule.url, "detail": detail(each), "location": sources.location(each.place)})
        for each in kept
    ]
    reply: Json = {"warnings": warnings or None, "sources": [source_info(*each) for each in sources.data.items()]}
    if error:
        shown = place and excerpts.shown(place)
        location = sources.location(shown) if shown else {}
        reply["buildError"] = {"message": error.summary if is_one_file else str(error), "location": location}
    return reply


def text(findings: list[Finding], *, whole: bool = False) -> str:
    """As buildx prints findings. Unless `whole`, it is cut to fit a reply."""

    @cache
    def lines_of(source: Source) -> list[bytes]:
        return [excerpts.clip(line, 2000 if len(findings) < 100 else 200) for line in source.data.split(b"\n")]

    blocks, room = [], _MOST_TEXT
    for finding in sorted(findings, key=lambda each: (each.place.source.path, each.place.first)):
        rule, source = finding.rule, finding.place.source
        heading = f"\nWARNING: {rule.name}{rule.url and ' - ' + rule.url}\n{_message(finding)}\n"
        blocks.append(heading + excerpts.render(source.path, lines_of(source), excerpts.shown(finding.place)))
        room -= len(blocks[-1])
        if room < 0 and not whole:
            break
    return "".join(blocks)
