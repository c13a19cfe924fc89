"""All that the nested compile step needs to repeat a compile: the request, where the files are, and the facts.

A job is only ever read by the image that wrote it, so its format is not a stored one. It is equal for equal builds,
so that the step is cached, unless the definition names this run's session.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from multidf.compiler.compile import Compiler
from multidf.diagnostics.errors import BuildError
from multidf.diagnostics.places import Place
from multidf.facts.knowledge import Knowledge
from multidf.facts.needs import Daemon, Need
from multidf.oci.platform import Platform
from multidf.program import imagelines
from multidf.program.model import File, Location, Program
from multidf.request.options import Options
from multidf.syntax.parser import parse

# These change from run to run, or hold tokens, and do not change the definition.
_LEFT_OUT = ("cache-", "vcs:", "attest:provenance")


class StoredFile(NamedTuple):
    # In the step's own filesystem, behind any links.
    mounted_at: str
    shown_path: str
    location: Location
    ignore_file: bytes | None
    checksum: bytes


class StoredProgram(NamedTuple):
    files: tuple[StoredFile, ...]
    has_entry: bool
    chosen_count: int
    has_images: bool


class Job(NamedTuple):
    opts: Sequence[tuple[str, str]]
    session: str
    build_platform: Platform
    program: StoredProgram
    inputs: Sequence[tuple[str, bytes]]
    caps: Sequence[str]
    context_is_archive: bool
    facts: Mapping[Need, object]
    # It numbers the results and then the SBOM scans, platform by platform.
    product: int


def pack(compiler: Compiler, mounted_at: Callable[[Location], str], product: int, *, uses_session: bool) -> bytes:
    def stored(program: Program) -> StoredProgram:
        files = (
            StoredFile(mounted_at(each.location), each.source.path, each.location, each.ignore_file, _checksum(each))
            for each in program.files
        )
        return StoredProgram(tuple(files), program.has_entry, program.chosen_count, bool(program.images))

    options, daemon = compiler.options, compiler.knowledge.daemon
    left_out = _LEFT_OUT if uses_session else (*_LEFT_OUT, "local-sessionid:")
    job = Job(
        sorted((key, value) for key, value in options.opts.items() if not key.startswith(left_out)),
        options.session if uses_session else "",
        options.build_platform,
        stored(compiler.program),
        sorted(daemon.inputs.items()),
        sorted(daemon.caps or ()),
        daemon.context_is_archive,
        {need: stored(fact) if isinstance(fact, Program) else fact for need, fact in compiler.knowledge.known.items()},
        product,
    )
    return zlib.compress(pickle.dumps(job))


def unpack(packed: bytes) -> tuple[Compiler, int]:
    """The compiler as it was, and the product that is wanted of it."""

    def refuse(needs: Sequence[Need]) -> list[tuple[Need, object]]:
        raise AssertionError(f"the first compile did not need {needs[0]}")

    job: Job = pickle.loads(zlib.decompress(packed))
    knowledge = Knowledge(Daemon(dict(job.inputs), frozenset(job.caps), job.context_is_archive), refuse)
    for need, fact in job.facts.items():
        knowledge.known[need] = _restored(fact) if isinstance(fact, StoredProgram) else fact
    options = Options(dict(job.opts), job.session, job.build_platform)
    return Compiler(_restored(job.program), options, knowledge), job.product


def _restored(stored: StoredProgram) -> Program:
    files = []
    for each in stored.files:
        with open(each.mounted_at, "rb") as mounted:
            files.append(File(parse(each.shown_path, mounted.read()), each.location, each.ignore_file))
        if _checksum(files[-1]) != each.checksum:
            raise BuildError("this file changed while the build was running", Place(files[-1].source, 1, 1))
    images = imagelines.read_all(files[0].parsed)[0] if stored.has_images else ()
    return Program(tuple(files), stored.has_entry, stored.chosen_count, images)


def _checksum(file: File) -> bytes:
    return hashlib.sha256(file.source.data).digest()[:8]
