"""What `outline`, `graph`, `check` and `assemble` say of several files."""

import pytest

from multidf.base.diagnostics.errors import BuildError
from tests.support.literal import Compiled

LOCAL = {"MULTIDF_DUPLICATES": "local"}


def test_outline_follows_args_through_files():
    files = {
        "pins": "ARG MAJOR=3 ; ARG TAG=$MAJOR ; ARG TAG=$TAG.1 ; ARG UNUSED=1",
        "base": "FROM alpine:$TAG AS base ; ARG OWN=base ; RUN --mount=type=ssh x",
        "app": "FROM base AS t ; ARG OWN=app ; FROM scratch ; ARG UNREACHED",
    }
    outline = Compiled(files, "t").view("outline").document()
    assert [(each["name"], each["value"]) for each in outline["args"]] == [
        ("OWN", "app"),
        ("MAJOR", "3"),
        ("TAG", "3.1"),
    ]
    assert [each["name"] for each in outline["ssh"]] == ["default"]


def test_graph_shows_twins_once_and_the_edges_of_triggers():
    twin = "FROM alpine AS base ; ONBUILD COPY --from=dep a b"
    files = {"1": twin, "2": twin + " ; FROM base AS t", "3": "FROM scratch AS dep ; FROM scratch AS unreached"}
    graph = Compiled(files, "t").view("graph").document()
    names = {stage["id"]: stage["name"] for file in graph["files"] for stage in file["stages"]}
    names |= {each["id"]: each["name"] for each in graph["external"]}
    edges = sorted((names[each["from"]], each["kind"], names[each["to"]]) for each in graph["edges"])
    assert edges == [("alpine", "FROM", "base"), ("base", "FROM", "t"), ("dep", "ONBUILD COPY", "t")]


def test_check_reports_the_errors_of_every_file():
    files = {"1": "FROM missing AS a", "2": "FROM scratch AS b ; COPY --from=9 a b", "3": "FROM scratch AS c"}
    assert sorted(str(each.places[0]) for each in Compiled(files).view("check").errors) == ["1:1", "2:2"]
    assert Compiled(files, "c").view("check").passes


ASSEMBLED = {
    "numbers": {
        "1": "FROM alpine ; FROM scratch AS a ; COPY --from=0 a b",
        "2": "FROM ubuntu ; FROM a AS t ; COPY --from=0 a b",
    },
    "local names": {
        "1": "FROM alpine AS build ; FROM build AS a",
        "2": "FROM ubuntu AS build ; FROM a AS t ; RUN --mount=from=build,target=/m x",
    },
    "an image with a stage's name": {
        "1": "FROM busybox AS alpine ; FROM alpine AS a",
        "2": "FROM alpine AS alpine ; FROM alpine AS t ; COPY --from=a a b",
    },
    "defaults of each file": {
        "1": "ARG V=1 ; FROM alpine:$V AS a ; ARG V ; RUN a",
        "2": "ARG V=2 ; FROM a AS t ; ARG V ; RUN t",
    },
    "escapes": {"1": "# escape=` ; FROM alpine AS a ; ENV P=c:\\a`$b", "2": "FROM a AS t ; ENV Q=`\\$b ; RUN x"},
    "a stage for each platform": {
        "1": "FROM alpine AS on-amd64 ; FROM ubuntu AS on-arm64",
        "2": "FROM on-$TARGETARCH AS t ; RUN x",
    },
}


@pytest.mark.parametrize("name", ASSEMBLED)
def test_assemble_keeps_the_meaning(name):
    text = Compiled(ASSEMBLED[name], "t", **LOCAL).assembled().encode()
    for opts in ({}, {"platform": "linux/arm64"}):
        original, again = Compiled(ASSEMBLED[name], "t", opts=opts, **LOCAL), Compiled({"f": text}, opts=opts)
        assert (again.ops(names=False), again.config) == (original.ops(names=False), original.config)


def test_assemble_names_the_ignore_file_that_it_needs_and_refuses_two():
    files = {"1": "FROM scratch AS a ; COPY a b", "1.dockerignore": "x", "2": "FROM a AS t ; COPY a b"}
    assert "# It needs a copy of 1.dockerignore beside it" in Compiled(files, "a").assembled()
    with pytest.raises(BuildError, match="1:2 and 2:2 read different contexts"):
        Compiled(files, "t").assembled()


def test_a_context_image_that_cannot_be_looked_up_is_noted_as_unknown():
    (note,) = Compiled({"f": "FROM x"}, opts={"context:x": "docker-image://missing"}).view("graph").notes
    assert note.startswith("base images were not looked up (x)")


HARD_TO_ASSEMBLE = {
    "the builder's architecture in one file and the target's in another": {
        "1": "ARG A=$BUILDARCH ; FROM alpine AS a ; ARG A ; RUN a",
        "2": "ARG A=$TARGETARCH ; FROM alpine AS t ; ARG A ; COPY --from=a x y ; RUN t",
    },
    "a file's own default under ONBUILD ARG": {
        "1": "FROM alpine AS base ; ONBUILD ARG V ; ONBUILD RUN echo $V",
        "2": "ARG V=two ; FROM base AS two",
        "3": "ARG V=three ; FROM base AS t ; COPY --from=two x y",
    },
    "ONBUILD under another escape character": {
        "1": "FROM alpine AS base ; ONBUILD ENV P=a\\b",
        "2": "# escape=` ; FROM base AS t ; RUN x",
    },
    "ONBUILD written under another escape character": {
        "1": "# escape=` ; FROM alpine AS base ; ONBUILD ENV P=a\\b",
        "2": "FROM base AS t ; RUN x",
    },
    "twins on the host's platform alone": {
        "1": "FROM alpine:$TARGETARCH AS x",
        "2": "FROM alpine:amd64 AS x ; FROM x AS t",
    },
    "twins by an ARG, on the host's platform alone": {
        "1": "ARG A=$TARGETARCH ; FROM alpine AS x ; ARG A ; RUN x ; FROM x AS one",
        "2": "ARG A=amd64 ; FROM alpine AS x ; ARG A ; RUN x ; FROM x AS t ; COPY --from=one a b",
    },
}


@pytest.mark.parametrize("name", HARD_TO_ASSEMBLE)
def test_assemble_gives_the_same_build_or_refuses_with_a_place(name):
    files = HARD_TO_ASSEMBLE[name]
    try:
        text = Compiled(files, "t", **LOCAL).assembled()
    except BuildError as refusal:
        assert refusal.places and "cannot be expressed in one Dockerfile" in refusal.message
        return
    for platform in ("linux/amd64", "linux/arm64"):
        original = Compiled(files, "t", opts={"platform": platform}, **LOCAL)
        again = Compiled({"f": text.encode()}, "t", opts={"platform": platform})
        assert (again.ops(names=False), again.config) == (original.ops(names=False), original.config)
