"""What hack/fuzz runs."""

import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["multidf"]):
    from tests.support import fuzz_targets
from tests.support.generator import Generator


def main():
    name, corpus = sys.argv.pop(1), Path(sys.argv[1])
    for number in range(200):
        generator = Generator(random.Random(number))
        seeds = {"parser": generator.dockerfile(), "expander": f"\2{generator.value()}\0a/b"}
        seeds["image_lines"] = f"a -t a:{generator.word()} --build-arg A={generator.value()} a\nb -f Dockerfile ."
        (corpus / f"seed-{number}").write_text(seeds.get(name, f"**/{generator.word()}\n![a-c]*\0a/b.txt"))
    atheris.Setup(sys.argv, getattr(fuzz_targets, name))
    atheris.Fuzz()


main()
