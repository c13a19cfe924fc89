"""Sets of images that find each other by tag, with an entry file for us and, written apart from it, a bake file for stock."""

import random
import shlex
from typing import NamedTuple

# A link's target is relative, absolute, or climbs out of the image's folder. All three stay inside it.
LINKS = {"near": "d", "rooted": "/d/b.txt", "above": "../../../a.txt"}
SOURCES = ["a.txt", "d", "d/b.txt", "*.txt", "d/*", ".", "../a.txt", "near/b.txt", "near", "rooted", "above"]
IGNORES = [
    "",
    "d/c.log",
    "**/*.log",
    "**.log\n!d/c.log",
    "*\n!a.txt\n!d\n!near\n!rooted\n!above",
    "d/*\n!d/*.txt\n/e.log",
]


class ImageSet(NamedTuple):
    files: dict
    links: dict
    # Targets as stock's bake takes them.
    wired: dict
    build_args: dict


def generate(seed):
    rng = random.Random(seed)
    files, links, wired, lines = {".dockerignore": rng.choice(["", "images", "**/*.log"])}, {}, {}, []
    given = rng.choice([{}, {"SHARED": "from the client"}, {"OWN": "from the client", "VERSION": "v2"}])
    version = given.get("VERSION", "v1")
    for number in range(rng.randint(2, 4)):
        name = f"image{number}"
        folder = rng.choice([f"images/{name}", f"images/{name}", f"images/image0/{name}", "."])
        prefix = "" if folder == "." else f"{folder}/"
        files |= {prefix + path: f"{seed} {prefix}{path}" for path in ("a.txt", "d/b.txt", "d/c.log", "e.log")}
        links |= {prefix + path: target for path, target in LINKS.items()}
        dockerfile = rng.choice([f"{prefix}Dockerfile", f"files/{name}.df"]) if prefix else f"files/{name}.df"
        if prefix and rng.random() < 0.6:
            files[f"{prefix}.dockerignore"] = rng.choice(IGNORES)
        if rng.random() < 0.25:
            files[f"{dockerfile}.dockerignore"] = rng.choice(IGNORES)
        sources = list(SOURCES)
        if prefix:
            # With two paths through one link, stock's build of a subfolder fails and ours does not. That has its own test.
            sources.remove(rng.choice(["near", "near/b.txt"]))
        files[dockerfile], used = _dockerfile(rng, number, sources)
        own = {"OWN": f"it's {name} $1"} if rng.random() < 0.5 else {}
        labels = {"made": f"by {name}"} if rng.random() < 0.3 else {}
        words = [f"--build-arg {shlex.quote(f'{key}={value}')}" for key, value in own.items()]
        words += [f"--label={shlex.quote(f'{key}={value}')}" for key, value in labels.items()]
        lines.append(f"# image={name} -t example.test/{name}:${{VERSION}} {' '.join(words)} -f {dockerfile} {folder}\n")
        wired[name] = {
            "context": folder,
            "dockerfile": "../" * prefix.count("/") + dockerfile,
            "args": given | own,
            "labels": labels,
            "contexts": {f"example.test/image{each}:{version}": f"target:image{each}" for each in used},
        }
    files["images.Dockerfile"] = "".join(lines) + "ARG VERSION=v1\n"
    return ImageSet(files, links, wired, given)


def _dockerfile(rng, number, sources):
    used = set()

    def other():
        if not number or rng.random() < 0.2:
            return rng.choice(["busybox", "alpine"])
        used.add(each := rng.randrange(number))
        return f"example.test/image{each}:$VERSION"

    def steps():
        choices = [
            *(f"COPY {rng.choice(sources)} /in{number}/{n}/" for n in range(3)),
            "ARG OWN=default SHARED\nLABEL seen=$OWN/$SHARED",
            f"ENV CHAIN=$CHAIN:{number}\nWORKDIR /w{number}",
            f"RUN --mount=source=d,target=/m ls /m > /listed{number}",
            f"ONBUILD COPY a.txt /triggered{number}",
            "ONBUILD ARG OWN\nONBUILD ENV TRIGGERED=$OWN",
            f"EXPOSE {8000 + number}\nCMD serve",
        ]
        return "".join(each + "\n" for each in rng.sample(choices, rng.randint(1, 4)))

    text = f"ARG VERSION=v1\nARG SHARED=private{number}\n"
    if rng.random() < 0.5:
        return (
            f"{text}FROM {other()} AS build\n{steps()}FROM {other()}\nCOPY --from=build /etc /etc{number}\n{steps()}",
            used,
        )
    return f"{text}FROM {other()}\n{steps()}", used
