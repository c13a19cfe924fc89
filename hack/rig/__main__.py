"""What `hack/up` and `hack/down` run."""

import argparse
import shlex
import sys

from rig.places import RigError, say
from rig.rig import Rig


def main() -> int:
    parser = argparse.ArgumentParser(prog="rig")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("up", help="start the rig and print its exports")
    down = commands.add_parser("down", help="stop the rig")
    down.add_argument("--purge", action="store_true", help="delete its build cache and images too")
    arguments = parser.parse_args()
    rig = Rig()
    try:
        if arguments.command == "up":
            rig.up()
            for name, value in rig.exports().items():
                print(f"export {name}={shlex.quote(value)}")
        elif arguments.purge:
            rig.remove()
        else:
            rig.down()
    except RigError as error:
        say(str(error))
        return 1
    return 0


sys.exit(main())
