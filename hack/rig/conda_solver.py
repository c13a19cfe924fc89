"""Solves for conda-forge's packages, prints their versions, and may install them.

`rig.conda` runs this as a process of its own, the only one that has py-rattler on its path.
"""

import argparse
import asyncio
import os

import rattler  # type: ignore[import-not-found]


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--install", metavar="PREFIX")
    parser.add_argument("packages", nargs="+")
    arguments = parser.parse_args()
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], arguments.packages, virtual_packages=machine)
    if arguments.install:
        await rattler.install(records, arguments.install, show_progress=False)
    for record in records:
        print(record.name.normalized, record.version, flush=True)


asyncio.run(main())
# A thread of py-rattler's may still ask for the interpreter's lock, which aborts an ordinary shutdown.
os._exit(0)
