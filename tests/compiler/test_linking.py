"""What a name means, and the graph that follows: order, cycles and triggers."""

import itertools
import json

import pytest

from multidf.base.llb.definition import marshal
from multidf.compiler.facts.needs import ImageFact
from tests.support.literal import SHELL, Compiled, error, shell_image, with_triggers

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


def test_a_reset_of_onbuild_drops_the_triggers_of_another_file():
    base = {"1": "FROM alpine AS base ; ONBUILD RUN trigger"}
    assert Compiled(base | {"2": "FROM base AS t"}, "t").commands() == ["trigger"]
    assert Compiled(base | {"2": "FROM --reset=onbuild base AS t"}, "t").commands() == []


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


def findings(files, target="t", **more):
    return [f"{each.rule.name}: {each.message}" for each in Compiled(files, target, **more).remarks.findings()]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("FROM alpine${TAG} AS t", ["UndefinedArgInFrom: FROM argument 'TAG' is not declared"]),
        (
            "FROM alpine${VERSON} AS t",
            ["UndefinedArgInFrom: FROM argument 'VERSON' is not declared (did you mean VERSION?)"],
        ),
        ("FROM alpine${VERSION} AS t", []),
        ("FROM alpine:${VERSION} AS t", ["InvalidDefaultArgInFrom"]),
        ("FROM --platform=$TARGETPLATFORM alpine AS t", ["RedundantTargetPlatform"]),
        ("FROM --platform=$BUILDPLATFORM alpine AS t", []),
        ("FROM --platform=linux/arm64 alpine AS t", ["FromPlatformFlagConstDisallowed"]),
        ("FROM --platform=linux/arm64 alpine AS on-arm64 ; FROM on-arm64 AS t", []),
        ("FROM --platform=linux/arm64 alpine AS on-linux ; FROM on-linux AS t", []),
    ],
)
def test_findings_in_from(text, found):
    actual = findings({"pins": "ARG VERSION", "f": text})
    assert len(actual) == len(found) and all(map(str.startswith, actual, found)), actual


def test_a_base_image_for_another_machine_is_a_finding():
    def images(need):
        return shell_image(need._replace(platform=None))

    (found,) = findings({"f": "FROM alpine AS t"}, images=images, opts={"platform": "linux/arm64"})
    assert found.startswith("InvalidBaseImagePlatform") and '"linux/amd64", expected "linux/arm64"' in found


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("FROM biuld AS t", "(did you mean build?)"),
        ("FROM alpin AS t", "(did you mean alpine?)"),
        ("FROM t AS t", "as that is a circular dependency)"),
        ("FROM later AS t ; FROM scratch AS later", "FROM can use only earlier ones)"),
        ("FROM nothing-like-it AS t", "nothing-like-it: not found"),
        ("FROM Build AS t", "(did you mean build?)"),
        ("FROM --platform=$BUILDPLATFROM alpine AS t", "(did you mean BUILDPLATFORM?)"),
    ],
)
def test_a_name_that_means_nothing_gets_a_hint(text, ending):
    message = error({"1": "FROM scratch AS build", "2": text}, "t")
    assert message.startswith("2:1: ") and message.endswith(ending)


def test_a_later_stage_of_the_file_yields_to_another_files_unless_duplicates_are_local():
    own = "FROM scratch AS t ; COPY --from=x a b ; FROM alpine AS x"
    assert "needs to be defined before" in error({"1": own}, "t")
    assert Compiled({"1": own, "2": "FROM alpine AS x"}, "t").images() == ["alpine"]
    assert "needs to be defined before" in error({"1": own, "2": "FROM alpine AS x"}, "t", **LOCAL)
    files = {"1": "FROM ubuntu AS t ; FROM alpine AS ubuntu", "2": "FROM alpine AS ubuntu"}
    assert [Compiled(files, "t", **args).images() for args in ({}, LOCAL)] == [["alpine"], ["ubuntu"]]


def test_a_number_counts_the_files_stages_and_then_the_images_named_so_far():
    def copying(number):
        last = "FROM scratch ; COPY --from=ubuntu a b"
        first = "FROM alpine AS a ; COPY --from=busybox a b ; COPY a b"
        return {"0": "FROM missing", "1": f"{first} ; FROM scratch AS t ; COPY --from={number} a b ; {last}"}

    assert Compiled(copying(0), "t").images() == ["alpine", "busybox"]
    assert Compiled(copying(3), "t").images() == ["busybox"]
    assert "needs to be defined before" in error(copying(2), "t")
    for number in (-1, 4, 5):
        assert error(copying(number), "t") == f"1:5: invalid stage index {number}"


def test_a_cycle_lists_only_its_own_edges():
    files = {
        "0": "FROM scratch AS t ; COPY --from=side a b ; COPY --from=a a b",
        "1": "FROM b AS a",
        "2": "FROM a AS b",
    }
    message = error(files | {"3": "FROM scratch AS side"}, "t")
    assert message == "1:1: circular dependency detected on stage: a\n  1:1: a uses b\n  2:1: b uses a"


def test_triggers_reach_stages_unless_they_are_switched_off():
    files = {"1": "FROM busybox AS dep", "2": "FROM alpine AS t"}
    images = with_triggers("COPY --from=dep a b")
    assert Compiled(files, "t", images=images).images() == ["alpine", "busybox"]
    assert Compiled(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="1").images() == ["alpine"]
    assert Compiled(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="0").images() == ["alpine", "busybox"]
    assert "invalid BUILDKIT_DISABLE_ONBUILD" in error(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="maybe")
    assert error(files, "t", images=with_triggers("FORM x")).startswith("2:1: ")


def test_the_triggers_of_a_source_image_are_resolved_but_never_run():
    files = {"f": "FROM scratch AS t ; COPY --from=alpine a b"}
    assert Compiled(files, images=with_triggers("COPY --from=busybox a b")).images() == ["alpine"]
    assert "missing: not found" in error(files, images=with_triggers("COPY --from=missing a b"))
    assert "ONBUILD triggers name further images" in error(files, images=with_triggers("COPY --from=alpine a b"))


def test_names_and_platforms_that_stock_refuses():
    assert error({"f": "FROM scratch AS a."}).startswith("f:1: invalid context name a.")
    assert error({"f": "FROM --platform=${P:?} alpine"}).startswith("f:1: failed to process arguments for platform")


def test_long_lists_in_errors_are_cut():
    ring = {str(n): f"FROM s{(n + 1) % 203} AS s{n}" for n in range(203)}
    (cycle,) = Compiled(ring, "s0").remarks.errors()
    assert (cycle.message.endswith("\n  and 3 more"), len(cycle.places)) == (True, 10)
    differing = {f"f{n:02}": f"FROM alpine:{n} AS x" for n in range(12)}
    assert "f08:1 and f09:1. First difference" in error(differing, "x")
    mistyped = {"f": " ; ".join(["FROM alpin"] * 12)}
    assert ["did you mean" in str(each) for each in Compiled(mistyped).view("check").errors].count(True) == 10
    rings = {f"{a}{n}": f"FROM {b}{n} AS {a}{n}" for n in range(22) for a, b in ("ab", "ba")}
    assert len(Compiled(rings | {"t": "FROM scratch AS t"}, "t").view("check").errors) == 20
