"""What the scripts in hack/ ask of the rig."""

import argparse
import shlex
import sys
from collections.abc import Callable

from rig import conda, golang, tools
from rig.places import RigError, say
from rig.rig import Rig


def _up(arguments: argparse.Namespace) -> None:
    rig = Rig()
    rig.up(minimal=arguments.minimal)
    _export(rig.exports())


def _down(arguments: argparse.Namespace) -> None:
    if arguments.purge:
        Rig().remove()
    else:
        Rig().down()


def _newest(_: argparse.Namespace) -> None:
    _choose(golang.newest(tools.BUILDKIT), golang.newest(tools.BUILDX), conda.newest("docker-compose"))


def _oldest(_: argparse.Namespace) -> None:
    _choose(tools.PINNED_BUILDKIT, tools.OLDEST_BUILDX, tools.PINNED_COMPOSE)


def _choose(buildkit: str, buildx: str, compose: str) -> None:
    say(f"BuildKit {buildkit}, buildx {buildx}, compose {compose}")
    _export({"MULTIDF_RIG_BUILDKIT": buildkit, "MULTIDF_RIG_BUILDX": buildx, "MULTIDF_RIG_COMPOSE": compose})


def _export(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="rig")
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, summary: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary)
        command.set_defaults(run=run)
        return command

    up = add("up", "start the rig and print its exports", _up)
    up.add_argument("--minimal", action="store_true", help="only what buildctl needs to run our frontend")
    down = add("down", "stop the rig", _down)
    down.add_argument("--purge", action="store_true", help="delete its build cache and images too")
    add("newest", "print the exports that choose the newest BuildKit, buildx and compose", _newest)
    add("oldest", "print the exports that choose the oldest buildx", _oldest)
    add("python", "print the path of a Python for .venv", lambda _: print(tools.python_for_venv()))
    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except RigError as error:
        say(str(error))
        return 1
    return 0


sys.exit(main())
