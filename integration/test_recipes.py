"""The CI recipes of the manual, and the recipes that must fail when a command in them does."""

import json
import os
import re
import shutil
import sys
import threading
from pathlib import Path

import pytest
import yaml

from integration.support.clients import REPO, write
from integration.support.registries import Repository
from integration.test_manual import blocks_of
from rig import registry, tools
from rig.places import run

SETUP = "name: Set up\ndescription: Stands in\nruns: { using: composite, steps: [{ run: 'true', shell: bash }] }\n"


def recipes():
    """The text of each, by its heading."""
    text = "".join((REPO / f"docs/{page}.md").read_text() for page in ("publish", "releases"))
    return dict(re.findall(r"(?ms)^## ([^\n]*)\n(?:(?!^## ).)*?^```yaml\n(.*?)^```$", text))


def scripts(service):
    """That of a push and that of a pull request. Setting the runner up is left out."""
    recipe = yaml.safe_load(recipes()[service])
    if service == "GitLab CI":
        return ["\n".join(recipe[name]["script"]) for name in ("publish", "build")]
    return [step["run"] for step in recipe["jobs"]["images"]["steps"] if "if" in step]


class Checkout(Repository):
    """examples/bake on a runner."""

    def __init__(self, client, host=registry.HOST):
        super().__init__(client, {}, host)
        shutil.copytree(REPO / "examples/bake", self.folder, dirs_exist_ok=True)
        self.write({"base/Dockerfile": "FROM ALPINE ; COPY motd /etc/motd"})
        self.temporary = client.tree({})
        self.env = {
            "REGISTRY": self.prefix.rstrip("/"),
            "TAG": "latest",
            "GITHUB_SHA": "c0ffee",
            "CI_COMMIT_SHA": "c0ffee",
        }
        self.env |= {"RUNNER_TEMP": str(self.temporary), "GITHUB_STEP_SUMMARY": str(self.temporary / "summary")}

    def workflow(self, heading, **env):
        """Runs each job's commands, for each entry of its matrix. `env` outranks that of the steps."""
        for job in yaml.safe_load(recipes()[heading])["jobs"].values():
            for entry in job.get("strategy", {}).get("matrix", {}).get("include", [{}]):
                for step in (step for step in job["steps"] if "run" in step):
                    own = {
                        name: text.replace("${{ matrix.arch }}", entry.get("arch", ""))
                        for name, text in step.get("env", {}).items()
                    }
                    done = shell(self, step["run"], "-e", **own | self.env | env)
                    if not done.ok:
                        return done
        return done


def shell(repository, script, *flags, **env):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(tools.jq().parent), repository.client.env["PATH"]])
    return repository.run(*flags, "-c", script, program=["bash"], env={"PATH": path, **env})


def test_those_for_github_pass_actionlint(tmp_path):
    workflows = {
        f".github/workflows/{number}.yml": text for number, text in enumerate(recipes().values()) if "jobs:" in text
    }
    assert len(workflows) == 6
    write(tmp_path, workflows | {".github/actions/setup/action.yml": SETUP, ".git/HEAD": ""})
    run(tools.actionlint(), cwd=tmp_path)


@pytest.mark.parametrize("service", ["GitHub Actions", "GitLab CI"])
def test_a_push_and_a_pull_request(client, service):
    checkout = Checkout(client)
    push, pull_request = scripts(service)
    shell(checkout, push, "-e", **checkout.env).succeeded()
    assert checkout.stands_on("web", "base")
    assert checkout.config("web")["config"]["Labels"] == {"org.opencontainers.image.revision": "c0ffee"}
    published = checkout.digest("web")
    checkout.write({"web/main.sh": "echo changed"})
    log = shell(checkout, pull_request, "-e", **checkout.env).succeeded().log
    assert "COPY main.sh" in log and "COPY motd" not in log and checkout.digest("web") == published


def test_an_older_run_that_ends_last_moves_nothing_back(client, gate):
    assert "concurrency" in yaml.safe_load(recipes()["GitHub Actions"])
    older, newer = Checkout(client, gate.host), Checkout(client, gate.host)
    newer.write({"web/main.sh": "echo newer"})
    push, overtaken = scripts("GitHub Actions")[0], threading.Lock()

    def overtake(method, path):
        if method == "PUT" and "/web/manifests/mdfb-" in path and overtaken.acquire(blocking=False):
            shell(newer, push, "-e", **newer.env | {"REGISTRY": older.env["REGISTRY"]})

    gate.before = overtake
    shell(older, push, "-e", **older.env).failed("has gone to")
    assert "echo newer" in older.files("web").values()


def test_a_gate_a_refresh_and_a_promotion(client):
    checkout = Checkout(client)
    checkout.write({"test-and-sign": '#!/bin/sh ; echo "$1" >>"$RUNNER_TEMP/seen" ; test -z "$BAD"'})
    (checkout.folder / "test-and-sign").chmod(0o755)
    checkout.workflow("A gate", BAD="1").failed()
    assert not checkout.declared("base")
    for _ in "12":
        checkout.workflow("A gate").succeeded()
    references = [f"{checkout.prefix}{name}@{checkout.digest(name)}" for name in ("base", "web", "worker")]
    assert (checkout.temporary / "seen").read_text().split() == references * 2
    assert "| web | retag |" in (checkout.temporary / "summary").read_text()
    assert "3 keep" in checkout.workflow("A weekly refresh").succeeded().stdout
    checkout.workflow("Promotion", STAGING=checkout.env["REGISTRY"], REGISTRY=f"{checkout.prefix}live").succeeded()
    assert checkout.digest("live/web") == checkout.digest("web")


def test_native_runners(client):
    checkout = Checkout(client)
    checkout.workflow("Native runners").succeeded()
    assert sorted(checkout.manifests("web")) == ["amd64", "arm64"] and checkout.stands_on("web", "base")


def test_the_file_of_the_metadata_action(client):
    checkout = Checkout(client)
    target = 'target "docker-metadata-action" {} ; target "default" { ; inherits = ["docker-metadata-action"] ; context = "base" ; }'
    checkout.write({"docker-bake.hcl": target})
    for version in "12":
        labels = {f"org.opencontainers.image.{name}": version for name in ("created", "revision", "version")}
        meta = {"tags": [f"{checkout.prefix}web:{version}"], "labels": labels, "args": {"DOCKER_META_VERSION": version}}
        (path := checkout.temporary / "docker-metadata-action-bake.json").write_text(
            json.dumps({"target": {"docker-metadata-action": meta}})
        )
        checkout.workflow("docker/metadata-action", META=str(path)).succeeded()
    assert checkout.digest("web:1") == checkout.digest("web:2")
    assert set(checkout.config("web:2")["config"]["Labels"].values()) == {"1"}


def test_the_recipe_for_affected_fails_when_affected_does(client):
    """There is no git repository here. The shell has neither `-e` nor `pipefail`."""
    repository = Repository(client, {})
    shutil.copytree(REPO / "examples/images", repository.folder, dirs_exist_ok=True)
    blocks = [block for _, block in blocks_of((REPO / "docs/affected.md").read_text())]
    assert len(blocks) == 2
    for block in blocks:
        shell(repository, block).failed("git")


def test_the_printed_file_beside_a_bake_file(client):
    repository = Repository(client, {})
    shutil.copytree(REPO / "examples/images", repository.folder, dirs_exist_ok=True)
    repository.write({"docker-bake.hcl": 'target "web" { ; context = "nowhere" ; platforms = ["linux/none"] ; }'})
    _, block = next(blocks_of((REPO / "docs/bake.md").read_text()))
    shell(repository, block, "-e").succeeded()
