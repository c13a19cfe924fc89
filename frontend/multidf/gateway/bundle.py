"""The bundle: one file in the image with the byte-code of the modules that a build imports.

Finding and opening two hundred files in a new container takes longer than running them. The bundle is only a
shortcut: a module that it lacks is imported in the usual way. `bundling.py` writes it.

The file holds the size of its index, the index, and each module's code. The last two are in `marshal` format.
"""

import marshal
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

PATH = os.path.join(os.path.dirname(__file__), "modules.bundle")
INDEX_SIZE_BYTES = 4
# For each module's name: the path of its source, and the start and size of its code, counted from the index's end.
Index = dict[str, tuple[str, int, int]]


class _Importer:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDONLY)
        index_size = int.from_bytes(os.read(self._file, INDEX_SIZE_BYTES))
        self._index: Index = marshal.loads(os.read(self._file, index_size))
        self._code_start = INDEX_SIZE_BYTES + index_size

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._index:
            return None
        source = self._index[name][0]
        # The import system asks a loader only for the two methods below. Its base class is slow to import.
        spec = ModuleSpec(name, self, origin=source)  # type: ignore[arg-type]
        spec.has_location = True
        if source.endswith("/__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(source)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """None asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        _, start, size = self._index[module.__name__]
        exec(marshal.loads(os.pread(self._file, size, self._code_start + start)), vars(module))


def install(path: str = PATH) -> None:
    """Only the image has a bundle."""
    if os.path.exists(path):
        sys.meta_path.insert(0, _Importer(path))
