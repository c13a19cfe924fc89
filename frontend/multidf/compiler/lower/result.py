"""The config that leaves a build: the target's, with the labels and the platform that were asked for."""

from collections.abc import Mapping

from multidf.base.oci.image import Image
from multidf.base.oci.platform import Platform
from multidf.compiler.lower.stages import Lowered
from multidf.compiler.plan.planner import Plan


def config(plan: Plan, lowered: Lowered, labels: Mapping[str, str]) -> Image | None:
    """None if the target was not lowered."""
    if not plan.roots or plan.roots[0] not in lowered.stages:
        return None
    own = lowered.stages[plan.roots[0]].image
    image = own.derive()
    image.on_build = own.on_build
    declared = plan.linked.unit.image
    for name, value in {**(declared.labels if declared else {}), **labels}.items():
        image.labels[name] = value
    image.platform = _platform(own.platform, plan.linked.aim.platform).normalized()
    return image


def _platform(own: Platform, wanted: Platform | None) -> Platform:
    if wanted is None:
        return own
    inherited = own if own.same_machine(wanted) else wanted
    return wanted._replace(
        variant=wanted.variant or inherited.variant,
        os_version=wanted.os_version or inherited.os_version,
        os_features=wanted.os_features or own.os_features,
    )
