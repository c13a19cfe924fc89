"""The fuzz targets on seeded random input, and on awkward files. hack/fuzz runs them in earnest."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support import fuzz_targets

PIECES = [
    "FROM scratch\n",
    "RUN ",
    "COPY ",
    "ENV A=",
    "--mount=",
    "<<E",
    "\nE\n",
    "${A",
    "[",
    "**/",
    "a -t a ",
    "--build-context b=",
    *"\\\"'$}]!*?/#%:-=, \n\0a\xe9",
]
INPUTS = st.lists(st.sampled_from(PIECES), max_size=14).map(lambda pieces: "".join(pieces).encode("latin-1"))
AWKWARD = [
    b"FROM scratch\nCOPY --from=\\\n",
    b'FROM scratch\nSHELL ["\\ud800"]\nRUN x\n',
    b"FROM scratch\nMAINTAINER \xe9\nONBUILD RUN \xe9\nHEALTHCHECK CMD \xe9\n",
    b"FROM scratch\nCOPY <<\xe9 /\n\xe9\n",
    b"ARG SOURCE_DATE_EPOCH=99999999999999\nFROM scratch\n",
    b"ARG SOURCE_DATE_EPOCH=$X\nFROM scratch AS a.\n",
    b"FROM scratch\nRUN --mount=type=tmpfs,target=/t,size=9e99 x\n",
    b"FROM scratch\nCOPY --chown=-1:99999999999 a\0b c\0\n",
    b"\\\n",
]


@pytest.mark.parametrize("target", ["parser", "expander", "matcher", "image_lines"])
def test_only_our_own_error_comes_out(target):
    check = getattr(fuzz_targets, target)
    seed(1)(settings(max_examples=300, deadline=None, database=None)(given(INPUTS)(check)))()


@pytest.mark.parametrize("data", AWKWARD)
def test_awkward_files(data):
    fuzz_targets.parser(data)
