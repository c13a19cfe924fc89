"""What the daemon makes of each target of a generated repository, from one build of them all."""

import bisect
import re
import time
from typing import NamedTuple

from integration.support.gateway import IN_PROCESS, Gateway, as_input
from tests.support import edits

_STEP = re.compile(r"\] (RUN|COPY|ADD|WORKDIR|ONBUILD) ")
_COLLECTING_STEP = re.compile(r" /stamp /seen/\w+/(\w+)$")


class Observation(NamedTuple):
    # By target: in which builds its steps ran, and its config for each platform.
    stamps: dict
    configs: dict
    # The targets for which this very build ran a step, be it one of a stage or image that they only copy from.
    ran: set

    def changed_since(self, earlier):
        """A revert runs no step, and neither does an edit that another target has cached. The stamps show both."""
        differing = {
            name
            for name in edits.TARGETS
            if (self.stamps[name], self.configs[name]) != (earlier.stamps[name], earlier.configs[name])
        }
        return differing | self.ran


class Transfers:
    """The daemon's copies of earlier contexts. buildctl sends every repository into the same ones."""

    def __init__(self, client):
        self._client, self._private_folders = client, set()

    def drop_if_stale(self, repository):
        """A transfer into a copy overlooks a folder's new mode, and may notice it at any later edit."""
        private = {name for name in repository.untracked.private if (repository.folder / name).is_dir()}
        if private != self._private_folders:
            pruned = self._client.run("buildctl", "prune", "--all", "--filter", "type==source.local")
            assert pruned.returncode == 0, pruned.stderr
        self._private_folders = private


class Observer:
    def __init__(self, client, repository):
        self._client, self._repository = client, repository
        self._opts = {"filename": edits.ENTRY, "platform": ",".join(edits.PLATFORMS)}
        self._known_configs = {}
        self._build_starts = []

    def observe(self):
        """None if a target cannot be built, as a file that it reads is missing."""
        folder = self._repository.folder
        opts = self._opts | {"target": "all", "no-cache": "all", "context:extra": "local:extra"}
        self._build_starts.append(time.time_ns())
        built = self._client.buildctl(
            opts=opts, dockerfile=folder, context=folder, extra=["--local", f"extra={folder}/extra"]
        )
        if not built.ok:
            assert re.search("not found|no such file", built.error), built.error
            return None
        stamps = {}
        for name in edits.TARGETS:
            found = sorted(built.out.glob(f"*/seen/*/{name}/*"))
            assert len(found) >= len(edits.PLATFORMS)
            stamps[name] = [(path.relative_to(built.out), self._build_of(path)) for path in found]
        return Observation(stamps, self._configs(), _targets_with_new_steps(built))

    def _build_of(self, stamp):
        """The exact time will not do: one build may run a step twice under one key, and either result is found later."""
        return bisect.bisect(self._build_starts, stamp.stat().st_mtime_ns)

    def _configs(self):
        """A build gives only its own target's config. Compiling each target is enough, and needs only the Dockerfiles."""
        dockerfiles = self._repository.dockerfiles()
        key = (*dockerfiles.values(), self._repository.untracked.pulled_path)
        if key not in self._known_configs:
            inputs = dict.fromkeys(("dockerfile", "context", "extra"), as_input(dockerfiles))
            with Gateway(self._client.rig) as gateway:
                self._known_configs[key] = {name: self._config(gateway, name, inputs) for name in edits.TARGETS}
        return self._known_configs[key]

    def _config(self, gateway, name, inputs):
        opts = self._opts | {"target": self._repository.title(name), "context:extra": "input:extra"}
        reply = gateway.solve(IN_PROCESS, opts, inputs)
        assert not reply.error, reply.error
        return [reply.metadata[f"containerimage.config/{platform}"] for platform in edits.PLATFORMS]


def _targets_with_new_steps(built):
    """Follows the daemon's own graph of steps, from each step of `all` back to those that it copies from."""
    steps = {each["digest"]: each for each in built.listed("vertexes")}
    collecting = {
        digest: match[1] for digest, step in steps.items() if (match := _COLLECTING_STEP.search(step["name"]))
    }
    assert set(collecting.values()) == set(edits.TARGETS)
    found = set()
    for start, name in collecting.items():
        reached = [start]
        for digest in reached:
            inputs = steps[digest].get("inputs") or ()
            # The daemon reports no step that it did not need to look at.
            reached += [each for each in inputs if each in steps and each not in collecting and each not in reached]
        if any(_has_run(steps[digest]) for digest in reached[1:]):
            found.add(name)
    return found


def _has_run(step):
    return bool(_STEP.search(step["name"]) and step.get("completed") and not step.get("cached"))
