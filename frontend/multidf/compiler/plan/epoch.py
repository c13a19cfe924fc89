"""SOURCE_DATE_EPOCH: a number, or the name of something whose time to take."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import signed
from multidf.base.gocompat.units import Instant
from multidf.base.llb import giturl, graph, sources
from multidf.base.llb.ops import Label, Output
from multidf.base.oci.reference import check_digest
from multidf.compiler.facts.needs import Facts, Needs, TimeNeed
from multidf.compiler.link.globalargs import GlobalArgs
from multidf.compiler.link.linker import EPOCH, Epoch, Linked
from multidf.compiler.link.stages import SCRATCH, ContextRef, Written
from multidf.compiler.plan import duplicates
from multidf.compiler.plan.bases import Bases
from multidf.compiler.plan.twins import LOCAL_ADVICE
from multidf.compiler.request import contexts
from multidf.compiler.request.options import Options
from multidf.compiler.syntax.expand import expand
from multidf.compiler.syntax.instructions import Add, Arg
from multidf.compiler.syntax.template import Style

_ONE_ADD = f"{EPOCH} stage must contain exactly one remote ADD"


def resolve(linked: Linked, facts: Facts) -> Epoch | Needs | None:
    """None if nothing sets it. `linked` is linked without it, which is enough to find a stage by its name."""
    value, place = linked.setting(EPOCH)
    if value is None:
        return None
    try:
        origin = _origin(value, linked, facts) if value else None
        if isinstance(origin, Needs):
            return origin
        if not isinstance(origin, TimeNeed):
            return Epoch(origin, origin.rfc3339() if origin else "")
        instant = facts.time(origin)
        if isinstance(instant, Needs):
            return instant
        return Epoch(instant, instant.rfc3339() if instant else "", (origin.identifier, origin.attributes))
    except BuildError as error:
        raise error.at(place) from None


def _origin(value: str, linked: Linked, facts: Facts) -> Instant | TimeNeed | Needs | None:
    """The time itself, or the question that gives it. None if what is named has no time."""
    if (seconds := signed(value)) is not None:
        return Instant(seconds)
    options = linked.unit.options
    bases = Bases(options, facts, None)
    if value == contexts.MAIN:
        return _time_of(bases.remote and bases.remote.files, "main build context metadata")
    ref = linked.names.epoch_source(value)
    if ref is None:
        raise BuildError(f"invalid {EPOCH}: {value}")
    if isinstance(ref, ContextRef):
        base = bases.load(ref.context, None)
        return base if isinstance(base, Needs) else _time_of(base.root, f"{EPOCH} named context {value}")
    if ref.shared_name:
        twins = duplicates.compare(linked, facts)
        if isinstance(twins, Needs):
            return twins
        if len(twins.variants[ref.shared_name]) > 1:
            raise duplicates.clash(linked, twins) or twins.conflict(ref.shared_name, LOCAL_ADVICE)
    catalogue = linked.unit.catalogue
    stages = list(catalogue.offers(ref.shared_name)) or [catalogue.stages[ref.number]]
    return _time_of(_agreed_source(stages, linked), f"{EPOCH} source stage {stages[0].name}")


def _agreed_source(twins: list[Written], linked: Linked) -> Output:
    """Here global ARGs need no redeclaring, so stages that fold may still name different sources."""
    found: list[Output] = []
    for stage in twins:
        try:
            found.append(_source_of_stage(stage, linked.arguments, linked.unit.options))
        except BuildError as error:
            raise error.at(stage.place) from None
        if _sources_in(found[-1]) != _sources_in(found[0]):
            places = twins[0].place, stage.place
            problem = f"global ARGs give the {EPOCH} stage {stage.name} different sources"
            raise BuildError(f"{problem} at {places[0]} and {places[1]}. Pass them as build-args", *places)
    return found[0]


def _sources_in(root: Output | None) -> list[tuple[str, tuple[tuple[str, str], ...]]]:
    """The identifier and the attributes of each."""
    found = (source for source in map(graph.source_of, graph.walk(root)) if source is not None)
    return [(source.identifier, tuple(sorted(source.attrs.items()))) for source in found]


def _time_of(root: Output | None, what: str) -> TimeNeed | None:
    found = _sources_in(root)
    if len(found) != 1:
        return None
    identifier, attributes = found[0]
    if not identifier.startswith(("git://", "http://", "https://")):
        return None
    return TimeNeed(identifier, attributes, f"[internal] resolve {what}")


def _source_of_stage(stage: Written, arguments: GlobalArgs, options: Options) -> Output:
    declared: dict[str, str] = {}

    def lookup(name: str) -> str | None:
        if name in declared or name == EPOCH:
            return declared.get(name)
        return arguments.get(stage.file.source, name)

    def fill(text: str) -> str:
        return expand(text, Style(instruction.escape), lookup)

    instruction = stage.syntax.opening
    if fill(stage.syntax.head.base) != SCRATCH:
        raise BuildError(f"{EPOCH} stage must use FROM scratch")
    source = None
    for instruction in stage.syntax.body:
        command = instruction.command
        if isinstance(command, Arg):
            for name, default in command.pairs:
                if name in options.build_args:
                    declared[name] = options.build_args[name]
                elif default is not None:
                    declared[name] = fill(default)
        elif not isinstance(command, Add):
            unsupported = f"unsupported {instruction.keyword} instruction"
            raise BuildError(f"{EPOCH} stage does not meet source-only requirements: {unsupported}")
        elif source or command.heredocs or len(command.paths) != 1:
            raise BuildError(_ONE_ADD if source else f"{_ONE_ADD} source")
        else:
            source = _remote(fill(command.paths[0]), fill(command.checksum), options)
    if not source:
        raise BuildError(_ONE_ADD)
    return source


def _remote(url: str, checksum: str, options: Options) -> Output:
    if repository := giturl.parse(url):
        repository = repository._replace(checksum=checksum or repository.checksum, mtime="")
        return Output(sources.git(repository, Label(), options.git_switches))
    if not contexts.is_http(url):
        raise BuildError(f"{EPOCH} stage source must be a single HTTP(S) or Git ADD")
    return Output(sources.http(url, sources.download_name(url), Label(), checksum and check_digest(checksum)))
