"""Where the Dockerfiles come from. Creating `Origins` starts their transfers and waits for none."""

import os
from collections.abc import Mapping, Sequence

from multidf.diagnostics.errors import BuildError
from multidf.gateway.bridge import Bridge
from multidf.gateway.tree import Tree, was_not_sent
from multidf.gocompat import paths
from multidf.llb import imported, sources
from multidf.llb.ops import Label, Output
from multidf.pb import ops_pb2 as pb
from multidf.request import contexts
from multidf.request.contexts import IGNORE_FILE
from multidf.request.options import Options
from multidf.request.selection import ByName, ByPattern, Selection

DOCKERFILES = "dockerfiles"


class LocalFolder:
    """A client folder, of which only what is asked for is transferred."""

    def __init__(self, bridge: Bridge, options: Options, name: str, *, is_certain: bool) -> None:
        self._bridge, self._name, self._session = bridge, name, options.session_for(name)
        self.is_certain = is_certain

    def was_not_sent(self, error: BuildError) -> bool:
        """If we only guessed that it was sent, a policy's denial is a refusal too, and so is a lasting cancellation."""
        is_refusal = "context canceled" in error.message or " by policy" in error.message
        return was_not_sent(error) or (is_refusal and not self.is_certain)

    def open(
        self,
        title: str,
        key: str = "",
        *,
        follow: Sequence[str] = (),
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> Tree:
        # The only way to learn whether the client sent a folder is to ask for it.
        # A weak progress group keeps the refusal out of the progress display.
        group = None if self.is_certain else pb.ProgressGroup(id=os.urandom(12).hex(), name=title, weak=True)
        label, shared_key = Label(f"[internal] {title}", group=group), self._name + key
        op = sources.local(
            self._name,
            self._session,
            shared_key,
            label,
            follow=follow,
            include=include,
            exclude=exclude,
            by_content=True,
        )
        return Tree(self._bridge, Output(op))

    def selected(self, selection: Selection, title: str, key: str = "") -> Tree:
        include, exclude = selection.transfer_filter()
        tree = self.open(title, key, include=include, exclude=exclude)
        tree.prefetch_listing()
        return tree


class Origins:
    def __init__(self, bridge: Bridge, options: Options, inputs: Mapping[str, bytes]) -> None:
        self._bridge, self._options, self.inputs = bridge, options, inputs
        self.selection: Selection = ByPattern([(each, None) for each in options.files]) if options.files else ByName()
        self.filename = options.opts.get("filename", "Dockerfile")
        self.context_is_archive = self._examine_download()

        self.entry_folder: LocalFolder | None = None
        self.entry = self._open_entry()
        # The named context `dockerfiles`; if it is not a client folder, it is opened once the compiler is loaded.
        self.context = contexts.named(options, DOCKERFILES, next(iter(options.platforms), None))
        self.folder: LocalFolder | None = None
        self.chosen: Tree | None = None
        if not self.context or self.context.value.startswith("local:"):
            name = self.context.value.removeprefix("local:") if self.context else DOCKERFILES
            self.folder = LocalFolder(bridge, options, name, is_certain=bool(self.context))
            self.chosen = self.folder.selected(self.selection, "load Dockerfiles")

    def entry_names(self) -> list[str]:
        """The file itself, then the lower-case spelling that stock falls back to."""
        lower_case = paths.join(paths.folder(self.filename), "dockerfile")
        return [self.filename, lower_case] if paths.base(self.filename) == "Dockerfile" else [self.filename]

    def _examine_download(self) -> bool:
        download = contexts.main_download(self._options)
        if not download:
            return False
        try:
            is_archive = contexts.is_archive(
                Tree(self._bridge, download).start_of(contexts.DOWNLOAD, 1024), self._options
            )
        except BuildError as error:
            raise error.within("failed to read downloaded context") from None
        self.filename = self.filename if is_archive else contexts.DOWNLOAD
        return is_archive

    def _open_entry(self) -> Tree | None:
        opts = self._options.opts
        remote = contexts.remote_main(self._options, self.inputs, self.context_is_archive)
        wanted = [self.filename, self.filename + IGNORE_FILE]
        if "dockerfilekey" not in opts and ((remote and remote.holds_dockerfile) or "dockerfile" in self.inputs):
            root = remote.root if remote and remote.holds_dockerfile else imported.load(self.inputs["dockerfile"])
            tree = Tree(self._bridge, root) if root else None
        else:
            is_certain = any(opt in opts for opt in ("cmdline", "filename", "dockerfilekey"))
            name = opts.get("dockerfilekey", "dockerfile")
            self.entry_folder = LocalFolder(self._bridge, self._options, name, is_certain=is_certain)
            title = f"load build definition from {self.filename}"
            tree = self.entry_folder.open(title, follow=wanted + self.entry_names()[1:])
        if tree:
            tree.prefetch(*wanted)
        return tree
