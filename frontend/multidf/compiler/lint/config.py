"""`# check=` and BUILDKIT_DOCKERFILE_CHECK: which findings count, and whether they fail the build."""

import re
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.gocompat.text import boolean, quote
from multidf.compiler.lint.rules import Finding

_EVERY_RULE = "*all*"
_MOST_PLACES_LISTED = 20


class CheckConfig(NamedTuple):
    skip: frozenset[str] = frozenset()
    experimental: frozenset[str] = frozenset()
    error: bool = False


DEFAULT = CheckConfig()
# Whatever a phase has to say about its input. Phases record errors rather than raise them, so a check sees all.
Remark = Finding | Notice | BuildError


def places_of(remark: Remark) -> tuple[Place, ...]:
    if isinstance(remark, BuildError):
        return remark.places
    return (remark.place,) if remark.place else ()


def parse(text: str) -> CheckConfig:
    lists: dict[str, frozenset[str]] = {}
    error: bool | None = False
    for option in text.strip().split(";", 2) if text.strip() else ():
        key, equals, value = (part.strip() for part in option.partition("="))
        if not equals:
            raise BuildError(f"invalid check option {quote(option)}")
        if key in ("skip", "experimental"):
            lists[key] = frozenset([_EVERY_RULE] if value == "all" else map(str.strip, value.split(",")))
        elif key != "error":
            raise BuildError(f"invalid check option {quote(key)}")
        elif (error := boolean(value)) is None:
            cause = f"strconv.ParseBool: parsing {quote(value)}: invalid syntax"
            raise BuildError(f"failed to parse check option {quote(option)}: {cause}")
    return CheckConfig(**lists, error=bool(error))


def _from_comments(comments: tuple[str, ...]) -> CheckConfig:
    for comment in comments:
        if match := re.match(r"(?i)check\s*=\s*([^ ]+)", comment):
            try:
                return parse(match[1])
            except BuildError:
                break
    return DEFAULT


def counts(finding: Finding, of_files: list[CheckConfig]) -> bool:
    """Whether the files' configurations, and any `check=` comment above the instruction, let it through."""
    configs = [*of_files, _from_comments(finding.comments)]
    names = {finding.rule.name, _EVERY_RULE}
    if finding.rule.experimental:
        return any(names & each.experimental for each in configs)
    return not any(names & each.skip for each in configs)


class LintError(BuildError):
    """Findings in a file that has `error=true`."""


def violation(fatal: list[Finding]) -> LintError:
    rules = ", ".join(dict.fromkeys(finding.rule.name for finding in fatal))
    places = [finding.place for finding in fatal[:_MOST_PLACES_LISTED]]
    return LintError(f"lint violation found for rules: {rules}", *places)
