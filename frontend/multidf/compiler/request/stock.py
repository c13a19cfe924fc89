"""Which release of the stock frontend a build must equal. It knows nothing of where the releases differ."""

from collections.abc import Mapping

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote

CURRENT = "1.29"
PREVIOUS = "1.26"
# What we write where a file names no image of our frontend.
OUR_IMAGE = "myorg/multi-df"


def wants_previous(build_args: Mapping[str, str]) -> bool:
    version = build_args.get("MULTIDF_STOCK") or CURRENT
    if version not in (CURRENT, PREVIOUS):
        raise BuildError(f"invalid MULTIDF_STOCK {quote(version)}: use {CURRENT} or {PREVIOUS}")
    return version == PREVIOUS


class Tolerated(str):
    """The warning for an input that builds only because it did under the previous release."""

    problem = ""


def tolerated(problem: str) -> Tolerated:
    warning = Tolerated(f"{problem}. Stock {CURRENT} refuses this; multi-df builds it as stock {PREVIOUS} did")
    warning.problem = problem
    return warning
