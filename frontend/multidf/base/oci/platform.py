"""Platforms: parsing, the canonical form, and the text that names one."""

import os
import re
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote

_SYSTEMS = (
    "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris windows zos"
)
_MACHINES = (
    "386 amd64 amd64p32 arm armbe arm64 arm64be loong64 mips mipsle mips64 mips64le mips64p32 mips64p32le "
    "ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm"
)
_OTHER_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_NAMES_WITH_VARIANT = {"i386": ("386", ""), "armhf": ("arm", "v7"), "armel": ("arm", "v6")}
_VARIANTS = {
    "amd64": {"v1": ""},
    "arm64": {"8": "", "v8": "", "v8.0": "", "9": "v9", "9.0": "v9", "v9.0": "v9"},
    "arm": {"": "v7", "5": "v5", "6": "v6", "7": "v7", "8": "v8"},
}
_SYSTEM_PATTERN = r"^([A-Za-z0-9_-]+)(?:\(([A-Za-z0-9_.%-]*)((?:\+[A-Za-z0-9_.%-]+)*)\))?$"
_PART_PATTERN = r"^[A-Za-z0-9_.-]+$"


class Platform(NamedTuple):
    os: str
    architecture: str
    variant: str = ""
    os_version: str = ""
    os_features: tuple[str, ...] = ()

    def normalized(self) -> "Platform":
        features = tuple(sorted(set(self.os_features)))
        return Platform(_system(self.os), *_machine(self.architecture, self.variant), self.os_version, features)

    def short(self) -> str:
        return "/".join(filter(None, self[:3])) if self.os else "unknown"

    def __str__(self) -> str:
        if not (self.os and (self.os_version or self.os_features)):
            return self.short()
        options = (self.os_version, *sorted(set(self.os_features)))
        escaped = "+".join(re.sub(r"[%+()/]", lambda m: f"%{ord(m[0]):02X}", option) for option in options)
        return self._replace(os=f"{self.os}({escaped})").short()

    def same_machine(self, other: "Platform") -> bool:
        return self[:2] == other[:2]

    def as_json(self) -> dict[str, object]:
        optional = {"os.version": self.os_version, "os.features": self.os_features, "variant": self.variant}
        return {"architecture": self.architecture, "os": self.os} | {k: v for k, v in optional.items() if v}


def _system(name: str) -> str:
    return {"": "linux", "macos": "darwin"}.get(name.lower(), name.lower())


def _machine(name: str, variant: str) -> tuple[str, str]:
    name, variant = _OTHER_NAMES.get(name.lower(), name.lower()), variant.lower()
    return _NAMES_WITH_VARIANT.get(name) or (name, _VARIANTS.get(name, {}).get(variant, variant))


def host() -> Platform:
    """The platform of this process."""
    return Platform("linux", os.uname().machine if hasattr(os, "uname") else "amd64").normalized()


def parse(text: str) -> Platform:
    def invalid(cause: str) -> BuildError:
        return BuildError(f"{cause}: invalid argument")

    if "*" in text:
        raise invalid(f"{quote(text)}: wildcards not yet supported")
    first, *rest = text.split("/", 3)
    system = re.fullmatch(_SYSTEM_PATTERN, first)
    if not system:
        wanted = f"OSAndVersion specifier component must match {quote(_SYSTEM_PATTERN)}"
        raise invalid(f"{quote(first)} is an invalid OS component of {quote(text)}: {wanted}")
    for part in rest:
        if not re.fullmatch(_PART_PATTERN, part):
            wanted = f"platform specifier component must match {quote(_PART_PATTERN)}"
            raise invalid(f"{quote(part)} is an invalid component of {quote(text)}: {wanted}")
    if len(rest) > 2 or re.search(r"%(?![0-9A-Fa-f]{2})", first):
        raise invalid(f"{quote(text)}: cannot parse platform specifier")
    options = ((system[2] or "") + (system[3] or "")).split("+")
    version, *features = (re.sub(r"%(..)", lambda m: chr(int(m[1], 16)), option) for option in options)
    name = _system(system[1])
    if not rest and name in _SYSTEMS.split():
        rest = [host().architecture]
    elif not rest:
        name, rest = "linux", [first]
        if _machine(first, "")[0] not in _MACHINES.split():
            raise invalid(f"{quote(text)}: unknown operating system or architecture")
    machine, variant = _machine(rest[0], "".join(rest[1:]))
    # The default variant is kept exactly when it was written out.
    if (machine, variant, len(rest)) == ("arm", "v7", 1):
        variant = ""
    elif (machine, variant, len(rest)) == ("arm64", "", 2):
        variant = "v8"
    return Platform(name, machine, variant, version, tuple(features))
