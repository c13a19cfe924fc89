"""`assemble`, `graph`, `targets` and `check`: the frontend's compiler with no daemon, and so no base images."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable

from multidf.cli import files
from multidf.diagnostics import excerpts
from multidf.diagnostics.errors import BuildError, printable
from multidf.diagnostics.places import Notice
from multidf.diagnostics.redact import redact
from multidf.gocompat import jsonfmt
from multidf.link.facts import Facts, IgnoreNeed
from multidf.link.nodes import Node
from multidf.lower.compiler import Compiler
from multidf.replies import lint, targets
from multidf.replies.assemble import Assembler
from multidf.replies.stagegraph import StageGraph
from multidf.request import ignore
from multidf.request.contexts import IGNORE_FILE
from multidf.request.options import Options
from multidf.syntax.decode import to_bytes

_MOST_IMAGES_NAMED = 8


def _options(arguments: Namespace) -> Options:
    opts = {"target": arguments.target or "", "platform": arguments.platform or "", "requestid": arguments.command}
    for setting in arguments.build_arg:
        name, equals, value = setting.partition("=")
        # As with docker, a bare name takes its value from the environment.
        if equals or name in os.environ:
            opts[f"build-arg:{name}"] = printable(value if equals else os.environ[name])
    for name in (setting.partition("=")[0] for setting in arguments.build_context):
        opts[f"context:{name}"] = "docker-image://unknown"
    return Options(opts)


def _write(text: str) -> None:
    sys.stdout.buffer.write(to_bytes(text))
    sys.stdout.buffer.flush()


def _tell(kind: str, notices: Iterable[Notice | str]) -> None:
    for notice in notices:
        print(f"{kind}: {printable(redact(str(notice)))}", file=sys.stderr)


def show_error(error: BuildError) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
    for place in error.places:
        lines = excerpts.around(place.source, [place], 0).split(b"\n")
        print(excerpts.render(printable(place.source.path), lines, excerpts.shown(place)), end="", file=sys.stderr)


def _tell_unknown_images(nodes: list[Node], consequence: str) -> None:
    outside = (other for node in nodes for other in (node, *(edge.node for edge in node.edges())))
    names = sorted(
        {node.name if node.context else node.base_name for node in outside if node.base and node.base.is_unknown}
    )
    if names:
        listed = ", ".join(names[:_MOST_IMAGES_NAMED]) + (", ..." if len(names) > _MOST_IMAGES_NAMED else "")
        _tell("note", [f"base images were not looked up ({listed}), so {consequence}"])


def run(arguments: Namespace) -> int:
    options = _options(arguments)
    program = files.load(arguments.paths, options.files)
    _tell("warning", program.notices())
    if arguments.command == "targets":
        is_json = arguments.format == "json"
        _write(jsonfmt.dumps(targets.document(program), indent=True) + "\n" if is_json else targets.text(program))
        return 0
    facts = Facts().blindfolded()
    ignore_path = files.shown(arguments.context, IGNORE_FILE)
    facts.ignore_rules[IgnoreNeed()] = ignore.read(ignore_path, files.Reader().read_if_present(ignore_path) or b"")
    compiler = Compiler(program, options, facts, next(iter(options.platforms), None))
    if arguments.command == "check":
        return _check(compiler, arguments.format)
    nodes = compiler.overview()
    if arguments.command == "graph":
        graph = StageGraph(nodes, options)
        formats = {"mermaid": graph.mermaid, "dot": graph.dot}
        _write(formats.get(arguments.format, lambda: jsonfmt.dumps(graph.document(), indent=True) + "\n")())
    else:
        assembler = Assembler(compiler.linked, nodes)
        _write(assembler.text())
        _tell("note", assembler.notes)
    _tell_unknown_images(nodes, "a stage that only their ONBUILD triggers use may be missing or out of order")
    return 0


def _check(compiler: Compiler, output_format: str) -> int:
    error = None
    try:
        _tell("note", compiler.check(everything=True).doubts)
        _tell_unknown_images(compiler.reach(everything=True), "their ENV, SHELL, ONBUILD and platform are not checked")
    except BuildError as failure:
        error = failure
    findings = compiler.linter.findings
    if output_format == "json":
        _write(jsonfmt.dumps(lint.document(compiler.program, findings, error), indent=True) + "\n")
    else:
        _write(lint.text(findings, whole=True) or ("" if error else "Check complete, no warnings found.\n"))
        if error:
            show_error(error)
    return 1 if findings or error else 0
