"""The reason for a build is the edit that was made, and each image is compiled once to find that out."""

import json
import os
import random
from collections import Counter

import pytest

from integration.support import images
from integration.support.registries import Repository
from multidf.cli.main import main
from multidf.compiler.goal import GoalCompiler

FILES = {
    "base/Dockerfile": "FROM @/pulled ; ARG FLAVOUR ; ENV FLAVOUR=$FLAVOUR ; COPY etc /etc/base ; WORKDIR /one",
    "part/Dockerfile": "FROM scratch ; COPY data /",
    "web/Dockerfile": "FROM @/base ; ARG PORT ; COPY --from=part /data / ; COPY *.py /app/ ; ENV P=$PORT ; USER 1",
    **dict.fromkeys(("base/etc/motd", "base/etc/deep/conf", "part/data", "web/app.py", "web/unread"), "1"),
}
SECRET = "hunter2-of-a-build-arg"


def targets():
    common = {"platforms": ["linux/amd64", "linux/arm64"], "labels": {"team": "a"}}
    return {
        "base": {"context": "base", "tags": ["@/base"], "args": {"FLAVOUR": SECRET}, **common},
        "part": {"context": "part"},
        "web": {
            "context": "web",
            "tags": ["@/web"],
            "args": {"PORT": "1"},
            "contexts": {"part": "target:part"},
            **common,
        },
    }


@pytest.fixture
def published(client, monkeypatch, capsys):
    """A repository that is published, and a dry run of it in this process."""
    repository = Repository(client, FILES | {"bake.json": json.dumps({"target": targets()})})
    images.push(client.rig, f"{repository.space}/pulled", {}, {"version": b"1"})
    repository.planned("bake.json")
    monkeypatch.chdir(repository.folder)
    for name, value in client.rig.exports().items():
        monkeypatch.setenv(name, value)

    def publish(*words):
        assert client.rig.namespace.call(lambda: main(["publish", "bake.json", "--format=json", *words])) == 0
        return {name: each["why"] for name, each in json.loads(capsys.readouterr().out).items()}

    return repository, publish


def edit(rng, repository):
    """Makes one edit, and gives the image and the reason that it must name."""
    files, listed, value = dict(FILES), targets(), f"v{rng.randrange(10**6)}"
    image = rng.choice(["base", "web"])
    path = rng.choice({"base": ["base/etc/motd", "base/etc/deep/conf"], "web": ["web/app.py", "part/data"]}[image])
    match rng.choice(["file", "new file", "build-arg", "instruction", "setting", "label"]):
        case "file":
            files[path], reason = value, f"{path} changed"
        case "new file":
            path = {"base": f"base/etc/{value}", "web": f"web/{value}.py"}[image]
            files[path], reason = "", f"{path} is new"
        case "build-arg":
            (name,) = listed[image]["args"]
            listed[image]["args"], reason = {name: value}, f"build-arg {name} changed"
        case "instruction":
            lines = files[f"{image}/Dockerfile"].split(" ; ")
            lines.insert(number := rng.randint(1, len(lines)), rng.choice(["LABEL a=", "ENV A=", "WORKDIR /"]) + value)
            files[f"{image}/Dockerfile"], reason = " ; ".join(lines), f"{image}/Dockerfile:{number + 1} changed"
        case "setting":
            key, setting = rng.choice(
                [
                    ("shm-size", "1g"),
                    ("attest", ["type=provenance,mode=max"]),
                    ("output", ["type=image,compression=zstd"]),
                ]
            )
            listed[image][key], reason = setting, f"setting {key} changed"
        case "label":
            listed[image]["labels"], reason = {"team": "a", value: ""}, f"label {value} is new"
    repository.write(files | {"bake.json": json.dumps({"target": listed}), "web/unread": value})
    return image, reason, files.keys() - FILES.keys()


def test_the_reason_is_the_edit(published):
    repository, publish = published
    for seed in range(int(os.environ.get("PUBLISH_REASONS", "20"))):
        image, reason, added = edit(random.Random(seed), repository)
        others = {"base": None, "web": "base is built" if image == "base" else None}
        assert publish("--dry-run") == others | {image: reason}, f"seed {seed}"
        for path in added:
            (repository.folder / path).unlink()
    repository.write(FILES | {"bake.json": json.dumps({"target": targets()})})
    images.push(repository.rig, f"{repository.space}/pulled", {}, {"version": b"2"})
    assert publish("--dry-run") == {"base": f"{repository.prefix}pulled:latest moved", "web": "base is built"}
    (tag,) = (tag for tag in repository.tags("base") if tag.startswith("mdfr-"))
    record = repository.get("base", f"manifests/{tag}")[0]
    assert SECRET not in str([record, repository.get("base", f"blobs/{record['config']['digest']}")])


def test_each_image_is_compiled_once_for_each_platform(published, monkeypatch):
    repository, publish = published
    compiled, run = Counter(), GoalCompiler.run
    monkeypatch.setattr(GoalCompiler, "run", lambda self, load: compiled.update([self._goal]) or run(self, load))
    repository.write({"base/etc/motd": "2"})
    assert publish() == {"base": "base/etc/motd changed", "web": "base is built"}
    expected = [(name, f"linux/{each}") for name in ("base", "web") for each in ("amd64", "arm64")]
    assert Counter((goal.image, str(goal.platform)) for goal in compiled.elements()) == Counter(
        [*expected, ("part", "None")]
    )
