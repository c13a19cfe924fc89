"""Seeded histories on a real registry. tests/tools/test_plan.py runs many more against the planner alone.

PUBLISH_HISTORIES is a count, or `FIRST:END`.
"""

import itertools
import json
import os
import random
import signal

import pytest

from integration.support.registries import Repository

NAMES = ("base", "stage", "child", "copier", "mounter")
# What each image holds of others: the file that their own RUN filled with random bytes.
USES = {"base": [], "stage": ["base"], "child": ["base", "stage"], "copier": ["base"], "mounter": ["copier"]}
EVENTS = ["edit", "edit", "revert", "rebuild", "fail", "kill", "delete", "race", "prune"]


def own_steps(name):
    return f"COPY {name}.txt / ; RUN sh /{name}.txt && head -c 16 /dev/urandom >/{name}.noise"


class History(Repository):
    def __init__(self, client, gate, runner, rng):
        self.gate, self.runner, self.rng = gate, runner, rng
        self.is_immutable = rng.random() < 0.4
        inherited = rng.choice(["", "ARG V=1 ; "])
        files = {
            "base": f"FROM ALPINE AS base ; {inherited}{own_steps('base')} ; FROM base AS stage ; {own_steps('stage')}",
            "child": f"ARG TAG ; FROM @/stage:$TAG ; {own_steps('child')}",
            "copier": f"FROM ALPINE ; COPY --from=linked /base.noise / ; {own_steps('copier')}",
            "mounter": f"FROM ALPINE ; RUN --mount=from=linked,target=/m cp /m/copier.noise / ; {own_steps('mounter')}",
        }
        client.env |= runner.exports
        super().__init__(client, {f"{name}.df": text for name, text in files.items()}, gate.host)
        self.tags_used, self.earlier, self.successes = itertools.count(), [], 0
        self.set_files(dict.fromkeys(NAMES, ": 0"))
        self.open_gate()

    def open_gate(self):
        self.gate.before = lambda method, path: None
        if self.is_immutable:
            self.gate.refuse_overwrites()

    def set_files(self, texts):
        self.texts = texts
        self.write({f"{name}.txt": text for name, text in texts.items()})

    def begin(self, *words):
        tag = f"v{next(self.tags_used)}" if self.is_immutable else "latest"
        targets = {
            name: {"dockerfile": f"{name}.df", "tags": [f"{self.prefix}{name}:{tag}"], "args": {"TAG": tag}}
            for name in NAMES
        }
        for name in ("base", "stage"):
            targets[name] |= {"dockerfile": "base.df", "target": name}
        for name in ("copier", "mounter"):
            targets[name]["contexts"] = {"linked": f"target:{USES[name][0]}"}
        path = self.client.fresh("bake").with_suffix(".json")
        path.write_text(json.dumps({"target": targets}))
        return tag, self.start("publish", str(path), "--progress=quiet", *words)

    def publish(self, *words):
        tag, process = self.begin(*words)
        self.finish(process).succeeded()
        return self.check(tag)

    def check(self, tag):
        """Each image holds the files of the checkout, and the very bytes of the published images that it uses."""
        files = {name: self.files(f"{name}:{tag}") for name in NAMES}
        for name, used in USES.items():
            assert files[name][f"{name}.txt"] == self.texts[name], name
            assert all(files[name][f"{each}.noise"] == files[each][f"{each}.noise"] for each in used), name
        assert self.stands_on(f"stage:{tag}", f"base:{tag}") and self.stands_on(f"child:{tag}", f"stage:{tag}")
        return {name: files[name][f"{name}.noise"] for name in NAMES}

    def edit(self, name):
        self.earlier.append(self.texts)
        self.set_files(self.texts | {name: f": {len(self.earlier)}"})

    def happen(self, event):
        rng, name = self.rng, self.rng.choice(NAMES)
        if event == "edit":
            self.edit(name)
        elif event == "revert":
            self.set_files(rng.choice([*self.earlier, self.texts]))
        elif event == "rebuild":
            assert self.publish()[name] != self.publish(f"--rebuild={name}")[name]
        elif event == "fail":
            good = self.texts
            self.set_files(good | {name: "false"})
            self.finish(self.begin(f"--rebuild={rng.choice(NAMES)}")[1]).failed("no tag was moved")
            self.set_files(good)
        elif event == "kill":
            self.edit(name)
            self.kill_at(rng.randint(1, 12), f"--rebuild={name}")
        elif event == "delete":
            for tag in rng.sample(self.tags(name), min(2, len(self.tags(name)))):
                self.delete_tag(name, tag)
        elif event == "race":
            self.edit(name)
            runs = [self.begin(*words) for words in ([], [f"--rebuild={rng.choice(NAMES)}"])]
            for _, process in runs:
                self.finish(process).succeeded()
            for tag, _ in runs:
                self.check(tag)
        else:
            self.runner.prune()

    def kill_at(self, count, *words):
        puts, usual = itertools.count(1), self.gate.before

        def before(method, path):
            if method == "PUT" and "/manifests/" in path and next(puts) == count:
                os.killpg(process.pid, signal.SIGKILL)
            return usual(method, path)

        self.gate.before = before
        _, process = self.begin(*words)
        self.finish(process)
        self.open_gate()


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("PUBLISH_HISTORIES", "2").split(":"))))
def test_history(client, gate, runner, seed):
    rng = random.Random(seed)
    history = History(client, gate, runner, rng)
    history.publish()
    for _ in range(2):
        for event in rng.choices(EVENTS, k=2):
            history.happen(event)
        history.publish()
