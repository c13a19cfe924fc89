"""Expands and checks a FROM line. What the base's name then means is for `names` to say."""

from collections.abc import Iterator

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import Budget
from multidf.base.diagnostics.suggest import hint
from multidf.base.oci import platform as platforms
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.link.globalargs import GlobalArgs, Traced, Undecided
from multidf.compiler.link.names import Names, UseKind
from multidf.compiler.link.stages import Head, Written
from multidf.compiler.lint import rules
from multidf.compiler.lint.config import Remark
from multidf.compiler.program.model import File
from multidf.compiler.syntax.expand import expand
from multidf.compiler.syntax.template import Style

# Comparing every unknown name with every known one would be quadratic.
_MOST_NAMES_COMPARED = 200


def findings_without_build_args(file: File, defaults: GlobalArgs, budget: Budget) -> Iterator[Remark]:
    """`defaults` are the global ARGs as they would be with no build-args."""
    if defaults.errors_in(file.source):
        return
    for head, opening, _ in file.parsed.stages:
        try:
            base = expand(head.base, Style(opening.escape), defaults.lookup(file.source), budget)
        except BuildError:
            return
        try:
            reference.parse(base)
        except BuildError:
            yield rules.INVALID_DEFAULT_ARG_IN_FROM.at(opening.place, head.base)


class HeadReader:
    """Reads one FROM line."""

    def __init__(self, stage: Written, arguments: GlobalArgs, budget: Budget) -> None:
        self._stage = stage
        self._arguments = arguments
        self._style = Style(stage.syntax.opening.escape)
        self._budget = budget
        self._used: dict[str, Traced] = {}
        self._remarks: list[Remark] = []

    def read(self, names: Names, requested: Platform | None) -> Head:
        stage, written = self._stage, self._stage.syntax.head
        base_name = ""
        platform = base = replacement = problem = None
        try:
            try:
                base_name = self._expand(written.base)[0]
            finally:
                by_platform = any(traced.depends_on_platform for traced in self._used.values())
            if not base_name:
                raise BuildError(f"base name ({written.base}) should not be blank")
            if written.platform:
                platform = self._platform(written.platform)
            if stage.name:
                _check_context_name(stage.name)
                replacement = names.context(stage.name, platform or requested)
            base = names.resolve(stage, base_name, UseKind.FROM, platform)
        except Undecided as undecided:
            problem = undecided.at(stage.place)
        except BuildError as error:
            self._remarks.append(error.at(stage.place))
        return Head(base_name, platform, self._used, by_platform, base, replacement, tuple(self._remarks), problem)

    def _report(self, rule: rules.Rule, *values: str) -> None:
        self._remarks.append(rule.at(self._stage.place, *values, comments=self._stage.syntax.opening.comments))

    def _suggestion(self, name: str) -> str:
        declarations = self._arguments.declarations
        if len(declarations.by_name) <= _MOST_NAMES_COMPARED:
            known = list(declarations.by_name)
        else:
            known = [each.name for each in declarations.by_file.get(self._stage.file.source, [])[:_MOST_NAMES_COMPARED]]
        return hint(name, [*self._arguments.builtins, *known])

    def _expand(self, text: str) -> tuple[str, dict[str, str | None]]:
        used: dict[str, str | None] = {}

        def lookup(name: str) -> str | None:
            return used.setdefault(name, self._arguments.get(self._stage.file.source, name))

        try:
            return expand(text, self._style, lookup, self._budget), used
        finally:
            for name, value in used.items():
                self._used[name] = self._arguments.trace(self._stage.file.source, name)
                if value is None and not self._arguments.is_declared(name):
                    self._report(rules.UNDEFINED_ARG_IN_FROM, name, self._suggestion(name))

    def _platform(self, written: str) -> Platform:
        try:
            text, used = self._expand(written)
        except Undecided:
            raise
        except BuildError as error:
            raise error.within("failed to process arguments for platform ") from None
        if used == {"TARGETPLATFORM": text}:
            self._report(rules.REDUNDANT_TARGET_PLATFORM, written)
        suggestions = (self._suggestion(name) for name, value in used.items() if value is None)
        suggestion = next(filter(None, suggestions), "")
        if not text:
            raise BuildError(f"empty platform value from expression {written}{suggestion}")
        try:
            platform = platforms.parse(text)
        except BuildError as error:
            raise error.within(f"failed to parse platform {written}", suggestion) from None
        is_named_for_it = platform.os in self._stage.name or platform.architecture in self._stage.name
        if not used and not is_named_for_it:
            self._report(rules.FROM_PLATFORM_FLAG_CONST_DISALLOWED, text)
        return platform


def _check_context_name(name: str) -> None:
    """Stock looks every stage up as a named context, and so refuses a name such as `a.` that no context can have."""
    try:
        reference.parse(name)
    except BuildError as error:
        raise error.within(f"invalid context name {name}") from None
