"""The CI recipes of docs/publish.md, and the recipes that must fail when a command in them does."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from integration.support.clients import REPO
from integration.support.registries import Repository
from integration.test_manual import blocks_of


def jobs():
    """For each service, the script of a push and that of a pull request. Setting the runner up is left out."""
    text = (REPO / "docs/publish.md").read_text()
    github, gitlab = map(yaml.safe_load, re.findall(r"(?ms)^```yaml\n(.*?)^```$", text))
    return {
        "github": [step["run"] for step in github["jobs"]["images"]["steps"] if "if" in step],
        "gitlab": ["\n".join(gitlab[name]["script"]) for name in ("publish", "build")],
    }


def shell(repository, script, *flags, **env):
    path = f"{Path(sys.executable).parent}{os.pathsep}{repository.client.env['PATH']}"
    return repository.run(*flags, "-c", script, program=["bash"], env={"PATH": path, **env})


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_push_and_a_pull_request(client, service):
    repository = Repository(client, {})
    shutil.copytree(REPO / "examples/bake", repository.folder, dirs_exist_ok=True)
    repository.write({"base/Dockerfile": "FROM ALPINE ; COPY motd /etc/motd"})
    env = {"REGISTRY": repository.prefix.rstrip("/"), "TAG": "latest", "RUNNER_TEMP": str(client.folder)}
    env |= {"GITHUB_SHA": "c0ffee", "CI_COMMIT_SHA": "c0ffee"}
    push, pull_request = jobs()[service]
    shell(repository, push, "-e", **env).succeeded()
    assert repository.stands_on("web", "base")
    assert repository.config("web")["config"]["Labels"] == {"org.opencontainers.image.revision": "c0ffee"}
    published = repository.digest("web")
    repository.write({"web/main.sh": "echo changed"})
    log = shell(repository, pull_request, "-e", **env).succeeded().log
    assert "COPY main.sh" in log and "COPY motd" not in log and repository.digest("web") == published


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
