import json

from multidf.base.llb import sources
from multidf.base.llb.ops import Label


def test_a_retried_local_has_another_cache_key():
    """The daemon's key for a local is its session and its filters. The hint is not part of it."""
    first = sources.local("dockerfile", "session", "hint", Label(), sources.Filter(exclude=("a",)))
    attempts = [first, first.again(), first.again().again()]
    assert len({op.attributes["local.excludepatterns"] for op in attempts}) == 3
    assert all(json.loads(op.attributes["local.excludepatterns"])[0] == "a" for op in attempts)
