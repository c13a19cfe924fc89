"""`multi-df init`: prints an entry file for a repository as it is. It changes no file."""

import argparse

SUMMARY = "Print an entry file that declares the images of a repository"
EXAMPLE = "multi-df init > images.Dockerfile"
_TAG_HELP = "tag every image, as in '${REGISTRY}/acme/{name}:${TAG}'; may repeat"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="the root of the repository (default: .)")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "-f",
        "--file",
        action="append",
        default=[],
        dest="files",
        metavar="FILE",
        help="a bake or compose file in DIR to read in place of the default ones; may repeat",
    )
    source.add_argument("--scan", action="store_true", help="declare each Dockerfile, whatever bake or compose say")
    add("--tag", action="append", default=[], metavar="TEMPLATE", help=_TAG_HELP)


def run(arguments: argparse.Namespace) -> int:
    from multidf.cli import terminal
    from multidf.tools.init.command import entry_file
    from multidf.tools.init.entry import Said

    said = Said([], [])
    try:
        text = entry_file(arguments.folder, said, arguments.files, arguments.scan, arguments.tag)
    finally:
        terminal.tell("guess", said.guesses)
        terminal.tell("warning", said.warnings)
    terminal.write(text)
    return 0
