"""The one table of views. The frontend offers them as subrequests, and the command as subcommands."""

from collections.abc import Callable
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import table
from multidf.compiler.views import assemble, check, convert, graph, lookup, outline, targets
from multidf.compiler.views.report import Inquiry, Report


class View(NamedTuple):
    run: Callable[[Inquiry], Report]
    # Either name is empty where that front door does not offer it.
    request: str
    command: str
    summary: str
    # The command's formats, its default first. All but `json` are keys of `Report.texts`.
    formats: tuple[str, ...] = ()
    version: str = "1.0.0"
    # For the command's help.
    example: str = ""
    takes_target: bool = True
    # Makes a report of an error that would otherwise end the command.
    stopped_by: Callable[[BuildError], Report] | None = None


def _describe(inquiry: Inquiry) -> Report:
    def named(*pairs: tuple[str, str]) -> list[dict[str, str]]:
        return [{"name": name, "description": description} for name, description in pairs]

    takes_target = named(("target", "Target build stage"))
    listed = {"frontend.outline": takes_target, "frontend.targets": [], "frontend.subrequests.describe": None}
    if not inquiry.compiler.program.is_plain:
        listed |= {"frontend.assemble": takes_target, "frontend.graph": takes_target}
    document = [
        {"name": name, "version": "1.0.0", "type": "rpc", "description": BY_REQUEST[name].summary, "opts": opts}
        | {"inputs": None, "metadata": named(("result.json", ""), ("result.txt", "")), "refs": None}
        for name, opts in listed.items()
    ]
    rows = [[name.removeprefix("frontend."), "1.0.0", BY_REQUEST[name].summary] for name in listed]
    return Report(lambda: document, {"text": lambda: table([["NAME", "VERSION", "DESCRIPTION"], *rows], 1)})


# The summaries of stock's subrequests are its own words, since `describe` must give its reply.
VIEWS = (
    View(
        check.report,
        "frontend.lint",
        "check",
        "Apply the lint rules and look for errors",
        ("text", "json", "sarif", "github"),
        example="multi-df check .",
        stopped_by=check.stopped_by,
    ),
    View(
        targets.report,
        "frontend.targets",
        "targets",
        "List all targets current build supports",
        ("text", "json"),
        example="multi-df targets Dockerfile",
        takes_target=False,
    ),
    View(
        outline.report,
        "frontend.outline",
        "outline",
        "List all parameters current build target supports",
        ("text", "json"),
        example="multi-df outline --target web Dockerfile",
    ),
    View(
        graph.report,
        "frontend.graph",
        "graph",
        "Print the stage graph, grouped by file",
        ("mermaid", "dot", "tree", "json"),
        example="multi-df graph --format tree Dockerfile",
    ),
    View(
        assemble.report,
        "frontend.assemble",
        "assemble",
        "Print the files as one ordinary Dockerfile",
        example="multi-df assemble --target web Dockerfile",
    ),
    View(convert.report, "frontend.convertllb", "", "Give the definition without building it", version="0.1.0"),
    View(lookup.report, "frontend.lookup", "", "Look images up"),
    View(_describe, "frontend.subrequests.describe", "", "List available subrequest types"),
)
BY_REQUEST = {view.request: view for view in VIEWS if view.request}
BY_COMMAND = {view.command: view for view in VIEWS if view.command}
