"""The command line. Exit codes: 0 for success, 1 for an error or a finding, 2 for wrong usage."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from multidf import __version__
from multidf.cli import build, offline, terminal
from multidf.diagnostics.errors import BuildError
from multidf.replies.failure import describe
from multidf.views.table import BY_COMMAND

_BUILD_HELP = """\
Runs buildctl with the multi-df frontend. It takes every argument of `buildctl build`, and
buildctl's own, such as --addr. Unlike buildctl, it lets --local dockerfiles= repeat and name files:

  multi-df build --local context=. --opt target=final \\
      --local dockerfiles=my/first.Dockerfile --local dockerfiles=second.Dockerfile \\
      --output type=local,dest=out

Without --opt source=IMAGE, the frontend image is built from this installation once, and kept
in your cache folder. MULTIDF_PYTHON_IMAGE names another base image for it."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="multi-df", description="Many Dockerfiles, one build.")
    parser.add_argument("--version", action="version", version=f"multi-df {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser(
        "build",
        help="build with buildctl",
        usage="multi-df build [BUILDCTL ARGUMENTS]",
        description=_BUILD_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for name, view in BY_COMMAND.items():
        command = commands.add_parser(name, help=view.summary.lower(), description=f"{view.summary}. Needs no daemon.")
        add = command.add_argument
        add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes")
        add("--target", metavar="STAGE", help="only what this stage needs")
        add("--build-arg", action="append", default=[], metavar="NAME=VALUE")
        add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="a name that a context replaces")
        add("--platform", metavar="OS/ARCH")
        add("--context", default=".", metavar="DIR", help="the build context, for its .dockerignore (default: .)")
        if view.formats:
            add("--format", choices=view.formats, default=view.formats[0])
    return parser


def _run(words: list[str]) -> int:
    parser = _parser()
    command = next((word for word in words if word == "build" or word in BY_COMMAND), None)
    if command == "build" and len(words) > 1 and not {"-h", "--help", "--version"}.intersection(words):
        words.remove("build")
        try:
            return build.run(words)
        except build.UsageError as error:
            parser.error(str(error))
    arguments = parser.parse_args(words)
    if arguments.command == "build":
        parser.error("build needs buildctl's arguments; see multi-df build --help")
    # Parsed files live until the command ends, and collecting among them takes a third of the time.
    gc.set_threshold(1_000_000)
    return offline.run(BY_COMMAND[arguments.command], arguments)


def main(words: Sequence[str] | None = None) -> int:
    try:
        return _run(list(sys.argv[1:] if words is None else words))
    except BuildError as error:
        terminal.show_error(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception as error:
        print(f"error: {describe(error)}", file=sys.stderr)
    return 1
