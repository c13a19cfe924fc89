"""Credentials in URLs are masked wherever a line is shown."""

import pytest

from multidf.base.diagnostics import excerpts
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Source
from multidf.base.llb.definition import marshal
from tests.support.literal import Compiled


@pytest.mark.parametrize("password", ["pàss", "pÅss", "p\u00a0ss", "пaхss"])  # noqa: RUF001
def test_a_password_that_is_not_ascii_is_masked(password):
    line = f'ADD ["https://me:{password}@example.test/f", "/f"]'
    data = f"FROM scratch\n{line}\n".encode()
    (in_source_map,) = marshal(Compiled({"f": data}).build.root).Source.infos
    shown = [in_source_map.data, excerpts.around(Source("f", data), [], 1000), excerpts.clip(line.encode(), 200)]
    for each in [*shown, str(BuildError(line)).encode()]:
        assert b"https://xxxxx:xxxxx@example.test/f" in each
