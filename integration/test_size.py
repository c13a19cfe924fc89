"""Past the cap on one message, and what the nested route must keep."""

import json
import random
import subprocess

import pytest

from benchmarks import workloads
from integration.support import layouts
from integration.support.clients import OURS, STOCK, unique, write
from integration.test_differential import NESTED
from integration.test_sharing import NAMES, bake, services


def test_a_definition_over_the_cap_even_when_compressed(own_client):
    """36 MB of random hex, on a daemon that collects all garbage."""
    count, seed = 36, unique()
    bodies = [random.Random(f"{seed}{n}").randbytes(500_000).hex() for n in range(count)]
    files = {f"{n}.Dockerfile": f"FROM scratch AS s{n}\nCOPY <<E /{n}\n{body}\nE\n" for n, body in enumerate(bodies)}
    mounts = " ".join(f"--mount=from=s{n},source=/{n},target=/in/{n}" for n in range(count))
    files["all.Dockerfile"] = (
        f"FROM busybox AS all\nRUN {mounts} cat /in/* | wc -c > /n\nFROM scratch AS final\nCOPY --from=all /n /\n"
    )
    built = own_client.build(files, "final")
    assert built.read("n") == f"{count * 1_000_001}\n"
    assert ["provenance" in warning for warning in built.warnings] == [True]


def test_one_large_file_that_stock_cannot_build(client):
    workload = workloads.crates(150, 18_000_000, mounts=10)
    folder = client.tree({"Dockerfile": workload.joined()})
    built = client.build(folder)
    assert built.read("result") == workload.result
    again = client.build(folder).succeeded()
    assert again.ran() == [] and again.steps["[internal] compile nested build"]
    client.buildctl(STOCK, context={}, dockerfile=folder).failed("exceeds maximum allowed size")


def test_a_chain_of_ten_thousand_files(client):
    workload = workloads.chain(10_000)
    assert client.build(workload.files, "final").read("result") == workload.result


def test_a_listing_over_the_cap(client):
    """Only a remote source is listed unfiltered, so the many files are made by a step."""
    text = (
        "FROM busybox AS make\nRUN mkdir /d && cd /d && seq 70000 | sed 's/$/" + "x" * 235 + "/' | xargs touch "
        "&& printf 'FROM scratch\\nCOPY <<E /found\\nE\\n' > 5.Dockerfile\n"
    )
    targets = {"many": {"target": "make"}}
    targets["default"] = {"contexts": {"dockerfiles": "target:many"}, "dockerfile-inline": "FROM busybox\n"}
    targets["default"] |= {
        "args": {"BUILDKIT_SYNTAX": "myorg/multi-df", "MULTIDF_FILES": "d/*.Dockerfile"},
        "call": "graph",
    }
    folder = client.tree({"Dockerfile": text, "docker-bake.json": json.dumps({"target": targets})})
    assert "d/5.Dockerfile" in client.buildx("bake", cwd=folder).succeeded().stdout


def test_nested_keeps_secrets_ssh_sources_and_materials(client, server):
    keys = write(client.fresh(), {"secret": "s3cret"})
    subprocess.run(["openssl", "genrsa", "-out", keys / "key", "2048"], check=True, capture_output=True)
    repository, download = server.repository({"g": "git"}), server.download(b"http")
    text = (
        f"FROM busybox AS a\nADD {repository} {download} local /in/\n"
        "RUN --mount=type=secret,id=s,required --mount=type=ssh,required test -S $SSH_AUTH_SOCK && cat /run/secrets/s /in/* > /all\n"
        "FROM scratch\nCOPY --from=a /all /\n"
    )
    settings = {
        "extra": ["--secret", f"id=s,src={keys}/secret", "--ssh", f"default={keys}/key"],
        "context": {"local": "local"},
    }
    assert client.build({"Dockerfile": text}, opts=NESTED, **settings).read("all") == "s3crethttpgitlocal"
    plain, nested = (
        layouts.materials(
            client.build({"Dockerfile": text}, opts=route | {"attest:provenance": ""}, output="oci", **settings)
            .succeeded()
            .out
        )
        for route in ({}, NESTED)
    )
    assert {repository, download} <= set(plain)
    assert set(plain) == set(nested)


@pytest.mark.parametrize(
    ("flag", "entitlement"), [("--security=insecure", "security.insecure"), ("--network=host", "network.host")]
)
def test_nested_keeps_entitlements(client, flag, entitlement):
    files = {"Dockerfile": f"FROM busybox\nRUN {flag} true\n"}
    client.build(files, opts=NESTED, output=None, extra=["--allow", entitlement]).succeeded()
    client.build(files, opts=NESTED, output=None).failed(f"{entitlement} is not allowed")


def test_nested_keeps_source_policy_and_sees_changed_files(client):
    files = {"Dockerfile": "FROM alpine\nCOPY a /\n"}
    for content in (unique(), unique()):
        assert client.build(files, opts=NESTED, context={"a": content}).read("a") == content
    policy = {
        "rules": [{"action": "DENY", "selector": {"identifier": "docker-image://docker.io/library/alpine:latest@*"}}]
    }
    extra = ["--source-policy-file", client.tree({"p": json.dumps(policy)}) / "p"]
    client.build(files, opts=NESTED, context={"a": content}, extra=extra).failed("denied by policy")


def test_nested_keeps_shared_sessions(client):
    arguments = {"BUILDKIT_SYNTAX": "myorg/multi-df", "MULTIDF_SHARE": "s*", "MULTIDF_MESSAGE_BUDGET": "0"}
    built = bake(client, services(client), args=arguments)
    assert (len(built.files()), len(built.transfers())) == (2 * len(NAMES), 1)


def test_the_budget_covers_all_platforms_together(client):
    files = {"Dockerfile": f"FROM busybox AS a\nRUN : {'x' * 100_000}\nFROM scratch\nCOPY --from=a /etc/os-release /\n"}
    for platforms, nested in (("linux/amd64", False), ("linux/amd64,linux/arm64", True)):
        built = client.build(files, opts={"platform": platforms}, args={"MULTIDF_MESSAGE_BUDGET": "150000"}).succeeded()
        assert len(built.warnings) == nested


def test_an_entry_file_over_16_mib_builds(client):
    text = "FROM scratch\n" + f"# {'x' * 1000}\n" * 17_000 + "COPY a /\n"
    built = client.buildctl(OURS, context={"a": "a"}, dockerfile={"Dockerfile": text})
    assert (built.read("a"), built.warnings) == ("a", [])
