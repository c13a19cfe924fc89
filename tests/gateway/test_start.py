"""The frontend's first moments."""

import subprocess
import sys

from multidf.base.llb import graph, imported
from multidf.compiler.request.options import Options
from multidf.gateway import preface, steps

# The import of the libraries never ends here, as on a machine that is busy for ever.
STALLED = """
import runpy, sys, time
class Stall:
    def find_spec(self, name, path, target=None):
        if name == "hpack" or name.startswith("google"):
            time.sleep(600)
sys.meta_path.insert(0, Stall())
runpy.run_module("multidf.gateway")
"""


def test_the_preface_is_sent_before_the_slow_imports():
    with subprocess.Popen([sys.executable, "-c", STALLED], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as frontend:
        try:
            assert frontend.stdout.read(len(preface.PREFACE) + 9) == preface.PREFACE + b"\0\0\0\4\0\0\0\0\0"
        finally:
            frontend.kill()


def test_without_its_definition_the_own_image_is_found_by_name():
    root = imported.load(steps.own_image(Options({"source": "myorg/multi-df"})))
    assert graph.source_of(root.op).identifier == "docker-image://docker.io/myorg/multi-df:latest"
