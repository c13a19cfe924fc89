"""Hostile and huge inputs, each in a process with capped memory and processor time."""

import resource
import subprocess
import sys

import pytest

MIB = 1 << 20
START = "FROM scratch\n"


def check(folder, *paths):
    def cap():
        # Quadratic work on these inputs would take hours; the caps measure nothing finer than that.
        resource.setrlimit(resource.RLIMIT_AS, (1000 * MIB, 1000 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "multidf", "check", *paths]
    done = subprocess.run(command, cwd=folder, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode in (0, 1) and len(done.stderr) < 100_000, done.stderr[-2000:]
    return done


OVER = {
    "line length": lambda: START + "RUN " + "x" * 17 * MIB,
    "nesting": lambda: START + "ENV A=" + "${A:-" * 100_000,
    "doubling": lambda: START + "ENV A=xx\n" + "ENV A=$A$A\n" * 64,
    "doubling globals": lambda: "ARG A=xx\n" + "ARG A=$A$A\n" * 64 + START,
    "replacing": lambda: START + f"ENV A={'x' * 100_000}\nENV B=${{A//x/$A}}\n",
    "many large values": lambda: START + f"ENV A={'x' * MIB}\n" + "".join(f"LABEL {n}=$A$A\n" for n in range(10_000)),
    "a large environment, repeated": lambda: START + f"ENV A={'x' * 10 * MIB}\n" + "RUN x\n" * 10_000,
    "relative folders": lambda: START + "ENV A=xx\n" + "ENV A=$A$A\n" * 20 + "WORKDIR $A\n" * 2000,
    "a short pattern on a long value": lambda: START + "ENV A=xx\n" + "ENV A=$A$A\n" * 20 + "LABEL a=${A//x/}\n" * 2000,
    "a long run in a pattern": lambda: START + "ENV A=xx\n" + "ENV A=$A$A\n" * 20 + f"LABEL a=${{A//{'?' * 2000}y/}}\n",
    "wide characters": lambda: START + "ENV A=\U0001f600\n" + "ENV A=$A$A\n" * 21,
    "ports": lambda: START + "EXPOSE 1-65535\n" * 10_000,
}


@pytest.mark.parametrize("name", OVER)
def test_past_a_limit(tmp_path, name):
    (tmp_path / "f").write_text(OVER[name]())
    first_line = check(tmp_path, "f").stderr.partition("\n")[0]
    assert first_line.startswith("error: f:") and "over the limit" in first_line


def test_a_huge_ignore_pattern(tmp_path):
    (tmp_path / ".dockerignore").write_text("*a" * 400_000)
    (tmp_path / "f").write_text(f"{START}COPY a /\n")
    assert ".dockerignore:1: the length of a pattern with wildcards is over the limit" in check(tmp_path, "f").stderr


def test_too_much_in_all(tmp_path):
    with open(tmp_path / "Dockerfile", "wb") as sparse:
        sparse.truncate(4096 * MIB)
    assert "the total size of the Dockerfiles is over the limit" in check(tmp_path, ".").stderr


def test_too_many_files(tmp_path):
    for number in range(100_001):
        (tmp_path / f"{number}.Dockerfile").touch()
    assert "the number of Dockerfiles is over the limit" in check(tmp_path, ".").stderr


UNDER = {
    "a long line": lambda: START + "RUN " + "echo \"$A\" 'b' \\$c <<< " * 30_000,
    "a long continuation": lambda: START + "RUN a \\\n" + "  # note\n  && b \\\n" * 200_000 + "c",
    "many flags": lambda: START + "RUN " + "".join(f'--mount="type=cache,target=/{n}" ' for n in range(50_000)) + "x",
    "many pairs": lambda: START + "ENV " + " ".join(f"V{n}=x" for n in range(100_000)),
    "many instructions": lambda: (
        "".join(f"ARG G{n}=x\n" for n in range(50_000)) + START + "".join(f"ENV V{n}=x\n" for n in range(50_000))
    ),
    "many heredocs": lambda: START + "COPY " + "<<E " * 20_000 + "/\n" + "x\nE\n" * 20_000,
    "many sources": lambda: START + "COPY " + " ".join(f"d{n}/*" for n in range(50_000)) + " /",
    "many comments": lambda: "# a b\n" * 100_000 + "ARG " + "A " * 20_000 + "\n" + START,
    "many wildcards": lambda: (
        START + f"ENV A={'a' * 200_000}\nENV B=${{A##{'*a' * 500}b}}${{A%{'*a' * 500}b}}${{A//{'a*' * 500}b/}}"
    ),
    "many stages of one name": lambda: (
        "# check=skip=all\nFROM scratch AS a\n" + "FROM a AS a\nCOPY --from=0 a b\n" * 10_000
    ),
    "a chain that adds variables": lambda: (
        "FROM scratch AS s0\n" + "".join(f"FROM s{n} AS s{n + 1}\nENV V{n}=x\n" for n in range(50_000))
    ),
    "a long URL": lambda: START + "ADD http://" + "a:" * 100_000 + "@h/" + "://" * 100_000 + " /",
}


@pytest.mark.parametrize("name", UNDER)
def test_large_but_within_the_limits(tmp_path, name):
    (tmp_path / "f").write_text(UNDER[name]())
    done = check(tmp_path, "f")
    assert done.returncode == 0, done.stderr[:2000]


def test_many_wildcards_in_ignore_rules(tmp_path):
    (tmp_path / ".dockerignore").write_text("*a" * 500 + "b\n" + "**/a" * 200 + "/b\n")
    (tmp_path / "f").write_text(f"{START}COPY {'a' * 5000} {'a/' * 2000}a /\n")
    assert check(tmp_path, "f").returncode == 0
