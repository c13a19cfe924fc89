"""`multi-df graph` shows what the build would use."""

import json

import pytest

from tests.support.repos import repo, said  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("name", ["alpine:latest", "docker.io/library/alpine"])
def test_graph_takes_a_context_as_the_build_does(repo, capsys, name):
    repo.write({"Dockerfile": "FROM alpine", "d/x": ""})
    graph = json.loads(said(capsys, "graph", "Dockerfile", "--format=json", f"--build-context={name}=d").out)
    assert [(each["name"], each["kind"]) for each in graph["external"]] == [("alpine", "context")]
