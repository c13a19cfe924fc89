"""Which commit a git URL names."""

import subprocess

import pytest

from multidf.base.diagnostics.errors import BuildError
from multidf.base.llb import giturl
from multidf.tools.git import commit_named


@pytest.fixture
def git(tmp_path):
    def run(line):
        settings = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *line.split()], cwd=tmp_path, text=True).strip()

    for line in ("init -qb main", "commit -qm1 --allow-empty", "tag -am1 v1", "tag main", "commit -qm2 --allow-empty"):
        run(line)
    return run


def named(folder, ending):
    return commit_named(giturl.parse(f"git://host/r{ending}")._replace(remote=str(folder)))


def test_a_ref_names_the_commit_that_the_daemon_would_take(git, tmp_path):
    old, new, tag = git("rev-parse HEAD~ HEAD v1").split()
    expected = {"": new, "#main": new, "?tag=main": old, "#v1": old, "#refs/tags/v1:sub": old}
    expected |= {f"?tag=v1&checksum={old[:7]}": old, f"?tag=v1&checksum={tag}": old}
    assert {ending: named(tmp_path, ending) for ending in expected} == expected
    assert named(tmp_path / "never-asked", f"#{old}") == old
    for ending, words in ((f"?tag=v1&checksum={new}", "expected checksum"), ("#v2", "does not contain ref v2")):
        with pytest.raises(BuildError, match=words):
            named(tmp_path, ending)
