"""`multi-df affected`: which targets and images a change can alter."""

import argparse

SUMMARY = "List the targets and images that a change can affect"
EXAMPLE = "multi-df affected images.Dockerfile --since origin/main"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes and images")
    add("--since", metavar="REF", help="the git commit to compare with (default: read changed paths from stdin)")
    add("--format", choices=("text", "json"), default="text")
    add("--why", action="store_true", help="give the chain from each target to a change")
    add("--target", metavar="STAGE", help="only this target")
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE")
    add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="a name that a context replaces")
    add("--platform", metavar="OS/ARCH", help="the platforms to consider (default: the common ones)")
    add("--context", default=".", metavar="DIR", help="the build context (default: .)")


def run(arguments: argparse.Namespace) -> int:
    raise NotImplementedError
