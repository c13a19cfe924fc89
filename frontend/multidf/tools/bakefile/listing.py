"""The images that a bake or compose file lists, by itself or on top of an entry file."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.places import Notice
from multidf.base.diagnostics.suggest import hint
from multidf.base.files.native import relative
from multidf.base.files.tree import ENTRY, Entry, Kind
from multidf.compiler.compile import Compiler
from multidf.compiler.link.images import Declared
from multidf.compiler.program.imagelines import ImageLine
from multidf.compiler.program.model import File, Location, Program
from multidf.compiler.request.contexts import Declares
from multidf.compiler.syntax.parser import Dockerfile
from multidf.tools.bakefile import declare, reader
from multidf.tools.bakefile.files import absolute
from multidf.tools.bakefile.reader import Query, Reading
from multidf.tools.bakefile.targets import (
    DEFAULT_GROUP,
    LINE_KEYS,
    LINK,
    Definition,
    Target,
    with_contexts_moved,
)
from multidf.tools.local import Opener


class Listing(NamedTuple):
    """`Project` explains the fields."""

    program: Program
    # The build context, from the current folder.
    root: str
    settings: Mapping[str, Target]
    unlinked: Mapping[str, Target]
    groups: Mapping[str, Sequence[str]]
    incomplete: Mapping[str, BuildError]
    notices: Sequence[Notice]
    secret_variables: Mapping[str, str]


def of_reading(reading: Reading, root: str, reasons: Mapping[str, str]) -> Listing:
    """Makes up an entry file that declares the targets. `reasons` has those that cannot be declared, and why."""
    definition, source = reading.definition, reading.places.sources[0]
    if not definition.targets:
        raise BuildError(f"{source.path} has no target to build")
    default = definition.groups[DEFAULT_GROUP]
    linked = {name: target for name, target in definition.targets.items() if name not in reasons}
    owners = declare.tag_owners(linked, default)
    lines, settings = [], {}
    notices = [*definition.notices, *_not_linked(reading, reasons)]
    for name, target in linked.items():
        place, tags = reading.place_of(name), target.get("tags", [])
        # A tag that is not valid is an error of the whole source only if the target is built unasked.
        own = [tag for tag in tags if _is_own(tag, name, owners, name in default)]
        settings[name] = _settings(target) | ({"tags": tags} if own != tags else {})
        lines.append(declare.line(name, {**target, "tags": own}, root, place))
        for tag in tags:
            owner = owners[declare.full_tag(tag)]
            if tag not in own and name in default and _line_part(target) != _line_part(linked[owner]):
                notices.append(Notice(f"{name} and {owner} both have the tag {tag}. In a FROM it means {owner}", place))
    file = File(Dockerfile(source), Location(ENTRY, os.path.basename(source.path), Entry(source.path, Kind.FILE)))
    unlinked = {name: definition.targets[name] for name in definition.targets if name in reasons}
    program = Program((file,), has_entry=True, images=tuple(lines), is_made_up=True)
    return Listing(
        program,
        root,
        settings,
        unlinked,
        definition.groups,
        definition.incomplete,
        notices,
        definition.secret_variables,
    )


def _is_own(tag: str, name: str, owners: Mapping[str, str], keeps_invalid: bool) -> bool:
    full = declare.full_tag(tag)
    return owners[full] == name if full else keeps_invalid


def _line_part(target: Target) -> list[object]:
    return [target.get(key) for key in LINE_KEYS if key != "tags"]


def _settings(target: Target) -> dict[str, object]:
    return {key: value for key, value in target.items() if key not in LINE_KEYS}


def _not_linked(reading: Reading, reasons: Mapping[str, str]) -> list[Notice]:
    return [
        Notice(f"{name} is not linked, and is left to bake: {reason}", reading.place_of(name))
        for name, reason in sorted(reasons.items())
    ]


def on_entry(compiler: Compiler, root: str, query: Query, opener: Opener) -> Listing:
    """Hands bake the images of an entry file as targets, and takes over whatever the query changes in them."""
    program = compiler.program
    entry = program.files[0].source.path
    if not program.images:
        raise BuildError("-f and --set need a bake file, a compose file, or an entry file with `# image=` lines")
    bake_names: dict[str, str] = {}
    for line in sorted(program.images, key=lambda each: "." in each.name):
        bake_names[line.name] = line.name.replace(".", "_")
        while "." in line.name and list(bake_names.values()).count(bake_names[line.name]) > 1:
            bake_names[line.name] += "_"
    declared = compiler.images(compiler.options.platforms_to_build[0]).by_name.values()
    known = {bake_names[image.name]: _as_target(image, root, bake_names) for image in declared}
    reading = reader.read(query._replace(known=Definition(known, {DEFAULT_GROUP: list(known)})), opener)
    image_names = {bake_name: name for name, bake_name in bake_names.items()}
    definition = reading.definition

    def line_of(bake_name: str, target: Target) -> ImageLine:
        contexts = {key: _renamed(value, image_names) for key, value in target.get("contexts", {}).items()}
        return declare.line(bake_name, {**target, "contexts": contexts}, root, reading.place_of(bake_name))

    lines = []
    for line in program.images:
        bake_name = bake_names[line.name]
        before = with_contexts_moved(known[bake_name], lambda path: relative(path, absolute(".")))
        after = definition.targets.get(bake_name, before)
        if after.get("dockerfile-inline"):
            raise BuildError(
                f"image {line.name}: an image of an entry file cannot have an inline Dockerfile", line.place
            )
        lines.append(_changed(line, line_of(bake_name, before), line_of(bake_name, after)))

    further = {name: target for name, target in definition.targets.items() if name not in known}
    reasons = declare.obstacles(further, root, opener)
    lines += (line_of(name, target) for name, target in further.items() if name not in reasons)
    notices = [*definition.notices, *_not_linked(reading, reasons)]
    grouped = {name for members in definition.groups.values() for name in members}
    for name in sorted(further.keys() - grouped):
        message = f"{entry} declares no image {shown_path(name)}{hint(name, known)}, so this target is a further one"
        notices.append(Notice(message, reading.place_of(name)))

    def own(name: str) -> str:
        return image_names.get(name, name)

    return Listing(
        program._replace(images=tuple(lines)),
        root,
        {own(name): _settings(target) for name, target in definition.targets.items() if name not in reasons},
        {name: target for name, target in further.items() if name in reasons},
        {group: [own(name) for name in members] for group, members in definition.groups.items()},
        {own(name): error for name, error in definition.incomplete.items()},
        notices,
        definition.secret_variables,
    )


def _renamed(context: str, names: Mapping[str, str]) -> str:
    name = context.removeprefix(LINK)
    return LINK + names.get(name, name) if context.startswith(LINK) else context


def _as_target(image: Declared, root: str, bake_names: Mapping[str, str]) -> Target:
    contexts = {}
    for name, context in image.contexts.items():
        if context.declares is Declares.IMAGE:
            contexts[name] = LINK + bake_names[context.value]
        elif context.declares is Declares.FOLDER:
            contexts[name] = absolute(os.path.join(root, context.value))
        else:
            contexts[name] = context.value
    return {
        "context": absolute(os.path.join(root, image.context)),
        "dockerfile": relative(image.file or "Dockerfile", image.context or "."),
        "target": image.target,
        "tags": list(dict.fromkeys(image.tags)),
        "args": image.build_args,
        "labels": image.labels,
        "contexts": contexts,
    }


def _changed(line: ImageLine, before: ImageLine, after: ImageLine) -> ImageLine:
    """Applies the difference between two literal lines. What it leaves alone keeps its variables."""
    if (before.context, before.file) != (after.context, after.file):
        line = line._replace(context=after.context, file=after.file)
    if before.target != after.target:
        line = line._replace(target=after.target)
    if before.tags != after.tags:
        line = line._replace(tags=after.tags)

    def added(old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
        return tuple(word for word in new if word not in old)

    # Of two values for one name, the later one counts.
    return line._replace(
        build_args=line.build_args + added(before.build_args, after.build_args),
        labels=line.labels + added(before.labels, after.labels),
        build_contexts=line.build_contexts + added(before.build_contexts, after.build_contexts),
    )
