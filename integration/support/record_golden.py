"""What hack/golden runs."""

import json

from integration.support import differential, images
from integration.support.gateway import BRIDGE, BUILT_IN, Gateway
from rig.rig import Rig
from tests.support import golden
from tests.support.cases import CASES

IMAGES = ["library/busybox", "library/alpine", "library/ubuntu", "test/rich", "test/empty", "test/onbuild-assets"]


def main():
    rig = Rig()
    rig.up()
    images.push_all(rig)
    for outdated in golden.FOLDER.glob("*.txt"):
        outdated.unlink()
    recorded = {}
    with Gateway(rig) as gateway:
        for name in (f"docker.io/{image}:latest" for image in IMAGES):
            reply = gateway.call(
                BRIDGE, "ResolveImageConfig", Ref=name, Platform={"OS": "linux", "Architecture": "amd64"}
            )
            recorded[name] = {"digest": reply.Digest, "config": json.loads(reply.Config)}
        for name in golden.RECORDED:
            text, opts, _ = CASES[name]
            reply = gateway.solve(BUILT_IN, opts | differential.FIXED, differential.one_file(text))
            rendered = golden.render(name, reply.definitions[""], reply.metadata["containerimage.config"])
            (golden.FOLDER / f"{name}.txt").write_bytes(rendered.encode())
    golden.IMAGES.write_text(json.dumps(recorded, indent=1, ensure_ascii=False) + "\n")


main()
