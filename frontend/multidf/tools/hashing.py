"""`hash_images` gives the fingerprints of some images, and of all that they use."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.llb.giturl import GitUrl
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import fingerprint
from multidf.compiler.inputs.fingerprint import PlatformPrint
from multidf.compiler.inputs.listing import Listings
from multidf.compiler.program.libraries import is_commit
from multidf.tools.checkouts import Checkouts
from multidf.tools.graph import ImageGraph
from multidf.tools.project import UNKNOWN_CONTEXT, Project
from multidf.tools.pulls import Pulls

# The settings of a bake target that reach every RUN, and so its cache key.
_RUN_SETTINGS = ("network", "extra-hosts", "shm-size", "ulimits")


class HashedImage(NamedTuple):
    fingerprint: str
    by_platform: Mapping[Platform, PlatformPrint]


class Hashed(NamedTuple):
    graph: ImageGraph
    # An image that is not linked has none, and neither have its users.
    images: Mapping[str, HashedImage]
    # The commit of each git source, by the source's identifier in LLB.
    commits: Mapping[str, str]
    notices: Sequence[Notice]


def hash_images(graph: ImageGraph, names: Sequence[str], pulls: Pulls | None) -> Hashed:
    """Without `pulls` nothing is looked up."""
    project = graph.project
    project.require_folders()
    _refuse_unknown_contexts(project)
    for error in graph.add([project.as_target(name) for name in names]):
        raise error
    world, files = _World(project, pulls), Listings(project.files.folders)
    prints: dict[Goal, PlatformPrint] = {}
    unknown = graph.with_users(name for name in graph.edges if project.spec(name).unlinked)
    known = set(graph.with_used(names)).difference(unknown)
    for goal, each in graph.inputs.items():
        if goal.image in known:
            world.image = goal.image
            prints[goal] = PlatformPrint(each, prints, _run_settings(project, goal.image), files, world)
    found = {}
    for name in (spec.name for spec in project.specs.values() if spec.name in known):
        by_platform = {project.machine(goal.platform): prints[goal] for goal in graph.own_goals(name)}
        found[name] = HashedImage(fingerprint.of_image(by_platform), by_platform)
    return Hashed(graph, found, world.commits, list(dict.fromkeys([*graph.notices, *world.notices])))


def _refuse_unknown_contexts(project: Project) -> None:
    for key, value in project.compiler.options.opts.items():
        if value == UNKNOWN_CONTEXT:
            name = key.removeprefix("context:")
            raise BuildError(f"--build-context {name}: only a folder, an image or a URL can go into a fingerprint")


def _run_settings(project: Project, image: str) -> dict[str, object]:
    settings = project.spec(image).settings
    found: dict[str, Any] = {key: settings[key] for key in _RUN_SETTINGS if settings.get(key) not in (None, "default")}
    if hosts := found.get("extra-hosts"):
        found["extra-hosts"] = sorted(hosts)
    return found


class _World:
    def __init__(self, project: Project, pulls: Pulls | None) -> None:
        self._project, self._pulls, self._checkouts = project, pulls, Checkouts()
        self.image = ""
        self.commits: dict[str, str] = {}
        self.notices: list[Notice] = []

    def digest_of(self, reference: str) -> str:
        if self._pulls is None:
            return ""
        return reference.partition("@")[2] or self._pulls.digests[reference]

    def commit_of(self, identifier: str, attributes: Mapping[str, str]) -> str:
        repository, _, fragment = identifier.removeprefix("git://").partition("#")
        ref, _, subdir = fragment.partition(":")
        if self._pulls is None:
            return ref if is_commit(ref) else ""
        checksum, over_ssh = attributes.get("git.checksum", ""), "git.mountsshsock" in attributes
        access = self._project.access(self._project.spec(self.image))
        url = GitUrl(attributes["git.fullurl"], repository, over_ssh, ref, subdir, checksum, "", None, None, None)
        commit = self._checkouts.commit_of(url, access)
        if not checksum and not is_commit(ref):
            self.commits[identifier] = commit
        return commit

    def note_unpinned(self, url: str) -> None:
        self.notices.append(Notice(f"{url} has no --checksum, so a change of its content goes unseen"))
