"""Opens what a command was given as its source. Every tool starts from the `Project` that comes of it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError, SourceError, shown_path
from multidf.base.diagnostics.places import Notice
from multidf.base.files.disk import DiskSource
from multidf.base.oci import platform as platforms
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.compile import Compiler
from multidf.compiler.facts.needs import Goal
from multidf.compiler.request.contexts import MAIN
from multidf.compiler.request.options import Options
from multidf.tools.bakefile import declare, listing, reader
from multidf.tools.bakefile.files import is_definition
from multidf.tools.bakefile.listing import Listing
from multidf.tools.bakefile.targets import DEFAULT_GROUP, Target, is_path
from multidf.tools.local import LocalFiles, Opener

# The value of a named context whose content cannot be known without the client.
UNKNOWN_CONTEXT = "docker-image://unknown"
_KNOWN_SCHEMES = ("docker-image://", "git://", "git@", "http://", "https://")


class Request(NamedTuple):
    """What the user asked for. Paths are as they were typed."""

    # Files and folders. One file alone is an entry file, or by its ending a bake or compose file.
    paths: Sequence[str]
    context: str = "."
    target: str = ""
    build_args: Mapping[str, str] = {}
    build_contexts: Mapping[str, str] = {}
    platforms: Sequence[str] = ()
    # Further bake or compose files, and the values of `--set`.
    files: Sequence[str] = ()
    overrides: Sequence[str] = ()
    # The images, stages or groups that follow the source.
    names: Sequence[str] = ()
    # No library is fetched.
    is_offline: bool = False


class Project(NamedTuple):
    request: Request
    compiler: Compiler
    # The folder on this machine for each local that a client would send. The build context is under `MAIN`.
    folders: Mapping[str, str]
    # The entry file as it was typed. It is empty if the images are declared elsewhere, or `-f` or `--set` changed one.
    entry: str
    # For each image, what its bake target has beyond an `# image=` line: platforms, secrets, caches and so on.
    # It has `tags`, all of them, only if the line lacks some: a tag that two targets share is on one line only.
    settings: Mapping[str, Target] = {}
    # The bake targets that cannot be declared as images, whole.
    unlinked: Mapping[str, Target] = {}
    # The images and unlinked targets of each bake group.
    groups: Mapping[str, Sequence[str]] = {}
    notices: Sequence[Notice] = ()
    # The images and unlinked targets whose secrets, ssh and outputs are unknown, since bake refused to print them.
    incomplete: Mapping[str, BuildError] = {}
    # What bake needs in its environment beyond ours: the secrets that compose takes from `.env`. Never print them.
    secret_variables: Mapping[str, str] = {}

    def platforms_of(self, image: str) -> list[Platform | None]:
        """The platforms for which an image is built. `--platform` outranks its own settings."""
        own = self.settings.get(image, {}).get("platforms")
        if self.request.platforms or not own:
            return self.compiler.options.platforms_to_build
        # Bake allows a list within one string, and `local` for the platform of this machine.
        texts = [text.strip() for listed in own for text in listed.split(",")]
        return list(
            dict.fromkeys(platforms.host() if text == "local" else platforms.parse(text).normalized() for text in texts)
        )

    def members(self, names: Sequence[str] | None) -> list[str]:
        """The names, with each group replaced by its members. No list means the default group, or every image."""
        if names is None:
            every_image = [line.name for line in self.compiler.program.images]
            return list(self.groups.get(DEFAULT_GROUP, [*every_image, *self.unlinked]))
        return list(dict.fromkeys(member for name in names for member in self._meaning(name)))

    def _meaning(self, name: str) -> Sequence[str]:
        # As bake does, take the name of the service `web.v2` for the target `web_v2`.
        spelled = name.replace(".", "_")
        if name not in self.settings and (spelled in self.settings or spelled in self.unlinked):
            return [spelled]
        return self.groups.get(name, [name])

    def view_goals(self) -> list[Goal] | None:
        """What a view shows: the target or the default group, each image on its first platform.

        None if there are neither groups nor settings. The view then chooses for itself.
        """
        if not self.groups:
            return None
        if self.request.target:
            names = self.members([self.request.target])
        elif self.entry:
            everything = self.compiler.goals_for_everything(self.platforms_of("")[0])
            return [goal._replace(platform=self.platforms_of(goal.image)[0]) for goal in everything]
        else:
            names = self.members(None)
        goals = (self.compiler.goal(name, None) for name in names if name not in self.unlinked)
        return [goal._replace(platform=self.platforms_of(goal.image)[0]) for goal in goals]

    def require_complete(self, names: Iterable[str]) -> None:
        """For a tool that is about to have these built. A tool that only reads can do without their secrets."""
        for name in names:
            if name in self.incomplete:
                raise self.incomplete[name]

    def require_folders(self) -> None:
        """A view takes a context that is no folder for unknown. A tool that reads the files cannot."""
        for value in self.request.build_contexts.values():
            if is_path(value) and not os.path.isdir(value):
                raise BuildError(f"the context {shown_path(value)} is not a folder")


def open_project(request: Request, opener: Opener = DiskSource) -> Project:
    """`opener` gives the files of a folder, which may be those of an earlier commit."""
    try:
        if all(map(is_definition, request.paths)):
            return _from_definition(request, opener)
        folders, options = _sent(request, request.context)
        compiler = LocalFiles(folders, opener, offline=request.is_offline).compiler(request.paths, options)
        entry = request.paths[0] if compiler.program.has_entry else ""
        if not request.files and not request.overrides:
            return Project(request, compiler, folders, entry)
        # The environment's epoch does not reach the images of an entry file, and -f must not change that.
        query = reader.Query(request.files, request.overrides, takes_epoch=False)
        listed = listing.on_entry(compiler, request.context, query, opener)
        return _project(request, listed, opener, entry if listed.program.images == compiler.program.images else "")
    except BuildError as error:
        if isinstance(error, SourceError):
            raise
        raise SourceError.of(error, shown_path(request.paths[0])) from None


def _from_definition(request: Request, opener: Opener) -> Project:
    query = reader.Query([*request.paths, *request.files], request.overrides, request.context)
    reading = reader.read(query._replace(asked_for=[request.target, *request.names]), opener)
    targets = {name: _with_flags(target, request) for name, target in reading.definition.targets.items()}
    targets = declare.behind_links(targets, opener)
    root = declare.common_root(targets.values())
    reasons = declare.obstacles(targets, root, opener)
    project = _project(request, listing.of_reading(reading.with_targets(targets), root, reasons), opener)
    if not any("tags" in target for target in project.unlinked.values()):
        return project
    # Only the compiler can tell which images use such a target by its tag.
    goals = [Goal(name, ("",), platform) for name in project.settings for platform in project.platforms_of(name)]
    targets, reasons = declare.with_users_by_tag(targets, reasons, project.compiler.inputs(goals))
    return _project(request, listing.of_reading(reading.with_targets(targets), root, reasons), opener)


def _with_flags(target: Target, request: Request) -> Target:
    """As with compose, a `--build-arg` outranks the file."""
    args = {**target.get("args", {}), **request.build_args}
    return {**target, "args": args} if args else target


def _project(request: Request, listed: Listing, opener: Opener, entry: str = "") -> Project:
    folders, options = _sent(request, listed.root)
    compiler = LocalFiles(folders, opener, offline=request.is_offline).compiler_for(listed.program, options)
    # The compiler applies these flags to the images. Nothing else would apply them to the other targets.
    unlinked = {name: dict(target) for name, target in listed.unlinked.items()}
    for target in unlinked.values():
        if request.platforms:
            target["platforms"] = list(request.platforms)
        if request.build_contexts:
            target["contexts"] = {**target.get("contexts", {}), **request.build_contexts}
    return Project(
        request,
        compiler,
        folders,
        entry,
        listed.settings,
        unlinked,
        listed.groups,
        listed.notices,
        listed.incomplete,
        listed.secret_variables,
    )


def _sent(request: Request, context: str) -> tuple[dict[str, str], Options]:
    """The folders and the options that a client would send."""
    opts = {"target": request.target, "platform": ",".join(request.platforms)}
    opts |= {f"build-arg:{name}": value for name, value in request.build_args.items()}
    folders = {MAIN: context}
    for written, value in request.build_contexts.items():
        key = _context_key(written)
        if is_path(value) and os.path.isdir(value):
            opts[key] = f"local:{key}"
            folders[key] = value
        else:
            opts[key] = value if value.startswith(_KNOWN_SCHEMES) else UNKNOWN_CONTEXT
    return folders, Options(opts)


def _context_key(written: str) -> str:
    """The opt under which buildx sends a named context. It shortens `alpine:latest` to `alpine`."""
    name, colons, platform = written.partition("::")
    try:
        return f"context:{reference.parse(name).context_name()}{colons}{platform}"
    except BuildError as error:
        raise error.within(f"invalid context name {name}") from None
