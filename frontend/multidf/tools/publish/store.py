"""All that `publish` and `tag` write to a registry by themselves: records, fingerprint tags, copies and tags."""

from collections.abc import Collection, Iterable, Sequence

from multidf.base.oci import reference
from multidf.tools.parallel import parallel_map
from multidf.tools.publish import survey
from multidf.tools.publish.record import Record, RecordTag, fingerprint_tag, short
from multidf.tools.registry import images, referrers
from multidf.tools.registry.client import RegistryError
from multidf.tools.registry.destinations import Destinations
from multidf.tools.registry.manifests import Manifest

# What registries answer when an immutable tag is to be overwritten.
_REFUSALS = (400, 401, 403, 405, 409, 412)


class Store:
    def __init__(self, destinations: Destinations) -> None:
        self.destinations = destinations
        self._registry = destinations.registry
        self._manifests: dict[tuple[str, str], Manifest] = {}

    def manifest(self, repository: str, digest: str) -> Manifest:
        if (repository, digest) not in self._manifests:
            self.remember([repository], images.fetch(self.destinations, repository, digest))
        return self._manifests[repository, digest]

    def remember(self, repositories: Iterable[str], manifest: Manifest) -> None:
        self._manifests |= {(repository, manifest.digest): manifest for repository in repositories}

    def put(self, name: str, manifest: Manifest) -> None:
        try:
            self._registry.put_manifest(name, manifest)
        except RegistryError as error:
            # An immutable tag may refuse even what it holds already.
            if error.status not in _REFUSALS or self.destinations.digest(name) != manifest.digest:
                raise

    def add_record(self, repository: str, record: Record, inputs: bytes) -> None:
        self._registry.put_document(repository, inputs)
        self.put(f"{repository}:{record.tag}", record.with_inputs(inputs).manifest())

    def mark(self, repository: str, record: Record, listed: Collection[str]) -> None:
        """Sets the fingerprint tag, unless it is immutable and holds an earlier build. `listed` are the known tags."""
        name = f"{repository}:{fingerprint_tag(record.fingerprint)}"
        held = self.destinations.digest(name)
        if held == record.digest:
            return
        recorded = {tag.digest for tag in map(RecordTag.parse, listed) if tag}
        if held and short(held) not in recorded and short(held) not in self._recorded_now(repository):
            # This tag is all that shows an earlier release to be right, so that gets a record first.
            earlier = survey.unrecorded(self.destinations, repository, record.fingerprint, held)
            if earlier:
                self.add_record(repository, earlier._replace(key=record.key), b"{}")
        try:
            self._registry.put_manifest(name, self.manifest(repository, record.digest))
        except RegistryError as error:
            if error.status not in _REFUSALS or not self.destinations.digest(name):
                raise

    def _recorded_now(self, repository: str) -> set[str]:
        return {tag.digest for tag in map(RecordTag.parse, self.destinations.tags(repository)) if tag}

    def copy(self, source: str, target: str, record: Record) -> None:
        """The image with its signatures and other referrers, and then its record."""
        images.copy(self.destinations, source, target, record.digest)
        referrers.copy(self.destinations, source, target, [record.digest, *record.manifests])
        if record.inputs and (stored := self.destinations.digest(f"{source}:{record.tag}")):
            self.put(f"{target}:{record.tag}", images.copy(self.destinations, source, target, stored))

    def set_tags(self, moves: Iterable[tuple[int, str, Sequence[str]]]) -> None:
        """Each has a level, a digest and tags. Parents come first, so that whoever pulls a child finds its parent."""
        by_level: dict[int, dict[str, str]] = {}
        for level, digest, tags in moves:
            by_level.setdefault(level, {}).update(dict.fromkeys(tags, digest))
        for _, digests in sorted(by_level.items()):
            parallel_map(self._set_tag, digests.items())

    def _set_tag(self, move: tuple[str, str]) -> None:
        tag, digest = move
        self.put(tag, self.manifest(reference.parse(tag).name, digest))
