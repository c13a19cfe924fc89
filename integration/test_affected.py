"""`multi-df affected` against what real builds give, before and after generated edits.

MULTIDF_AFFECTED_EDITS sets the number of edits, and MULTIDF_AFFECTED_SEED the first seed. `-s` shows the counts.
"""

import copy
import json
import os
import sys
from collections import Counter

from tests.support import edits

_EDITS = int(os.environ.get("MULTIDF_AFFECTED_EDITS", "4"))
_SEED = int(os.environ.get("MULTIDF_AFFECTED_SEED", "1"))
_EDITS_PER_REPOSITORY = 20


def _content(path):
    if path.is_symlink():
        return os.readlink(path)
    return path.stat().st_mode, None if path.is_dir() else path.read_bytes()


def _results(client, folder):
    """The files of each target, or None if the build fails."""
    opts = {"filename": edits.ENTRY, "target": "all", "context:extra": "local:extra"}
    built = client.buildctl(opts=opts, dockerfile=folder, context=folder, extra=["--local", f"extra={folder}/extra"])
    if not built.ok:
        built.failed("failed to solve")
        return None
    return {
        name: {path.relative_to(built.out): _content(path) for path in (built.out / name).rglob("*")}
        for name in edits.TARGETS
    }


def _listed(client, folder, *words, stdin=None):
    command = [sys.executable, "-m", "multidf", "affected", edits.ENTRY, "--build-context", "extra=extra"]
    done = client.run(*command, "--format", "json", *words, cwd=folder, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout)) & set(edits.TARGETS)


def _try_edits(client, seed, count, counts, misses):
    repository = edits.Repository(client.fresh(), seed)
    folder = repository.folder
    before = _results(client, folder)
    for _ in range(count if before else 0):
        state = copy.deepcopy(repository.state)
        edit = repository.edit()
        # Half of the edits are still untracked or unstaged when they are looked at.
        is_committed = repository.random.random() < 0.5
        after = _results(client, folder)
        if after is None:
            # Some target now fails, and that is a change too.
            counts["edits that broke the build"] += 1
            assert _listed(client, folder, "--since", "HEAD"), f"seed {seed}, {edit}"
            repository.restore(state)
            continue
        listed = set() if is_committed else _listed(client, folder, "--since", "HEAD")
        edits.commit(folder)
        listed = _listed(client, folder, "--since", "HEAD~") if is_committed else listed
        by_names = _listed(client, folder, stdin=edits.git(folder, "diff", "--name-only", "--no-renames", "HEAD~"))
        changed = {name for name in edits.TARGETS if before[name] != after[name]}
        if missed := changed - (listed & by_names):
            misses.append(f"seed {seed}, {edit}: {missed}, of which --since lists {missed & listed}")
        counts.update(edits=1, changed=len(changed), needless=len(listed - changed))
        counts.update({"needless from stdin": len(by_names - changed), "missed": len(missed)})
        counts[f"needless after {edit.partition(':')[0]}"] += len(listed - changed)
        before = after


def test_every_target_whose_files_change_is_listed(client):
    counts, misses = Counter(), []
    for seed in range(_SEED, _SEED + 10 + _EDITS):
        if counts["edits"] < _EDITS:
            _try_edits(client, seed, min(_EDITS_PER_REPOSITORY, _EDITS - counts["edits"]), counts, misses)
            print(f"after seed {seed}: {dict(+counts)} {misses}", flush=True)
    assert not misses
    assert counts["edits"] == _EDITS
    assert counts["changed"]
