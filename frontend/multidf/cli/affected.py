"""`multi-df affected`: which targets and images a change can alter."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from multidf.cli import git, git_names, terminal
from multidf.cli.git_source import EarlierSource
from multidf.cli.inputs import Inputs, Opener, options_of
from multidf.compile import Compiler
from multidf.diagnostics.errors import BuildError, shown_path, shown_text
from multidf.diagnostics.redact import redact
from multidf.gocompat.text import quote
from multidf.knowledge import Knowledge
from multidf.oci import reference
from multidf.plan.facts import IgnoreNeed, Need
from multidf.program import links
from multidf.program.disk import DiskSource
from multidf.program.source import FileSource, Kind
from multidf.request import ignore
from multidf.request.contexts import IGNORE_FILE, MAIN
from multidf.request.options import Options
from multidf.views import affected
from multidf.views.affected_changes import Changes, Item, follow_typed, on_disk
from multidf.views.affected_parts import Version

SUMMARY = "List the targets and images that a change can affect"
EXAMPLE = "multi-df affected images.Dockerfile --since origin/main"

_BLIND = "base images are not looked up: their ONBUILD triggers, and new images under their tags, are not seen"
_NOT_FOLDERS = ("target:", "git@")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="files and folders; one file alone may have includes and images")
    add("--since", metavar="REF", help="the git commit to compare with (default: read changed paths from stdin)")
    add("--format", choices=("text", "json"), default="text", help="json is a list of names")
    add("--why", action="store_true", help="give the chain from each target to a change")
    add("--target", metavar="STAGE", help="only this target")
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE")
    add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="a named context; may be a folder")
    add("--platform", metavar="OS/ARCH", help="the platforms to consider (default: the common ones)")
    add("--context", default=".", metavar="DIR", help="the build context (default: .)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.since is None and (sys.stdin is None or sys.stdin.isatty()):
        terminal.say("error: give --since REF, or the changed paths on standard input")
        return 2
    options, folders = _request(arguments)
    new = _version(arguments.paths, options, folders, DiskSource, on_disk)
    changes = _changes(arguments, folders)
    old: Version | BuildError
    try:
        _check_typed([*arguments.paths, arguments.context], changes)
        old = _version(arguments.paths, options, folders, partial(EarlierSource, changes), changes.earlier)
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


def _request(arguments: argparse.Namespace) -> tuple[Options, dict[str, str]]:
    """The options, and each folder that a client would send, as it was typed."""
    opts = dict(options_of(arguments).opts)
    folders = {MAIN: arguments.context}
    for setting in arguments.build_context:
        written, _, value = setting.partition("=")
        if not value:
            raise BuildError(f"--build-context {quote(setting)} must be NAME=VALUE")
        name, colons, platform = written.partition("::")
        key = f"context:{reference.parse(name).context_name()}{colons}{platform}"
        if "://" in value or value.startswith(_NOT_FOLDERS):
            opts[key] = "docker-image://unknown"
        else:
            opts[key] = f"local:{key}"
            folders[key] = value
    for folder in folders.values():
        if not os.path.isdir(folder):
            raise BuildError(f"the context {shown_path(folder)} is not a folder")
    return Options(opts), folders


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
    return git.changes_since(top, arguments.since)


def _check_typed(typed: Sequence[str], changes: Changes) -> None:
    """Raises if the earlier version of a typed path cannot be had."""
    for path in typed:
        folder, name = os.path.split(path)
        if changed := changes.unknown_above(os.path.realpath(path if os.path.isdir(path) else folder)):
            raise BuildError(f"{shown_path(os.path.relpath(changed))} changed as a whole")
        item = changes.earlier(os.path.join(follow_typed(folder, changes.earlier).end, name))
        if os.path.isdir(path) or (item and item.kind is Kind.FILE):
            continue
        # For anything but a plain file `Inputs` goes to the disk, and would take today's.
        for each in (path, path + IGNORE_FILE):
            if any(passed in changes.before for passed in follow_typed(each, on_disk).passed):
                raise BuildError(f"{shown_path(each)} is new, or is behind a link and has changed")


def _version(
    typed: Sequence[str],
    options: Options,
    folders: Mapping[str, str],
    opener: Opener,
    look: Callable[[str], Item | None],
) -> Version:
    plain = Inputs(folders[MAIN], opener).compiler(typed, options)

    def supply(needs: Sequence[Need]) -> Iterable[tuple[Need, object]]:
        named = {
            need: _rules(opener(folders[need.local]))
            for need in needs
            if isinstance(need, IgnoreNeed) and need.context_key
        }
        others = [need for need in needs if need not in named]
        plain.knowledge.learn(others)
        return [*named.items(), *((need, plain.knowledge.known[need]) for need in others)]

    compiler = Compiler(plain.program, options, Knowledge(plain.knowledge.daemon, supply))
    affected.check(compiler)
    return Version(compiler, {local: follow_typed(folder, look).end for local, folder in folders.items()})


def _rules(source: FileSource) -> ignore.Rules | BuildError:
    """Those of a named folder."""
    try:
        entry = links.resolve(source, [IGNORE_FILE])[IGNORE_FILE].entry
        data = next(source.read([entry])) if entry and entry.kind is Kind.FILE else b""
        return ignore.read(shown_path(source.shown(IGNORE_FILE)), data)
    except BuildError as error:
        return error
