"""How the compiler's time and memory grow along each axis of its input. It needs no daemon, and knows no stock."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Bench, write
from rig.places import REPO, RigError, run

_Tree = dict[str, str]
_SIZE = 1000
# Builds as the frontend does, with every base image unknown, and prints what the compile alone took.
_COMPILE = """
import gc, os, re, sys, time
from multidf.compiler.replies import products
from multidf.tools.local import LocalFiles
from multidf.base.llb.definition import marshal
from multidf.compiler.request.options import Options
gc.disable()
os.chdir(sys.argv[1])
opts = dict(line.split("=", 1) for line in open("opts").read().splitlines())
start = time.process_time()
compiler = LocalFiles({"context": "."}).compiler(["entry"], Options(opts))
builds, remarks = products.build(compiler, [None])
remarks.raise_first_error()
marshal(builds[0].root)
# getrusage would count the memory of the process that started this one.
peak = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print(time.process_time() - start, int(peak) / 1000)
"""


def _included(texts: list[str], last: str, opts: str = "") -> _Tree:
    files = {f"parts/{number}": text for number, text in enumerate(texts)}
    return files | {"entry": f"# include=parts/*\n{last}", "opts": opts}


def _chain(count: int, step: str) -> _Tree:
    stages = "".join(f"FROM s{n} AS s{n + 1}\n{step.format(n=n)}\n" for n in range(count))
    return {"entry": f"FROM scratch AS s0\n{stages}RUN true\n", "opts": ""}


def _shared(count: int, step: str) -> _Tree:
    names = ",".join(f"s{n}" for n in range(count))
    stages = [f"FROM scratch AS s{n}\n{step.format(n=n)}\n" for n in range(count)]
    return _included(stages, "", f"target=s0\nbuild-arg:MULTIDF_SHARE={names}")


def _patterns_and_files(count: int) -> _Tree:
    files = {f"services/{n}/a.df": f"FROM scratch AS s{n}\n" for n in range(count)}
    includes = "".join(f"# include=services/{n}/*.df\n" for n in range(count))
    return files | {"entry": f"{includes}FROM s0\n", "opts": ""}


def _rules_and_copies(count: int) -> _Tree:
    rules = "".join(f"**/build-{n}/*.o\n" for n in range(count))
    copies = "".join(f"COPY src/{n}/main.c /\n" for n in range(count))
    return {"entry": f"FROM scratch\n{copies}", ".dockerignore": rules, "opts": ""}


def _later_arguments(count: int) -> _Tree:
    uses = "".join(f"${{V{n}}}" for n in range(count))
    return _included([f"ARG V{n}=x\n" for n in range(count)], f"ARG ALL={uses}\nFROM scratch\nARG ALL\n")


AXES: dict[str, Callable[[int], _Tree]] = {
    "differing duplicates of one name": lambda count: _included(
        [f"FROM scratch AS build\nENV N={n}\nFROM scratch AS u{n}\nCOPY --from=build a b\n" for n in range(count)],
        "FROM u0\n",
        "build-arg:MULTIDF_DUPLICATES=local",
    ),
    "files whose FROM uses an undefined ARG": lambda count: _included(
        [f"ARG DECLARED_{n}\nFROM busybox$UNDEFINED_{n} AS s{n}\n" for n in range(count)], "FROM s0\n"
    ),
    "stages that each extend PATH (the config grows with the square)": lambda count: _chain(count, "ENV PATH=$PATH:/b"),
    "stages that each add an ARG and an ENV": lambda count: _chain(count, "ARG A{n}=x\nENV E{n}=x"),
    "shared targets": lambda count: _shared(count, "COPY d{n} /"),
    "shared targets that use TARGETSTAGE": lambda count: _shared(count, "ARG TARGETSTAGE\nCOPY $TARGETSTAGE /"),
    "include patterns and files": _patterns_and_files,
    "ignore patterns and COPY lines": _rules_and_copies,
    "a global ARG that uses later files' ARGs": _later_arguments,
}


def _cost(folder: Path, repeats: int) -> tuple[float, float]:
    """Processor seconds and peak megabytes, of the median run."""
    python = REPO / ".venv/bin/python"
    if not python.exists():
        raise RigError("run hack/venv first")
    reports = (run(python, "-c", _COMPILE, folder).split() for _ in range(repeats))
    return sorted((float(seconds), float(megabytes)) for seconds, megabytes in reports)[repeats // 2]


def axes(bench: Bench) -> Iterator[str]:
    yield f"From {_SIZE} to {10 * _SIZE}, processor time and peak memory:"
    for number, (title, make) in enumerate(AXES.items()):
        folders = (write(bench.folder / f"axis-{number}-{count}", make(count)) for count in (_SIZE, 10 * _SIZE))
        (short, little), (long, much) = (_cost(folder, bench.repeats) for folder in folders)
        yield f"  {title}: {long / short:.1f} times ({long:.2f} s), {much / little:.1f} times ({much:.0f} MB)"
