"""Hands the loader the sources that a request names, and says what is wrong when there is nothing to load."""

from multidf.diagnostics import limits
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice
from multidf.driver.origins import Origins
from multidf.driver.sources import LocalSource, TreeSource
from multidf.facts.knowledge import Knowledge
from multidf.files.tree import DOCKERFILES, ENTRY
from multidf.gateway.bridge import Bridge
from multidf.gateway.tree import Tree, was_not_sent
from multidf.llb import files
from multidf.plan.bases import Bases
from multidf.program import selection
from multidf.program.load import NO_FILES, Loader
from multidf.program.model import File, Program
from multidf.request import contexts, stock
from multidf.request.options import Options
from multidf.syntax.parser import Dockerfile

_Chosen = tuple[list[File], list[Notice]]


class Loading:
    """`sources` are the loader's. The source of the `dockerfiles` is added to them once it is known."""

    def __init__(self, bridge: Bridge, options: Options, origins: Origins, sources: dict[str, TreeSource]) -> None:
        self._bridge = bridge
        self._options = options
        self._origins = origins
        self._sources = sources

    def program(self, loader: Loader, knowledge: Knowledge) -> Program:
        chosen = self._choose(loader, knowledge)
        entry = self._entry(loader, is_optional=chosen is not None)
        if chosen is None and self._options.files:
            raise BuildError(
                "files were chosen with `dockerfiles` or MULTIDF_FILES, but no `dockerfiles` source was sent"
            )
        if chosen and not chosen[0] and not (entry and _says_something(entry.parsed)):
            raise BuildError(NO_FILES.format("`dockerfiles`") + ", or choose them with the build-arg MULTIDF_FILES")
        if entry and chosen is None and not entry.parsed.includes and not entry.parsed.image_lines:
            self._check_is_for_us(entry.parsed)
        files, notices = chosen or ([], [])
        if entry and len(entry.source.data) > limits.MESSAGE_BYTES and not self._options.is_stock_1_26:
            # The daemon refuses it too, before a `# syntax=` line can lead here.
            notices.append(Notice(f"{entry.source.path} is over 16 MiB, which stock {stock.CURRENT} refuses"))
        return loader.program(entry, files, notices)

    def _check_is_for_us(self, entry: Dockerfile) -> None:
        """We never forward a build. So a lone file for some other frontend is refused, not built as a Dockerfile."""
        opts = self._options.opts
        if entry.syntax and "cmdline" not in opts:
            name, place = entry.syntax
            if name != opts.get("source") and not any(ours in name for ours in ("dockerfile", "multi-df", "multidf")):
                message = f"this file is for the frontend {name}, and multi-df does not forward builds"
                raise BuildError(f"{message}: use --frontend dockerfile.v0, or remove the line", place)

    def _entry(self, loader: Loader, *, is_optional: bool) -> File | None:
        origins, source = self._origins, self._origins.entry
        problem = BuildError(f"open {origins.filename}: no such file or directory")
        advice = ""
        if not source.trees:
            problem = BuildError(
                "invalid nil input definition to definition op: the input that should hold it is empty"
            )
        try:
            found = loader.find(ENTRY, origins.entry_names)
        except BuildError as error:
            if not was_not_sent(error) and not (isinstance(source, LocalSource) and source.was_not_sent(error)):
                raise error.within("failed to read dockerfile") from None
            found, problem = None, error
            advice = " (send the Dockerfiles with --local dockerfiles=DIR, or one with --local dockerfile=DIR)"
        if found:
            return next(loader.read(ENTRY, [found]))
        if is_optional and origins.filename == "Dockerfile":
            return None
        raise problem.within("failed to read dockerfile", advice)

    def _choose(self, loader: Loader, knowledge: Knowledge) -> _Chosen | None:
        """None if the client sent no `dockerfiles` source."""
        origins = self._origins
        written = [selection.Pattern(text) for text in self._options.files]
        if not origins.dockerfiles:
            return self._choose_from_context(loader, knowledge, written)
        self._sources[DOCKERFILES] = origins.dockerfiles
        try:
            return loader.choose(DOCKERFILES, origins.selection, written)
        except BuildError as error:
            if origins.dockerfiles.was_not_sent(error):
                return None
            raise

    def _choose_from_context(self, loader: Loader, knowledge: Knowledge, written: list[selection.Pattern]) -> _Chosen:
        options, context = self._options, self._origins.named
        assert context
        platform = next(iter(options.platforms), None)
        root = knowledge.settle(
            lambda facts: Bases(options, facts, platform).load(context, platform or options.build_platform)
        ).root
        if not root:
            return [], []
        tree, wanted = Tree(self._bridge, root), self._origins.selection
        if contexts.is_http(context.value) and not contexts.git_context(options, context.value):
            if contexts.is_archive(tree.start_of(contexts.DOWNLOAD, 1024), options):
                tree = Tree(self._bridge, files.copy_to_root(root, f"/{contexts.DOWNLOAD}", unpack=True))
            else:
                wanted, written = selection.ByPattern([contexts.DOWNLOAD]), []
        self._sources[DOCKERFILES] = TreeSource(tree, options.shown_path)
        return loader.choose(DOCKERFILES, wanted, written)


def _says_something(entry: Dockerfile) -> bool:
    return bool(entry.stages or entry.includes or entry.image_lines or entry.error)
