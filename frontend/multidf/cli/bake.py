"""`multi-df bake`: prints a bake file for the images of an entry file, or for the named targets."""

import argparse
import json
import os
import sys

SUMMARY = "Print a bake file for the images of an entry file"
EXAMPLE = "multi-df bake images.Dockerfile > docker-bake.json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] ENTRY [TARGET ...]"
    add = parser.add_argument
    add("entry", metavar="ENTRY", help="the entry file")
    names = add(
        "names",
        nargs="+",
        default=[],
        metavar="TARGET",
        help="only these images or stages; - reads them from stdin, one to a line or as a JSON list",
    )
    # With nargs="*", argparse would settle for no names as soon as a flag follows ENTRY.
    names.required = False
    add("--stock", action="store_true", help="wire the images by target: contexts, to build without multi-df")
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE", help="fills in the tags, and is passed on")
    add("--context", default=".", metavar="DIR", help="the build context (default: .)")
    add("--platform", action="append", default=[], metavar="OS/ARCH", help="one or more, separated by commas")


def run(arguments: argparse.Namespace) -> int:
    from multidf import remarks
    from multidf.cli import bake_file, bake_linked, bake_stock, terminal
    from multidf.cli.inputs import Inputs
    from multidf.diagnostics.errors import BuildError, printable, shown_path
    from multidf.request.options import Options

    if os.path.isdir(arguments.entry):
        raise BuildError(
            f"{shown_path(arguments.entry)} is a folder: name the entry file, as `multi-df init` prints it"
        )
    if not os.path.isdir(arguments.context):
        raise BuildError(f"--context {shown_path(arguments.context)} is not a folder")
    opts = {"platform": ",".join(arguments.platform)}
    for name, equals, value in (setting.partition("=") for setting in arguments.build_arg):
        # As with docker, a bare name takes its value from the environment.
        if equals or name in os.environ:
            opts[f"build-arg:{name}"] = printable(value if equals else os.environ[name])
    compiler = Inputs(arguments.context).compiler([arguments.entry], Options(opts))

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
