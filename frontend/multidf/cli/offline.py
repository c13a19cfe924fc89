"""Prints a view: the frontend's compiler with no daemon, and so no base images."""

from argparse import ArgumentParser, Namespace

from multidf.base.diagnostics.errors import BuildError, shown_text
from multidf.base.diagnostics.places import Notice
from multidf.base.gocompat import jsonfmt
from multidf.cli import flags, terminal
from multidf.compiler.views.report import Audience, Inquiry, Report
from multidf.compiler.views.table import View
from multidf.tools.project import Request, open_project


def configure(view: View, parser: ArgumentParser) -> None:
    parser.description = f"{view.summary}. Needs no daemon."
    parser.set_defaults(target=None, format=None)
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone is an entry, bake or compose file")
    if view.takes_target:
        add("--target", metavar="STAGE", help="only what this stage, image or group needs")
    flags.add_to(parser)
    if view.formats:
        add("--format", choices=view.formats, default=view.formats[0], help="(default: %(default)s)")


def run(view: View, arguments: Namespace) -> int:
    request = flags.request_of(arguments, arguments.paths)
    if any("," in listed for listed in arguments.platform):
        raise flags.UsageError(f"{view.command} takes one --platform at a time")
    report = _report(view, request._replace(platforms=request.platforms[-1:]))
    terminal.tell("warning", (each for each in report.warnings if isinstance(each, Notice)))
    terminal.write(_output(report, arguments.format))
    terminal.tell("note", report.notes)
    # Errors come last, where a long run leaves them in sight. The other formats hold them.
    for error in report.errors if arguments.format in (None, "text") else ():
        terminal.show_error(error)
    return 1 if report.passes is False else 0


def _report(view: View, request: Request) -> Report:
    try:
        project = open_project(request)
        terminal.tell("warning", project.notices)
        return view.run(Inquiry(project.compiler, Audience.COMMAND, project.view_goals()))
    except BuildError as error:
        if not view.stopped_by:
            raise
        return view.stopped_by(error)


def _output(report: Report, wanted: str | None) -> str:
    if wanted == "json":
        return jsonfmt.dumps(report.document(), indent=True) + "\n"
    # A view without formats prints a file, which must keep every byte.
    if wanted is None:
        return report.texts["text"]()
    return shown_text(report.texts[wanted]()) if wanted == "text" else report.texts[wanted]()
