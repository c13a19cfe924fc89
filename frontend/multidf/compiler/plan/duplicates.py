"""Compares the stages of one name as they are written, reached or not. It knows nothing of ONBUILD triggers."""

from collections.abc import Hashable

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.facts.needs import Facts, Needs
from multidf.compiler.link.linker import Linked
from multidf.compiler.plan.bases import Bases
from multidf.compiler.plan.twins import Twins
from multidf.compiler.program.model import File

_MOST_NAMES_LISTED = 8
_ADVICE = (
    "Make them match, or rename one. If each file should keep its own, pass the build-arg MULTIDF_DUPLICATES=local"
)


class Clash(BuildError):
    """Files give one name to different stages, which MULTIDF_DUPLICATES=local would allow."""

    # The same error without its advice.
    problem: BuildError


def compare(linked: Linked, facts: Facts) -> Twins | Needs:
    unit = linked.unit
    bases = Bases(unit.options, facts, linked.aim.platform)
    offers = {name: [each.number for each in unit.catalogue.offers(name)] for name in unit.catalogue.shared_names}
    # Where no file has rules of its own, all see the context alike, whatever its rules are.
    has_own_rules = any(file.ignore_file is not None for file in unit.program.files)
    needs = []

    def context_of(file: File) -> Hashable:
        try:
            context = bases.context_of(unit, file) if has_own_rules else None
        except BuildError:
            return file.ignore_file
        if isinstance(context, Needs):
            needs.append(context)
            return None
        return context and context.rules

    twins = Twins(linked, linked.stages, offers, context_of)
    return needs[0] if needs else twins


def clash(linked: Linked, twins: Twins) -> BuildError | None:
    """One error for all the names that differ, since one step cures them all."""
    first, *others = twins.differing() or [""]
    if not first or linked.unit.options.local_duplicates:
        return None
    listed = ", ".join(others[:_MOST_NAMES_LISTED]) + (", ..." if len(others) > _MOST_NAMES_LISTED else "")
    problem = twins.conflict(first, f"The stages named {listed} differ too." if others else "")
    error = Clash(f"{problem.message}\n{_ADVICE}", *problem.places)
    error.problem = problem
    return error
