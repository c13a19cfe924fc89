"""Decides, from what the registries hold, which images to keep, to retag and to build. It changes nothing."""

from collections.abc import Collection, Iterable
from enum import Enum
from typing import NamedTuple

import networkx

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import graph
from multidf.compiler.inputs.fingerprint import FORMAT
from multidf.tools.bakewriter import wiring
from multidf.tools.hashing import Hashed
from multidf.tools.parallel import parallel_map
from multidf.tools.registry import images
from multidf.tools.registry.destinations import Destinations


class Published(NamedTuple):
    digest: str
    layers: dict[Platform, tuple[str, ...]]


class Action(Enum):
    KEEP = "keep"
    RETAG = "retag"
    BUILD = "build"


class Step(NamedTuple):
    """What to do about one tagged image."""

    action: Action
    # None for a target that is not linked.
    fingerprint: str | None
    # None until it is built.
    digest: str | None
    tags: tuple[str, ...]
    # The tagged images that it uses, directly or through untagged ones.
    uses: tuple[str, ...]
    # It is higher than the level of everything that the image uses.
    level: int
    # The tags that do not point to the digest.
    stale: tuple[str, ...] = ()
    platforms: frozenset[Platform] = frozenset()

    @property
    def published(self) -> wiring.Published:
        return wiring.Published(self.reference, self.platforms, {})

    @property
    def reference(self) -> str:
        return f"{repository(self.tags[0])}@{self.digest}"


def repository(tag: str) -> str:
    return reference.parse(tag).name


class Planner:
    """It remembers each answer of a registry until it is told to `forget` it."""

    def __init__(self, hashed: Hashed, registry: Destinations) -> None:
        self._hashed = hashed
        self._registry = registry
        self.graph = hashed.graph.edges
        if not networkx.is_directed_acyclic_graph(self.graph):
            names = " and ".join(edge[0] for edge in networkx.find_cycle(self.graph))
            raise BuildError(f"the images {names} use each other, each on another platform, so none can come first")
        self._order = list(networkx.topological_sort(self.graph))
        self.tags = {name: tags for name in self.graph if (tags := tuple(hashed.graph.project.tags_of(name)))}
        self.staged: set[str] = set()
        self._uses: dict[str, tuple[str, ...]] = {}
        self.levels: dict[str, int] = {}
        for name in self._order:
            nearest = ((used,) if used in self.tags else self._uses[used] for used in self.graph.predecessors(name))
            self._uses[name] = tuple(sorted({each for names in nearest for each in names}))
            self.levels[name] = max((self.levels[used] + 1 for used in self._uses[name]), default=0)
        self._published: dict[str, Published | None] = {}
        self._digests: dict[str, str | None] = {}

    def steps(self, forced: Collection[str] = (), *, with_tags: bool = True) -> dict[str, Step]:
        """`forced` are built whatever the registry holds. Without `with_tags`, no image counts as one to retag."""
        built = self.with_users([*forced, *(self.tags.keys() - self._hashed.images.keys() - self.staged)])
        unknown = (self._marker(name) for name in self.tags if name not in built)
        self._published |= parallel_map(self._read, set(unknown) - self._published.keys())
        built |= self.with_users(name for name in self.tags if name not in built and not self._is_usable(name, built))
        if with_tags:
            kept = (tag for name, tags in self.tags.items() if name not in built for tag in tags)
            self._digests |= parallel_map(self._registry.digest, (tag for tag in kept if tag not in self._digests))
        return {name: self._step(name, name in built, with_tags) for name in self.tags}

    def with_users(self, names: Iterable[str]) -> set[str]:
        return {name for layer in networkx.bfs_layers(self.graph, list(names)) for name in layer}

    def forget(self, names: Iterable[str], *, with_tags: bool) -> None:
        """For images that were written to. Another run may have written to their neighbours, so those go too."""
        written = set(names)
        users = (name for name in self.tags if written.intersection(self._uses[name]))
        for name in written.union(users, *(self._uses[name] for name in written)) & self.tags.keys():
            self._published.pop(self._marker(name), None)
            if with_tags:
                for tag in self.tags[name]:
                    self._digests.pop(tag, None)

    def note_stale(self, names: Iterable[str]) -> None:
        """No tag can point to an image that was built a moment ago, so there is no need to ask."""
        self._digests |= {tag: None for name in names for tag in self.tags.get(name, ())}

    def _read(self, name: str) -> Published | None:
        digest = self._registry.digest(name)
        return Published(digest, images.layers_of(self._registry, repository(name), digest)) if digest else None

    def _marker(self, name: str) -> str:
        return self.waiting_tags(name)[0]

    def waiting_tags(self, name: str) -> list[str]:
        """Where each of the image's repositories gets it before the declared tags move."""
        image = self._hashed.images.get(name)
        tag = f"{FORMAT}-{image.fingerprint}" if image else f"multi-df-staged-{name}"
        return list(dict.fromkeys(f"{repository(each)}:{tag}" for each in self.tags[name]))

    def _is_usable(self, name: str, built: Collection[str]) -> bool:
        """Whether it is published, and stands on its published parent on every platform."""
        published = self._published[self._marker(name)]
        if published is None:
            return False
        project = self._hashed.graph.project
        for platform in project.platforms_of(name):
            ancestors = graph.ancestors(Goal(name, ("",), platform), self._hashed.graph.inputs)
            parent = next((each for each in ancestors if each.image in self.tags), None)
            if parent is None or parent.image in built:
                continue
            below = self._layers(parent)
            own = self._layers(Goal(name, ("",), platform))
            if below is not None and own is not None and own[: len(below)] != below:
                return False
        return True

    def _layers(self, goal: Goal) -> list[str] | None:
        """None if the image is not published for that platform."""
        published = self._published[self._marker(goal.image)]
        wanted = self._hashed.graph.project.machine(goal.platform)
        if published is None or goal not in self._hashed.graph.own_goals(goal.image):
            return None
        if len(published.layers) == 1:
            return list(*published.layers.values())
        layers = published.layers.get(wanted._replace(os_version="", os_features=()))
        return None if layers is None else list(layers)

    def _step(self, name: str, is_built: bool, with_tags: bool) -> Step:
        image, project = self._hashed.images.get(name), self._hashed.graph.project
        tags, fingerprint = self.tags[name], image.fingerprint if image else None
        step = Step(
            Action.BUILD,
            fingerprint,
            None,
            tags,
            self._uses[name],
            self.levels[name],
            tags,
            frozenset(map(project.machine, project.platforms_of(name))),
        )
        published = None if is_built else self._published[self._marker(name)]
        if published is None:
            return step
        stale = tuple(tag for tag in tags if with_tags and self._digests[tag] != published.digest)
        return step._replace(action=Action.RETAG if stale else Action.KEEP, digest=published.digest, stale=stale)
