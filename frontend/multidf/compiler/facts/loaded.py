"""Answers the needs that are about the files of declared images. The loader does the work, whatever its sources."""

from collections.abc import Iterator, Sequence

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import LimitError
from multidf.compiler.facts.needs import FolderNeed, Need, ProgramNeed
from multidf.compiler.program.load import Loader


def answers(loader: Loader, needs: Sequence[Need]) -> Iterator[tuple[Need, object]]:
    ours = [need for need in needs if isinstance(need, ProgramNeed | FolderNeed)]
    if not ours:
        return
    files = [need.file for need in ours if isinstance(need, ProgramNeed)]
    folders = [need.path for need in ours if isinstance(need, FolderNeed)]
    try:
        found = list(loader.images(files, folders))
    except BuildError as error:
        if len(ours) == 1 or isinstance(error, LimitError):
            yield from ((need, error) for need in ours)
            return
        # One image whose files cannot be read must not fail the others that were asked for with it.
        middle = len(ours) // 2
        yield from answers(loader, ours[:middle])
        yield from answers(loader, ours[middle:])
        return
    for key, answer in found:
        yield FolderNeed(key) if isinstance(key, str) else ProgramNeed(key), answer
