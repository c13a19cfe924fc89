"""Base images with particular configs."""

import io
import tarfile

from rig import registry, standins
from rig.places import locked

RICH = {
    "User": "nobody:nogroup",
    "ExposedPorts": {"1/tcp": {}},
    "Env": ["A=from-image", "DIR=/srv", "A=again", "BARE"],
    "Entrypoint": ["/entry"],
    "Cmd": ["serve"],
    "Volumes": {"/data": {}},
    "WorkingDir": "/home",
    "Labels": {"z": "<&>", "a": "é"},
    "StopSignal": "SIGINT",
    "Healthcheck": {"Test": ["CMD", "true"], "Interval": 5_000_000_000},
    "Shell": ["/bin/sh", "-ec"],
    "Hostname": "an unknown field",
}
SCANNER = b"""#!/bin/sh
for folder in "$BUILDKIT_SCAN_SOURCE" ${BUILDKIT_SCAN_SOURCE_EXTRAS:+"$BUILDKIT_SCAN_SOURCE_EXTRAS"/*}; do
  name=$(basename "$folder")
  printf '{"_type":"https://in-toto.io/Statement/v0.1","predicateType":"https://spdx.dev/Document","predicate":'\\
'{"name":"%s","files":"%s","parameter":"%s"}}' "$name" "$(echo $(ls "$folder"))" "$BUILDKIT_SCAN_DEPTH" \\
    > "$BUILDKIT_SCAN_DESTINATION/$name.spdx.json"
done
"""


def push(rig, name, config, files=None, **more):
    """A shell with this config, and these files on top."""
    layers = [standins.shell_layer("test"), *([standins.Layer(files).finish()] if files else [])]
    rig.namespace.call(lambda: registry.push(f"{name}:latest", layers, config, **more))


def push_with_attribute(rig, name, path, attribute, value):
    """A shell, and a file with an extended attribute, which no program in the shell can set."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", format=tarfile.PAX_FORMAT) as tar:
        entry = tarfile.TarInfo(path)
        entry.pax_headers = {f"SCHILY.xattr.{attribute}": value}
        tar.addfile(entry)
    rig.namespace.call(lambda: registry.push(f"{name}:latest", [standins.shell_layer("test"), layer.getvalue()], {}))


def push_apart(client, name, config, platforms):
    """A shell whose layers differ from one platform to the next, as those of real images do."""
    tags = {platform: f"{name}:{platform.replace('/', '-')}" for platform in platforms}

    def push_and_join():
        for platform, tag in tags.items():
            registry.push(tag, [standins.shell_layer(platform)], config, [platform])
        references = [f"{registry.HOST}/{tag}" for tag in tags.values()]
        return client.run("docker", "buildx", "imagetools", "create", f"--tag={registry.HOST}/{name}", *references)

    joined = client.rig.namespace.call(push_and_join)
    assert joined.returncode == 0, joined.stderr


def push_all(rig):
    with locked("test-images"):
        push(rig, "test/rich", RICH, author="An Author", created="2020-02-03T04:05:06.120+00:00")
        push(rig, "test/onbuild", {"OnBuild": ["ENV TRIGGERED=$A", "RUN echo triggered > /triggered"]})
        push(rig, "test/onbuild-assets", {"OnBuild": ["COPY --from=assets /x /x"]})
        push(rig, "test/onbuild-itself", {"OnBuild": ["COPY --from=test/onbuild-itself /bin /b"]})
        push(rig, "test/amd64-only", {}, platforms=["linux/amd64"])
        push(rig, "test/windows", {}, platforms=["windows/amd64"], **{"os.version": "10.0.20348.1"})
        push(rig, "test/scanner", {"Entrypoint": ["/scan"], "Env": [standins.PATH]}, {"scan": SCANNER})
        rig.namespace.call(lambda: registry.push("test/empty:latest", [], {"Env": ["E=1"], "WorkingDir": "rel"}))
