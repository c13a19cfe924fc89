"""The arguments that `publish` does not pass on to bake."""

import pytest

from tests.support.repos import said


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--set", "*.args.A=1"], "--build-arg"),
        (["--set=web.platform=linux/arm64"], "--platform"),
        (["--set", "web.tags+=x"], "before the `--`"),
        (["--no-cache"], "--rebuild"),
        (["-fmore.hcl"], "before the `--`"),
        (["--builder", "b", "web"], "name images"),
        (["--print"], "--dry-run"),
    ],
)
def test_publish_refuses_what_would_change_the_build(capsys, words, advice):
    assert advice in said(capsys, "publish", "E", "--", *words, status=2).err
