import itertools
import json

import pytest

from multidf.llb.definition import marshal
from multidf.plan.facts import ImageFact
from tests.support.literal import SHELL, Compiled, error, shell_image

LOCAL = {"MULTIDF_DUPLICATES": "local"}


def test_order_is_by_stage_and_names_do_not_matter():
    texts = ["FROM alpine AS a ; RUN a ; FROM b AS c ; RUN c", "FROM a AS b ; RUN b ; FROM c AS d ; COPY --from=0 x y"]
    one_file = "FROM alpine AS a ; RUN a ; FROM a AS b ; RUN b ; FROM b AS c ; RUN c ; FROM c AS d ; COPY --from=1 x y"
    expected = Compiled({"f": one_file}).ops(names=False)
    for order in itertools.permutations(texts):
        assert Compiled(dict(zip("xy", order, strict=True)), "D").ops(names=False) == expected


@pytest.mark.parametrize(
    ("files", "images"),
    [
        ({"1": "FROM busybox AS alpine", "2": "FROM alpine AS t"}, ["busybox"]),
        ({"1": "FROM alpine AS alpine", "2": "FROM alpine AS alpine ; FROM alpine AS t"}, ["alpine"]),
        ({"1": "FROM alpine AS t ; FROM busybox AS alpine"}, ["alpine"]),
        ({"1": "FROM busybox AS alpine ; COPY --from=alpine a b ; FROM alpine AS t"}, ["alpine", "busybox"]),
        ({"1": "FROM busybox AS x ; FROM ubuntu AS x", "2": "FROM scratch AS t ; COPY --from=X a b"}, ["ubuntu"]),
        ({"1": "FROM busybox AS scratch", "2": "FROM scratch AS t ; COPY --from=alpine a b"}, ["alpine"]),
        ({"1": "FROM missing AS unreached ; ENV A=${B:?}", "2": "FROM alpine AS t"}, ["alpine"]),
    ],
)
def test_what_a_name_means(files, images):
    assert Compiled(files, "t").images() == images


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


@pytest.mark.parametrize(
    ("others", "own", "args", "value"),
    [
        (["ARG V=pin"], "", {}, "pin"),
        (["ARG V=pin", "ARG V=pin"], "ARG V", {}, "pin"),
        (["ARG V=1", "ARG V=2"], "ARG V=own", {}, "own"),
        (["ARG V=1", "ARG V=2"], "", {"V": "given"}, "given"),
        (["ARG V=x-$W", "ARG W=$TARGETARCH"], "", {}, "x-amd64"),
        (["ARG W=w"], "ARG V=${W}v", {"W": "given"}, "givenv"),
        (["ARG V=other"], "ARG V=${V:-own}", {}, "own"),
        (["ARG W=1", "ARG W=2", "ARG UNUSED=$W ; FROM alpine:$W AS unreached"], "", {}, ""),
    ],
)
def test_global_args(others, own, args, value):
    files = {str(number): text for number, text in enumerate(others)}
    files |= {"parent": f"{own} ; FROM scratch AS p ; ARG V", "child": "FROM p AS t ; ENV SEEN=$V UNDECLARED=$W"}
    env = Compiled(files, "t", **args).env
    assert (env["SEEN"], env["UNDECLARED"]) == (value, "")


def test_args_without_one_value():
    user = {"u": "FROM scratch AS t ; ARG V"}
    assert error({"1": "ARG W=1", "2": "ARG W=2", "3": "ARG V=$W", **user}, "t").startswith("u:2: the files disagree")
    assert "depend on each other: V at 1:1, W at 2:1" in error({"1": "ARG V=$W", "2": "ARG W=$V", **user}, "t")


def test_our_own_args_reach_a_stage_only_if_declared():
    files = {"1": "FROM alpine AS t ; RUN x"}
    assert b"MULTIDF" not in Compiled(files, **LOCAL).build.image.to_json()
    assert (
        b"MULTIDF_DUPLICATES=local"
        in Compiled({"1": files["1"] + " ; ARG MULTIDF_DUPLICATES"}, **LOCAL).build.image.to_json()
    )


def test_a_trigger_can_close_a_cycle():
    def images(need):
        config = {**json.loads(SHELL), "config": {"OnBuild": ["COPY --from=b x y"]}}
        return ImageFact(f"docker-image://{need.reference}", "", json.dumps(config).encode())

    message = error({"1": "FROM alpine AS a", "2": "FROM a AS b"}, "b", images=images)
    assert "1:1: a uses b" in message and "2:1: b uses a" in message


@pytest.mark.parametrize("link", ["FROM s{0} AS s{1} ; RUN x", "FROM scratch AS s{1} ; COPY --from=s{0} a b"])
def test_a_chain_of_ten_thousand(link):
    files = {str(n): link.format(n, n + 1) for n in reversed(range(10_000))} | {"first": "FROM alpine AS s0"}
    assert len(getattr(marshal(Compiled(files, "s10000").build.root), "def")) == 10_002


def test_long_chains_of_duplicates_args_and_cycles():
    chain = " ; ".join(f"FROM s{n} AS s{n + 1}" for n in range(5000))
    assert Compiled({"1": "FROM alpine AS s0 ; " + chain, "2": chain + " ; FROM s5000 AS t"}, "t").images() == [
        "alpine"
    ]
    files = {str(n): f"ARG V{n}=$V{n + 1}" for n in range(5000)} | {"t": "ARG V5000=alpine ; FROM $V0 AS t"}
    assert Compiled(files, "t").images() == ["alpine"]
    assert "and 4801 more" in error({"1": chain, "2": "FROM s5000 AS s0"}, "s0")


def test_a_missing_capability_is_named():
    caps = frozenset(
        {"source.image", "exec.meta.base", "exec.meta.setsdefaultpath", "exec.mount.bind", "exec.mount.secret"}
    )
    message = error({"f": "FROM alpine ; RUN --mount=type=secret,id=a,env=A x"}, "", caps=caps)
    assert message == "f:2: this needs a newer BuildKit: the daemon lacks the capability exec.secretenv"


def test_shared_targets_issue_the_same_op():
    files = {
        "1": "FROM alpine AS a ; ARG TARGETSTAGE ; COPY $TARGETSTAGE common / ; RUN --mount=type=tmpfs,target=/t x",
        "2": "FROM missing AS b ; COPY $FROM_IMAGE/ / ; COPY two $DEST",
        "3": "FROM alpine AS c ; COPY three /",
        "4": "FROM alpine AS other ; COPY four /",
    }
    for target in ("a", "c"):
        (context,) = (each for each in Compiled(files, target, MULTIDF_SHARE="?").sources() if "attrs" in each)
        assert context["attrs"]["local.followpaths"] == '["a","common","three","two"]'
