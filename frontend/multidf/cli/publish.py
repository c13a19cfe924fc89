"""`multi-df publish`: brings a registry up to date with the files."""

import argparse
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from multidf.base.diagnostics.errors import shown_text
from multidf.base.diagnostics.places import Notice
from multidf.base.gocompat.text import table
from multidf.cli import flags, terminal
from multidf.tools.project import open_project
from multidf.tools.publish import passed

if TYPE_CHECKING:
    from multidf.tools.publish.plan import Step

SUMMARY = "Build and push the images that a registry does not have yet, and retag the others"
EXAMPLE = "multi-df publish docker-bake.hcl"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] SOURCE [IMAGE ...] [-- BAKE ARGUMENTS]"
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an entry, bake or compose file")
    flags.add_names(parser, "IMAGE", "only these images or groups, and what they use")
    add("--rebuild", action="append", default=[], metavar="NAME", help="build it without cache, and all its users")
    add("--dry-run", action="store_true", help="print the plan, and change nothing")
    add("--format", choices=("text", "json"), default="text", help="json is an object, by name")
    add("--label", action="append", default=[], metavar="NAME=VALUE", help="a label that stays out of the fingerprint")
    add("--annotation", action="append", default=[], metavar="NAME=VALUE", help="the same for an annotation")
    flags.add_to(parser)


def run(arguments: argparse.Namespace) -> int:
    # These import networkx, which `--help` should not wait for.
    from multidf.tools.publish.build import Extras
    from multidf.tools.publish.run import Order, publish

    try:
        passed.check(arguments.passed)
    except passed.Refused as refusal:
        raise flags.UsageError(refusal.message) from None
    for flag, settings in (("--label", arguments.label), ("--annotation", arguments.annotation)):
        for setting in settings:
            if not setting.partition("=")[0] or "=" not in setting:
                raise flags.UsageError(f"{flag} takes NAME=VALUE, not '{setting}'")
    project = open_project(flags.request_of(arguments, [arguments.source]))
    terminal.tell("warning", project.notices)
    labels = dict(setting.split("=", 1) for setting in arguments.label)
    extras = Extras(labels, arguments.annotation, arguments.passed)
    steps = publish(project, Order(arguments.names or None, arguments.rebuild, arguments.dry_run, extras), _say)
    terminal.write(_as_json(steps) if arguments.format == "json" else _as_table(steps))
    return 0


def _say(news: Notice | str) -> None:
    terminal.tell("warning" if isinstance(news, Notice) else "multi-df", [news])


def _as_json(steps: Mapping[str, "Step"]) -> str:
    document = {
        name: {
            "action": step.action.value,
            "fingerprint": step.fingerprint,
            "digest": step.digest,
            "tags": step.tags,
            "uses": step.uses,
            "level": step.level,
        }
        for name, step in steps.items()
    }
    return json.dumps(document, indent=2) + "\n"


def _as_table(steps: Mapping[str, "Step"]) -> str:
    rows = [
        [name, step.action.value, (step.fingerprint or "-")[:12], (step.digest or "-")[:19], ", ".join(step.tags)]
        for name, step in steps.items()
    ]
    return shown_text(table([["IMAGE", "ACTION", "FINGERPRINT", "DIGEST", "TAGS"], *rows], 2))
