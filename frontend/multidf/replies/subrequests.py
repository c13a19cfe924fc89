"""Answers a `requestid` with metadata instead of a build."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.suggest import hint
from multidf.gocompat import jsonfmt
from multidf.gocompat.text import table
from multidf.link.facts import Facts
from multidf.link.program import Program
from multidf.lint.rules import Finding
from multidf.lower.compiler import Compiler
from multidf.replies import lint, targets
from multidf.replies.assemble import Assembler
from multidf.replies.outline import Outline
from multidf.replies.stagegraph import StageGraph
from multidf.request.options import Options, typed_detail
from multidf.syntax.decode import to_bytes

T = TypeVar("T")
Metadata = dict[str, bytes]

# Name, description, and whether it takes a target.
_STOCKS: list[tuple[str, str, bool | None]] = [
    ("frontend.outline", "List all parameters current build target supports", True),
    ("frontend.targets", "List all targets current build supports", False),
    ("frontend.subrequests.describe", "List available subrequest types", None),
]
_OURS: list[tuple[str, str, bool | None]] = [
    ("frontend.assemble", "Print the files as one ordinary Dockerfile", True),
    ("frontend.graph", "Print the stage graph, grouped by file", True),
]


class Settle(Protocol):
    def __call__(self, step: Callable[[], T], /) -> T: ...


def _reply(document: object, text: str | None, version: str = "1.0.0") -> Metadata:
    reply = {"result.json": jsonfmt.dumps(document, indent=True).encode(), "version": version.encode()}
    return reply if text is None else reply | {"result.txt": to_bytes(text)}


def answer(
    program: Program, options: Options, facts: Facts, settle: Settle, warn: Callable[[list[Finding]], None]
) -> Metadata:
    # As in stock, these are answered for the build platform.
    compiler = Compiler(program, options, facts, None)
    match options.request:
        case "frontend.subrequests.describe":
            return _describe(_STOCKS if len(program.files) == 1 else _STOCKS + _OURS)
        case "frontend.targets":
            return _reply(targets.document(program), targets.text(program))
        case "frontend.lint":
            return _lint(program, options, compiler, settle)
        case "frontend.outline" | "frontend.convertllb":
            try:
                return (
                    _outline(compiler, settle) if options.request == "frontend.outline" else _convert(compiler, settle)
                )
            finally:
                warn(compiler.linter.findings)
        case "frontend.assemble" | "frontend.graph":
            return _overview(program, options, facts, settle)
    known = [name for name, _, _ in _STOCKS + _OURS] + ["frontend.lint", "frontend.convertllb"]
    message = f"unsupported request {options.request}{hint(options.request or '', known)}"
    raise BuildError(message, details=[typed_detail("Subrequest", {"name": options.request})])


def _describe(requests: list[tuple[str, str, bool | None]]) -> Metadata:
    def named(*pairs: tuple[str, str]) -> list[dict[str, str]]:
        return [{"name": name, "description": description} for name, description in pairs]

    document = [
        {"name": name, "version": "1.0.0", "type": "rpc", "description": description}
        | {"opts": {None: None, False: [], True: named(("target", "Target build stage"))}[takes_target]}
        | {"inputs": None, "metadata": named(("result.json", ""), ("result.txt", "")), "refs": None}
        for name, description, takes_target in requests
    ]
    rows = [[name.removeprefix("frontend."), "1.0.0", description] for name, description, _ in requests]
    return _reply(document, table([["NAME", "VERSION", "DESCRIPTION"], *rows], 1))


def _lint(program: Program, options: Options, compiler: Compiler, settle: Settle) -> Metadata:
    error = None
    try:
        settle(lambda: compiler.check(everything=True))
    except BuildError as failure:
        error = failure
    findings = compiler.linter.findings
    status = {"result.statuscode": b"1" if findings or error else b"0"}
    # buildx always names the entry file; buildctl, which prints our text, seldom does.
    document = lint.document(program, findings, error, for_buildx="filename" in options.opts)
    return _reply(document, lint.text(findings)) | status


def _outline(compiler: Compiler, settle: Settle) -> Metadata:
    outline = Outline(settle(lambda: compiler.check(everything=False)), compiler.reach())
    return _reply(outline.document(), outline.text())


def _convert(compiler: Compiler, settle: Settle) -> Metadata:
    from multidf.replies import convert

    root = settle(lambda: compiler.build).root
    reply = _reply(convert.document(root, lean=False), None, "0.1.0")
    if len(reply["result.json"]) > compiler.linked.options.message_budget:
        return _reply(convert.document(root, lean=True), None, "0.1.0")
    return reply


def _overview(program: Program, options: Options, facts: Facts, settle: Settle) -> Metadata:
    # An image that cannot be resolved only leaves its triggers unknown.
    facts.lenient = True
    compiler = Compiler(program, options, facts, next(iter(options.platforms), None))
    nodes = settle(compiler.overview)
    if options.request == "frontend.graph":
        graph = StageGraph(nodes, options)
        return _reply(graph.document(), graph.mermaid())
    assembler = settle(lambda: Assembler(compiler.linked, nodes))
    text = assembler.text()
    # The text is not repeated where twice would not fit a message.
    return _reply({"notes": assembler.notes} | ({"dockerfile": text} if len(text) < 4 << 20 else {}), text)
