"""Progress names, such as `[linux/amd64->arm64 build 2/5] RUN make`."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import Budget
from multidf.base.oci import platform as platforms
from multidf.base.oci.platform import Platform
from multidf.compiler.link.stages import SCRATCH, LinkedStage
from multidf.compiler.link.units import Unit
from multidf.compiler.syntax.expand import Lookup, expand
from multidf.compiler.syntax.instructions import Run, Transfer, Workdir
from multidf.compiler.syntax.template import Style


def stage_title(stage: LinkedStage, unit: Unit) -> str:
    """Stock leaves it out for the only stage of a build, if that has no mount and no `--from`."""
    if len(unit.catalogue.stages) > 1:
        return stage.written.title
    for instruction, sources, is_trigger in stage.steps:
        has_source = bool(sources) if isinstance(instruction.command, Run) else any(sources)
        if has_source and not is_trigger:
            return stage.written.title
    return ""


class Counter:
    def __init__(self, stage: LinkedStage, unit: Unit) -> None:
        self._title = "".join(f"{word} " for word in (unit.name, stage_title(stage, unit)) if word)
        self._multi_platform = unit.options.multi_platform
        self._done = 0
        self._triggers = sum(step.is_trigger for step in stage.steps)
        own = (step.instruction.command for step in stage.steps if not step.is_trigger)
        counted = sum(isinstance(command, Run | Transfer | Workdir) for command in own)
        has_from_step = not stage.parent and stage.head.base_name != SCRATCH
        self._total = counted + has_from_step if stage.is_built else 0

    def add_triggers(self) -> None:
        """Stock names the FROM step before it has seen the image's triggers."""
        self._total += self._triggers

    def advance(self, platform: Platform | None, lookup: Lookup, is_trigger: bool = False) -> str:
        if not self._total:
            return ""
        self._done += 1
        where = f"{platform}{_cross_target(platform, lookup)} " if self._multi_platform and platform else ""
        position = f"{self._done:{len(str(self._total))}}/{self._total}"
        return f"[{where}{self._title}{position}] {'ONBUILD ' if is_trigger else ''}"


def _cross_target(platform: Platform, lookup: Lookup) -> str:
    """The platform that a stage compiles for, going by the TARGET arguments that it declares."""
    try:
        target = platforms.parse(lookup("TARGETPLATFORM") or "").normalized()
    except BuildError:
        parts = [lookup(name) for name in ("TARGETOS", "TARGETARCH", "TARGETVARIANT")]
        if parts == [None] * 3:
            return ""
        target = Platform(parts[0] or platform.os, parts[1] or platform.architecture, parts[2] or "").normalized()
    if target.os != platform.os:
        return f"->{target}"
    if target.architecture != platform.architecture:
        return f"->{target.short().partition('/')[2]}"
    return ""


def step_name(text: str, style: Style, lookup: Lookup, budget: Budget) -> str:
    try:
        name = expand(text, style, lookup, budget)
    except BuildError:
        name = text
    keyword = name[: name.find(" ")] if " " in name else name
    return name if keyword.isupper() else keyword.upper() + name[len(keyword) :]
