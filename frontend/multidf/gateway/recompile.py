"""The step of a nested build that writes its definition to a file, from mounted Dockerfiles and recorded facts."""

import gc
import os
import sys
from pathlib import Path

from multidf.base.llb.definition import DefinitionWriter
from multidf.base.llb.ops import BuildOp, Output
from multidf.compiler.replies import products
from multidf.gateway import job, steps


def _compile(packed: bytes) -> Output | None:
    compiler, product = job.unpack(packed)
    platforms = compiler.options.platforms_to_build
    is_scan, number = divmod(product, len(platforms))
    # Platforms affect one another only where they pool their transfers.
    if not compiler.options.share and not compiler.program.images:
        platforms, number = [platforms[number]], 0
    builds, remarks = products.build(compiler, platforms)
    remarks.raise_first_error()
    return builds[number].sbom if is_scan else builds[number].root


def main() -> None:
    gc.disable()
    try:
        root = _compile(Path(steps.JOB).read_bytes())
        with Path(steps.OUT, BuildOp.DEFINITION_FILE).open("wb") as file:
            if root:
                DefinitionWriter(file.write, lean=True).finish(root)
    except Exception as error:
        from multidf.compiler.replies.failure import describe

        print(describe(error), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
