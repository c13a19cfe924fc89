"""Progress names, such as `[linux/amd64->arm64 build 2/5] RUN make`."""

from collections.abc import Mapping

from multidf.diagnostics.errors import BuildError
from multidf.link.nodes import SCRATCH, Node
from multidf.oci import platform as platforms
from multidf.oci.platform import Platform
from multidf.syntax.expand import expand
from multidf.syntax.template import Style

_COUNTED = ("RUN", "COPY", "ADD", "WORKDIR")


class Counter:
    def __init__(self, node: Node, title: str, multi_platform: bool) -> None:
        self._title, self._multi_platform, self._done = title and f"{title} ", multi_platform, 0
        counted = sum(not step.is_trigger and step.instruction.kind in _COUNTED for step in node.steps)
        self._total = counted + (not node.parent and node.base_name != SCRATCH) if node.is_built else 0
        self._triggers = sum(step.is_trigger for step in node.steps)

    def add_triggers(self) -> None:
        """Stock names the FROM step before it has seen the image's triggers."""
        self._total += self._triggers

    def advance(self, platform: Platform | None, env: Mapping[str, str], is_trigger: bool = False) -> str:
        if not self._total:
            return ""
        self._done += 1
        where = f"{platform}{_cross_target(platform, env)} " if self._multi_platform and platform else ""
        position = f"{self._done:{len(str(self._total))}}/{self._total}"
        return f"[{where}{self._title}{position}] {'ONBUILD ' if is_trigger else ''}"


def _cross_target(platform: Platform, env: Mapping[str, str]) -> str:
    """The platform that a stage compiles for, going by the TARGET arguments that it declares."""
    try:
        target = platforms.parse(env.get("TARGETPLATFORM", "")).normalized()
    except BuildError:
        parts = [env.get(name) for name in ("TARGETOS", "TARGETARCH", "TARGETVARIANT")]
        if parts == [None] * 3:
            return ""
        target = Platform(parts[0] or platform.os, parts[1] or platform.architecture, parts[2] or "").normalized()
    if target.os != platform.os:
        return f"->{target}"
    if target.architecture != platform.architecture:
        return f"->{target.short().partition('/')[2]}"
    return ""


def step_name(text: str, style: Style, env: Mapping[str, str]) -> str:
    try:
        name = expand(text, style, env.get)
    except BuildError:
        name = text
    keyword = name[: name.find(" ")] if " " in name else name
    return name if keyword.isupper() else keyword.upper() + name[len(keyword) :]
