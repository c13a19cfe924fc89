"""Finds the stages that a target reaches, resolves their bases, and adds the steps that ONBUILD brings."""

from collections.abc import Iterable

from multidf import limits
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.suggest import closest
from multidf.link import order
from multidf.link.bases import Bases, LookupFailed
from multidf.link.facts import Missing, Need
from multidf.link.linker import Linked
from multidf.link.nodes import Node, may_read_context
from multidf.lint import rules
from multidf.syntax.instructions import Value
from multidf.syntax.parser import parse_trigger

_COMMON_IMAGES = ("alpine", "busybox", "centos", "debian", "golang", "ubuntu", "fedora")


class Planner:
    """Keeps its progress, so that a call which raises `Missing` can simply be repeated."""

    def __init__(self, linked: Linked, *, tolerant: bool = False) -> None:
        self._linked, self._tolerant = linked, tolerant
        self._bases = Bases(linked.options, linked.facts, linked.requested)

    def reach(self, roots: Iterable[Node], *, with_triggers: bool = True) -> list[Node]:
        """The stages that the roots need, each after those that it uses."""
        needs: list[Need] = []
        queue = list(dict.fromkeys(roots))
        seen = set(queue)
        for node in queue:
            try:
                self._prepare(node, with_triggers)
            except Missing as missing:
                needs += missing.needs
            except BuildError:
                if not self._tolerant:
                    raise
            for edge in node.edges():
                if edge.node not in seen:
                    seen.add(edge.node)
                    queue.append(edge.node)
        needs += self._rules_needed(queue)
        if needs:
            raise Missing(needs)
        return order.dependencies_first(node for node in self._linked.nodes if node in seen)

    def _rules_needed(self, nodes: list[Node]) -> list[Need]:
        readers = {node.file for node in nodes if any(may_read_context(step.instruction) for step in node.steps)}
        program = self._linked.program
        # For one ordinary Dockerfile stock always loads them, and provenance then lists the context.
        for file in program.files if program.files == [program.entry] else readers:
            try:
                self._linked.rules_of(file)
            except Missing as missing:
                return missing.needs
            except BuildError:
                if not self._tolerant:
                    raise
        return []

    def _prepare(self, node: Node, with_triggers: bool) -> None:
        if node.problem:
            raise node.problem
        try:
            if not node.parent and not node.base:
                self._resolve(node)
            if with_triggers and not node.triggers_added:
                self._add_triggers(node)
                node.triggers_added = True
        except LookupFailed as error:
            raise error.within("", self._suggestion(node)).at(node.place) from None
        except BuildError as error:
            raise error.at(node.place) from None

    def _resolve(self, node: Node) -> None:
        node.base = base = self._bases.of(node)
        if base.is_pulled and base.image and base.platform and not base.image.platform.same_machine(base.platform):
            found, wanted = str(base.image.platform.normalized()), str(base.platform.normalized())
            self._linked.linter.report(rules.INVALID_BASE_IMAGE_PLATFORM.at(node.place, node.base_name, found, wanted))

    def _suggestion(self, node: Node) -> str:
        if node.named_after_user:
            return " (this was looked up as an image: a stage cannot use itself, as that is a circular dependency)"
        name, stages = node.base_name, self._linked.stage_names()
        if name in stages and name != node.name:
            return f" (the stage {name} comes later in this file: FROM can use only earlier ones)"
        others = [stage for stage in stages if stage != node.name]
        match = closest(name, [*others, *(image + tag for image in _COMMON_IMAGES for tag in ("", ":latest"))])
        return f" (did you mean {match}?)" if match else ""

    def _add_triggers(self, node: Node) -> None:
        if self._linked.skips_triggers or (node.stage and "onbuild" in node.stage.head.reset):
            return
        if node.parent:
            commands = (step.instruction.command for step in node.parent.steps if step.instruction.kind == "ONBUILD")
            texts = [command.value for command in commands if isinstance(command, Value)]
        else:
            texts = node.base.image.on_build if node.base and node.base.image else []
        if texts and node.trigger_depth > limits.ONBUILD_DEPTH:
            raise limits.exceeded(
                "the chain of images whose ONBUILD triggers name further images", limits.ONBUILD_DEPTH
            )
        steps = [self._linked.trigger_step(node, parse_trigger(text, node.place)) for text in texts]
        if not node.is_built:
            # These never run, but stock still resolves what they name.
            steps = [
                step._replace(sources=tuple(edge and edge._replace(is_forward=True) for edge in step.sources))
                for step in steps
            ]
        node.steps[:0] = steps
