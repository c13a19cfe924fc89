"""The command with the paths of Windows, which are simulated."""

import json
import ntpath
import os
import subprocess
import sys

import pytest

from tests.support.repos import IMAGES, repo, said  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def windows(monkeypatch):
    """Each function of `os.path` that gives a path gives it with backslashes, and the system takes either slash."""

    def with_backslashes(function):
        return lambda *paths, **more: function(*(str(path).replace("\\", "/") for path in paths), **more).replace(
            "/", "\\"
        )

    def with_either_slash(function):
        return lambda path, *more, **others: function(
            path.replace("\\", "/") if isinstance(path, str) else path, *more, **others
        )

    simulated = type(os.path)("path")
    vars(simulated).update(vars(ntpath))
    for name in ("realpath", "abspath", "relpath"):
        setattr(simulated, name, with_backslashes(getattr(os.path, name)))
    for name in ("isdir", "isfile", "islink", "lexists", "exists"):
        setattr(simulated, name, with_either_slash(getattr(os.path, name)))
    system = type(os)("os")
    vars(system).update(vars(os), path=simulated, sep="\\")
    for name in ("lstat", "scandir", "readlink", "walk"):
        setattr(system, name, with_either_slash(getattr(os, name)))
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda words, **more: run([str(word).replace("\\", "/") for word in words], **more)
    )
    for name in ("cli.affected", "cli.bake", "tools.affected.find", "tools.bakewriter.printing"):
        __import__(f"multidf.{name}")
    for name, module in list(sys.modules.items()):
        if name.startswith("multidf.") and getattr(module, "os", None) is os:
            monkeypatch.setattr(module, "os", system)


def test_paths_are_posix_on_windows(repo, windows, capsys):
    repo.start({f"sub/{name}": text for name, text in IMAGES.items()} | {"sub/df/tool": "FROM scratch"})
    repo.write({"sub/base/lib/x": "2", "sub/Dockerfile": IMAGES["Dockerfile"].replace("=tool", "=tool -f df/tool")})
    capsys.readouterr()
    assert "base: sub/base/lib/x changed" in repo.run("sub\\Dockerfile", "--context=sub", "--since=HEAD", "--why").out
    assert repo.run("sub/Dockerfile", "--context=sub", stdin="sub\\base\\lib\\x").out == "base\nweb\n"
    tool = json.loads(said(capsys, "bake", "sub\\Dockerfile", "--context=.\\sub", "--stock").out)["target"]["tool"]
    assert (tool["context"], tool["dockerfile"]) == ("sub/tool", "../df/tool")
