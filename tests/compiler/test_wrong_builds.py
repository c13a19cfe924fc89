"""Inputs that once built the wrong thing without a word, or showed the wrong thing."""

import json

import pytest

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Source
from multidf.base.llb.definition import marshal
from tests.support.literal import Compiled, Link, error, shell_image

LOCAL = {"MULTIDF_DUPLICATES": "local"}


@pytest.mark.parametrize("target", ["b", "c"])
def test_twins_whose_triggers_resolve_differently_do_not_fold(target):
    files = {"A": "FROM alpine AS base ; ONBUILD COPY --from=build /who /who"}
    for name in "bc":
        files[name] = f"FROM alpine AS build ; RUN echo {name} >/who ; FROM base AS app ; FROM app AS {name}"
    assert Compiled(files, target, **LOCAL).commands() == [f"echo {target} >/who"]
    assert 'duplicate stage "app"' in error(files, "app", **LOCAL)


def test_an_ambiguous_source_of_the_epoch_is_an_error():
    files = {name: f"FROM scratch AS stamp ; ADD https://example.test/{name} /" for name in "ab"}
    files["t"] = "FROM alpine AS t"
    message = error(files, "t", SOURCE_DATE_EPOCH="stamp", **LOCAL)
    assert 'duplicate stage "stamp" is defined differently at a:1 and b:1' in message
    assert Compiled(files | {"b": files["a"]}, "t", SOURCE_DATE_EPOCH="stamp", **LOCAL).images() == ["alpine"]


PARTS = {"a.Dockerfile": "FROM scratch AS a ; COPY . /", "a.Dockerfile.dockerignore": "notes.txt"}


def test_a_companion_survives_a_pattern_that_removes_its_name():
    files = {f"parts/{name}": text for name, text in PARTS.items()}
    files["E"] = "# include=parts/* ; # include=!parts/*.Dockerfile.*"
    assert Compiled(files, "a", entry="E").transfers() == [([], ["notes.txt"])]


@pytest.mark.parametrize("includes", [["parts/*.Dockerfile"], ["parts"], ["parts/a.Dockerfile", "parts/b.Dockerfile"]])
def test_a_linked_folder_is_as_good_as_the_real_one(includes):
    files = {f"real/{name}": text for name, text in PARTS.items()}
    files |= {"real/b.Dockerfile": "FROM a AS b", "parts": Link("real")}
    files["E"] = " ; ".join(f"# include={each}" for each in includes)
    compiled = Compiled(files, "b", entry="E")
    assert compiled.paths() == ["E", "parts/a.Dockerfile", "parts/b.Dockerfile"]
    assert compiled.transfers() == [([], ["notes.txt"])]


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


@pytest.mark.parametrize("password", ["pàss", "pÅss", "p\u00a0ss", "пaхss"])  # noqa: RUF001
def test_a_password_that_is_not_ascii_is_masked(password):
    line = f'ADD ["https://me:{password}@example.test/f", "/f"]'
    data = f"FROM scratch\n{line}\n".encode()
    (in_source_map,) = marshal(Compiled({"f": data}).build.root).Source.infos
    shown = [in_source_map.data, excerpts.around(Source("f", data), [], 1000), excerpts.clip(line.encode(), 200)]
    for each in [*shown, str(BuildError(line)).encode()]:
        assert b"https://xxxxx:xxxxx@example.test/f" in each


def test_a_missing_image_in_a_mount_is_blamed_on_the_reached_run():
    run = "RUN --mount=type=cache,target=/c \\ ;   --mount=from=missing,target=/m \\ ;   true"
    with pytest.raises(BuildError, match="missing") as failure:
        _ = Compiled({"f": f"FROM alpine AS unreached ; {run} ; FROM alpine ; RUN first ; {run} ; RUN last"}).build
    assert [(place.first, place.last) for place in failure.value.places] == [(7, 9)]


@pytest.mark.parametrize("setting", ["SOURCE_DATE_EPOCH", "BUILDKIT_DISABLE_ONBUILD"])
def test_the_first_of_two_twin_targets_does_not_decide_a_setting(setting):
    files = {value: f"ARG {setting}={value} ; FROM alpine AS t" for value in "01"}
    assert f"disagree on the default of ARG {setting}, at 0:1 and 1:1" in error(files, "t")
    assert Compiled(files, "t", **{setting: "1"}).config == Compiled(files, "1:t").config
    assert Compiled(files | {"0": "FROM alpine AS t"}, "t").config == Compiled(files, "1:t").config


def test_the_first_of_two_twins_does_not_decide_the_source_of_the_epoch():
    files = {name: f"ARG G={name} ; FROM scratch AS stamp ; ADD https://example.test/$G /" for name in "ab"}
    files["t"] = "FROM scratch AS t"
    assert "different sources at a:2 and b:2" in error(files, "t", SOURCE_DATE_EPOCH="stamp")
    assert Compiled(files, "t", SOURCE_DATE_EPOCH="stamp", G="given").build


def test_a_file_of_the_context_is_not_taken_for_an_equal_one_in_another_folder():
    text = "FROM alpine"
    files = {"E": "# include=a/Dockerfile ; # include=context:b/Dockerfile", "a/Dockerfile": text, "b/Dockerfile": text}
    program = Compiled(files, entry="E").compiler.program
    assert [file.source.path for file in program.files] == ["E", "a/Dockerfile", "b/Dockerfile"]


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
