"""`bake_file` is what `multi-df bake` prints."""

from collections.abc import Callable, Sequence

from multidf.base.diagnostics.places import Notice
from multidf.tools import builder, hashing, images
from multidf.tools.bake.document import BakeFile
from multidf.tools.bake.targets import Targets
from multidf.tools.bake.wiring import Frontend
from multidf.tools.images import selected
from multidf.tools.project import Project
from multidf.tools.publish.plan import Action, Planner
from multidf.tools.pulls import Pulls
from multidf.tools.registry.client import Registry
from multidf.tools.registry.destinations import Destinations


def bake_file(
    project: Project,
    names: Sequence[str] | None,
    say: Callable[[str], None],
    *,
    is_for_stock: bool = False,
    reuses: bool = False,
) -> tuple[BakeFile, list[Notice]]:
    """No list of names means the default group and what it uses, or else every image."""
    members = images.everything(project) if names is None else project.members(names)
    if is_for_stock:
        frontend = Frontend.STOCK
    elif project.entry:
        frontend = Frontend.OURS
    else:
        frontend = Frontend.STOCK_IF_POSSIBLE
    if not reuses:
        targets = Targets(project, members, frontend)
        return targets.file(), targets.notices()
    registry = Registry(builder.find(), say)
    project, pulls = hashing.looking_up(project, registry)
    published = _published(project, members, registry, pulls)
    built = [name for name in members if name in project.unlinked or not _is_among(project, name, published)]
    targets = Targets(project, built, frontend, published)
    reused = [Notice(f"{name} is published, as {reference}") for name, reference in published.items()]
    return targets.file(), [*targets.notices(), *reused]


def _is_among(project: Project, name: str, images: dict[str, str]) -> bool:
    image, stage = selected(project, name)
    return not stage and image in images


def _published(project: Project, names: Sequence[str], registry: Registry, pulls: Pulls) -> dict[str, str]:
    """The reference, by digest, of each image that `publish` would not build."""
    linked = (name for name in images.with_used(project, names) if name not in project.unlinked)
    whole = [name for name in linked if _is_whole_image(project, name)]
    steps = Planner(hashing.hash_images(project, whole, pulls), Destinations(registry)).steps(with_tags=False)
    return {name: step.reference for name, step in steps.items() if step.action is not Action.BUILD}


def _is_whole_image(project: Project, name: str) -> bool:
    image, stage = selected(project, name)
    return bool(image) and not stage
