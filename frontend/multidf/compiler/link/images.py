"""The images of a program, by name and by tag. It fills in the variables of `# image=` lines, and reads no file."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import Budget
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.diagnostics.suggest import hint
from multidf.base.files.links import is_outside
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote
from multidf.base.oci import reference
from multidf.compiler.link.globalargs import GlobalArgs
from multidf.compiler.lint import config, rules
from multidf.compiler.lint.config import CheckConfig, Remark
from multidf.compiler.lint.rules import Finding
from multidf.compiler.program.imagelines import STYLE, ImageLine
from multidf.compiler.program.model import Program
from multidf.compiler.program.spec import ImageSpec
from multidf.compiler.request.contexts import Declares, NamedContext
from multidf.compiler.syntax.expand import expand

_Fill = Callable[[str], str]


class Images(NamedTuple):
    # By the name in lower case, and by the tag in full.
    by_name: Mapping[str, ImageSpec] = {}
    by_tag: Mapping[str, ImageSpec] = {}
    # The first tag in each repository, with its image, to warn of references that just miss it.
    by_repository: Mapping[str, tuple[str, ImageSpec]] = {}
    remarks: tuple[Remark, ...] = ()
    # The predefined ARGs on which any line depends.
    predefined: frozenset[str] = frozenset()


def declare(program: Program, arguments: GlobalArgs, build_args: Mapping[str, str]) -> Images:
    by_name: dict[str, ImageSpec] = {}
    by_tag: dict[str, ImageSpec] = {}
    by_repository: dict[str, tuple[str, ImageSpec]] = {}
    reader = _LineReader(program, arguments, build_args)
    for line in program.images:
        image = reader.read(line) if isinstance(line, ImageLine) else line
        image = by_name[line.name.lower()] = program.adjust(image) if program.adjust else image
        for tag in (tag for tag in image.tags if tag not in image.shadowed_tags):
            parsed = reference.parse(tag).with_default_tag()
            by_repository.setdefault(parsed.name, (tag, image))
            first = by_tag.setdefault(str(parsed), image)
            if first is not image:
                message = f"the tag {tag} is declared twice: for {first.name} at {first.place}, and for {image.name}"
                reader.remarks.append(BuildError(f"{message} at {image.place}", image.place, first.place))
    if not _warns_of_near_misses(program):
        by_repository = {}
    return Images(by_name, by_tag, by_repository, tuple(reader.remarks), frozenset(reader.predefined))


def _warns_of_near_misses(program: Program) -> bool:
    """The entry file's `# check=` line can silence the warning for all its images."""
    check = program.files[0].parsed.check if program.files else None
    finding = Finding(rules.NEARLY_DECLARED_IMAGE, "", Place(program.source, 1, 1), ())
    return not isinstance(check, CheckConfig) or config.counts(finding, [check])


class _LineReader:
    def __init__(self, program: Program, arguments: GlobalArgs, build_args: Mapping[str, str]) -> None:
        self._entry = program.source
        self._names = {line.name.lower(): line.name for line in program.images}
        self._arguments = arguments
        self._build_args = build_args
        self._budget = Budget()
        self._undeclared: set[str] = set()
        self.remarks: list[Remark] = []
        self.predefined: set[str] = set()

    def _value_of(self, name: str) -> str | None:
        self.predefined |= self._arguments.trace(self._entry, name).predefined
        return self._arguments.get(self._entry, name)

    def read(self, line: ImageLine) -> ImageSpec:
        used: set[str] = set()

        def lookup(name: str) -> str | None:
            used.add(name)
            if not self._arguments.is_declared(name) and name not in self._undeclared:
                self._undeclared.add(name)
                message = f"${name} has no value here, and no build-arg can set it: declare it with `ARG {name}`"
                self.remarks.append(Notice(message, line.place))
            return self._value_of(name)

        def fill(word: str) -> str:
            return expand(word, STYLE, lookup, self._budget)

        tags = []
        for word in line.tags:
            try:
                # A tag that expands to nothing is left out, so that a variable can make it optional.
                if tag := fill(word):
                    tags.append(checked_tag(tag))
            except BuildError as error:
                self.remarks.append(error.within(f"image {line.name}").at(line.place))
        image = ImageSpec(line.name, line.place, tuple(tags))
        try:
            image = self._completed(image, line, fill)
        except BuildError as error:
            image = image._replace(problem=error.within(f"image {line.name}").at(line.place))
        return image._replace(arguments=frozenset(used))

    def _completed(self, image: ImageSpec, line: ImageLine, fill: _Fill) -> ImageSpec:
        context = _inside(fill(line.context), "the context")
        file = paths.join(context, "Dockerfile") if line.file is None else _inside(fill(line.file), "--file")
        build_args = {}
        for name, equals, value in (fill(word).partition("=") for word in line.build_args):
            # A bare name takes the entry file's value, as it takes the shell's under `docker build`.
            given = value if equals else self._build_args.get(name, self._value_of(name))
            if not name:
                raise BuildError("--build-arg needs a name")
            if given is not None:
                build_args[name] = given
        labels = {name: value for name, _, value in (fill(word).partition("=") for word in line.labels)}
        contexts = [self._context(fill(word)) for word in line.build_contexts]
        return image._replace(
            file=file,
            context=context,
            target=fill(line.target or ""),
            build_args=build_args,
            labels=labels,
            contexts={each.name: each for each in contexts},
        )

    def _context(self, setting: str) -> NamedContext:
        written, equals, value = setting.partition("=")
        if not equals or not value:
            raise BuildError(f"--build-context {quote(setting)} must be NAME=VALUE")
        name = context_name(written)
        if value.startswith("target:"):
            image = value.removeprefix("target:")
            if image.lower() not in self._names:
                raise BuildError(f"--build-context {setting}: no image is named so{hint(image, self._names.values())}")
            return NamedContext(name, name, self._names[image.lower()], Declares.IMAGE)
        if _is_url(value):
            return NamedContext(name, name, value)
        return NamedContext(name, name, _inside(value, f"--build-context {written}"), Declares.FOLDER)


def context_name(written: str) -> str:
    """The name under which stock looks a context up. It shortens `alpine:latest` to `alpine`."""
    try:
        return reference.parse(written).context_name()
    except BuildError as error:
        raise error.within(f"invalid context name {written}") from None


def checked_tag(tag: str) -> str:
    try:
        parsed = reference.parse(tag)
    except BuildError as error:
        raise error.within(f"invalid tag {quote(tag)}") from None
    if parsed.digest:
        raise BuildError(f"invalid tag {quote(tag)}: a tag cannot have a digest")
    return tag


def _is_url(text: str) -> bool:
    return "://" in text or text.startswith("git@")


def _inside(path: str, what: str) -> str:
    cleaned = paths.clean(path)
    if not path or path == "-" or path.startswith("/") or _is_url(path) or is_outside(cleaned):
        raise BuildError(f"{what} must be a path inside the build context, relative to its root, not {quote(path)}")
    return "" if cleaned == "." else cleaned
