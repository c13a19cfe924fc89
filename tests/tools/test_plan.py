"""The planner on literal facts. integration/test_publish_histories.py has such histories on a real registry."""

import os
import random
from itertools import count

import networkx
import pytest

from multidf.tools.publish.plan import Action, Build, Found, Part, PushedImage, Rules, build_order, plan
from multidf.tools.publish.record import Record

BASE = PushedImage("base", "fb", ("r/base:1",), ("r/base",))
APP = PushedImage("app", "fa", ("r/app:1",), ("r/app",), uses=("base",), parents={"amd64": ("base", "amd64")})
LATER_STAGE = APP._replace(stages=(("base", "app"),))


def build(digest, serial=10, uses=None, uncached=100):
    return Build(Record("f", digest, {}, {"base": uses} if uses else {}, uncached, serial), "r")


def unrecorded(digest):
    return Build(Record("f", digest), "r")


def holding(digest, *builds, tag="r/base:1", **more):
    return Found({tag: digest}, builds, **more)


def decided(images, rules=None, **found):
    decisions = plan(
        images, {image.name: found.get(image.name, Found({image.tags[0]: None})) for image in images}, rules or Rules()
    )
    return {name: (each.action.value, each.digest or each.is_uncached) for name, each in decisions.items()}


OLD, NEW = build("old", 10), build("new", 20)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (holding(None), ("build", False)),
        (holding("other"), ("build", False)),
        (holding("old", OLD), ("keep", "old")),
        (holding(None, OLD, NEW), ("retag", "new")),
        (holding("old", OLD, NEW, rebuilt=20), ("keep", "old")),
        (Found({"r/base:1": "old", "r/base:2": None}, [OLD, NEW]), ("retag", "old")),
        (Found({"r/base:1": "old", "r/base:2": None}, [OLD, NEW], rebuilt=20), ("retag", "new")),
        (holding("other", OLD, rebuilt=20), ("build", True)),
        (holding("old", OLD, NEW._replace(is_own=True)), ("retag", "new")),
        (holding("new", OLD._replace(is_own=True), NEW), ("keep", "new")),
        (holding("old", OLD._replace(absent_from=("r/mirror",))), ("retag", "old")),
        (holding("old", OLD, NEW, offered="new"), ("retag", "new")),
        (holding(None, OLD, NEW, offered="old"), ("retag", "old")),
    ],
)
def test_which_build_an_image_gets(found, expected):
    assert decided([BASE], base=found) == {"base": expected}


@pytest.mark.parametrize(
    ("image", "app", "expected"),
    [
        (APP, build("a", uses="old"), ("keep", "a")),
        (APP, build("a", uses="other"), ("build", False)),
        (APP, unrecorded("a"), ("keep", "a")),
        (APP, unrecorded("forked"), ("build", False)),
        (APP._replace(parents=None), unrecorded("a"), ("build", False)),
    ],
)
def test_a_user_must_stand_on_the_chosen_build(image, app, expected):
    layers = {"old": {"amd64": ("1",)}, "a": {"amd64": ("1", "2")}, "forked": {"amd64": ("3", "2")}}
    found = holding(app.record.digest, app, tag="r/app:1", layers=layers)
    assert decided([BASE, image], base=holding("old", OLD), app=found)["app"] == expected


PUBLISHED = {
    "base": holding("old", OLD, last=OLD.record),
    "app": holding("a", build("a", 11, "old", 300), tag="r/app:1"),
}


def test_rebuilds_and_age_reach_the_users():
    both = {"base": ("build", True), "app": ("build", True)}
    assert decided([BASE, APP], Rules({"base": "asked"}), **PUBLISHED) == both
    assert decided([BASE, APP], Rules(oldest=101), **PUBLISHED) == both
    assert decided([BASE, APP], Rules(oldest=100), **PUBLISHED) == {"base": ("keep", "old"), "app": ("keep", "a")}
    assert decided([BASE._replace(always="no-cache"), APP], **PUBLISHED) == dict.fromkeys(both, ("build", False))


def test_a_later_stage_that_cannot_stand_on_the_published_one_drags_it_along():
    apart = Rules(can_stand=lambda user, earlier: False)
    assert decided([BASE, LATER_STAGE], base=PUBLISHED["base"])["base"] == ("keep", "old")
    assert decided([BASE, LATER_STAGE], apart, base=PUBLISHED["base"])["base"] == ("build", False)
    assert decided([BASE, LATER_STAGE], apart._replace(rebuild={"app": "asked"}), **PUBLISHED)["base"] == (
        "build",
        True,
    )
    assert decided([BASE._replace(is_bystander=True), LATER_STAGE], apart) == {
        "base": ("skip", False),
        "app": ("build", False),
    }


def test_two_images_with_one_fingerprint_and_one_tag_get_one_build():
    twin = BASE._replace(name="twin", tags=("r/base:1", "r/base:2"))
    found = {
        "base": holding("old", OLD, NEW, rebuilt=20),
        "twin": Found({"r/base:1": "old", "r/base:2": None}, [OLD, NEW], 20),
    }
    assert decided([BASE, twin], **found) == {"base": ("keep", "old"), "twin": ("retag", "old")}
    assert plan([BASE, twin], {"base": Found(), "twin": Found()}, Rules())["twin"].twin == "base"


def test_a_part_is_never_kept_before_it_is_joined():
    assert decided([BASE._replace(part=Part("fp", ("amd64",)))], base=holding("other", OLD)) == {
        "base": ("retag", "old")
    }


class Model:
    """A registry and a checkout, in a few dicts. A build's content is its own file's version and what it was built from."""

    def __init__(self, rng):
        self.rng, self.clock, self.is_immutable = rng, count(100), rng.random() < 0.3
        self.names = list("abcde"[: rng.randint(2, 5)])
        kinds = ("FROM", "COPY", "mount", "stage", "inseparable stage")
        self.uses = {
            name: {used: rng.choice(kinds) for used in self.names[:at] if rng.random() < 0.5}
            for at, name in enumerate(self.names)
        }
        self.files, self.version = dict.fromkeys(self.names, 0), 0
        self.tags, self.records, self.contents = {}, {name: [] for name in self.names}, {}

    def images(self, files, version):
        prints, images = {}, []
        for name, uses in self.uses.items():
            prints[name] = f"{name}{files[name]}({','.join(map(prints.get, uses))})"
            stages = tuple((used, name) for used, kind in uses.items() if "stage" in kind)
            tags = (f"{name}:{version}", *([] if self.is_immutable else [f"{name}:latest"]))
            images.append(PushedImage(name, prints[name], tags, (name,), uses=tuple(uses), stages=stages))
        return images

    def found(self, image, own):
        records = self.records[image.name]
        builds = [
            Build(each, image.name, is_own=each in own) for each in records if each.fingerprint == image.fingerprint
        ]
        rebuilt = max((each.serial for each in records if each.is_rebuild), default=0)
        return Found({tag: self.tags.get(tag) for tag in image.tags}, builds, rebuilt)

    def run(self, rebuild=(), fails_at=None):
        """As `publish` goes about it. It yields wherever another run can come between, or a kill."""
        files, version, own = dict(self.files), self.version, []
        images = {each.name: each for each in self.images(files, version)}
        rules = Rules(
            dict.fromkeys(rebuild, "asked"), can_stand=lambda user, earlier: self.uses[user][earlier] == "stage"
        )
        for _ in range(20):
            decisions = plan(
                list(images.values()), {name: self.found(each, own) for name, each in images.items()}, rules
            )
            digests = {name: each.digest for name, each in decisions.items()}
            groups = networkx.condensation(build_order(decisions))
            for group in (sorted(groups.nodes[node]["members"]) for node in networkx.topological_sort(groups)):
                yield
                if fails_at in group:
                    return
                for name in group:
                    serial = next(self.clock)
                    digests[name], uses = f"{name}@{serial}", {used: digests[used] for used in self.uses[name]}
                    assert all(used in group for used, kind in self.uses[name].items() if kind == "inseparable stage")
                    self.contents[digests[name]] = files[name], uses
                    own.append(
                        Record(
                            images[name].fingerprint, digests[name], {}, uses, 0, serial, "", decisions[name].is_rebuild
                        )
                    )
                    self.records[name].append(own[-1])
            if groups:
                continue
            moves = [
                (tag, digests[name])
                for name, each in images.items()
                for tag in each.tags
                if self.tags.get(tag) != digests[name]
            ]
            assert bool(moves) == any(each.action is Action.RETAG for each in decisions.values())
            if not moves:
                return self.check(images, files, rebuild, own)
            for tag, digest in moves:
                yield
                if self.is_immutable and tag in self.tags:
                    return
                self.tags[tag] = digest
        raise AssertionError("it never settles")

    def check(self, images, files, rebuild, own):
        for name, image in images.items():
            (digest,) = {self.tags[tag] for tag in image.tags}
            assert self.contents[digest] == (
                files[name],
                {used: self.tags[images[used].tags[0]] for used in self.uses[name]},
            )
            assert name not in rebuild or digest in (each.digest for each in own)
        self.successes += 1

    def step(self):
        rng, name = self.rng, self.rng.choice(self.names)
        match rng.choice(["edit", "edit", "version", "publish", "rebuild", "fail", "kill", "delete", "race"]):
            case "edit":
                self.files[name] = rng.randrange(3)
            case "version":
                self.version = rng.randrange(8)
            case "publish":
                self.publish_alone()
            case "rebuild":
                list(self.run([name]))
            case "fail":
                list(self.run([rng.choice(self.names)], fails_at=name))
            case "kill":
                list(zip(range(rng.randrange(8)), self.run([name] * rng.randrange(2)), strict=False))
            case "delete":
                self.tags.pop(rng.choice([*self.tags, ""]), None)
                self.records[name] = [each for each in self.records[name] if rng.random() < 0.8]
            case "race":
                runs = [self.run([name] * rng.randrange(2)), self.run()]
                while runs:
                    if next(chosen := rng.choice(runs), "ended") == "ended":
                        runs.remove(chosen)

    def publish_alone(self):
        before, successes = dict(self.tags), self.successes
        marks = {
            name: max((each.serial for each in listed if each.is_rebuild), default=0)
            for name, listed in self.records.items()
        }
        list(self.run())
        for tag, digest in self.tags.items():
            assert digest == before.get(tag) or int(digest.partition("@")[2]) >= marks[tag[0]], "a rebuild was undone"
        assert self.successes > successes or self.is_immutable
        assert self.successes == successes or not list(self.run()), "a second run has something to do"

    successes = 0


def test_histories():
    histories, successes = int(os.environ.get("PLAN_HISTORIES", "2000")), 0
    for seed in range(histories):
        model = Model(random.Random(seed))
        try:
            for _ in range(10):
                model.step()
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
        successes += model.successes
    assert successes > 3 * histories
