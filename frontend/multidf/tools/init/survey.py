"""What the compiler finds in each Dockerfile, before any image has a tag."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.oci import reference
from multidf.base.oci.reference import Reference
from multidf.compiler.facts.needs import Goal
from multidf.compiler.inputs.record import Pulled, StageInputs
from multidf.tools.init import entry
from multidf.tools.init.entry import Images, Said


class Pull(NamedTuple):
    """A use of an image from a registry."""

    written: str
    reference: Reference
    place: Place


def stages(root: str, images: Images) -> dict[str, list[StageInputs]]:
    """Every stage of each image's file."""
    untagged = {name: {**image, "tags": ()} for name, image in images.items()}
    compiler = entry.compiler_for(entry.text(untagged, Said([], [])), root)
    goals = {name: Goal(name, (), None) for name in images}
    inputs = compiler.inputs(list(goals.values()))
    return {name: list(inputs[goal].stages.values()) for name, goal in goals.items()}


def pulls(found: Sequence[StageInputs]) -> Iterator[Pull]:
    for use in (use for stage in found for use in stage.uses()):
        if isinstance(use.used, Pulled):
            with suppress(BuildError):
                yield Pull(use.used.reference, reference.parse(use.used.reference).with_default_tag(), use.place)


def needed_arguments(found: Sequence[StageInputs]) -> list[str]:
    """The ARGs without a default for want of which a FROM names no image."""
    broken = (stage for stage in found if any(stage.place in error.places for error in stage.errors))
    return list(dict.fromkeys(name for stage in broken for name, value in from_values(stage).items() if not value))


def from_values(stage: StageInputs) -> dict[str, str | None]:
    """The variables that its FROM line uses."""
    return {name: value for name, value in stage.variables.items() if name in stage.from_variables}


def context_paths(found: Sequence[StageInputs]) -> list[str]:
    """The paths that the stages read from their context, as far as they are known."""
    wanted = (read.wanted for stage in found for read in stage.reads)
    paths = ("/".join([each.path, *each.include]).strip("/") for each in wanted)
    return list(dict.fromkeys(filter(None, paths)))
