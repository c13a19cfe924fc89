"""Stock's recorded ops and configs. hack/golden records them again."""

import json
from pathlib import Path

import pytest

from multidf.link.facts import ImageFact
from multidf.llb.definition import marshal
from tests.support.cases import CASES
from tests.support.compare import as_converted, assert_same, readable
from tests.support.literal import Compiled

GOLDEN = json.loads((Path(__file__).parent / "golden.json").read_text())


def recorded_image(need):
    digest, config = GOLDEN["images"][need.reference]
    return ImageFact(f"docker-image://{need.reference}", digest, config.encode())


@pytest.mark.parametrize("name", GOLDEN["cases"])
def test_golden(name):
    text, opts, _ = CASES[name]
    files = {"Dockerfile": text.encode(), "Dockerfile.dockerignore": "*.md\n/secret\n"}
    build = Compiled(files, opts=opts | {"local-sessionid:context": "a-fixed-session"}, images=recorded_image).build
    converted, stock = as_converted(marshal(build.root).SerializeToString()), GOLDEN["cases"][name]
    assert_same(stock["ops"], readable(converted))
    assert sorted(converted["def"]) == stock["digests"]
    assert build.image.to_json().decode() == stock["config"]
