"""Questions about a project's images that `bake`, `hash` and `publish` all ask."""

from collections.abc import Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import Goal
from multidf.compiler.link import targets
from multidf.compiler.link.targets import Selected
from multidf.tools.bakefile.targets import links_of
from multidf.tools.project import Project


def selected(project: Project, name: str) -> Selected:
    """The image or stage of that name. A name that means nothing is an error."""
    catalogue = project.compiler.catalogue
    found = targets.select(catalogue, name)
    if not found.image:
        targets.find(catalogue, found.target)
    return found


def image_name(project: Project, name: str) -> str:
    """The name as the image's line spells it."""
    if line := project.compiler.catalogue.images.get(name.lower().removesuffix(":")):
        return line.name
    selected(project, name)
    raise BuildError(f"{name} is a stage, and only a declared image has a fingerprint")


def goals_of(project: Project, names: Sequence[str]) -> list[Goal]:
    """A goal for each platform of each image or stage. An unlinked target has none."""
    goals = (project.compiler.goal(name, None) for name in names if name not in project.unlinked)
    return [goal._replace(platform=platform) for goal in goals for platform in project.platforms_of(goal.image)]


def as_target(project: Project, image: str, stage: str = "") -> str:
    """The `--target` that means the image, or a stage of it."""
    if not image:
        return stage
    # A stage of the same name would win over the bare name.
    needs_colon = stage or image.lower() in project.compiler.catalogue.by_name
    return f"{image}:{stage}" if needs_colon else image


def machine(project: Project, platform: Platform | None) -> Platform:
    """An image for which nobody names a platform is built for this machine's."""
    return (platform or project.compiler.options.build_platform).normalized()


def tags_of(project: Project, image: str) -> list[str]:
    compiler = project.compiler
    first, *others = (compiler.images(platform).by_name[image.lower()] for platform in project.platforms_of(image))
    for each in (first, *others):
        if each.problem:
            raise each.problem
        if each.tags != first.tags:
            problem = f"the tags of {first.name} differ between the platforms: name one --platform"
            raise BuildError(problem, first.place)
    shared_tags = project.settings.get(image, {}).get("tags")
    return list(shared_tags if isinstance(shared_tags, list) else first.tags)


def with_used(project: Project, names: Sequence[str]) -> list[str]:
    """The names, followed by the images and unlinked targets that they use."""
    found = list(dict.fromkeys(names))
    for name in found:
        if name in project.unlinked:
            found += [each for each in dict.fromkeys(links_of(project.unlinked[name])) if each not in found]
    inputs = project.compiler.inputs(goals_of(project, found))
    used = (as_target(project, used.goal.image) for each in inputs.values() for used in each.images_used())
    return list(dict.fromkeys([*found, *used]))


def everything(project: Project) -> list[str]:
    """What a command takes when it is given no name: the default group and what that uses, or else every image."""
    members = [name if name in project.unlinked else as_target(project, name) for name in project.members(None)]
    if not members:
        project.compiler.opening_remarks(None).raise_first_error()
        path = project.compiler.program.files[0].source.path
        if project.groups:
            raise BuildError(f"the default group of {path} is empty: name an image")
        raise BuildError(f"{path} has no `# image=` line: add some, or name what to build")
    return with_used(project, members) if project.groups else members
