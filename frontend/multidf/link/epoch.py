"""SOURCE_DATE_EPOCH: a number, or the name of something whose time to take."""

from multidf.diagnostics.errors import BuildError
from multidf.gocompat.text import signed
from multidf.gocompat.units import Instant
from multidf.link.bases import Bases
from multidf.link.facts import Facts, TimeNeed
from multidf.link.globalargs import GlobalArgs
from multidf.link.nodes import SCRATCH, Node
from multidf.llb import giturl, graph, sources
from multidf.llb.ops import Label, Output
from multidf.oci.reference import check_digest
from multidf.request import contexts
from multidf.request.options import Options
from multidf.syntax.expand import expand
from multidf.syntax.instructions import Arg, Copy

NAME = "SOURCE_DATE_EPOCH"
_ONE_ADD = f"{NAME} stage must contain exactly one remote ADD"


def resolve(value: str, nodes: list[Node], arguments: GlobalArgs, options: Options, facts: Facts) -> Instant | None:
    if (seconds := signed(value)) is not None:
        return Instant(seconds)
    if value == contexts.MAIN:
        remote = contexts.remote_main(options, facts.inputs, facts.context_is_archive)
        return _time_of(remote and remote.files, "main build context metadata", facts)
    if context := contexts.named(options, value, None):
        return _time_of(Bases(options, facts, None).load(context, None).root, f"{NAME} named context {value}", facts)
    node = next((node for node in nodes if node.name == value.lower()), None)
    if not node:
        raise BuildError(f"invalid {NAME}: {value}")
    try:
        source = _source_of_stage(node, arguments, options)
    except BuildError as error:
        raise error.at(node.place) from None
    return _time_of(source, f"{NAME} source stage {node.name}", facts)


def _time_of(root: Output | None, what: str, facts: Facts) -> Instant | None:
    found = [source for source in map(graph.source_of, graph.walk(root)) if source is not None]
    if len(found) != 1 or not found[0].identifier.startswith(("git://", "http://", "https://")):
        return None
    return facts.time(
        TimeNeed(found[0].identifier, tuple(sorted(found[0].attrs.items())), f"[internal] resolve {what}")
    )


def _source_of_stage(node: Node, arguments: GlobalArgs, options: Options) -> Output:
    assert node.stage
    declared: dict[str, str] = {}

    def fill(text: str) -> str:
        def lookup(name: str) -> str | None:
            return declared[name] if name in declared else None if name == NAME else arguments.get(node.file, name)

        return expand(text, options.style(node.file.escape), lookup)

    if fill(node.stage.head.base) != SCRATCH:
        raise BuildError(f"{NAME} stage must use FROM scratch")
    source = None
    for instruction in node.stage.body:
        command = instruction.command
        if isinstance(command, Arg):
            for name, default in command.pairs:
                if name in options.build_args:
                    declared[name] = options.build_args[name]
                elif default is not None:
                    declared[name] = fill(default)
        elif not (isinstance(command, Copy) and command.is_add):
            unsupported = f"unsupported {instruction.keyword} instruction"
            raise BuildError(f"{NAME} stage does not meet source-only requirements: {unsupported}")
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
        raise BuildError(f"{NAME} stage source must be a single HTTP(S) or Git ADD")
    return Output(sources.http(url, sources.download_name(url), Label(), checksum and check_digest(checksum)))
