"""Stock, live, is the oracle: the same ops, the same config and the same image digest."""

import json
import os

import pytest
from hypothesis import HealthCheck, given, seed, settings

from integration.support import differential
from integration.support.clients import OURS, STOCK, STOCK_LABS
from integration.support.gateway import BUILT_IN, IN_PROCESS, Gateway
from tests.support import differences, generator
from tests.support.cases import CASES, CONTEXT, FINDINGS, REFUSED
from tests.support.compare import assert_same, readable
from tests.support.cut import cut

# Comments make stock's definition large, and cost the trimmed one nothing.
PADDING = ("#" + "x" * 999 + "\n") * 200
TRIMMED = {"build-arg:MULTIDF_MESSAGE_BUDGET": "150000"}
NESTED = {"build-arg:MULTIDF_MESSAGE_BUDGET": "0"}
SUBREQUESTS = ("lint", "outline", "targets")


def converted(client, source, opts, **folders):
    return json.loads(
        client.ask("convertllb", source, opts, **folders).succeeded().stdout.removeprefix("result.json\n")
    )


@pytest.mark.parametrize("name", CASES)
def test_case(client, name):
    text, opts, builds = CASES[name]
    context, entry = client.tree(CONTEXT), client.tree({"Dockerfile": text})
    stock = converted(client, STOCK, opts, context=context, dockerfile=entry)
    assert_same(readable(stock), readable(converted(client, OURS, opts, context=context, dockerfile=entry)))
    # convertllb gives neither the config nor other platforms than the builder's.
    with Gateway(client.rig) as gateway:
        asked = (opts | differential.FIXED, differential.one_file(text))
        differential.compare_builds(gateway.solve(BUILT_IN, *asked), gateway.solve(IN_PROCESS, *asked), name)

    folders, cut_opts = {"dockerfile": {"Dockerfile": text + PADDING}}, opts
    if pieces := cut(text):
        cut_opts = {"target": pieces[1], **opts}
        folders = {"dockerfiles": {path: piece + PADDING for path, piece in pieces[0].items()}}
        ours = converted(client, OURS, cut_opts, context=context, dockerfiles=pieces[0])
        assert_same(readable(stock, lines=False), readable(ours, lines=False))
    if builds:
        digest = client.buildctl(STOCK, opts, output="image", context=context, dockerfile=entry).digest
        assert client.buildctl(OURS, opts, output="image", context=context, dockerfile=entry).digest == digest
        for route in (TRIMMED, NESTED):
            built = client.buildctl(OURS, cut_opts | route, output="image", context=context, **folders)
            assert built.digest == digest
            has_ops = bool(stock["def"])
            assert ("[internal] solve nested build" in built.steps) == (route is NESTED and has_ops)


def test_the_lowered_budget_does_trim(rig):
    with Gateway(rig) as gateway:
        files = differential.one_file(f"FROM busybox\nRUN echo {'y' * 1000}\n{PADDING}")
        whole, trimmed = (gateway.solve(OURS, opts, files).definitions[""] for opts in ({}, TRIMMED))
    # The op, its name, its command and the source; and the op that the file came in is the source's origin.
    assert (whole.count(b"y" * 1000), trimmed.count(b"y" * 1000)) == (5, 1)
    assert b"nested build" not in trimmed


def test_megabytes_of_ops_are_trimmed_though_they_would_fit(client):
    steps = "".join(f"RUN : {number} {'y' * 100_000}\n" for number in range(28))
    built = client.build({"Dockerfile": f"FROM busybox\nRUN false\n{steps}"}).failed("Dockerfile:2")
    names = [step["name"] for step in built.listed("vertexes")]
    assert sum("RUN : 27 yyy" in name for name in names) >= 1
    assert max(map(len, names)) < 200
    assert not any("nested" in name for name in names)


LABS = {
    "devices": "FROM busybox ; RUN --device=vendor.com/gpu=all --device=name=a/b=c,required true",
    "unset": "FROM test/rich ; ARG X=1 N=DIR ; ENV --unset A X $N ; LABEL --unset z none ; VOLUME --unset /data/ ; RUN env",
    "reset all": "FROM --reset=all test/rich ; WORKDIR w ; RUN env",
    "reset some": "FROM test/rich AS a ; ARG A=1 B=2 ; CMD x ; ONBUILD RUN x ; FROM --reset=env,onbuild --reset=cmd a ; RUN env",
}


@pytest.mark.parametrize("name", LABS)
def test_as_the_labs_frontend(rig, name):
    asked = (differential.FIXED, differential.one_file(LABS[name].replace(" ; ", "\n")))
    with Gateway(rig) as gateway:
        stock, ours = gateway.solve(STOCK_LABS, *asked), gateway.solve(OURS, *asked)
    assert not stock.error
    differential.compare_builds(stock, ours, name)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_in_the_same_words(rig, name):
    (text, opts, _), words = REFUSED[name]
    with Gateway(rig) as gateway:
        stock, ours = (gateway.solve(each, opts, differential.one_file(text)) for each in (BUILT_IN, OURS))
    assert words in stock.error
    differential.compare_builds(stock, ours, name)


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        ("FROM busybox\nSTOPSIGNAL 0\n", "another error"),
        ("FROM busybox\n\nSTOPSIGNAL NOPE\n", "another place"),
        ("FROM busybox\n", "only one refuses"),
    ],
)
def test_errors_of_another_kind_or_place_differ(rig, other, complaint):
    with Gateway(rig) as gateway:
        stock = gateway.solve(BUILT_IN, differential.FIXED, differential.one_file("FROM busybox\nSTOPSIGNAL NOPE\n"))
        ours = gateway.solve(IN_PROCESS, differential.FIXED, differential.one_file(other))
    with pytest.raises(AssertionError, match=complaint):
        differential.compare_builds(stock, ours, "")


LISTED = {
    differences.OWN_NAME: "FROM scratch AS busybox ; COPY --from=busybox /bin /",
    differences.HEALTHCHECK_FLAG: "FROM scratch ; HEALTHCHECK --what NONE",
    differences.DIRECTIVE_LINE: "# escape=x ; FROM scratch",
    differences.EMPTY_RUN: "FROM busybox ; RUN [] ; ENV a b",
    differences.UNEXPANDED_WORD: "FROM scratch ; ENV A=$NONE'",
    differences.INVALID_NAME: "FROM bad- ; FROM ${IMAGE:-alpine}",
    differences.STRICT_TARGETS: "ARG A",
    differences.TARGETS_WITH_CHECK: "FROM scratch AS a ; # check=skip=all ; # b is last ; FROM a AS b",
}


@pytest.mark.parametrize("difference", LISTED, ids=str)
def test_a_listed_difference_is_real(rig, difference):
    """An excuse that nothing needs any longer must leave the tests and the manual."""
    before = difference.uses
    differential.check(rig, IN_PROCESS, LISTED[difference].replace(" ; ", "\n") + "\n", {}, subrequests=SUBREQUESTS)
    assert difference.uses > before


@pytest.mark.parametrize("rule", FINDINGS)
def test_findings_are_stocks(rig, rule):
    files = differential.one_file(FINDINGS[rule].replace(" ; ", "\n") + "\n")
    with Gateway(rig) as gateway:
        stock, ours = (gateway.solve(each, {"requestid": "frontend.lint"}, files) for each in (BUILT_IN, OURS))
    assert rule in stock.metadata["result.txt"].decode()
    differential.compare_replies(stock, ours, rule)
    assert stock.metadata["result.txt"] == ours.metadata["result.txt"]


DESCRIBED = """\
# BASE is the image
ARG BASE=busybox
ARG TAG=latest
ARG REF=$BASE:$TAG
# deps fetches things
FROM --platform=$BUILDPLATFORM $REF AS deps
RUN --mount=type=secret,id=token,required true
RUN --mount=type=ssh true
# final is the product
FROM deps as final
# MODE picks the flavour
ARG MODE=fast
ENV a b
"""


@pytest.mark.parametrize("request_id", ["targets", "outline", "lint", "subrequests.describe"])
@pytest.mark.parametrize(
    "text", [DESCRIBED, "FROM scratch\n", "# check=error=true\nFROM scratch as a\n", "FROM scratch\nNONSENSE\n"]
)
def test_replies_are_stocks(rig, request_id, text):
    with Gateway(rig) as gateway:
        asked = ({"requestid": f"frontend.{request_id}"}, differential.one_file(text))
        stock, ours = gateway.solve(STOCK, *asked), gateway.solve(OURS, *asked)
    differential.compare_replies(stock, ours, request_id)
    assert stock.metadata.get("result.txt") == ours.metadata.get("result.txt")
    if request_id != "lint":
        assert stock.metadata == ours.metadata


def test_build_warnings_are_stocks(client):
    stock, ours = (
        client.buildctl(each, context={}, dockerfile={"Dockerfile": DESCRIBED.replace("required", "uid=1")})
        for each in (STOCK, OURS)
    )
    assert len(stock.succeeded().warnings) == 2
    keys = ("short", "detail", "url", "range", "level")
    assert_same(*([[each[key] for key in keys] for each in built.listed("warnings")] for built in (stock, ours)))


@pytest.mark.parametrize(("frontend", "count", "first_seed"), [(OURS, 30, 1), (IN_PROCESS, 75, 2), (IN_PROCESS, 75, 3)])
def test_generated_files(rig, frontend, count, first_seed):
    """hack/differential runs this with more files."""
    outcomes, found = {}, []

    @seed(first_seed + int(os.environ.get("DIFFERENTIAL_SEED", "0")))
    @settings(
        max_examples=count * int(os.environ.get("DIFFERENTIAL_TIMES", "1")),
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(generator.builds)
    def compare(build):
        subrequests = SUBREQUESTS if frontend == IN_PROCESS else ()
        try:
            outcomes[repr(build)] = differential.check(rig, frontend, *build, subrequests=subrequests)
        except AssertionError as difference:
            # A long run should show every kind of difference, not stop at the first.
            found.append(str(difference))

    compare()
    assert not found, f"{len(found)} differences:\n" + "\n=====\n".join(found[:20])
    kinds = list(outcomes.values())
    print(f"\n{frontend}: {len(kinds)} different files:", {kind: kinds.count(kind) for kind in sorted(set(kinds))})
    print("excused so far:", {str(each): each.uses for each in differences.ALL if each.uses})
    assert kinds.count("built and cut") > len(kinds) / 4 and "refused" in kinds
