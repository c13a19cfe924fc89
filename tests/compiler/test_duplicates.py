"""Stages of one name in several files: when they fold, and when they clash."""

import json

import pytest

from multidf.base.llb.definition import marshal
from tests.support.literal import SHELL, Compiled, error, shell_image

LOCAL = {"MULTIDF_DUPLICATES": "local"}


def test_a_named_context_comes_first_even_for_differing_duplicates():
    files = {"1": "FROM busybox AS x", "2": "FROM alpine AS x ; FROM x AS t"}
    assert Compiled(files, "t", opts={"context:x": "docker-image://ubuntu"}).images() == ["ubuntu"]


@pytest.mark.parametrize(
    "twin",
    [
        "# note ;  ; from alpine as X\r\narg V\r\ncopy --from=dep \\\r\n  a b\r\n",
        "ARG I=alpine ; FROM busybox AS dep ; FROM $I AS x ; ARG V ; COPY --from=0 a b",
        "# escape=` ; FROM docker.io/library/alpine:latest AS x ; ARG V ; COPY --from=dep ` ; a b",
    ],
)
def test_duplicates_that_mean_the_same_fold(twin):
    files = {"1": "ARG V=1 ; FROM busybox AS dep ; FROM alpine AS x ; ARG V ; COPY --from=dep a b", "2": twin}
    compiled = Compiled(files | {"2.dockerignore": "a"}, "x")
    assert compiled.ops() == Compiled({"1": files["1"]}, "x").ops()
    assert not any(finding.rule.name == "DuplicateStageName" for finding in compiled.remarks.findings())


@pytest.mark.parametrize(
    ("one", "two", "words"),
    [
        ("FROM alpine AS x ; RUN a", "FROM alpine AS x ; RUN a ; RUN b", "2:3: RUN b"),
        ("FROM alpine AS x ; RUN <<E ; a ; E", "FROM alpine AS x ; RUN <<E ; b ; E", "heredoc body"),
        ("ARG V=1 ; FROM alpine AS x ; ARG V", "ARG V=2 ; FROM alpine AS x ; ARG V", "global ARG"),
        ("ARG I=alpine ; FROM $I AS x", "ARG I=ubuntu ; FROM $I AS x", "different stages, images"),
        (
            "FROM alpine ; FROM alpine AS x ; COPY --from=0 a b",
            "FROM ubuntu ; FROM alpine AS x ; COPY --from=0 a b",
            "1:3",
        ),
        ("FROM alpine AS x ; ENV A=a\\b", "# escape=` ; FROM alpine AS x ; ENV A=a\\b", "escape character"),
        ("FROM alpine AS x ; COPY a b", "FROM alpine AS x ; COPY a b", "ignore rules"),
    ],
)
def test_duplicates_that_differ_are_an_error_even_unreached(one, two, words):
    message = error({"1": one, "2": two, "2.dockerignore": "a", "3": "FROM scratch AS t"}, "t")
    assert 'duplicate stage "x"' in message and words in message


def test_folded_stages_whose_trigger_reads_the_context_need_the_same_rules():
    def images(need):
        config = {**json.loads(SHELL), "config": {"OnBuild": ["COPY . /"]}}
        return shell_image(need)._replace(config=json.dumps(config).encode())

    files = {"1": "FROM alpine AS x", "2": "FROM alpine AS x", "2.dockerignore": "private"}
    assert "different ignore rules" in error(files, "x", images=images)


def test_local_duplicates():
    files = {
        f"{name}": f"FROM {name} AS build ; FROM build AS pack ; FROM pack AS on-{name}"
        for name in ("alpine", "ubuntu")
    }
    files["user"] = "FROM scratch AS user ; COPY --from=build a b"
    assert [Compiled(files, f"on-{name}", **LOCAL).images() for name in ("alpine", "ubuntu")] == [
        ["alpine"],
        ["ubuntu"],
    ]
    assert error(files, "user", **LOCAL).startswith('user:2: duplicate stage "build"')
    assert "alpine:2 and ubuntu:2" in error(files, "pack", **LOCAL)
    assert 'duplicate stage "build"' in error(files, "on-alpine")
    assert "invalid MULTIDF_DUPLICATES" in error(files, "on-alpine", MULTIDF_DUPLICATES="locl")


def test_twins_differ_when_every_file_has_rules_of_its_own():
    twin = "FROM scratch AS x ; COPY . /"
    files = {"1": twin, "1.dockerignore": "a", "2": twin, "2.dockerignore": "b"}
    assert "different ignore rules" in error(files, "x")


def test_several_differing_names_are_one_error():
    files = {base: " ; ".join(f"FROM {base} AS s{n}" for n in range(10)) for base in ("alpine", "ubuntu")}
    assert "The stages named s1, s2, s3, s4, s5, s6, s7, s8, ... differ too." in error(files, "s0")
    files = {base: f"FROM {base} AS a ; FROM {base} AS b" for base in ("alpine", "ubuntu")}
    assert "The stages named b differ too." in error(files, "a")


def test_unreached_twins_may_have_undecided_args_and_bad_rules():
    twin = "FROM scratch AS x ; ARG V ; COPY a b"
    files = {"1": "ARG V=1", "2": "ARG V=2", "a": twin, "b": twin, "t": "FROM scratch AS t"}
    files |= {"a.dockerignore": "[", "b.dockerignore": "["}
    assert Compiled(files, "t").images() == []
    assert "different ignore rules" in error(files | {"b.dockerignore": "x["}, "t")


@pytest.mark.parametrize("target", ["b", "c"])
def test_twins_whose_triggers_resolve_differently_do_not_fold(target):
    files = {"A": "FROM alpine AS base ; ONBUILD COPY --from=build /who /who"}
    for name in "bc":
        files[name] = f"FROM alpine AS build ; RUN echo {name} >/who ; FROM base AS app ; FROM app AS {name}"
    assert Compiled(files, target, **LOCAL).commands() == [f"echo {target} >/who"]
    assert 'duplicate stage "app"' in error(files, "app", **LOCAL)


@pytest.mark.parametrize("setting", ["SOURCE_DATE_EPOCH", "BUILDKIT_DISABLE_ONBUILD"])
def test_the_first_of_two_twin_targets_does_not_decide_a_setting(setting):
    files = {value: f"ARG {setting}={value} ; FROM alpine AS t" for value in "01"}
    assert f"disagree on the default of ARG {setting}, at 0:1 and 1:1" in error(files, "t")
    assert Compiled(files, "t", **{setting: "1"}).config == Compiled(files, "1:t").config
    assert Compiled(files | {"0": "FROM alpine AS t"}, "t").config == Compiled(files, "1:t").config


@pytest.mark.parametrize("wishes", [("true", "false"), ("false", "true")])
def test_twins_are_scanned_if_either_file_asks(wishes):
    def images(need):
        fact = shell_image(need)
        return fact._replace(config=json.dumps({**json.loads(fact.config), "config": {"Cmd": ["scan"]}}).encode())

    twins = (f"ARG BUILDKIT_SBOM_SCAN_STAGE={wish} ; FROM alpine AS x ; RUN x" for wish in wishes)
    files = dict(zip("ab", twins, strict=True))
    files["c"] = "ARG BUILDKIT_SBOM_SCAN_STAGE=false ; FROM scratch AS c ; COPY --from=x / /"
    build = Compiled(files, "c", opts={"attest:sbom": "generator=busybox"}, images=images).build
    assert b"/run/src/extras/sbom-x" in marshal(build.sbom).SerializeToString()
