"""What changed between stock 1.26 and 1.29, with each as the oracle."""

import json

import pytest

from integration.support import differential, servers
from integration.support.clients import OURS, STOCK, STOCK_1_26
from integration.support.gateway import IN_PROCESS, Gateway
from integration.test_differential import NESTED
from tests.support.cases import CASES

PREVIOUS = {"build-arg:MULTIDF_STOCK": "1.26"}
CHANGED = ["expose", "owners", "escapes-in-patterns", "windows-secrets", "git-switches"]


def test_an_image_with_expose_has_either_digest(client):
    folders = {"context": {}, "dockerfile": client.tree({"Dockerfile": "FROM busybox\nEXPOSE 80 53/udp\n"})}
    old, new = (client.buildctl(each, output="image", **folders).digest for each in (STOCK_1_26, STOCK))
    assert old != new
    assert client.buildctl(OURS, output="image", **folders).digest == new
    for route in ({}, NESTED):
        assert client.buildctl(OURS, PREVIOUS | route, output="image", **folders).digest == old
    client.buildctl(OURS, {"build-arg:MULTIDF_STOCK": "1.27"}, **folders).failed("use 1.29 or 1.26")


@pytest.mark.parametrize("name", CHANGED)
def test_the_previous_ops_and_config(rig, name):
    text, opts, _ = CASES[f"language-{name}"]
    opts, files = opts | differential.FIXED, differential.one_file(text)
    with Gateway(rig) as gateway:
        old, new = gateway.solve(STOCK_1_26, opts, files), gateway.solve(STOCK, opts, files)
        assert not old.error
        differential.compare_builds(old, gateway.solve(IN_PROCESS, opts | PREVIOUS, files), name)
    with pytest.raises(AssertionError):
        differential.compare_builds(old, new, name)


@pytest.mark.parametrize(
    ("text", "opts", "warning"),
    [
        ("COPY --link --chmod=600 --chown=nobody a /", {}, "Dockerfile:3: --chown=nobody: "),
        ("FROM scratch\nCOPY --chown=+5 a /", {}, 'Dockerfile:4: the id "+5" has a sign'),
        ("ENV DB_PSW=x", {}, "SecretsUsedInArgOrEnv"),
        ("", {"build-arg:BUILDKIT_DISABLE_ONBUILD": "yes"}, "invalid BUILDKIT_DISABLE_ONBUILD"),
    ],
)
def test_what_only_the_previous_release_takes_builds_with_a_warning(client, text, opts, warning):
    entry = {"Dockerfile": f"# check=error=true\nFROM busybox\n{text}\n"}
    settings = {"output": "image", "context": client.tree({"a": "a"}), "dockerfile": entry}
    assert not client.buildctl(STOCK, opts, **settings).ok
    ours = client.buildctl(OURS, opts, **settings)
    assert ours.digest == client.buildctl(STOCK_1_26, opts, **settings).digest
    assert [warning in each for each in ours.warnings] == [True]


def test_a_zstd_archive_is_a_context(client, server):
    """The frame has one block, which is stored as it is."""
    tar = servers.archive({"Dockerfile": "FROM scratch\nCOPY a /\n", "a": "unpacked"}, "w")
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(tar) << 3 | 1).to_bytes(3, "little") + tar
    opts = {"context": server.download(frame), "frontend.caps": "moby.buildkit.frontend.contexts.zstd"}
    assert client.buildctl(OURS, opts).read("a") == "unpacked"


def test_a_policy_that_denies_unknown_locals(client):
    rules = [{"action": "DENY", "selector": {"identifier": "local://*"}}]
    rules += [{"action": "ALLOW", "selector": {"identifier": f"local://{name}"}} for name in ("context", "dockerfile")]
    extra = ["--source-policy-file", client.tree({"p": json.dumps({"rules": rules})}) / "p"]
    folder = client.tree({"Dockerfile": "FROM scratch\nCOPY a /\n", "a": "a"})
    assert client.buildctl(OURS, extra=extra, context=folder, dockerfile=folder).files() == ["a"]
    named = {"context:dockerfiles": "local:dockerfiles"}
    client.buildctl(OURS, named, extra=extra, context=folder, dockerfiles=folder).failed("denied by policy")
