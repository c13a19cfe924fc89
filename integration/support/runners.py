"""A further buildkitd in the rig's namespace. It stands for another CI runner, with the same registry."""

import shutil

from rig.places import RigError, run
from rig.processes import Service, accepts


class Runner:
    def __init__(self, rig, name):
        self._folder = rig.folder / name
        self._daemon = Service(self._folder, "buildkitd")
        self.remove()
        self._folder.mkdir()
        socket = self._folder / "daemon.sock"
        own = {"BUILDKIT_HOST": f"unix://{socket}", "BUILDX_CONFIG": str(self._folder / "buildx")}
        self.exports = rig.exports() | own

        def answers():
            try:
                return accepts(socket) and bool(run("buildctl", "debug", "workers", env=self.exports))
            except RigError:
                return False

        command = [
            rig.folder / "bin/buildkitd",
            "--config",
            rig.folder / "buildkitd.toml",
            "--root",
            self._folder / "root",
        ]
        command += ["--addr", f"unix://{socket}", "--otel-socket-path", self._folder / "otel.sock"]
        rig.namespace.call(lambda: self._daemon.start(*command, env=self.exports, ready=answers))
        creation = ["create", "--name", self.exports["BUILDX_BUILDER"], "--driver", "remote", f"unix://{socket}"]
        run("docker", "buildx", *creation, env=self.exports)

    def prune(self):
        run("buildctl", "prune", "--all", env=self.exports)

    def remove(self):
        self._daemon.stop(at_once=True)
        shutil.rmtree(self._folder, ignore_errors=True)
