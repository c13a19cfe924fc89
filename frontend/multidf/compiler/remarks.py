"""Decides which findings and errors count. It knows nothing of how they are shown."""

from collections.abc import Iterable, Iterator, Set

from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Notice, Place, Source
from multidf.link.linker import Scoped
from multidf.link.units import Unit
from multidf.lint import config
from multidf.lint.config import CheckConfig, Remark
from multidf.lint.rules import Finding
from multidf.program.model import File, Program
from multidf.request.options import Options


class Remarks:
    """All that a compile has to say, in order. What one goal has said, a later one does not say again."""

    def __init__(self) -> None:
        self.all: list[Remark] = []
        self._seen: set[object] = set()

    def add(self, remarks: Iterable[Remark]) -> None:
        findings: set[object] = set()
        for remark in remarks:
            key = (remark.message, remark.places) if isinstance(remark, BuildError) else remark
            if key not in self._seen:
                self.all.append(remark)
                # Within one goal stock may make the same finding twice.
                (findings if isinstance(remark, Finding) else self._seen).add(key)
        self._seen |= findings

    def enforce(self, strict_files: Set[Source]) -> None:
        fatal = [each for each in self.findings() if each.place.outermost.source in strict_files and not each.is_new]
        if fatal:
            self.all.append(config.violation(fatal))

    def errors(self) -> list[BuildError]:
        return [remark for remark in self.all if isinstance(remark, BuildError)]

    def findings(self) -> list[Finding]:
        return [remark for remark in self.all if isinstance(remark, Finding)]

    def notices(self) -> list[Notice]:
        return [remark for remark in self.all if isinstance(remark, Notice)]

    def up_to_first_error(self) -> "Remarks":
        """What a frontend that stops at its first error would have said."""
        kept = Remarks()
        for remark in self.all:
            kept.all.append(remark)
            if isinstance(remark, BuildError):
                break
        return kept

    def raise_first_error(self) -> None:
        for error in self.errors():
            raise error


def of_files(program: Program, options: Options) -> Iterator[Remark]:
    """What loading and parsing found. A syntax error counts in any file, reached or not."""
    for file in program.files:
        if options.check is None and isinstance(file.parsed.check, BuildError):
            yield file.parsed.check
        for remark in file.parsed.remarks:
            if not isinstance(remark, Finding) or config.counts(remark, _config(file, options)):
                yield remark
    yield from program.notices
    if not program.images and not any(file.parsed.stages or file.parsed.error for file in program.files):
        yield BuildError(_why_empty(program), Place(program.files[0].source, 1, 1))


def _why_empty(program: Program) -> str:
    if len(program.files) > 1 or program.files[0].parsed.args:
        return "dockerfile contains no stages to build"
    return "file with no instructions" if program.files[0].source.data else "the Dockerfile cannot be empty"


def of_reached(remarks: Iterable[Scoped], reached: Set[Source]) -> Iterator[Remark]:
    """One file does not break another: its errors count only if one of its stages is reached."""
    for remark, file in remarks:
        if file is None or file in reached or not isinstance(remark, BuildError):
            yield remark


def that_count(remarks: list[Remark], unit: Unit) -> tuple[Remark, ...]:
    if not any(isinstance(remark, Finding) for remark in remarks):
        return tuple(remarks)
    configs = {file.source: _config(file, unit.options) for file in unit.program.files}

    def counts(remark: Remark) -> bool:
        return not isinstance(remark, Finding) or config.counts(remark, configs[remark.place.outermost.source])

    return tuple(filter(counts, remarks))


def strict_among(reached: Set[Source], unit: Unit) -> frozenset[Source]:
    files = (file for file in unit.program.files if file.source in reached)
    return frozenset(file.source for file in files if _config(file, unit.options).error)


def without_findings(remarks: Iterable[Remark]) -> Iterator[Remark]:
    return (remark for remark in remarks if not isinstance(remark, Finding))


def has_error(remarks: Iterable[Remark]) -> bool:
    return any(isinstance(remark, BuildError) for remark in remarks)


def _config(file: File, options: Options) -> CheckConfig:
    if options.check is not None:
        return options.check
    return file.parsed.check if isinstance(file.parsed.check, CheckConfig) else config.DEFAULT
