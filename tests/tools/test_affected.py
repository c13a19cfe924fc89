"""`multi-df affected` on small repositories. integration/test_edits.py compares it with real builds."""

import json

import pytest

from tests.support.edits import commit, git
from tests.support.repos import IMAGES, one, repo  # noqa: F401

# ruff: noqa: F811

STAGES = "FROM scratch AS a ; COPY a /a ; FROM scratch AS b ; COPY b /b ; FROM a AS c"


def entry(old, new):
    assert old in IMAGES["Dockerfile"]
    return {"Dockerfile": IMAGES["Dockerfile"].replace(old, new)}


_BASIC = {"Dockerfile": STAGES, "a/x": "1", "a/y.log": "1", "b/x": "1"}
_LINKED = {
    "Dockerfile": "# include=*.Dockerfile",
    "args.Dockerfile": "ARG V=1 ; ARG W=1",
    "a.Dockerfile": "FROM alpine:$V AS a ; ONBUILD COPY hook /",
    "b.Dockerfile": "FROM a AS b ; ARG W ; FROM scratch AS c ; COPY --from=a /x /",
}
_ARCH = "ARG TARGETARCH ; COPY bin/$TARGETARCH /"
_BY_ARCH = "FROM scratch AS on-amd64 ; FROM scratch AS on-s390x ; ENV A={} ; FROM on-$TARGETARCH AS a"
_BY_TARGET = "FROM scratch AS a ; ARG TARGETSTAGE ; COPY $TARGETSTAGE / ; FROM a AS b ; FROM a AS c"
CASES = {
    "nothing": (_BASIC, {}, ""),
    "content": (_BASIC, {"a/x": "2"}, "a c"),
    "untracked": (_BASIC, {"b/new": "2"}, "b"),
    "deleted": (_BASIC, {"b/x": None}, "b"),
    "renamed": (_BASIC, {"a/x": None, "b/y": "1"}, "a b c"),
    "unread": (_BASIC, {"ab": "1"}, ""),
    "comment": (_BASIC, {"Dockerfile": "# Hello ; " + STAGES.replace("COPY a", "copy  a")}, ""),
    "another stage": (_BASIC, {"Dockerfile": STAGES.replace("/b", "/d")}, "b"),
    "new stage": (_BASIC, {"Dockerfile": f"FROM scratch AS d ; {STAGES}"}, "d"),
    "syntax line": (_BASIC, {"Dockerfile": f"# syntax=myorg/multi-df:2 ; {STAGES}"}, "a b c"),
    "old does not load": (_BASIC | {"Dockerfile": STAGES + " ; WHAT"}, _BASIC, "a b c"),
    "old is missing": ({"a/x": "1"}, _BASIC, "a b c"),
    "ignored": (_BASIC | {".dockerignore": "**/*.log"}, {"a/y.log": "2"}, ""),
    "exception": (_BASIC | {".dockerignore": "a ; !a/x"}, {"a/x": "2"}, "a c"),
    "new folder of ignored files": (_BASIC | {".dockerignore": "**/*.log"}, {"b/new/z.log": "2"}, "b"),
    "hidden": (_BASIC, {".dockerignore": "**/*.log"}, "a c"),
    "shown": (_BASIC | {"Dockerfile.dockerignore": "**/*.log"}, {"Dockerfile.dockerignore": None}, "a c"),
    "idle rule": (_BASIC, {".dockerignore": "**/*.tmp"}, ""),
    "wildcard": (one("COPY */*.json /"), {"d/p.json": "1"}, "a"),
    "beside a wildcard": (one("COPY */*.json /"), {"d/p.txt": "1", "top": "1"}, ""),
    "parents": (one("COPY --parents d/./**/*.go /"), {"d/e/f/m.go": "1"}, "a"),
    "bind mount": (one("RUN --mount=source=d,target=/d true"), {"d/x": "1"}, "a"),
    "behind a link": (one("COPY l/x /", l="-> m", m="-> /d"), {"d/x": "1"}, "a"),
    "beside a link": (one("COPY l/x /", l="-> d"), {"d/y": "1"}, ""),
    "retargeted link": (one("COPY l/x /", l="-> m", m="-> d"), {"m": "-> e"}, "a"),
    "link under a wildcard": (one("COPY d/*/x /") | {"d/l": "-> ../e"}, {"e/x": "1"}, "a"),
    "link in a copied folder": (one("COPY d /") | {"d/l": "-> ../e"}, {"e/x": "1"}, ""),
    "hidden link": (one("COPY l/x /", l="-> d") | {"d/x": "1"}, {".dockerignore": "l"}, "a"),
    "circular link": (one("COPY l*/x /", l="-> l"), {"y": "1"}, ""),
    "linked Dockerfile": ({"Dockerfile": "-> real", "real": STAGES}, {"real": STAGES.replace("/b", "/d")}, "a b c"),
    "path from a base": ({"Dockerfile": "FROM alpine AS a ; COPY $SRC /"}, {"any": "1"}, "a"),
    "the same through ENV": ({"Dockerfile": "FROM alpine AS a ; ENV S=$B/x ; FROM a AS b ; COPY $S /"}, {"y": ""}, "b"),
    "destination from a base": ({"Dockerfile": "FROM alpine AS a ; COPY x $HOME"}, {"y": "1"}, ""),
    "platform in a path": (one(_ARCH), {"bin/riscv64": "1"}, "a"),
    "platform in FROM": ({"Dockerfile": _BY_ARCH.format(1)}, {"Dockerfile": _BY_ARCH.format(2)}, "on-s390x a"),
    "platform through variables": (
        {"Dockerfile": "ARG A=$TARGETARCH ; FROM scratch AS a ; ARG A ; ENV B=${A} ; FROM a AS b ; COPY $B /"},
        {"s390x": "1"},
        "b",
    ),
    "platform through an image": (
        IMAGES | {"base/Dockerfile": "FROM scratch ; ARG TARGETARCH ; ENV A=$TARGETARCH ; ONBUILD COPY $A /"},
        {"web/s390x": "1"},
        "web",
    ),
    "platform in a default": (
        {"Dockerfile": "ARG A=amd64 ; FROM scratch AS a ; ARG A ; FROM scratch AS b"},
        {"Dockerfile": "ARG A=$TARGETARCH ; FROM scratch AS a ; ARG A ; FROM scratch AS b"},
        "a",
    ),
    "platform of FROM": (
        {"Dockerfile": "FROM --platform=$BUILDPLATFORM alpine AS a"},
        {"Dockerfile": "FROM --platform=$TARGETPLATFORM alpine AS a"},
        "a",
    ),
    "target in a path": ({"Dockerfile": _BY_TARGET}, {"b": "1"}, "b"),
    "epoch": (_BASIC, {"Dockerfile": f"ARG SOURCE_DATE_EPOCH=1 ; {STAGES}"}, "a b c"),
    "global ARG in FROM": (_LINKED, {"args.Dockerfile": "ARG V=2 ; ARG W=1"}, "a b c"),
    "global ARG in a stage": (_LINKED, {"args.Dockerfile": "ARG V=1 ; ARG W=2 ; ARG X=1"}, "b"),
    "trigger of a stage": (_LINKED, {"hook": "1"}, "b"),
    "removed file": (_LINKED, {"a.Dockerfile": None}, "b c"),
    "moved file": (_LINKED, {"a.Dockerfile": None, "z.Dockerfile": _LINKED["a.Dockerfile"]}, ""),
    "base image": (IMAGES, {"base/lib/x": "2"}, "base web"),
    "trigger of an image": (IMAGES, {"web/hook": "2"}, "web"),
    "trigger in its own image": (IMAGES, {"base/hook": "2"}, ""),
    "image's ignore file": (IMAGES, {"web/.dockerignore": "src/x", ".dockerignore": "tool"}, "web"),
    "image's file breaks": (IMAGES, {"base/Dockerfile": "WHAT"}, "base web"),
    "label": (IMAGES, entry("-t acme/base", "--label a=b -t acme/base"), "base web"),
    "further tag": (IMAGES, entry("-t acme/base", "-t more -t acme/base"), "base"),
    "tag no longer links": (IMAGES, entry("acme/base", "acme/other"), "base web"),
    "build-arg": (IMAGES, entry("-t acme/web", "--build-arg V=1 -t acme/web"), "web"),
    "unused build-arg": (IMAGES, entry("-t acme/web", "--build-arg X=1 -t acme/web"), ""),
    "predefined build-arg": (
        IMAGES,
        entry("-t acme/web", "--build-arg BUILDKIT_SANDBOX_HOSTNAME=h -t acme/web"),
        "web",
    ),
    "target": (IMAGES, entry("-t acme/web", "--target first -t acme/web"), "web"),
    "context": (IMAGES, entry("=tool tool", "=tool -f tool/Dockerfile web"), "tool"),
    "folder as a base": (IMAGES | entry("=tool", "=tool --build-context alpine=d") | {"d/x": "1"}, {"d/y": ""}, "tool"),
}


@pytest.mark.parametrize("name", CASES)
def test_edit(repo, name):
    before, edit, expected = CASES[name]
    repo.start(before)
    repo.write(edit)
    assert repo.listed() == expected
    # With only the names of the files to go by, it may list more but never less.
    assert set(repo.run("Dockerfile", stdin="\n".join(edit)).out.split()) >= set(expected.split())


def test_mode_and_empty_folder(repo):
    repo.start(_BASIC)
    (repo.folder / "b/x").chmod(0o755)
    assert repo.listed() == "b"
    (repo.folder / "a/empty").mkdir()
    assert repo.listed() == "a b c"


def test_options(repo):
    repo.start(one(_ARCH + " ; ARG D=x ; COPY $D /"))
    repo.write({"bin/arm64": "1"})
    assert repo.listed("--platform", "linux/amd64") == ""
    assert repo.listed("--platform", "linux/amd64,linux/arm64") == "a"
    assert repo.listed("--platform", "linux/amd64", "--build-arg", "D=bin") == "a"
    assert (repo.listed("--target", "other"), repo.listed("--target", "a")) == ("", "a")
    assert "could not be found" in repo.run("Dockerfile", "--target", "b", status=1).err


def test_images_after_an_entry_file(repo):
    """Each is also the name of a folder."""
    repo.start(IMAGES)
    repo.write({"base/lib/x": "2"})
    answers = [repo.run("Dockerfile", *names.split(), "--since=HEAD").out for names in ("web", "tool", "tool base")]
    assert answers == ["web\n", "", "base\n"]
    assert "nothing" in repo.run("Dockerfile", "nothing", "--since=HEAD", status=1).err


def test_named_folder(repo):
    repo.start(one("COPY --from=lib x* /") | {"d/x": "1", "d/.dockerignore": "x2"})
    named = ("--build-context", "lib=d")
    repo.write({"d/y": "1", "d/x2": "1"})
    assert repo.listed(*named) == ""
    repo.write({"d/.dockerignore": None})
    assert (repo.listed(*named), repo.listed()) == ("a", "")
    assert repo.listed("--build-context", "other=d") == "other"


def test_from_a_subfolder(repo, monkeypatch):
    repo.start({f"sub/{name}": text for name, text in _BASIC.items()} | {"a/x": "1"})
    repo.write({"a/x": "2", "sub/b/x": "2"})
    assert repo.listed("--context", "sub", path="sub") == "b"
    monkeypatch.chdir("sub")
    assert repo.listed() == repo.listed(path=".") == "b"
    assert repo.run("Dockerfile", stdin="sub/b/x\n").out == repo.run("Dockerfile", stdin="b/x\n").out == "b\n"


def test_names_on_stdin(repo):
    repo.start(IMAGES)
    assert repo.run("Dockerfile").out == ""
    assert repo.run("Dockerfile", stdin='"web/src/\\303\\251"\r\n').out == "web\n"
    assert repo.run("Dockerfile", stdin="tool/x\0README\0").out == "tool\n"
    assert repo.run("Dockerfile", "--why", stdin="web/Dockerfile").out == "web: web/Dockerfile changed\n"


def test_submodule(repo, tmp_path):
    git(tmp_path, "init", "-q", "inner")
    (tmp_path / "inner/x").write_text("1")
    commit(tmp_path / "inner")
    git(repo.folder, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../inner", "lib")
    repo.start(one("COPY lib/x /"))
    assert repo.listed() == ""
    repo.write({"lib/x": "2"})
    assert repo.listed() == "a"


def test_a_commit_changes_what_reads_the_repository_itself(repo):
    repo.start(one("RUN --mount=source=.git,target=/g true"))
    commit(repo.folder)
    assert repo.run("Dockerfile", "--since", "HEAD~").out == "a\n"


def test_output(repo):
    repo.start(IMAGES)
    assert repo.listed("--format", "json") == "[]"
    repo.write({"base/lib/x": "2"})
    said = repo.run("Dockerfile", "--since", "HEAD", "--format", "json", "--why")
    assert json.loads(said.out) == ["base", "web"] and "ONBUILD" in said.err
    chains = "base: base/lib/x changed\nweb -> web:first -> base: base/lib/x changed\n"
    assert repo.run("Dockerfile", "--since", "HEAD", "--why").out == chains


def test_errors(repo, tmp_path, monkeypatch):
    repo.start(_BASIC)
    commit(repo.folder)
    for ref in ("nowhere", "", "--all", "HEAD~..HEAD", "^HEAD"):
        assert "no such commit" in repo.run("Dockerfile", f"--since={ref}", status=1).err
    assert "not a folder" in repo.run("Dockerfile", "--build-context", "x=nowhere", status=1).err
    repo.write({"Dockerfile": "WHAT"})
    assert "unknown instruction" in repo.run("Dockerfile", "--since", "HEAD", status=1).err
    git(tmp_path, "clone", "-q", "--depth=1", repo.folder.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "shallow clone" in repo.run("Dockerfile", "--since", "HEAD~", status=1).err
