"""Takes settings away again: `--unset` on ENV, LABEL and VOLUME, and `FROM --reset`."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths
from multidf.base.oci.layered import Layered
from multidf.compiler.lower.stage import StageState
from multidf.compiler.syntax.instructions import UnsetEnv, UnsetLabel, UnsetVolume, Words


def _names(stage: StageState, command: Words) -> list[str]:
    names = [stage.expand(word) for word in command.words]
    if not all(names):
        raise BuildError(f"{stage.step.instruction.kind} --unset names can not be blank")
    return names


def variables(stage: StageState, command: UnsetEnv) -> None:
    names = _names(stage, command)
    stage.unset_variables(frozenset(names))
    stage.record("ENV", "--unset", *names)


def labels(stage: StageState, command: UnsetLabel) -> None:
    names = _names(stage, command)
    stage.image.labels = stage.image.labels.without(set(names))
    stage.record("LABEL", "--unset", *names)


def volumes(stage: StageState, command: UnsetVolume) -> None:
    names = _names(stage, command)
    cleaned = set(map(paths.clean, names))
    unwanted = {volume for volume in stage.image.volumes.to_dict() if paths.clean(volume) in cleaned}
    stage.image.volumes = stage.image.volumes.without(unwanted)
    stage.record("VOLUME", "--unset", f"[{' '.join(names)}]")


def reset(stage: StageState, fields: frozenset[str]) -> None:
    """ONBUILD is not dealt with here: its triggers were left out when the stage was planned."""
    image = stage.image
    for field in fields:
        match field:
            case "cmd":
                image.cmd = ()
            case "entrypoint":
                image.entrypoint = ()
            case "env":
                stage.unset_variables(frozenset(entry.partition("=")[0] for entry in image.env.entries()))
            case "expose":
                image.ports = Layered()
            case "healthcheck":
                image.healthcheck = None
            case "label":
                image.labels = Layered()
            case "shell":
                image.shell = ()
            case "stopsignal":
                image.stop_signal = ""
            case "user":
                image.user = ""
            case "volume":
                image.volumes = Layered()
            case "workdir":
                image.working_dir = ""
                stage.has_workdir = True
    if fields and not image.cmd and not image.entrypoint:
        image.args_escaped = False
