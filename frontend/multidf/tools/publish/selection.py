"""Sorts the targets of one run by what `bake --push` would do with them, and describes the pushed ones for the planner.

A target is *pushed* if it has a name in a registry and an output that goes there. A *job* is a selected target that
runs at each publish: it has another output or a `call`, or nothing else would build it. Any other target is a *part* of
the images that use it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import networkx

from multidf.base.diagnostics.errors import BuildError
from multidf.base.files import globs
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler import variants
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs import fingerprint
from multidf.compiler.inputs.graph import ancestors
from multidf.compiler.program.spec import ImageSpec
from multidf.tools import exports
from multidf.tools.bakereader.specs import full_tag
from multidf.tools.bakereader.targets import DEFAULT_GROUP
from multidf.tools.fingerprints.hashing import Hashed, hash_images
from multidf.tools.fingerprints.stamps import Stamps
from multidf.tools.graph import ImageGraph
from multidf.tools.publish.plan import Part, PushedImage
from multidf.tools.publish.stages import SharedStages
from multidf.tools.sources.world import World

_BUILDER_ARGS = frozenset(f"BUILD{name}" for name in ("PLATFORM", "OS", "OSVERSION", "ARCH", "VARIANT"))
_BUILD_FIELDS = ("file", "inline", "context", "target", "build_args", "labels", "contexts", "platforms")


class Wish(NamedTuple):
    # None means the default group, or every image.
    names: Sequence[str] | None = None
    # Names and globs.
    rebuild: Sequence[str] = ()
    stamps: Stamps = Stamps()
    # The flags for bake that count in the fingerprints.
    flags: Sequence[str] = ()
    only_platforms: Collection[Platform] = ()


def pushed_names(spec: ImageSpec) -> list[str]:
    """Its tags in registries, or the bare repositories to which it goes by digest."""
    outputs = exports.pushing(spec.outputs)
    if not outputs or spec.settings.get("call", "build") != "build":
        return []
    return [tag for tag in dict.fromkeys(spec.tags) if tag != spec.local_tag] or exports.names(outputs)


class Selection:
    def __init__(self, world: World, wish: Wish) -> None:
        self._world = world
        self._wish = wish
        self.graph = graph = world.graph
        self._project = project = graph.project
        members = project.default_members() if wish.names is None else project.members(wish.names)
        self.asked = list(map(project.image_name, members))
        graph.require(self.asked)
        rebuilt = self._named_for_rebuild()
        self._pushed = {spec.name for spec in project.specs.values() if pushed_names(spec) and not spec.unlinked}
        self.stages = SharedStages(graph, set(graph.edges), self._pushed)
        self._pushed |= {spec.name for spec in project.specs.values() if pushed_names(spec)}
        # An edge runs from an image to its user, also where that has it as a stage.
        self._uses = graph.edges.copy()
        self._uses.add_edges_from((each, user) for user, earlier in self.stages.edges().items() for each in earlier)
        if not networkx.is_directed_acyclic_graph(self._uses):
            names = " and ".join(edge[0] for edge in networkx.find_cycle(self._uses))
            raise BuildError(f"the images {names} use each other, each on another platform, so none can come first")
        # Their users are rebuilt too, selected or not. Otherwise those would stay on the old build.
        users = self._with_users(rebuilt).intersection(self._pushed, self._reachable)
        wanted = graph.with_used([*self.asked, *sorted(users)])
        self.rebuild = dict.fromkeys(sorted(self._with_users(rebuilt).intersection(wanted)), "--rebuild")
        self._wanted = set(wanted)
        needed = self._wanted.union(
            *(networkx.ancestors(self._uses, name) for name in wanted if name in self.stages.uses)
        )
        self.hashed = hash_images(graph, sorted(needed), world, wish.stamps, wish.flags)
        self._order = [name for name in networkx.lexicographical_topological_sort(self._uses) if name in needed]
        self._wholes = self._fingerprints_for_any_builder() if wish.only_platforms else {}
        self.parts: dict[str, list[str]] = {}
        self.images = list(self._images())
        self.jobs = [name for name in self.asked if self._is_job(name)]
        for name in (name for name in self._order if name in self._wanted):
            _check_outputs(project.spec(name), is_selected=name in self.asked)
        self._refuse_guesses()
        _refuse_shared_tags(image for image in self.images if self.is_wanted(image.name))

    def is_wanted(self, name: str) -> bool:
        """Whether it is selected, or used by what is. An earlier stage is not, unless it is selected itself."""
        return name in self._wanted

    def _named_for_rebuild(self) -> set[str]:
        """A glob reaches only what a plain `publish` would build. A name reaches any image."""
        project, found = self._project, set[str]()
        everything = list(map(project.image_name, project.members(None))) if self._wish.rebuild else []
        # An error in an image that has no part in this run must not stop it.
        self.graph.add([project.as_target(name) for name in everything])
        for pattern in self._wish.rebuild:
            names = project.members([pattern])
            if not globs.is_literal(pattern):
                names = [name for name in names if name in self.graph.edges]
            if not names:
                raise BuildError(f"--rebuild {pattern}: no image matches")
            found.update(map(project.image_name, names))
        self.graph.require(sorted(found))
        self._reachable = set(self.graph.edges)
        return found

    def _with_users(self, names: Iterable[str]) -> set[str]:
        return {name for layer in networkx.bfs_layers(self._uses, list(names)) for name in layer}

    def _images(self) -> Iterator[PushedImage]:
        uses: dict[str, list[str]] = {}
        unseen = self._with_users(self.hashed.unseen)
        for name in self._order:
            direct = sorted(self._uses.predecessors(name))
            parts = [each for each in direct if each not in self._pushed]
            self.parts[name] = list(dict.fromkeys([*parts, *(below for each in parts for below in self.parts[each])]))
            uses[name] = sorted(
                {below for each in direct for below in ([each] if each in self._pushed else uses[each])}
            )
            if name in self._pushed:
                yield self._image(name, uses[name], name in unseen)

    def _image(self, name: str, uses: Sequence[str], is_unseen: bool) -> PushedImage:
        spec, members = self._project.spec(name), [name, *self.parts[name]]
        self._project.tags_of(name)
        names = pushed_names(spec)
        is_by_digest = all(map(exports.is_by_digest, exports.pushing(spec.outputs)))
        machines = list(dict.fromkeys(map(self._project.machine, self._project.platforms_of(name))))
        stages = [(earlier, user) for user in members for earlier in self.stages.uses.get(user, ())]
        hashed = None if is_unseen else self.hashed.images[name]
        image = PushedImage(
            name,
            hashed and self._wholes.get(name, hashed.fingerprint),
            () if is_by_digest else tuple(names),
            tuple(dict.fromkeys(reference.parse(each).name for each in names)),
            tuple(map(str, machines)),
            tuple(uses),
            tuple(stages),
            self._parents(name, uses),
            self._why_always(members) or ("it uses an image that is built at each run" if is_unseen else ""),
            is_bystander=name not in self._wanted,
        )
        own = [each for each in machines if each in self._wish.only_platforms]
        if not self._wish.only_platforms or own == machines:
            return image
        value = hashed and fingerprint.of_part({each: hashed.by_platform[each] for each in own})
        return image._replace(part=Part(value, tuple(map(str, own))), is_bystander=image.is_bystander or not own)

    def _why_always(self, members: Sequence[str]) -> str:
        for spec in map(self._project.spec, members):
            key = next(filter(spec.settings.get, ("no-cache", "no-cache-filter")), "")
            if reason := self.hashed.unseen.get(spec.name) or (key and f"it has `{key}`"):
                return reason if spec.name == members[0] else f"{spec.name}: {reason}"
        return ""

    def _parents(self, name: str, uses: Sequence[str]) -> dict[str, tuple[str, str]] | None:
        """See `PushedImage.parents`."""
        found, machine = {}, self._project.machine
        for goal in self.graph.own_goals(name):
            line = list(self._line_of(goal))
            if not set(uses) <= {each.image for each in line}:
                return None
            parent = next((each for each in line if each.image in self._pushed), None)
            if parent and machine(parent.platform) in map(machine, self._project.platforms_of(parent.image)):
                found[str(machine(goal.platform))] = parent.image, str(machine(parent.platform))
        return found

    def _line_of(self, goal: Goal) -> Iterator[Goal]:
        """The images whose layers it starts with, the nearest first."""
        for each in (goal, *ancestors(goal, self.graph.inputs)):
            if each != goal:
                yield each
            uses = (use for listed in self.stages.uses.get(each.image, {}).values() for use in listed)
            yield from (use.earlier for use in uses if use.user == each and use.is_base)

    def _fingerprints_for_any_builder(self) -> Mapping[str, str]:
        """Runners of two architectures must agree on the fingerprint of an image that asks which of them builds it."""
        asking = {goal.image for goal, each in self.graph.inputs.items() if each.depends_on(_BUILDER_ARGS)}
        names = sorted(self._with_users(asking).intersection(self.hashed.images))
        each_builder: list[Hashed] = []
        for builder in variants.BUILDERS if names else ():
            project = self._project._replace(compiler=variants.for_builder(self._project.compiler, builder))
            graph = ImageGraph(project, self.graph.purpose)
            each_builder.append(hash_images(graph, names, self._world, self._wish.stamps, self._wish.flags))
        return {name: fingerprint.digest([each.images[name].fingerprint for each in each_builder]) for name in names}

    def _refuse_guesses(self) -> None:
        """An image that only a FROM brings into the run must be the only one that its tag can mean."""
        project = self._project
        linked = {used for name in self._wanted for used in project.spec(name).links.values()}
        by_tag = self._wanted.intersection(self._pushed).difference(self.asked, linked)
        default = set(project.definition.groups.get(DEFAULT_GROUP, ()))
        for rival in (spec for spec in project.specs.values() if spec.shadowed_tags and spec.name in self._pushed):
            for spec in map(project.spec, sorted(by_tag - {rival.name})):
                shared = set(map(full_tag, spec.tags)).intersection(map(full_tag, rival.shadowed_tags))
                is_chosen = spec.name in default and rival.name not in default
                if shared and not is_chosen and any(getattr(spec, key) != getattr(rival, key) for key in _BUILD_FIELDS):
                    problem = f"{spec.name} and {rival.name} differ, but both have the tag {min(shared)}"
                    raise BuildError(f"{problem}: name the one to publish")

    def _is_job(self, name: str) -> bool:
        spec, only = self._project.spec(name), self._wish.only_platforms
        if only and not any(self._project.machine(each) in only for each in self._project.platforms_of(name)):
            return False
        others = exports.others(spec.outputs)
        if name in self._pushed:
            return any(each.get("type") != "cacheonly" for each in others)
        has_user = not self._wanted.isdisjoint(self.graph.edges.successors(name))
        return bool(others or spec.settings.get("call")) or not has_user


def _check_outputs(spec: ImageSpec, is_selected: bool) -> None:
    """Refuses those that we would otherwise pass over in silence."""
    pushes, names = exports.pushing(spec.outputs), pushed_names(spec)
    is_selected &= spec.settings.get("call", "build") == "build"
    by_digest = list(filter(exports.is_by_digest, pushes))
    problem = ""
    if names and by_digest and by_digest != pushes:
        problem = "pushes both by digest and under a tag: make a target for each"
    elif by_digest and any(reference.parse(name).tag for name in names):
        problem = "has a tag, and so cannot be pushed by digest: give it a bare repository"
    elif is_selected and any(map(exports.demands_a_push, pushes)) and not (spec.tags or exports.names(pushes)):
        problem = "has no tag, but an output that pushes"
    elif is_selected and any(map(exports.is_to_stdout, spec.outputs)):
        problem = "writes to standard output, where publish prints its result: give the output a `dest`"
    if problem:
        raise BuildError(f"{spec.name} {problem}", spec.place)


def _refuse_shared_tags(images: Iterable[PushedImage]) -> None:
    owners: dict[str, PushedImage] = {}
    for image in images:
        for tag in image.tags:
            owner = owners.setdefault(str(reference.parse(tag).with_default_tag()), image)
            if owner is not image and (image.fingerprint is None or owner.fingerprint != image.fingerprint):
                problem = f"{owner.name} and {image.name} differ, but both have the tag {tag}"
                raise BuildError(f"{problem}: publish only one of them")
