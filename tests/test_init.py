"""`multi-df init`, on folders. A script that prints a fixed answer stands in for `docker`."""

import json
import os

import pytest

from multidf.cli.main import main
from multidf.request.options import Options
from multidf.tools.local import LocalFiles


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Gives the declared images, as a build reads them from the printed file, and what was said on stderr."""
    root, tools = tmp_path / "repo", tmp_path / "bin"
    root.mkdir()
    tools.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", str(tools))

    def run(files, *words, printed=None, code=0):
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text.replace(" ; ", "\n"))
        if printed is not None:
            (tools / "answer").write_text(json.dumps({"target": printed}))
            (tools / "docker").write_text(f"#!/bin/sh\nexec /bin/cat {tools}/answer\n")
            (tools / "docker").chmod(0o755)
        before = sorted(root.rglob("*"))
        assert main(["init", *words]) == code
        assert sorted(root.rglob("*")) == before
        out, err = capsys.readouterr()
        if code:
            assert out == ""
            return {}, err
        assert out.startswith("# syntax=myorg/multi-df\n")
        (tmp_path / "entry").write_text(out)
        images = LocalFiles({"context": "."}).compiler([str(tmp_path / "entry")], Options({})).images(None)
        assert images.remarks == ()
        assert not any(each.problem for each in images.by_name.values())
        return images.by_name, err

    return run


def test_tags_come_from_other_files_with_their_defaults(init):
    images, err = init(
        {
            "NodeBase/Dockerfile": "FROM alpine",
            "tools/Dockerfile": "FROM alpine",
            "web/Dockerfile": "ARG OWNER=acme ; ARG BASE=$OWNER/node_base:1 ; FROM $BASE ; COPY --from=acme/tools / /",
        }
    )
    assert {name: each.tags for name, each in images.items()} == {
        "node-base": ("acme/node_base:1",),
        "tools": ("acme/tools",),
        "web": (),
    }
    assert "guess: node-base: the tag is acme/node_base:1, as used at web/Dockerfile:3" in err
    assert "warning" not in err


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("FROM db:16", "FROM db:15"),
        ("FROM alpine", "FROM acme/db@sha256:" + "1" * 64),
        ("FROM alpine", "FROM alpine AS db ; FROM db ; COPY --from=db / /"),
    ],
)
def test_what_gives_no_tag(init, own, other):
    assert init({"db/Dockerfile": own, "web/Dockerfile": other})[0]["db"].tags == ()


def test_a_rarer_spelling_stays_a_pull(init):
    users = {
        "a/Dockerfile": "FROM acme/base",
        "b/Dockerfile": "FROM acme/base:latest",
        "c/Dockerfile": "FROM acme/base:1",
    }
    images, err = init({"base/Dockerfile": "FROM alpine", **users})
    assert images["base"].tags == ("acme/base",)
    assert "acme/base:1, at c/Dockerfile:1, is another image" in err


@pytest.mark.parametrize(
    ("line", "context"),
    [
        ("COPY . .", "a/b"),
        ("COPY both own /", "a/b"),
        ("COPY both top /", ""),
        ("COPY to* /", ""),
        ("RUN --mount=source=top,target=/x true", ""),
        ("COPY middle /", "a"),
        ("COPY $X/top nowhere /", "a/b"),
        ("COPY --from=alpine top /", "a/b"),
    ],
)
def test_the_context_is_where_the_sources_are(init, line, context):
    files = dict.fromkeys(["top", "both", "a/middle", "a/b/both", "a/b/own"], "")
    images, err = init({**files, "a/b/Dockerfile": f"FROM alpine ; {line}"})
    assert (images["b"].context, images["b"].file) == (context, "a/b/Dockerfile")
    assert ("guess: b: the context is" in err) == (context != "a/b")


def test_names_tell_the_files_apart(init):
    paths = "Dockerfile a/web/Dockerfile b/web/Dockerfile api/Dockerfile api/Dockerfile.dev api/gpu/Dockerfile"
    odd = ["x/lint.Dockerfile", "cart/src/Containerfile", "it's $here/Dockerfile", "-x/Dockerfile"]
    images, _ = init(dict.fromkeys([*paths.split(), *odd], "FROM alpine"))
    assert sorted(images) == ["a-web", "api", "api-dev", "api-gpu", "b-web", "cart", "it-s-here", "lint", "repo", "x"]
    assert {each.file for each in images.values()} == {*paths.split(), *odd}


def test_entry_files_are_not_declared(init):
    entries = {"images.Dockerfile": "", "old.Dockerfile": "# image=a a", "all.Dockerfile": "# include=a/*"}
    images, err = init({"a/Dockerfile": "FROM alpine", **entries})
    assert list(images) == ["a"]
    assert "old.Dockerfile is left out" in err
    assert "images.Dockerfile" not in err


def test_it_tells_what_will_not_build(init):
    files = {"a/Dockerfile": "FROM acme/b", "b/Dockerfile": "FROM acme/a", "c/Dockerfile": "ARG BASE ; FROM $BASE"}
    images, err = init(files)
    assert list(images) == ["a", "b", "c"]
    assert "circular" in err
    assert "c: its FROM needs a value for BASE" in err


def test_another_folder(init):
    assert init({"sub/a/Dockerfile": "FROM alpine"}, "sub")[0]["a"].context == "a"


@pytest.mark.parametrize(("words", "message"), [([], "no Dockerfile was found"), (["gone"], "gone is not a folder")])
def test_nothing_to_declare(init, words, message):
    assert message in init({"images.Dockerfile": ""}, *words, code=1)[1]


BAKED = {"docker-bake.hcl": "", "base/Dockerfile": "FROM alpine", "web/build/Dockerfile": "FROM base AS last"}


def test_bake_targets_are_carried_over(init):
    values = {"A": 'it\'s "$HOME" #1 \\', "B": "$${x} %%{y}", "C": "", "D": "two\nlines"}
    web = {
        "context": "./web",
        "dockerfile": "build/Dockerfile",
        "target": "last",
        "tags": ["acme/web", "acme/base:latest"],
        "args": values,
        "labels": {"a b": "c"},
        "contexts": {"base": "target:_base", "files": os.path.abspath("base"), "x": "docker-image://alpine"},
        "secret": [{"id": "token"}],
    }
    images, err = init(BAKED, printed={"_base": {"context": "base", "tags": ["acme/base"]}, "_common": {}, "web": web})
    assert list(images) == ["_base", "web"]
    image = images["web"]
    assert (image.context, image.file, image.target, image.tags) == (
        "web",
        "web/build/Dockerfile",
        "last",
        ("acme/web",),
    )
    assert image.build_args == {"A": values["A"], "B": "${x} %{y}", "C": ""}
    assert image.labels == {"a b": "c"}
    contexts = {key: each.value for key, each in image.contexts.items()}
    assert contexts == {"base": "_base", "files": "base", "x": "docker-image://alpine"}
    for words in ("--build-arg D is left out", "`secret` belongs to the client", "_base has it too"):
        assert words in err


@pytest.mark.parametrize(
    "target", [{"context": "../x"}, {"context": "https://example.com/x.git"}, {"dockerfile-inline": "FROM alpine"}]
)
def test_a_target_that_no_line_can_say(init, target):
    images, err = init(BAKED, printed={"odd": target, "base": {"context": "base", "contexts": {"k": "target:odd"}}})
    assert list(images) == ["base"]
    assert "the target odd is left out" in err
    assert "the context k is left out" in err
    assert "no target builds web/build/Dockerfile" in err


def test_without_docker_the_tree_is_declared(init):
    images, err = init(BAKED)
    assert len(images) == 2
    assert "could not be run" in err
    assert "could not be run" in init(BAKED, "-f", "docker-bake.hcl", code=1)[1]
    assert "could not be run" not in init(BAKED, "--scan")[1]
