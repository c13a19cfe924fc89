"""The answer to `--call=targets`. It needs parsing only."""

from multidf.gocompat.jsonfmt import omit_empty
from multidf.gocompat.text import table
from multidf.link.program import Program
from multidf.replies.locations import Json, Sources
from multidf.syntax.instructions import Stage
from multidf.syntax.parser import Dockerfile


def _listed(program: Program) -> list[tuple[Stage, bool]]:
    """Each stage, and whether it is the default. Of one name in several files, the first stands for all."""
    program.check_parsed()
    default = program.default_target()
    owners: dict[str, Dockerfile] = {}
    stages = [
        (stage, default is not None and stage is default[1])
        for file in program.files
        for stage in file.stages
        if not stage.head.name or owners.setdefault(stage.head.name, file) is file
    ]
    return stages if len(program.files) == 1 else [each for each in stages if each[0].head.name or each[1]]


def document(program: Program) -> Json:
    listed = _listed(program)
    sources = Sources(program.files[0].source, (stage.opening.place for stage, _ in listed))
    targets = [
        omit_empty(
            {
                "name": head.name,
                "default": is_default,
                "description": opening.description(head.name),
                "base": head.base,
                "platform": head.platform,
                "location": sources.location(opening.place),
            }
        )
        for (head, opening, _), is_default in listed
    ]
    return {"targets": targets, "sources": list(sources.data.values())}


def text(program: Program) -> str:
    rows = [
        [f"{head.name} (default)".lstrip() if is_default else head.name, opening.description(head.name)]
        for (head, opening, _), is_default in _listed(program)
    ]
    return table([["TARGET", "DESCRIPTION"], *rows], 1)
