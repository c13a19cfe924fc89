"""The inner half of the nested route: writes a definition to a file, from mounted Dockerfiles and recorded facts.

A job is only ever read by the image that wrote it, so its format is not a stored one.
"""

import gc
import hashlib
import os
import pickle
import sys
import zlib
from typing import NamedTuple

from multidf.diagnostics.errors import BuildError
from multidf.driver import steps
from multidf.gocompat import paths
from multidf.link.facts import Facts
from multidf.link.program import File, Program
from multidf.llb.definition import marshal
from multidf.llb.ops import BuildOp, Output
from multidf.lower.compiler import for_each_platform
from multidf.oci.platform import Platform
from multidf.request.options import Options
from multidf.syntax.parser import parse

# These change from run to run, or hold tokens, and do not change the definition.
_LEFT_OUT = ("cache-", "vcs:", "attest:provenance")


class _Location(NamedTuple):
    mount: str
    path: str
    shown_path: str
    ignore_file: bytes | None


def _fingerprint(program: Program) -> str:
    digest = hashlib.sha256()
    for file in program.files:
        digest.update(file.source.data)
    return digest.hexdigest()


def pack(
    program: Program, locations: list[tuple[str, str]], options: Options, facts: Facts, product: int, uses_session: bool
) -> bytes:
    """Equal for equal builds, so that the step is cached, unless the definition names this run's session."""
    left_out = _LEFT_OUT if uses_session else (*_LEFT_OUT, "local-sessionid:")
    opts = sorted((key, value) for key, value in options.opts.items() if not key.startswith(left_out))
    stored = [
        (mount, path, member.parsed.source.path, member.ignore_file)
        for (mount, path), member in zip(locations, program.members, strict=True)
    ]
    request = (opts, options.session if uses_session else "", options.build_platform)
    shape = (program.entry is not None, program.chosen_count, _fingerprint(program))
    known = (facts.context_is_archive, facts.images, facts.ignore_rules, facts.times)
    return zlib.compress(
        pickle.dumps((request, stored, shape, sorted(facts.inputs.items()), sorted(facts.caps or ()), known, product))
    )


def _read_within(root: str, path: str) -> bytes:
    """Links resolve within the mount, as they did when the daemon read the file."""
    resolved, remaining = "/", path.split("/")[::-1]
    while remaining:
        candidate = paths.join(resolved, remaining.pop())
        if os.path.islink(root + candidate):
            link = os.readlink(root + candidate)
            remaining += link.split("/")[::-1]
            candidate = "/" if link.startswith("/") else resolved
        resolved = candidate
    with open(root + resolved, "rb") as file:
        return file.read()


def _compile(job: bytes) -> Output | None:
    request, stored, shape, inputs, caps, known, product = pickle.loads(zlib.decompress(job))
    opts, session, build_platform = request
    has_entry, chosen_count, fingerprint = shape
    files = [
        File(parse(each.shown_path, _read_within(each.mount, each.path)), each.ignore_file)
        for each in map(_Location._make, stored)
    ]
    program = Program(files[0], files[1:], []) if has_entry else Program(None, [], files)
    program.chosen_count = chosen_count
    if _fingerprint(program) != fingerprint:
        raise BuildError("the Dockerfiles changed while the build was running")
    facts = Facts(dict(inputs), frozenset(caps))
    facts.context_is_archive, facts.images, facts.ignore_rules, facts.times = known
    compilers = for_each_platform(program, Options(dict(opts), session, Platform(*build_platform)), facts)
    is_scan, number = divmod(int(product), len(compilers))
    build = compilers[number].build
    return build.sbom if is_scan else build.root


def main() -> None:
    gc.disable()
    try:
        with open(steps.JOB, "rb") as job:
            root = _compile(job.read())
        # The parsed files are no longer needed, and the definition takes as much again.
        gc.collect()
        definition = marshal(root, lean=True)
        del root
        with open(f"{steps.OUT}/{BuildOp.DEFINITION_FILE}", "wb") as file:
            file.write(definition.SerializeToString())
    except Exception as error:
        from multidf.replies.failure import describe

        print(describe(error), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
