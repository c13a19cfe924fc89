"""Walks from the targets to every stage that they use, resolving bases and adding ONBUILD triggers on the way.

A name that several files offer reaches every offer, since only their triggers can tell whether they are the same.
"""

from collections.abc import Iterable, Sequence

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Place
from multidf.base.diagnostics.suggest import closest
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.facts.needs import Need, Needs
from multidf.compiler.link.linker import Linked
from multidf.compiler.link.stages import ContextRef, ImageRef, LinkedStage, LinkedStep, Ref, StageRef, Written
from multidf.compiler.lint import rules
from multidf.compiler.lint.config import Remark
from multidf.compiler.plan.bases import Base, Bases, LookupFailed
from multidf.compiler.plan.twins import LOCAL_ADVICE, Twins
from multidf.compiler.syntax.instructions import Onbuild
from multidf.compiler.syntax.parser import parse_trigger

# A stage's number stands for its own base; a reference for what `--from` names.
BaseKey = int | ImageRef | ContextRef
_COMMON_IMAGES = ("alpine", "busybox", "centos", "debian", "golang", "ubuntu", "fedora")
_UNKNOWN = Base(is_unknown=True)
# Looking for a near name goes through every stage, so it is done for the first few failures only.
_MOST_SUGGESTIONS = 10


class Walk:
    """It goes on past whatever is missing or wrong, so that one walk finds all the needs and all the errors."""

    def __init__(self, linked: Linked, bases: Bases, written_twins: Twins | None, skips_triggers: bool) -> None:
        self._linked = linked
        self._bases = bases
        self._written_twins = written_twins
        self._skips_triggers = skips_triggers
        self._resolved: dict[tuple[Ref, Platform | None], Base | Needs] = {}
        self._queue: list[int] = []
        self._seen: set[int | str] = set()
        self._outside_seen: set[tuple[Ref, int, int]] = set()
        self._suggestions_left = _MOST_SUGGESTIONS
        self.stages: dict[int, LinkedStage] = {}
        self.bases: dict[BaseKey, Base] = {}
        # For each name that stands for several offers, where it is first used.
        self.shared_uses: dict[str, Place | None] = {}
        self.needs: dict[Need, Place | None] = {}
        self.remarks: list[Remark] = []

    def reach(self, roots: Iterable[StageRef], *, with_triggers: bool = True) -> None:
        for root in roots:
            self._visit(root, None)
        while len(self.stages) < len(self._queue):
            self._prepare(self._linked.stages[self._queue[len(self.stages)]], with_triggers)

    def _visit(self, ref: StageRef, place: Place | None) -> None:
        name = ref.shared_name
        if (name or ref.number) in self._seen:
            return
        self._seen.add(name or ref.number)
        if not name:
            self._queue.append(ref.number)
        elif self._written_twins and len(self._written_twins.variants[name]) > 1:
            # Without the local rule, the clash is reported for the set as a whole.
            if self._linked.unit.options.local_duplicates:
                self.remarks.append(self._written_twins.conflict(name, LOCAL_ADVICE, place))
        else:
            self.shared_uses[name] = place
            for offer in self._linked.unit.catalogue.offers(name):
                self._visit(StageRef(offer.number), place)

    def _prepare(self, stage: LinkedStage, with_triggers: bool) -> None:
        written = stage.written
        if stage.head.problem:
            self.remarks.append(stage.head.problem)
        if stage.parent:
            commands = (step.instruction.command for step in self._linked.stages[stage.parent.number].steps)
            texts = [command.value for command in commands if isinstance(command, Onbuild)]
        else:
            base = self.bases[stage.number] = self._base_of(stage)
            texts = base.image.on_build if base.image else []
        if texts and with_triggers and "onbuild" not in written.syntax.head.reset:
            triggers = self._triggers(written, texts, written.place, runs=stage.is_built)
            stage = stage.with_steps([*triggers, *stage.steps])
        self.stages[stage.number] = stage
        if stage.parent:
            self._visit(stage.parent, written.place)
        self._visit_sources(written, stage.sources, with_triggers)

    def _visit_sources(self, user: Written, sources: Sequence[tuple[Ref, Place]], with_triggers: bool) -> None:
        """The triggers of an image that `--from` names never run, but stock still resolves what they name."""
        pending = [(ref, place, 1) for ref, place in sources]
        for ref, place, depth in pending:
            if isinstance(ref, StageRef):
                self._visit(ref, place)
                continue
            if (ref, user.number, depth) in self._outside_seen:
                continue
            self._outside_seen.add((ref, user.number, depth))
            base = self.bases[ref] = self._outside(ref, None, user, place)
            texts = base.image.on_build if base.image and with_triggers else []
            if texts and depth > limits.ONBUILD_DEPTH:
                what = "the chain of images whose ONBUILD triggers name further images"
                self.remarks.append(limits.exceeded(what, limits.ONBUILD_DEPTH).at(place))
                return
            for step in self._triggers(user, texts, place, runs=False):
                pending += ((source, place, depth + 1) for source in step.sources if source)

    def _triggers(self, user: Written, texts: Sequence[str], place: Place, *, runs: bool) -> list[LinkedStep]:
        if self._skips_triggers:
            return []
        steps = []
        for text in texts:
            try:
                trigger = parse_trigger(text, place, user.syntax.opening.escape)
                step = self._linked.names.step(user, trigger, is_trigger=True)
            except BuildError as error:
                self.remarks.append(error)
                continue
            steps.append(step if runs else step._replace(sources=tuple(map(_not_built_first, step.sources))))
        return steps

    def _base_of(self, stage: LinkedStage) -> Base:
        head, written = stage.head, stage.written
        if head.base is None:
            return _UNKNOWN
        if not head.replacement:
            assert not isinstance(head.base, StageRef)
            return self._outside(head.base, head.platform, written, written.place)
        try:
            return self._known(self._bases.replacing_stage(head.replacement, head.platform), written.place)
        except BuildError as error:
            self.remarks.append(error.at(written.place))
            return _UNKNOWN

    def _outside(self, ref: ImageRef | ContextRef, platform: Platform | None, user: Written, place: Place) -> Base:
        try:
            if (ref, platform) not in self._resolved:
                self._resolved[ref, platform] = self._bases.of(ref, platform)
        except BuildError as error:
            if isinstance(error, LookupFailed) and isinstance(ref, ImageRef):
                error = error.within("", self._suggestion(ref, user))
            self.remarks.append(error.at(place))
            return _UNKNOWN
        base = self._known(self._resolved[ref, platform], place)
        if base.pulled and base.image and base.platform and not base.image.platform.same_machine(base.platform):
            assert isinstance(ref, ImageRef)
            found, wanted = base.image.platform.normalized(), base.platform.normalized()
            self.remarks.append(rules.INVALID_BASE_IMAGE_PLATFORM.at(place, ref.name, str(found), str(wanted)))
        return base

    def _known(self, base: Base | Needs, place: Place) -> Base:
        if not isinstance(base, Needs):
            return base
        for need in base.wanted:
            self.needs.setdefault(need, place)
        return _UNKNOWN

    def _suggestion(self, ref: ImageRef, user: Written) -> str:
        unit = self._linked.unit
        self._suggestions_left -= 1
        if self._suggestions_left < 0:
            return ""
        if near := _near_tag(ref.name, [tag for image in unit.images.by_name.values() for tag in image.tags]):
            return f" (did you mean {near}?)"
        if ref.is_own_name:
            return " (this was looked up as an image: a stage cannot use itself, as that is a circular dependency)"
        if ref.name in unit.catalogue.by_name:
            return f" (the stage {ref.name} comes later in this file: FROM can use only earlier ones)"
        named = unit.images.by_name.get(ref.name)
        if named and named.name != unit.name:
            return f" (an image is found by its tag, not by its name: see {named.place})"
        stages = [name for name in unit.catalogue.by_name if name != user.name]
        common = [image + tag for image in _COMMON_IMAGES for tag in ("", ":latest")]
        near = closest(ref.name, [*stages, *common])
        return f" (did you mean {near}?)" if near else ""


def _not_built_first(ref: Ref | None) -> Ref | None:
    return ref._replace(is_later=True) if isinstance(ref, StageRef) else ref


def _near_tag(name: str, tags: list[str]) -> str:
    """A declared tag that is spelled nearly so, or that differs only in its version or its registry."""
    wanted = reference.parse(name).with_default_tag()
    parsed = {reference.parse(tag).with_default_tag(): tag for tag in tags}
    if wanted in parsed or wanted.digest:
        return ""
    by_text = {str(full): tag for full, tag in parsed.items()}
    same_repository = (tag for full, tag in parsed.items() if full.name == wanted.name)
    same_ending = (
        tag for full, tag in parsed.items() if full.path.rpartition("/")[2] == wanted.path.rpartition("/")[2]
    )
    return next(same_repository, "") or by_text.get(closest(str(wanted), by_text), "") or next(same_ending, "")
