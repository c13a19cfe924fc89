"""`multi-df hash`: a fingerprint for each image."""

import argparse
import json
from collections.abc import Iterator, Sequence

from multidf.base.diagnostics.errors import shown_text
from multidf.base.diagnostics.redact import redact
from multidf.cli import flags, terminal
from multidf.compiler.compile import Purpose
from multidf.tools import builder, hashing
from multidf.tools.graph import ImageGraph
from multidf.tools.hashing import Hashed
from multidf.tools.project import open_project
from multidf.tools.pulls import Pulls
from multidf.tools.registry.client import Registry

SUMMARY = "Print a fingerprint of each image, which changes when the image would"
EXAMPLE = "multi-df hash images.Dockerfile"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] SOURCE [IMAGE ...]"
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an entry, bake or compose file")
    flags.add_names(parser, "IMAGE", "only these images or groups")
    add("--format", choices=("text", "json"), default="text", help="json is an object, by name")
    add("--offline", action="store_true", help="look nothing up: a pulled image counts by its reference")
    add("--explain", action="store_true", help="print what went in, one input to a line")
    flags.add_to(parser)


def run(arguments: argparse.Namespace) -> int:
    request = flags.request_of(arguments, [arguments.source])
    project = open_project(request)
    terminal.tell("warning", project.notices)
    pulls = None if arguments.offline else Pulls(Registry(builder.find(), terminal.progress), project.frontend)
    graph = ImageGraph(project.with_pulls(pulls.supply) if pulls else project, Purpose.FINGERPRINT)
    asked = list(
        map(project.image_name, project.members(arguments.names) if arguments.names else project.default_members())
    )
    hashed = hashing.hash_images(graph, asked, pulls)
    terminal.tell("warning", hashed.notices)
    names = [name for name in dict.fromkeys(asked if arguments.names else hashed.images) if name in hashed.images]
    values = {name: hashed.images[name].fingerprint for name in names}
    explanation = _explained(hashed, names) if arguments.explain else ()
    if arguments.format == "json":
        terminal.write(json.dumps(values, indent=2) + "\n")
        # Standard output stays one JSON document.
        terminal.tell("explain", explanation)
    else:
        terminal.write("".join(f"{name} {value}\n" for name, value in values.items()))
        terminal.write(shown_text("".join(f"{redact(line)}\n" for line in explanation)))
    return 0


def _explained(hashed: Hashed, names: Sequence[str]) -> Iterator[str]:
    """It covers the images that these use too, since a difference may lie there."""
    for name in dict.fromkeys([*names, *hashed.images]):
        for platform, each in hashed.images[name].by_platform.items():
            yield from (f"{name} {platform} {line}" for line in each.explain())
