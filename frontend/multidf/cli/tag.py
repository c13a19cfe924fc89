"""`multi-df tag`: sets the tags of the plans that `publish --no-tag` printed."""

import argparse
import sys

from multidf.cli import report, terminal
from multidf.tools import builder
from multidf.tools.publish import planfile

SUMMARY = "Set the tags to the digests of a plan, and join the plans of several platforms"
EXAMPLE = "multi-df tag plan.json"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plans", nargs="+", metavar="PLAN", help="what `publish --no-tag --format json` printed; - reads it from stdin")
    add("--force", action="store_true", help="also move a tag that has gone to another digest since the plan")
    add("--format", choices=report.FORMATS, default="text", help="json is an object, by name")
    add("--builder", default="", metavar="NAME", help="the builder whose config has the registries' certificates")


def run(arguments: argparse.Namespace) -> int:
    # These import networkx and urllib3, which `--help` should not wait for.
    from multidf.tools.publish.store import Store
    from multidf.tools.publish.tagging import tag
    from multidf.tools.registry.client import Registry
    from multidf.tools.registry.destinations import Destinations

    plans = [planfile.read(path, sys.stdin.buffer.read() if path == "-" else None) for path in arguments.plans]
    with terminal.ending_on_signals(), Registry(builder.find(arguments.builder), terminal.progress) as registry:
        registry.hosts.insecure.update(host for plan in plans for image in plan.values() for host in image.insecure)
        done = tag(Store(Destinations(registry)), plans, force=arguments.force)
    terminal.write(report.text(arguments.format, done))
    return 0
