"""A fingerprint tag never lies: what was hashed is what is built, and a record says what an image stands on."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from integration.support import images
from integration.support.clients import unique
from integration.support.registries import NOISE, Repository
from rig import registry
from rig.processes import command_lines_below

ONE = {"E": "# image=a -t @/a:$TAG a ; ARG TAG=latest", "a/Dockerfile": "FROM scratch ; COPY d /d", "a/d/f": "1"}
NOISY = ONE | {"a/Dockerfile": f"FROM ALPINE ; {NOISE} ; COPY d /d"}


def bake_file(targets, default=()):
    groups = {"group": {"default": {"targets": default}}} if default else {}
    return {"bake.json": json.dumps({"target": targets, **groups})}


def once(gate, text, act):
    """Acts at the first request whose path has the text."""
    seen = threading.Lock()
    gate.before = lambda method, path: act() and None if text in path and seen.acquire(blocking=False) else None


def fingerprint_tags(repository, name):
    return [tag for tag in repository.tags(name) if tag.startswith("mdf1-")]


def test_a_warm_builder_gets_the_bytes_that_were_hashed(client):
    files = {
        f"{region}/x/{name}": text
        for region in ("eu", "us")
        for name, text in (("Dockerfile", "FROM scratch ; COPY d /d"), ("d/region", f"{region}\n"))
    }
    repository = Repository(client, files | {"E": "# image=eu -t @/eu eu/x ; # image=us -t @/us us/x"})

    def publish(name):
        # As `git archive` leaves them.
        for path in repository.folder.rglob("*"):
            os.utime(path, (1_700_000_000, 1_700_000_000))
        assert repository.actions("E", name) == {name: "build"}
        return repository.files(name)

    assert (publish("eu")["d/region"], publish("us")["d/region"]) == ("eu\n", "us\n")
    repository.write({"us/x/d/region": "ca\n", "us/x/d/sub/f": ""})
    assert publish("us")["d/region"] == "ca\n"
    (repository.folder / "us/x/d/sub").chmod(0o700)
    assert publish("us")["d/sub"] == 0o700


@pytest.mark.parametrize("path", ["a/d/f", "a/d/new", "a/Dockerfile"])
def test_a_file_that_is_edited_during_the_run(client, gate, path):
    repository = Repository(client, ONE, gate.host)
    once(gate, "/tags/list", lambda: repository.write({path: ONE.get(path, "") + " ; ENV HALF=done"}))
    repository.run("publish", "E").failed(f"{path} changed during the run")
    assert not fingerprint_tags(repository, "a") and not repository.declared("a")
    (repository.folder / path).unlink()
    repository.write(ONE)
    assert repository.actions("E") == {"a": "build"} and repository.files("a") == {"d": 0o755, "d/f": "1"}


def test_a_library_counts_by_what_is_read_and_is_held_to_its_commit(client, gate, server, tmp_path):
    url = server.repository({"f": "1", "README": "1", "env.inc": "ENV FROM_LIBRARY=1"})
    dockerfile = f"# library=std {url}#main ; FROM scratch ; INCLUDE std:env.inc ; COPY --from=std f /"
    repository = Repository(client, ONE | {"a/Dockerfile": dockerfile}, gate.host)
    words, env = ("E", "--build-arg=BUILDKIT_SYNTAX=myorg/multi-df"), {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    once(gate, "/tags/list", lambda: server.commit(url, {"f": "2", "env.inc": "ENV FROM_LIBRARY=2"}))
    repository.planned(*words, env=env)
    assert repository.files("a")["f"] == "1" and "FROM_LIBRARY=1" in repository.config("a")["config"]["Env"]
    assert "f changed" in repository.planned(*words, env=env)["a"]["why"] and repository.files("a")["f"] == "2"
    server.commit(url, {"README": "2"})
    assert repository.actions(*words, env=env) == {"a": "keep"}


def test_a_download_counts_by_its_content(client, gate, server):
    url = server.download(b"1", ETag='"stale"')
    repository = Repository(client, ONE | {"a/Dockerfile": f"FROM scratch ; ADD {url} /d"}, gate.host)
    assert [repository.actions("E")["a"] for _ in "12"] == ["build", "keep"]
    server.replace(url, b"2")
    assert repository.planned("E")["a"]["why"] == f"{url} changed" and repository.files("a")["d"] == "2"
    server.replace(url, b"3")
    once(gate, "/tags/list", lambda: server.replace(url, b"4"))
    repository.run("publish", "E").failed("digest mismatch")
    assert len(fingerprint_tags(repository, "a")) == 2


@pytest.mark.parametrize("kind", ["only for the builder", "new each time"])
def test_a_download_that_we_cannot_check_is_built_at_each_run(client, server, kind):
    def content(headers):
        is_ours = "multi-df" in headers["User-Agent"]
        return unique().encode() if kind == "new each time" else None if is_ours else b"1"

    repository = Repository(client, ONE | {"a/Dockerfile": f"FROM scratch ; ADD {server.download(content)} /d"})
    for _ in "12":
        (planned,) = repository.planned("E").values()
        assert planned["action"] == "build" and "cannot be checked from here" in planned["why"]
    assert repository.files("a")["d"] and not fingerprint_tags(repository, "a")


def test_the_users_source_policy_decides_first(client):
    repository = Repository(client, ONE | {"a/Dockerfile": "FROM @/pulled"})
    for name in ("pulled", "other"):
        images.push(client.rig, f"{repository.space}/{name}", {}, {"which": name.encode()})
    pulled = f"docker-image://{repository.prefix}pulled:latest"

    def under(*rules):
        repository.write({"policy.json": json.dumps({"rules": rules})})
        return {"EXPERIMENTAL_BUILDKIT_SOURCE_POLICY": str(repository.folder / "policy.json")}

    denial = {"action": "DENY", "selector": {"identifier": pulled}}
    repository.run("publish", "E", env=under(denial)).failed("denied by policy")
    assert repository.actions("E") == {"a": "build"}
    repository.run("publish", "E", env=under(denial)).failed("denied by policy")
    other = {"identifier": pulled.replace("pulled", "other")}
    for selector in (pulled, f"docker-image://{repository.prefix}*"):
        conversion = {"action": "CONVERT", "selector": {"identifier": selector}, "updates": other}
        repository.planned("E", "--rebuild=a", env=under(conversion))
        assert repository.files("a")["which"] == "other"
    assert repository.actions("E") == {"a": "build"} and repository.files("a")["which"] == "pulled"


def test_a_user_of_a_rebuilt_image_is_built_whichever_run_left_it(client):
    targets = {name: {"context": name, "tags": [f"@/{name}"]} for name in ("tool", "app")}
    targets["app"]["secret"] = ["id=fail,env=FAIL"]
    app = "FROM ALPINE ; COPY --from=@/tool /noise /noise ; RUN --mount=type=secret,id=fail test ! -s /run/secrets/fail"
    files = {"tool/Dockerfile": f"FROM ALPINE ; {NOISE}", "app/Dockerfile": app}
    repository = Repository(client, files | bake_file(targets, default=["tool"]))
    repository.planned("bake.json", "app")
    before = repository.declared("tool")
    repository.run("publish", "bake.json", "app", "--rebuild=tool", env={"FAIL": "1"}).failed("no tag was moved")
    assert repository.declared("tool") == before
    assert repository.actions("bake.json", "--rebuild=tool") == {"tool": "build"}
    planned = repository.planned("bake.json", "app")["app"]
    assert (planned["action"], planned["why"]) == ("build", "it stands on another build of tool")
    assert repository.files("app")["noise"] == repository.files("tool")["noise"]


@pytest.mark.parametrize(
    ("inherited", "after_an_edit"), [("", "keep"), ("ARG V=1 ; ", "build")], ids=["the same steps", "an inherited ARG"]
)
def test_two_stages_of_one_file_are_one_family(client, runner, inherited, after_an_edit):
    targets = {name: {"target": name, "tags": [f"@/{name}"]} for name in ("base", "app")}
    dockerfile = f"FROM ALPINE AS base ; {inherited}COPY b / ; {NOISE} ; FROM base AS app ; COPY x / ; RUN echo v$V >/v"
    repository = Repository(client, {"Dockerfile": dockerfile, "b": "", "x": "1"} | bake_file(targets))
    client.env |= runner.exports

    def actions(*words):
        found = repository.actions("bake.json", *words)
        assert repository.stands_on("app", "base") and repository.files("app")["v"] == ("v1\n" if inherited else "v\n")
        return list(found.values())

    assert actions() == actions("--rebuild=base") == ["build", "build"]
    runner.prune()
    repository.write({"x": "2"})
    assert actions() == [after_an_edit, "build"] and actions() == ["keep", "keep"]


def test_an_earlier_stage_that_is_not_selected_is_not_pushed(client):
    targets = {name: {"target": name, "tags": [f"@/{name}"]} for name in ("base", "app")}
    dockerfile = f"FROM ALPINE AS base ; {NOISE} ; FROM base AS app ; COPY x /"
    repository = Repository(client, {"Dockerfile": dockerfile, "x": "1"} | bake_file(targets))
    assert repository.actions("bake.json", "app") == {"app": "build"} and not repository.tags("base")
    assert repository.actions("bake.json") == {"base": "build", "app": "build"}
    repository.write({"x": "2"})
    assert repository.actions("bake.json", "app", "--rebuild=app") == {"app": "build"}
    assert repository.stands_on("app", "base")


@pytest.mark.parametrize("tags", ["mutable", "immutable"])
def test_a_rebuild_lasts_and_an_old_release_stays(client, gate, tags):
    repository = Repository(client, NOISY, gate.host)
    if tags == "immutable":
        gate.refuse_overwrites()

    def publish(tag, *words):
        planned = repository.planned("E", f"--build-arg=TAG={tag}", *words)["a"]
        return planned["action"], repository.files(f"a:{tag}")["noise"]

    _, old = publish("v1.0")
    _, new = publish("pr-7", "--rebuild=a")
    assert old != new and publish("v1.0") == ("keep", old) and publish("v1.1") == ("retag", new)
    repository.write({"a/d/f": "2"})
    _, newest = publish("v2.0", "--rebuild=*")
    repository.write({"a/d/f": "1"})
    action, reverted = publish("v2.1")
    assert action == "build" and reverted not in (old, new)
    repository.write({"a/d/f": "2"})
    assert publish("v2.2") == ("retag", newest)


def unlinked(tag):
    return {"context": "a", "contexts": {"x::linux/s390x": "a"}, "tags": [f"@/a:{tag}"]}


def test_immutable_tags_with_an_unlinked_target_and_two_targets_of_one_build(client, gate):
    repository = Repository(client, ONE, gate.host)
    gate.refuse_overwrites()
    for version in "12":
        twins = {name: {"context": "a", "tags": [f"@/twin:{name}-{version}", f"@/twin:{version}"]} for name in "xy"}
        repository.write(bake_file(twins | {"unlinked": unlinked(version)}) | {"a/d/f": version})
        plan = repository.planned("bake.json")
        assert plan["x"]["digest"] == plan["y"]["digest"] == repository.digest(f"twin:y-{version}")
        assert repository.files(f"a:{version}")["d/f"] == repository.files(f"twin:{version}")["d/f"] == version


def test_two_commits_publish_an_unlinked_target_at_once(client, gate):
    first, second = (Repository(client, {}, gate.host) for _ in "12")
    second.space, second.prefix = first.space, first.prefix
    both = threading.Barrier(2, timeout=120)
    for version, repository in (("1", first), ("2", second)):
        repository.write(ONE | bake_file({"a": unlinked(version)}) | {"a/d/f": version})
    # Neither learns its digest before both have pushed.
    gate.before = lambda method, path: both.wait() and None if method == "GET" and "/manifests/mdfb-" in path else None
    for process in [each.start("publish", "bake.json") for each in (first, second)]:
        first.finish(process).succeeded()
    assert [first.files(f"a:{version}")["d/f"] for version in "12"] == ["1", "2"]


def test_an_image_that_has_lost_a_manifest_or_a_layer(client):
    repository = Repository(client, ONE | {"a/d/f": unique()})
    words = ("E", "--platform=linux/amd64,linux/arm64")
    repository.planned(*words)
    repository.ask("DELETE", "a", f"manifests/{repository.get('a', 'manifests/latest')[0]['manifests'][1]['digest']}")
    assert "damaged" in repository.planned(*words)["a"]["why"]
    repository.ask("DELETE", "a", f"blobs/{repository.manifests('a')['arm64']['layers'][0]['digest']}")
    assert repository.actions(*words) == {"a": "keep"} and repository.actions(*words, "--verify") == {"a": "build"}
    assert repository.files("a", "arm64")["d/f"] and repository.actions(*words, "--verify") == {"a": "keep"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_bake_and_leaves_no_file(client, tmp_path, number):
    mark = f"sleep 6{int(unique(), 16) % 10**6}"
    repository = Repository(client, ONE | {"a/Dockerfile": f"FROM ALPINE ; RUN {mark}"})
    (scratch := tmp_path / "scratch").mkdir()

    def running():
        return any(mark in line for line in command_lines_below(client.rig.daemon.pid).values())

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    process = repository.start("publish", "E", env={"TMPDIR": str(scratch)})
    wait_until(running)
    started = command_lines_below(process.pid)
    process.send_signal(number)
    repository.finish(process)
    assert process.returncode == 128 + number and not list(scratch.iterdir())
    wait_until(lambda: not running() and not any(Path(f"/proc/{pid}/cwd").exists() for pid in started))
    assert not repository.tags("a")


RELEASED = {
    "E": " ; ".join(
        f"# image={name} -t @/{name}:$TAG --build-arg TAG {name}" for name in ("base", "app", "tool", "user")
    )
    + " ; ARG TAG=latest",
    "base/Dockerfile": "FROM scratch ; COPY f /d/base",
    "app/Dockerfile": "ARG TAG ; FROM @/base:$TAG ; COPY f /app",
    "tool/Dockerfile": "FROM scratch ; COPY f /tool",
    "user/Dockerfile": "ARG TAG ; FROM @/tool:$TAG AS t ; FROM scratch ; COPY --from=t /tool /",
    **dict.fromkeys(("base/f", "app/f", "tool/f"), "1"),
}
# The tags that 615f19e gives these images, for linux/amd64.
RELEASED_TAGS = {
    "base": "mdf1-aa0a5248a7691f522310dcfdf2f4a24449b8d112c653414f73e264915cf983bb",
    "app": "mdf1-2d026174f76a061dfea532f69318d2c7fd3543ba0ae3b222a57119f8f7dd8437",
    "tool": "mdf1-dc0b23bd5ed3ce860d2a53fb4e20a08abf1567ff11289aa608590fcb850d26bf",
    "user": "mdf1-cd43003bbd92eee4f3c98a6b8c8a0795651686dd9dfb2da93bb72096c7a16983",
}
AMD64 = "--platform=linux/amd64"


def as_released(client, *, only=RELEASED_TAGS, repository=None):
    """Each image under its own tag and its fingerprint tag, with no record."""
    repository = repository or Repository(client, RELEASED)
    for name in ("base", "app", "tool"):
        (repository.folder / name / "f").chmod(0o644)
    printed = json.loads(repository.run("bake", "E", "--stock", AMD64, *only).succeeded().stdout)
    for name in only:
        printed["target"][name]["tags"].append(f"{repository.prefix}{name}:{RELEASED_TAGS[name]}")
    # Several tests build these very steps, and the daemon's cache could give `app` the base of another.
    words = ["bake", "--file=-", "--push", "--no-cache"]
    client.buildx(*words, cwd=repository.folder, stdin=json.dumps(printed)).succeeded()
    return repository


def test_what_the_first_release_published_is_recognised(client):
    repository = as_released(client)
    before = {name: repository.digest(name) for name in RELEASED_TAGS}
    plan = repository.planned("E", AMD64)
    assert {name: f"mdf1-{each['fingerprint']}" for name, each in plan.items()} == RELEASED_TAGS
    # No layer shows which build of `tool` it was copied from.
    assert {name for name, each in plan.items() if each["digest"] != before[name]} == {"user"}
    assert set(repository.actions("E", AMD64).values()) == {"keep"}


def test_an_image_without_a_record_on_another_base_is_built(client):
    repository = as_released(client)
    layer = images.standins.Layer({"d/base": b"1"}).finish()
    client.rig.namespace.call(lambda: registry.push(f"{repository.space}/base:1", [layer], {}, ["linux/amd64"]))
    for tag in ("latest", RELEASED_TAGS["base"]):
        repository.put(f"base:{tag}", repository.get("base", "manifests/1")[0])
    assert repository.actions("E", "base", "app", AMD64) == {"base": "keep", "app": "build"}
    assert repository.stands_on("app", "base")


def test_a_release_without_a_record_outlives_a_rebuild(client):
    repository = as_released(client, only=["base"])
    repository.planned("E", "base", AMD64, "--build-arg=TAG=pr-7", "--rebuild=base")
    assert repository.actions("E", "base", AMD64) == {"base": "keep"}


def test_a_record_that_cannot_be_used_costs_a_build(client):
    repository = Repository(client, ONE)
    repository.planned("E")
    spoilers = [
        lambda text: text[:-5],
        lambda text: text.replace('"version":1', '"version":2'),
        lambda text: text + " " * (2 << 20),
    ]
    for spoil in spoilers:
        tag = max(tag for tag in repository.tags("a") if tag.startswith("mdfr-"))
        record = repository.get("a", f"manifests/{tag}")[0]
        repository.put(
            f"a:{tag}", record | {"annotations": {key: spoil(text) for key, text in record["annotations"].items()}}
        )
        assert repository.actions("E") == {"a": "build"}
    assert repository.actions("E") == {"a": "keep"}
