"""The released frontend's image, built from the repository's history, to measure against."""

from benchmarks.measure import Bench
from rig import registry, tools
from rig.places import REPO, run

COMMIT = "615f19e"


def image(bench: Bench) -> str:
    folder, archive = bench.folder / "released", bench.folder / "released.tar"
    folder.mkdir(exist_ok=True)
    run("git", "archive", f"--output={archive}", COMMIT, cwd=REPO)
    run("tar", "--extract", f"--file={archive}", cwd=folder)
    # The daemon can reach no package registry.
    pip = (tools.python_prefix() / "bin/python", "-m", "pip")
    run(*pip, "download", "--only-binary=:all:", "--requirement=requirements.lock", "--dest=wheels", cwd=folder)
    name = f"{registry.HOST}/bench/released"
    locals_ = [
        "--local=context=.",
        "--local=dockerfile=.",
        "--local=wheels=wheels",
        "--opt=context:wheels=local:wheels",
    ]
    push = f"--output=type=image,name={name},push=true"
    bench.run(["buildctl", "build", "--frontend=dockerfile.v0", *locals_, push], folder)
    return name
