"""BuildKit's source policies: we apply the user's before we look anything up, and add rules of our own to pin a build.

The daemon cannot be left to apply the user's rules. A kept image never reaches it, and once our rule has added a digest
to a reference, a rule for the plain reference no longer matches.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError, shown_path

VARIABLE = "EXPERIMENTAL_BUILDKIT_SOURCE_POLICY"
_MOST_CONVERSIONS = 20

Json = dict[str, Any]


class Fetch(NamedTuple):
    """A source op."""

    identifier: str
    attributes: tuple[tuple[str, str], ...] = ()

    def changed(self, identifier: str = "", attributes: Mapping[str, str] = {}) -> "Fetch":
        return Fetch(identifier or self.identifier, tuple(sorted({**dict(self.attributes), **attributes}.items())))


class _Rule(NamedTuple):
    action: str
    pattern: re.Pattern[str]
    # Each is an attribute, a condition and a value.
    constraints: Sequence[tuple[str, str, str]]
    replacement: str
    is_exact: bool
    attributes: Mapping[str, str]

    def matches(self, source: Fetch) -> bool:
        given = dict(source.attributes)
        for key, condition, value in self.constraints:
            found = given.get(key, "")
            if not (re.search(value, found) if condition == "MATCHES" else (found == value) == (condition == "EQUAL")):
                return False
        return bool(self.pattern.search(source.identifier))

    def convert(self, source: Fetch) -> Fetch:
        def filled(match: re.Match[str]) -> str:
            groups = {str(number): text for number, text in enumerate([match[0], *match.groups()])} | match.groupdict()
            return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda name: groups.get(name[1] or name[2]) or "", self.replacement)

        identifier = self.replacement if self.is_exact else self.pattern.sub(filled, source.identifier)
        return source.changed(identifier, self.attributes)


class Policy:
    """The one that the environment names. It is empty if there is none."""

    def __init__(self) -> None:
        path = os.environ.get(VARIABLE)
        try:
            self.written: list[Json] = _field(json.loads(Path(path).read_bytes()), "rules") or [] if path else []
            self._rules = list(map(_rule, self.written))
        except (ValueError, AttributeError, TypeError, LookupError, re.error):
            problem = f"{shown_path(path or '')}, which {VARIABLE} names, is not a source policy in JSON"
            raise BuildError(problem) from None

    def apply(self, source: Fetch) -> Fetch:
        """What the daemon would fetch in its place. A source that is denied is an error."""
        for _ in range(_MOST_CONVERSIONS):
            matching = [rule for rule in self._rules if rule.matches(source)]
            converted = (rule.convert(source) for rule in matching if rule.action == "CONVERT")
            if following := next((each for each in converted if each != source), None):
                source = following
                continue
            verdicts = [rule.action for rule in matching if rule.action != "CONVERT"]
            if verdicts[-1:] == ["DENY"]:
                raise BuildError(f'source "{source.identifier}" denied by policy')
            return source
        raise BuildError(f"the source policy converts {source.identifier} for ever")


def _field(fields: Mapping[str, Any], name: str) -> Any:
    """Go ignores the case of a key."""
    return next((value for key, value in fields.items() if key.lower() == name), None)


def _choice(fields: Mapping[str, Any], name: str, choices: Sequence[str]) -> str:
    """An enum is written by its name or its number, and the first is its default."""
    value = _field(fields, name) or 0
    return choices[value if isinstance(value, int) else choices.index(value)]


def _rule(written: Mapping[str, Any]) -> _Rule:
    selector, updates = _field(written, "selector"), _field(written, "updates") or {}
    identifier, kind = (
        _field(selector, "identifier") or "",
        _choice(selector, "match_type", ("WILDCARD", "EXACT", "REGEX")),
    )
    literal = re.escape(identifier)
    pattern = {"EXACT": f"^{literal}$", "WILDCARD": "^" + literal.replace(r"\*", "(.*)") + "$", "REGEX": identifier}[
        kind
    ]
    constraints = [
        (_field(each, "key"), _choice(each, "condition", ("EQUAL", "NOTEQUAL", "MATCHES")), _field(each, "value") or "")
        for each in _field(selector, "constraints") or ()
    ]
    action = _choice(written, "action", ("ALLOW", "DENY", "CONVERT"))
    replacement = _field(updates, "identifier") or identifier
    return _Rule(action, re.compile(pattern), constraints, replacement, kind == "EXACT", _field(updates, "attrs") or {})


def allow(identifier: str) -> Json:
    return {"action": "ALLOW", "selector": {"identifier": identifier, "match_type": "EXACT"}}


def pin(identifier: str, pinned: str = "", attributes: Mapping[str, str] = {}) -> Json:
    updates = {"identifier": pinned or identifier, "attrs": dict(attributes)}
    return allow(identifier) | {"action": "CONVERT", "updates": updates}


def fresh_transfers() -> Json:
    """A warm builder trusts the size and time of a file that it has from an earlier build of any folder with that name.

    The first attribute sends each file again. The second keeps the daemon from its old hash of a folder's mode.
    """
    attributes = {"local.differ": "none", "local.sharedkeyhint": f"multi-df-{os.urandom(8).hex()}"}
    return {
        "action": "CONVERT",
        "selector": {"identifier": "^local://(.*)$", "match_type": "REGEX"},
        "updates": {"identifier": "local://${1}", "attrs": attributes},
    }
