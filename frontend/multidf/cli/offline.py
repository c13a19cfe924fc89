"""Prints a view: the frontend's compiler with no daemon, and so no base images."""

from argparse import ArgumentParser, Namespace

from multidf.cli import terminal
from multidf.cli.inputs import Inputs, options_of
from multidf.diagnostics.places import Notice
from multidf.gocompat import jsonfmt
from multidf.views.report import Audience, Inquiry
from multidf.views.table import View


def configure(view: View, parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes")
    add("--target", metavar="STAGE", help="only what this stage needs")
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE")
    add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="a name that a context replaces")
    add("--platform", metavar="OS/ARCH")
    add("--context", default=".", metavar="DIR", help="the build context, for its .dockerignore (default: .)")
    if view.formats:
        add("--format", choices=view.formats, default=view.formats[0])


def run(view: View, arguments: Namespace) -> int:
    compiler = Inputs(arguments.context).compiler(arguments.paths, options_of(arguments))
    report = view.run(Inquiry(compiler, Audience.COMMAND))
    terminal.tell("warning", (each for each in report.warnings if isinstance(each, Notice)))
    wanted = getattr(arguments, "format", "text")
    terminal.write(jsonfmt.dumps(report.document(), indent=True) + "\n" if wanted == "json" else report.texts[wanted]())
    for error in report.errors if wanted == "text" else ():
        terminal.show_error(error)
    terminal.tell("note", report.notes)
    return 1 if report.passes is False else 0
