"""A release in steps: a gate before the tags, a runner for each platform, promotion, stamps and age."""

import json
import os
import signal
import subprocess
import time

import pytest

from integration.support.clients import unique
from integration.support.registries import NOISE, Repository
from rig import tools
from rig.processes import Service, accepts

FAMILY = {
    "E": "# image=base -t @/base -t @/base:1 base ; # image=app -t @/app app",
    "base/Dockerfile": f"FROM ALPINE ; {NOISE}",
    "app/Dockerfile": "FROM @/base ; COPY x /",
    "app/x": "1",
}
BOTH = "--platform=linux/amd64,linux/arm64"


def stage(repository, path, *words, **settings):
    """Writes the plan of `publish --no-tag`."""
    plan = repository.planned("E", "--no-tag", *words, **settings)
    (repository.folder / path).write_text(json.dumps(plan))
    return plan


def column(plan, field):
    return {name: each[field] for name, each in plan.items()}


def test_a_gate_between_the_build_and_the_tags(client):
    repository = Repository(client, FAMILY)
    plan = stage(repository, "first.json")
    assert not repository.declared("base") and not repository.declared("app")
    assert plan["app"]["reference"] == f"{repository.prefix}app@{plan['app']['digest']}"
    assert (plan["app"]["platforms"], plan["app"]["current"]) == (["linux/amd64"], {f"{repository.prefix}app": None})
    # The gate has failed, so it must run again.
    again = stage(repository, "first.json")
    assert set(column(again, "action").values()) == {"retag"} and column(again, "digest") == column(plan, "digest")
    repository.write({"app/x": "2"})
    newer = stage(repository, "second.json")

    elsewhere = Repository(client, {})
    first, second = (str(repository.folder / name) for name in ("first.json", "second.json"))
    for _ in "12":
        elsewhere.run("tag", second).succeeded()
        assert repository.declared("app") == {"latest": newer["app"]["digest"]}
    repository.delete_tag("base", "1")
    elsewhere.run("tag", first).failed("has gone to", "--force")
    assert repository.digest("app") == newer["app"]["digest"] and "1" not in repository.tags("base")
    assert "| app | retag |" in elsewhere.run("tag", first, "--force", "--format=markdown").succeeded().stdout
    assert repository.digest("app") == plan["app"]["digest"]
    repository.delete_tag("base", "1")
    repository.ask("DELETE", "app", f"manifests/{newer['app']['digest']}")
    elsewhere.run("tag", second, "--force").failed("app is missing")
    assert "1" not in repository.tags("base")


def test_two_runners_each_build_one_platform(client, runner, gate):
    files = FAMILY | {
        "base/Dockerfile": f"FROM ALPINE ; {NOISE} # {unique()}",
        "tool/Dockerfile": "FROM scratch ; ENV A=1",
    }
    files |= {"E": FAMILY["E"] + " ; # image=tool -t @/tool tool"}
    repository = Repository(client, files, gate.host)
    settings = [f"--set={name}.platform=linux/amd64,linux/arm64" for name in ("base", "app")]
    settings += ["--set=tool.platform=linux/arm64", "--set=app.annotations=index:note=kept", "--progress=rawjson"]

    def on_both_runners():
        machines = (("amd64", {}), ("arm64", runner.exports))
        return [stage(repository, name, f"--only-platform=linux/{name}", *settings, env=env) for name, env in machines]

    amd64, arm64 = on_both_runners()
    assert column(amd64, "platforms") == {"base": ["linux/amd64"], "app": ["linux/amd64"], "tool": []}
    repository.run("tag", "amd64").failed("no plan has", "linux/arm64")
    assert not repository.declared("base")

    def kill(method, path):
        if method == "PUT" and path.endswith("/app/manifests/latest"):
            os.killpg(process.pid, signal.SIGKILL)
            return 500
        return None

    gate.before = kill
    process = repository.start("tag", "amd64", "arm64")
    repository.finish(process)
    gate.before = lambda method, path: None
    half = repository.declared("base")
    assert half and not repository.declared("app")
    joined = json.loads(repository.run("tag", "arm64", "amd64", "--format=json").succeeded().stdout)
    assert repository.declared("base") == half and repository.stands_on("app", "base")
    index = repository.get("app", "manifests/latest")[0]
    assert [each["platform"]["architecture"] for each in index["manifests"]] == ["amd64", "arm64", "unknown", "unknown"]
    attested = [each["annotations"]["vnd.docker.reference.digest"] for each in index["manifests"][2:]]
    assert attested == [each["digest"] for each in index["manifests"][:2]] and index["annotations"] == {"note": "kept"}
    assert index["manifests"][1] in repository.get("app", f"manifests/{arm64['app']['digest']}")[0]["manifests"]

    gate.requests.clear()
    assert {plan[name]["action"] for plan in on_both_runners() for name in ("base", "app")} == {"keep"}
    repository.run("tag", "amd64", "arm64").succeeded()
    assert column(repository.planned("E", *settings), "digest") == column(joined, "digest")
    assert {method for method, _ in gate.requests} == {"GET", "HEAD"}

    repository.write({"app/x": "2"})
    assert {(plan["base"]["action"], plan["app"]["action"]) for plan in on_both_runners()} == {("keep", "build")}
    repository.run("tag", "amd64", "arm64").succeeded()
    assert repository.files("app", "arm64")["x"] == "2" and repository.stands_on("app", "base")
    assert set(repository.actions("E", *settings).values()) == {"keep"}


@pytest.fixture
def second_registry(rig, tmp_path):
    address = ("127.0.0.2", 20_000 + os.getpid() % 10_000)
    host = "{}:{}".format(*address)
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "data")}},
        "http": {"addr": host},
    }
    (tmp_path / "config.yml").write_text(json.dumps(config))
    service, program = Service(tmp_path, "registry"), rig.folder / "bin/docker-registry"
    rig.namespace.call(lambda: service.start(program, "serve", tmp_path / "config.yml", ready=lambda: accepts(address)))
    yield host
    service.stop()


def test_a_signature_outlives_the_tags_and_a_promotion(client, second_registry):
    entry = "# image=base -t $TO/base base ; # image=app -t $TO/app --build-arg TO app ; ARG TO"
    repository = Repository(client, FAMILY | {"E": entry, "app/Dockerfile": "ARG TO ; FROM $TO/base ; COPY x /"})
    staging, production = repository.prefix.rstrip("/"), f"{second_registry}/production"

    def cosign(*words):
        env = {"COSIGN_PASSWORD": "", "HOME": str(repository.folder)}
        return repository.run(*words, program=[tools.cosign()], env=env)

    def verified(name):
        return cosign("verify", "--key=cosign.pub", "--insecure-ignore-tlog", "--allow-http-registry", name).ok

    plan = stage(repository, "plan.json", f"--build-arg=TO={staging}", BOTH)
    cosign("generate-key-pair").succeeded()
    signing = [
        "sign",
        "--yes",
        "--key=cosign.key",
        "--allow-http-registry",
        "--tlog-upload=false",
        "--use-signing-config=false",
    ]
    cosign(*signing, plan["app"]["reference"]).succeeded()
    cosign(*signing, "--new-bundle-format=false", plan["base"]["reference"]).succeeded()
    repository.run("tag", "plan.json").succeeded()
    assert verified(f"{staging}/app") and verified(f"{staging}/base")

    promotion = ["E", BOTH, f"--build-arg=TO={production}", f"--reuse-from={production}={staging}", "--no-build"]
    repository.write({"app/x": "2"})
    repository.run("publish", *promotion).failed("--no-build", "app: app/x changed")
    assert not (client.folder / "data").exists()
    repository.write({"app/x": "1"})
    promoted = repository.planned(*promotion)
    assert column(promoted, "digest") == column(plan, "digest") and column(promoted, "record") == column(plan, "record")
    assert verified(f"{production}/app") and verified(f"{production}/base")
    assert set(repository.actions(*promotion[:3]).values()) == {"keep"}
    repository.planned("E", BOTH, f"--build-arg=TO={staging}", "--rebuild=app")
    assert repository.planned(*promotion)["app"]["digest"] == repository.digest("app") != plan["app"]["digest"]
    assert not verified(f"{production}/app")


STAMPED = """
variable "SHA" {}
target "default" {
  tags = ["@/a"]
  args = { SHA = SHA, FILE = "x" }
  labels = { created = uuidv4(), team = "a" }
  annotations = ["revision=${SHA}"]
}
"""


def test_stamps_reach_the_image_and_stay_out_of_its_fingerprint(client):
    dockerfile = "FROM scratch ; ARG SHA FILE ; ENV SHA=$SHA ; COPY $FILE /"
    repository = Repository(client, {"docker-bake.hcl": STAMPED, "Dockerfile": dockerfile, "x": "1"})

    def publish(sha, *words):
        return repository.planned(*words, env={"SHA": sha})["default"]

    publish("1")
    why = publish("1", "--dry-run")["why"]
    assert why == "label created changed (to leave it out, pass --stamp created)"
    stamps = ["--stamp=SHA", "--stamp=rev*"]
    assert publish("2", *stamps, "--label=created=today")["action"] == "build"
    assert publish("3", *stamps, "--stamp=created")["action"] == "keep"
    config = repository.config("a")["config"]
    assert "SHA=2" in config["Env"] and config["Labels"] == {"created": "today", "team": "a"}
    assert repository.manifests("a")["amd64"]["annotations"] == {"revision": "2"}
    repository.run("publish", "--stamp=FILE").failed("--stamp FILE decides what default reads")


def test_two_clones_of_one_commit_name_the_git_folder(client, server):
    files = {"E": "# image=a -t $TO .\nARG TO", "Dockerfile": "FROM scratch\nCOPY . /"}
    origin = client.folder / "served" / server.repository(files).rpartition("/")[2]
    first, second = Repository(client, {}), Repository(client, {})
    for clone, umask in ((first, 0o022), (second, 0o002)):
        subprocess.run(["git", "clone", "-q", origin, clone.folder], check=True, umask=umask)
    words = ["E", f"--build-arg=TO={first.prefix}a"]
    first.planned(*words)
    assert second.planned(*words, "--dry-run")["a"]["why"].endswith("(to leave it out, add .git to .dockerignore)")
    for clone in (first, second):
        clone.write({".dockerignore": ".*"})
    first.planned(*words)
    assert "with one umask" in second.planned(*words, "--dry-run")["a"]["why"]


def test_what_is_too_old_is_rebuilt_with_its_users(client):
    repository = Repository(client, FAMILY)
    repository.planned("E")
    noise = repository.files("base")["noise"]
    assert set(repository.actions("E", "--max-age=1d").values()) == {"keep"}
    time.sleep(1)
    assert column(repository.planned("E", "--max-age=0s"), "why") == {"base": "older than 0s", "app": "base is built"}
    assert repository.files("app")["noise"] == repository.files("base")["noise"] != noise


@pytest.mark.parametrize("tags", ["mutable", "immutable"])
def test_the_cache_serves_a_cold_runner_but_no_rebuild(client, runner, gate, tags):
    files = {
        "E": "# image=base -t @/base:$V base ; # image=app -t @/app:$V --build-arg V app ; ARG V",
        "base/Dockerfile": "FROM ALPINE ; ENV A=1",
        "app/Dockerfile": f"ARG V ; FROM @/base:$V AS tools ; {NOISE} ; FROM @/base:$V ; COPY x / ; COPY --from=tools /noise /",
    }
    repository = Repository(client, files, gate.host)
    client.env |= runner.exports
    if tags == "immutable":
        gate.refuse_overwrites()
    versions = iter(range(100))

    def noise(*words):
        """After an edit, on a builder that has nothing."""
        repository.write({"app/x": str(version := next(versions))})
        runner.prune()
        plan = repository.planned("E", "--cache", f"--build-arg=V={version}", *words)
        assert column(repository.planned("E", f"--build-arg=V={version}", "--dry-run"), "digest") == column(
            plan, "digest"
        )
        return repository.files(f"app:{version}")["noise"]

    seen = [noise()]
    assert noise() == noise() == seen[0]
    records = (
        repository.get("app", f"manifests/{tag}")[0] for tag in repository.tags("app") if tag.startswith("mdfr-")
    )
    # The steps from the cache keep the age of the first build.
    times = [json.loads(each["annotations"]["multi-df.record"])["uncached"] for each in records]
    assert times == [times[0]] * 3
    for words in (["--rebuild=app"], ["--set=app.no-cache=true"], ["--max-age=0s"])[: 3 if tags == "mutable" else 1]:
        seen.append(noise(*words))
        assert seen[-1] not in seen[:-1] and noise() == seen[-1]


def test_a_push_that_loses_a_race_for_a_layer_is_tried_again(client, gate):
    repository = Repository(client, {"E": "# image=a -t @/a .", "Dockerfile": "FROM scratch ; COPY E /"}, gate.host)
    refusal = 400, b'{"errors": [{"code": "MANIFEST_BLOB_UNKNOWN", "message": "blob unknown to registry"}]}'
    answers = [refusal]
    gate.before = lambda method, path: answers.pop() if answers and method == "PUT" and "/mdfb-" in path else None
    assert repository.planned("E", "--cache")["a"]["digest"] == repository.digest("a") and not answers


def test_the_cache_changes_no_digest_and_its_failure_fails_nothing(client, gate):
    files = {"E": "# image=a -t @/a .", "Dockerfile": "FROM scratch ; COPY x /", "x": unique()}
    plain, cached = (Repository(client, files, gate.host) for _ in "12")
    words = [
        "E",
        "--provenance=false",
        "--build-arg=SOURCE_DATE_EPOCH=1",
        "--set=a.output=type=image,rewrite-timestamp=true",
    ]
    gate.before = lambda method, path: 403 if "/mdfc-" in path and method == "PUT" else None
    without, with_it = plain.planned(*words)["a"], cached.planned(*words, "--cache")["a"]
    assert (with_it["fingerprint"], with_it["digest"]) == (without["fingerprint"], without["digest"])
    assert any(method == "PUT" and "/mdfc-" in path for method, path in gate.requests)
