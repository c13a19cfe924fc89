"""Seeded histories of a bake or compose file, whose edits cover every key of a target.

A history has four families of targets that share nothing. Each step makes one edit in each family, so that no edit
hides another by causing the same build. `@/` stands for a namespace in a registry.
"""

import copy
import itertools
import json
import random

# Each family, parents first.
FAMILIES = [("base", "child"), ("tool", "user"), ("early", "late"), ("lone",)]
# `child` names `base` by its tag, and `user` names `tool` in a context. `early` and `late` are stages of one file.
PARENTS = {"child": "base", "user": "tool"}
WITH_RUN = ("base", "early", "late", "lone")
SCANNER = "generator=docker.io/test/scanner"

_LOCAL = "type=local,dest=out/NAME"
# A layer that the builder has compressed before stays as it is, unless it is forced.
_FORCED = "type=image,force-compression=true,compression="
# The values of each key. None leaves it out, and NAME stands for the target's name.
VALUES = {
    "annotations": [None, ["a=1"], ["a=2", "manifest:b=$${x}"], ["index,manifest:a=1"]],
    "args": [None, {"A": "1"}, {"A": "2 $${x}"}, {"A": "1", "SOURCE_DATE_EPOCH": "86400"}, {"BUILDKIT_MULTI_PLATFORM": "1"}],
    "attest": [None, ["type=provenance,mode=max"], ["type=provenance,disabled=true"], [f"type=sbom,{SCANNER}"]],
    "cache-from": [None, ["type=registry,ref=@/cache:NAME"]],
    "cache-to": [None, ["type=registry,ref=@/cache:NAME"]],
    "call": [None, "check", "build"],
    "context": [None, "second"],
    "contexts": [None, {"extra": "second"}, {"extra": "docker-image://ALPINE"}],
    "description": [None, "one", "two"],
    "dockerfile": [None, "other.df"],
    "dockerfile-inline": [None, "ENV INLINE=1", "ENV INLINE=2"],
    "entitlements": [None, ["network.host"]],
    "extra-hosts": [None, {"one.test": "127.0.0.8"}, {"two.test": "127.0.0.9"}],
    "inherits": [None, ["_first"], ["second"], ["_first", "second"]],
    "labels": [None, {"l": "1"}, {"l": "%%{2}", "m": ""}],
    "name": [None, ["x"], ["x", "y"]],
    "network": [None, "none", "host", "default"],
    "no-cache": [None, True, False],
    "no-cache-filter": [None, ["one"]],
    "output": [
        None, ["type=registry"], ["type=image,oci-mediatypes=false"], ["type=image,oci-mediatypes=true"],
        [f"{_FORCED}gzip"], [f"{_FORCED}uncompressed"], ["type=image,rewrite-timestamp=true"],
        ["type=image,annotation.c=3"], ["type=image,name=@/named-NAME:1,push=true"], ["type=image,push=false"],
        ["type=cacheonly"], [_LOCAL], [_LOCAL, "type=image"], ["type=tar,dest=out/NAME.tar"],
        ["type=oci,dest=out/NAME.oci", "type=registry"],
    ],
    "platforms": [None, ["linux/arm64"], ["linux/amd64"], ["linux/amd64", "linux/arm64"]],
    "policy": [None, [{"filename": "allow.rego"}], [{"filename": "allow.rego", "strict": True}], [{"disabled": True}]],
    "pull": [None, True],
    "resources": [None, {"cpu-shares": 512}],
    "secret": [None, ["id=s,src=one.secret"], ["id=s,src=two.secret"], ["id=s,env=SECRET"]],
    "shm-size": [None, "32m", "48m"],
    "ssh": [None, ["default=key.pem"]],
    "tags": [["@/NAME:1"], ["@/NAME:1", "@/NAME:2"], ["@/NAME:1", "@/also-NAME"], ["@/NAME:3"], None],
    "target": [None, "one", "two"],
    "ulimits": [None, ["nofile=99:99"], ["nofile=77:88"]],
    # These two are no keys, but files in the context.
    "data": ["1", "2", "3"],
    "syntax": [None, "docker/dockerfile:1"],
}  # fmt: skip
# Each makes the build fail.
FAULTS = [
    ("target", "missing"),
    ("platforms", ["linux/"]),
    ("dockerfile-inline", "COPY missing /"),
    ("secret", ["id=s,src=missing"]),
    ("policy", [{"filename": "deny.rego"}]),
    ("output", ["type=image,push-by-digest=true"]),
]
_OF_A_RUN = ("extra-hosts", "network", "resources", "secret", "shm-size", "ssh", "ulimits")
_NOT_IN_COMPOSE = ("annotations", "attest", "call", "description", "inherits", "name", "output", "policy", "resources")
_FLAGS = [[], [], ["--provenance=false"], [f"--sbom={SCANNER}"], ["--set=*.labels.set=1"]]
_STEP = (
    "RUN --mount=type=secret,id=s --mount=type=ssh { cat /run/secrets/s; grep test$ /etc/hosts; ulimit -n;"
    ' grep -o "shm .*size=[0-9]*" /proc/mounts; test -S "$SSH_AUTH_SOCK" && echo ssh;'
    " grep -q :1388 /proc/net/tcp && echo the network of the registry; } >/NAME/seen 2>/dev/null; true"
)
_REGO = 'package docker\ndefault allow := {}\ndecision := {{"allow": allow}}\n'


class History:
    """`keys` are those that this buildx knows."""

    def __init__(self, seed, keys, is_compose):
        self._random = random.Random(seed)
        self.is_compose = is_compose
        self._keys = [key for key in VALUES if key in (*keys, "data", "syntax")]
        if is_compose:
            self._keys = [key for key in self._keys if key not in (*_NOT_IN_COMPOSE, "no-cache-filter")]
        self._deck = []
        self.targets = {name: {key: values[0] for key, values in VALUES.items()} for name in itertools.chain(*FAMILIES)}
        self.targets["early"]["target"] = "one"
        self.selected, self.is_named, self.flags = list(self.targets), False, []
        self._remember()
        for family in FAMILIES * 2:
            self._edit(family)

    def _remember(self):
        self._before = copy.deepcopy((self.targets, self.selected, self.is_named, self.flags))

    def revert(self):
        """Takes the last step back. A definition that stayed broken would hide all later edits."""
        self.targets, self.selected, self.is_named, self.flags = self._before

    def step(self):
        """Edits each family, or else breaks one target. Gives a line for each edit."""
        choose = self._random.choice
        self._remember()
        if self._random.random() < 0.1:
            key, value = choose([fault for fault in FAULTS if fault[0] in self._keys])
            self.targets["lone"][key] = value
            return [f"lone.{key} = {value}"]
        if self._random.random() < 0.2:
            self.selected = [name for name in self.targets if self._random.random() < 0.75] or ["late"]
            self.is_named, self.flags = choose([False, True]), [] if self.is_compose else choose(_FLAGS)
        return [self._edit(family) for family in FAMILIES]

    def _edit(self, family):
        """The keys come from a shuffled deck, so a short history has most of them."""
        while not (fitting := [key for key in self._deck if any(_fits(name, key) for name in family)]):
            self._deck += self._random.sample([*self._keys, "output", "output", "tags"], len(self._keys) + 3)
            self._deck = [key for key in self._deck if key in self._keys]
        key = fitting[0]
        self._deck.remove(key)
        name = self._random.choice([name for name in family if _fits(name, key)])
        values = VALUES[key][:3] if (name, key) == ("base", "tags") else VALUES[key]
        # With this, bake hands `tool` over only on its own platform, and tries to pull it on any other.
        values = [each for each in values if name != "tool" or "MULTI_PLATFORM" not in str(each)]
        value = self._random.choice([each for each in values if each != self.targets[name][key]])
        # No wire gives an image for a platform that it lacks, as a tag does. Two stages have one file.
        is_shared = (key, family[0]) in (("platforms", "base"), ("data", "early"), ("syntax", "early"))
        for each in family if is_shared else [name]:
            self.targets[each][key] = value
        return f"{name}.{key} = {value}"

    def used(self):
        """The targets that are not selected, but which a selected one uses."""
        return [PARENTS[name] for name in self.selected if name in PARENTS and PARENTS[name] not in self.selected]

    def files(self):
        """All but the definition."""
        files = {"one.secret": "one", "two.secret": "two", "first/data": "first"}
        for name, target in self.targets.items():
            for folder in ("first", "second"):
                path = f"{_home(name)}/{folder}"
                files[f"{path}/data"] = f"{folder} {target['data']}"
                files[f"{path}/Dockerfile"] = self._dockerfile(name, "")
                files[f"{path}/other.df"] = self._dockerfile(name, "WORKDIR /other")
                files |= {f"{path}/allow.rego": _REGO.format("true"), f"{path}/deny.rego": _REGO.format("false")}
        return files | {"second/data": "second"}

    def _dockerfile(self, name, further):
        syntax = self.targets[name]["syntax"]
        start = {"child": "@/base:1", "user": "tool", "tool": "scratch"}.get(name, "ALPINE")
        lines = [f"# syntax={syntax}"] if syntax else []
        lines += [f"FROM {start} AS one", "ARG A TARGETARCH", "ENV NAME=$A-$TARGETARCH", further, "COPY data /NAME/"]
        lines += [_STEP] if name in WITH_RUN else []
        lines += ["FROM one AS two", "COPY --from=extra [de]* /NAME/extra/"]
        lines += ["COPY --from=tool /tool /copied"] if name == "user" else []
        return "\n".join([*lines, ""]).replace("NAME", _home(name))

    def target(self, name):
        """By bake's keys, as a user would write it."""
        chosen = self.targets[name]
        target = {key: value for key, value in chosen.items() if value is not None and key not in ("data", "syntax")}
        target["context"] = f"{_home(name)}/{chosen['context'] or 'first'}"
        target["contexts"] = (chosen["contexts"] or {"extra": "first"}) | (
            {"tool": "target:tool"} if name == "user" else {}
        )
        if "dockerfile-inline" in target:
            target["dockerfile-inline"] = self._dockerfile(name, chosen["dockerfile-inline"])
        if "oci-mediatypes=false" in str(chosen["output"]):
            # Docker's media types cannot hold an attestation.
            target["attest"] = ["type=provenance,disabled=true"]
        if "name" in target:
            target |= {"matrix": {"kind": chosen["name"]}, "name": "NAME"}
        return json.loads(json.dumps(target).replace("NAME", name + "-${kind}" * ("name" in target)))

    def bake_file(self, targets):
        templates = {"_first": {"labels": {"from": "first"}}, "second": {"args": {"A": "inherited"}}}
        blocks = [_block("target", name, keys) for name, keys in (templates | targets).items()]
        return "".join([*blocks, _block("group", "default", {"targets": ["lone"] if self.is_named else self.selected})])

    def compose_file(self):
        services = {name: _service(self.target(name)) for name in self.targets}
        for name in self.targets.keys() - self.selected if not self.is_named else ():
            services[name]["profiles"] = ["more"]
        secrets = {f"{name}.secret": {"file": f"{name}.secret"} for name in ("one", "two", "missing")}
        return json.dumps({"name": "history", "services": services, "secrets": secrets | {"SECRET": {"environment": "SECRET"}}})  # fmt: skip


def _fits(name, key):
    if key in ("call", "name"):
        # Bake cannot wire a target to one that is only checked, or to a matrix.
        return name not in PARENTS.values()
    return name in WITH_RUN or key not in _OF_A_RUN


def _home(name):
    return "stages" if name in ("early", "late") else name


def _block(kind, name, keys):
    lines = (f"  {key} = {json.dumps(value)}\n" for key, value in keys.items())
    return f'{kind} "{name}" {{\n{"".join(lines)}}}\n'


def _service(target):
    # Compose 2 does not escape every template for bake, so the oracle would fail on these.
    target = json.loads(json.dumps(target).replace("$${x}", "x").replace("%%{2}", "2"))
    build = {key.replace("-", "_"): value for key, value in target.items()}
    contexts = {key: value.replace("target:", "service:") for key, value in build.pop("contexts").items()}
    build["additional_contexts"] = contexts
    if "dockerfile_inline" in build:
        build["dockerfile_inline"] = build["dockerfile_inline"].replace("$", "$$")
        build.pop("dockerfile", None)
    if "secret" in build:
        source = build.pop("secret")[0].rpartition("=")[2].replace("missing", "missing.secret")
        build["secrets"] = [{"source": source, "target": "s"}]
    if "ulimits" in build:
        soft, hard = map(int, build["ulimits"][0].removeprefix("nofile=").split(":"))
        build["ulimits"] = {"nofile": {"soft": soft, "hard": hard}}
    image, *tags = build.pop("tags", [None])
    return {"build": build | {"tags": tags}} | ({"image": image} if image else {})
