"""Inputs on which a tool once disagreed with the build, and the command lines of `publish`."""

import json
import ntpath
import os
import subprocess
import sys

import pytest

from multidf.base.files import links
from multidf.base.files.disk import DiskSource
from multidf.cli.main import main
from tests.support.edits import commit, git
from tests.tools.test_affected import IMAGES, one, repo  # noqa: F401

# ruff: noqa: F811


def said(capsys, *words, status=0):
    assert main(words) == status
    return capsys.readouterr()


def test_two_dots_after_a_link_leave_its_target(repo, capsys):
    links_and_files = {"sub": "-> deep/dir", "ctx": "-> sub/../x", "deep/dir/keep": "", "E": "# image=app ctx"}
    repo.start(links_and_files | {"x/Dockerfile": "FROM wrong", "deep/x/Dockerfile": "FROM right ; COPY f /"})
    assert "right" in said(capsys, "graph", "E").out
    repo.write({"x/f": "1"})
    assert repo.listed(path="E") == ""
    repo.write({"deep/x/f": "1"})
    assert repo.listed(path="E") == "app"


@pytest.mark.parametrize(
    "target", ["a/b", "l/..", "l/../b", "l/../../a/l2", "a/../l", "gone/../a", "loop", "a/b/f/../f"]
)
def test_a_link_leads_where_the_system_says(repo, target):
    repo.write({"a/b/f": "", "l": "-> a/b", "a/l2": "-> b/f", "loop": "-> loop", "start": f"-> {target}"})
    entry = links.resolve(DiskSource("."), ["start"])["start"].entry
    assert (entry and entry.path) == (os.path.relpath(os.path.realpath("start")) if os.path.exists("start") else None)


_TOOL = {"E": "# image=t -t acme/t t ; # image=user user", "t/Dockerfile": "FROM scratch"}
_ALT = "ARG ALT={} ; FROM --platform=linux/${{TARGETARCH/arm64/$ALT}} acme/t"
_SOURCE = "ARG SOURCE_DATE_EPOCH=src ; ARG V={} ; FROM scratch AS src ; ADD https://example.invalid/$V /"
_TWO_SOURCES = {"E": "# include=*.df ; FROM scratch AS app", "a.df": _SOURCE.format(1), "b.df": _SOURCE.format(1)}
_FROM_BASE = "FROM alpine AS a ; "
CASES = {
    "a quoted name": (one('ARG TARGETARCH ; ENV "A"=$TARGETARCH ; COPY bin/$A /'), {"bin/arm64": "1"}, "a"),
    "a name from a variable": (one("ARG TARGETARCH N=A ; ENV $N=$TARGETARCH ; COPY $A /"), {"s390x": "1"}, "a"),
    "a mount's source": (one("ARG TARGETARCH ; RUN --mount=source=$TARGETARCH,target=/m x"), {"386": "1"}, "a"),
    "an operand of the platform": (
        _TOOL | {"user/Dockerfile": _ALT.format("arm64")},
        {"user/Dockerfile": _ALT.format("386")},
        "user",
    ),
    "the epoch's source": (_TWO_SOURCES, {"a.df": _SOURCE.format(2), "b.df": _SOURCE.format(2)}, "app src"),
    "an owner from a base": ({"Dockerfile": _FROM_BASE + "COPY --chown=${NB_UID} --chmod=$M a /a"}, {"b": "1"}, ""),
    "a mount's target from a base": (
        {"Dockerfile": _FROM_BASE + "RUN --mount=source=a,target=$HOME/a x"},
        {"b": "1"},
        "",
    ),
    "a variable that is set again": ({"Dockerfile": _FROM_BASE + "ENV S=$B ; ENV S=a ; COPY $S /"}, {"b": "1"}, ""),
    "a step that needs its base": ({"Dockerfile": _FROM_BASE + "COPY ${S:?} /"}, {"b": "1"}, "a"),
    "an excluded file": (one("COPY --exclude=*.md d /") | {"d/x": ""}, {"d/a.md": "1"}, ""),
}


@pytest.mark.parametrize("name", CASES)
def test_affected_sees_what_the_compiler_does(repo, name):
    before, edit, expected = CASES[name]
    repo.start(before)
    repo.write(edit)
    assert repo.listed(path="E" if "E" in before else "Dockerfile") == expected


def test_the_epoch_comes_from_the_stage_that_the_build_chooses(repo):
    """Within one file the first stage of the name counts, though the last is the one that the file offers."""
    text = "ARG SOURCE_DATE_EPOCH=src ; FROM scratch AS src ; ADD https://example.invalid/{} / ; FROM scratch AS src ; FROM scratch AS app"
    repo.start({"Dockerfile": text.format(1)})
    repo.write({"Dockerfile": text.format(2)})
    assert repo.listed("--target=app") == "app"


@pytest.mark.parametrize("name", ["alpine:latest", "docker.io/library/alpine"])
def test_graph_takes_a_context_as_the_build_does(repo, capsys, name):
    repo.write({"Dockerfile": "FROM alpine", "d/x": ""})
    graph = json.loads(said(capsys, "graph", "Dockerfile", "--format=json", f"--build-context={name}=d").out)
    assert [(each["name"], each["kind"]) for each in graph["external"]] == [("alpine", "context")]


def piped(data):
    done = subprocess.run(
        [sys.executable, "-m", "multidf", "affected", "--offline", "Dockerfile"], input=data, capture_output=True
    )
    return done.returncode, done.stdout.decode().split() or done.stderr.decode()


@pytest.mark.parametrize(
    "data",
    [
        b'["web/src/x", "tool/gone"]',
        b"web/src/x tool/gone\n",
        b"web/src/x,tool/x",
        b"M\tweb/src/x\nR100\ttool/gone\tREADME\n",
        b"M\0web/src/x\0D\0tool/gone\0",
        b" M web/src/x\n?? tool/new name\n",
        "\ufeffweb/src/x\r\ntool/x\r\n".encode(),
        "web/src/x\r\ntool/x\r\n".encode("utf-16"),
    ],
)
def test_lists_of_paths(repo, data):
    repo.start(IMAGES)
    assert piped(data) == (0, ["web", "tool"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b'[{"path": "a"}]', "JSON"), (b'[\\"a\\"]', "JSON"), ("web/src/x".encode("utf-16-le"), "UTF-16")],
)
def test_a_list_that_cannot_be_read(repo, data, cause):
    repo.start(IMAGES)
    status, message = piped(data)
    assert status == 1 and cause in message


def test_a_sparse_checkout(repo):
    repo.start(IMAGES)
    repo.write({"base/lib/x": "2"})
    commit(repo.folder)
    git(repo.folder, "sparse-checkout", "set", "tool")
    assert not (repo.folder / "base").exists()
    assert (
        repo.run("Dockerfile", "--since=HEAD~").out == repo.run("Dockerfile", stdin="base/lib/x").out == "base\nweb\n"
    )
    assert repo.listed() == ""


def test_a_submodule_is_the_reason(repo, tmp_path):
    git(tmp_path, "init", "-q", "inner")
    (tmp_path / "inner/Dockerfile").write_text("FROM scratch")
    commit(tmp_path / "inner")
    git(repo.folder, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../inner", "lib")
    repo.start({"Dockerfile": "# image=in lib ; FROM scratch AS all ; COPY . / ; FROM scratch AS one ; COPY lib/x /"})
    repo.write({"lib/x": "2"})
    reasons = "".join(f"{name}: the submodule lib changed\n" for name in ("in", "all", "one"))
    assert (
        repo.run("Dockerfile", "--since=HEAD", "--why").out
        == repo.run("Dockerfile", "--why", stdin="lib").out
        == reasons
    )


@pytest.fixture
def windows(monkeypatch):
    """Each function of `os.path` that gives a path gives it with backslashes, and the system takes either slash."""

    def with_backslashes(function):
        return lambda *paths, **more: function(*(str(path).replace("\\", "/") for path in paths), **more).replace(
            "/", "\\"
        )

    def with_either_slash(function):
        return lambda path, *more, **others: function(
            path.replace("\\", "/") if isinstance(path, str) else path, *more, **others
        )

    simulated = type(os.path)("path")
    vars(simulated).update(vars(ntpath))
    for name in ("realpath", "abspath", "relpath"):
        setattr(simulated, name, with_backslashes(getattr(os.path, name)))
    for name in ("isdir", "isfile", "islink", "lexists", "exists"):
        setattr(simulated, name, with_either_slash(getattr(os.path, name)))
    system = type(os)("os")
    vars(system).update(vars(os), path=simulated, sep="\\")
    for name in ("lstat", "scandir", "readlink", "walk"):
        setattr(system, name, with_either_slash(getattr(os, name)))
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda words, **more: run([str(word).replace("\\", "/") for word in words], **more)
    )
    for name in ("cli.affected", "cli.bake", "tools.affected.find", "tools.bakewriter.printing"):
        __import__(f"multidf.{name}")
    for name, module in list(sys.modules.items()):
        if name.startswith("multidf.") and getattr(module, "os", None) is os:
            monkeypatch.setattr(module, "os", system)


def test_paths_are_posix_on_windows(repo, windows, capsys):
    repo.start({f"sub/{name}": text for name, text in IMAGES.items()} | {"sub/df/tool": "FROM scratch"})
    repo.write({"sub/base/lib/x": "2", "sub/Dockerfile": IMAGES["Dockerfile"].replace("=tool", "=tool -f df/tool")})
    capsys.readouterr()
    assert "base: sub/base/lib/x changed" in repo.run("sub\\Dockerfile", "--context=sub", "--since=HEAD", "--why").out
    assert repo.run("sub/Dockerfile", "--context=sub", stdin="sub\\base\\lib\\x").out == "base\nweb\n"
    tool = json.loads(said(capsys, "bake", "sub\\Dockerfile", "--context=.\\sub", "--stock").out)["target"]["tool"]
    assert (tool["context"], tool["dockerfile"]) == ("sub/tool", "../df/tool")


def test_a_usage_error_has_no_colour_codes(capsys, monkeypatch):
    """Python 3.14 colours the usage of a parser whose `color` is set, if the terminal has colours."""
    monkeypatch.setenv("FORCE_COLOR", "1")
    usage = __import__("argparse").ArgumentParser.format_usage
    monkeypatch.setattr(
        "argparse.ArgumentParser.format_usage", lambda self: "\x1b[1m" * getattr(self, "color", True) + usage(self)
    )
    assert said(capsys, "check", "--wrong", status=2).err.startswith("usage: multi-df check")


_NEAR = {
    "E": "# image=base -t acme/base:1.4 base ; # image=web -t acme/web:2 web",
    "base/Dockerfile": "FROM acme/base:1.3",
}


@pytest.mark.parametrize(
    "line",
    [
        "ARG TAG=latest ; FROM acme/base:$TAG",
        f"ARG A ; FROM acme/base:1.4@sha256:{'1' * 64}",
        "FROM scratch ; COPY --from=acme/base / /",
    ],
)
@pytest.mark.parametrize("command", [["check"], ["graph"], ["bake"], ["hash", "--offline"]])
def test_a_reference_that_just_misses_a_tag(repo, capsys, line, command):
    def warnings(files):
        repo.write(_NEAR | files)
        return "".join(said(capsys, *command, "E"))

    text = warnings({"web/Dockerfile": line})
    assert "web/Dockerfile:2" in text and "declared at E:1" in text and text.count("is pulled:") == 1
    assert "is pulled:" not in warnings({"web/Dockerfile": f"# check=skip=NearlyDeclaredImage ; {line}"})
    assert "is pulled:" not in warnings({"E": "# check=skip=all ; " + _NEAR["E"], "web/Dockerfile": line})


def test_a_tag_that_expands_to_nothing_is_left_out(repo, capsys):
    repo.write(
        {"E": "# image=web -t acme/web -t ${EXTRA:+acme/web:$EXTRA} . ; ARG EXTRA", "Dockerfile": "FROM scratch"}
    )
    for words, tags in (([], ["acme/web"]), (["--build-arg=EXTRA=2"], ["acme/web", "acme/web:2"])):
        assert json.loads(said(capsys, "bake", "E", *words).out)["target"]["web"]["tags"] == tags


def test_what_bake_prints_grows_in_step_with_the_images(repo, capsys):
    def size(count):
        lines = " ; ".join(f"# image=i{number:03} -t acme/i{number:03} ." for number in range(count))
        repo.write({"E": lines, "Dockerfile": "FROM scratch ; COPY lib /"})
        return len(said(capsys, "bake", "E").out)

    assert size(400) < 4.1 * size(100)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--set", "*.args.A=1"], "--build-arg"),
        (["--set=web.platform=linux/arm64"], "--platform"),
        (["--set", "web.tags+=x"], "before the `--`"),
        (["--no-cache"], "--rebuild"),
        (["-fmore.hcl"], "before the `--`"),
        (["--builder", "b", "web"], "name images"),
        (["--print"], "--dry-run"),
    ],
)
def test_publish_refuses_what_would_change_the_build(capsys, words, advice):
    assert advice in said(capsys, "publish", "E", "--", *words, status=2).err
