"""Prints a view: the frontend's compiler with no daemon, and so no base images."""

from argparse import Namespace

from multidf.cli import terminal
from multidf.cli.inputs import Inputs, options_of
from multidf.diagnostics.places import Notice
from multidf.gocompat import jsonfmt
from multidf.views.report import Audience, Inquiry
from multidf.views.table import View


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
