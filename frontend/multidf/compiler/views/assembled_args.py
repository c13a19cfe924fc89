"""The global ARGs of an assembled file.

One file has one value for each name. A declaration or a use stays as written where that still gives its value on
every platform that matters; elsewhere the value is written out.
"""

from collections.abc import Iterator

from multidf.base.diagnostics.errors import BuildError
from multidf.compiler.link.globalargs import Declaration, GlobalArgs, predefined
from multidf.compiler.link.linker import EPOCH, Linked
from multidf.compiler.link.units import Unit
from multidf.compiler.program.model import File
from multidf.compiler.syntax.expand import Lookup, expand
from multidf.compiler.syntax.template import Style
from multidf.compiler.syntax.writer import inexpressible, literal, translate
from multidf.compiler.variants import platform_pairs


class AssembledArgs:
    """`home` is the program whose global ARGs the file declares. Those of any other image are written out."""

    def __init__(self, home: Linked, escape: str) -> None:
        self._home = home
        self._escape = escape
        self._options = options = home.unit.options
        self._pairs = platform_pairs(options)
        self._real: dict[str, list[GlobalArgs]] = {}
        # For each pair of platforms, what the assembled file has declared so far.
        self._declared = [predefined(*pair, home.aim.stage_name, options.build_args) for pair in self._pairs]
        self.lines = list(self._declare())

    def _arguments(self, unit: Unit) -> list[GlobalArgs]:
        """What the unit's files mean, for each pair of platforms."""
        if unit.name not in self._real:
            given = unit.options.build_args
            builtins = (predefined(*pair, self._home.aim.stage_name, given) for pair in self._pairs)
            self._real[unit.name] = [GlobalArgs(unit.catalogue.declarations, given, each) for each in builtins]
        return self._real[unit.name]

    def _declare(self) -> Iterator[str]:
        unit, stage = self._home.unit, self._home.aim.stage
        first = self._arguments(unit)[0]
        names: set[str] = set()
        for declaration in first.in_dependency_order():
            # A bake file's program has no file, and so no declaration.
            main_file = stage.file if stage else unit.program.files[0]
            owner = first.declaration(main_file.source, declaration.name)
            value, _, problem = first.evaluate(declaration)
            is_repeated = value is None and declaration.name in names
            if owner and owner.file is declaration.file and not problem and not is_repeated:
                names.add(declaration.name)
                yield from self._declaration(declaration)
        for name in (EPOCH, "BUILDKIT_DISABLE_ONBUILD"):
            if name in self._options.build_args and name not in names:
                yield f"ARG {name}={literal(self._options.build_args[name], self._escape)}"

    def _declaration(self, declaration: Declaration) -> Iterator[str]:
        name = declaration.name
        keyword = "ARG --" if name.startswith("--") else "ARG"
        if description := declaration.instruction.description(name):
            yield f"# {name} {description}"
        values = [each.evaluate(declaration).value for each in self._arguments(self._home.unit)]
        if values[0] is None:
            yield f"{keyword} {name}"
            return
        try:
            yield f"{keyword} {name}={self._spelling(declaration.default, declaration.instruction.escape, values)}"
        except BuildError as error:
            raise error.at(declaration.instruction.place) from None
        for declared, value in zip(self._declared, values, strict=True):
            declared[name] = value or ""

    def word(self, word: str, escape: str, unit: Unit, file: File) -> str:
        """A word of FROM."""
        values = [self._attempt(word, escape, each.lookup(file.source)) for each in self._arguments(unit)]
        return self._spelling(word, escape, values)

    def _spelling(self, word: str | None, escape: str, values: list[str | None]) -> str:
        if word is not None:
            word = translate(word, escape, self._escape)
            if [self._attempt(word, self._escape, declared.get) for declared in self._declared] == values:
                return word
        return self._written_out(values)

    def _written_out(self, values: list[str | None]) -> str:
        if len(set(values)) > 1:
            raise inexpressible(
                "files give an ARG different defaults, and this value varies by platform. Name one platform"
            )
        return literal(values[0] or "", self._escape)

    def redeclaration(self, name: str, default: str | None, escape: str, unit: Unit, file: File) -> str | None:
        """The default that a stage's ARG must have. Build-args are written in, so the file stands alone."""
        if name in unit.options.build_args and name != EPOCH:
            values: list[str | None] = [unit.options.build_args[name]] * len(self._pairs)
        elif default is not None:
            return translate(default, escape, self._escape)
        else:
            values = [each.get(file.source, name) for each in self._arguments(unit)]
        if default is None and values == [declared.get(name) for declared in self._declared]:
            return None
        return self._written_out(values)

    def _attempt(self, word: str, escape: str, lookup: Lookup) -> str | None:
        try:
            return expand(word, Style(escape), lookup)
        except BuildError:
            return None
