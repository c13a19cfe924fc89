"""The image that the root Dockerfile builds, and the command as a wheel installs it."""

import io
import shutil
import sys
import tarfile

from integration.support import layouts
from integration.support.clients import OURS, REPO, STOCK, write
from rig.rig import wheels

HELLO = REPO / "examples/hello/dockerfiles"
LINE = (
    "multi-df build --frontend dockerfile.v0 --local context=. --opt target=final --local dockerfiles=my/first.Dockerfile "
    "--local dockerfiles=second.Dockerfile --local dockerfiles=final.Dockerfile --output type=local,dest=out"
)


def build_image(client, source, output, **opts):
    opts["context:wheels"] = "local:wheels"
    return client.buildctl(source, opts, output=output, context=REPO, dockerfile=REPO, wheels=wheels())


def test_multi_df_builds_itself_to_stocks_digest(client):
    assert build_image(client, OURS, "image").digest == build_image(client, STOCK, "image").digest


def test_the_image_for_arm64(client):
    layout = build_image(client, OURS, "oci", platform="linux/arm64").succeeded().out
    (manifest,) = layouts.manifests(layout)
    config = layouts.blob(layout, manifest["config"]["digest"])
    assert config["architecture"] == "arm64"
    assert config["config"]["Labels"]["moby.buildkit.frontend.network.none"] == "true"
    names = []
    for layer in manifest["layers"][-2:]:
        with tarfile.open(
            fileobj=io.BytesIO((layout / "blobs" / layer["digest"].replace(":", "/")).read_bytes())
        ) as tar:
            names += tar.getnames()
    assert any("cygrpc.cpython-313-aarch64" in name for name in names)
    assert {
        "opt/multi-df/multidf/driver/__pycache__/main.cpython-313.pyc",
        "usr/local/lib/python3.13/json/__pycache__",
    } <= set(names)
    assert not any("grpc_tools" in name or "x86_64-linux-gnu.so" in name for name in names)


def test_the_command_from_a_wheel(client):
    venv, dist, cache = client.fresh("venv"), client.fresh("dist"), client.fresh("cache")
    for command in (
        [sys.executable, "-m", "build", "--wheel", "--outdir", dist, REPO],
        [sys.executable, "-m", "venv", venv],
        [venv / "bin/pip", "install", "--quiet", "WHEEL"],
    ):
        done = client.run(*(next(dist.glob("*.whl")) if word == "WHEEL" else word for word in command))
        assert done.returncode == 0, done.stderr
    folder = write(client.fresh(), {"my/first.Dockerfile": (HELLO / "first.Dockerfile").read_text()})
    for path in (HELLO / "sub/second.Dockerfile", HELLO / "final.Dockerfile"):
        shutil.copy(path, folder)
    env = {"PATH": f"{venv}/bin:{client.env['PATH']}", "XDG_CACHE_HOME": str(cache)}

    first, second = (client.run(*LINE.split(), cwd=folder, env=env) for _ in range(2))
    assert (folder / "out/c").read_text() == "Hello World!\n", first.stderr
    assert ["building the frontend image" in each.stderr for each in (first, second)] == [True, False]
    assert "myorg" not in first.stderr and "ERROR" not in first.stderr

    typed = "../odd, $(name)='x'%41.df"
    write(folder, {typed: "FROM a AS final\nRUN exit 4\n"})
    arguments = ["build", "--local=dockerfiles=my", "--local", f"dockerfiles={typed}", "--opt=target=final"]
    for more in ([], ["--opt", "build-arg:MULTIDF_MESSAGE_BUDGET=0"], ["--opt", f"source={OURS}"]):
        failed = client.run("multi-df", "--addr", client.env["BUILDKIT_HOST"], *arguments, *more, cwd=folder, env=env)
        assert failed.returncode == 1 and f"\n{typed}:2\n" in failed.stderr, failed.stderr
