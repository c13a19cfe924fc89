"""Compiles files from literal facts, with no daemon."""

import json

from multidf.diagnostics.errors import BuildError
from multidf.link.facts import Facts, IgnoreNeed, ImageFact, ImageNeed, Missing
from multidf.link.program import File, Program
from multidf.llb.definition import marshal
from multidf.lower.compiler import Compiler
from multidf.oci.platform import Platform
from multidf.request.options import Options
from multidf.syntax.parser import parse
from tests.support.compare import as_converted, readable

AMD64 = Platform("linux", "amd64")
SHELL = json.dumps({"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": ["sha256:" + "1" * 64]}})


def program(files):
    """A ` ; ` stands for a line break. A name that ends in .dockerignore is the ignore file of another."""
    data = {
        name: text if isinstance(text, bytes) else text.replace(" ; ", "\n").encode() for name, text in files.items()
    }
    chosen = [
        File(parse(name, data[name]), data.get(f"{name}.dockerignore")) for name in data if not name.endswith("ignore")
    ]
    return Program(None, [], chosen)


def shell_image(need):
    if need.reference.split("/")[-1].partition(":")[0] not in ("alpine", "busybox", "ubuntu"):
        return BuildError("not found")
    return ImageFact(f"docker-image://{need.reference}", "sha256:" + "2" * 64, SHELL.encode())


class Compiled:
    def __init__(self, files, target="", *, opts=None, images=shell_image, rules=(), caps=None, **args):
        opts = {"target": target, **(opts or {}), **{f"build-arg:{name}": value for name, value in args.items()}}
        self.options, self.facts = Options(opts, "session", AMD64), Facts(caps=caps)
        self._images, self._rules = images, rules
        self.compiler = Compiler(program(files), self.options, self.facts, next(iter(self.options.platforms), None))

    def settle(self, step):
        while True:
            try:
                return step()
            except Missing as missing:
                for need in missing.needs:
                    if isinstance(need, ImageNeed):
                        self.facts.images[need] = self._images(need)
                    elif isinstance(need, IgnoreNeed):
                        self.facts.ignore_rules[need] = self._rules
                    else:
                        self.facts.times[need] = None

    @property
    def build(self):
        return self.settle(lambda: self.compiler.build)

    @property
    def env(self):
        return dict(entry.split("=", 1) for entry in self.build.image.env)

    def ops(self, **how):
        return readable(as_converted(marshal(self.build.root).SerializeToString()), **({"lines": False} | how))

    def sources(self):
        return [each["op"]["source"] for each in self.ops() if "source" in each["op"]]

    def images(self):
        names = (each["identifier"] for each in self.sources() if each["identifier"].startswith("docker-image"))
        return sorted(name.partition("@")[0].rpartition("/")[2].removesuffix(":latest") for name in names)
