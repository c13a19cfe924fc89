"""`multi-df publish` through the history of a repository, always from a builder with an empty cache."""

import json
import os
import re
import signal
import threading
import time

import pytest

from integration.support import images
from integration.support.registries import NOISE, Repository

# `web` stands on `base` through an untagged image, and copies from `tool`. Each RUN says which image it is in.
FILES = {
    "E": "# image=base -t @/base:$TAG base ; # image=mid --build-arg TAG mid ; # image=tool -t @/tool:$TAG tool ; "
    "# image=web -t @/web:$TAG -t @/mirror:$TAG --build-arg TAG --build-context mid=target:mid web ; "
    "# image=api -t @/api:$TAG --build-arg TAG api ; ARG TAG=1",
    "base/Dockerfile": f"FROM @/pulled ; COPY motd / ; {NOISE} # in base",
    "mid/Dockerfile": "ARG TAG=1 ; FROM @/base:$TAG ; ENV MID=1",
    "tool/Dockerfile": f"FROM ALPINE ; {NOISE} # in tool",
    "web/Dockerfile": f"ARG TAG=1 ; FROM @/tool:$TAG AS t ; FROM mid ; COPY --from=t /noise /t ; COPY page / ; {NOISE} # in web",
    "api/Dockerfile": f"ARG TAG=1 ; FROM @/base:$TAG ; COPY code / ; {NOISE} && sh /code # in api",
    "base/motd": "1",
    "web/page": "1",
    "api/code": "true",
}
ALL = ["api", "base", "tool", "web"]
FAMILY = ["api", "base", "web"]


class History(Repository):
    def __init__(self, client, gate, runner):
        client.env |= runner.exports
        self.prune = runner.prune
        super().__init__(client, FILES, gate.host)
        self.gate, self.tag = gate, "1"
        self.push_pulled("1")

    def push_pulled(self, version):
        images.push(self.rig, f"{self.space}/pulled", {}, {"version": version.encode()})

    def begin(self, *words):
        return self.start(
            "publish", "E", "--format=json", f"--build-arg=TAG={self.tag}", *words, "--", "--progress=rawjson"
        )

    def publish(self, *words, built=(), retagged=()):
        """Holds the run to exactly these actions, and to running the steps of the built images alone."""
        self.prune()
        done = self.finish(self.begin(*words)).succeeded()
        plan = json.loads(done.stdout)
        expected = dict.fromkeys(ALL, "keep") | dict.fromkeys(built, "build") | dict.fromkeys(retagged, "retag")
        assert {name: each["action"] for name, each in plan.items()} == expected
        assert sorted({match[1] for step in done.steps if (match := re.search(r"# in (\w+)", step))}) == sorted(built)
        self.check_family()
        for name, each in plan.items():
            assert self.digest(f"{name}:{self.tag}") == each["digest"]
            assert f"mdf1-{each['fingerprint']}" in self.tags(name)
            if name in (*built, *retagged):
                assert self.digest(f"{name}:mdf1-{each['fingerprint']}") == each["digest"]
        return plan

    def check_family(self):
        assert self.stands_on(f"web:{self.tag}", f"base:{self.tag}") and self.stands_on(
            f"api:{self.tag}", f"base:{self.tag}"
        )
        assert self.digest(f"mirror:{self.tag}") == self.digest(f"web:{self.tag}")

    def declared(self):
        return {name: self.digest(f"{name}:{self.tag}") for name in (*ALL, "mirror")}

    def kill_at(self, pattern, count):
        """Ends a run, with all that it started, as the `count`th manifest of that name is about to be put."""
        seen = []

        def before(method, path):
            if method == "PUT" and re.search(pattern, path):
                seen.append(path)
                if len(seen) == count:
                    os.killpg(process.pid, signal.SIGKILL)
            return 500 if len(seen) >= count else None

        self.prune()
        self.gate.before = before
        process = self.begin()
        self.finish(process)
        self.gate.before = lambda method, path: None
        assert process.returncode == -signal.SIGKILL


@pytest.fixture
def history(client, gate, runner):
    return History(client, gate, runner)


def test_the_history_of_a_repository(history):
    dry = json.loads(history.finish(history.begin("--dry-run")).succeeded().stdout)
    assert {name: (each["action"], each["digest"], each["uses"], each["level"]) for name, each in dry.items()} == {
        "base": ("build", None, [], 0),
        "tool": ("build", None, [], 0),
        "web": ("build", None, ["base", "tool"], 1),
        "api": ("build", None, ["base"], 1),
    }
    assert history.tags("base") == []
    first = history.publish("--label=revision=${one}", "--annotation=made.by=test", built=ALL)
    assert history.config("api:1")["config"]["Labels"] == {"revision": "${one}"}
    assert history.manifests("api:1")["amd64"]["annotations"]["made.by"] == "test"

    history.gate.requests.clear()
    history.publish("--label=revision=two")
    assert {method for method, _ in history.gate.requests} <= {"GET", "HEAD"}

    history.tag = "2"
    layers = {each["digest"] for each in history.manifests("api:1")["amd64"]["layers"]}
    history.gate.requests.clear()
    assert [each["digest"] for each in history.publish(retagged=ALL).values()] == [
        each["digest"] for each in first.values()
    ]
    assert not [path for method, path in history.gate.requests if method == "GET" and path.rpartition("/")[2] in layers]

    history.write({"web/page": "2"})
    history.publish(built=["web"])
    history.write({"base/motd": "2"})
    history.publish(built=FAMILY)
    history.write({"base/motd": "1", "web/page": "1"})
    assert history.publish(retagged=FAMILY)["web"]["digest"] == first["web"]["digest"]

    assert history.publish("--rebuild=ba*", built=FAMILY)["base"]["digest"] != first["base"]["digest"]
    history.push_pulled("2")
    plan = history.publish(built=FAMILY)

    history.delete_tag("api", "2")
    history.publish(retagged=["api"])
    history.delete_tag("base", f"mdf1-{plan['base']['fingerprint']}")
    history.publish()
    for tag in history.tags("base"):
        if tag.startswith("mdf"):
            history.delete_tag("base", tag)
    history.publish(built=FAMILY)

    platforms = "--platform=linux/amd64,linux/arm64"
    history.publish(platforms, built=ALL)
    history.write({"api/code": ": again"})
    history.publish(platforms, built=["api"])
    assert sorted(history.manifests("api:2")) == ["amd64", "arm64"]


def test_runs_that_fail_are_killed_or_race(history):
    history.publish(built=ALL)
    before = history.declared()
    history.write({"api/code": "sleep 1; false", "web/page": "2"})
    history.finish(history.begin()).failed("no tag was moved")
    assert history.declared() == before

    history.write({"api/code": "true", "web/page": "1", "base/motd": "2"})
    history.kill_at("/manifests/1$", 1)
    assert history.declared() == before
    history.kill_at("/manifests/1$", 2)
    assert history.declared() != before
    history.publish(retagged=["api", "web"])

    # A slower run sets the fingerprint tag to a base of its own, and then dies.
    plan = history.publish("--rebuild=base", built=FAMILY)
    forked = f"{history.prefix}base@{before['base']}"
    marker = f"{history.prefix}base:mdf1-{plan['base']['fingerprint']}"
    history.run("buildx", "imagetools", "create", "--tag", marker, forked, program=["docker"]).succeeded()
    history.publish()


def test_two_runs_at_once(history):
    """The first to finish its base is held back until the second has pushed all, and then overwrites that base."""
    history.write({"base/motd": "race"})
    held, released = threading.Event(), threading.Event()

    def before(method, path):
        if method == "PUT" and "/base/manifests/mdfb-" in path and not held.is_set():
            held.set()
            released.wait(120)

    history.gate.before = before
    slow = history.begin()
    assert held.wait(120)
    time.sleep(1)
    fast = history.finish(history.begin("--rebuild=base"))
    released.set()
    fast.succeeded()
    history.finish(slow).succeeded()
    history.check_family()
    history.publish()
