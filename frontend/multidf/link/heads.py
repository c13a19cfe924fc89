"""Expands and checks each FROM line. Every stage's is, reached or not."""

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.suggest import hint
from multidf.link.globalargs import GlobalArgs, Undecided
from multidf.link.nodes import Node
from multidf.lint import rules
from multidf.lint.config import Linter
from multidf.oci import platform as platforms
from multidf.oci import reference
from multidf.syntax.expand import expand
from multidf.syntax.parser import Dockerfile


def check_defaults(file: Dockerfile, defaults: GlobalArgs, linter: Linter) -> None:
    """`defaults` are the global ARGs as they would be with no build-args."""
    for head, opening, _ in file.stages:
        try:
            base = expand(head.base, defaults.style(file.escape), defaults.lookup(file))
        except BuildError:
            return
        try:
            reference.parse(base)
        except BuildError:
            linter.report(rules.INVALID_DEFAULT_ARG_IN_FROM.at(opening.place, head.base))


class Head:
    def __init__(self, node: Node, arguments: GlobalArgs, linter: Linter) -> None:
        assert node.stage
        self._node, self._stage, self._arguments, self._linter = node, node.stage, arguments, linter

    def resolve(self) -> None:
        node, head = self._node, self._stage.head
        try:
            node.base_name = self._expand(head.base)[0]
            if not node.base_name:
                raise BuildError(f"base name ({head.base}) should not be blank")
            if head.platform:
                node.platform = self._platform(head.platform)
        except Undecided as problem:
            node.base_name, node.problem = "", problem.at(node.place)
        except BuildError as error:
            raise error.at(node.place) from None

    def _report(self, rule: rules.Rule, *values: str) -> None:
        self._linter.report(rule.at(self._node.place, *values, comments=self._stage.opening.comments))

    def _expand(self, text: str) -> tuple[str, dict[str, str | None]]:
        used: dict[str, str | None] = {}

        def lookup(name: str) -> str | None:
            return used.setdefault(name, self._arguments.get(self._node.file, name))

        try:
            return expand(text, self._arguments.style(self._node.file.escape), lookup), used
        finally:
            for name, value in used.items():
                if value is not None:
                    self._node.from_args.add(name)
                elif not self._arguments.is_declared(name):
                    self._report(rules.UNDEFINED_ARG_IN_FROM, name, hint(name, self._arguments.names()))

    def _platform(self, written: str) -> platforms.Platform:
        try:
            text, used = self._expand(written)
        except Undecided:
            raise
        except BuildError as error:
            raise error.within("failed to process arguments for platform ") from None
        if used == {"TARGETPLATFORM": text}:
            self._report(rules.REDUNDANT_TARGET_PLATFORM, written)
        unset = (name for name, value in used.items() if value is None)
        suggestion = next(filter(None, (hint(name, self._arguments.names()) for name in unset)), "")
        if not text:
            raise BuildError(f"empty platform value from expression {written}{suggestion}")
        try:
            platform = platforms.parse(text)
        except BuildError as error:
            raise error.within(f"failed to parse platform {written}", suggestion) from None
        if not used and platform.os not in self._node.name and platform.architecture not in self._node.name:
            self._report(rules.FROM_PLATFORM_FLAG_CONST_DISALLOWED, text)
        return platform
