"""The global ARGs of an assembled file.

One file has one value for each name. A declaration or a use stays as written where that still gives its value on
every platform that matters; elsewhere the value is written out.
"""

from collections.abc import Iterator

from multidf.diagnostics.errors import BuildError
from multidf.link import epoch
from multidf.link.globalargs import GlobalArgs, predefined
from multidf.link.linker import Linked
from multidf.oci import platform as platforms
from multidf.syntax.expand import Lookup, expand
from multidf.syntax.parser import Dockerfile
from multidf.syntax.template import Style
from multidf.syntax.writer import inexpressible, literal, translate

_COMMON_PLATFORMS = (
    "linux/amd64 linux/arm64 linux/arm/v7 linux/386 linux/ppc64le linux/s390x linux/riscv64 windows/amd64"
)


class AssembledArgs:
    def __init__(self, linked: Linked, escape: str) -> None:
        self._linked, self._escape = linked, escape
        options, target = linked.options, linked.optional_target()
        stage = options.target or (target.name if target else "")
        wanted = options.platforms or [platforms.parse(text) for text in _COMMON_PLATFORMS.split()]
        # For each platform: what the files mean, and what the assembled file has declared so far.
        self._scopes: list[tuple[GlobalArgs, dict[str, str]]] = []
        for platform in wanted:
            build = options.build_platform if options.platforms else platform
            builtins = predefined(build, platform, stage, options.build_args)
            self._scopes.append(
                (GlobalArgs(linked.program.files, options.build_args, builtins, options.style), dict(builtins))
            )
        self.lines = list(self._declare(target.file if target else None))

    def _declare(self, main_file: Dockerfile | None) -> Iterator[str]:
        first = self._scopes[0][0]
        everywhere = [{each.position: each for each in real.declarations} for real, _ in self._scopes]
        bare: set[str] = set()
        for declaration in first.declarations:
            name, file = declaration.name, declaration.file
            owner = first.declaration(main_file or self._linked.program.files[0], name)
            if (
                not owner
                or owner.file is not file
                or declaration.problem
                or (declaration.value is None and name in bare)
            ):
                continue
            bare.add(name)
            keyword = "ARG --" if name.startswith("--") else "ARG"
            values = [each[declaration.position].value for each in everywhere]
            yield from (f"# {name} {text}" for text in [declaration.instruction.description(name)] if text)
            if declaration.value is None or (
                declaration.default is None and name not in self._linked.options.build_args
            ):
                yield f"{keyword} {name}"
                continue
            try:
                yield f"{keyword} {name}={self._spelling(declaration.default, file, values)}"
            except BuildError as error:
                raise error.at(declaration.instruction.place) from None
            for (_, head), value in zip(self._scopes, values, strict=True):
                head[name] = value or ""
        if epoch.NAME in self._linked.options.build_args and epoch.NAME not in bare:
            yield f"ARG {epoch.NAME}={literal(self._linked.options.build_args[epoch.NAME], self._escape)}"

    def values(self, word: str, file: Dockerfile) -> list[str | None]:
        """What a word of FROM means on each platform."""
        return [_attempt(word, file.escape, real.lookup(file)) for real, _ in self._scopes]

    def word(self, word: str, file: Dockerfile) -> str:
        return self._spelling(word, file, self.values(word, file))

    def _spelling(self, word: str | None, file: Dockerfile, values: list[str | None]) -> str:
        if word is not None:
            word = translate(word, file.escape, self._escape)
            if [_attempt(word, self._escape, head.get) for _, head in self._scopes] == values:
                return word
        return self._written_out(values)

    def _written_out(self, values: list[str | None]) -> str:
        if len(set(values)) > 1:
            raise inexpressible(
                "files give an ARG different defaults, and this value varies by platform. Name one platform"
            )
        return literal(values[0] or "", self._escape)

    def redeclaration(self, name: str, default: str | None, file: Dockerfile) -> str | None:
        """The default that a stage's ARG must have. Build-args are written in, so the file stands alone."""
        if name in self._linked.options.build_args and name != epoch.NAME:
            values: list[str | None] = [self._linked.options.build_args[name]] * len(self._scopes)
        elif default is not None:
            return translate(default, file.escape, self._escape)
        else:
            values = [real.get(file, name) for real, _ in self._scopes]
        if default is None and values == [head.get(name) for _, head in self._scopes]:
            return None
        return self._written_out(values)


def _attempt(word: str, escape: str, lookup: Lookup) -> str | None:
    try:
        return expand(word, Style(escape), lookup)
    except BuildError:
        return None
