"""MULTIDF_SHARE: the paths that a group of targets reads, worked out alike by each of them.

No image is looked up and no error counts. A path that only a base image can tell, through its ENV or ONBUILD,
is left out; the target that has it adds it, and then has a transfer of its own.
"""

from fnmatch import fnmatchcase

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.suggest import hint
from multidf.gocompat.text import quote
from multidf.link.linker import Linked
from multidf.link.plan import Planner
from multidf.lint.config import Linter
from multidf.lower.locals import EVERYTHING, TransferKey
from multidf.lower.stage import Workspace
from multidf.lower.stages import Lowering
from multidf.request import ignore
from multidf.request.options import Options


def shared_targets(linked: Linked) -> list[str]:
    names, chosen = linked.stage_names(), set()
    for pattern in linked.options.share:
        matched = [name for name in names if fnmatchcase(name, pattern.lower())]
        if not matched:
            raise BuildError(f"MULTIDF_SHARE: no stage matches {quote(pattern)}{hint(pattern.lower(), names)}")
        chosen.update(matched)
    return sorted(chosen.intersection(linked.named()))


def shared_paths(linked: Linked) -> dict[TransferKey, set[str]]:
    """May raise `Missing`, for the context's ignore rules."""
    names = shared_targets(linked)
    # Targets can be surveyed together, unless the files behave differently for each.
    differ = any(b"TARGETSTAGE" in file.source.data for file in linked.program.files)
    shared: dict[TransferKey, set[str]] = {}
    for group in [[name] for name in names] if differ else [names] if names else []:
        try:
            space = _survey(linked, group)
        except BuildError:
            continue
        for reads in space.locals:
            if not reads.is_built_on:
                shared.setdefault(reads.key, set()).update(filter(_is_harmless, reads.paths))
    return shared


def _survey(linked: Linked, names: list[str]) -> Workspace:
    own = linked.options
    options = Options({**own.opts, "target": names[0]}, own.session, own.build_platform)
    blind = Linked(linked.program, options, linked.facts.blindfolded(), linked.requested, Linter({}))
    stages = blind.named()
    targets = [stages[name] for name in names if name in stages]
    space = Workspace(blind, named_steps=False)
    Lowering(space, tolerant=True).run(Planner(blind, tolerant=True).reach(targets), None)
    for target in filter(space.files.__contains__, targets):
        space.files[target].reads.paths.add(EVERYTHING)
    return space


def _is_harmless(path: str) -> bool:
    """Another target's path must not break our transfer, nor take anything out of it."""
    try:
        ignore.check(path[1:])
    except BuildError:
        return False
    return not path[1:].lstrip().startswith("!")
