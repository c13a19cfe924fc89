import io
import re

import pytest
from dockerfile_parse import DockerfileParser
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from multidf.base.diagnostics.limits import Budget
from multidf.base.diagnostics.redact import redact
from multidf.base.files import globs, ignore
from multidf.compiler.syntax import wildcards
from multidf.compiler.syntax.expand import expand
from multidf.compiler.syntax.parser import parse
from multidf.compiler.syntax.template import Style
from multidf.compiler.syntax.writer import literal, translate
from tests.support import generator

QUICK = settings(max_examples=300, deadline=None, database=None)


def dockerfile_parse_can_read(text):
    """It knows no heredocs or blank continuation lines, and has its own ideas of white space and escapes."""
    return text.endswith("\n") and not re.search(
        r"<<|[\\`]\s*\n\s*\n|[\r\f\xa0`]|\\\\|\\\s*\Z|(?m:^\s*\w+\\?\s*$)", text
    )


def test_dockerfile_parse_splits_instructions_as_we_do():
    compared = []

    @seed(1)
    @QUICK
    @given(generator.builds)
    def compare(build):
        text = build[0]
        file = parse("f", text.encode())
        if not file.error and dockerfile_parse_can_read(text):
            ours = [*file.args, *(each for stage in file.stages for each in (stage.opening, *stage.body))]
            theirs = DockerfileParser(fileobj=io.BytesIO(text.encode())).structure
            assert [(each.kind, each.place.first, each.place.last) for each in ours] == [
                (each["instruction"], each["startline"] + 1, each["endline"] + 1)
                for each in theirs
                if each["instruction"] != "COMMENT"
            ]
            compared.append(text)

    compare()
    assert len(compared) > 50


@seed(1)
@QUICK
@given(st.text("ab*?", max_size=6), st.text("ab\n", max_size=8), st.booleans())
def test_wildcards_agree_with_a_backtracking_regex(pattern, value, longest):
    def regex(star):
        return pattern.replace("?", ".").replace("*", star)

    prefix = re.match(regex(".*" if longest else ".*?"), value)
    assert (
        wildcards.trim(value, pattern, Budget().matching, suffix=False, longest=longest)
        == value[prefix.end() if prefix else 0 :]
    )
    assert wildcards.replace(value, pattern, "R", Budget().matching, every=False) == re.sub(
        regex(".*"), "R", value, count=1
    )


@pytest.mark.parametrize(
    ("rules", "matched", "unmatched"),
    [
        ("*.md", "a.md a.md/x", "d/a.md a.mdx"),
        ("**/*.md\n!keep/**", "a.md d/e/a.md", "keep/a.md"),
        ("a/**/b", "a/b a/x/y/b a/b/c", "a/xb ab"),
        ("**.go", "a.go d/a.go", "a.gox"),
        ("/d/../e/\n#c", "e e/f", "d #c"),
        ("[a-c]?\n[^a-z]\n\\*", "ax 1 *", "dx a a/"),
    ],
)
def test_ignore_rules(rules, matched, unmatched):
    patterns = ignore.Patterns(ignore.read("f", rules.encode()))
    assert [path for path in f"{matched} {unmatched}".split() if patterns.match(path)] == matched.split()


@seed(1)
@QUICK
@given(st.text("a*?[]\\^! ,é", min_size=1, max_size=6))
def test_an_escaped_name_matches_only_itself(name):
    patterns = ignore.Patterns([ignore.clean(globs.escape(name))])
    assert patterns.match(name) and not patterns.match(name + "a")


@seed(1)
@QUICK
@given(st.text("a\\`$\"' {}", max_size=8), st.sampled_from(["\\`", "`\\"]))
def test_written_words_keep_their_meaning(value, escapes):
    old, new = escapes
    assert expand(translate(literal(value, old), old, new), Style(new), {"a": "set"}.get) == value


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("get https://user:p@ss@host/x@y", "get https://xxxxx:xxxxx@host/x@y"),
        ("https://token@host", "https://xxxxx@host"),
        ("ssh://git@host/r ssh://u:p@host", "ssh://git@host/r ssh://xxxxx:xxxxx@host"),
        ("docker-image://a@sha256:1 oci-layout://s:t@sha256:1", "docker-image://a@sha256:1 oci-layout://s:t@sha256:1"),
    ],
)
def test_credentials_are_masked(text, shown):
    assert redact(text) == shown


_NAMES = st.sampled_from(["a", "b", "ab", "a.b"])
_RULES = st.tuples(st.sampled_from(["", "!"]), st.lists(_NAMES | st.sampled_from(["*", "**", "a*", "?"]), min_size=1))


@seed(1)
@settings(max_examples=300, deadline=None)
@given(st.lists(_RULES, max_size=5), st.lists(_NAMES, max_size=2), st.sets(_NAMES))
def test_a_folder_at_once_is_matched_as_each_file_is(rules, folder, names):
    patterns = ignore.Patterns([mark + "/".join(parts[:3]) for mark, parts in rules])
    paths = ["/".join([*folder, name]) for name in names]
    assert patterns.match_all("/".join(folder), paths) == set(filter(patterns.match, paths))
