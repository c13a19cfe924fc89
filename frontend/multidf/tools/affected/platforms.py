"""How a stage depends on the platform, judged from its text. It may see a dependence that is not there.

It spares a survey of every platform for the many stages that only pass TARGETARCH on to a compiler.
"""

from collections.abc import Collection, Hashable
from typing import NamedTuple

from multidf.compiler.variants import PLATFORM_ARGS
from multidf.link.linker import Linked
from multidf.link.stages import LinkedStage
from multidf.syntax.instructions import Arg, Command, Env, Run, Transfer


class PlatformUse(NamedTuple):
    # Those whose values may come from the platform.
    variables: frozenset[str] = frozenset()
    # Whether one of them names a stage or an image, or a path.
    chooses_sources: bool = False
    chooses_paths: bool = False
    # Text that is compared only once it is expanded, and so may agree on one platform by chance.
    written: Hashable = None


def mentions(text: str, names: Collection[str]) -> bool:
    return "$" in text and any(f"${name}" in text or f"${{{name}" in text for name in names)


def paths_of(command: Command) -> str:
    """The words that say which paths it reads."""
    if isinstance(command, Transfer):
        return " ".join(command.paths)
    return " ".join(mount.spec for mount in command.mounts) if isinstance(command, Run) else ""


def of_globals(linked: Linked) -> PlatformUse:
    declarations = linked.unit.catalogue.declarations.all
    defaults = [(each.name, each.default) for each in declarations if each.default and "$" in each.default]
    variables, found = PLATFORM_ARGS, set(PLATFORM_ARGS)
    while found := {name for name, default in defaults if name not in variables and mentions(default, found)}:
        variables |= found
    if variables == PLATFORM_ARGS and PLATFORM_ARGS.isdisjoint(linked.unit.catalogue.declarations.defaults):
        return PlatformUse(variables, written=tuple(sorted(variables.intersection(linked.build_args))))
    written = tuple((each.file.source.path, each.name, each.default) for each in declarations)
    return PlatformUse(variables, written=(written, tuple(linked.build_args.items())))


def of_stage(stage: LinkedStage, global_use: PlatformUse, inherited: PlatformUse) -> PlatformUse:
    head = stage.written.syntax.head
    variables = global_use.variables | inherited.variables
    chooses_sources, chooses_paths = mentions(head.base, global_use.variables), False
    for instruction, _, _ in stage.steps:
        command = instruction.command
        if isinstance(command, Env | Arg):
            variables |= {name for name, value in command.pairs if value and mentions(value, variables)}
        elif isinstance(command, Transfer):
            chooses_sources |= mentions(command.source, variables)
        elif isinstance(command, Run):
            # A variable in a mount may decide more than its path.
            fields = (field for mount in command.mounts for field in mount.spec.split(","))
            deciding = (field for field in fields if field.lower().startswith(("type=", "from=", "$")))
            chooses_sources |= any(mentions(field, variables) for field in deciding)
        chooses_paths |= mentions(paths_of(command), variables)
    return PlatformUse(variables, chooses_sources, chooses_paths, (head.platform, global_use.written))
