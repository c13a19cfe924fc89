"""`hash_images` gives the fingerprints of some images, and of all that they use."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.llb.giturl import GitUrl
from multidf.base.oci.platform import Platform
from multidf.compiler.compile import Compiler, Purpose
from multidf.compiler.facts.needs import Goal, ImageNeed
from multidf.compiler.inputs import fingerprint
from multidf.compiler.inputs.fingerprint import PlatformPrint
from multidf.compiler.inputs.listing import Listings
from multidf.compiler.inputs.record import GoalInputs, Inputs
from multidf.compiler.lint.rules import near_misses
from multidf.compiler.program.libraries import is_commit
from multidf.tools.access import Access
from multidf.tools.checkouts import Checkouts
from multidf.tools.images import image_name, machine
from multidf.tools.project import UNKNOWN_CONTEXT, Project
from multidf.tools.pulls import Pulls
from multidf.tools.registry.client import Registry

# The settings of a bake target that reach every RUN, and so its cache key.
_RUN_SETTINGS = ("network", "extra-hosts", "shm-size", "ulimits")


class HashedImage(NamedTuple):
    fingerprint: str
    by_platform: Mapping[Platform, PlatformPrint]


class Hashed(NamedTuple):
    project: Project
    # In the order of their lines.
    images: Mapping[str, HashedImage]
    inputs: Inputs
    # The commit of each git source, by the source's identifier in LLB.
    commits: Mapping[str, str]
    notices: Sequence[Notice]


def looking_up(
    project: Project, registry: Registry, builder: str = "", *, forgives: bool = False
) -> tuple[Project, Pulls]:
    """The same project, with a compiler that knows the configs of pulled images."""
    compiler = project.compiler
    # Only a frontend that the user has named may run, since it gets their credentials.
    syntax = compiler.program.files[0].parsed.syntax
    frontend = compiler.options.build_args.get("BUILDKIT_SYNTAX") or (syntax.value if syntax else "")
    pulls = Pulls(registry, frontend, builder)
    knowledge = compiler.knowledge.with_supplier((ImageNeed,), pulls.supply_if_possible if forgives else pulls.supply)
    return project._replace(compiler=Compiler(compiler.program, compiler.options, knowledge)), pulls


def hash_images(project: Project, names: Sequence[str], pulls: Pulls | None) -> Hashed:
    """Without a registry nothing is looked up. With one, the project must be `looking_up` there."""
    project.require_folders()
    _refuse_unknown_contexts(project)
    world = _World(project, pulls)
    files = Listings(project.folders)
    inputs: dict[Goal, GoalInputs] = {}
    prints: dict[Goal, PlatformPrint] = {}
    notices: list[Notice] = []
    hashed: dict[str, list[Goal]] = {}
    pending = [image_name(project, name) for name in names]
    while pending:
        hashed |= {name: [Goal(name, ("",), each) for each in project.platforms_of(name)] for name in pending}
        goals = [goal for name in pending for goal in hashed[name] if goal not in inputs]
        outcome = project.compiler.compile(goals, Purpose.FINGERPRINT)
        outcome.remarks.raise_first_error()
        notices += [*outcome.remarks.notices(), *near_misses(outcome.remarks.findings())]
        for goal, each in outcome.inputs().items():
            if goal not in inputs:
                inputs[goal], world.image = each, goal.image
                prints[goal] = PlatformPrint(each, prints, _run_settings(project, goal.image), files, world)
        # An image that is used has a fingerprint for its own platforms too.
        pending = [name for name in dict.fromkeys(goal.image for goal in inputs) if name not in hashed]
    found = {}
    for line in project.compiler.program.images:
        if line.name in hashed:
            by_platform = {machine(project, goal.platform): prints[goal] for goal in hashed[line.name]}
            found[line.name] = HashedImage(fingerprint.of_image(by_platform), by_platform)
    return Hashed(project, found, inputs, world.commits, list(dict.fromkeys([*notices, *world.notices])))


def _refuse_unknown_contexts(project: Project) -> None:
    for key, value in project.compiler.options.opts.items():
        if value == UNKNOWN_CONTEXT:
            name = key.removeprefix("context:")
            raise BuildError(f"--build-context {name}: only a folder, an image or a URL can go into a fingerprint")


def _run_settings(project: Project, image: str) -> dict[str, object]:
    settings = project.settings.get(image, {})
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
        settings = self._project.settings.get(self.image, {})
        access = Access(settings.get("secret", ()), settings.get("ssh", ()), self._project.secret_variables)
        url = GitUrl(attributes["git.fullurl"], repository, over_ssh, ref, subdir, checksum, "", None, None, None)
        commit = self._checkouts.commit_of(url, access)
        if not checksum and not is_commit(ref):
            self.commits[identifier] = commit
        return commit

    def note_unpinned(self, url: str) -> None:
        self.notices.append(Notice(f"{url} has no --checksum, so a change of its content goes unseen"))
