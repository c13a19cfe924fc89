"""Copies what refers to an image without being part of it, such as signatures."""

from collections.abc import Sequence

from multidf.tools.registry import images
from multidf.tools.registry.client import RegistryError
from multidf.tools.registry.destinations import Destinations
from multidf.tools.registry.manifests import OCI_INDEX, Descriptor, Manifest

# cosign keeps these under tags that are named after the image's digest.
_COSIGN_ENDINGS = (".sig", ".att", ".sbom")


def copy(destinations: Destinations, source: str, target: str, digests: Sequence[str]) -> None:
    """Those of these manifests, and those of the referrers in turn."""
    subjects = list(digests)
    for digest in subjects:
        found, _ = _listed(destinations, source, digest)
        for each in found:
            images.copy(destinations, source, target, each["digest"])
            subjects += {each["digest"]}.difference(subjects)
        if found:
            _list(destinations, target, digest, found)
        for tag in (_tag_of(digest) + ending for ending in _COSIGN_ENDINGS):
            # The target's own signatures stay.
            if (held := destinations.digest(f"{source}:{tag}")) and not destinations.digest(f"{target}:{tag}"):
                destinations.registry.put_manifest(f"{target}:{tag}", images.copy(destinations, source, target, held))


def _tag_of(digest: str) -> str:
    return digest.replace(":", "-")


def _listed(destinations: Destinations, repository: str, digest: str) -> tuple[list[Descriptor], bool]:
    """The referrers, and whether the registry lists them itself. Otherwise clients keep an index under a tag."""
    try:
        by_registry = destinations.registry.referrers(repository, digest)
    except RegistryError as error:
        if error.status not in (400, 403, 405, 406):
            raise
        by_registry = None
    index = None if by_registry else destinations.manifest(f"{repository}:{_tag_of(digest)}")
    return [*(by_registry or ()), *(index.children if index else ())], by_registry is not None


def _list(destinations: Destinations, repository: str, digest: str, referrers: Sequence[Descriptor]) -> None:
    known, is_listed_by_registry = _listed(destinations, repository, digest)
    new = [each for each in referrers if each["digest"] not in (other["digest"] for other in known)]
    if new and not is_listed_by_registry:
        index = Manifest.of({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [*known, *new]})
        destinations.registry.put_manifest(f"{repository}:{_tag_of(digest)}", index)
