"""What `multi-df bake --reuse` may pull."""

from collections.abc import Sequence

from multidf.tools.bakewriter.wiring import Published
from multidf.tools.publish.building import published
from multidf.tools.publish.plan import Rules
from multidf.tools.publish.selection import Selection, Wish
from multidf.tools.publish.survey import Survey
from multidf.tools.registry.destinations import Destinations
from multidf.tools.sources.world import World


def published_among(world: World, names: Sequence[str], wish: Wish) -> dict[str, Published]:
    """Of these images and stages and all that they use, the images that `publish` would not build."""
    graph = world.graph
    for error in graph.add(names):
        raise error
    selection = Selection(world, wish._replace(names=[graph.project.as_target(name) for name in graph.edges if name]))
    decisions = Survey(Destinations(world.registry), selection.images).plan(Rules(can_stand=selection.stages.can_stand))
    builds = ((image, decisions[image.name].build) for image in selection.images if not image.is_bystander)
    return {image.name: published(image, build) for image, build in builds if build}
