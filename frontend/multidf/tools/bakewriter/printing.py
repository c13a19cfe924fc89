"""`bake_file` is what `multi-df bake` prints."""

from collections.abc import Mapping, Sequence

from multidf.base.diagnostics.places import Notice
from multidf.tools.bakewriter.document import BakeFile
from multidf.tools.bakewriter.targets import Targets
from multidf.tools.bakewriter.wiring import Frontend, Published
from multidf.tools.graph import ImageGraph


def bake_file(
    graph: ImageGraph, names: Sequence[str], published: Mapping[str, Published], *, is_for_stock: bool
) -> tuple[BakeFile, list[Notice]]:
    """`names` are images and stages. The published ones are left out, and pulled where others use them."""
    project = graph.project
    frontend = Frontend.STOCK if is_for_stock else Frontend.OURS if project.entry else Frontend.STOCK_IF_POSSIBLE
    left_out = {(image, "") for image in published}
    file = Targets(
        graph, [name for name in names if project.selected(name) not in left_out], frontend, published
    ).file()
    return file, [
        *graph.notices,
        *(Notice(f"{name} is published, as {each.reference}") for name, each in published.items()),
    ]
