"""Reads and parses the set of files: the entry file, its includes, and the `dockerfiles` source."""

from multidf import limits
from multidf.diagnostics.errors import BuildError
from multidf.driver.choose import Chosen, Stored, choose
from multidf.driver.fetch import Fetcher
from multidf.driver.origins import Origins
from multidf.gateway.bridge import Bridge
from multidf.gateway.tree import Tree, is_absent
from multidf.gocompat import paths
from multidf.link.bases import Bases
from multidf.link.program import File, Program
from multidf.llb import files
from multidf.request import contexts
from multidf.request.contexts import IGNORE_FILE
from multidf.request.options import Options
from multidf.request.selection import ByPattern
from multidf.syntax.parser import Dockerfile, parse

_NO_FILES = "no Dockerfile was found in `dockerfiles`: name files Dockerfile, *.Dockerfile or Dockerfile.*"


class Loader:
    def __init__(self, bridge: Bridge, options: Options, origins: Origins, fetcher: Fetcher) -> None:
        self._bridge, self._options, self._origins, self._fetcher = bridge, options, origins, fetcher
        self._bytes = limits.Allowance("the total size of the Dockerfiles", limits.TOTAL_BYTES)
        self._count = limits.Allowance("the number of Dockerfiles", limits.FILE_COUNT)
        # Where each file can be read again, by a nested build.
        self.stored: dict[Dockerfile, Stored] = {}

    def load(self) -> Program:
        chosen = self._choose_from_source()
        entry = self._read_entry(is_optional=chosen is not None)
        if chosen is None and self._options.files:
            raise BuildError(
                "files were chosen with `dockerfiles` or MULTIDF_FILES, but no `dockerfiles` source was sent"
            )
        if chosen == [] and not (entry and (entry.parsed.stages or entry.parsed.includes or entry.parsed.error)):
            raise BuildError(_NO_FILES + ", or choose them with the build-arg MULTIDF_FILES")
        if entry and chosen is None and not entry.parsed.includes:
            self._check_is_for_us(entry.parsed)
        included = self._read(self._choose_included(entry.parsed)) if entry else []
        return Program(entry, included, self._read(chosen or [], renamed=True))

    def _check_is_for_us(self, entry: Dockerfile) -> None:
        """We never forward a build. So a lone file for some other frontend is refused, not built as a Dockerfile."""
        opts = self._options.opts
        if entry.syntax and "cmdline" not in opts:
            name, place = entry.syntax
            if name != opts.get("source") and not any(ours in name for ours in ("dockerfile", "multi-df", "multidf")):
                message = f"this file is for the frontend {name}, and multi-df does not forward builds"
                raise BuildError(f"{message}: use --frontend dockerfile.v0, or remove the line", place)

    def _read_entry(self, *, is_optional: bool) -> File | None:
        origins, first_error, is_unsent = self._origins, None, False
        for name in origins.entry_names() if origins.entry else ():
            assert origins.entry
            try:
                data = origins.entry.read(name)
            except BuildError as error:
                is_unsent = bool(origins.entry_folder and origins.entry_folder.was_not_sent(error))
                if not is_absent(error) and not is_unsent:
                    raise error.within("failed to read dockerfile") from None
                first_error = first_error or error
                if is_unsent:
                    break
                continue
            self._bytes.spend(len(data))
            parsed = parse(origins.filename, data, origins.entry.definition)
            self.stored[parsed] = Stored(origins.entry, name, len(data))
            return File(parsed, origins.entry.read_if_present(origins.filename + IGNORE_FILE))
        if is_optional and origins.filename == "Dockerfile":
            return None
        if first_error and is_unsent:
            advice = " (send the Dockerfiles with --local dockerfiles=DIR, or one with --local dockerfile=DIR)"
            raise first_error.within("failed to read dockerfile", advice)
        empty = BuildError("invalid nil input definition to definition op: the input that should hold it is empty")
        raise (first_error or empty).within("failed to read dockerfile")

    def _choose_included(self, entry: Dockerfile) -> list[Chosen]:
        origins, own_path = self._origins, paths.rooted(self.stored[entry].path)[1:]
        if not entry.includes or not origins.entry:
            return []
        selection, folder = ByPattern(entry.includes, own_path.rpartition("/")[0]), origins.entry_folder
        if folder:
            folder.is_certain = True
        tree = folder.selected(selection, "load included Dockerfiles", "-includes") if folder else origins.entry
        return [each for each in choose(tree, folder, selection) if each.file.path != own_path]

    def _choose_from_source(self) -> list[Chosen] | None:
        """None if the client sent no `dockerfiles` source."""
        origins = self._origins
        if origins.chosen and origins.folder:
            try:
                return choose(origins.chosen, origins.folder, origins.selection)
            except BuildError as error:
                if origins.folder.was_not_sent(error) and not origins.folder.is_certain:
                    return None
                raise
        context, platform = origins.context, next(iter(self._options.platforms), None)
        assert context
        bases = Bases(self._options, self._fetcher.facts, platform)
        root = self._fetcher.settle(lambda: bases.load(context, platform or self._options.build_platform)).root
        if not root:
            return []
        tree = Tree(self._bridge, root)
        if contexts.is_http(context.value) and not contexts.git_context(self._options, context.value):
            if not contexts.is_archive(tree.start_of(contexts.DOWNLOAD, 1024), self._options):
                return [Chosen(Stored(tree, contexts.DOWNLOAD, tree.size(contexts.DOWNLOAD)), None)]
            tree = Tree(self._bridge, files.copy_to_root(root, f"/{contexts.DOWNLOAD}", unpack=True))
        return choose(tree, None, origins.selection)

    def _read(self, chosen: list[Chosen], *, renamed: bool = False) -> list[File]:
        self._count.spend(len(chosen))
        self._bytes.spend(sum(stored.size for each in chosen for stored in each if stored))
        sizes: dict[Tree, dict[str, int]] = {}
        for stored in filter(None, (stored for each in chosen for stored in each)):
            sizes.setdefault(stored.tree, {})[stored.path] = stored.size
        parsed: dict[str, Dockerfile] = {}
        ignore_files: dict[str, bytes] = {}
        for tree, wanted in sizes.items():
            # Each file is parsed as it arrives, while the later ones are on their way.
            for path, data in tree.read_all(wanted):
                if path.endswith(IGNORE_FILE):
                    ignore_files[path] = data
                else:
                    parsed[path] = parse(self._options.shown_path(path) if renamed else path, data)
        self.stored |= {parsed[each.file.path]: each.file for each in chosen}
        return [File(parsed[each.file.path], ignore_files.get(each.file.path + IGNORE_FILE)) for each in chosen]
