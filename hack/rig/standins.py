"""Images that stand in for public ones, since the rig can pull nothing.

Each holds this machine's binaries under every platform label, so multi-platform builds run without emulation.
"""

import io
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path

from rig import registry, tools
from rig.places import run

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_STOCK_CAPS = ",".join(
    f"moby.buildkit.frontend.{cap}" for cap in ("inputs", "subrequests", "contexts", "gitquerystring", "contexts.zstd")
)
_UNUSED_IN_PYTHON = re.compile(r"__pycache__|/(test|idlelib|tkinter|config-[^/]*)(/|$)")
_C_LIBRARY = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")


class Layer:
    """A tar archive whose bytes depend on nothing but what is added."""

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self._buffer = io.BytesIO()
        self._archive = tarfile.TarFile(fileobj=self._buffer, mode="w")
        self._folders = {""}
        for name, content in (files or {}).items():
            self.file(name, content)

    def _add(self, name: str, kind: bytes, mode: int, content: bytes = b"", target: str = "") -> None:
        self.folder(name.rpartition("/")[0])
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode, entry.size, entry.linkname = kind, mode, len(content), target
        entry.mtime = 1_700_000_000
        self._archive.addfile(entry, io.BytesIO(content))

    def folder(self, name: str, mode: int = 0o755) -> None:
        if name not in self._folders:
            self._folders.add(name)
            self._add(name, tarfile.DIRTYPE, mode)

    def file(self, name: str, content: bytes) -> None:
        self._add(name, tarfile.REGTYPE, 0o755, content)

    def link(self, name: str, target: str) -> None:
        self._add(name, tarfile.SYMTYPE, 0o777, target=target)

    def finish(self) -> bytes:
        self._archive.close()
        return self._buffer.getvalue()


def shell_layer(name: str) -> bytes:
    layer = Layer(
        {
            "bin/busybox": tools.busybox().read_bytes(),
            "etc/os-release": f"ID={name}\n".encode(),
            "etc/passwd": b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
            "etc/group": b"root:x:0:\nnogroup:x:65534:\nnobody:x:65534:\n",
        }
    )
    for applet in sorted(set(run(tools.busybox(), "--list").split()) - {"busybox"}):
        layer.link(f"bin/{applet}", "busybox")
    layer.link("usr/bin/env", "/bin/busybox")
    for folder in ("root", "home", "var"):
        layer.folder(folder)
    layer.folder("tmp", 0o1777)
    return layer.finish()


def _python_layer() -> bytes:
    """CPython under /usr/local with pip and, like the official slim image, no byte-code."""
    prefix, python = tools.python_prefix(), f"python{tools.PYTHON_VERSION}"
    layer = Layer({f"usr/local/bin/{python}": (prefix / "bin" / python).read_bytes()})
    layer.link("usr/local/bin/python3", python)
    layer.link("usr/local/bin/python", "python3")
    layer.file("usr/local/bin/pip", b'#!/bin/sh\nexec python -m pip "$@"\n')
    for path in sorted((prefix / "lib" / python).rglob("*")):
        inside = str(path.relative_to(prefix))
        if path.is_file() and not _UNUSED_IN_PYTHON.search(inside):
            layer.file(f"usr/local/{inside}", path.read_bytes())
    modules = [path for path in (prefix / "lib" / python / "lib-dynload").glob("*.so") if "tkinter" not in path.name]
    listing = run("ldd", prefix / "bin" / python, prefix / "lib/libstdc++.so.6", *modules)
    needed = {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)} | {prefix / "lib/libstdc++.so.6"}
    system = next(path.parent for path in needed if path.name == "libc.so.6")
    needed |= {system / name for name in _C_LIBRARY}
    # The loader searches the C library's folder without being told to.
    placed = {system / path.name if path.is_relative_to(prefix) else path: path for path in needed}
    for inside_path, path in sorted(placed.items()):
        layer.file(str(inside_path).lstrip("/"), path.read_bytes())
    return layer.finish()


def stock_frontends(release: str) -> dict[str, Path]:
    """The program behind each tag of docker/dockerfile."""
    oracle = tools.oracle_for(release)
    return {
        "1": tools.stock_frontend(oracle),
        "1-labs": tools.stock_frontend(oracle, labs=True),
    }


def push_bases() -> None:
    for name, command in (("busybox", "sh"), ("alpine", "/bin/sh"), ("ubuntu", "/bin/sh")):
        registry.push(f"library/{name}:latest", [shell_layer(name)], {"Env": [PATH], "Cmd": [command]})
    registry.push(
        f"library/python:{tools.PYTHON_VERSION}-slim",
        [shell_layer("debian"), _python_layer()],
        {"Env": [PATH], "Cmd": ["python3"]},
    )


def push_frontends(frontends: Mapping[str, Path]) -> None:
    for tag, program in frontends.items():
        labels = {"moby.buildkit.frontend.network.none": "true", "moby.buildkit.frontend.caps": _STOCK_CAPS}
        config = {"Entrypoint": ["/bin/dockerfile-frontend"], "Labels": labels}
        layer = Layer({"bin/dockerfile-frontend": program.read_bytes()})
        registry.push(f"docker/dockerfile:{tag}", [layer.finish()], config)
