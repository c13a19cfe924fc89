"""The values of `--mount` and `--device`."""

import re
from collections.abc import Callable
from functools import lru_cache

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.suggest import hint
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import boolean, csv_fields, quote, unsigned
from multidf.base.gocompat.units import parse_size
from multidf.compiler.syntax.instructions import Device, MountFlag

_FROM = re.compile(r"(?i),from=([^,]*)")
_CHOICES = {"type": ("bind", "cache", "tmpfs", "secret", "ssh"), "sharing": ("shared", "private", "locked")}
_TEXT_FIELDS = {"from": "stage", "source": "source", "src": "source", "id": "id", "env": "env"}
_TEXT_FIELDS |= dict.fromkeys(("target", "dst", "destination"), "target")
_ACCESS = {"readonly": True, "ro": True, "readwrite": False, "rw": False}
_NUMBERS = {"mode": 8, "uid": 10, "gid": 10}
_ONLY_FOR = {"required": ("secret", "ssh"), "size": ("tmpfs",)}


class MountOptions:
    type = "bind"
    stage = source = target = id = sharing = ""
    env: str | None = None
    read_only: bool | None = None
    # `source` as a path from the root; empty for the root itself.
    selector = ""
    required = False
    size = 0
    mode: int | None = None
    uid: int | None = None
    gid: int | None = None


def _fields(spec: str, what: str) -> list[str]:
    try:
        return csv_fields(spec)
    except BuildError as error:
        raise error.within(f"failed to parse csv {what}") from None


# Generated builds mount each stage the same way in all that use it.
@lru_cache(maxsize=1 << 16)
def read_mount(spec: str) -> MountFlag:
    """Only `from` is needed to link stages; the rest waits for the stage's variables."""
    if spec and '"' not in spec:
        sources = _FROM.findall("," + spec)
    else:
        sources = [field[5:] for field in _fields(spec, "mounts") if field[:5].lower() == "from="]
    for source in sources:
        if "$" in source[:-1]:
            raise BuildError("'from' doesn't support variable expansion, define alias stage instead")
    return MountFlag(spec, sources[-1] if sources else "")


def mount_options(spec: str, expand: Callable[[str], str] | None) -> MountOptions:
    mount = MountOptions()
    for field in _fields(spec, "mounts"):
        key, equals, value = field.partition("=")
        key = key.lower()
        if not equals:
            if key not in _ACCESS and key != "required":
                raise BuildError(f"invalid field '{field}' must be a key=value pair")
            value = "true"
        elif expand:
            value = expand(value)
        if key in _TEXT_FIELDS:
            setattr(mount, _TEXT_FIELDS[key], value)
        else:
            _set_checked(mount, key, value, field)
    if mount.read_only is None:
        mount.read_only = mount.type not in ("cache", "tmpfs")
    if mount.source:
        mount.selector = paths.rooted(mount.source).rstrip("/")
    _check_combination(mount)
    return mount


def _set_checked(mount: MountOptions, key: str, value: str, field: str) -> None:
    if key in _CHOICES:
        if value.lower() not in _CHOICES[key]:
            what = "mount type" if key == "type" else "sharing value"
            raise BuildError(f"unsupported {what} {quote(value)}{hint(value, _CHOICES[key])}")
        setattr(mount, key, value.lower())
    elif key in _NUMBERS:
        if (number := unsigned(value, 32, _NUMBERS[key])) is None:
            raise BuildError(f"invalid value {value} for {key}")
        setattr(mount, key, number)
    elif key in _ACCESS or key in _ONLY_FOR:
        if key in _ONLY_FOR and mount.type not in _ONLY_FOR[key]:
            raise BuildError(f"unexpected key '{key}' for mount type '{mount.type}'")
        if (parsed := parse_size(value) if key == "size" else boolean(value)) is None:
            raise BuildError(f"invalid value for {key}: {value}")
        if key in _ACCESS:
            mount.read_only = parsed == _ACCESS[key]
        else:
            setattr(mount, key, parsed)
    else:
        keys = "type from source target readonly id sharing required size mode uid gid src dst destination ro rw"
        raise BuildError(f"unexpected key '{key}' in '{field}'{hint(key, [*keys.split(), 'readwrite', 'env'])}")


def _check_combination(mount: MountOptions) -> None:
    if mount.type in ("bind", "tmpfs"):
        for key in _NUMBERS:
            if getattr(mount, key) is not None:
                raise BuildError(f'{key} not allowed for "{mount.type}" type mounts')
    elif mount.type == "secret":
        if mount.stage:
            raise BuildError("secret mount should not have a from")
        if mount.sharing:
            raise BuildError("secret mount should not define sharing")
        if not (mount.source or mount.target or mount.id):
            raise BuildError("invalid secret mount. one of source, target required")
        if mount.source and mount.id:
            raise BuildError("both source and id can't be set")
    if mount.sharing and mount.type != "cache":
        raise BuildError(f"invalid cache sharing set for {mount.type} mount")


def read_device(spec: str) -> Device:
    name, required = "", False
    for field in _fields(spec, "devices"):
        key, equals, value = field.partition("=")
        key = key.lower()
        if key == "required":
            if (wanted := boolean(value) if equals else True) is None:
                raise BuildError(f"invalid value for {key}: {value}")
            required = wanted
        elif not name:
            name = value if key == "name" and equals else field
        elif not equals:
            raise BuildError(f"invalid field '{field}' must be a key=value pair")
        elif key == "name":
            raise BuildError(f"device name already set to {name}")
        else:
            raise BuildError(f"unexpected key '{key}' in '{field}'{hint(key, ('name', 'required'))}")
    return Device(name, required)


def may_bind(mount: MountFlag) -> bool:
    """False only if its type is certain, before expansion, to be another."""
    types = [field[5:].lower() for field in _fields(mount.spec, "mounts") if field[:5].lower() == "type="]
    return not types or types[-1] not in _CHOICES["type"][1:]
