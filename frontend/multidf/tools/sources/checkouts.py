"""Finds the commits of git sources, and keeps the files of libraries in the user's cache, a folder for each commit."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from multidf.base.diagnostics.errors import BuildError, shown_path
from multidf.base.llb.giturl import GitUrl
from multidf.compiler.program.libraries import is_commit
from multidf.tools import git
from multidf.tools.cache import cache_folder
from multidf.tools.sources.access import Access


class Checkouts:
    """Each ref is looked up once in a run. With `offline`, a library must be in the cache already."""

    def __init__(self, *, offline: bool = False) -> None:
        self._offline = offline
        self._commits: dict[tuple[str, str, str], str] = {}
        # The commit of each library whose files were read.
        self.opened: dict[GitUrl, str] = {}

    def commit_of(self, url: GitUrl, access: Access) -> str:
        key = url.remote, url.ref, url.checksum
        if key not in self._commits:
            self._commits[key] = git.commit_named(url, access.git_environment(url.remote))
        return self._commits[key]

    def folder_of(self, url: GitUrl, access: Access) -> str:
        """The folder with the URL's files. A pinned URL is looked up only once, and offline the last answer counts."""
        repository = cache_folder() / "git" / _digest(url.repository, str(url.submodules))
        last_answer = repository / f"ref-{_digest(url.ref, url.checksum)}"
        commit = url.ref if is_commit(url.ref) and url.ref.startswith(url.checksum) else ""
        if not commit and (self._offline or url.checksum) and last_answer.is_file():
            commit = last_answer.read_text()
        if not (commit and (repository / commit).is_dir()):
            if self._offline:
                advice = "Run once without --offline, or give a folder with --build-context"
                raise BuildError(f"it is not in the cache. {advice}")
            commit = self.commit_of(url, access)
            _store(url, commit, repository / commit, last_answer, access.git_environment(url.remote))
        checkout = (repository / commit).resolve()
        folder = (checkout / url.subdir.lstrip("/")).resolve()
        if not folder.is_dir() or not folder.is_relative_to(checkout):
            raise BuildError(f"the repository has no folder {shown_path(url.subdir)}")
        self.opened[url] = commit
        return str(folder)


def _store(url: GitUrl, commit: str, checkout: Path, answer: Path, variables: Mapping[str, str]) -> None:
    """Both appear by a rename, so a command that runs at the same time never sees half of either."""
    checkout.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=checkout.parent) as scratch:
        if not checkout.is_dir():
            files = Path(scratch, "files")
            git.check_out(url, commit, str(files), os.path.join(scratch, "git"), variables)
            # The file that points to the repository, which goes away with any password in its settings.
            (files / ".git").unlink()
            try:
                files.rename(checkout)
            except OSError:
                if not checkout.is_dir():
                    raise
        Path(scratch, "answer").write_text(commit)
        os.replace(Path(scratch, "answer"), answer)


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
