"""`multi-df init`: prints an entry file for a repository as it is. It changes no file."""

import argparse
import os

SUMMARY = "Print an entry file that declares the images of a repository"
EXAMPLE = "multi-df init > images.Dockerfile"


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


def run(arguments: argparse.Namespace) -> int:
    from multidf.cli import terminal
    from multidf.diagnostics.errors import BuildError, shown_path
    from multidf.tools.init import entry as init_entry
    from multidf.tools.init import from_bake as init_bake
    from multidf.tools.init import from_tree as init_tree

    root = arguments.folder
    if not os.path.isdir(root):
        raise BuildError(f"{shown_path(root)} is not a folder")
    said = init_entry.Said([], [])
    lines = [] if arguments.scan else init_bake.lines(root, arguments.files, said)
    try:
        text = init_entry.text(lines or init_tree.lines(root, said), said)
        said.warnings.extend(init_entry.problems(root, text))
    finally:
        terminal.tell("guess", said.guesses)
        terminal.tell("warning", said.warnings)
    terminal.write(text)
    return 0
