"""Stock's recorded ops and configs. hack/golden records them again."""

import json

import pytest

from multidf.base.llb.definition import marshal
from multidf.compiler.facts.needs import ImageFact
from tests.support import golden
from tests.support.cases import CASES
from tests.support.literal import Compiled


def recorded_image(need):
    image = json.loads(golden.IMAGES.read_text())[need.reference]
    return ImageFact(f"docker-image://{need.reference}", image["digest"], json.dumps(image["config"]).encode())


@pytest.mark.parametrize("name", golden.RECORDED)
def test_golden(name):
    text, opts, _ = CASES[name]
    files = {"Dockerfile": text.encode(), "Dockerfile.dockerignore": "*.md\n/secret\n"}
    build = Compiled(files, opts=opts | {"local-sessionid:context": "a-fixed-session"}, images=recorded_image).build
    ours = golden.render(name, marshal(build.root).SerializeToString(), build.image.to_json())
    assert ours == (golden.FOLDER / f"{name}.txt").read_bytes().decode()
