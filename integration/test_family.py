"""Every bake file that we print gives one family: a pushed child starts with the layers of its pushed parent."""

import json
import sys
import time

import pytest

from integration.support.clients import unique
from integration.support.registries import NOISE, Gate, Repository


def chain():
    return {
        "E": "# image=base -t @/base base ; # image=mid -t @/mid mid ; # image=app -t @/app app",
        "base/Dockerfile": f"FROM ALPINE AS base ; {NOISE} # {unique()}",
        "mid/Dockerfile": "FROM @/base ; ENV A=1",
        "app/Dockerfile": "FROM ALPINE AS build ; RUN echo in-build ; FROM @/mid ; COPY --from=build /bin/sh /x ; COPY x /",
        "app/x": "1",
    }


def bake(repository, printing=(), *words):
    printed = repository.run("bake", "E", *printing).succeeded().stdout
    (repository.folder / "plan.json").write_text(printed)
    done = repository.client.buildx("bake", "--file=plan.json", *words, cwd=repository.folder).succeeded()
    return json.loads(printed), done


@pytest.mark.parametrize("printing", [["base", "app"], [], ["--platform=linux/amd64,linux/arm64"]])
def test_without_cache(client, printing):
    gate = client.rig.namespace.call(Gate)
    try:
        # The child starts long after its parent has finished, since it has a further base that is slow to look up.
        gate.before = lambda method, path: time.sleep(1) if method == "HEAD" and "latest" in path else None
        files = chain()
        files["app/Dockerfile"] = files["app/Dockerfile"].replace("ALPINE", f"{gate.host}/library/busybox")
        repository = Repository(client, files)
        bases = set()
        for words in (["--no-cache"], ["--set=base.no-cache=true"]):
            bake(repository, printing, "--push", *words)
            assert repository.stands_on("app", "base")
            bases.add(repository.manifests("base")["amd64"]["layers"][-1]["digest"])
        assert len(bases) == 2
    finally:
        gate.close()


def test_a_stock_file_without_cache(client):
    files = chain() | {"app/Dockerfile": "FROM @/base ; RUN true"}
    repository = Repository(client, files)
    for words in (["--no-cache"], ["--set=base.no-cache=true"]):
        bake(repository, ["--stock", "base", "app"], "--push", *words)
        assert repository.stands_on("app", "base")


def test_a_rebuild_runs_the_base_once(client):
    gate = client.rig.namespace.call(Gate)
    try:
        gate.before = lambda method, path: time.sleep(1) if method == "HEAD" and "/sha256:" in path else None
        files = chain()
        files["app/Dockerfile"] = files["app/Dockerfile"].replace("ALPINE", f"{gate.host}/library/busybox")
        repository = Repository(client, files)
        assert repository.run("publish", "E", "--rebuild=base").succeeded().log.count("multi-df: building") == 1
        assert repository.stands_on("app", "base")
    finally:
        gate.close()


def test_reuse_pulls_what_is_published(client):
    repository = Repository(client, chain())
    repository.run("publish", "E").succeeded()
    assert bake(repository, ["--reuse"], "--push")[0]["group"]["default"]["targets"] == []
    repository.write({"app/x": "2"})
    printed, done = bake(repository, ["--reuse"], "--push", "--no-cache")
    assert list(printed["target"]) == ["app"] and repository.stands_on("app", "base")
    assert not [step for step in done.steps if "urandom" in step]


def test_a_filter_names_a_stage_of_an_image(client):
    repository = Repository(client, chain())

    def ran(name):
        words = [
            "--file=E",
            "--build-arg=BUILDKIT_SYNTAX=myorg/multi-df",
            "--target=app",
            f"--no-cache-filter={name}",
            ".",
        ]
        done = client.buildx("build", *words, cwd=repository.folder).succeeded()
        return sorted(step.partition("] RUN ")[2][:4] for step in done.ran() if "] RUN " in step), done.warnings

    ran("none")
    assert ran("app:build") == ran("App:*") == ran("build") == (["echo"], [])
    assert ran("base:*") == (["head"], [])
    assert ran("base:base") == (["head"], [])
    assert ran("ap:build") == ([], ["--no-cache-filter: no image is named ap (did you mean app?)"])


@pytest.mark.parametrize("flag", ["--push", "--load", "--pull", "--no-cache"])
def test_an_empty_list_builds_nothing(client, flag):
    folder = Repository(client, chain()).folder
    printed = client.run(sys.executable, "-m", "multidf", "bake", "E", "-", cwd=folder, stdin="[]").stdout
    assert not client.buildx("bake", "--file=-", flag, cwd=folder, stdin=printed).succeeded().ran()


def test_many_images_send_each_byte_once(client):
    """Half of them have folders of their own, and the others all read one library from the root."""
    files = {"lib/big": "x" * 1_000_000, "own-0/Dockerfile": "FROM scratch ; COPY data /"}
    lines = ["# image=own-0 -t acme/own-0 own-0"]
    for number in range(1, 6):
        lines.append(f"# image=own-{number} own-{number}")
        lines.append(f"# image=a-service-with-a-name-that-is-very-long-{number} -f shared-{number}/Dockerfile .")
        files[f"own-{number}/Dockerfile"] = "FROM acme/own-0 ; COPY data /"
        files[f"shared-{number}/Dockerfile"] = f"FROM acme/own-0 ; COPY lib shared-{number}/data /"
    files |= {f"{kind}-{number}/data": unique() * 6250 for kind in ("own", "shared") for number in range(6)}
    printed, done = bake(Repository(client, files | {"E": " ; ".join(lines)}))
    assert len(printed["variable"]) == 1 and "MULTIDF_SHARE" not in printed["target"]["own-1"]["args"]
    assert 2_100_000 <= sum(done.transfers()) < 2_150_000
