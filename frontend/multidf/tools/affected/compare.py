"""Which targets can have another result than before. It walks two versions side by side, from the targets down."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from multidf.compiler import remarks, variants
from multidf.compiler.compile import Compiler
from multidf.diagnostics.errors import BuildError, shorten
from multidf.link import targets
from multidf.oci.platform import Platform
from multidf.tools.affected.changes import UNKNOWN, Changes
from multidf.tools.affected.parts import Part, Survey, Version, target_names
from multidf.tools.affected.reads import Reads

# The old part and the new one.
_Pair = tuple[Part, Part]


class Answer(NamedTuple):
    # For each affected target, the stages and images that lead from it to a change, and then that change.
    chains: dict[str, list[str]]
    # What is wrong with the files as they are now.
    errors: list[BuildError]


def check(compiler: Compiler) -> None:
    """Raises whatever would fail every target."""
    platform = next(iter(compiler.options.platforms), None)
    for remark in (*remarks.of_files(compiler.program, compiler.options), *compiler.images(platform).remarks):
        if isinstance(remark, BuildError):
            raise remark


def find(old: Version | BuildError, new: Version, changes: Changes, *, with_chains: bool) -> Answer:
    """`old` is an error if it does not load. Without `with_chains`, each chain is left empty."""
    options = new.compiler.options
    first = next(iter(options.platforms), None)
    names = _names(new.compiler, first)
    if isinstance(old, BuildError):
        return Answer({name: [name, _failed_before(old)] for name in names}, [])
    known = _old_names(old.compiler, first)
    chains = {name: [name, "it is new"] for name in names if name not in known}
    pending = [name for name in names if name in known]
    reads = Reads(changes)
    walk = _Walk(old, new, first, pending, reads)
    errors = [error for _, part in walk.users for error in part.errors]
    chains |= walk.chains(with_chains)
    pending = [name for name in walk.platform_dependent(changes) if name not in chains]
    for builder, platform in variants.platform_pairs(options):
        if pending and (builder, platform) != (options.build_platform, first):
            before, after = (
                each._replace(compiler=variants.for_builder(each.compiler, builder)) for each in (old, new)
            )
            for name, chain in _Walk(before, after, platform, pending, reads).chains(with_chains).items():
                chains[name] = [*chain[:-1], f"{chain[-1]} (for {platform})"] if chain else []
            pending = [name for name in pending if name not in chains]
    unique = {str(error): error for error in errors}
    return Answer({name: chains[name] for name in names if name in chains}, list(unique.values()))


def _names(compiler: Compiler, platform: Platform | None) -> list[str]:
    target = compiler.options.target
    if not target:
        return list(target_names(compiler, platform))
    if not targets.select(compiler.catalogue, target).image:
        targets.find(compiler.catalogue, target)
    return [target]


def _old_names(compiler: Compiler, platform: Platform | None) -> set[str]:
    try:
        return set(_names(compiler, platform))
    except BuildError:
        return set()


class _Walk:
    def __init__(
        self, old: Version, new: Version, platform: Platform | None, names: Sequence[str], reads: Reads
    ) -> None:
        before, after = Survey(old, platform, names), Survey(new, platform, names)
        has_platform_contexts = any(key.startswith("context:") and "::" in key for key in new.compiler.options.opts)
        self._all_ask_platform = before.lines_ask_platform or after.lines_ask_platform or has_platform_contexts
        self._roots = {name: (before.results[name], after.results[name]) for name in names}
        self.users: dict[_Pair, list[_Pair]] = {pair: [] for pair in self._roots.values()}
        self._reasons: dict[_Pair, str] = {}
        pending = list(self.users)
        for pair in pending:
            if reason := _difference(*pair, reads):
                self._reasons[pair] = reason
                continue
            for used in zip(pair[0].uses, pair[1].uses, strict=True):
                if used not in self.users:
                    pending.append(used)
                self.users.setdefault(used, []).append(pair)

    def _reaching(self, ends: Iterable[_Pair]) -> Mapping[_Pair, _Pair | None]:
        """Each pair that leads to one of the ends, with its next step on a shortest way."""
        towards: dict[_Pair, _Pair | None] = dict.fromkeys(ends)
        pending = list(towards)
        for pair in pending:
            for user in self.users[pair]:
                if user not in towards:
                    towards[user] = pair
                    pending.append(user)
        return towards

    def chains(self, are_wanted: bool) -> dict[str, list[str]]:
        towards = self._reaching(self._reasons)
        chains: dict[str, list[str]] = {name: [] for name, pair in self._roots.items() if pair in towards}
        for name, chain in chains.items() if are_wanted else ():
            pair = self._roots[name]
            chain.append(name)
            while following := towards[pair]:
                pair = following
                if pair[1].title not in ("", chain[-1]):
                    chain.append(pair[1].title)
            chain.append(self._reasons[pair])
        return chains

    def platform_dependent(self, changes: Changes) -> list[str]:
        """The targets for which another platform could give another answer."""
        if self._all_ask_platform:
            return list(self._roots)
        reaching = self._reaching(pair for pair in self.users if _may_differ_elsewhere(*pair, changes))
        return [name for name, pair in self._roots.items() if pair in reaching]


def _may_differ_elsewhere(old: Part, new: Part, changes: Changes) -> bool:
    """Whether two parts that agree on one platform may differ on another."""
    before, after = old.platform_use, new.platform_use
    if before.chooses_sources or after.chooses_sources or before.written != after.written:
        return True
    if not after.chooses_paths:
        return False
    has_other_rules = [each.rules for each in old.reads] != [each.rules for each in new.reads]
    return bool(new.errors) or has_other_rules or any(any(changes.below(each.root)) for each in new.reads)


def _difference(old: Part, new: Part, reads: Reads) -> str:
    """Why the two differ, whatever the parts that they use are like."""
    if [error.message for error in old.errors] != [error.message for error in new.errors]:
        return f"it has an error: {_brief(new.errors[0])}" if new.errors else _failed_before(old.errors[0])
    if old.is_unknown or new.is_unknown:
        return "what it reads could not be worked out"
    for what, value in new.settings.items():
        if old.settings.get(what) != value:
            return f"{what} changed"
    for before, after in zip_longest(old.lines, new.lines):
        if not after:
            return f"an instruction was removed: {shorten(before[0].text, 80)}"
        if not before or before[1] != after[1]:
            is_reworded = not before or before[1].written != after[1].written or before[0].text != after[0].text
            return (
                f"{after[0].place} {'changed' if is_reworded else 'has another meaning'}: {shorten(after[0].text, 80)}"
            )
    if len(old.uses) != len(new.uses):
        return "it uses other stages or images"
    if len(old.reads) != len(new.reads):
        return "its context or its ignore file changed"
    return next(filter(None, map(reads.difference, old.reads, new.reads)), "")


def _brief(error: BuildError) -> str:
    return str(error).partition("\n")[0]


def _failed_before(error: BuildError) -> str:
    for place in error.places:
        if place.source.data == UNKNOWN:
            return f"{place.source.path} changed"
    return f"the earlier version does not load: {_brief(error)}"
