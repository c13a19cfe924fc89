"""`# check=` and BUILDKIT_DOCKERFILE_CHECK: which findings count, and whether they fail the build."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Source
from multidf.gocompat.text import boolean, quote
from multidf.lint.rules import Finding

_EVERY_RULE = "*all*"
_MOST_PLACES_LISTED = 20


class CheckConfig(NamedTuple):
    skip: frozenset[str] = frozenset()
    experimental: frozenset[str] = frozenset()
    error: bool = False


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
    return CheckConfig()


class Linter:
    """Collects the findings that their file's configuration lets through."""

    def __init__(self, configs: Mapping[Source, CheckConfig]) -> None:
        self._configs = configs
        self.findings: list[Finding] = []

    def report(self, finding: Finding) -> None:
        config = self._configs.get(finding.place.source)
        if config is None:
            return
        local, names = _from_comments(finding.comments), {finding.rule.name, _EVERY_RULE}
        if finding.rule.experimental:
            wanted = bool(names & (config.experimental | local.experimental))
        else:
            wanted = not names & (config.skip | local.skip)
        if wanted:
            self.findings.append(finding)

    def enforce(self) -> None:
        fatal = [each for each in self.findings if self._configs[each.place.source].error and not each.is_new]
        if fatal:
            rules = ", ".join(dict.fromkeys(finding.rule.name for finding in fatal))
            places = [finding.place for finding in fatal[:_MOST_PLACES_LISTED]]
            raise LintError(f"lint violation found for rules: {rules}", *places)


class LintError(BuildError):
    """Findings in a file that has `error=true`."""
