"""Takes settings away again: `--unset` on ENV, LABEL and VOLUME, and `FROM --reset`."""

from multidf.diagnostics.errors import BuildError
from multidf.gocompat import paths
from multidf.lower.stage import StageState
from multidf.syntax.instructions import Unset


def unset(stage: StageState, command: Unset) -> None:
    kind, image = stage.step.instruction.kind, stage.image
    names = [stage.expand(name) for name in command.names]
    if kind == "VOLUME":
        if not all(names):
            raise BuildError("VOLUME specified can not be an empty string")
        unwanted = set(map(paths.clean, names))
        image.volumes = {volume for volume in image.volumes if paths.clean(volume) not in unwanted}
        stage.record(kind, "--unset", f"[{' '.join(names)}]")
        return
    if not all(names):
        raise BuildError(f"{kind} --unset names can not be blank")
    if kind == "ENV":
        stage.unset_variables(set(names))
    else:
        for name in names:
            image.labels.pop(name, None)
    stage.record(kind, "--unset", *names)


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
                stage.unset_variables({entry.partition("=")[0] for entry in image.env})
            case "expose":
                image.ports = set()
            case "healthcheck":
                image.healthcheck = None
            case "label":
                image.labels = {}
            case "shell":
                image.shell = ()
            case "stopsignal":
                image.stop_signal = ""
            case "user":
                image.user = ""
            case "volume":
                image.volumes = set()
            case "workdir":
                image.working_dir = ""
                stage.has_workdir = True
    if fields and not image.cmd and not image.entrypoint:
        image.args_escaped = False
