"""The files that a step reads, as the lines that go into a fingerprint. docs/fingerprints.md specifies them."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cache

from multidf.base.files.context import ContextView, Wanted
from multidf.base.files.disk import DiskSource
from multidf.base.files.tree import Kind
from multidf.compiler.request.contexts import ClientFolder


class Listings:
    """`folders` has the folder on this machine for each local."""

    def __init__(self, folders: Mapping[str, str]) -> None:
        self._disks = {local: DiskSource(folder) for local, folder in folders.items()}
        # Many steps read the same paths, and a file may lie under several of them.
        self.digest = cache(self._digest)
        self._contents = {local: cache(disk.sha256) for local, disk in self._disks.items()}

    def lines(self, folder: ClientFolder, wanted: Wanted) -> Iterator[str]:
        content_of = self._contents[folder.local]
        for name, entry in ContextView(self._disks[folder.local], folder.path, folder.rules).read(wanted):
            if entry.kind is Kind.FILE:
                yield f"file {json.dumps(name)} {entry.mode:04o} {content_of(entry.path)}"
            elif entry.kind is Kind.LINK:
                yield f"link {json.dumps(name)} {json.dumps(entry.link)}"
            else:
                yield f"{entry.kind.value} {json.dumps(name)} {entry.mode:04o}"

    def _digest(self, folder: ClientFolder, wanted: Wanted) -> str:
        digest = hashlib.sha256()
        for line in self.lines(folder, wanted):
            digest.update(f"{line}\n".encode())
        return digest.hexdigest()
