"""`multi-df affected`: which targets and images a change can alter."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from multidf.cli import flags, terminal
from multidf.diagnostics.errors import BuildError, shown_path, shown_text
from multidf.diagnostics.redact import redact
from multidf.files.tree import Kind
from multidf.request.contexts import IGNORE_FILE
from multidf.tools import git
from multidf.tools.affected import compare as affected
from multidf.tools.affected import history
from multidf.tools.affected import listed as git_names
from multidf.tools.affected.changes import Changes, Item, follow_typed, on_disk
from multidf.tools.affected.earlier import EarlierSource
from multidf.tools.affected.parts import Version
from multidf.tools.project import Project, open_project

SUMMARY = "List the targets and images that a change can affect"
EXAMPLE = "multi-df affected images.Dockerfile --since origin/main"

_BLIND = "base images are not looked up: their ONBUILD triggers, and new images under their tags, are not seen"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes and images")
    add("--since", metavar="REF", help="the git commit to compare with (default: read changed paths from stdin)")
    add("--format", choices=("text", "json"), default="text", help="json is a list of names")
    add("--why", action="store_true", help="give the chain from each target to a change")
    add("--target", metavar="STAGE", help="only this target")
    flags.add_to(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.since is None and (sys.stdin is None or sys.stdin.isatty()):
        terminal.say("error: give --since REF, or the changed paths on standard input")
        return 2
    request = flags.request_of(arguments, arguments.paths)
    project = open_project(request)
    project.require_folders()
    new = _version(project, on_disk)
    changes = _changes(arguments, project.folders)
    old: Version | BuildError
    try:
        _check_typed([*arguments.paths, arguments.context], changes)
        old = _version(open_project(request, partial(EarlierSource, changes)), changes.earlier)
    except BuildError as error:
        old = error
    answer = affected.find(old, new, changes, with_chains=arguments.why)
    terminal.tell("warning", map(str, answer.errors))
    reasons = [redact(f"{' -> '.join(chain[:-1])}: {chain[-1]}") for chain in answer.chains.values() if arguments.why]
    if arguments.format == "json":
        terminal.write(json.dumps(list(answer.chains)) + "\n")
        # The list stays one that a CI matrix can take.
        terminal.tell("why", reasons)
    else:
        terminal.write(shown_text("".join(f"{line}\n" for line in reasons or answer.chains)))
    terminal.tell("note", [_BLIND])
    return 0


def _changes(arguments: argparse.Namespace, folders: Mapping[str, str]) -> Changes:
    if arguments.since is None:
        try:
            top = git.top_of(["."])
        except BuildError:
            top = os.getcwd()
        return git_names.changes_in(sys.stdin.buffer.read(), top)
    top = git.top_of([".", arguments.context])
    for path in dict.fromkeys([*arguments.paths, *folders.values()]):
        if os.path.commonpath([top, os.path.realpath(path)]) != top:
            terminal.tell("warning", [f"{shown_path(path)} is outside {shown_path(top)}: its changes are not seen"])
    return history.changes_since(top, arguments.since)


def _check_typed(typed: Sequence[str], changes: Changes) -> None:
    """Raises if the earlier version of a typed path cannot be had."""
    for path in typed:
        folder, name = os.path.split(path)
        if changed := changes.unknown_above(os.path.realpath(path if os.path.isdir(path) else folder)):
            raise BuildError(f"{shown_path(os.path.relpath(changed))} changed as a whole")
        item = changes.earlier(os.path.join(follow_typed(folder, changes.earlier).end, name))
        if os.path.isdir(path) or (item and item.kind is Kind.FILE):
            continue
        # For anything but a plain file `LocalFiles` goes to the disk, and would take today's.
        for each in (path, path + IGNORE_FILE):
            if any(passed in changes.before for passed in follow_typed(each, on_disk).passed):
                raise BuildError(f"{shown_path(each)} is new, or is behind a link and has changed")


def _version(project: Project, look: Callable[[str], Item | None]) -> Version:
    affected.check(project.compiler)
    return Version(project.compiler, {local: follow_typed(path, look).end for local, path in project.folders.items()})
