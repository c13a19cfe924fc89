"""A build's references and metadata, as exporters read them."""

from multidf.base.gocompat import jsonfmt
from multidf.base.oci.platform import Platform
from multidf.base.pb import gateway_pb2 as wire
from multidf.compiler.replies.products import PlatformBuild


def _exported_platform(build: PlatformBuild) -> Platform:
    """A Windows image runs only on the version of its base, so the list says which that is."""
    listed, own = build.platform, build.image.platform
    if listed.os == own.os == "windows":
        version, features = listed.os_version or own.os_version, listed.os_features or own.os_features
        return listed._replace(os_version=version, os_features=features)
    return listed


def metadata(builds: list[PlatformBuild], multi_platform: bool) -> dict[str, bytes]:
    listing = [{"ID": str(build.platform), "Platform": _exported_platform(build).as_json()} for build in builds]
    values = {"refs.platforms": jsonfmt.dumps({"Platforms": listing}).encode()}
    for build in builds:
        suffix = f"/{build.platform}" if multi_platform else ""
        values[f"containerimage.config{suffix}"] = build.image.to_json()
        if build.base_image:
            values[f"containerimage.base.config{suffix}"] = build.base_image.to_json()
        if build.epoch:
            values[f"source.date.epoch{suffix}"] = str(build.epoch.seconds).encode()
    return values


def result(builds: list[PlatformBuild], refs: list[str], values: dict[str, bytes], multi_platform: bool) -> wire.Result:
    """`refs` are those of the builds, and then those of their SBOM scans."""
    reply = wire.Result(metadata=values)
    for build, ref in zip(builds, refs, strict=False):
        (reply.refs.refs[str(build.platform)] if multi_platform else reply.ref).CopyFrom(wire.Ref(id=ref))
    for build, ref in zip(builds, refs[len(builds) :], strict=False):
        reply.attestations[str(build.platform)].attestation.add(
            kind=wire.Bundle,
            ref=wire.Ref(id=ref),
            metadata={"reason": b"sbom", "sbom-core": b"sbom"},
            inTotoPredicateType="https://spdx.dev/Document",
        )
    return reply
