"""One file does not break another, and what one file does to another draws a warning."""

import itertools

import pytest

from tests.support.literal import Compiled, error

A = "FROM alpine AS a ; RUN a"
STRICT = "# check=error=true ; "


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("ARG BASE ; FROM $BASE AS b", "should not be blank"),
        ("ARG X=${Y:?} ; FROM alpine AS b", "Y"),
        ("ARG X ; FROM alpine:${X:?} AS b", "X"),
        ("FROM --platform=$NOTHING alpine AS b", "empty platform value"),
        ("FROM --platform=a/b/c/d alpine AS b", "failed to parse platform"),
        ("FROM alpine AS b ; COPY --from=7 a b", "invalid stage index 7"),
        ("FROM alpine AS b ; COPY --from=$X a b", "variable expansion is not supported"),
        ("FROM Not:A:Name AS b", "failed to parse stage name"),
        (STRICT + "FROM alpine as b", "lint violation"),
    ],
)
def test_an_error_counts_only_in_a_file_with_a_reached_stage(other, words):
    files = {"A": A, "B": other + " ; FROM scratch AS sibling"}
    assert Compiled(files, "a").commands() == ["a"]
    assert words in error(files, "b") and words in error(files, "sibling")
    report = Compiled(files).view("check")
    assert not report.passes and any(words in str(each) for each in report.errors)


def test_a_syntax_error_counts_anywhere():
    assert error({"A": A, "B": "FROM alpine ; FORM x"}, "a").startswith("B:2: ")


def test_a_cycle_through_files_counts_anywhere():
    assert "circular" in error({"A": A, "B": "FROM c AS b", "C": "FROM b AS c"}, "a")
    within = "FROM scratch AS b ; COPY --from=c x y ; FROM scratch AS c ; COPY --from=b x y ; FROM scratch AS d"
    assert Compiled({"A": A, "B": within}, "a").commands() == ["a"]
    assert "circular" in error({"A": A, "B": within}, "d")


@pytest.mark.parametrize(
    ("texts", "fails"),
    [
        ([STRICT + "FROM alpine AS x", "FROM x as t"], False),
        ([STRICT + "FROM alpine as x", "FROM x AS t"], True),
        ([STRICT + "FROM alpine as x", "FROM alpine AS x", "FROM x AS t"], True),
        ([STRICT + "FROM alpine AS x", "FROM alpine as x", "FROM x AS t"], False),
        ([STRICT + "FROM alpine AS x ; WORKDIR a", "FROM alpine AS x ; WORKDIR a", "FROM x AS t"], True),
        ([STRICT + "FROM alpine AS x ; ENV A=$B", "FROM alpine AS x ; ENV A=$B ; FROM x AS t"], False),
        ([STRICT + "FROM alpine AS x ; ENV A=$B ; FROM x AS t", "FROM alpine AS x ; ENV A=$B"], True),
        ([STRICT + "FROM alpine AS t", "FROM alpine AS t ; FROM alpine as other"], False),
    ],
)
def test_whether_findings_are_fatal_does_not_depend_on_the_order_of_files(texts, fails):
    for order in itertools.permutations(texts):
        assert bool(Compiled(dict(zip("123", order, strict=False)), "t").remarks.errors()) == fails, order


@pytest.mark.parametrize(
    ("user", "line"),
    [
        ("FROM alpine:$V AS t", 1),
        ("FROM alpine AS t ; ARG V ; ARG V", 2),
        ("ARG W=$V ; FROM alpine AS t ; ARG W", 1),
    ],
)
def test_a_default_from_another_file_with_stages_draws_a_warning(user, line):
    files = {"lender": "# note ; ARG V=1 ; FROM scratch", "user": user}
    (warning,) = Compiled(files, "t").warnings
    assert warning.startswith(f"user:{line}: ARG V takes its default from another file, at lender:2")
    assert Compiled(files, "t", V="2").warnings == []
    assert Compiled(files | {"lender": "ARG V=1"}, "t").warnings == []
    assert Compiled(files | {"pins": "ARG V=1"}, "t").warnings == []
    assert Compiled(files | {"user": "ARG V=own ; " + user}, "t").warnings == []
    assert Compiled(files, "lender").warnings == []


def test_a_stages_own_default_borrows_nothing():
    assert Compiled({"lender": "ARG V=1 ; FROM scratch", "user": "FROM scratch AS t ; ARG V=2"}, "t").warnings == []


def test_the_entry_files_companion_does_not_cover_other_files():
    files = {"E": "# include=part ; FROM p ; COPY a b", "E.dockerignore": "notes.txt"}
    files["part"] = "FROM scratch AS p ; COPY . / ; COPY . /again ; FROM scratch AS idle"
    compiled = Compiled(files, entry="E")
    (warning,) = compiled.warnings
    assert warning.startswith("part:2: this reads the context, but E.dockerignore:1 applies only to E")
    assert compiled.transfers() == [([], []), (["a"], ["notes.txt"])]
    assert Compiled(files, "idle", entry="E").warnings == []
    assert Compiled(files | {"part.dockerignore": ""}, entry="E").warnings == []


def test_an_ignore_file_beside_the_file_that_is_not_in_use():
    files = {"web/Dockerfile": "FROM alpine AS t ; RUN --mount=target=/c x", "web/.dockerignore": "a"}
    compiled = Compiled(files, "t")
    (warning,) = compiled.warnings
    assert warning.startswith("web/Dockerfile:2: this reads the context, but web/.dockerignore:1")
    assert "`# image=`" in warning and compiled.transfers() == [([], [])]
    for cure in (
        {".dockerignore": "a"},
        {"web/.dockerignore": "# nothing"},
        {"web/.dockerignore": "["},
        {"web/Dockerfile.dockerignore": "b"},
        {"web/Dockerfile": "FROM alpine AS t ; RUN --mount=type=cache,target=/c x"},
    ):
        assert Compiled(files | cure, "t").warnings == []


def test_bad_ignore_rules_fail_only_a_stage_that_reads_the_context():
    files = {"A": A, "A.dockerignore": "[", "B": "FROM scratch AS b ; COPY a b", "B.dockerignore": "["}
    assert Compiled(files, "a").commands() == ["a"]
    assert "B.dockerignore" in error(files, "b")


def test_bad_ignore_rules_of_one_reached_file_leave_anothers_in_force():
    files = {"A": "FROM b AS t", "A.dockerignore": "[", "B": "FROM scratch AS b ; COPY . /", "B.dockerignore": "x"}
    assert Compiled(files, "t").transfers() == [([], ["x"])]
