"""The build record: a stored format, which docs/records.md specifies. It does no I/O.

A record is a small manifest in the image's repository, under a tag that is new for each build. So nothing is ever
overwritten, and the list of tags alone tells which builds there are, and in which order.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from multidf.compiler.inputs import fingerprint
from multidf.tools.registry.manifests import OCI_MANIFEST, Descriptor, Manifest, digest_of

VERSION = 1
MEDIA_TYPE = "application/vnd.multi-df.record.v1+json"
_ANNOTATION = "multi-df.record"
_LONGEST_ANNOTATION = 1 << 20
_TAG = re.compile(r"mdfr-(\d{13})-([0-9a-f]{8})-([0-9a-f]{16})-([0-9a-f]{16})(-rebuild)?")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
# The serials of the records that are added to an image which was published without one.
UNCHECKED, CHECKED = 0, 1


def key_of(name: str, platforms: Iterable[str] = ()) -> str:
    """What tells an image's builds from those of others in its repository. `platforms` are those of a partial build."""
    return fingerprint.digest([name, *sorted(platforms)])[:8]


def short(digest: str) -> str:
    return digest.rpartition(":")[2][:16]


def fingerprint_tag(value: str) -> str:
    return f"{fingerprint.FORMAT}-{value}"


class RecordTag(NamedTuple):
    # The time in milliseconds, or one more than the repository's highest if that is later.
    serial: int
    key: str
    fingerprint: str
    digest: str
    # It was asked for without cache, so no earlier build of this image may get a tag again.
    is_rebuild: bool

    @staticmethod
    def parse(text: str) -> "RecordTag | None":
        match = _TAG.fullmatch(text)
        return match and RecordTag(int(match[1]), match[2], match[3], match[4], bool(match[5]))

    def __str__(self) -> str:
        return f"mdfr-{self.serial:013}-{self.key}-{self.fingerprint}-{self.digest}{'-rebuild' * self.is_rebuild}"

    @property
    def cache_tag(self) -> str:
        return cache_tag(self.serial, self.key)


def cache_tag(serial: int, key: str) -> str:
    return f"mdfc-{serial:013}-{key}"


class Record(NamedTuple):
    fingerprint: str
    digest: str
    # The entries of its index, each with its platform. That is empty for an attestation.
    manifests: Mapping[str, str] = {}
    # The digest of each published image that it was built from. None if that is not known.
    uses: Mapping[str, str] | None = None
    # When its steps last ran without cache, in seconds. None if that is not known.
    uncached: int | None = None
    serial: int = UNCHECKED
    key: str = ""
    is_rebuild: bool = False
    # The blob with the hashes of its inputs.
    inputs: Descriptor | None = None

    @property
    def tag(self) -> RecordTag:
        return RecordTag(self.serial, self.key, short(self.fingerprint), short(self.digest), self.is_rebuild)

    def with_inputs(self, data: bytes) -> "Record":
        return self._replace(inputs={"mediaType": MEDIA_TYPE, "digest": digest_of(data), "size": len(data)})

    def manifest(self) -> Manifest:
        """The blob is its config and its one layer, since some registries want a layer."""
        fields = {name: getattr(self, name) for name in ("fingerprint", "digest", "manifests", "uses", "uncached")}
        annotations = {_ANNOTATION: fingerprint.canonical({"version": VERSION, **fields})}
        document = {"config": self.inputs, "layers": [self.inputs], "annotations": annotations}
        return Manifest.of({"schemaVersion": 2, "mediaType": OCI_MANIFEST, **document})


def read(tag: RecordTag, manifest: Manifest) -> Record | None:
    """None if it is damaged, too large, of a later version, or not the record that its tag names."""
    with suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        text = manifest.document["annotations"][_ANNOTATION]
        fields = json.loads(text) if len(text) <= _LONGEST_ANNOTATION else {}
        values = (fields[name] for name in ("fingerprint", "digest", "manifests", "uses", "uncached"))
        record = Record(*values)._replace(serial=tag.serial, key=tag.key, is_rebuild=tag.is_rebuild)
        digests = [record.digest, *record.manifests.keys(), *({} if record.uses is None else record.uses).values()]
        is_valid = all(map(_DIGEST.fullmatch, digests)) and all(type(each) is str for each in record.manifests.values())
        if (
            fields["version"] == VERSION
            and is_valid
            and type(record.uncached) in (int, type(None))
            and record.tag == tag
        ):
            return record._replace(inputs=manifest.document["config"])
    return None
