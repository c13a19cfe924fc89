"""The flags that say what to read and how it would be built. Most commands share them."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from multidf.base.diagnostics.errors import BuildError, printable
from multidf.base.oci import platform
from multidf.tools.project import Request

_FURTHER_FILE = "a further bake or compose file; may repeat"


class UsageError(Exception):
    """The command line is wrong."""


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--build-arg", action="append", default=[], metavar="NAME=VALUE", help="as for a build; may repeat")
    add("--build-context", action="append", default=[], metavar="NAME=VALUE", help="as for a build; may repeat")
    add("--platform", action="append", default=[], metavar="OS/ARCH", help="the platforms to build for")
    add("--context", default=".", metavar="DIR", help="the build context (default: .)")
    add("-f", "--file", action="append", default=[], dest="files", metavar="FILE", help=_FURTHER_FILE)
    add("--set", action="append", default=[], metavar="TARGET.KEY=VALUE", help="an override, as in bake; may repeat")
    add("--var", action="append", default=[], metavar="NAME=VALUE", help="a variable, as in bake; may repeat")


def request_of(arguments: Namespace, paths: Sequence[str]) -> Request:
    if "" in (*paths, *arguments.files):
        raise UsageError("a path cannot be empty")
    if not os.path.isdir(arguments.context):
        raise UsageError(f"--context takes a folder, and '{arguments.context}' is not one")
    return Request(
        paths,
        arguments.context,
        getattr(arguments, "target", None) or "",
        _build_args(arguments.build_arg),
        pairs(arguments.build_context, "--build-context"),
        platforms(arguments.platform, "--platform"),
        [path.removeprefix("cwd://") for path in arguments.files],
        arguments.set,
        arguments.var,
        is_offline=getattr(arguments, "offline", False),
    )


def _build_args(settings: Sequence[str]) -> dict[str, str]:
    values = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not name:
            raise UsageError(f"--build-arg takes NAME=VALUE or NAME, not '{setting}'")
        # As with docker, a bare name takes its value from the environment.
        if equals or name in os.environ:
            values[name] = printable(value if equals else os.environ[name])
    return values


def pairs(
    settings: Sequence[str], flag: str, form: str = "NAME=VALUE", *, may_be_empty: bool = False
) -> dict[str, str]:
    values = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not name or not (equals if may_be_empty else value):
            raise UsageError(f"{flag} takes {form}, not '{setting}'")
        values[name] = value
    return values


def platforms(lists: Sequence[str], flag: str) -> list[str]:
    texts = [text for listed in lists for text in listed.split(",")]
    for text in texts:
        try:
            platform.parse(text)
        except BuildError:
            raise UsageError(f"{flag} takes OS/ARCH, such as linux/arm64, not '{text}'") from None
    return texts
