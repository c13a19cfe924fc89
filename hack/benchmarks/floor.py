"""The floor of a benchmark: our image, with a frontend in it that only returns a finished definition."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measure import Bench, Run, write
from rig import registry
from rig.places import REPO, run
from rig.rig import IMAGE

_COMPILE = """
import os, sys
from multidf.base.diagnostics import limits
from multidf.compiler.replies import products
from multidf.tools.local import LocalFiles
from multidf.gateway.routes import fitted
from multidf.compiler.request.options import Options
os.chdir(sys.argv[1])
builds, remarks = products.build(LocalFiles({"context": "."}).compiler(["Dockerfile"], Options({})), [None])
remarks.raise_first_error()
open(sys.argv[2], "wb").write(fitted([builds[0].root], 0, limits.MESSAGE_BYTES)[0])
"""
_FRONTEND = """
import os
from multidf.base.pb import gateway_pb2 as wire
from multidf.gateway import transport
from multidf.gateway.bridge import Bridge
bridge, definition = Bridge(transport.over_standard_streams()), open("/definition", "rb").read()
result = wire.Result(ref=wire.Ref(id=bridge.solve(definition).result().ref)) if definition else wire.Result()
bridge.finish(wire.ReturnRequest(result=result)).result()
os._exit(0)
"""
_ENTRYPOINT = ["/usr/local/bin/python3", "-S", "-P", "/frontend.py"]


def floor_image(bench: Bench, name: str, folder: Path | None) -> str:
    """The name of a frontend that builds what the Dockerfile in `folder` compiles to. Without one, nothing."""
    recipe = f"FROM {IMAGE}\nCOPY definition frontend.py /\nENTRYPOINT {json.dumps(_ENTRYPOINT)}\n"
    image = write(bench.folder / f"floor-{name}", {"Dockerfile": recipe, "frontend.py": _FRONTEND, "definition": b""})
    if folder:
        run(REPO / ".venv/bin/python", "-c", _COMPILE, folder, image / "definition")
    source = f"{registry.HOST}/bench/floor-{name}"
    locals_ = [f"--local=context={image}", f"--local=dockerfile={image}"]
    push = f"--output=type=image,name={source},push=true"
    bench.run(["buildctl", "build", "--frontend=dockerfile.v0", *locals_, push])
    return source


def floor(bench: Bench, name: str, folder: Path | None) -> Callable[[], Run]:
    source = floor_image(bench, name, folder)
    command = ["buildctl", "build", "--frontend=gateway.v0", f"--opt=source={source}", "--progress=plain"]
    return partial(bench.run, [*command, f"--local=context={write(bench.folder / 'context', {})}"])
