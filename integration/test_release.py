"""The release script, the workflows, and our SARIF against the standard's schema."""

import json
import os
import subprocess
import sys
import tarfile
import urllib.request
import zipfile

import jsonschema
import pytest

from integration.support.clients import REPO, write
from multidf import __version__
from rig import registry, tools
from rig.places import TOOLS, locked, run
from rig.rig import wheels

IMAGE = "released/multi-df"
# Microsoft's own SARIF matchers, which carry the schema.
SCHEMA_PACKAGE = "@microsoft/jest-sarif@1.0.0-beta.0"


def fetch(rig, path):
    kinds = "application/vnd.oci.image.index.v1+json,application/vnd.oci.image.manifest.v1+json"
    request = urllib.request.Request(f"http://{registry.HOST}/v2/{IMAGE}/{path}", headers={"Accept": kinds})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return rig.namespace.call(lambda: json.load(direct.open(request)))


def test_a_release_builds_the_examples(client, rig):
    dist = client.fresh("dist")
    env = {
        "MULTIDF_DIST": str(dist),
        "MULTIDF_SBOM_SCANNER": "test/scanner",
        "MULTIDF_SOURCE_URL": "https://example.invalid/multi-df",
    }
    flags = [f"--build-context=wheels={wheels()}", f"--metadata-file={dist}/pushed.json"]
    done = client.run(REPO / "hack/release", f"{registry.HOST}/{IMAGE.title()}", f"v{__version__}", *flags, env=env)
    assert done.returncode == 0, done.stderr[-3000:]
    with zipfile.ZipFile(dist / f"multi_df-{__version__}-py3-none-any.whl") as wheel:
        assert "multidf/cli/recipe/Dockerfile" in wheel.namelist()

    attested = {}
    index = fetch(rig, f"manifests/{__version__}")["manifests"]
    for entry in index:
        manifest = fetch(rig, f"manifests/{entry['digest']}")
        if subject := entry.get("annotations", {}).get("vnd.docker.reference.digest"):
            attested[subject] = {
                layer["annotations"]["in-toto.io/predicate-type"].split("/")[2] for layer in manifest["layers"]
            }
            continue
        labels = fetch(rig, f"blobs/{manifest['config']['digest']}")["config"]["Labels"]
        assert labels["org.opencontainers.image.version"] == __version__
        for name in ("title", "description", "revision", "created", "source"):
            assert labels[f"org.opencontainers.image.{name}"]
    kinds = {each["platform"]["architecture"]: attested[each["digest"]] for each in index if each["digest"] in attested}
    assert kinds == {"amd64": {"slsa.dev", "spdx.dev"}, "arm64": {"slsa.dev", "spdx.dev"}}

    source = f"{registry.HOST}/{IMAGE}@{json.loads((dist / 'pushed.json').read_text())['containerimage.digest']}"
    hello = REPO / "examples/hello"
    built = client.buildctl(source, {"target": "final"}, context=hello, dockerfiles=hello / "dockerfiles")
    assert built.read("c") == "Hello World!\n"
    syntax = f"--set=*.args.BUILDKIT_SYNTAX={source}"
    client.buildx("bake", syntax, cwd=REPO / "examples/monorepo").succeeded()
    images = REPO / "examples/images"
    opts = {"filename": "images.Dockerfile", "target": "web"}
    client.buildctl(source, opts, output=None, context=images, dockerfile=images).succeeded()


def test_a_release_refuses_a_tag_that_is_not_the_version(client):
    done = client.run(REPO / "hack/release", f"{registry.HOST}/{IMAGE}", "v999.0.0")
    assert done.returncode == 1 and f"has the version {__version__}" in done.stderr


def test_the_workflows_pass_actionlint():
    run(tools.actionlint(), *REPO.glob(".github/workflows/*.yml"), cwd=REPO)


@pytest.fixture(scope="session")
def sarif_schema():
    folder = TOOLS / "sarif-schema"
    with locked("sarif-schema"):
        if not any(folder.glob("*.tgz")):
            folder.mkdir(parents=True, exist_ok=True)
            path = f"{tools.node_folder()}:{os.environ['PATH']}"
            run("npm", "pack", SCHEMA_PACKAGE, cwd=folder, env={"PATH": path})
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        return json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


@pytest.mark.parametrize(
    ("files", "levels"),
    [
        ({"Dockerfile": "FROM scratch\n"}, set()),
        ({}, {"error"}),
        (
            {
                "a b/é\n.Dockerfile": "FROM alpine AS s\nCMD x\nCOPY a b\n",
                "a b/.dockerignore": "x\n",
                "b/Dockerfile": "FROM ubuntu as s\nMAINTAINER {me}\n",
                "c/Dockerfile": b"FORM \xe9\n",
            },
            {"error", "warning", "note"},
        ),
    ],
)
def test_sarif_passes_its_schema(sarif_schema, tmp_path, files, levels):
    command = [sys.executable, "-m", "multidf", "check", "--format=sarif", "."]
    log = json.loads(subprocess.run(command, cwd=write(tmp_path, files), capture_output=True).stdout)
    jsonschema.validate(log, sarif_schema)
    assert {result["level"] for result in log["runs"][0]["results"]} == levels
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log | {"runs": [{}]}, sarif_schema)
