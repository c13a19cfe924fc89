"""The set of files that make one build."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice, Place
from multidf.gocompat import paths
from multidf.lint.config import CheckConfig, Linter
from multidf.request import ignore
from multidf.request.contexts import IGNORE_FILE
from multidf.syntax.instructions import Stage
from multidf.syntax.parser import Dockerfile


class File(NamedTuple):
    parsed: Dockerfile
    # The content of <file>.dockerignore, if there is one.
    ignore_file: bytes | None = None


class Program:
    def __init__(self, entry: File | None, included: Sequence[File], chosen: Sequence[File]) -> None:
        """`chosen` are the files of the `dockerfiles` source."""
        by_entry = [entry, *included] if entry else []
        self.members = [*by_entry, *_without_twins(chosen, by_entry)]
        self.files = [member.parsed for member in self.members]
        self.entry = entry.parsed if entry else None
        self.chosen_count = len(chosen)
        self._ignore_files = {member.parsed: member.ignore_file for member in self.members}
        self._rules: dict[bytes, tuple[str, ...]] = {}

    def default_target(self) -> tuple[Dockerfile, Stage] | None:
        file = self.entry or self.files[0]
        return (file, file.stages[-1]) if file.stages and self.chosen_count <= 1 else None

    def own_rules(self, file: Dockerfile) -> tuple[str, ...] | None:
        data = self._ignore_files[file]
        if data is not None and data not in self._rules:
            self._rules[data] = ignore.read(file.source.path + IGNORE_FILE, data)
        return None if data is None else self._rules[data]

    def notices(self) -> list[Notice]:
        notices = [notice for file in self.files for notice in file.notices]
        stray = "`# include=` has no effect here: only the entry file can include others"
        return notices + [Notice(stray, at) for file in self.files if file is not self.entry for _, at in file.includes]

    def linter(self, override: CheckConfig | None) -> Linter:
        configs = ((file.source, file.check if override is None else override) for file in self.files)
        return Linter({source: config for source, config in configs if isinstance(config, CheckConfig)})

    def report_findings(self, linter: Linter, override: CheckConfig | None) -> None:
        for file in self.files:
            if override is None and isinstance(file.check, BuildError):
                raise file.check
            for finding in file.findings:
                linter.report(finding)

    def check_parsed(self) -> None:
        for file in self.files:
            if file.error:
                raise file.error
        if not any(file.stages for file in self.files):
            first = self.files[0]
            if any(file.args for file in self.files) or len(self.files) > 1:
                cause = "dockerfile contains no stages to build"
            else:
                cause = "file with no instructions" if first.source.data else "the Dockerfile cannot be empty"
            raise BuildError(cause, Place(first.source, 1, 1))


def _without_twins(chosen: Sequence[File], others: Sequence[File]) -> Iterable[File]:
    """One folder may be sent both for the entry file and as `dockerfiles`; a file then arrives twice."""

    def identity(file: File) -> tuple[str, bytes, bytes | None]:
        return paths.base(file.parsed.source.path), file.parsed.source.data, file.ignore_file

    known, taken = set(map(identity, others)), {file.parsed.source.path for file in others}
    for file in chosen:
        if not known or identity(file) not in known:
            if file.parsed.source.path in taken:
                file.parsed.source.path = f"dockerfiles/{file.parsed.source.path}"
            yield file
