"""Whether a build may have seen other files than those that were hashed."""

import os

import pytest

from multidf.base.files.context import Wanted
from multidf.compiler.inputs.listing import Listings
from multidf.compiler.request.contexts import ClientFolder
from multidf.tools.watch import WatchedFolder

READ = ClientFolder("context", "", "", ("*/*.log",)), Wanted("d")


def undone(folder):
    (folder / "d/f").write_text("2")
    (folder / "d/f").write_text("1")
    os.utime(folder / "d/f", ns=(1, 1))


def came_and_went(folder):
    (folder / "d/new").touch()
    (folder / "d/new").unlink()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda folder: None, set()),
        (undone, {"d/f"}),
        (came_and_went, {"d"}),
        (lambda folder: (folder / "d/new").touch(), {"d/new"}),
        (lambda folder: (folder / "d/f").unlink(), {"d/f"}),
        (lambda folder: (folder / "d").chmod(0o700), {"d"}),
        (lambda folder: (folder / ".dockerignore").touch(), {".dockerignore"}),
        (lambda folder: (folder / "d/old.log").write_text("more"), set()),
        (lambda folder: (folder / "d/new.log").touch(), set()),
        (lambda folder: (folder / "unread").touch(), set()),
    ],
)
def test_a_change_shows_only_if_it_matters(tmp_path, edit, expected):
    (tmp_path / "d").mkdir(0o755)
    for name in ("d/f", "d/old.log"):
        (tmp_path / name).write_text("1")
    for name in ("d/f", "d"):
        os.utime(tmp_path / name, ns=(1, 1))
    # The clock of a filesystem is coarse, so wait until a new change would get a later time.
    while (tmp_path / "tick").touch() or (tmp_path / "tick").stat().st_ctime_ns <= (tmp_path / "d").stat().st_ctime_ns:
        pass
    disk = WatchedFolder(str(tmp_path))
    assert Listings({"context": disk}).digest(*READ) and not disk.entry(".dockerignore")
    edit(tmp_path)
    assert set(disk.changed([READ])) == expected
