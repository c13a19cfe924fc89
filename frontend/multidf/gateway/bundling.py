"""Writes the bundle, when the image is built: `python -m multidf.gateway.bundling OUTPUT FOLDER=PLACE...`.

Each FOLDER holds modules, and will be at PLACE in the image. Nothing is imported from them, since they may be for
another architecture.
"""

import __future__

import marshal
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType

from multidf.gateway.bundle import INDEX_SIZE_BYTES, Index

_PACKAGES = ("multidf", "hpack", "google/protobuf", "collections", "json", "re")
_MODULES = "__future__ bisect contextlib copyreg enum fnmatch functools hashlib keyword operator reprlib struct typing"


def _sources(folder: Path) -> Iterator[Path]:
    for package in _PACKAGES:
        yield from sorted((folder / package).rglob("*.py"))
    yield from filter(Path.exists, (folder / f"{name}.py" for name in _MODULES.split()))


def _compiled(name: str, text: bytes, path: Path) -> CodeType:
    """Our annotations are only for the type checker, and the libraries' long docstrings only for their readers."""
    if name.startswith("multidf"):
        code: CodeType = compile(text, path, "exec", __future__.annotations.compiler_flag)
        return code
    return compile(text, path, "exec", optimize=2)


def write(output: Path, places: Mapping[Path, Path]) -> None:
    index: Index = {}
    codes = bytearray()
    for folder, place in places.items():
        for source in _sources(folder):
            relative = source.relative_to(folder)
            name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
            code = marshal.dumps(_compiled(name, source.read_bytes(), place / relative))
            index[name] = (str(place / relative), len(codes), len(code))
            codes += code
    packed_index = marshal.dumps(index)
    output.write_bytes(len(packed_index).to_bytes(INDEX_SIZE_BYTES) + packed_index + codes)


if __name__ == "__main__":
    pairs = (argument.split("=") for argument in sys.argv[2:])
    write(Path(sys.argv[1]), {Path(folder): Path(place) for folder, place in pairs})
