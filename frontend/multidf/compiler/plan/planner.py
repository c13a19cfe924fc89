"""Reach, triggers, folding and order, in that sequence. The result has all that lowering needs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place, Source
from multidf.compiler.facts.needs import Daemon, Facts, ImageFact, ImageNeed, Needs
from multidf.compiler.link import linker, order
from multidf.compiler.link.linker import Linked
from multidf.compiler.link.stages import LinkedStage, Ref, StageRef
from multidf.compiler.lint.config import Remark
from multidf.compiler.plan import surprises
from multidf.compiler.plan.bases import Base, Bases
from multidf.compiler.plan.reach import BaseKey, Walk
from multidf.compiler.plan.twins import LOCAL_ADVICE, Twins


class Extent(NamedTuple):
    roots: Sequence[StageRef]
    # Further stages, whose triggers are left out: a check of one file does so in stock.
    idle: Sequence[StageRef] = ()
    # Whether the result of the first root is to be scanned for an SBOM.
    is_scanned: bool = False


class Plan(NamedTuple):
    linked: Linked
    daemon: Daemon
    # Each comes after those that it uses, and no reference in them stands for several stages.
    stages: tuple[LinkedStage, ...]
    # What was reached but is not needed once twins are folded. Its findings still count for its own file.
    spare: tuple[LinkedStage, ...]
    # The stage that each root of the extent turned out to be, and the same for each folded twin.
    roots: tuple[int, ...]
    folded: Mapping[int, int]
    bases: Mapping[BaseKey, Base]
    # The build context as each file sees it. A file is missing if no stage needs its rules.
    contexts: Mapping[Source, Base]
    scanner: ImageFact | None
    remarks: tuple[Remark, ...]

    def files(self) -> set[Source]:
        return {stage.written.file.source for stage in (*self.stages, *self.spare)}


def plan(linked: Linked, extent: Extent, written_twins: Twins | None, facts: Facts) -> Plan | Needs:
    bases = Bases(linked.unit.options, facts, linked.aim.platform)
    skips_triggers, bad_setting = linker.skips_triggers(linked)
    walk = Walk(linked, bases, written_twins, skips_triggers)
    walk.reach(extent.roots)
    walk.reach(extent.idle, with_triggers=False)
    contexts = _contexts(linked, extent, walk, bases)
    scanner = _scanner(linked, walk, facts) if extent.is_scanned else None
    if walk.needs:
        return Needs(walk.needs)

    twins = _compare_reached(linked, walk, contexts)
    stages = {number: _redirected(stage, twins.folded) for number, stage in sorted(walk.stages.items())}
    roots = [twins.folded.get(ref.number, ref.number) for ref in (*extent.roots, *extent.idle)]
    needed, spare = _ordered(stages, roots, twins.folded, walk.remarks)
    remarks: tuple[Remark, ...] = (
        *bad_setting,
        *walk.remarks,
        *surprises.notices(linked, needed, contexts),
        *surprises.near_misses(linked.unit, needed),
    )
    return Plan(linked, facts.daemon, needed, spare, tuple(roots), twins.folded, walk.bases, contexts, scanner, remarks)


def _contexts(linked: Linked, extent: Extent, walk: Walk, bases: Bases) -> dict[Source, Base]:
    unit = linked.unit
    files = {stage.written.file.source: stage.written.file for stage in walk.stages.values()}
    readers = {stage.written.file.source for stage in walk.stages.values() if stage.reads_context_at}
    # For one ordinary Dockerfile stock always loads the rules, and provenance then lists the context.
    needs_all = extent.is_scanned or (unit.program.is_one_file and unit.program.has_entry)
    contexts = {}
    for source, file in files.items():
        is_needed = needs_all or source in readers
        try:
            context = bases.context_of(unit, file)
        except BuildError as error:
            if is_needed:
                walk.remarks.append(error)
                contexts[source] = Base()
            continue
        if not isinstance(context, Needs):
            contexts[source] = context
        elif is_needed:
            walk.needs |= context.wanted
    return contexts


def _scanner(linked: Linked, walk: Walk, facts: Facts) -> ImageFact | None:
    options = linked.unit.options
    assert options.sbom
    fact = facts.image(ImageNeed(options.sbom.generator, options.build_platform, ""))
    if isinstance(fact, Needs):
        walk.needs |= fact.wanted
        return None
    if not fact or fact.config is None:
        raise BuildError(f"sbom scanner {options.sbom.generator} is not an image")
    return fact


def _compare_reached(linked: Linked, walk: Walk, contexts: Mapping[Source, Base]) -> Twins:
    """Twins fold only now, since triggers can make two stages of one text mean different things."""
    offers: dict[str, list[int]] = {}
    by_name = linked.unit.catalogue.by_name
    for number in sorted(walk.stages):
        written = walk.stages[number].written
        files = by_name.get(written.name, {})
        if len(files) > 1 and files[written.file.source][-1] is written:
            offers.setdefault(written.name, []).append(number)
    # A stage that uses an ambiguous name has an error already, and is left out of the comparison.
    stages = {number: _without_unreached(stage, walk) for number, stage in walk.stages.items()} if offers else {}
    twins = Twins(linked, stages, offers, lambda file: contexts[file.source].rules)
    for name, place in walk.shared_uses.items():
        if len(twins.variants[name]) > 1:
            walk.remarks.append(twins.conflict(name, LOCAL_ADVICE, place))
    return twins


def _without_unreached(stage: LinkedStage, walk: Walk) -> LinkedStage:
    if all(not ref.shared_name or ref.shared_name in walk.shared_uses for ref, _ in stage.stage_edges()):
        return stage
    return stage._replace(head=stage.head._replace(base=None)).with_steps(())


def _redirected(stage: LinkedStage, folded: Mapping[int, int]) -> LinkedStage:
    def redirect(ref: Ref | None) -> Ref | None:
        if not isinstance(ref, StageRef):
            return ref
        return StageRef(folded.get(ref.number, ref.number), ref.is_later)

    if not folded:
        return stage
    steps = (step._replace(sources=tuple(map(redirect, step.sources))) for step in stage.steps)
    return stage._replace(head=stage.head._replace(base=redirect(stage.head.base))).with_steps(steps)


def _ordered(
    stages: Mapping[int, LinkedStage], roots: list[int], folded: Mapping[int, int], remarks: list[Remark]
) -> tuple[tuple[LinkedStage, ...], tuple[LinkedStage, ...]]:
    """The needed stages and the spare ones. Within each, one file's stages stay as written where the edges allow."""

    def every_edge(number: int) -> list[tuple[int, Place]]:
        return [(ref.number, place) for ref, place in stages[number].stage_edges() if ref.number in stages]

    def built_first(number: int) -> list[tuple[int, Place]]:
        edges = stages[number].stage_edges()
        return [(ref.number, place) for ref, place in edges if not ref.is_later and ref.number in stages]

    ordered, cycles = order.dependencies_first(stages, built_first)
    remarks += (order.explain(cycle, lambda number: stages[number].written.title) for cycle in cycles)
    if not folded:
        return tuple(stages[number] for number in ordered), ()
    needed = set(order.dependencies_first([root for root in roots if root in stages], every_edge)[0])
    return (
        tuple(stages[number] for number in ordered if number in needed),
        tuple(stages[number] for number in ordered if number not in needed),
    )
