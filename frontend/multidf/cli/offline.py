"""Prints a view: the frontend's compiler with no daemon, and so no base images."""

import os
from argparse import ArgumentParser, Namespace

from multidf.cli import terminal
from multidf.cli.build import UsageError
from multidf.cli.inputs import Inputs, options_of
from multidf.diagnostics.errors import BuildError, shown_text
from multidf.diagnostics.places import Notice
from multidf.gocompat import jsonfmt
from multidf.oci import platform
from multidf.views.report import Audience, Inquiry, Report
from multidf.views.table import View


def configure(view: View, parser: ArgumentParser) -> None:
    parser.description = f"{view.summary}. Needs no daemon."
    parser.set_defaults(target=None, format=None)
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes and images")
    if view.takes_target:
        add("--target", metavar="STAGE", help="only what this stage or image needs")
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE", help="as for a build; may repeat")
    add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="a name that a context replaces")
    add("--platform", metavar="OS/ARCH", help="the platform to build for")
    add("--context", default=".", metavar="DIR", help="the build context (default: .)")
    if view.formats:
        add("--format", choices=view.formats, default=view.formats[0], help="(default: %(default)s)")


def validate(arguments: Namespace) -> None:
    """Checks the flags that several commands share, as far as this one has them."""
    given = vars(arguments)
    for setting in given.get("build_arg") or ():
        if not setting.partition("=")[0]:
            raise UsageError(f"--build-arg takes NAME=VALUE or NAME, not '{setting}'")
    for setting in given.get("build_context") or ():
        if not all(setting.partition("=")):
            raise UsageError(f"--build-context takes NAME=VALUE, not '{setting}'")
    platforms = [arguments.platform] if isinstance(given.get("platform"), str) else given.get("platform") or ()
    for text in (text for listed in platforms for text in listed.split(",")):
        try:
            platform.parse(text)
        except BuildError:
            raise UsageError(f"--platform takes OS/ARCH, such as linux/arm64, not '{text}'") from None
    if isinstance(given.get("context"), str) and not os.path.isdir(arguments.context):
        raise UsageError(f"--context takes a folder, and '{arguments.context}' is not one")
    if "" in (given.get("paths") or ()):
        raise UsageError("a path cannot be empty")


def run(view: View, arguments: Namespace) -> int:
    if "," in (arguments.platform or ""):
        raise UsageError(f"{view.command} takes one --platform at a time")
    report = _report(view, arguments)
    terminal.tell("warning", (each for each in report.warnings if isinstance(each, Notice)))
    terminal.write(_output(report, arguments.format))
    terminal.tell("note", report.notes)
    # Errors come last, where a long run leaves them in sight. The other formats hold them.
    for error in report.errors if arguments.format in (None, "text") else ():
        terminal.show_error(error)
    return 1 if report.passes is False else 0


def _report(view: View, arguments: Namespace) -> Report:
    try:
        compiler = Inputs(arguments.context).compiler(arguments.paths, options_of(arguments))
        return view.run(Inquiry(compiler, Audience.COMMAND))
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
