"""The commands that need no daemon."""

import json
import subprocess
import sys

import pytest

from multidf import __version__
from multidf.cli.build import Arguments
from multidf.compiler.request import stock
from tests.support.literal import Compiled


@pytest.fixture
def run(tmp_path):
    def run(*words, files=None, status=0):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace(" ; ", "\n") + "\n")
        done = subprocess.run([sys.executable, "-m", "multidf", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr and "bug in" not in done.stderr
        return done

    return run


def test_conventions(run):
    assert run("--version").stdout == f"multi-df {__version__} (matches docker/dockerfile:{stock.CURRENT})\n"
    assert "assemble" in run("--help").stdout and "--local dockerfiles=" in run("build", "--help").stdout
    for words in ([], ["nothing"], ["graph"], ["build"], ["build", "--opt"], ["build", "--frontend=other"]):
        assert "usage:" in run(*words, status=2).stderr
    assert "missing: No such file" in run("check", "missing", status=1).stderr


def test_buildctl_arguments_are_sorted_out():
    arguments = Arguments(
        ["--addr", "a", "-local=dockerfiles=x=y", "--local", "context=.", "--no-cache", "--opt=source=s"]
    )
    assert arguments.for_buildctl == ["--addr", "a"]
    assert arguments.for_build == ["--local", "context=.", "--no-cache", "--opt", "source=s"]
    assert (arguments.dockerfiles, arguments.opts) == (["x=y"], {"source": "s"})


def test_a_server_name_is_never_taken_for_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "builder").mkdir()
    arguments = Arguments(["--tlsservername", "builder", "--tlsdir", "builder"])
    assert arguments.for_buildctl == ["--tlsservername", "builder", "--tlsdir", str(tmp_path / "builder")]


def test_check(run):
    files = {
        "d/a.Dockerfile": "FROM alpine AS a ; ENV A=$MAYBE",
        "d/s/Dockerfile": "FROM a AS b ; COPY x.log / ; CMD x",
    }
    done = run("check", "d", files=files | {".dockerignore": "*.log"}, status=1)
    assert "d/s/Dockerfile:2\n" in done.stdout and "d/s/Dockerfile:3\n" in done.stdout and "MAYBE'" not in done.stdout
    assert "d/a.Dockerfile:2: $MAYBE is undefined, unless the base image sets it" in done.stderr
    assert "no warnings" in run("check", "d", "--target=a").stdout
    assert len(json.loads(run("check", "d", "--format=json", status=1).stdout)["warnings"]) == 2
    assert "d/e.Dockerfile:1: " in run("check", "d", files={"d/e.Dockerfile": "FORM x"}, status=1).stderr


def test_targets_of_an_entry_file_and_its_includes(run):
    files = {"top/entry": "# include=lib/* ; FROM a AS b", "top/lib/x": "# a is shared ; FROM alpine AS a"}
    assert (
        run("targets", "top/entry", files=files).stdout
        == "TARGET      DESCRIPTION\nb (default) \na           is shared\n"
    )


def test_a_link_cannot_leave_its_folder(run, tmp_path):
    run("targets", "d", files={"outside": "FROM scratch", "d/Dockerfile": "FROM scratch"})
    (tmp_path / "d/x.Dockerfile").symlink_to("../outside")
    assert "d/x.Dockerfile:1: this symbolic link points outside" in run("targets", "d", status=1).stderr


def test_graph_escapes_names(run):
    name = 'a"] --> <b>#1\\.Dockerfile'
    files = {name: "FROM alpine AS end", "b": "FROM scratch AS b ; COPY --from=end x y"}
    assert '["a#34;#93; --#62; #60;b#62;#35;1#92;.Dockerfile"]' in run("graph", name, "b", files=files).stdout
    assert 'label="a\\"] --> <b>#1\\\\.Dockerfile"' in run("graph", name, "b", "--format=dot").stdout
    graph = json.loads(run("graph", name, "b", "--format=json").stdout)
    assert [file["path"] for file in graph["files"]] == [name, "b"]
    assert [(edge["from"], edge["to"], edge["kind"]) for edge in graph["edges"]] == [
        ("x0", "s0", "FROM"),
        ("s0", "s1", "COPY"),
    ]


ASSEMBLED = {
    "file-local defaults": {
        "1": "ARG I=alpine V='a $b' ; FROM $I AS a ; ARG V ; RUN x",
        "2": "ARG I=ubuntu V=2 ; FROM $I AS t ; ARG V ; COPY --from=a $V y",
    },
    "numbers": {
        "1": "FROM ubuntu ; RUN 1 ; FROM alpine AS a ; COPY --from=0 x y",
        "2": "FROM busybox ; FROM a AS t ; COPY --from=0 x y",
    },
    "escapes": {
        "1": '# escape=` ; FROM alpine AS a ; ENV P=c:\\d Q="`"`$\\" ; COPY --chown=a\\b c\\d ` ;  e ; RUN dir c:\\',
        "2": "FROM a AS t ; ENV R=\\$`x ; RUN y",
    },
    "own build stages": {
        "1": "FROM alpine AS build ; FROM build AS a",
        "2": "FROM ubuntu AS build ; FROM a AS t ; RUN --mount=from=build,dst=/é y",
    },
    "an image with a stage's name": {"1": "FROM alpine AS busybox ; COPY --from=busybox x y", "2": "FROM busybox AS t"},
    "stages by platform": {
        "1": "FROM on-$TARGETARCH AS t ; ARG GIVEN=no ; RUN x",
        "2": "FROM alpine AS on-amd64 ; FROM ubuntu AS on-arm64",
    },
}


@pytest.mark.parametrize("platform", ["linux/amd64", "linux/arm64"])
@pytest.mark.parametrize("name", ASSEMBLED)
def test_the_assembled_file_has_the_same_ops(run, name, platform):
    files, arguments = ASSEMBLED[name], {"MULTIDF_DUPLICATES": "local", "GIVEN": "yes"}
    text = run(
        "assemble", "--target=t", *(f"--build-arg={k}={v}" for k, v in arguments.items()), *files, files=files
    ).stdout
    linked, joined = (
        Compiled(files, "t", opts={"platform": platform}, **arguments),
        Compiled({"f": text.encode()}, opts={"platform": platform}),
    )
    assert joined.ops(names=False) == linked.ops(names=False), text
    assert joined.build.image.to_json() == linked.build.image.to_json()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"1": "FROM scratch AS a ; COPY x y", "1.dockerignore": "x", "2": "FROM a AS t ; COPY x y"},
            "different ignore rules",
        ),
        (
            {"1": "ARG V=$TARGETARCH ; FROM scratch AS a ; ARG V", "2": "ARG V=2 ; FROM a AS t ; ARG V"},
            "varies by platform",
        ),
    ],
)
def test_what_one_file_cannot_say(run, files, words):
    done = run("assemble", "--target=t", "1", "2", files=files, status=1)
    assert "cannot be expressed in one Dockerfile" in done.stderr and words in done.stderr and not done.stdout
