"""The user's source policy, as the daemon would apply it."""

import json

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.tools.sources.policy import VARIABLE, Fetch, Policy

ALPINE = "docker-image://docker.io/library/alpine:3"


def rule(action, identifier, updates=None, **selector):
    return {"action": action, "selector": {"identifier": identifier, **selector}, "updates": updates}


@pytest.fixture
def applied(tmp_path, monkeypatch):
    def apply(text, source=ALPINE, **attributes):
        (tmp_path / "policy").write_text(text if isinstance(text, str) else json.dumps({"rules": text}))
        monkeypatch.setenv(VARIABLE, str(tmp_path / "policy"))
        try:
            return Policy().apply(Fetch(source, tuple(attributes.items()))).identifier
        except BuildError as error:
            return error.message

    return apply


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([rule("DENY", "*"), rule("ALLOW", ALPINE)], ALPINE),
        ([rule("ALLOW", ALPINE), rule(1, "docker-image://*")], f'source "{ALPINE}" denied by policy'),
        ([rule("DENY", "docker-image://*", match_type="EXACT")], ALPINE),
        (
            [rule("CONVERT", "docker-image://docker.io/*/*:3", {"identifier": "docker-image://m/${2}:$1"})],
            "docker-image://m/alpine:library",
        ),
        (
            [rule("CONVERT", r"alpine:(?P<v>\d)$", {"identifier": "other:${v}.1"}, match_type=2)],
            ALPINE.replace("alpine:3", "other:3.1"),
        ),
        ([rule("DENY", ALPINE), rule("CONVERT", ALPINE, {"identifier": "git://x"})], "git://x"),
        ([rule("CONVERT", "*", {"identifier": "${1}x"})], "for ever"),
    ],
)
def test_rules(applied, rules, expected):
    assert applied(rules).endswith(expected)


def test_a_constraint(applied):
    rules = [rule("DENY", "https://*", constraints=[{"key": "checksum", "value": "^sha256:", "condition": "MATCHES"}])]
    assert applied(rules, "https://x") == "https://x" and "denied" in applied(rules, "https://x", checksum="sha256:1")


@pytest.mark.parametrize("text", ["", "[]", '{"rules": [{}]}', '{"rules": [{"action": "NO", "selector": {}}]}'])
def test_a_file_that_is_no_policy(applied, text):
    assert "is not a source policy" in applied(text)
