"""Why something is compiled. A purpose is a value that says which phases run."""

from enum import Enum
from typing import NamedTuple


class Phases(NamedTuple):
    # Otherwise it goes on, to find all that it can.
    stops_at_error: bool = False
    # Compare duplicate stages, look at the unreached ones, and fail on the findings of a strict file.
    reviews: bool = True
    # A declared image is always lowered, since its users need its config. The main program need not be.
    lowers_main_program: bool = True
    # Whether the errors and findings of lowering count.
    judges_steps: bool = True
    # Give the steps their progress names, and scan for an SBOM if that is asked for.
    is_built: bool = False
    # With no target, treat the stages as stock's `--check` does.
    checks_every_stage: bool = False
    # Give each user of a declared image a stand-in for its files, so that a graph ends where the image begins.
    keeps_images_apart: bool = False


class Purpose(Enum):
    BUILD = Phases(stops_at_error=True, is_built=True)
    CHECK = Phases(checks_every_stage=True)
    # The stages and their edges.
    OVERVIEW = Phases(stops_at_error=True, lowers_main_program=False, judges_steps=False)
    # What the stages read and make, whatever errors they have.
    SURVEY = Phases(reviews=False)
    # What a build would do, image by image.
    FINGERPRINT = Phases(keeps_images_apart=True)
