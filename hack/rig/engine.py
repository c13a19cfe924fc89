"""A real Docker Engine in a rig's namespace, beside its registry."""

import json
import os

from rig import registry, tools
from rig.processes import Service, accepts
from rig.rig import Rig


class Engine:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._folder = rig, rig.folder / "engine"
        self._socket = self._folder / "docker.sock"
        self._daemon = Service(rig.folder, "dockerd")

    def exports(self) -> dict[str, str]:
        chosen = {"DOCKER_HOST": f"unix://{self._socket}", "BUILDX_BUILDER": "default", "BUILDKIT_HOST": ""}
        return self._rig.exports() | chosen

    def start(self) -> None:
        path = os.pathsep.join([*map(str, tools.docker_engine()), self._rig.exports()["PATH"]])
        self._folder.mkdir(exist_ok=True)
        config = self._folder / "daemon.json"
        folders = {name: str(self._folder / name) for name in ("data-root", "exec-root", "pidfile")}
        network = {"iptables": False, "bridge": "none", "userland-proxy": False, "ip-forward": False}
        mirrors = {"registry-mirrors": [f"http://{registry.HOST}"], "hosts": [f"unix://{self._socket}"]}
        config.write_text(json.dumps(folders | network | mirrors))
        self._rig.namespace.call(
            lambda: self._daemon.start(
                "dockerd", "--config-file", config, env={"PATH": path}, ready=lambda: accepts(self._socket)
            )
        )

    def stop(self) -> None:
        self._daemon.stop()
