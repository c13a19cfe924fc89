"""A small client for the rig's registry. Call it from inside the namespace."""

import gzip
import hashlib
import json
import urllib.request
from collections.abc import Mapping, Sequence
from typing import Any

ADDRESS = ("127.0.0.1", 5000)
HOST = "127.0.0.1:5000"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "application/vnd.oci.image.index.v1+json"
_ACCEPT = f"{_MANIFEST},{_INDEX},application/vnd.docker.distribution.manifest.v2+json"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _send(method: str, url: str, body: bytes | None = None, media_type: str = "application/octet-stream") -> Any:
    url = url if url.startswith("http") else f"http://{HOST}/v2/{url}"
    return _DIRECT.open(
        urllib.request.Request(url, body, {"Content-Type": media_type, "Accept": _ACCEPT}, method=method)
    )


def _describe(content: bytes, media_type: str) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "size": len(content)}


def _push_blob(repository: str, content: bytes, media_type: str) -> dict[str, Any]:
    descriptor = _describe(content, media_type)
    upload = _send("POST", f"{repository}/blobs/uploads/").headers["Location"]
    _send("PUT", f"{upload}&digest={descriptor['digest']}", content)
    return descriptor


def _push_manifest(repository: str, tag: str, media_type: str, **fields: Any) -> dict[str, Any]:
    content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
    descriptor = _describe(content, media_type)
    _send("PUT", f"{repository}/manifests/{tag or descriptor['digest']}", content, media_type)
    return descriptor


def push(
    name: str,
    layers: Sequence[bytes],
    config: Mapping[str, Any],
    platforms: Sequence[str] = ("linux/amd64", "linux/arm64"),
    **image_fields: Any,
) -> None:
    """Push the same tar layers under each platform. One platform gives a bare manifest, not an index."""
    repository, _, tag = name.partition(":")
    pushed = [
        _push_blob(repository, gzip.compress(layer, 1, mtime=0), "application/vnd.oci.image.layer.v1.tar+gzip")
        for layer in layers
    ]
    manifests = []
    for platform in platforms:
        fields = dict(zip(("os", "architecture", "variant"), platform.split("/"), strict=False))
        image = {
            **fields,
            "created": "2024-01-01T00:00:00Z",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [_describe(layer, "")["digest"] for layer in layers]},
            "history": [{"created": "2024-01-01T00:00:00Z", "created_by": f"stand-in for {name}"} for _ in layers],
            **image_fields,
        }
        blob = _push_blob(repository, json.dumps(image).encode(), "application/vnd.oci.image.config.v1+json")
        manifest = _push_manifest(repository, tag if len(platforms) == 1 else "", _MANIFEST, config=blob, layers=pushed)
        manifests.append({**manifest, "platform": fields})
    if len(platforms) > 1:
        _push_manifest(repository, tag, _INDEX, manifests=manifests)
