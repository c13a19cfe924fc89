"""The work of MULTIDF_SHARE grows in step with the images. It is counted in calls, not timed."""

import cProfile
import pstats

import pytest

from multidf.compiler.replies import products
from multidf.compiler.request.options import Options
from multidf.tools.local import LocalFiles


def calls_to_build_one_of(count, folder, monkeypatch):
    """Half of the images have a folder and rules of their own. The others read theirs from the root, by a wildcard."""
    lines = []
    for number in range(count):
        name = f"image-{number}"
        (folder / name).mkdir(parents=True)
        (folder / name / ".dockerignore").write_text("*.tmp\n")
        source = f"{name}/*.txt" if number % 2 else "own.txt"
        (folder / name / "Dockerfile").write_text(f"FROM scratch\nCOPY {source} /\n")
        lines.append(f"# image={name} -f {name}/Dockerfile {'.' if number % 2 else name}\n")
    (folder / "Dockerfile").write_text("".join(lines))
    monkeypatch.chdir(folder)
    options = Options({"target": "image-2", "build-arg:MULTIDF_SHARE": "image-*"})
    with cProfile.Profile() as profile:
        builds, _ = products.build(LocalFiles({"context": "."}).compiler(["Dockerfile"], options), [None])
    assert len(builds) == 1
    return pstats.Stats(profile).total_calls


def test_four_times_the_images_take_four_times_the_calls(tmp_path, monkeypatch):
    _, few, many = (calls_to_build_one_of(count, tmp_path / str(count), monkeypatch) for count in (4, 50, 200))
    assert many / few == pytest.approx(4, abs=0.4)
