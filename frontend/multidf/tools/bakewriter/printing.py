"""`bake_file` is what `multi-df bake` prints."""

from collections.abc import Callable, Sequence

from multidf.base.diagnostics.places import Notice
from multidf.compiler.compile import Purpose
from multidf.tools import builder, hashing
from multidf.tools.bakewriter.document import BakeFile
from multidf.tools.bakewriter.targets import Targets
from multidf.tools.bakewriter.wiring import Frontend, Published
from multidf.tools.graph import ImageGraph
from multidf.tools.project import Project
from multidf.tools.publish.plan import Planner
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
    frontend = Frontend.STOCK if is_for_stock else Frontend.OURS if project.entry else Frontend.STOCK_IF_POSSIBLE
    graph, published = ImageGraph(project, Purpose.SURVEY), dict[str, Published]()
    if reuses:
        registry = Registry(builder.find(), say)
        pulls = Pulls(registry, project.frontend)
        graph = ImageGraph(project.with_pulls(pulls.supply), Purpose.FINGERPRINT)
    members = graph.everything() if names is None else project.members(names)
    if reuses:
        graph.add(members)
        planner = Planner(hashing.hash_images(graph, list(filter(None, graph.edges)), pulls), Destinations(registry))
        published = {name: step.published for name, step in planner.steps().items() if step.digest}
        members = [name for name in members if project.selected(name) not in {(each, "") for each in published}]
    printed = Targets(graph, members, frontend, published).file()
    return printed, [
        *graph.notices,
        *(Notice(f"{name} is published, as {each.reference}") for name, each in published.items()),
    ]
