"""`multi-df bake`: prints a bake file for the images of a source, or for the named targets."""

import argparse
import json
import os
import sys

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.files import decode
from multidf.cli import flags, terminal
from multidf.tools.project import open_project

SUMMARY = "Print a bake file for the images of an entry, bake or compose file"
EXAMPLE = "multi-df bake images.Dockerfile | docker buildx bake --file -"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] SOURCE [TARGET ...]"
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an entry, bake or compose file")
    flags.add_names(parser, "TARGET", "only these images or stages; - reads them from stdin, as lines or a JSON list")
    add("--stock", action="store_true", help="wire the images by target: contexts, to build without multi-df")
    add("--reuse", action="store_true", help="pull the images that are published, and build only the others")
    flags.add_to(parser)


def run(arguments: argparse.Namespace) -> int:
    # This imports networkx, which `--help` should not wait for.
    from multidf.tools.bakewriter.printing import bake_file

    if os.path.isdir(arguments.source):
        raise BuildError(
            f"{shown_path(arguments.source)} is a folder: name the entry file, as `multi-df init` prints it"
        )
    project = open_project(flags.request_of(arguments, [arguments.source]))
    said = project.compiler.opening_remarks(project.compiler.options.platforms_to_build[0])
    said.raise_first_error()
    terminal.tell("warning", [*project.notices, *said.notices()])
    names = [name for word in arguments.names for name in (_piped_names() if word == "-" else [word])]
    printed, notices = bake_file(
        project,
        names if arguments.names else None,
        terminal.progress,
        is_for_stock=arguments.stock,
        reuses=arguments.reuse,
    )
    terminal.tell("note", notices)
    if variables := ", ".join(project.definition.secret_variables):
        terminal.tell("note", [f"export {variables} for bake: it does not read .env for secrets"])
    terminal.write(printed.text())
    return 0


def _piped_names() -> list[str]:
    data = sys.stdin.buffer.read() if hasattr(sys.stdin, "buffer") else sys.stdin.read().encode() if sys.stdin else b""
    text = decode.to_text(decode.to_utf8(data)).strip()
    if not text:
        terminal.tell("note", ["standard input is empty, so nothing is built. Did the command before this one fail?"])
    if not text.startswith(("[", "{")):
        return [line.strip() for line in text.splitlines() if line.strip()]
    try:
        names = json.loads(text)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BuildError("standard input must hold one target to a line, or a JSON list of strings")
    return names
