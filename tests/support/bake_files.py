"""Bake files whose targets find each other by tag, and for stock a further file that wires each edge by hand."""

import json
import random
from typing import NamedTuple

PLATFORMS = [[], ["linux/arm64"], ["linux/amd64", "linux/arm64"]]
# As HCL spells them. Each must reach the image as text.
TEXTS = ["plain", "$${HOME} %%{if}", 'it\'s \\"$x\\" #1', "two\\nlines", "${FLAVOUR}-${VERSION}"]


class BakeSet(NamedTuple):
    # With docker-bake.hcl, which both sides read, and wiring.json, which only stock does.
    files: dict
    environment: dict
    # The flags that both sides get, and the targets or groups to build.
    flags: list
    names: list


def generate(seed):
    rng = random.Random(seed)
    environment = rng.choice([{}, {"VERSION": "v2"}, {"FLAVOUR": "from the environment"}, {"SOURCE_DATE_EPOCH": "7"}])
    version = environment.get("VERSION", "v1")
    platforms = rng.choice(PLATFORMS)
    blocks = [
        'variable "VERSION" { default = "v1" }',
        'variable "FLAVOUR" { default = "mild" }',
        'function "tag" {\n params = [name]\n result = "example.test/${name}:${VERSION}"\n}',
        _block(
            "common",
            args='{ VERSION = VERSION, OWN = "inherited" }',
            platforms=json.dumps(platforms),
            tags='[tag("image0")]',
        ),
    ]
    files, wiring, made, stems = {"Dockerfile": "FROM scratch\n"}, {}, [], []
    for number in range(rng.randint(2, 4)):
        stem = f"image{number}"
        folder = rng.choice([f"images/{stem}", f"images/{stem}", "."])
        dockerfile = rng.choice(["Dockerfile", "build/x.df"]) if folder != "." else f"{stem}.df"
        text, by_tag, by_context = _dockerfile(rng, number, made)
        files |= {f"{folder}/{dockerfile}": text, f"{folder}/a.txt": f"{seed} {folder}", f"{folder}/d/b.txt": folder}
        keys = {"inherits": '["common"]', "context": f'"{folder}"', "dockerfile": f'"{dockerfile}"'}
        contexts = {f"wired-{name}": f"target:{name}" for name in by_context} | {"files": "shared"}
        keys |= {"contexts": json.dumps(contexts), "labels": f'{{ text = "{rng.choice(TEXTS)}" }}'}
        if rng.random() < 0.4:
            keys["target"] = '"early"'
            by_tag = by_tag[:1]
        if number and rng.random() < 0.4:
            names = [f"{stem}-{kind}" for kind in "ab"]
            keys |= {"matrix": '{ kind = ["a", "b"] }', "name": f'"{stem}-${{kind}}"', "args": "{ OWN = kind }"}
            keys["tags"] = f'[tag("{stem}-${{kind}}")]'
        else:
            names = [stem]
            keys["args"] = rng.choice(["{}", f'{{ OWN = "{rng.choice(TEXTS)}" }}'])
            if number:
                keys["tags"] = f'["example.test/other-{stem}", tag("{stem}")]'
        blocks.append(_block(stem, **keys))
        edges = {f"example.test/{name}:{version}": f"target:{name}" for name in by_tag if name}
        wiring |= {name: {"contexts": edges} for name in names}
        made += names
        stems.append(stem)
    blocks.append(f'group "last" {{ targets = {json.dumps(stems[-1:])} }}')
    blocks.append(f'group "default" {{ targets = {json.dumps(["last", *rng.sample(stems, rng.randint(0, 2))])} }}')
    files |= {"docker-bake.hcl": "\n".join(blocks) + "\n", "wiring.json": json.dumps({"target": wiring})}
    files["shared/c.txt"] = str(seed)
    flags = rng.choice([[], [], [f"--set={made[0]}.args.OWN=set ${{here}}"], ["--set=image*.labels.more=1"]])
    return BakeSet(files, environment, flags, rng.choice([[], [], ["last"], [rng.choice(made), "last"]]))


def _block(label, **keys):
    return "".join([f'target "{label}" {{\n', *(f"  {key} = {value}\n" for key, value in keys.items()), "}"])


def _dockerfile(rng, number, earlier):
    """The text, the image that each of its two stages names by tag (or ""), and those that it names by a context."""
    by_tag, by_context = [], set()

    def base():
        name = rng.choice(earlier) if earlier and rng.random() < 0.85 else ""
        is_wired = rng.random() < 0.3
        by_tag.append("" if is_wired else name)
        if name and is_wired:
            by_context.add(name)
            return f"wired-{name}"
        return f"example.test/{name}:$VERSION" if name else rng.choice(["busybox", "alpine"])

    def steps():
        choices = [
            f"COPY {rng.choice(['a.txt', 'd', 'd/*.txt'])} /in{number}/",
            f"COPY --from=files c.txt /shared{number}",
            f"ARG OWN=default\nENV OWN{number}=$OWN",
            f'ARG TARGETARCH OWN\nRUN echo "$TARGETARCH $OWN" > /made{number}',
            f"ENV CHAIN=$CHAIN:{number}\nWORKDIR /w{number}",
            f"ONBUILD COPY a.txt /triggered{number}",
        ]
        return "".join(each + "\n" for each in rng.sample(choices, rng.randint(1, 3)))

    syntax = rng.choice(["", "", "# syntax=docker/dockerfile:1\n"])
    early = f"FROM {base()} AS early\n{steps()}"
    return (
        f"{syntax}ARG VERSION=none\n{early}FROM {base()}\nCOPY --from=early /etc /etc{number}\n{steps()}",
        by_tag,
        by_context,
    )
