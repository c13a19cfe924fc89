"""The steps that run on the frontend's own image."""

from multidf.base.llb import graph, imported
from multidf.compiler.request.options import Options
from multidf.gateway import steps


def test_without_its_definition_the_own_image_is_found_by_name():
    root = imported.load(steps.own_image(Options({"source": "myorg/multi-df"})))
    assert graph.source_of(root.op).identifier == "docker-image://docker.io/myorg/multi-df:latest"
