"""Symbolic links lead where the system says."""

import os

import pytest

from multidf.base.files import links
from multidf.base.files.disk import DiskSource
from tests.support.repos import repo, said  # noqa: F401

# ruff: noqa: F811


def test_two_dots_after_a_link_leave_its_target(repo, capsys):
    links_and_files = {"sub": "-> deep/dir", "ctx": "-> sub/../x", "deep/dir/keep": "", "E": "# image=app ctx"}
    repo.start(links_and_files | {"x/Dockerfile": "FROM wrong", "deep/x/Dockerfile": "FROM right ; COPY f /"})
    assert "right" in said(capsys, "graph", "E").out
    repo.write({"x/f": "1"})
    assert repo.listed(path="E") == ""
    repo.write({"deep/x/f": "1"})
    assert repo.listed(path="E") == "app"


@pytest.mark.parametrize(
    "target", ["a/b", "l/..", "l/../b", "l/../../a/l2", "a/../l", "gone/../a", "loop", "a/b/f/../f"]
)
def test_a_link_leads_where_the_system_says(repo, target):
    repo.write({"a/b/f": "", "l": "-> a/b", "a/l2": "-> b/f", "loop": "-> loop", "start": f"-> {target}"})
    entry = links.resolve(DiskSource("."), ["start"])["start"].entry
    assert (entry and entry.path) == (os.path.relpath(os.path.realpath("start")) if os.path.exists("start") else None)
