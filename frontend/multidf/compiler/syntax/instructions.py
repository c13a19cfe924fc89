"""What a Dockerfile says, before any variable is expanded. It knows nothing of what an instruction does.

A command holds meaning only, so equal commands of one class mean the same. Where and how it was written is in
`Instruction`. Instructions of one shape share their fields through a base class.
"""

from typing import NamedTuple, TypeAlias

from multidf.base.diagnostics.places import Place
from multidf.base.joined import Text
from multidf.base.oci.image import Healthcheck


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


class MountFlag(NamedTuple):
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
    mounts: tuple[MountFlag, ...]
    network: str
    security: str
    devices: tuple[Device, ...]


class Transfer(NamedTuple):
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


class Copy(Transfer):
    __slots__ = ()


class Add(Transfer):
    __slots__ = ()


class Assignments(NamedTuple):
    pairs: tuple[tuple[str, str], ...]
    legacy_form: bool


class Env(Assignments):
    __slots__ = ()


class SetLabel(Assignments):
    __slots__ = ()


class Arg(NamedTuple):
    pairs: tuple[tuple[str, str | None], ...]


class Launch(NamedTuple):
    words: tuple[str, ...]
    shell_form: bool


class Cmd(Launch):
    __slots__ = ()


class Entrypoint(Launch):
    __slots__ = ()


class Words(NamedTuple):
    words: tuple[str, ...]


class Expose(Words):
    __slots__ = ()


class Volume(Words):
    __slots__ = ()


class Shell(Words):
    __slots__ = ()


class UnsetEnv(Words):
    __slots__ = ()


class UnsetLabel(Words):
    __slots__ = ()


class UnsetVolume(Words):
    __slots__ = ()


class Value(NamedTuple):
    value: str


class Workdir(Value):
    __slots__ = ()


class User(Value):
    __slots__ = ()


class StopSignal(Value):
    __slots__ = ()


class Maintainer(Value):
    __slots__ = ()


class Onbuild(Value):
    __slots__ = ()


class Include(NamedTuple):
    """No stage holds one: the loader puts the instructions of a fragment in its place."""

    path: str
    # New defaults for the fragment's ARGs, as written.
    values: tuple[tuple[str, str], ...]


Command: TypeAlias = From | Run | Transfer | Assignments | Arg | Launch | Words | Value | Healthcheck | Include


class Instruction(NamedTuple):
    # In upper case; `keyword` is as written.
    kind: str
    command: Command
    keyword: str
    # It shares its memory with the command of a RUN, which is most of a large build.
    written: Text
    place: Place
    comments: tuple[str, ...]
    # The escape character of the file in which it was written.
    escape: str

    @property
    def text(self) -> str:
        """The line with its continuations joined, without heredoc bodies."""
        return str(self.written)

    def description(self, name: str) -> str:
        """The rest of a comment above that begins with the name of this stage or argument."""
        for line in self.comments:
            if name and line.startswith(name + " "):
                return line[len(name) + 1 :]
        return ""


class ParsedStage(NamedTuple):
    head: From
    opening: Instruction
    body: tuple[Instruction, ...]
