"""`multi-df publish`: `docker buildx bake --push`, less the needless work."""

import argparse
import re

from multidf.base.diagnostics.places import Notice
from multidf.base.oci import platform
from multidf.cli import flags, report, sources, terminal
from multidf.cli.flags import UsageError

SUMMARY = "Build and push the images that a registry does not have yet, and retag the others"
EXAMPLE = "multi-df publish docker-bake.hcl"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def configure(parser: argparse.ArgumentParser) -> None:
    sources.add_to(parser, "only these images, groups or globs, and what they use", " [-- BAKE ARGUMENTS]")
    add = parser.add_argument
    add("--rebuild", action="append", default=[], metavar="NAME", help="build it without cache, and all its users")
    add("--max-age", metavar="AGE", help="rebuild what was last built without cache longer ago, as in 7d or 12h")
    add("--cache", action="store_true", help="keep a layer cache for each image in its repository")
    add("--verify", action="store_true", help="check that the layers of a published image are there too")
    add("--dry-run", action="store_true", help="print the plan, and change nothing")
    add("--no-tag", action="store_true", help="build and push, and leave the tags to `multi-df tag`")
    add("--only-platform", action="append", default=[], metavar="OS/ARCH", help="with --no-tag: build only these")
    add("--reuse-from", action="append", default=[], metavar="TO=FROM", help="copy what is published under FROM")
    add("--no-build", action="store_true", help="fail, with nothing changed, if an image would be built")
    add("--format", choices=report.FORMATS, default="text", help="json is the plan: an object, by name")
    sources.add_bake_flags(
        parser, ("--allow", "--progress", "--metadata-file", "--jobs"), ("--push", "--load", "--pull")
    )
    add("--no-cache", action="store_true", help="build all that is selected without cache")


def run(arguments: argparse.Namespace) -> int:
    # These import networkx and urllib3, which `--help` should not wait for.
    from multidf.tools.publish.run import MaxAge, Order, publish
    from multidf.tools.publish.selection import Wish
    from multidf.tools.sources.world import World

    bake, stamps = sources.bake_arguments(arguments), sources.stamps(arguments)
    only = {platform.parse(each).normalized() for each in flags.platforms(arguments.only_platform, "--only-platform")}
    if only and not (arguments.no_tag or arguments.dry_run):
        raise UsageError("--only-platform needs --no-tag: `multi-df tag` joins the platforms")
    max_age = None if arguments.max_age is None else MaxAge(_seconds(arguments.max_age), arguments.max_age)
    reuse = list(flags.pairs(arguments.reuse_from, "--reuse-from", "TO=FROM").items())
    with terminal.ending_on_signals(), sources.opened(arguments, bake) as project:
        order = Order(
            Wish(project.request.names or None, arguments.rebuild, stamps, bake.counted, only),
            bake,
            is_dry_run=arguments.dry_run,
            moves_tags=not arguments.no_tag,
            may_build=not arguments.no_build,
            is_uncached=arguments.no_cache,
            keeps_cache=arguments.cache,
            verifies=arguments.verify,
            max_age=max_age,
            reuse=reuse,
        )
        with World(project, bake.builder, terminal.progress) as world:
            outcome = publish(world, order, _say)
    terminal.write(report.text(arguments.format, outcome.images, outcome.jobs))
    return 0


def _seconds(age: str) -> int:
    match = re.fullmatch(r"([0-9]{1,12})([smhd])", age)
    if not match:
        raise UsageError(f"--max-age takes a whole number and s, m, h or d, as in 7d, not '{age}'")
    return int(match[1]) * _SECONDS[match[2]]


def _say(news: Notice | str) -> None:
    terminal.tell("warning" if isinstance(news, Notice) else "multi-df", [news])
