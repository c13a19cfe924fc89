"""WORKDIR."""

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote
from multidf.base.gocompat.units import SECOND
from multidf.base.llb import files
from multidf.base.llb.ops import Label
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.lint import rules
from multidf.compiler.lower import ospaths, owners
from multidf.compiler.lower.stage import StageState
from multidf.compiler.syntax.instructions import Workdir


def change_to(stage: StageState, path: str) -> None:
    system = stage.platform.os
    try:
        folder = ospaths.absolute(stage.image.working_dir, path, system)
    except BuildError as error:
        raise error.within("normalizing workdir: normalizing working directory") from None
    # A relative path repeats all of the folder before it.
    growth = limits.size_of(folder) - limits.size_of(path)
    if growth > limits.VALUE_GROWTH:
        raise limits.exceeded("the growth of the working directory", limits.VALUE_GROWTH)
    stage.space.budget.growth.spend(growth)
    stage.image.working_dir = folder.replace("/", "\\") if system == "windows" else folder


def workdir(stage: StageState, command: Workdir) -> None:
    path = stage.expand(command.value)
    if not stage.has_workdir and not ospaths.is_absolute(path, stage.platform.os):
        stage.report(rules.WORKDIR_RELATIVE_PATH, quote(path))
    stage.has_workdir = True
    change_to(stage, path)
    folder, epoch = stage.working_dir, stage.space.plan.linked.epoch
    if folder != "/":
        # Like Go, wrap around for a date that nanoseconds cannot hold.
        timestamp = files.NO_TIMESTAMP
        if epoch and epoch.instant:
            timestamp = (epoch.instant.seconds * SECOND + 2**63) % 2**64 - 2**63
        owner = owners.owner(stage.image.user)
        make = pb.FileActionMkDir(
            path=paths.clean(folder), mode=0o755, makeParents=True, owner=owner, timestamp=timestamp
        )
        name = stage.shown(stage.step.instruction.text, stage.style)
        label = Label(stage.next_prefix(stage.platform), name, place=stage.place, ignore_cache=stage.stands_on_uncached)
        stage.build_on(stage.checked(files.FileOp(stage.root, [files.FileAction(make)], label)))
    stage.record("WORKDIR", folder, adds_layer=folder != "/")
