"""Reads many small files in one call: a step on the frontend's own image joins them into one.

Each call to read a file costs both sides more than parsing it does. The step is cached while no file changes.
"""

import os
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import MIB
from multidf.base.llb import imported
from multidf.base.llb.execs import Mount
from multidf.compiler.request.options import Options
from multidf.gateway import steps
from multidf.gateway.bridge import Bridge
from multidf.gateway.tree import Tree

# Beyond this, a further copy in the daemon's cache costs more than the calls.
_MOST_BYTES = 32 * MIB
_FILES = "/files"
_PACK = "pack"


def read_all(bridge: Bridge, options: Options, tree: Tree, files: Sequence[tuple[str, int]]) -> Iterator[bytes]:
    """What `Tree.read_all` gives for these paths and sizes."""
    bounds = list(accumulate((size for _, size in files), initial=0))
    if bounds[-1] > _MOST_BYTES:
        return tree.read_all(files)
    job = zlib.compress(b"\0".join(os.fsencode(path) for path, _ in files))
    mounts = [Mount(_FILES, tree.root, read_only=True)]
    try:
        image = imported.load(steps.own_image(options))
        pack = Tree(bridge, steps.python_step(image, __name__, job, mounts, "pack Dockerfiles")).read(_PACK)
    except BuildError:
        # Speed must not decide whether a build works, as it would on a daemon that cannot run the step.
        return tree.read_all(files)
    return (pack[start:end] for start, end in pairwise(bounds))


def main() -> None:
    paths = zlib.decompress(Path(steps.JOB).read_bytes()).split(b"\0")
    with Path(steps.OUT, _PACK).open("wb") as pack:
        pack.writelines(Path(_FILES, os.fsdecode(path)).read_bytes() for path in paths)


if __name__ == "__main__":
    main()
