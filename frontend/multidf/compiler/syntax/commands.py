"""Turns a statement into its typed command, refusing what the instruction does not take."""

import re
from collections.abc import Callable

from multidf.base import joined
from multidf.base.diagnostics.errors import BuildError, shorten
from multidf.base.diagnostics.suggest import hint
from multidf.base.gocompat.text import SPACE, integer, quote
from multidf.base.gocompat.units import parse_duration
from multidf.base.oci.image import Healthcheck
from multidf.compiler.syntax import heredocs, includes
from multidf.compiler.syntax import instructions as ast
from multidf.compiler.syntax.flags import Flags, Kind
from multidf.compiler.syntax.mounts import read_device, read_mount
from multidf.compiler.syntax.scanner import Statement
from multidf.compiler.syntax.words import quoted_words, split

_RUN_FLAGS: dict[str, Kind] = {"mount": "repeated", "device": "repeated", "network": "value", "security": "value"}
_FILE_FLAGS: dict[str, Kind] = {"chown": "value", "chmod": "value", "link": "switch", "exclude": "repeated"}
_COPY_FLAGS: dict[str, Kind] = {**_FILE_FLAGS, "from": "value", "parents": "switch"}
_ADD_FLAGS: dict[str, Kind] = {**_FILE_FLAGS, "checksum": "value", "keep-git-dir": "switch", "unpack": "switch"}
_INTERVALS = ("interval", "timeout", "start-period", "start-interval")
_VALUES = {"MAINTAINER": ast.Maintainer, "STOPSIGNAL": ast.StopSignal, "USER": ast.User, "WORKDIR": ast.Workdir}
_RESETTABLE = (
    "cmd", "entrypoint", "env", "expose", "healthcheck", "label",
    "onbuild", "shell", "stopsignal", "user", "volume", "workdir",
)  # fmt: skip
_STAGE_NAME = re.compile(r"[a-z][a-z0-9_.-]*")


def read(statement: Statement, escape: str) -> ast.Instruction:
    keyword = statement.line.keyword
    kind = keyword.upper()
    if kind not in _READERS or not keyword.isascii():
        suggestion = hint(kind, _READERS)
        suggestion = suggestion.lower() if keyword != kind else suggestion
        raise BuildError(f"unknown instruction: {shorten(keyword, 200)}{suggestion}")
    command = _READERS[kind](kind, statement, escape)
    text = statement.text.strip(SPACE)
    written = joined.sharing(text, statement.line.rest) if kind == "RUN" and not statement.line.is_json else text
    return ast.Instruction(kind, command, keyword, written, statement.place, statement.comments, escape)


def _some(kind: str, statement: Statement) -> list[str]:
    if not statement.line.arguments:
        raise BuildError(f"{kind} requires at least one argument")
    return statement.line.arguments


def _no_flags(statement: Statement) -> None:
    Flags(statement.line.flags, {})


def _from(kind: str, statement: Statement, escape: str) -> ast.From:
    arguments, name = statement.line.arguments, ""
    if len(arguments) == 3 and arguments[1].lower() == "as":
        name = arguments[2].lower()
        if not _STAGE_NAME.fullmatch(name):
            cause = "name can't start with a number or contain symbols"
            raise BuildError(f"invalid name for build stage: {quote(arguments[2])}, {cause}")
    elif len(arguments) != 1:
        raise BuildError("FROM requires either one or three arguments")
    flags = Flags(statement.line.flags, {"platform": "value", "reset": "repeated"})
    return ast.From(arguments[0], name, flags.value("platform"), _reset_fields(flags.repeated("reset")))


def _reset_fields(values: list[str]) -> frozenset[str]:
    fields = [field for value in values for field in value.split(",")]
    for field in fields:
        if field not in ("all", *_RESETTABLE):
            suggestion = hint(field, ("all", *_RESETTABLE))
            raise BuildError(f"invalid FROM --reset value: {quote(field)}{suggestion}")
    return frozenset(_RESETTABLE if "all" in fields else fields)


def _wants_unset(statement: Statement) -> bool:
    return bool(statement.line.flags and Flags(statement.line.flags, {"unset": "switch"}).switch("unset"))


def _run(kind: str, statement: Statement, escape: str) -> ast.Run:
    line = statement.line
    flags = Flags(line.flags, _RUN_FLAGS)
    devices = tuple(map(read_device, flags.repeated("device")))
    mounts = tuple(map(read_mount, flags.repeated("mount")))
    network, security = flags.value("network", "default"), flags.value("security", "sandbox")
    if network not in ("default", "none", "host"):
        raise BuildError(f"invalid network mode {quote(network)}")
    if security not in ("sandbox", "insecure"):
        raise BuildError(f"security {quote(security)} is not valid")
    return ast.Run(tuple(line.arguments), not line.is_json, statement.heredocs, mounts, network, security, devices)


def _copy(kind: str, statement: Statement, escape: str) -> ast.Transfer:
    if len(statement.line.arguments) < 2:
        cause = "but only one was provided. Destination could not be determined"
        raise BuildError(f"{kind} requires at least two arguments, {cause}")
    flags = Flags(statement.line.flags, _ADD_FLAGS if kind == "ADD" else _COPY_FLAGS)
    *sources, destination = statement.line.arguments
    if heredocs.marker(destination):
        raise BuildError(f"{kind} cannot accept a heredoc as a destination")
    bodies = {heredoc.name: heredoc.body for heredoc in statement.heredocs}
    marked = [(source, heredocs.marker(source)) for source in sources]
    return (ast.Add if kind == "ADD" else ast.Copy)(
        paths=tuple(source for source, marker in marked if not marker),
        heredocs=tuple(marker._replace(body=bodies.get(marker.name, "")) for _, marker in marked if marker),
        destination=destination,
        source=flags.value("from"),
        chown=flags.value("chown"),
        chmod=flags.value("chmod"),
        link=bool(flags.switch("link")),
        parents=bool(flags.switch("parents")),
        excludes=tuple(flags.repeated("exclude")),
        checksum=flags.value("checksum"),
        keep_git_dir=flags.switch("keep-git-dir"),
        unpack=flags.switch("unpack"),
    )


def _assign(kind: str, statement: Statement, escape: str) -> ast.Assignments | ast.Words:
    if _wants_unset(statement):
        names = _some(f"{kind} --unset", statement)
        for name in names:
            if "=" in name:
                raise BuildError(f"{kind} --unset does not accept values: {name}")
        return (ast.UnsetEnv if kind == "ENV" else ast.UnsetLabel)(tuple(names))
    arguments = _some(kind, statement)
    if not all(arguments[::2]):
        raise BuildError(f"{kind} names can not be blank")
    legacy_form = len(arguments) == 2 and "=" not in quoted_words(statement.line.rest, escape)[0]
    pairs = tuple(zip(arguments[::2], arguments[1::2], strict=True))
    return (ast.Env if kind == "ENV" else ast.SetLabel)(pairs, legacy_form)


def _arg(kind: str, statement: Statement, escape: str) -> ast.Arg:
    declarations = [word.partition("=") for word in _some(kind, statement)]
    if not all(name for name, _, _ in declarations):
        raise BuildError("ARG names can not be blank")
    _no_flags(statement)
    return ast.Arg(tuple((name, default if equals else None) for name, equals, default in declarations))


def _launch(kind: str, statement: Statement, escape: str) -> ast.Launch:
    _no_flags(statement)
    return (ast.Cmd if kind == "CMD" else ast.Entrypoint)(tuple(statement.line.arguments), not statement.line.is_json)


def _shell(kind: str, statement: Statement, escape: str) -> ast.Words:
    _no_flags(statement)
    arguments = _some(kind, statement)
    if not statement.line.is_json:
        raise BuildError("SHELL requires the arguments to be in JSON form")
    return ast.Shell(tuple(arguments))


def _expose(kind: str, statement: Statement, escape: str) -> ast.Words:
    ports = _some(kind, statement)
    _no_flags(statement)
    return ast.Expose(tuple(sorted(ports)))


def _volume(kind: str, statement: Statement, escape: str) -> ast.Words:
    volumes = tuple(volume.strip(SPACE) for volume in _some(kind, statement))
    is_unset = _wants_unset(statement)
    if not all(volumes):
        raise BuildError("VOLUME specified can not be an empty string")
    return ast.UnsetVolume(volumes) if is_unset else ast.Volume(volumes)


def _value(kind: str, statement: Statement, escape: str) -> ast.Value:
    if not statement.line.arguments:
        raise BuildError(f"{kind} requires exactly one argument")
    _no_flags(statement)
    return _VALUES[kind](statement.line.rest)


def _onbuild(kind: str, statement: Statement, escape: str) -> ast.Value:
    trigger = split(_some(kind, statement)[0], escape).keyword.upper()
    _no_flags(statement)
    if trigger == "ONBUILD":
        raise BuildError("Chaining ONBUILD via `ONBUILD ONBUILD` isn't allowed")
    if trigger in ("FROM", "MAINTAINER", *includes.KEYWORDS):
        raise BuildError(f"{trigger} isn't allowed as an ONBUILD trigger")
    return ast.Onbuild(
        heredocs.rejoin(re.sub(r"(?i)^[\t\f\r ]*ONBUILD[\t\f\r ]*", "", statement.text), statement.heredocs)
    )


def _healthcheck(kind: str, statement: Statement, escape: str) -> Healthcheck:
    mode, *command = _some(kind, statement)
    if mode.upper() == "NONE" and command:
        raise BuildError("HEALTHCHECK NONE takes no arguments")
    flags = Flags(statement.line.flags, dict.fromkeys((*_INTERVALS, "retries"), "value"))
    if mode.upper() == "NONE":
        return Healthcheck(("NONE",))
    if mode.upper() != "CMD":
        raise BuildError(f"Unknown type {quote(mode.upper())} in HEALTHCHECK (try CMD)")
    if not command:
        raise BuildError("Missing command after HEALTHCHECK CMD")
    numbers = []
    for name in _INTERVALS:
        numbers.append(parse_duration(flags.value(name) or "0"))
        if numbers[-1] and numbers[-1] < 10**6:
            raise BuildError(f'Interval "{name}" cannot be less than 1ms')
    numbers.append(integer(flags.value("retries") or "0", 32))
    if numbers[-1] < 0:
        raise BuildError(f"--retries cannot be negative ({numbers[-1]})")
    return Healthcheck(("CMD" if statement.line.is_json else "CMD-SHELL", *command), *numbers)


_READERS: dict[str, Callable[[str, Statement, str], ast.Command]] = {
    "ADD": _copy,
    "ARG": _arg,
    "CMD": _launch,
    "COPY": _copy,
    "ENTRYPOINT": _launch,
    "ENV": _assign,
    "EXPOSE": _expose,
    "FROM": _from,
    "HEALTHCHECK": _healthcheck,
    **dict.fromkeys(includes.KEYWORDS, includes.read),
    "LABEL": _assign,
    "MAINTAINER": _value,
    "ONBUILD": _onbuild,
    "RUN": _run,
    "SHELL": _shell,
    "STOPSIGNAL": _value,
    "USER": _value,
    "VOLUME": _volume,
    "WORKDIR": _value,
}
