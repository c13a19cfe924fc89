"""`init --tag`: gives every image a tag after one pattern, and declares the pattern's variables."""

import re
import shlex
from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.inputs.record import StageInputs
from multidf.tools.bakereader.specs import full_tag
from multidf.tools.init import entry, survey
from multidf.tools.init.entry import Images, Said

_NAME = re.compile(r"(?<!\$)\{name\}")
_TRIAL = "multidftrial"
_VARIABLE = re.compile(r"\$(?:\{(\w+)(?:\}|(?=(\W)))|(\w+))")


def tagged_text(root: str, images: Images, templates: Sequence[str], said: Said) -> str:
    for template in templates:
        if not re.fullmatch(r"[\w./:@${}+?-]+", template, re.ASCII):
            raise BuildError(f"--tag {shlex.quote(template)} has a character that no tag can have")
        if len(images) > 1 and not _NAME.search(template):
            raise BuildError(f"--tag {template} would give every image the same tag: put {{name}} in it")
    variables = _fallbacks(templates)
    users = _users(root, images, variables)
    in_files = {variable: _values_in_files(root, images, users, variable) for variable in variables}
    for variable, fallback in variables.items():
        variables[variable] = next(filter(None, in_files[variable].values()), fallback)
        if variables[variable]:
            said.guesses.append(f"{variable} is {variables[variable]}, unless a build-arg sets it")
    arguments = "".join(
        f"ARG {name}={shlex.quote(value)}\n" if value else f"ARG {name}\n" for name, value in variables.items()
    )

    live_words: dict[str, list[str]] = {}
    for name in images:
        in_tag = re.sub(r"[._-]{2,}", "-", name.lower()).strip("._-")
        live_words[name] = [word for template in templates for word in ("-t", _NAME.sub(in_tag, template))]
        # The FROM of such a file must follow the entry file's value, or it would miss the tag.
        live_words[name] += (word for each in variables if name in in_files[each] for word in ("--build-arg", each))

    # A tag that an image had stays, since a FROM may need it, unless the template now says the same.
    bare = {name: {**image, "tags": ()} for name, image in images.items()}
    declared = entry.compiler_for(entry.text(bare, Said([], []), live_words) + arguments, root).images(None)
    for remark in declared.remarks:
        if isinstance(remark, BuildError):
            raise BuildError(f"--tag: {remark.message}")
    kept = {
        name: {**image, "tags": [tag for tag in image.get("tags", ()) if full_tag(tag) not in declared.by_tag]}
        for name, image in images.items()
    }
    return entry.text(kept, said, live_words) + arguments


def _fallbacks(templates: Sequence[str]) -> dict[str, str]:
    """For each variable a default that makes the tag valid, judged by where it stands."""
    defaults: dict[str, str] = {}
    for template in templates:
        for match in _VARIABLE.finditer(template):
            before, after = template[: match.start()], template[match.end() :]
            if match[2]:
                # It has a modifier such as `:-`, which says what happens without a value.
                default = ""
            elif before.endswith(":") and "/" not in after:
                default = "latest"
            elif not before and after.startswith("/") and after.count("/") > 1:
                default = "docker.io"
            else:
                default = "local"
            defaults.setdefault(match[1] or match[3], default)
    return defaults


def _values_in_files(
    root: str, images: Images, users: Mapping[str, Sequence[StageInputs]], variable: str
) -> dict[str, str | None]:
    """Its value in each image whose FROM depends on it. It may do so through another ARG, which a trial shows."""
    tried = {name: {**image, "args": {**image.get("args", {}), variable: _TRIAL}} for name, image in images.items()}
    values: dict[str, str | None] = {}
    for name, stages in survey.stages(root, tried).items():
        changed = {pull.place.first: pull.written for pull in survey.pulls(stages) if _TRIAL in pull.written}
        for pull in (pull for pull in survey.pulls(users[name]) if pull.place.first in changed):
            if match := re.fullmatch(re.escape(changed[pull.place.first]).replace(_TRIAL, "(.*)"), pull.written):
                values[name] = match[1]
        for direct in (each for each in map(survey.from_values, users[name]) if variable in each):
            values[name] = values.get(name) or direct[variable]
    return values


def _users(root: str, images: Images, variables: Mapping[str, str]) -> dict[str, list[StageInputs]]:
    """The stages that mean one of the images, or that name no image for want of one of the variables."""
    tags = {full_tag(tag) for image in images.values() for tag in image.get("tags", ())}

    def is_user(stage: StageInputs) -> bool:
        if any(str(pull.reference) in tags for pull in survey.pulls([stage])):
            return True
        return any(name in variables for name in survey.needed_arguments([stage]))

    return {name: list(filter(is_user, stages)) for name, stages in survey.stages(root, images).items()}
