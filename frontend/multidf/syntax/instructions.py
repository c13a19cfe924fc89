"""What a Dockerfile says, before any variable is expanded.

A command holds meaning only, so equal commands mean the same. Where and how it was written is in `Instruction`.
"""

from typing import NamedTuple, TypeAlias

from multidf.diagnostics.places import Place
from multidf.oci.image import Healthcheck


class Heredoc(NamedTuple):
    name: str
    body: str
    expand: bool
    strip_tabs: bool


class From(NamedTuple):
    base: str
    name: str
    platform: str
    # The fields of the base's config to clear, each named after its instruction.
    reset: frozenset[str] = frozenset()


class Mount(NamedTuple):
    # Its fields may hold variables, so they are read when the stage is lowered. `source` may not.
    spec: str
    source: str


class Device(NamedTuple):
    name: str
    required: bool


class Run(NamedTuple):
    words: tuple[str, ...]
    shell_form: bool
    heredocs: tuple[Heredoc, ...]
    mounts: tuple[Mount, ...]
    network: str
    security: str
    devices: tuple[Device, ...]


class Copy(NamedTuple):
    """COPY, or ADD."""

    is_add: bool
    paths: tuple[str, ...]
    heredocs: tuple[Heredoc, ...]
    destination: str
    source: str
    chown: str
    chmod: str
    link: bool
    parents: bool
    excludes: tuple[str, ...]
    checksum: str
    keep_git_dir: bool | None
    unpack: bool | None


class Assign(NamedTuple):
    """ENV or LABEL."""

    pairs: tuple[tuple[str, str], ...]
    legacy_form: bool


class Unset(NamedTuple):
    """ENV, LABEL or VOLUME with `--unset`."""

    names: tuple[str, ...]


class Arg(NamedTuple):
    pairs: tuple[tuple[str, str | None], ...]


class Launch(NamedTuple):
    """CMD or ENTRYPOINT."""

    words: tuple[str, ...]
    shell_form: bool


class Words(NamedTuple):
    """EXPOSE, VOLUME or SHELL."""

    words: tuple[str, ...]


class Value(NamedTuple):
    """WORKDIR, USER, STOPSIGNAL, MAINTAINER or ONBUILD."""

    value: str


Command: TypeAlias = From | Run | Copy | Assign | Unset | Arg | Launch | Words | Value | Healthcheck


class Instruction(NamedTuple):
    # In upper case; `keyword` is as written.
    kind: str
    command: Command
    keyword: str
    # The line with its continuations joined, without heredoc bodies.
    text: str
    place: Place
    comments: tuple[str, ...]

    def description(self, name: str) -> str:
        """The rest of a comment above that begins with the name of this stage or argument."""
        described = (line[len(name) + 1 :] for line in self.comments if name and line.startswith(name + " "))
        return next(described, "")


class Stage(NamedTuple):
    head: From
    opening: Instruction
    body: list[Instruction]
