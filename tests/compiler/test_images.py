"""`# image=` lines: separate programs that find each other by tag."""

import json

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.facts.needs import ImageNeed
from tests.support.literal import Compiled, Link, error

BASE = "base -t acme/base:1 base"
TREE = {
    "base/Dockerfile": "FROM alpine AS build ; RUN base-build ; FROM alpine ; ENV FROM_BASE=1 ; RUN base",
    "web/Dockerfile": "FROM acme/base:1 ; RUN web",
}
DIGEST = "@sha256:" + "2" * 64


def tree(*lines, body="", **dockerfiles):
    """Each keyword is a folder, with the text of its Dockerfile."""
    entry = " ; ".join([*(f"# image={line}" for line in lines), body])
    return TREE | {f"{folder}/Dockerfile": text for folder, text in dockerfiles.items()} | {"E": entry}


def compiled(files, target="web", **more):
    return Compiled(files, target, entry="E", **more)


def failure(files, target="web", **more):
    return error(files, target, entry="E", **more)


@pytest.mark.parametrize(
    "line",
    [
        "web -f other/file --target one -t x --label 'a=b c' --build-arg V=\"1 2\" web",
        "web --file=other/file --target=one --tag=x --label=a=b\\ c --build-arg=V='1 2' ./web/",
        "web web -fother/file -t=x --target two --target one --label a=b' 'c --build-arg 'V=1 2' # a comment",
        'WEB -f $F --target ${T:-one} --label "a=$L" --build-arg V -- web',
    ],
)
def test_the_line_is_spelled_as_for_docker_build(line):
    files = tree(line, body='ARG F=other/file T L="b c" V="1 2"')
    files["other/file"] = "FROM scratch AS one ; ARG V ; ENV SEEN=$V ; FROM scratch AS two"
    result = compiled(files)
    assert (result.env["SEEN"], result.config["config"]["Labels"], result.warnings) == ("1 2", {"a": "b c"}, [])


@pytest.mark.parametrize("end", ["\n", "\r\n", " \t\n"])
def test_a_line_goes_on_after_a_backslash(end):
    lines = ["# image=web \\", '#   --label "a=b\\', '# c" \\', "  #web # a remark", "# -t lost", f"# image={BASE}", ""]
    result = compiled(TREE | {"E": end.join(lines)})
    assert (result.config["config"]["Labels"], result.warnings) == ({"a": "b c"}, [])
    line = result.compiler.program.images[0]
    assert (line.tags, line.place.first, line.place.last) == ((), 1, 4)


@pytest.mark.parametrize("following", ["", "#", " ; # web", f"# image={BASE}", "# include=t", "ARG A"])
def test_only_a_plain_comment_continues_a_line(following):
    message = failure(TREE | {"E": f"# image=b base ; # image=web web \\ ; {following}"})
    assert message.startswith("E:2: ") and "no comment that continues it" in message


def test_a_remark_cannot_hide_a_continuation():
    assert "put the remark on the last" in failure(TREE | {"E": "# image=web web # remark \\ ; # -t x"})


def test_a_variable_that_is_not_declared_draws_one_warning():
    (warning,) = compiled(tree(BASE, "web --label a=$X --label b=$X web"), X="1").warnings
    assert warning.startswith("E:2: $X has no value here")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a/b web", "must start with a name"),
        ("web", "it has none"),
        ("web a b", "it has 2: a b"),
        ("web a b c d e f", "it has 6: a b c d e(?! f)"),
        ("web web -t", "--tag needs a value"),
        ("web --tga x web", "unknown flag --tga"),
        ("web 'web", "invalid `# image=` line"),
        ("web web \\", "no comment that continues it"),
        ("web \u2013t x web", "typographic"),
    ],
)
def test_a_bad_line_is_an_error_unless_it_may_be_an_old_comment(line, words):
    for files in (tree(line), tree(line, BASE, body="FROM alpine")):
        with pytest.raises(BuildError, match=f"^E:1: .*{words}"):
            compiled(files)
    for body in ("FROM alpine AS t", "# include=t"):
        (warning,) = compiled(tree(line, body=body) | {"t": "FROM alpine AS t"}, "t").warnings
        assert warning.startswith("E:1: ") and warning.endswith("taken for a comment")


@pytest.mark.parametrize("flag", ["--secret id=a", "--push", "--platform=linux/arm64", "-o out"])
def test_a_flag_of_the_client_is_an_error_that_says_where_it_goes(flag):
    message = failure(tree(f"web {flag} web", body="FROM alpine"))
    assert message.startswith("E:1: ") and "pass it to `docker buildx build`" in message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("web ..", "the context must be a path inside"),
        ("web web/../../x", "the context must be a path inside"),
        ("web /web", "the context must be a path inside"),
        ("web -", "the context must be a path inside"),
        ("web ''", "the context must be a path inside"),
        ("web https://example.test/r.git", "the context must be a path inside"),
        ("web -f ../Dockerfile web", "--file must be a path inside"),
        ("web --build-context k=../x web", "--build-context k must be a path inside"),
        ("web --build-context k web", "must be NAME=VALUE"),
        ("web --build-context k= web", "must be NAME=VALUE"),
        ("web --build-context K!=x web", "invalid context name K!"),
        ("web --build-context k=target:bsae web", "no image is named so (did you mean base?)"),
        ("web --build-arg =1 web", "--build-arg needs a name"),
        ("web -f web/Dockerfile nowhere", "has no folder nowhere"),
        ("web -f web/Dockerfile E", "has no folder E"),
        ("web -f web/nothing web", "has no file web/nothing"),
        ("web --target nothing web", 'target stage "nothing" could not be found'),
    ],
)
def test_a_fault_in_a_line_counts_only_if_its_image_is_reached(line, words):
    files = tree(BASE, line)
    assert failure(files).startswith("E:2: ") and words in failure(files)
    assert compiled(files, "base").commands() == ["base"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("web -t docker.io/acme/base:1 web", "declared twice: for base at E:1, and for web at E:2"),
        ("BASE web", 'the image name "BASE" is already used at E:1'),
        ("web -t Not:A:Tag web", "invalid tag"),
        (f"web -t a{DIGEST} web", "a tag cannot have a digest"),
    ],
)
def test_a_fault_in_a_name_or_tag_always_counts(line, message):
    found = failure(tree(BASE, line), "base")
    assert found.startswith("E:2: ") and message in found


def test_the_name_is_a_target():
    files = tree(BASE, "web -t a -t a:latest web")
    assert compiled(files, "Web").commands() == ["base", "web"]
    assert compiled(files, "base:build").commands() == ["base-build"]
    assert compiled(tree(BASE), "").commands() == ["base"]
    assert failure(files, "").endswith("Candidates:\n  base (E:1)\n  web (E:2)")
    assert "did you mean base?" in failure(files, "bsae")


def test_a_stage_wins_over_an_image_of_its_name():
    files = tree(BASE, body="FROM alpine AS base ; RUN stage")
    assert [compiled(files, target).commands() for target in ("base", "base:", "")] == [["stage"], ["base"], ["stage"]]


def test_the_name_never_captures_a_from():
    assert compiled(tree("alpine base", "web web", web="FROM alpine ; RUN web")).commands() == ["web"]
    assert "found by its tag, not by its name: see E:1" in failure(tree("base base", "web web", web="FROM base"))


@pytest.mark.parametrize(
    "text",
    [
        "FROM docker.io/acme/base:1",
        "ARG T=1 ; FROM acme/base:$T",
        "FROM scratch ; COPY --from=acme/base:1 a b",
        "FROM alpine ; RUN --mount=from=acme/base:1,target=/m base",
        "FROM scratch AS p ; ONBUILD COPY --from=acme/base:1 a b ; FROM p",
    ],
)
def test_a_tag_links_wherever_an_image_would_be_pulled(text):
    assert set(compiled(tree(BASE, "web web", web=text)).commands()) == {"base"}
    assert set(compiled(tree(BASE, body=text), "").commands()) == {"base"}


def test_tags_are_normalised_and_take_build_args():
    files = tree("base -t docker.io/library/tools:$TAG base", "web web", body="ARG TAG=1", web="FROM tools AS tools")
    assert compiled(files, TAG="latest").commands() == ["base"]


def test_neither_a_digest_nor_an_images_own_tag_links():
    assert compiled(tree("base -t ubuntu base", "web web", web=f"FROM ubuntu:latest{DIGEST}")).commands() == []
    assert compiled(tree("base -t alpine base"), "base").images() == ["alpine"]


def test_the_clients_contexts_outrank_the_lines_and_both_outrank_tags():
    files = tree(BASE, "web --build-context acme/base:1=docker-image://busybox web")
    assert compiled(files).images() == ["busybox"]
    assert compiled(files, opts={"context:acme/base:1": "docker-image://ubuntu"}).images() == ["ubuntu"]
    assert compiled(tree(BASE, "web web"), opts={"context:acme/base:1": "docker-image://ubuntu"}).images() == ["ubuntu"]


def test_a_cycle_lists_each_place():
    files = tree(BASE, "web -t web web", "top top", top="FROM web", base="FROM alpine ; COPY --from=web a b")
    message = failure(files, "top")
    assert "web/Dockerfile:1: web uses base" in message and "base/Dockerfile:2: base uses web" in message
    assert "top uses" not in message


@pytest.mark.parametrize("written", ["acme/base:2", "acme/bsae:1", "registry.test/other/base:7"])
def test_a_near_tag_is_suggested(written):
    message = failure(tree("x -t unrelated/thing x", BASE, "web web", web=f"FROM {written}"))
    assert message.startswith("web/Dockerfile:1: ") and message.endswith("(did you mean acme/base:1?)")


def test_stage_names_and_global_args_are_private():
    web = "ARG V ; FROM alpine AS build ; RUN web-build ; FROM acme/base:1 ; ARG V W ; COPY --from=build a b ; ENV SEEN=$V$W$X"
    base = "ARG V=base ; FROM alpine AS build ; FROM alpine AS only-here ; ARG V X=x"
    files = tree(BASE, "web web", body="ARG W=entry ; FROM busybox AS alpine", web=web, base=base)
    result = compiled(files)
    assert (result.env["SEEN"], result.commands(), result.images()) == ("", ["web-build"], ["alpine"])
    assert "not found" in failure(files | {"web/Dockerfile": "FROM only-here"})


def test_the_config_passes_and_its_triggers_run_in_the_user():
    base = "FROM alpine AS build ; RUN base-build ; FROM alpine ; ENV A=1 ; ONBUILD COPY --from=build a b"
    result = compiled(tree(BASE, "web web", base=base, web="FROM alpine AS build ; RUN web-build ; FROM acme/base:1"))
    assert (result.env["A"], result.commands()) == ("1", ["web-build"])


def test_an_images_file_has_its_own_includes():
    files = tree("web web", web="# include=part ; # include=context:sub/more ; FROM part ; COPY --from=more a b")
    files |= {"web/part": "FROM alpine AS part ; RUN part", "web/sub/more": "FROM alpine AS more ; RUN more"}
    assert compiled(files).commands() == ["more", "part"]


def test_the_lines_build_args_win_and_the_others_reach_every_image():
    base = "FROM scratch ; ARG A B C=default ; ENV BASE=$A,$B,$C"
    web = "FROM acme/base:1 ; ARG A B ; ENV WEB=$A,$B"
    files = tree(f"{BASE} --build-arg A=line --build-arg C", "web web", base=base, web=web)
    env = compiled(files, A="a", B="b").env
    assert (env["BASE"], env["WEB"]) == ("line,b,default", "a,b")


def test_the_clients_labels_reach_only_the_target():
    files = tree(f"{BASE} --label base=1", "web web", web="FROM acme/base:1 ; LABEL own=1")
    labels = compiled(files, opts={"label:client": "1"}).config["config"]["Labels"]
    assert labels == {"base": "1", "own": "1", "client": "1"}
    history = compiled(files, opts={"label:client": "1"}).config["history"]
    assert not any("client" in each["created_by"] for each in history)


@pytest.mark.parametrize(
    ("more", "excluded"),
    [
        ({}, []),
        ({"web/.dockerignore": "folder"}, ["web/folder"]),
        ({"web/.dockerignore": "folder", "web/Dockerfile.dockerignore": "companion"}, ["web/companion"]),
    ],
)
def test_the_context_is_the_images_folder_through_its_own_rules(more, excluded):
    result = compiled(tree("web web", web="FROM scratch ; COPY . /") | {".dockerignore": "root"} | more)
    assert result.transfers() == [(["web"], excluded)] and result.warnings == []
    assert result.config["history"][-1]["created_by"] == "COPY . / # buildkit"


def test_paths_stay_inside_the_folder():
    files = tree("web linked", web="FROM scratch ; COPY ../a /") | {"linked": Link("web"), "web/a": "", "a": ""}
    assert compiled(files).transfers() == [(["web/a"], [])]


def test_the_kinds_of_build_context():
    def with_context(value):
        files = tree(BASE, f"web --build-context k={value} web", web="FROM scratch ; COPY --from=k a b")
        return compiled(files | {"lib/a": ""})

    assert with_context("target:BASE").commands() == ["base"]
    assert with_context("lib").transfers() == [(["lib/a"], [])]
    assert with_context("docker-image://ubuntu").images() == ["ubuntu"]
    for url in ("https://example.test/a.tar", "https://example.test/r.git"):
        (source,) = with_context(url).sources()
        assert source["identifier"] == url.replace("https://example.test/r", "git://example.test/r")


def test_a_build_context_replaces_a_stage_of_its_name():
    files = tree(BASE, "web --build-context dep=target:base web", web="FROM missing AS dep ; RUN no ; FROM dep")
    assert compiled(files).commands() == ["base"]


@pytest.mark.parametrize(
    ("flag", "opts", "architecture"),
    [
        ("", {}, "amd64"),
        ("", {"platform": "linux/arm64"}, "arm64"),
        ("--platform=$BUILDPLATFORM", {"platform": "linux/arm64"}, "amd64"),
        ("--platform=linux/s390x", {}, "s390x"),
    ],
)
def test_an_image_is_built_for_the_platform_that_its_user_asks_for(flag, opts, architecture):
    base = "FROM alpine ; ARG TARGETARCH ; ENV SEEN=$TARGETARCH"
    result = compiled(tree(BASE, "web web", base=base, web=f"FROM {flag} acme/base:1"), opts=opts)
    assert result.env["SEEN"] == architecture
    asked = {need.platform.architecture for batch in result.asked for need in batch if isinstance(need, ImageNeed)}
    assert asked == {architecture}


def test_only_reached_images_are_read():
    files = tree(BASE, "web web", "broken -t broken broken", "absent absent", broken="NOT A DOCKERFILE")
    result = compiled(files | {"broken/.dockerignore": "[", "base/.dockerignore": "a"})
    assert result.commands() == ["base", "web"]
    assert result.source.read_paths == {"E", "base/Dockerfile", "base/.dockerignore", "web/Dockerfile"}
    assert failure(files, "broken").startswith("broken/Dockerfile:1: ")


def test_a_file_that_cannot_be_read_fails_no_other_image():
    files = tree(BASE, "web web", "locked locked", locked="FROM scratch")
    result = compiled(files, "")
    read = result.source.read

    def refusing(entries):
        if any(entry.path == "locked/Dockerfile" for entry in entries):
            raise BuildError("permission denied")
        return read(entries)

    result.source.read = refusing
    assert list(map(str, result.view("check").errors)) == ["E:3: image locked: permission denied"]


def test_the_lower_case_spelling_is_found():
    assert compiled(tree("x x") | {"x/dockerfile": "FROM alpine ; RUN x"}, "x").commands() == ["x"]


def test_shared_images_ask_for_one_transfer():
    files = tree(BASE, "web web", base="FROM scratch ; COPY a /", web="FROM scratch ; COPY b /")
    for target in ("base", "web"):
        assert compiled(files, target, MULTIDF_SHARE="base,web").transfers() == [(["base/a", "web/b"], [])]


def test_check_covers_every_image():
    files = tree(BASE, "web web", "bad bad", bad="FROM missing", base="FROM alpine as b")
    report = compiled(files, "").view("check")
    assert [each["ruleName"] for each in report.document()["warnings"]] == ["FromAsCasing"]
    assert [str(each.places[0]) for each in report.errors] == ["bad/Dockerfile:1"]


def test_targets_lists_images_without_reading_them():
    result = compiled(tree(BASE, "web web", body="FROM alpine AS base"), "")
    listed = [(each["name"], each.get("description")) for each in result.view("targets").document()["targets"]]
    assert listed == [("base:", "acme/base:1"), ("web", "web/Dockerfile"), ("base", None)]
    assert result.source.read_paths == {"E"}


def test_outline_shows_what_can_be_set_from_outside():
    base = "FROM alpine ; ARG FIXED FREE=1 ; RUN --mount=type=secret,id=token x"
    files = tree(f"{BASE} --build-arg FIXED=$OUTER", "web web", body="ARG OUTER=o UNUSED=u", base=base)
    outline = compiled(files).view("outline").document()
    assert [(each["name"], each["value"]) for each in outline["args"]] == [("OUTER", "o"), ("FREE", "1")]
    assert (outline["name"], outline["secrets"][0]["name"]) == ("web", "token")


def test_graph_joins_images():
    graph = json.loads(json.dumps(compiled(tree(BASE, "web web")).view("graph").document()))
    ends = {each["name"]: each["stage"] for each in graph["images"]}
    assert (ends["base"], ends["web"]) in [(each["from"], each["to"]) for each in graph["edges"]]
    assert [each["name"] for each in graph["external"]] == ["alpine"]


def test_assemble_says_the_same_in_one_file():
    base = "ARG V=base ; FROM alpine AS build ; ARG V ; RUN b ; FROM build ; ARG L ; ENV L=$L"
    web = "ARG V=web ; FROM alpine AS build ; ARG V ; RUN w ; FROM scratch ; COPY --from=build a b ; COPY --from=acme/base:1 c d"
    original = compiled(tree(f"{BASE} --build-arg L=line", "web web", base=base, web=web))
    assert Compiled({"f": original.assembled().encode()}).ops(names=False) == original.ops(names=False)


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (tree(BASE, "web web", base="FROM alpine ; COPY a b", web="FROM acme/base:1 ; COPY a b"), "base/Dockerfile:2"),
        (tree(f"{BASE} --label a=b", "web web"), "E:1"),
        (tree(BASE, "web web", base="FROM alpine ; ARG X=1", web="FROM acme/base:1 ; RUN x"), "web/Dockerfile:1"),
    ],
)
def test_assemble_refuses_what_one_file_cannot_say(files, place):
    with pytest.raises(BuildError, match=f"^{place}: this cannot be expressed in one Dockerfile"):
        compiled(files).assembled()


def test_a_bad_include_in_an_images_file_fails_that_image_alone():
    files = tree(BASE, "bad bad", "web web", bad="# include=none ; FROM scratch")
    assert list(map(str, compiled(files, "").view("check").errors)) == [
        'bad/Dockerfile:1: no Dockerfile matches "none"'
    ]


def test_settings_that_an_images_files_cannot_have_draw_warnings():
    files = tree("web web", web="# include=part ; FROM scratch") | {"web/Dockerfile.rego": ""}
    policy, include = compiled(files | {"web/part": "# include=more ; FROM scratch"}).warnings
    assert "web/Dockerfile.rego is not applied" in policy and include.startswith("web/part:1: `# include=` has no")


def test_in_a_remote_context_an_image_gets_its_folder_and_no_rules():
    files = tree("web web", web="FROM scratch ; COPY a /") | {"web/.dockerignore": "a"}
    result = compiled(files, opts={"context": "https://example.test/r.git"})
    assert [each["identifier"] for each in result.sources()] == ["git://example.test/r.git"]
    assert '"/web' in json.dumps(result.ops())


def test_where_nobody_names_a_platform_a_used_image_has_none_either():
    files = tree(BASE, "web web", base="FROM ubuntu AS replaced")
    result = compiled(files, opts={"context:replaced": "docker-image://busybox"})
    assert result.build and [need.platform for need in result.needs(ImageNeed)] == [None]
