"""Warns where linking gives a file something that its own build would not have had. It changes no build."""

from collections.abc import Iterator, Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place, Source
from multidf.base.files import ignore
from multidf.base.oci import reference
from multidf.compiler.link.linker import Linked
from multidf.compiler.link.stages import SCRATCH, ImageRef, LinkedStage
from multidf.compiler.link.units import Unit
from multidf.compiler.lint import rules
from multidf.compiler.lint.rules import Finding
from multidf.compiler.plan.bases import Base
from multidf.compiler.program.model import File
from multidf.compiler.request.contexts import IGNORE_FILE, ClientFolder
from multidf.compiler.syntax.instructions import Arg


def notices(linked: Linked, stages: Sequence[LinkedStage], contexts: Mapping[Source, Base]) -> Iterator[Notice]:
    built = [stage for stage in stages if stage.is_built]
    if len(linked.unit.program.files) > 1 and linked.arguments.declarations.defaults:
        yield from _borrowed_defaults(linked, built)
    warned: set[Source] = set()
    for stage in built:
        file, place = stage.written.file, stage.reads_context_at
        if place and file.ignore_file is None and file.source not in warned:
            warned.add(file.source)
            if folder := contexts[file.source].client_folder:
                yield from _unused_rules(linked, file, folder, place)


def near_misses(unit: Unit, stages: Sequence[LinkedStage]) -> Iterator[Finding]:
    """A pulled reference in the repository of a declared tag often shows a forgotten `--build-arg TAG`."""
    if not unit.images.by_repository:
        return
    own = {reference.parse(tag).name for tag in unit.image.tags} if unit.image else set()
    for stage in filter(lambda stage: stage.is_built, stages):
        uses = [(stage.head.base, stage.written.syntax.opening)]
        uses += ((ref, step.instruction) for step in stage.steps for ref in step.sources)
        for ref, instruction in uses:
            if not isinstance(ref, ImageRef) or ref.name == SCRATCH:
                continue
            repository = reference.parse(ref.name).name
            if repository in unit.images.by_repository and repository not in own:
                tag, image = unit.images.by_repository[repository]
                values = (ref.name, tag, image.name, str(image.place))
                yield rules.NEARLY_DECLARED_IMAGE.at(instruction.place, *values, comments=instruction.comments)


def _borrowed_defaults(linked: Linked, stages: Sequence[LinkedStage]) -> Iterator[Notice]:
    arguments = linked.arguments
    uses = [(stage.written.file.source, name, place) for stage in stages for name, place in _global_uses(stage)]
    seen = set()
    lenders_of: dict[str, Place | None] = {}
    for source, name, place in uses:
        declaration = arguments.declaration(source, name)
        if (source, name) in seen or not declaration:
            continue
        seen.add((source, name))
        evaluated = arguments.evaluate(declaration)
        uses += ((declaration.file.source, used, declaration.instruction.place) for used in sorted(evaluated.uses))
        if declaration.file.source is source or declaration.default is None or name in linked.build_args:
            continue
        if name not in lenders_of:
            # A file of ARGs alone is there to lend them.
            is_meant = any(not each.file.parsed.stages for each in arguments.lenders(source, name))
            lenders_of[name] = None if is_meant else declaration.instruction.place
        if lenders_of[name]:
            advice = "If that is not meant, give it a default in this file"
            yield Notice(f"ARG {name} takes its default from another file, at {lenders_of[name]}. {advice}", place)


def _global_uses(stage: LinkedStage) -> Iterator[tuple[str, Place]]:
    for name in sorted(stage.head.arguments):
        yield name, stage.written.place
    for step in stage.steps:
        command = step.instruction.command
        if isinstance(command, Arg):
            yield from ((name, step.instruction.place) for name, default in command.pairs if default is None)


def _unused_rules(linked: Linked, file: File, folder: ClientFolder, place: Place) -> Iterator[Notice]:
    entry = linked.unit.program.entry
    if entry and entry.ignore_file is not None:
        companion = entry.source.path + IGNORE_FILE
        advice = f"to ignore files here, put the rules in {file.source.path}{IGNORE_FILE}"
        yield Notice(f"this reads the context, but {companion}:1 applies only to {entry.source.path}: {advice}", place)
    if file.folder_ignore_file is None or linked.unit.image:
        return
    beside = file.source.path[: file.source.path.rfind("/") + 1] + IGNORE_FILE
    try:
        rules = ignore.read(beside, file.folder_ignore_file)
    except BuildError:
        return
    # Nothing tells whether the file's folder is the context. If it is, the rules are the same.
    if rules and rules != folder.rules:
        advice = "If its folder is meant to be the context, declare the file with `# image=`"
        yield Notice(f"this reads the context, but {beside}:1, beside this file, is not in use. {advice}", place)
