"""Global ARGs across files.

In order: a build-arg, if some file declares it; the file's own default; the default on which the other files agree;
a predefined value. Within one file a default sees only the declarations above it, as in stock.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from multidf import limits
from multidf.diagnostics.errors import BuildError, shorten
from multidf.diagnostics.places import Place
from multidf.gocompat.text import quote
from multidf.oci.platform import Platform
from multidf.syntax.expand import Lookup, expand
from multidf.syntax.instructions import Arg, Instruction
from multidf.syntax.parser import Dockerfile
from multidf.syntax.template import Style

_MOST_LISTED = 20
_END_OF_FILE = 1 << 60


class Declaration:
    def __init__(self, file: Dockerfile, position: int, instruction: Instruction, name: str, default: str | None):
        self.file, self.position, self.instruction = file, position, instruction
        self.name, self.default = name, default
        self.value: str | None = None
        self.uses: set[str] = set()
        self.problem: Undecided | None = None
        self.started = self.finished = False


class Undecided(BuildError):
    """An ARG with no one value. That is an error only where the ARG is used."""

    def at(self, place: Place | None) -> "Undecided":
        return Undecided(self.message, *dict.fromkeys(filter(None, (place, *self.places))))


class _Waiting(Exception):
    def __init__(self, declarations: list[Declaration]) -> None:
        self.declarations = declarations


def predefined(build: Platform, target: Platform, stage: str, build_args: Mapping[str, str]) -> dict[str, str]:
    values = {"BUILDPLATFORM": build.short(), "TARGETPLATFORM": str(target), "TARGETSTAGE": stage or "default"}
    for side, platform in (("BUILD", build), ("TARGET", target)):
        values |= {f"{side}OS": platform.os, f"{side}OSVERSION": platform.os_version}
        values |= {f"{side}ARCH": platform.architecture, f"{side}VARIANT": platform.variant}
    return {name: build_args.get(name, value) for name, value in values.items()}


class GlobalArgs:
    def __init__(
        self,
        files: Sequence[Dockerfile],
        build_args: Mapping[str, str],
        builtins: Mapping[str, str],
        style: Callable[[str], Style],
    ) -> None:
        self._build_args, self._builtins, self.style = build_args, builtins, style
        self._growth = limits.Allowance("the growth of all expanded values", limits.TOTAL_GROWTH)
        self._declared: dict[str, dict[Dockerfile, list[Declaration]]] = {}
        self._defaults: dict[str, dict[Dockerfile, list[Declaration]]] = {}
        self._agreed: dict[str, str | Undecided] = {}
        self._overrides: dict[str, str | None] = {}
        # Every declaration, after those that its default uses.
        self.declarations: list[Declaration] = []
        written: list[Declaration] = []
        for file in files:
            for instruction in file.args:
                assert isinstance(instruction.command, Arg)
                for name, default in instruction.command.pairs:
                    written.append(Declaration(file, len(written), instruction, name, default))
                    for table in (self._declared,) if default is None else (self._declared, self._defaults):
                        table.setdefault(name, {}).setdefault(file, []).append(written[-1])
        for declaration in written:
            self._evaluate(declaration)

    def names(self) -> list[str]:
        return [*self._builtins, *self._declared]

    def is_declared(self, name: str) -> bool:
        return name in self._declared or name in self._builtins

    def get(self, file: Dockerfile, name: str) -> str | None:
        return self._overrides[name] if name in self._overrides else self._find(file, _END_OF_FILE, name)

    def lookup(self, file: Dockerfile) -> Lookup:
        return lambda name: self.get(file, name)

    def override(self, name: str, value: str | None) -> None:
        if name in self._declared:
            self._overrides[name] = value

    def declaration(self, file: Dockerfile, name: str) -> Declaration | None:
        """The one that gives the name its meaning in this file."""
        own_default = file in self._defaults.get(name, ())
        by_file = (not own_default and self._defaults.get(name)) or self._declared.get(name)
        return by_file.get(file, next(iter(by_file.values())))[-1] if by_file else None

    def _find(self, file: Dockerfile, position: int, name: str) -> str | None:
        declared, defaults = self._declared.get(name, {}), self._defaults.get(name, {})
        own = declared.get(file, ())
        if name in self._build_args and (len(declared) > bool(own) or (own and own[0].position < position)):
            return self._build_args[name]
        if file in defaults:
            above = bisect_left(defaults[file], position, key=attrgetter("position"))
            return self._value_of(defaults[file][above - 1]) if above else self._builtins.get(name)
        return self._agreed_value(name) if defaults else self._builtins.get(name)

    @staticmethod
    def _value_of(declaration: Declaration) -> str | None:
        if not declaration.finished:
            raise _Waiting([declaration])
        if declaration.problem:
            raise declaration.problem.at(None)
        return declaration.value

    def _agreed_value(self, name: str) -> str:
        if name not in self._agreed:
            finals = [each[-1] for each in self._defaults[name].values()]
            if waiting := [each for each in finals if not each.finished]:
                raise _Waiting(waiting)
            problem = next((each.problem for each in finals if each.problem), None)
            if not problem and len({each.value for each in finals}) > 1:
                problem = _disagreement(name, finals)
            self._agreed[name] = problem or finals[0].value or ""
        agreed = self._agreed[name]
        if isinstance(agreed, Undecided):
            raise agreed.at(None)
        return agreed

    def _evaluate(self, root: Declaration) -> None:
        stack = [root]
        while stack:
            current = stack[-1]
            if current.finished:
                stack.pop()
                continue
            current.started = True
            try:
                self._compute(current)
            except _Waiting as waiting:
                if not any(each.started for each in waiting.declarations):
                    stack += waiting.declarations
                    continue
                current.problem = _circular([each for each in stack if each.started and not each.finished])
            except Undecided as problem:
                current.problem = problem
            except BuildError as error:
                raise error.at(current.instruction.place) from None
            current.finished = True
            self.declarations.append(current)

    def _compute(self, declaration: Declaration) -> None:
        def lookup(name: str) -> str | None:
            value = self._find(declaration.file, declaration.position, name)
            if value is not None and name == declaration.name:
                above = self._declared[name][declaration.file]
                index = bisect_left(above, declaration.position, key=attrgetter("position"))
                declaration.uses |= above[index - 1].uses if index else set()
            elif value is not None:
                declaration.uses.add(name)
            return value

        if declaration.name in self._build_args:
            declaration.value = self._build_args[declaration.name]
        elif declaration.default is not None:
            declaration.value = expand(declaration.default, self.style(declaration.file.escape), lookup)
            self._growth.spend(len(declaration.value) - len(declaration.default))


def _disagreement(name: str, finals: list[Declaration]) -> Undecided:
    one_of_each = list({each.value: each for each in reversed(finals)}.values())
    shown = sorted(list(dict.fromkeys([*one_of_each, *finals]))[:_MOST_LISTED], key=attrgetter("position"))
    listing = ", ".join(f"{quote(shorten(each.value or '', 80))} at {each.instruction.place}" for each in shown)
    return Undecided(
        f"the files disagree on the default of ARG {name}: {listing}. "
        "Give it a default in this file, or pass it as a build-arg",
        *(each.instruction.place for each in shown),
    )


def _circular(chain: list[Declaration]) -> Undecided:
    shown = chain[-_MOST_LISTED:]
    listing = ", ".join(f"{each.name} at {each.instruction.place}" for each in shown)
    return Undecided(
        f"the defaults of these ARGs depend on each other: {listing}", *(e.instruction.place for e in shown)
    )
