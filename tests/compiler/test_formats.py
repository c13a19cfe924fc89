"""What `check` prints for other tools, and the tree that `graph` draws."""

import json

import pytest

from multidf.cli.main import main
from multidf.compiler.views import tree

PROJECTS = {
    "a/Dockerfile": "FROM alpine AS build ; CMD a",
    "b/Dockerfile": "FROM ubuntu AS build ; CMD b \\ ;  c",
    "c/Dockerfile": "FROM alpine ; COPY --wrong a b",
    "d/Dockerfile": "FROM alpine ; COPY --from=build a b",
    "e/Dockerfile": "FROM build ; RUN x",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, files=None, status=0):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace(" ; ", "\n") + "\n")
        assert main(words) == status
        return capsys.readouterr()

    return run


def test_unrelated_projects_are_checked_in_one_run(run):
    printed = run("check", ".", files=PROJECTS, status=1)
    assert "a/Dockerfile:2\n" in printed.out and "b/Dockerfile:2\n" in printed.out
    assert "error: c/Dockerfile:2: " in printed.err and 'duplicate stage "build"' in printed.err
    assert printed.err.count("MULTIDF_DUPLICATES=local") == printed.err.count("separate projects") == 1


def test_json_lists_errors_and_findings_alike(run, tmp_path):
    for typed in (".", "./", str(tmp_path)):
        listed = json.loads(run("check", typed, "--format=json", files=PROJECTS, status=1).out)["problems"]
        found = {(each["level"], each["rule"], each["file"], each["line"], each["endLine"]) for each in listed}
        assert ("warning", "JSONArgsRecommended", "b/Dockerfile", 2, 3) in found
        assert ("error", "BuildError", "c/Dockerfile", 2, 2) in found


def test_github_escapes_properties_and_messages(run):
    files = {"a,b:c%.Dockerfile": "FROM alpine AS s ; RUN 100%", "z.Dockerfile": "FROM alpine AS s ; CMD x"}
    error, warning = run("check", ".", "--format=github", files=files, status=1).out.splitlines()
    assert error.startswith("::error file=a%2Cb%3Ac%25.Dockerfile,line=2,endLine=2,title=BuildError::duplicate")
    assert "RUN 100%25%0A" in error
    assert warning.startswith("::warning file=z.Dockerfile,line=2,endLine=2,title=JSONArgsRecommended::JSON")


def test_sarif_escapes_paths_and_messages(run):
    files = {"a b#é.Dockerfile": "FROM alpine AS s ; RUN ${A} [x](1)", "z.Dockerfile": "FROM alpine AS s ; RUN y"}
    (result,) = json.loads(run("check", ".", "--format=sarif", files=files, status=1).out)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b%23%C3%A9.Dockerfile"
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "z.Dockerfile"
    assert r"RUN ${{A}} \[x\](1)" in result["message"]["text"]


def test_files_that_cannot_be_read_still_give_a_report(run):
    assert json.loads(run("check", "missing", "--format=json", status=1).out)["problems"][0]["level"] == "error"
    assert json.loads(run("check", "missing", "--format=sarif", status=1).out)["runs"][0]["results"]
    assert run("check", "missing", "--format=github", status=1).out.startswith("::error file=missing,line=1,")


def test_a_clean_check_has_no_results(run):
    assert run("check", ".", "--format=github", files={"Dockerfile": "FROM scratch"}).out == ""
    assert json.loads(run("check", ".", "--format=sarif").out)["runs"][0]["results"] == []


def test_the_tree_shows_images_and_stages(run):
    files = {
        "entry": "# image=base --tag=org/base:1 base ; # image=web web",
        "base/Dockerfile": "FROM alpine AS os",
        "web/Dockerfile": "FROM org/base:1 AS build ; FROM org/base:1 AS web ; COPY --from=build a b",
    }
    assert run("graph", "entry", "--format=tree", files=files).out.splitlines() == [
        "image web: web (web/Dockerfile:2)",
        "├── FROM image base [org/base:1]: os (base/Dockerfile:1)",
        "│   └── FROM alpine (image)",
        "└── COPY build (web/Dockerfile:1)",
        "    └── FROM image base [org/base:1]: os (base/Dockerfile:1) (see above)",
    ]


def test_the_tree_of_a_long_chain_or_a_cycle_stays_small():
    labels = {str(number): str(number) for number in range(5000)}
    needs = {key: [("FROM", str((int(key) + 1) % 5000))] for key in labels}
    lines = tree.draw(labels, needs).splitlines()
    assert 5000 < len(lines) < 5500 and max(map(len, lines)) < 130


@pytest.mark.parametrize(
    ("words", "path"),
    [
        (["Dockerfile"], "sub/Dockerfile"),
        (["../top"], "top"),
        (["../clean", "--target", "nope"], "clean"),
        (["missing"], "sub/missing"),
        (["../clean", "../missing"], "missing"),
    ],
)
def test_every_result_has_a_place_from_the_root_of_the_repository(run, monkeypatch, words, path):
    files = {"sub/Dockerfile": "FROM scratch as a", "top": "FORM x", "clean": "FROM scratch", ".git": "gitdir: x"}
    run("check", "clean", files=files)
    monkeypatch.chdir("sub")
    (result,) = json.loads(run("check", *words, "--format=sarif", status=1).out)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == path
    assert f" file={path},line=1," in run("check", *words, "--format=github", status=1).out


def test_a_near_miss_of_a_declared_tag_is_shown_and_fails_no_check(run):
    files = {
        "E": "# image=b -t acme/b:1 b ; # image=w w",
        "b/Dockerfile": "FROM scratch",
        "w/Dockerfile": "FROM acme/b:2",
    }
    assert "WARNING: NearlyDeclaredImage" in run("check", "E", files=files).out
    assert run("check", "E", "--format=github").out.startswith("::notice file=w/Dockerfile,line=1,")
