"""What the frontend does to start faster changes nothing else."""

import subprocess
import sys
from pathlib import Path

import multidf
from multidf.gateway import bundling

TUNE = "import sys; from multidf.gateway import records, startup; records.install(); startup.import_libraries()\n"
# Prints all that code can learn from each of our records, and from one value of it.
DESCRIBE_RECORDS = """
import importlib, inspect, pickle, pkgutil, multidf
for found in pkgutil.walk_packages(multidf.__path__, "multidf."):
    if found.name.endswith(("__main__", "records")):
        continue
    for name, kind in vars(importlib.import_module(found.name)).items():
        if isinstance(kind, type) and kind.__module__ == found.name and issubclass(kind, tuple):
            value = kind(**{field: number for number, field in enumerate(kind._fields)})
            changed = value._replace(**dict.fromkeys(kind._fields[-1:], "new"))
            required = len(kind._fields) - len(kind._field_defaults)
            print(kind, kind._fields, kind.__match_args__, list(kind._field_defaults), list(inspect.signature(kind).parameters))
            print(repr(value), repr(changed), value._asdict(), [getattr(value, field) for field in kind._fields])
            print(kind(*value[:required])[required:] == tuple(kind._field_defaults.values()), hasattr(value, "__dict__"))
            print(hash(value), type(kind._make(value)), pickle.dumps(value), type(pickle.loads(pickle.dumps(value))))
            print([each for each in dir(kind) if not each.startswith("__")])
"""


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_the_frontend_loads_none_of_the_modules_that_have_stand_ins():
    code = "import multidf.gateway.main, multidf.gateway.phases; print((sys.modules.keys() - before) & startup._STAND_INS.keys())"
    assert printed("import sys, typing; before = set(sys.modules)\n" + TUNE + code) == "set()"


def test_later_imports_get_the_real_modules():
    assert printed(TUNE + "import logging; print(logging.getLogger('a').name)") == "a"


def test_a_stand_in_works_when_more_is_asked_of_it():
    assert printed(TUNE + "import hpack.table; print(hpack.table.logging.WARNING)") == "30"


def test_records_are_like_named_tuples():
    real = printed(DESCRIBE_RECORDS)
    assert real.count("\n") > 400
    assert printed(TUNE + DESCRIBE_RECORDS) == real


def test_a_record_refuses_what_a_named_tuple_refuses():
    code = """
from typing import NamedTuple
class Pair(NamedTuple):
    left: int
    right: int = 2
for bad in (lambda: Pair(), lambda: Pair(1, 2, 3), lambda: Pair(1)._replace(middle=0), lambda: setattr(Pair(1), "left", 0)):
    try:
        bad()
    except (TypeError, AttributeError):
        print("refused", end=" ")
print(NamedTuple("Called", [("one", int)])(1))
"""
    assert printed(TUNE + code) == "refused refused refused refused Called(one=1)"


def test_a_bundled_module_knows_its_source_and_others_are_still_found(tmp_path):
    folder = Path(multidf.__file__).parents[1]
    bundling.write(tmp_path / "bundle", {folder: folder})
    code = f"""
from multidf.gateway import bundle; bundle.install({str(tmp_path / "bundle")!r})
import inspect, multidf.base.gocompat.paths as paths, textwrap
print(type(paths.__loader__).__name__, type(textwrap.__loader__).__name__, paths.join("a", "../b"))
print(paths.__file__, inspect.getsource(paths.join).startswith("def join"))
"""
    assert printed(code).split() == [
        "_Importer",
        "SourceFileLoader",
        "b",
        f"{folder}/multidf/base/gocompat/paths.py",
        "True",
    ]
