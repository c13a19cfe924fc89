"""The instructions that change only the image config and the environment."""

import re
from functools import lru_cache

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote, signed
from multidf.base.gocompat.units import format_duration
from multidf.base.oci.image import HEALTHCHECK_KEYS, Healthcheck, Image
from multidf.compiler.facts.needs import Origin
from multidf.compiler.link.globalargs import Traced
from multidf.compiler.lint import rules
from multidf.compiler.lower.stage import SCAN_CONTEXT, SCAN_STAGE, Parameter, StageState
from multidf.compiler.syntax.instructions import (
    Arg,
    Assignments,
    Cmd,
    Entrypoint,
    Env,
    Launch,
    Maintainer,
    Onbuild,
    SetLabel,
    Shell,
    StopSignal,
    User,
    Volume,
)

_SECRET_WORDS = frozenset(
    {"apikey", "auth", "credential", "credentials", "key", "password", "psw", "pword", "passwd", "secret", "token"}
)
_HARMLESS_WORDS = {"public", "file", "version"}
_SIGNALS = (
    r"(?:SIG)?(?:ABRT|ALRM|BUS|CHLD|CLD|CONT|FPE|HUP|ILL|INT|IO|IOT|KILL|PIPE|POLL|PROF|PWR|QUIT|SEGV|STKFLT|STOP|SYS"
    r"|TERM|TRAP|TSTP|TTIN|TTOU|URG|USR1|USR2|VTALRM|WINCH|XCPU|XFSZ"
    r"|RTMIN(?:\+(?:[1-9]|1[0-5]))?|RTMAX(?:-(?:[1-9]|1[0-4]))?)"
)


@lru_cache(maxsize=4096)
def _looks_secret(name: str) -> bool:
    """Kept, since generated stages set the same names again and again."""
    words = frozenset(name.lower().split("_"))
    return bool(words & _SECRET_WORDS) and not words & _HARMLESS_WORDS


def _check_not_secret(stage: StageState, name: str) -> None:
    if _looks_secret(name):
        stage.report(rules.SECRETS_USED_IN_ARG_OR_ENV, stage.step.instruction.kind, quote(name))


def _expanded_pairs(stage: StageState, command: Assignments) -> list[tuple[str, str, Origin]]:
    """Every pair sees the variables as they were before the instruction."""
    instruction = stage.step.instruction
    pairs = [(stage.expand(name), *stage.trace(value)) for name, value in command.pairs]
    if command.legacy_form:
        stage.report(rules.LEGACY_KEY_VALUE_FORMAT, instruction.keyword)
    stage.record(instruction.kind, *(f"{name}={value}" for name, value, _ in pairs))
    return pairs


def env(stage: StageState, command: Env) -> None:
    for name, value, origin in _expanded_pairs(stage, command):
        _check_not_secret(stage, name)
        stage.set_image_variable(name, value, origin)


def label(stage: StageState, command: SetLabel) -> None:
    for name, value, _ in _expanded_pairs(stage, command):
        stage.image.labels[name] = value


def arg(stage: StageState, command: Arg) -> None:
    declared = []
    for name, default in command.pairs:
        _check_not_secret(stage, name)
        value, origin = _argument(stage, name, default)
        if value is not None and name in (SCAN_CONTEXT, SCAN_STAGE):
            stage.scan_settings[name] = value
        elif value is not None:
            stage.variables.set_argument(name, value, origin)
        stage.args[name] = value
        declared.append(name if value is None else f"{name}={value}")
        stage.space.budget.growth.spend(len(value or ""))
    stage.record("ARG", *declared)


def _argument(stage: StageState, name: str, default: str | None) -> tuple[str | None, Origin]:
    linked, interface = stage.space.plan.linked, stage.interface
    value, origin = linked.build_args.get(name), Origin.NONE
    if value is not None:
        interface.variables[name] = Traced(value)
    elif default is not None:
        value, origin = stage.trace(default)
    else:
        file = stage.stage.written.file.source
        interface.variables[name] = traced = linked.arguments.trace(file, name)
        value = linked.arguments.get(file, name)
        if value is not None:
            interface.args.setdefault(name, None)
            return value, Origin.PLATFORM if traced.depends_on_platform else Origin.NONE
    interface.args[name] = Parameter(stage.step.instruction, value or "")
    return value, origin


def with_shell(image: Image, words: tuple[str, ...]) -> tuple[str, ...]:
    default = ("cmd", "/S", "/C") if image.platform.os == "windows" else ("/bin/sh", "-c")
    return (*(image.shell or default), " ".join(words))


def _check_set_once(stage: StageState) -> None:
    instruction = stage.step.instruction
    if earlier := stage.set_at.get(instruction.kind):
        stage.report(rules.MULTIPLE_INSTRUCTIONS_DISALLOWED, instruction.keyword, place=earlier)
    stage.set_at[instruction.kind] = instruction.place


def _launched(stage: StageState, command: Launch) -> tuple[str, ...]:
    instruction = stage.step.instruction
    _check_set_once(stage)
    if command.shell_form and not stage.image.shell:
        stage.report(rules.JSON_ARGS_RECOMMENDED, instruction.keyword)
    words = with_shell(stage.image, command.words) if command.shell_form else command.words
    stage.record(instruction.kind, f"[{' '.join(map(quote, words))}]")
    return words


def cmd(stage: StageState, command: Cmd) -> None:
    stage.image.cmd = _launched(stage, command)
    stage.image.args_escaped = True


def entrypoint(stage: StageState, command: Entrypoint) -> None:
    stage.image.entrypoint = _launched(stage, command)
    if "CMD" not in stage.set_at:
        stage.image.cmd = ()


def healthcheck(stage: StageState, check: Healthcheck) -> None:
    _check_set_once(stage)
    stage.image.healthcheck = check
    values = (f"[{' '.join(check.test)}]", *map(format_duration, check[1:5]), check.retries)
    fields = " ".join(f"{key}:{value}" for key, value in zip(HEALTHCHECK_KEYS, values, strict=True))
    stage.record("HEALTHCHECK", f"{{{fields}}}")


def user(stage: StageState, command: User) -> None:
    stage.image.user = stage.expand(command.value)
    stage.record("USER", stage.image.user)


def volume(stage: StageState, command: Volume) -> None:
    volumes = [stage.expand(word) for word in command.words]
    if not all(volumes):
        raise BuildError("VOLUME specified can not be an empty string")
    for path in volumes:
        stage.image.volumes[path] = None
    stage.record("VOLUME", f"[{' '.join(volumes)}]")


def stop_signal(stage: StageState, command: StopSignal) -> None:
    signal = stage.expand(command.value)
    if not signed(signal) and not re.fullmatch(_SIGNALS, signal.upper()):
        raise BuildError(f"invalid signal: {signal}")
    stage.image.stop_signal = signal
    stage.record("STOPSIGNAL", signal)


def shell(stage: StageState, command: Shell) -> None:
    stage.image.shell = command.words
    stage.record("SHELL", f"[{' '.join(command.words)}]")


def maintainer(stage: StageState, command: Maintainer) -> None:
    stage.image.author = command.value
    stage.record("MAINTAINER", command.value)


def onbuild(stage: StageState, command: Onbuild) -> None:
    stage.image.on_build.append(command.value)
