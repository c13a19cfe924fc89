"""`INCLUDE`: what is pasted, from where, and what is refused."""

import io
import json
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.cli.main import main
from multidf.compiler.program.selection import ByName
from tests.support.edits import commit, git
from tests.support.literal import Compiled, Link, error

USER = "ARG NAME=app UID=1 ; RUN adduser $NAME ; ENV WHO=$NAME:$UID"


def compiled(entry, files=None, target="", **more):
    return Compiled({"E": entry, "user.inc": USER, **(files or {})}, target, entry="E", **more)


def failure(entry, files=None, target="", **more):
    return error({"E": entry, "user.inc": USER, **(files or {})}, target, entry="E", **more)


def findings(result):
    return [each.place.says(each.rule.name) for each in result.remarks.findings()]


@pytest.mark.parametrize("line", ["INCLUDE user.inc", "include+ ./user.inc", 'INCLUDE \\ ;  "user.inc"'])
def test_it_builds_as_the_pasted_text(line):
    pasted, flat = compiled(f"FROM alpine ; {line} ; RUN after"), compiled(f"FROM alpine ; {USER} ; RUN after")
    assert (pasted.ops(), pasted.config, findings(pasted)) == (flat.ops(), flat.config, [])


def test_a_value_replaces_the_default_for_one_use():
    entry = 'FROM alpine ; ARG N=7 ; INCLUDE user.inc NAME="a b" UID=$N ; ENV FIRST=$WHO+$NAME ; INCLUDE user.inc'
    assert [compiled(entry).env[name] for name in ("FIRST", "WHO")] == ["a b:7+a b", "app:1"]
    assert compiled(entry, NAME="given").env["FIRST"] == "given:7+given"


def test_a_value_reaches_each_stage_of_the_fragment():
    files = {"global": "ARG V=1 ; FROM alpine ; ARG V ; ENV A=$V"}
    assert compiled("ARG W=2 ; INCLUDE global V=$W", files).env["A"] == "2"
    files = {"twice": "FROM alpine ; ARG V ; RUN a ; FROM alpine ; ARG V ; ENV A=$V"}
    assert compiled("INCLUDE twice V=3", files).env["A"] == "3"


def test_a_fragment_has_its_own_escape_and_encoding():
    text = "# escape=`\r\nARG V\r\nENV A=c:\\dir `\r\n  B=`$x C=$V\r\n"
    result = compiled("FROM alpine ; INCLUDE f V=\\$y`z ; ENV D=\\$x", {"f": text.encode("utf-16")})
    assert [result.env[name] for name in "ABCD"] == ["c:\\dir", "$x", "$y`z", "$x"]
    again = Compiled({"E": result.assembled()}, entry="E")
    assert again.config == result.config


def test_a_path_starts_at_the_file_that_holds_the_line():
    files = {"deep/a/one": "INCLUDE ../two ; INCLUDE context:user.inc", "deep/two": "RUN two", "two": "RUN wrong"}
    files |= {"link": Link("deep/a"), ".dockerignore": "**"}
    for path in ("deep/a/one", "link/one"):
        assert compiled(f"FROM alpine ; INCLUDE {path}", files).commands() == ["adduser $NAME", "two"]


def test_stages_are_numbered_and_linted_as_in_the_pasted_file():
    files = {"f": "from alpine as a ; run one"}
    result = compiled("INCLUDE f ; FROM alpine AS a ; COPY --from=0 a b ; RUN two", files)
    assert result.commands() == ["one", "two"]
    casing = [f"f:{line}: ConsistentInstructionCasing (included from E:1)" for line in (1, 2)]
    assert findings(result) == ["E:2: DuplicateStageName", *casing]


def test_a_finding_is_shown_once_with_each_line_that_pasted_it():
    files = {"inner": "RUN x ; ENV a b", "outer": "INCLUDE inner"}
    result = compiled("FROM alpine ; INCLUDE outer ; INCLUDE inner ; INCLUDE outer", files)
    assert findings(result) == ["inner:2: LegacyKeyValueFormat (included from outer:1, E:2, E:3, E:4)"]
    assert "inner:2: lint violation" in failure("# check=error=true ; FROM alpine ; INCLUDE outer", files)


@pytest.mark.parametrize(
    ("entry", "fragment"),
    [
        ("# check=skip=all ; FROM alpine ; INCLUDE f", "ENV a b"),
        ("FROM alpine ; # check=skip=all ; INCLUDE f", "ENV a b"),
        ("FROM alpine ; INCLUDE f", "# check=skip=all ; RUN x ; ENV a b"),
    ],
)
def test_either_file_can_skip_a_finding(entry, fragment):
    assert findings(compiled(entry, {"f": fragment})) == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("INCLUDE missing", "cannot include missing: no such file"),
        ("INCLUDE dir", "not a regular file"),
        ("INCLUDE .", "not a regular file"),
        ("INCLUDE out", "points outside"),
        ("INCLUDE ../x", "`INCLUDE context:PATH`"),
        ("INCLUDE /user.inc", "must be relative"),
        ("INCLUDE context:../x", "outside the build context"),
        ("INCLUDE std:x", "no library with `# library=std URL`"),
        ("INCLUDE user.inc NAMES=x", "user.inc has no `ARG NAMES` to set (did you mean NAME?)"),
        ("INCLUDE user.inc other.inc", "only NAME=VALUE"),
        ("INCLUDE user.inc UID=1 UID=2", "sets UID twice"),
        ("INCLUDE $A.inc", "cannot have a variable"),
        ("INCLUDE *.inc", "`# include=GLOB`"),
        ("INCLUDE https://host/x", "`# library=NAME URL`"),
        ("INCLUDE", "requires the path"),
        ("INCLUDE --from=x user.inc", "unknown flag"),
        ("ONBUILD INCLUDE user.inc", "isn't allowed as an ONBUILD trigger"),
        ("FORM x", "unknown instruction"),
        ("RUN <<EOF", "unterminated heredoc"),
        ("COPY --from=9 a b", "invalid stage index"),
        ("INCLUDE outer", "cycle: outer:1 -> f:2 -> outer"),
        ("INCLUDE E", "cycle: E:2 -> outer:1 -> f:2 -> E"),
    ],
)
def test_an_error_has_its_place_and_the_lines_that_pasted_it(line, words):
    files = {"outer": "INCLUDE f", "f": f"RUN x ; {line}", "dir/x": "", "out": Link("../x")}
    message = failure("FROM alpine ; INCLUDE outer", files)
    assert message.startswith("f:2: ") and words in message and message.endswith("(included from outer:1, E:2)")


def test_an_instruction_needs_a_stage_to_land_in():
    assert (
        failure("INCLUDE user.inc ; FROM alpine") == "user.inc:2: no build stage in current context (included from E:1)"
    )


def test_nesting_ends_at_32():
    files = {str(n): f"INCLUDE {n + 1}" for n in range(1, 33)} | {"33": "RUN deep"}
    assert compiled("FROM alpine ; INCLUDE 2", files).commands() == ["deep"]
    assert failure("FROM alpine ; INCLUDE 2 ; INCLUDE 1", files).startswith("32:1: the nesting of INCLUDE is over")


@pytest.mark.parametrize(("times", "limit"), [(30, "512 MiB"), (22, "2,000,000")])
def test_fragments_that_double_each_other_are_refused_before_they_are_pasted(tmp_path, times, limit):
    for n in range(times):
        (tmp_path / str(n)).write_text(f"INCLUDE {n + 1}\n" * 2)
    (tmp_path / str(times)).write_text("USER a\n")
    (tmp_path / "E").write_text("FROM scratch\nINCLUDE 0\n")

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    command = [sys.executable, "-m", "multidf", "check", "E"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 1 and "error: E:2: " in done.stderr and f"over the limit of {limit}" in done.stderr


def test_a_value_counts_each_time_that_it_is_pasted():
    with pytest.raises(BuildError, match=r"^E:2: .*512 MiB"):
        compiled(f"FROM alpine ; INCLUDE f V={'x' * 600_000}", {"f": "ARG V ; " * 1000})


def test_a_fragment_is_parsed_once():
    result = compiled("FROM alpine ; INCLUDE user.inc ; INCLUDE ./user.inc")
    body = result.compiler.program.files[0].parsed.stages[0].body
    assert body[1].command is body[4].command


def test_a_pasted_file_without_from_is_not_also_linked():
    files = {
        "a": "FROM alpine AS a ; INCLUDE sub/steps",
        "sub/steps": "RUN step ; INCLUDE more",
        "sub/more": "RUN more",
    }
    result = Compiled(files)
    assert (result.paths(), result.commands()) == (["a"], ["more", "step"])
    assert compiled("# include=sub/* ; FROM alpine ; INCLUDE context:sub/steps", files).paths() == ["E"]
    assert "cycle" in error({"a": "INCLUDE b", "b": "INCLUDE a"})


def test_pasted_stages_are_linked_and_equal_ones_fold():
    files = {"base": "FROM alpine AS base ; RUN base", "a": "INCLUDE base ; FROM base AS a", "b": "FROM base AS b"}
    assert Compiled(files, "b").commands() == ["base"]


def test_a_declared_image_pastes_from_the_whole_context_and_copies_from_its_own():
    files = {"web/Dockerfile": "FROM alpine ; INCLUDE ../copy.inc ; INCLUDE context:own", "copy.inc": "COPY x /"}
    result = compiled("# image=web web", files | {"web/own": "RUN own", "web/x": ""})
    assert result.commands() == ["own"] and [paths for paths, _ in result.transfers()] == [["web/x"]]


def test_settings_in_a_fragment_draw_a_warning():
    files = {"f": "# include=x ; # library=std git://h/r ; RUN x"}
    warnings = compiled("FROM alpine ; INCLUDE f", files).warnings
    assert [each.partition(" has no effect")[0] for each in warnings] == ["f:1: `# include=`", "f:2: `# library=`"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "E": "# syntax=myorg/multi-df\n# image=web -t acme/web web\n",
        "web/Dockerfile": "FROM scratch\nINCLUDE ../parts/outer.inc PORT=81\n",
        "parts/outer.inc": "# PORT where it listens\nARG PORT=80\nEXPOSE $PORT\nINCLUDE inner.inc\n",
        "parts/inner.inc": "CMD serve\n",
        "stages": "ARG A=1\nINCLUDE parts/stage.inc A2=2\nFROM scratch\nCOPY --from=tool a b\n",
        "parts/stage.inc": "ARG A2\nFROM scratch AS tool\nARG A2\nENV B=$A2\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return printed.out + printed.err if status else printed.out

    return run


def test_check_shows_the_trail_in_every_format(run):
    trail = "(included from parts/outer.inc:4, web/Dockerfile:2)"
    assert f"{trail}\nparts/inner.inc:1\n" in run("check E", 1)
    assert trail in run("check E --format=json", 1)
    assert "file=parts/inner.inc,line=1," in run("check E --format=github", 1)
    results = json.loads(run("check E --format=sarif", 1))["runs"][0]["results"]
    (result,) = (each for each in results if each["ruleId"] == "JSONArgsRecommended")
    places = (each["physicalLocation"] for each in (*result["locations"], *result["relatedLocations"]))
    listed = [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places]
    assert listed == [("parts/inner.inc", 1), ("parts/outer.inc", 4), ("web/Dockerfile", 2)]


def test_each_view_sees_what_is_pasted(run):
    assert "PORT        81      where it listens" in run("outline E --target web")
    assert "tool" in run("targets stages").split()
    assert "tool" in run("graph stages --format=tree")
    assert "ARG PORT=81\nEXPOSE $PORT\nCMD serve\n" in run("assemble E")
    assert "ARG A=1\nARG A2=2\n" in run("assemble stages")


def test_a_file_that_is_typed_has_only_its_own_folder_as_in_a_build(run):
    assert "web/Dockerfile:2: cannot include ../parts/outer.inc: it reaches outside" in run("check web/Dockerfile", 1)


def test_a_fingerprint_is_that_of_the_pasted_text(run):
    before = run("hash E --offline")
    Path("parts/inner.inc").write_text("# A comment.\nCMD serve\n")
    assert run("hash E --offline") == before
    Path("parts/inner.inc").write_text("CMD other\n")
    assert run("hash E --offline") != before
    Path("web/Dockerfile").write_text("FROM scratch\nARG PORT=81\nEXPOSE $PORT\nCMD serve\n")
    assert run("hash E --offline") == before


def test_affected_sees_a_fragment(run, monkeypatch):
    git(Path(), "init", "-q")
    commit(Path())
    for changed, expected in (("parts/stage.inc", []), ("parts/inner.inc", ["web"])):
        Path(changed).write_text("USER other\n")
        assert run("affected E --since HEAD").split() == expected
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(changed.encode())))
        assert run("affected E").split() == expected
    assert "parts/inner.inc" in run("affected E --since HEAD --why")


def test_bake_gives_a_file_with_a_fragment_to_our_frontend_alone(run):
    assert json.loads(run("bake E"))["target"]["web"]["dockerfile"] == "E"
    assert "web/Dockerfile:2: " in run("bake E --stock", 1)


SHARED = {"shared/x": "RUN x", "shared/up": "INCLUDE ../top", "top": "RUN top", "shared/stage": "FROM alpine AS s"}


@pytest.mark.parametrize(
    ("context", "text", "places"),
    [
        (".", "FROM alpine ; INCLUDE ../shared/x", ["web/Dockerfile:2: "]),
        (".", "FROM alpine ; INCLUDE ../web/own", ["web/Dockerfile:2: "]),
        (".", "FROM alpine ; INCLUDE ../shared/up", ["web/Dockerfile:2: "]),
        (".", "FROM alpine ; INCLUDE link", ["web/Dockerfile:2: "]),
        (".", "FROM alpine ; INCLUDE sub/out", ["web/sub/out:1: "]),
        (".", "# include=../shared/stage ; FROM s", ["web/Dockerfile:1: "]),
        (".", "# include=linked ; FROM l", ["web/linked:2: "]),
        ("web", "FROM alpine ; INCLUDE context:../top", ["web/Dockerfile:2: "]),
        (".", "FROM alpine ; INCLUDE sub/back ; INCLUDE context:shared/up ; INCLUDE context:web/link", []),
        (".", "# include=context:web/linked ; FROM l", []),
        (".", "# check=skip=IncludeOutsideFolder ; FROM alpine ; INCLUDE ../shared/x", []),
        (".", "FROM alpine ; # check=skip=IncludeOutsideFolder ; INCLUDE ../shared/x", []),
    ],
)
def test_a_path_that_a_plain_build_would_not_find_draws_a_warning(context, text, places):
    files = {"web/own": "RUN own", "web/sub/back": "INCLUDE ../own", "web/sub/out": "INCLUDE ../../top"}
    files |= {"web/link": Link("../top"), "web/linked": "FROM alpine AS l ; INCLUDE ../top", "web/Dockerfile": text}
    found = findings(compiled(f"# image=web -f web/Dockerfile {context}", SHARED | files))
    assert [each.partition("IncludeOutsideFolder")[0] for each in found] == places


def test_that_warning_fails_no_check(run):
    Path("parts/inner.inc").write_text("USER a\n")
    Path("web/Dockerfile").write_text("# check=error=true\nFROM scratch\nINCLUDE ../parts/outer.inc\n")
    printed = run("check E")
    assert "../parts/outer.inc is outside the Dockerfile's folder" in printed and "web/Dockerfile:3" in printed


def test_update_bots_read_the_fragments_of_the_examples_and_the_manual():
    """These are the default patterns of Renovate's dockerfile manager and of Dependabot's docker ecosystem."""
    renovate = r"(^|/|\.)([Dd]ocker|[Cc]ontainer)file$|(^|/)([Dd]ocker|[Cc]ontainer)file[^/]*$"
    dependabot = r"(?i)dockerfile|containerfile"
    root = Path(__file__).parents[2]
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("examples/**/*Dockerfile*")]
    names = {name for page in pages for name in re.findall(r"(?m)^INCLUDE (?:\S*[/:])?(\S+)", page.read_text())}
    assert names
    assert [name for name in names if not (re.search(renovate, name) and re.search(dependabot, name))] == []
    assert ByName().choose(names) == []


def test_a_piped_entry_file_starts_its_paths_at_the_context(run):
    command = [sys.executable, "-m", "multidf", "assemble", "/dev/stdin"]
    done = subprocess.run(command, input="FROM scratch\nINCLUDE parts/inner.inc\n", capture_output=True, text=True)
    assert "CMD serve" in done.stdout, done.stderr
