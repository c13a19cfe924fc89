"""Gathers what the registries hold of each image, for the planner. It changes nothing.

Most images are kept, so it first takes a *glance*: the list of tags, what each declared tag holds, and the record of
that one build. Only an image that is not kept then gets a closer look, at its other builds and its history.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci import reference
from multidf.tools.parallel import parallel_map
from multidf.tools.publish import record as records
from multidf.tools.publish.plan import Action, Build, Decision, Found, Layers, PushedImage, Rules, plan
from multidf.tools.publish.record import Record, RecordTag, fingerprint_tag, key_of, short
from multidf.tools.registry import images as registry_images
from multidf.tools.registry.client import BadContent
from multidf.tools.registry.destinations import Destinations
from multidf.tools.registry.images import Missing

# Of the builds with one fingerprint that no tag holds, only the latest are read.
_MOST_BUILDS = 8


def keys_of(image: PushedImage) -> list[str]:
    """The keys of its records. That of the builds which this run makes comes first."""
    return [*([key_of(image.name, image.part.platforms)] if image.part else []), key_of(image.name)]


class Survey:
    """`reuse` has the prefix to copy from for each prefix of ours. With `verifies`, layers are checked too."""

    def __init__(
        self,
        destinations: Destinations,
        images: Sequence[PushedImage],
        reuse: Mapping[str, str] = {},
        verifies: bool = False,
    ) -> None:
        self._destinations = destinations
        self._images = {image.name: image for image in images}
        self._reuse = reuse
        self._verifies = verifies
        self._tags: dict[str, frozenset[str]] = {}
        self._records: dict[str, list[RecordTag]] = {}
        self._held: dict[str, str | None] = {}
        self._read = cache(partial(read_record, destinations))
        self._layers = cache(self._read_layers)
        # Each repository with the digest of an image that it has whole.
        self._whole: set[tuple[str, str]] = set()
        self._own: dict[str, Build] = {}
        self._examined: set[str] = set()
        self.found: dict[str, Found] = {}

    def plan(self, rules: Rules) -> dict[str, Decision]:
        images = list(self._images.values())
        pending = [image for image in images if image.name not in self.found]
        while True:
            self._look_at(pending)
            decisions = plan(images, self.found, rules)
            unsettled = (name for name, each in decisions.items() if each.action in (Action.BUILD, Action.RETAG))
            pending = [self._images[name] for name in unsettled if name not in self._examined]
            if not pending:
                return decisions
            self._examined.update(image.name for image in pending)

    def tags_in(self, repository: str) -> Collection[str]:
        return self._tags.get(repository, ())

    def note_built(self, name: str, build: Build) -> None:
        """A list of tags may lag behind, so this run's own builds are not left to it."""
        self._own[name] = build
        self.note_copied(build, [each for each in self._images[name].repositories if each not in build.absent_from])

    def note_copied(self, build: Build, repositories: Iterable[str]) -> None:
        self._whole.update((repository, build.record.digest) for repository in repositories)

    def forget(self, names: Collection[str]) -> None:
        """For images that were written to. Another run may have written to their neighbours, so those go too."""
        users = (image.name for image in self._images.values() if not set(image.uses).isdisjoint(names))
        for name in {*names, *users}.union(*(self._images[name].uses for name in names)):
            self.found.pop(name, None)
            self._examined.discard(name)
            for tag in self._images[name].tags:
                self._held.pop(tag, None)
            for repository in self._images[name].repositories:
                self._tags.pop(repository, None)

    def _look_at(self, images: Sequence[PushedImage]) -> None:
        tags = (tag for image in images for tag in (*image.tags, *self._offering(image)) if tag not in self._held)
        # The tags come first. A run writes a record before it moves a tag, so the list then has that record.
        self._held |= parallel_map(self._destinations.digest, tags)
        unlisted = (each for image in images for each in self._repositories(image) if each not in self._tags)
        for repository, listed in parallel_map(self._destinations.tags, unlisted).items():
            self._tags[repository] = listed
            self._records[repository] = sorted(filter(None, map(RecordTag.parse, listed)), reverse=True)
        self.found |= parallel_map(lambda name: self._found(self._images[name]), (image.name for image in images))
        unrecorded = (name for name, each in self.found.items() if any(one.record.uses is None for one in each.builds))
        self.found |= parallel_map(self._with_layers, [name for name in unrecorded if self._images[name].parents])

    def _reused(self, name: str) -> list[str]:
        """Where `--reuse-from` looks for a repository or a tag."""
        parsed = reference.parse(name)
        prefixes = [each for each in self._reuse if f"{parsed.name}/".startswith(f"{each}/")]
        return [self._reuse[each] + str(parsed).removeprefix(each) for each in sorted(prefixes, key=len)[-1:]]

    def _offering(self, image: PushedImage) -> list[str]:
        return [each for tag in image.tags for each in self._reused(tag)]

    def _repositories(self, image: PushedImage) -> list[str]:
        reused = (each for repository in image.repositories for each in self._reused(repository))
        return list(dict.fromkeys([*image.repositories, *reused]))

    def _found(self, image: PushedImage) -> Found:
        held = {tag: self._held[tag] for tag in image.tags}
        offered = {self._held[tag] for tag in self._offering(image)} - {None}
        repositories, keys = self._repositories(image), keys_of(image)
        history = sorted(((tag, each) for each in repositories for tag in self._records[each]), reverse=True)
        own = [(tag, repository) for tag, repository in history if tag.key in keys]
        is_examined = image.name in self._examined
        named = set(filter(None, [*held.values(), *offered]))
        listed = list(self._candidates(image, history, named, is_examined))
        builds = [self._build(image, *each) for each in listed]
        found = Found(
            held,
            _distinct(filter(None, builds)),
            rebuilt=max((tag.serial for tag, _ in own if tag.is_rebuild), default=0),
            latest=history[0][0].serial if history else 0,
            offered=offered.pop() if len(offered) == 1 else None,
            is_damaged=None in builds,
        )
        if not is_examined:
            return found
        of_held = [each for each in history if each[0].digest in map(short, filter(None, held.values()))]
        # A build whose record cannot be read has steps of unknown age.
        last = (self._read(*own[0]) or Record("", "")) if own else None
        readable = (Build(record, each[1]) for each in (*of_held[:1], *own[:1]) if (record := self._read(*each)))
        return found._replace(last=last, compared=next(readable, None))

    def _candidates(
        self, image: PushedImage, history: Sequence[tuple[RecordTag, str]], named: Collection[str], is_examined: bool
    ) -> Iterator[tuple[Record | None, str]]:
        """The records that may be the image's, each with its repository. None stands for one that is damaged."""
        if own := self._own.get(image.name):
            yield own.record, own.repository
        values = list(filter(None, [image.fingerprint, image.part and image.part.fingerprint]))
        matching = [each for each in history if each[0].fingerprint in map(short, values)]
        # Of several records of one digest, a glance reads the latest.
        latest = {(tag.digest, repository): (tag, repository) for tag, repository in reversed(matching)}
        held = [each for each in latest.values() if each[0].digest in map(short, named)]
        further = matching[: _MOST_BUILDS if is_examined else 0 if image.tags else 1]
        for tag, repository in dict.fromkeys([*(held if is_examined else sorted(held)[::-1][:2]), *further]):
            if not (own and tag == own.record.tag):
                record = self._read(tag, repository)
                yield record if record and record.fingerprint in values else None, repository
        if image.fingerprint and (is_examined or not (held or own)):
            yield from self._unrecorded(image, image.fingerprint, {tag.digest for tag, _ in history})

    def _unrecorded(
        self, image: PushedImage, value: str, recorded: Collection[str]
    ) -> Iterator[tuple[Record | None, str]]:
        """An image that has only its fingerprint tag."""
        for repository in self._repositories(image):
            # A registry that lists no tags may have some all the same.
            if fingerprint_tag(value) in self._tags[repository] or (
                not self._tags[repository] and any(map(self._held.get, image.tags))
            ):
                digest = self._destinations.digest(f"{repository}:{fingerprint_tag(value)}")
                if digest and short(digest) not in recorded:
                    yield unrecorded(self._destinations, repository, value, digest), repository

    def _build(self, image: PushedImage, record: Record | None, repository: str) -> Build | None:
        if record is None or not self._is_whole(repository, record):
            return None
        absent_from = tuple(each for each in image.repositories if not self._is_whole(each, record))
        own = self._own.get(image.name)
        return Build(record, repository, absent_from, is_own=own is not None and own.record == record)

    def _is_whole(self, repository: str, record: Record) -> bool:
        if (repository, record.digest) not in self._whole:
            tags = (tag for tag in self._tags_holding(record.digest) if reference.parse(tag).name == repository)
            digests = [*record.manifests, *([] if any(tags) else [record.digest])]
            if not all(self._destinations.digest(f"{repository}@{digest}") for digest in digests):
                return False
            if self._verifies and not registry_images.has_blobs(self._destinations, repository, record.digest):
                return False
            self._whole.add((repository, record.digest))
        return True

    def _tags_holding(self, digest: str) -> list[str]:
        return [tag for tag, held in self._held.items() if held == digest]

    def _with_layers(self, name: str) -> Found:
        """Adds the layers by which a build without a record must show that it stands on its parent."""
        found, parents = self.found[name], (self._images[name].parents or {}).values()
        builds = [each for each in found.builds if each.record.uses is None]
        builds += (each for parent, _ in parents for each in self.found[parent].builds)
        return found._replace(
            layers={each.record.digest: self._layers(each.repository, each.record.digest) for each in builds}
        )

    def _read_layers(self, repository: str, digest: str) -> Layers:
        with suppress(Missing, BadContent):
            found = registry_images.layers_of(self._destinations, repository, digest)
            return {str(platform): layers for platform, layers in found.items()}
        return {}


def _distinct(builds: Iterable[Build]) -> list[Build]:
    """One record may lie in several repositories. One of the image's own is the better source."""
    ordered = sorted(builds, key=lambda each: len(each.absent_from), reverse=True)
    return list({each.record.tag: each for each in ordered}.values())


def read_record(destinations: Destinations, tag: RecordTag, repository: str) -> Record | None:
    with suppress(BadContent):
        manifest = destinations.manifest(f"{repository}:{tag}")
        return manifest and records.read(tag, manifest)
    return None


def unrecorded(destinations: Destinations, repository: str, value: str, digest: str) -> Record | None:
    """What the image itself tells of its build. None if it is gone."""
    with suppress(Missing):
        return Record(value, digest, registry_images.fetch(destinations, repository, digest).platforms())
    return None


def prefixes(pairs: Sequence[tuple[str, str]], images: Sequence[PushedImage]) -> dict[str, str]:
    """The `TO=FROM` of `--reuse-from`, spelled as whole names are."""

    def spelled(prefix: str) -> str:
        try:
            return reference.parse(f"{prefix.rstrip('/')}/x").name.removesuffix("/x")
        except BuildError as error:
            raise error.within(f"--reuse-from {prefix}") from None

    found = {spelled(target): spelled(source) for target, source in pairs}
    for target in found:
        if not any(f"{each}/".startswith(f"{target}/") for image in images for each in image.repositories):
            raise BuildError(f"--reuse-from: no image has a repository under {target}")
    return found
