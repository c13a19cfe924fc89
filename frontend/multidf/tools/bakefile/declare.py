"""Turns bake targets into `# image=` lines, and says which targets cannot be images and why."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.diagnostics.places import Place
from multidf.base.files.links import is_outside
from multidf.base.files.native import relative
from multidf.base.oci import reference
from multidf.compiler.inputs.record import Inputs, Pulled
from multidf.compiler.program import imagelines
from multidf.compiler.program.imagelines import ImageLine
from multidf.compiler.program.load import Loader
from multidf.compiler.request.contexts import MAIN
from multidf.compiler.syntax.parser import Dockerfile
from multidf.tools.bakefile.files import Files
from multidf.tools.bakefile.targets import LINK, Target, dockerfile_of, is_path, links_of, with_contexts_moved
from multidf.tools.local import Opener

# Stock, from any registry or mirror, and our own frontend. We build their files as they would.
_OUR_LANGUAGE = re.compile(r"(^|/)(docker/dockerfile(-upstream)?|multi-?df[\w.-]*)([:@][^/]*)?$")


def local_paths(target: Target) -> list[str]:
    """Its Dockerfile and the contexts that are folders."""
    if not is_path(target["context"]):
        return []
    named = filter(is_path, target.get("contexts", {}).values())
    return [target["context"], dockerfile_of(target), *named]


def common_root(targets: Iterable[Target]) -> str:
    """The current folder, or the nearest one above it that holds every path of the targets."""
    paths = [path for target in targets for path in local_paths(target)]
    depth = max((path.split("/").count("..") for path in paths), default=0)
    return "/".join([".."] * depth) or "."


def behind_links(targets: Mapping[str, Target], opener: Opener) -> dict[str, Target]:
    """Bake follows any link to a context or a Dockerfile, while the compiler stays within the build context."""
    paths = {path for target in targets.values() for path in local_paths(target)}
    real = Files(opener).detours(paths, common_root(targets.values()))
    result = dict(targets)
    for name, target in targets.items():
        if real.keys() & local_paths(target):
            target = {**target, "dockerfile": f"cwd://{dockerfile_of(target)}"}
            result[name] = with_contexts_moved(target, lambda path: real.get(path, path))
    return result


def obstacles(targets: Mapping[str, Target], root: str, opener: Opener) -> dict[str, str]:
    """For each target that cannot be declared as an image of the build context `root`, the reason."""
    loader = Loader({MAIN: opener(root)})
    files: dict[str, Dockerfile | None] = {}
    found: dict[str, str] = {}
    names: dict[str, str] = {}
    for name, target in targets.items():
        reason = _obstacle_in_target(target, root)
        if not reason:
            path = relative(dockerfile_of(target), root)
            if path not in files:
                files[path] = _parsed(loader, path)
            reason = _obstacle_in_file(target, files[path])
        if not reason and names.setdefault(name.lower(), name) != name:
            reason = f"its name differs from {names[name.lower()]} only in case"
        if reason:
            found[name] = reason
    return with_users(found, {name: links_of(target) for name, target in targets.items()})


def with_users(reasons: Mapping[str, str], uses: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Adds the targets that use one of those in `reasons`, directly or not."""
    users: dict[str, list[str]] = {}
    for user, used in uses.items():
        for name in used:
            users.setdefault(name, []).append(user)
    found = dict(reasons)
    pending = list(reasons)
    for name in pending:
        for user in users.get(name, ()):
            if user not in found:
                found[user] = f"it uses {name}, which is not linked"
                pending.append(user)
    return found


def with_users_by_tag(
    targets: Mapping[str, Target], reasons: Mapping[str, str], inputs: Inputs
) -> tuple[dict[str, Target], dict[str, str]]:
    """Adds to `reasons` the images that would pull a tag of an unlinked target, and wires them as bake needs it."""
    unlinked_tags = {full_tag(tag): name for name in reasons for tag in targets[name].get("tags", ())}
    unlinked_tags.pop("", None)
    # For each image, the target that each of its references means.
    wires: dict[str, dict[str, str]] = {}
    for goal, each in inputs.items():
        wired = wires.setdefault(goal.image, {})
        wired |= {used.key: used.goal.image for used in each.images_used()}
        own_tags = set(map(full_tag, targets[goal.image].get("tags", ())))
        for use in (use for stage in each.stages.values() for use in stage.uses()):
            if isinstance(use.used, Pulled) and full_tag(use.used.reference) in unlinked_tags.keys() - own_tags:
                key = reference.parse(use.used.reference).context_name()
                wired[key] = unlinked_tags[full_tag(use.used.reference)]
    found = with_users(reasons, {name: [*links_of(targets[name]), *wired.values()] for name, wired in wires.items()})
    changed = dict(targets)
    for name in found.keys() - reasons.keys():
        contexts = {key: LINK + used for key, used in wires[name].items()}
        changed[name] = {**targets[name], "contexts": contexts | targets[name].get("contexts", {})}
    return changed, found


def _obstacle_in_target(target: Target, root: str) -> str:
    contexts = target.get("contexts", {})
    if not is_path(target["context"]):
        return "its context is not a local folder"
    if target.get("dockerfile-inline"):
        return "its Dockerfile is inline"
    if "://" in target["dockerfile"]:
        return "its Dockerfile is not a local file"
    for name, value in contexts.items():
        if value.startswith("oci-layout://"):
            return f"its context {shown_path(name)} is an OCI layout, which only the client can serve"
    if "dockerfiles" in contexts:
        return "it links the files of a `dockerfiles` context"
    for path in local_paths(target):
        if is_outside(relative(path, root)):
            return f"{shown_path(path)} is outside the folder {shown_path(root)}"
    for name in (*target.get("args", ()), *target.get("labels", ()), *contexts):
        if not name or "=" in name:
            return f"an image line cannot hold the name '{shown_path(name)}'"
    return ""


def _parsed(loader: Loader, path: str) -> Dockerfile | None:
    """None if the file cannot be read. The compiler says why, if the image is reached."""
    try:
        found = loader.find(MAIN, [path])
        return next(loader.read(MAIN, [found])).parsed if found else None
    except BuildError:
        return None


def _obstacle_in_file(target: Target, file: Dockerfile | None) -> str:
    if file and is_entry(file):
        return f"{file.source.path} is an entry file"
    frontend = target.get("args", {}).get("BUILDKIT_SYNTAX") or (file.syntax.value if file and file.syntax else "")
    # A file with includes can only be meant for our frontend, whatever its image is called.
    if frontend and not _OUR_LANGUAGE.search(frontend) and not (file and file.includes):
        return f"it is built by the frontend {shown_path(frontend)}"
    return ""


def is_entry(file: Dockerfile) -> bool:
    """Whether it declares images of its own."""
    try:
        return bool(imagelines.read_all(file)[0])
    except BuildError:
        return True


def tag_owners(targets: Mapping[str, Target], preferred: Sequence[str]) -> dict[str, str]:
    """Bake lets targets share a tag, but a FROM must mean one image: the first of `preferred`, or else of all."""
    owners: dict[str, str] = {}
    for name in dict.fromkeys([*preferred, *targets]):
        for tag in targets.get(name, {}).get("tags", ()):
            owners.setdefault(full_tag(tag), name)
    return owners


def full_tag(tag: str) -> str:
    """The one spelling of a tag, or nothing if it is not valid."""
    try:
        parsed = reference.parse(tag)
    except BuildError:
        return ""
    return "" if parsed.digest else str(parsed.with_default_tag())


def line(name: str, target: Target, root: str, place: Place) -> ImageLine:
    """Each word is quoted, so that no value is taken for a variable."""

    def inside(context: str) -> str:
        if is_path(context):
            return relative(context, root)
        # Only buildx knows this short form of a git URL.
        return f"https://{context}" if context.startswith("github.com/") else context

    def pairs(values: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(shlex.quote(f"{key}={value}") for key, value in values.items())

    context, file = inside(target["context"]), relative(dockerfile_of(target), root)
    is_default_file = file == relative(os.path.join(target["context"], "Dockerfile"), root)
    return ImageLine(
        name,
        place,
        shlex.quote(context),
        None if is_default_file else shlex.quote(file),
        shlex.quote(target["target"]) if target.get("target") else None,
        tuple(map(shlex.quote, target.get("tags", ()))),
        pairs(target.get("args", {})),
        pairs(target.get("labels", {})),
        pairs({key: inside(value) for key, value in target.get("contexts", {}).items()}),
    )
