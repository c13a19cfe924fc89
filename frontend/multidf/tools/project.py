"""Opens what a command was given as its source. Every tool starts from the `Project` that comes of it."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multidf.compiler.compile import Compiler
from multidf.diagnostics.errors import BuildError, shown_path
from multidf.diagnostics.places import Notice
from multidf.files.disk import DiskSource
from multidf.oci import platform as platforms
from multidf.oci import reference
from multidf.oci.platform import Platform
from multidf.request.contexts import MAIN
from multidf.request.options import Options
from multidf.tools.local import LocalFiles, Opener

# A target of a bake file, by bake's own keys. Its strings are plain text, with none of bake's escapes.
BakeTarget = Mapping[str, object]

# The value of a named context whose content cannot be known without the client.
UNKNOWN_CONTEXT = "docker-image://unknown"
_KNOWN_SCHEMES = ("docker-image://", "git://", "git@", "http://", "https://")


class Request(NamedTuple):
    """What the user asked for. Paths are as they were typed."""

    # Files and folders. One file alone is an entry file.
    paths: Sequence[str]
    context: str = "."
    target: str = ""
    build_args: Mapping[str, str] = {}
    build_contexts: Mapping[str, str] = {}
    platforms: Sequence[str] = ()


class Project(NamedTuple):
    request: Request
    compiler: Compiler
    # The folder on this machine for each local that a client would send. The build context is under `MAIN`.
    folders: Mapping[str, str]
    # The entry file as it was typed. It is empty if the images are declared elsewhere.
    entry: str
    # For each image, what its bake target has beyond an `# image=` line: platforms, secrets, caches and so on.
    settings: Mapping[str, BakeTarget] = {}
    # The bake targets that cannot be declared as images, whole.
    unlinked: Mapping[str, BakeTarget] = {}
    # The images and unlinked targets of each bake group.
    groups: Mapping[str, Sequence[str]] = {}
    notices: Sequence[Notice] = ()

    def platforms_of(self, image: str) -> list[Platform | None]:
        """The platforms for which an image is built. `--platform` outranks its own settings."""
        own = self.settings.get(image, {}).get("platforms")
        if self.request.platforms or not own:
            return self.compiler.options.platforms_to_build
        assert isinstance(own, list)
        return [platforms.parse(text).normalized() for text in own]

    def members(self, names: Sequence[str] | None) -> list[str]:
        """The names, with each group replaced by its members. No list means the default group, or every image."""
        if names is None:
            every_image = [line.name for line in self.compiler.program.images]
            return list(self.groups.get("default", [*every_image, *self.unlinked]))
        return list(dict.fromkeys(member for name in names for member in self.groups.get(name, [name])))

    def require_folders(self) -> None:
        """A view takes a context that is no folder for unknown. A tool that reads the files cannot."""
        for value in self.request.build_contexts.values():
            if is_folder_value(value) and not os.path.isdir(value):
                raise BuildError(f"the context {shown_path(value)} is not a folder")


def open_project(request: Request, opener: Opener = DiskSource) -> Project:
    """`opener` gives the files of a folder, which may be those of an earlier commit."""
    opts = {"target": request.target, "platform": ",".join(request.platforms)}
    opts |= {f"build-arg:{name}": value for name, value in request.build_args.items()}
    folders = {MAIN: request.context}
    for written, value in request.build_contexts.items():
        key = _context_key(written)
        if is_folder_value(value) and os.path.isdir(value):
            opts[key] = f"local:{key}"
            folders[key] = value
        else:
            opts[key] = value if value.startswith(_KNOWN_SCHEMES) else UNKNOWN_CONTEXT
    compiler = LocalFiles(folders, opener).compiler(request.paths, Options(opts))
    entry = request.paths[0] if compiler.program.has_entry else ""
    return Project(request, compiler, folders, entry)


def is_folder_value(value: str) -> bool:
    """Whether the value of a named context is a path."""
    return "://" not in value and not value.startswith(("target:", "git@"))


def _context_key(written: str) -> str:
    """The opt under which buildx sends a named context. It shortens `alpine:latest` to `alpine`."""
    name, colons, platform = written.partition("::")
    try:
        return f"context:{reference.parse(name).context_name()}{colons}{platform}"
    except BuildError as error:
        raise error.within(f"invalid context name {name}") from None
