"""SOURCE_DATE_EPOCH: where it comes from."""

import pytest

from multidf.compiler.facts.needs import TimeNeed
from tests.support.literal import Compiled, error


def test_the_epoch_is_a_build_arg_or_the_default_that_the_targets_file_sees():
    files = {
        "1": "ARG SOURCE_DATE_EPOCH=5",
        "2": "FROM scratch AS t ; ARG SOURCE_DATE_EPOCH ; ENV SEEN=$SOURCE_DATE_EPOCH",
    }
    for args, seconds in (({}, 5), ({"SOURCE_DATE_EPOCH": "7"}, 7), ({"SOURCE_DATE_EPOCH": "context"}, None)):
        compiled = Compiled(files, "t", **args)
        assert (compiled.build.epoch and compiled.build.epoch.seconds) == seconds
        assert compiled.env["SEEN"] == str(seconds or "")
    assert error(files | {"1": "ARG SOURCE_DATE_EPOCH=soon"}, "t") == "1:1: invalid SOURCE_DATE_EPOCH: soon"


@pytest.mark.parametrize(
    ("body", "args", "identifier"),
    [
        ("ADD https://example.test/$G /", {}, "https://example.test/global"),
        ("ARG P=own ; ADD https://example.test/$P /", {}, "https://example.test/own"),
        ("ARG P=own ; ADD https://example.test/$P /", {"P": "given"}, "https://example.test/given"),
        ("ADD https://example.test/r.git /", {}, "git://example.test/r.git"),
        ("RUN never", {"opts": {"context:stamp": "https://example.test/c"}}, "https://example.test/c"),
    ],
)
def test_the_epoch_may_be_the_time_of_a_stages_source(body, args, identifier):
    files = {"1": f"ARG G=global ; FROM scratch AS stamp ; {body}", "2": "FROM scratch AS t"}
    compiled = Compiled(files, "t", SOURCE_DATE_EPOCH="stamp", **args)
    assert compiled.build and [need.identifier for need in compiled.needs(TimeNeed)] == [identifier]


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ("FROM alpine AS stamp", "must use FROM scratch"),
        ("FROM ubuntu AS stamp", "must use FROM scratch"),
        ("FROM scratch AS stamp", "exactly one remote ADD"),
        ("FROM scratch AS stamp ; RUN x", "unsupported RUN instruction"),
        ("FROM scratch AS stamp ; ADD local /", "single HTTP(S) or Git ADD"),
        ("FROM scratch AS stamp ; ADD a b /", "exactly one remote ADD source"),
        (
            "FROM scratch AS stamp ; ADD https://example.test/a / ; ADD https://example.test/b /",
            "exactly one remote ADD",
        ),
    ],
)
def test_a_stage_that_cannot_give_the_epoch(stage, words):
    message = error({"1": stage, "2": "FROM scratch AS t"}, "t", SOURCE_DATE_EPOCH="stamp")
    assert message.startswith("1:1: ") and words in message


def test_an_ambiguous_source_of_the_epoch_is_an_error():
    files = {name: f"FROM scratch AS stamp ; ADD https://example.test/{name} /" for name in "ab"}
    files["t"] = "FROM alpine AS t"
    message = error(files, "t", SOURCE_DATE_EPOCH="stamp", MULTIDF_DUPLICATES="local")
    assert 'duplicate stage "stamp" is defined differently at a:1 and b:1' in message
    assert Compiled(files | {"b": files["a"]}, "t", SOURCE_DATE_EPOCH="stamp", MULTIDF_DUPLICATES="local").images() == [
        "alpine"
    ]


def test_the_first_of_two_twins_does_not_decide_the_source_of_the_epoch():
    files = {name: f"ARG G={name} ; FROM scratch AS stamp ; ADD https://example.test/$G /" for name in "ab"}
    files["t"] = "FROM scratch AS t"
    assert "different sources at a:2 and b:2" in error(files, "t", SOURCE_DATE_EPOCH="stamp")
    assert Compiled(files, "t", SOURCE_DATE_EPOCH="stamp", G="given").build
