"""An image's config, read and written so that its bytes, and so the image digest, are stock's."""

import json
from typing import Any, NamedTuple, TypeVar

from multidf.base.diagnostics.errors import BuildError, printable
from multidf.base.gocompat import jsonfmt
from multidf.base.gocompat.units import normalize_timestamp
from multidf.base.oci.environment import Environment
from multidf.base.oci.layered import Layered
from multidf.base.oci.platform import Platform

T = TypeVar("T")
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Healthcheck(NamedTuple):
    test: tuple[str, ...]
    interval: int = 0
    timeout: int = 0
    start_period: int = 0
    start_interval: int = 0
    retries: int = 0


HEALTHCHECK_KEYS = ("Test", "Interval", "Timeout", "StartPeriod", "StartInterval", "Retries")


class History(NamedTuple):
    """The newest entry of a chain, so that stages share their parents' entries instead of copying them."""

    earlier: "History | None"
    created: str
    # Joined only when written: most stages of a large build are not ancestors of the target.
    created_by: tuple[str, ...]
    author: str
    comment: str
    empty_layer: bool


class Image:
    """Only the stage that derived it may change it, and only until that stage ends."""

    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.created = self.author = self.rootfs_type = ""
        self.diff_ids: tuple[str, ...] | None = None
        self.history: History | None = None
        self.user = self.working_dir = self.stop_signal = ""
        self.env = Environment()
        self.entrypoint: tuple[str, ...] = ()
        self.cmd: tuple[str, ...] = ()
        self.shell: tuple[str, ...] = ()
        self.on_build: list[str] = []
        self.ports: Layered[str, None] = Layered()
        self.volumes: Layered[str, None] = Layered()
        self.labels: Layered[str, str] = Layered()
        self.args_escaped = False
        self.healthcheck: Healthcheck | None = None

    def undated(self) -> "Image":
        twin = Image.__new__(Image)
        vars(twin).update(vars(self), created="")
        return twin

    def derive(self) -> "Image":
        """The start of an image built on this one: triggers and the creation time are not passed on."""
        child = self.undated()
        child.on_build = []
        child.env = self.env.child()
        child.labels = self.labels.child()
        child.ports = self.ports.child()
        child.volumes = self.volumes.child()
        return child

    def entries(self) -> list[History]:
        entries, entry = [], self.history
        while entry:
            entries.append(entry)
            entry = entry.earlier
        return entries[::-1]

    def has_layers(self) -> bool:
        return bool(self.diff_ids) or not all(entry.empty_layer for entry in self.entries())

    def to_json(self) -> bytes:
        omit_empty = jsonfmt.omit_empty
        config = omit_empty(
            {
                "User": self.user,
                "ExposedPorts": {port: {} for port in sorted(self.ports.to_dict())},
                "Env": self.env.entries(),
                "Entrypoint": self.entrypoint,
                "Cmd": self.cmd,
                "Volumes": {volume: {} for volume in sorted(self.volumes.to_dict())},
                "WorkingDir": self.working_dir,
                "Labels": dict(sorted(self.labels.to_dict().items())),
                "StopSignal": self.stop_signal,
                "ArgsEscaped": self.args_escaped,
            }
        )
        if self.healthcheck:
            config["Healthcheck"] = omit_empty(dict(zip(HEALTHCHECK_KEYS, self.healthcheck, strict=True)))
        config |= omit_empty({"OnBuild": self.on_build, "Shell": self.shell})
        history = [
            omit_empty(
                {
                    "created": entry.created,
                    "created_by": " ".join(entry.created_by),
                    "author": entry.author,
                    "comment": entry.comment,
                    "empty_layer": entry.empty_layer,
                }
            )
            for entry in self.entries()
        ]
        document = omit_empty({"created": self.created, "author": self.author}) | self.platform.as_json()
        document["rootfs"] = {"type": self.rootfs_type, "diff_ids": self.diff_ids}
        return jsonfmt.dumps(document | omit_empty({"history": history}) | {"config": config}).encode()


def scratch(platform: Platform) -> Image:
    image = Image(platform)
    image.rootfs_type, image.working_dir = "layers", "/"
    if platform.os != "windows":
        image.env.set("PATH", DEFAULT_PATH)
    return image


class _Object:
    """A JSON object read as Go reads a struct: keys in any case, and null for an absent value."""

    def __init__(self, value: object) -> None:
        self._fields = {key.lower(): item for key, item in _typed(value, dict, "an object").items()}

    def has(self, key: str) -> bool:
        return self._fields.get(key) is not None

    def get(self, key: str, kind: type[T]) -> T:
        return _typed(self._fields.get(key), kind, key)

    def strings(self, key: str) -> tuple[str, ...]:
        return tuple(_typed(item, str, key) for item in self.get(key, list))

    def inner(self, key: str) -> "_Object":
        return _Object(self._fields.get(key))

    def created(self) -> str:
        return normalize_timestamp(self.get("created", str)) if self.has("created") else ""


def _typed(value: Any, kind: type[T], what: str) -> T:
    if value is not None and not isinstance(value, kind):
        raise BuildError(f"{what} has the wrong type")
    checked: Any = printable(value) if isinstance(value, str) else value
    return kind() if value is None else checked


def parse(data: bytes) -> Image:
    try:
        return _read(_Object(json.loads(data.decode(errors="replace"))))
    except (ValueError, RecursionError, BuildError) as error:
        raise BuildError(f"failed to parse image config: {error}") from None


def _read(document: _Object) -> Image:
    fields = (document.get(key, str) for key in ("os", "architecture", "variant", "os.version"))
    system, machine, variant, version = fields
    image = Image(Platform(system, machine, variant, version, document.strings("os.features")))
    image.created, image.author = document.created(), document.get("author", str)
    rootfs, config = document.inner("rootfs"), document.inner("config")
    image.rootfs_type = rootfs.get("type", str)
    image.diff_ids = rootfs.strings("diff_ids") if rootfs.has("diff_ids") else None
    for entry in map(_Object, document.get("history", list)):
        command, author, comment = (entry.get(key, str) for key in ("created_by", "author", "comment"))
        empty = entry.get("empty_layer", bool)
        image.history = History(image.history, entry.created(), (command,), author, comment, empty)
    image.user, image.working_dir = config.get("user", str), config.get("workingdir", str)
    image.stop_signal, image.args_escaped = config.get("stopsignal", str), config.get("argsescaped", bool)
    image.env = Environment(config.strings("env"))
    image.on_build = list(config.strings("onbuild"))
    image.entrypoint, image.cmd, image.shell = map(config.strings, ("entrypoint", "cmd", "shell"))
    image.ports = Layered(dict.fromkeys(config.get("exposedports", dict)))
    image.volumes = Layered(dict.fromkeys(config.get("volumes", dict)))
    image.labels = Layered({key: _typed(value, str, "a label") for key, value in config.get("labels", dict).items()})
    if config.has("healthcheck"):
        check = config.inner("healthcheck")
        numbers = (check.get(key.lower(), int) for key in HEALTHCHECK_KEYS[1:])
        image.healthcheck = Healthcheck(check.strings("test"), *numbers)
    return image
