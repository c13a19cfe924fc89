"""`# library=` lines, and the command's cache of git libraries."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.base.llb import giturl
from multidf.tools.sources.access import Access
from multidf.tools.sources.checkouts import Checkouts
from tests.support.literal import Compiled

COMMIT = "a" * 40


def compiled(entry, files=None):
    return Compiled({"E": entry, **(files or {})}, entry="E")


@pytest.mark.parametrize(
    "line",
    [
        "libfoo",
        "std",
        "Std git://h/r",
        "context git://h/r",
        "std ../folder",
        "std git://h/r?tag=${V}",
        "std git://h/r?nope=1",
        "std https://me:hunter2@h/r.git more",
    ],
)
def test_a_line_that_does_not_parse_is_a_comment_with_a_warning(line):
    result = compiled(
        f"# library={line} ; # include=std:x ; FROM alpine ; INCLUDE std:y", {"std:x": "ARG X", "std:y": "RUN y"}
    )
    (warning,) = result.warnings
    assert warning.startswith("E:1: invalid `# library=` line") and "hunter2" not in warning
    assert result.commands() == ["y"]


@pytest.mark.parametrize(
    ("url", "is_pinned"),
    [
        (f"https://h/r.git#{COMMIT}:sub # a remark", True),
        ("git@h:r.git?tag=v1&checksum=9f2c1e0", True),
        ("docker-image://acme/recipes@sha256:" + "1" * 64, True),
        ("https://h/r.git#v1", False),
        ("docker-image://acme/recipes:1", False),
        ("https://h/recipes.tgz", False),
    ],
)
def test_a_source_that_can_change_draws_a_warning(url, is_pinned):
    warnings = compiled(f"# library=std {url} ; FROM alpine").warnings
    assert ["not pinned" in each for each in warnings] == [True] * (not is_pinned)


def test_a_name_has_one_url():
    with pytest.raises(BuildError, match=r"^E:2: the library std is already declared at E:1"):
        compiled("# library=std git://h/a ; # library=std git://h/b ; FROM alpine")


def test_a_stage_outranks_a_library():
    header = f"# library=std git://h/r#{COMMIT} ; "
    (source,) = compiled(header + "FROM scratch ; COPY --from=std a b").sources()
    assert source["identifier"] == f"git://h/r#{COMMIT}"
    assert compiled(header + "FROM alpine AS std ; RUN own ; FROM scratch ; COPY --from=std a b").commands() == ["own"]


def git(folder, line):
    settings = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *settings, *line.split()], cwd=folder, text=True).strip()


def folder_of(url, offline):
    return Checkouts(offline=offline).folder_of(url, Access())


def test_the_cache_is_independent_of_the_users_repository_and_settings(tmp_path, monkeypatch):
    remote = tmp_path / "remote"
    (remote / "sub").mkdir(parents=True)
    (remote / "sub/a.inc").write_bytes(b"RUN a\n")
    (remote / ".gitattributes").write_text("*.inc filter=lfs\n")
    for line in ("init -qb main", "add .", "commit -qm1"):
        git(remote, line)
    (tmp_path / "settings").write_text('[core]\nautocrlf = true\n[filter "lfs"]\nsmudge = tr a b\nrequired = true\n')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    # As within a pre-commit hook.
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    url = giturl.parse("git://host/r#main:sub")._replace(remote=str(remote))

    with pytest.raises(BuildError, match="not in the cache"):
        folder_of(url, offline=True)
    folder = folder_of(url, offline=False)
    assert (tmp_path / folder / "a.inc").read_bytes() == b"RUN a\n" and not (tmp_path / "index").exists()
    remote.rename(tmp_path / "gone")
    assert folder_of(url, offline=True) == folder
    with pytest.raises(BuildError, match="has no folder"):
        folder_of(url._replace(subdir=".."), offline=True)


def test_a_server_of_plain_files_and_a_submodule(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("inner", "outer"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.inc").write_text(name)
        git(tmp_path / name, "init -qb main")
        if name == "outer":
            git(tmp_path / name, "-c protocol.file.allow=always submodule -q add ../inner.git sub")
        for line in (
            "add .",
            "commit -qm1",
            f"clone -q --bare . ../{name}.git",
            f"-C ../{name}.git update-server-info",
        ):
            git(tmp_path / name, line)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        folder = folder_of(giturl.parse(f"http://127.0.0.1:{server.server_port}/outer.git"), offline=False)
        server.shutdown()
    assert [(tmp_path / folder / path).read_text() for path in ("a.inc", "sub/a.inc")] == ["outer", "inner"]
