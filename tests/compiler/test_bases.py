"""What stands for a name outside the files: images, named contexts and inputs."""

import base64
import json

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.base.llb.definition import marshal
from multidf.compiler.facts.needs import IgnoreNeed, ImageFact, ImageNeed
from tests.support.literal import SHELL, Compiled, error, shell_image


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


def test_a_missing_image_in_a_mount_is_blamed_on_the_reached_run():
    run = "RUN --mount=type=cache,target=/c \\ ;   --mount=from=missing,target=/m \\ ;   true"
    with pytest.raises(BuildError, match="missing") as failure:
        _ = Compiled({"f": f"FROM alpine AS unreached ; {run} ; FROM alpine ; RUN first ; {run} ; RUN last"}).build
    assert [(place.first, place.last) for place in failure.value.places] == [(7, 9)]
