"""What hack/golden runs."""

import json

from integration.support import differential, images
from integration.support.clients import REPO
from integration.support.gateway import BRIDGE, BUILT_IN, Gateway
from rig.rig import Rig
from tests.support.cases import CASES
from tests.support.compare import as_converted, readable

IMAGES = ["library/busybox", "library/alpine", "library/ubuntu", "test/rich", "test/empty", "test/onbuild-assets"]


def main():
    rig = Rig()
    rig.up()
    images.push_all(rig)
    golden = {"images": {}, "cases": {}}
    with Gateway(rig) as gateway:
        for name in (f"docker.io/{image}:latest" for image in IMAGES):
            reply = gateway.call(
                BRIDGE, "ResolveImageConfig", Ref=name, Platform={"OS": "linux", "Architecture": "amd64"}
            )
            golden["images"][name] = [reply.Digest, reply.Config.decode()]
        for name, (text, opts, _) in CASES.items():
            if name.startswith(("trap", "language")) and "platform" not in opts:
                reply = gateway.solve(BUILT_IN, opts | differential.FIXED, differential.one_file(text))
                converted = as_converted(reply.definitions[""])
                config = reply.metadata["containerimage.config"].decode()
                golden["cases"][name] = {
                    "digests": sorted(converted["def"]),
                    "ops": readable(converted),
                    "config": config,
                }
    sections = (
        f'"{section}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value, sort_keys=True)}" for key, value in entries.items())
        + "\n}"
        for section, entries in golden.items()
    )
    (REPO / "tests/golden.json").write_text("{" + ",\n".join(sections) + "}\n")


main()
