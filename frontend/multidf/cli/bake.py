"""`multi-df bake`: prints a bake file for the images of an entry file, or for the named targets."""

import argparse
import json
import os
import sys

from multidf.cli import flags

SUMMARY = "Print a bake file for the images of an entry file"
EXAMPLE = "multi-df bake images.Dockerfile > docker-bake.json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] ENTRY [TARGET ...]"
    add = parser.add_argument
    add("entry", metavar="ENTRY", help="the entry file")
    flags.add_names(parser, "TARGET", "only these images or stages; - reads them from stdin")
    flags.add_to(parser)
    add("--stock", action="store_true", help="wire the images by target: contexts, to build without multi-df")


def run(arguments: argparse.Namespace) -> int:
    from multidf.cli import terminal
    from multidf.compiler import remarks
    from multidf.diagnostics.errors import BuildError, shown_path
    from multidf.tools.bake import document as bake_file
    from multidf.tools.bake import linked as bake_linked
    from multidf.tools.bake import stock as bake_stock
    from multidf.tools.project import open_project

    if os.path.isdir(arguments.entry):
        raise BuildError(
            f"{shown_path(arguments.entry)} is a folder: name the entry file, as `multi-df init` prints it"
        )
    compiler = open_project(flags.request_of(arguments, [arguments.entry])).compiler
    said = remarks.Remarks()
    said.add(remarks.of_files(compiler.program, compiler.options))
    said.add(compiler.images(compiler.options.platforms_to_build[0]).remarks)
    said.raise_first_error()
    terminal.tell("warning", said.notices())

    request = bake_file.Request(compiler, arguments.entry, arguments.context)
    wanted = bake_file.wanted(compiler, _names(arguments.names) if arguments.names else None)
    targets, group = (bake_stock if arguments.stock else bake_linked).targets(request, wanted)
    terminal.write(bake_file.text(targets, group))
    return 0


def _names(typed: list[str]) -> list[str]:
    return [name for word in typed for name in (_piped_names() if word == "-" else [word])]


def _piped_names() -> list[str]:
    from multidf.diagnostics.errors import BuildError

    text = sys.stdin.read().strip() if sys.stdin else ""
    if not text.startswith(("[", "{")):
        return [line.strip() for line in text.splitlines() if line.strip()]
    try:
        names = json.loads(text)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BuildError("standard input must hold one target to a line, or a JSON list of strings")
    return names
