import base64
import itertools
import json

import pytest

from multidf.llb.definition import marshal
from multidf.plan.facts import IgnoreNeed, ImageFact, ImageNeed, TimeNeed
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


def test_twins_differ_when_every_file_has_rules_of_its_own():
    twin = "FROM scratch AS x ; COPY . /"
    files = {"1": twin, "1.dockerignore": "a", "2": twin, "2.dockerignore": "b"}
    assert "different ignore rules" in error(files, "x")


def test_a_stage_sees_a_default_far_down_its_file():
    files = {"1": "ARG OTHER=1 ; " * 100 + "ARG V=own ; FROM scratch AS t ; ARG V ; ENV SEEN=$V", "2": "ARG V=other"}
    assert Compiled(files, "t").env["SEEN"] == "own"


def test_a_reset_of_onbuild_drops_the_triggers_of_another_file():
    base = {"1": "FROM alpine AS base ; ONBUILD RUN trigger"}
    assert Compiled(base | {"2": "FROM base AS t"}, "t").commands() == ["trigger"]
    assert Compiled(base | {"2": "FROM --reset=onbuild base AS t"}, "t").commands() == []


def test_a_file_lends_its_last_default():
    files = {"1": "ARG V=first ; ARG V=last", "2": "ARG V=last", "u": "FROM scratch AS t ; ARG V ; ENV SEEN=$V"}
    assert Compiled(files, "t").env["SEEN"] == "last"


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


def test_several_differing_names_are_one_error():
    files = {base: " ; ".join(f"FROM {base} AS s{n}" for n in range(10)) for base in ("alpine", "ubuntu")}
    assert "The stages named s1, s2, s3, s4, s5, s6, s7, s8, ... differ too." in error(files, "s0")
    files = {base: f"FROM {base} AS a ; FROM {base} AS b" for base in ("alpine", "ubuntu")}
    assert "The stages named b differ too." in error(files, "a")


def test_a_cycle_lists_only_its_own_edges():
    files = {
        "0": "FROM scratch AS t ; COPY --from=side a b ; COPY --from=a a b",
        "1": "FROM b AS a",
        "2": "FROM a AS b",
    }
    message = error(files | {"3": "FROM scratch AS side"}, "t")
    assert message == "1:1: circular dependency detected on stage: a\n  1:1: a uses b\n  2:1: b uses a"


def test_disagreeing_defaults_are_each_shown_and_count_only_where_used():
    files = {f"f{n:02}": "ARG V=common" for n in range(25)} | {
        "rare": "ARG V=rare",
        "z": "FROM alpine:$V AS t ; FROM scratch",
    }
    message = error(files, "t")
    assert message.startswith("z:1: ") and '"rare" at rare:1' in message and message.count('"common" at') == 19
    assert Compiled(files, "z").images() == []


def test_a_default_sees_only_what_is_declared_above_it():
    files = {"f": "ARG A=1 ; ARG B=$A$C ; ARG A=2 C=3 ; FROM scratch ; ARG A B ; ENV SEEN=$A,$B"}
    assert [Compiled(files, **args).env["SEEN"] for args in ({}, {"C": "c"}, {"A": "a"})] == ["2,1", "2,1", "a,a"]
    assert Compiled(files | {"g": "ARG C"}, "f", C="c").env["SEEN"] == "2,1c"


def test_triggers_reach_stages_unless_they_are_switched_off():
    files = {"1": "FROM busybox AS dep", "2": "FROM alpine AS t"}
    images = with_triggers("COPY --from=dep a b")
    assert Compiled(files, "t", images=images).images() == ["alpine", "busybox"]
    assert Compiled(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="1").images() == ["alpine"]
    assert Compiled(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="0").images() == ["alpine", "busybox"]
    unclear = Compiled(files, "t", images=images, BUILDKIT_DISABLE_ONBUILD="maybe")
    assert unclear.images() == ["alpine", "busybox"] and "invalid BUILDKIT_DISABLE_ONBUILD" in unclear.warnings[0]
    assert error(files, "t", images=with_triggers("FORM x")).startswith("2:1: ")


def test_the_triggers_of_a_source_image_are_resolved_but_never_run():
    files = {"f": "FROM scratch AS t ; COPY --from=alpine a b"}
    assert Compiled(files, images=with_triggers("COPY --from=busybox a b")).images() == ["alpine"]
    assert "missing: not found" in error(files, images=with_triggers("COPY --from=missing a b"))
    assert "ONBUILD triggers name further images" in error(files, images=with_triggers("COPY --from=alpine a b"))


def test_images_are_asked_for_in_one_batch_and_rules_only_if_read():
    files = {"1": "FROM alpine AS a", "2": "FROM ubuntu AS t ; COPY --from=a a b ; COPY --from=busybox a b"}
    compiled = Compiled(files, "t")
    assert compiled.build and [len(batch) for batch in compiled.asked] == [3]
    alone = Compiled({"E": "FROM scratch"}, entry="E")
    assert alone.build and alone.needs(IgnoreNeed)


@pytest.mark.parametrize(
    ("value", "identifier"),
    [
        ("docker-image://busybox", "docker-image://docker.io/library/busybox:latest"),
        ("https://example.test/a.tar", "https://example.test/a.tar"),
        ("https://example.test/r.git#main", "git://example.test/r.git#main"),
        ("local:other", "local://other"),
        (f"oci-layout://ubuntu@sha256:{'3' * 64}", f"oci-layout://docker.io/library/alpine@sha256:{'3' * 64}"),
    ],
)
def test_each_kind_of_named_context(value, identifier):
    for text in ("FROM alpine", "FROM missing AS alpine ; RUN no", "FROM scratch ; COPY --from=alpine a b"):
        (source,) = Compiled({"f": text}, opts={"context:alpine": value}).sources()
        assert source["identifier"] == identifier


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("nothing", "invalid context specifier"),
        ("ftp://example.test", "unsupported context source ftp"),
        ("input:none", "invalid input none"),
        ("oci-layout://store", "has no digest"),
        ("oci-layout://Not A Name", "could not parse oci-layout reference"),
    ],
)
def test_a_named_context_that_is_wrong(value, words):
    for text in ("FROM x", "FROM alpine AS x"):
        message = error({"f": text}, opts={"context:x": value})
        assert message.startswith("f:1: ") and words in message


def test_a_policy_may_redirect_a_context_but_not_a_base_image():
    def redirecting(to):
        return {"images": lambda need: ImageFact(to, "", None), "opts": {"context:x": "docker-image://alpine"}}

    (source,) = Compiled({"f": "FROM x"}, **redirecting("local://other")).sources()
    assert source["identifier"] == "local://other"
    assert "recursion limit exceeded" in error({"f": "FROM x"}, **redirecting("docker-image://alpine"))
    assert "mutated by policy to non-image" in error({"f": "FROM alpine"}, **redirecting("local://other"))


def test_the_scanner_is_looked_up_for_a_build_with_an_sbom():
    def images(need):
        return shell_image(need)._replace(config=json.dumps({**json.loads(SHELL), "config": {"Cmd": ["x"]}}).encode())

    compiled = Compiled({"f": "FROM alpine"}, opts={"attest:sbom": "generator=busybox"}, images=images)
    assert compiled.build.sbom and any("busybox" in need.reference for need in compiled.needs(ImageNeed))


def test_the_epoch_is_a_build_arg_or_the_default_that_the_targets_file_sees():
    files = {
        "1": "ARG SOURCE_DATE_EPOCH=5",
        "2": "FROM scratch AS t ; ARG SOURCE_DATE_EPOCH ; ENV SEEN=$SOURCE_DATE_EPOCH",
    }
    for args, seconds in (({}, 5), ({"SOURCE_DATE_EPOCH": "7"}, 7), ({"SOURCE_DATE_EPOCH": "context"}, None)):
        compiled = Compiled(files, "t", **args)
        assert (compiled.build.epoch and compiled.build.epoch.seconds) == seconds
        assert compiled.env["SEEN"] == str(seconds or "")
    assert error(files | {"1": "ARG SOURCE_DATE_EPOCH=soon"}, "t") == "1:1: invalid SOURCE_DATE_EPOCH: soon"


@pytest.mark.parametrize(
    ("body", "args", "identifier"),
    [
        ("ADD https://example.test/$G /", {}, "https://example.test/global"),
        ("ARG P=own ; ADD https://example.test/$P /", {}, "https://example.test/own"),
        ("ARG P=own ; ADD https://example.test/$P /", {"P": "given"}, "https://example.test/given"),
        ("ADD https://example.test/r.git /", {}, "git://example.test/r.git"),
        ("RUN never", {"opts": {"context:stamp": "https://example.test/c"}}, "https://example.test/c"),
    ],
)
def test_the_epoch_may_be_the_time_of_a_stages_source(body, args, identifier):
    files = {"1": f"ARG G=global ; FROM scratch AS stamp ; {body}", "2": "FROM scratch AS t"}
    compiled = Compiled(files, "t", SOURCE_DATE_EPOCH="stamp", **args)
    assert compiled.build and [need.identifier for need in compiled.needs(TimeNeed)] == [identifier]


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ("FROM alpine AS stamp", "must use FROM scratch"),
        ("FROM ubuntu AS stamp", "must use FROM scratch"),
        ("FROM scratch AS stamp", "exactly one remote ADD"),
        ("FROM scratch AS stamp ; RUN x", "unsupported RUN instruction"),
        ("FROM scratch AS stamp ; ADD local /", "single HTTP(S) or Git ADD"),
        ("FROM scratch AS stamp ; ADD a b /", "exactly one remote ADD source"),
        (
            "FROM scratch AS stamp ; ADD https://example.test/a / ; ADD https://example.test/b /",
            "exactly one remote ADD",
        ),
    ],
)
def test_a_stage_that_cannot_give_the_epoch(stage, words):
    message = error({"1": stage, "2": "FROM scratch AS t"}, "t", SOURCE_DATE_EPOCH="stamp")
    assert message.startswith("1:1: ") and words in message


@pytest.mark.parametrize(
    ("name", "user"),
    [("SOURCE_DATE_EPOCH", "FROM scratch AS t"), ("P", "FROM --platform=$P alpine AS t ; FROM scratch")],
)
def test_a_setting_or_a_platform_may_have_no_one_value(name, user):
    message = error({"1": f"ARG {name}=1", "2": f"ARG {name}=2", "u": user}, "t")
    assert message.partition(": ")[2].startswith(f"the files disagree on the default of ARG {name}")


def test_unreached_twins_may_have_undecided_args_and_bad_rules():
    twin = "FROM scratch AS x ; ARG V ; COPY a b"
    files = {"1": "ARG V=1", "2": "ARG V=2", "a": twin, "b": twin, "t": "FROM scratch AS t"}
    files |= {"a.dockerignore": "[", "b.dockerignore": "["}
    assert Compiled(files, "t").images() == []
    assert "different ignore rules" in error(files | {"b.dockerignore": "x["}, "t")


def test_names_and_platforms_that_stock_refuses():
    assert error({"f": "FROM scratch AS a."}).startswith("f:1: invalid context name a.")
    assert error({"f": "FROM --platform=${P:?} alpine"}).startswith("f:1: failed to process arguments for platform")


def test_an_image_without_layers_gives_its_config_and_is_not_pulled():
    def images(need):
        config = {"os": "linux", "architecture": "amd64", "config": {"Env": ["A=1"]}}
        return shell_image(need)._replace(config=json.dumps(config).encode())

    compiled = Compiled({"f": "FROM alpine ; COPY a b"}, images=images)
    assert (compiled.images(), compiled.env["A"]) == ([], "1")


def test_an_input_of_the_client_is_a_context_with_its_config():
    inputs = {"made": marshal(Compiled({"f": "FROM alpine ; RUN made"}).build.root).SerializeToString()}
    config = base64.b64encode(json.dumps({**json.loads(SHELL), "config": {"Env": ["A=1"]}}).encode()).decode()
    files, opts = {"f": "FROM x ; COPY --from=x a b"}, {"context:x": "input:made"}
    assert Compiled(files, opts=opts, inputs=inputs).commands() == ["made"]
    described = opts | {"input-metadata:made": json.dumps({"containerimage.config": config})}
    assert Compiled(files, opts=described, inputs=inputs).env["A"] == "1"
    for wrong in ("{", "[1]", '{"containerimage.config": 1}'):
        assert "failed to parse input metadata" in error(
            files, opts=opts | {"input-metadata:made": wrong}, inputs=inputs
        )


@pytest.mark.parametrize(("declared", "used"), [({"architecture": "s390x"}, "s390x"), ({"architecture": ""}, "amd64")])
def test_a_context_image_gives_its_platform_only_if_that_is_whole(declared, used):
    def images(need):
        return shell_image(need)._replace(config=json.dumps(json.loads(SHELL) | declared).encode())

    opts = {"context:x": "docker-image://alpine", "platform": "linux/amd64"}
    ops = (each["op"] for each in Compiled({"f": "FROM alpine AS x ; FROM x ; RUN a"}, opts=opts, images=images).ops())
    assert [op["platform"]["Architecture"] for op in ops if "exec" in op] == [used]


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


@pytest.mark.parametrize(
    ("text", "platform", "image"),
    [
        ("FROM alpine", "linux/arm64", "ubuntu"),
        ("FROM alpine", "linux/amd64", "alpine"),
        ("FROM --platform=linux/arm64 alpine", "linux/amd64", "ubuntu"),
    ],
)
def test_a_named_context_may_be_for_one_platform(text, platform, image):
    opts = {"context:alpine::linux/arm64": "docker-image://ubuntu", "platform": platform}
    assert Compiled({"f": text}, opts=opts).images() == [image]


@pytest.mark.parametrize(
    ("platform", "prefixes"), [("linux/arm64", [""]), ("linux/amd64,linux/arm64", ["linux/amd64 ", "linux/arm64 "])]
)
def test_a_lookup_names_its_platform_only_if_there_are_several(platform, prefixes):
    compiled = Compiled({"f": "FROM alpine"}, opts={"platform": platform})
    assert compiled.builds
    assert [need.log_name.partition("internal]")[0] for need in compiled.needs(ImageNeed)] == [
        f"[{each}" for each in prefixes
    ]


def test_a_stage_may_be_replaced_by_an_image_that_names_no_platform():
    def images(need):
        return shell_image(need)._replace(config=b'{"config": {"Env": ["A=1"]}}')

    compiled = Compiled({"f": "FROM missing AS x ; FROM x"}, opts={"context:x": "docker-image://alpine"}, images=images)
    assert compiled.env["A"] == "1"
