"""What a target can name, and which is the default."""

import re

import pytest

from tests.support.literal import Compiled, error

WEB = "services/web/Dockerfile"
FILES = {
    WEB: "FROM alpine AS build ; RUN web-build ; FROM alpine ; RUN web-middle ; FROM alpine ; RUN web",
    "tools": "FROM alpine AS lint ; RUN old-lint ; FROM alpine AS lint ; RUN lint ; FROM alpine AS last ; RUN tools",
}


@pytest.mark.parametrize(
    ("target", "command"),
    [
        (WEB, "web"),
        (f"./{WEB}", "web"),
        (f"{WEB}:build", "web-build"),
        (f"{WEB}:BUILD", "web-build"),
        (f"{WEB}:0", "web-build"),
        (f"{WEB}:1", "web-middle"),
        (f"{WEB}:stage-1", "web-middle"),
        ("tools", "tools"),
        ("tools:lint", "lint"),
        ("LINT", "lint"),
    ],
)
def test_a_path_names_a_files_stage(target, command):
    assert Compiled(FILES, target).commands() == [command]


def test_a_stage_with_the_very_name_wins():
    assert Compiled(FILES | {"x": "FROM alpine AS tools ; RUN stage"}, "tools").commands() == ["stage"]


def test_a_path_picks_one_of_two_differing_stages():
    files = FILES | {"x": "FROM alpine AS build ; RUN x-build"}
    assert Compiled(files, "x:build", MULTIDF_DUPLICATES="local").commands() == ["x-build"]


@pytest.mark.parametrize(
    ("target", "hint"), [(f"{WEB}:lint", ""), (f"{WEB}:3", ""), ("buidl", "build"), (WEB[:-1], WEB)]
)
def test_a_target_that_is_not_there(target, hint):
    message = error(FILES, target)
    assert message.startswith(f'target stage "{target}" could not be found') and "Candidates:" in message
    assert not hint or f"(did you mean {hint}?)" in message


def test_one_file_gives_stocks_message():
    assert error({"f": "FROM alpine AS one"}, "other") == 'target stage "other" could not be found'


def test_the_default_is_the_last_stage_of_the_entry_file_or_the_only_file():
    files = FILES | {"E": "# include=tools ; FROM alpine AS first ; FROM lint ; RUN entry"}
    assert Compiled(files, entry="E").commands() == ["entry", "lint"]
    assert Compiled({WEB: FILES[WEB]}).commands() == ["web"]


def test_without_a_default_a_target_is_required():
    assert error(FILES).startswith("a target is required, as there are 2 Dockerfiles")
    assert error(FILES | {"E": "# include=tools"}, entry="E").startswith("a target is required, as E has no stage")


def test_every_stage_has_one_listed_name_that_works():
    files = FILES | {"x": "FROM alpine AS build ; RUN x-build", "last": "FROM alpine ; RUN hidden"}
    every_command = sorted(re.findall(r"RUN (\S+)", " ".join(files.values())))
    local = {"MULTIDF_DUPLICATES": "local"}
    listed = [each["name"] for each in Compiled(files, **local).view("targets").document()["targets"]]
    offered = re.findall(r"\n  (\S+) \(", error(files, **local))
    assert listed == ["last:0", f"{WEB}:build", f"{WEB}:1", WEB, "tools:0", "lint", "last", "x:build"]
    assert offered == ["last:0", WEB, "last", "x:build", f"{WEB}:build", f"{WEB}:1", "tools:0", "lint"]
    assert sorted(Compiled(files, name, **local).commands()[0] for name in listed) == every_command


def test_twins_are_listed_once():
    files = {"1": "FROM alpine AS x", "2": "FROM alpine AS x"}
    assert [each["name"] for each in Compiled(files).view("targets").document()["targets"]] == ["x"]


def test_a_twin_that_is_the_default_is_listed_as_such():
    files = {"E": "# include=2 ; FROM alpine AS x", "2": "FROM alpine AS x"}
    (listed,) = Compiled(files, entry="E").view("targets").document()["targets"]
    assert listed["default"]


def test_a_long_list_of_candidates_is_cut():
    message = error({str(n): "FROM scratch" for n in range(33)})
    assert message.count("\n") == 31 and message.endswith("\n  and 3 more")


@pytest.mark.parametrize(("target", "value"), [("f:a", "a"), ("A", "A"), ("f", "default"), ("", "default")])
def test_targetstage_is_the_stages_name_and_never_a_path(target, value):
    text = "FROM scratch AS a ; ARG TARGETSTAGE ; ENV SEEN=$TARGETSTAGE ; FROM a"
    assert Compiled({"f": text}, target).env["SEEN"] == value


def test_shared_targets_may_be_paths():
    files = {"a/Dockerfile": "FROM scratch ; COPY one /", "b/Dockerfile": "FROM scratch ; COPY two /"}
    compiled = Compiled(files, "a/Dockerfile", MULTIDF_SHARE="a/Dockerfile,b/Dockerfile")
    assert compiled.transfers() == [(["one", "two"], [])]
