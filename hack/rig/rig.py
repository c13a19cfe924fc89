"""Starts and stops one rig: namespace, registry, buildkitd, a buildx builder and our image."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from rig import registry, standins, tools
from rig.places import REPO, STATE, TOOLS, RigError, locked, run, say
from rig.processes import Namespace, Service, accepts

IMAGE = "myorg/multi-df"
_BUILDER = "multi-df"
_DAEMON_CONFIG = f"""
insecure-entitlements = ["network.host", "security.insecure", "device"]
[worker.containerd]
enabled = false
[registry."docker.io"]
mirrors = ["{registry.HOST}"]
[registry."{registry.HOST}"]
http = true
[worker.oci]
enabled = true
networkMode = "host"
"""
_CLIENT_PROGRAMS = {
    "bin/docker": tools.docker,
    "docker/cli-plugins/docker-buildx": tools.buildx,
    "docker/cli-plugins/docker-compose": tools.compose,
    "docker-5/cli-plugins/docker-buildx": tools.buildx,
    "docker-5/cli-plugins/docker-compose": tools.compose_5,
}
_STAND_IN_SOURCES = (REPO / "hack/rig/standins.py", REPO / "hack/rig/registry.py")


def _fingerprint(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(f"{path.relative_to(REPO)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def _image_sources() -> list[Path]:
    """What our image is built from: the Dockerfile, and the paths that .dockerignore lets through."""
    lines = (REPO / ".dockerignore").read_text().splitlines()
    roots = [REPO / "Dockerfile", *(REPO / line[1:] for line in lines if line.startswith("!"))]
    below = (path for root in roots for path in (root, *root.rglob("*")))
    return [path for path in below if path.is_file() and path.parent.name != "__pycache__"]


def _other_clients() -> str:
    """The end of a rig's name, if its buildx or compose is not the pinned one."""
    buildx, compose = tools.chosen_buildx(), tools.chosen_compose()
    return f"-buildx-{buildx}" * (buildx != tools.BUILDX.pinned) + f"-compose-{compose}" * (
        compose != tools.PINNED_COMPOSE
    )


def _share(source: str, destination: str) -> None:
    """A blob never changes, so it is linked. The registry rewrites a tag in place, which would move it in both."""
    copy = os.link if Path(source).name == "data" else shutil.copy
    copy(source, destination)


def wheels() -> Path:
    """The locked run-time wheels for both architectures, for the root Dockerfile's `wheels` context."""
    lock = REPO / "requirements.lock"
    folder = TOOLS / f"wheels-{_fingerprint([lock])[:12]}"
    if not folder.exists():
        say("downloading the image's wheels")
        partial = folder.with_suffix(".partial")
        for machine in ("x86_64", "aarch64"):
            run(
                *(tools.python_prefix() / "bin/python", "-m", "pip", "download", "--only-binary=:all:"),
                *(f"--platform=manylinux2014_{machine}", f"--platform=manylinux_2_28_{machine}"),
                *("--require-hashes", "--requirement", lock, "--dest", partial),
            )
        partial.rename(folder)
    return folder


class Rig:
    def __init__(self, name: str = "main", release: str = "", worker_config: str = "") -> None:
        self.release = release or os.environ.get("MULTIDF_RIG_BUILDKIT") or tools.PINNED_BUILDKIT
        self.folder = STATE / f"{name}-{self.release}{_other_clients()}"
        self.socket = self.folder / "buildkitd.sock"
        self.namespace = Namespace(self.folder)
        self.registry = Service(self.folder, "registry")
        self.daemon = Service(self.folder, "buildkitd")
        self._worker_config = worker_config

    def exports(self) -> dict[str, str]:
        programs = str(self.folder / "bin")
        # Launchers such as pyenv add to PATH on the way here; hack/up passes the one that its caller has.
        path = os.environ.get("CALLER_PATH") or os.environ["PATH"]
        others = [folder for folder in path.split(os.pathsep) if folder != programs]
        return {
            "PATH": os.pathsep.join([programs, *others]),
            "BUILDKIT_HOST": f"unix://{self.socket}",
            "DOCKER_CONFIG": str(self.folder / "docker"),
            "BUILDX_BUILDER": _BUILDER,
        }

    def exports_for_compose_5(self) -> dict[str, str]:
        """The same builder, with compose 5 as the plugin."""
        folders = {"DOCKER_CONFIG": self.folder / "docker-5", "BUILDX_CONFIG": self.folder / "docker/buildx"}
        return self.exports() | {name: str(folder) for name, folder in folders.items()}

    def up(self, *, minimal: bool = False) -> None:
        """With `minimal`, only what buildctl needs to run our frontend: no docker, buildx, compose or stock image."""
        if os.geteuid() != 0:
            raise RigError("buildkitd's OCI worker needs root: run this with sudo")
        with locked("rig"):
            self._link(self._daemon_programs())
            if not self.namespace.holder.pid:
                self.down()
                self.namespace.start()
            if not self.registry.pid:
                self.namespace.call(self._start_registry)
            if not self.daemon.pid:
                self.namespace.call(self._start_daemon)
            self._push_images()
            if not minimal:
                self._link(_CLIENT_PROGRAMS)
                self._create_builder()
                self._push_stock()

    def down(self) -> None:
        for service in (self.daemon, self.registry, self.namespace.holder):
            service.stop()

    def remove(self) -> None:
        self.down()
        shutil.rmtree(self.folder, ignore_errors=True)

    def copy_images_of(self, other: "Rig") -> None:
        """Start over, with the other rig's images instead of building them again."""
        self.remove()
        with locked("test-images"):
            ignore = shutil.ignore_patterns("_uploads")
            shutil.copytree(other.folder / "registry", self.folder / "registry", copy_function=_share, ignore=ignore)
        for stamp in other.folder.glob("*.stamp"):
            shutil.copy(stamp, self.folder)

    def _daemon_programs(self) -> dict[str, Callable[[], Path]]:
        return {
            "bin/buildkitd": lambda: tools.buildkit("buildkitd", self.release),
            "bin/buildctl": lambda: tools.buildkit("buildctl", self.release),
            "bin/runc": tools.runc,
            "bin/docker-registry": tools.registry,
        }

    def _link(self, programs: Mapping[str, Callable[[], Path]]) -> None:
        for name, find in programs.items():
            link = self.folder / name
            # A plugin's pin may have moved since it was linked. Any other program that works can stay.
            if link.exists() and (link.parent.name == "bin" or link.readlink() == find()):
                continue
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(find())

    def _start_registry(self) -> None:
        config = self.folder / "registry.yml"
        storage = {"filesystem": {"rootdirectory": str(self.folder / "registry")}, "delete": {"enabled": True}}
        log = {"level": "error", "accesslog": {"disabled": True}}
        config.write_text(json.dumps({"version": 0.1, "log": log, "storage": storage, "http": {"addr": registry.HOST}}))
        program = self.folder / "bin/docker-registry"
        self.registry.start(program, "serve", config, ready=lambda: accepts(registry.ADDRESS))

    def _start_daemon(self) -> None:
        config = self.folder / "buildkitd.toml"
        config.write_text(_DAEMON_CONFIG + self._worker_config)
        self.daemon.start(
            *(self.folder / "bin/buildkitd", "--config", config, "--root", self.folder / "buildkit"),
            *("--addr", f"unix://{self.socket}", "--otel-socket-path", self.folder / "otel.sock"),
            env=self.exports(),
            ready=self._daemon_answers,
        )

    def _daemon_answers(self) -> bool:
        """With a large cache, it listens long before it answers."""
        try:
            return accepts(self.socket) and bool(run("buildctl", "debug", "workers", env=self.exports()))
        except RigError:
            return False

    def _create_builder(self) -> None:
        if not (self.folder / "docker/buildx/instances" / _BUILDER).exists():
            create = ("docker", "buildx", "create", "--name", _BUILDER, "--driver", "remote", f"unix://{self.socket}")
            run(*create, env=self.exports())

    def _push_images(self) -> None:
        bases = _fingerprint(_STAND_IN_SOURCES)
        if self._outdated("stand-ins", bases):
            say("pushing the stand-in images")
            # No package registry can be reached from inside the namespace.
            tools.busybox()
            tools.python_prefix()
            self.namespace.call(standins.push_bases)
            (self.folder / "stand-ins.stamp").write_text(bases)
        ours = bases + _fingerprint(_image_sources())
        if self._outdated("frontend", ours):
            say(f"building {IMAGE}")
            run(
                *("buildctl", "build", "--frontend=dockerfile.v0", f"--local=context={REPO}"),
                *(f"--local=dockerfile={REPO}", f"--local=wheels={wheels()}", "--opt=context:wheels=local:wheels"),
                f"--output=type=image,name={registry.HOST}/{IMAGE},push=true",
                env=self.exports(),
            )
            (self.folder / "frontend.stamp").write_text(ours)

    def _push_stock(self) -> None:
        wanted = _fingerprint(_STAND_IN_SOURCES) + tools.oracle_for(self.release)
        if self._outdated("stock", wanted):
            frontends = standins.stock_frontends(self.release)
            self.namespace.call(lambda: standins.push_frontends(frontends))
            (self.folder / "stock.stamp").write_text(wanted)

    def _outdated(self, name: str, fingerprint: str) -> bool:
        stamp = self.folder / f"{name}.stamp"
        return not stamp.exists() or stamp.read_text() != fingerprint
