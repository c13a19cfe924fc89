"""The imports that the frontend defers stay unused, and still work if something does use them."""

import subprocess
import sys

DEFER = "import sys; from multidf.driver import startup; startup.defer_unused_imports()\n"


def printed(code):
    return subprocess.check_output([sys.executable, "-c", DEFER + code], text=True).strip()


def test_the_frontend_loads_none_of_them():
    code = """
import multidf.driver.main, multidf.driver.phases
print([name for name in startup._UNUSED if not isinstance(sys.modules[name], startup._Deferred)])
"""
    assert printed(code) == "[]"


def test_a_deferred_module_works_when_it_is_needed():
    assert printed("import calendar; print(calendar.isleap(2024))") == "True"
