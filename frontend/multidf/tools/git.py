"""Runs git. No other module starts it."""

import os
import subprocess
from collections.abc import Iterable, Mapping

from multidf.base.diagnostics.errors import BuildError, printable
from multidf.base.diagnostics.redact import redact
from multidf.base.llb.giturl import GitUrl
from multidf.compiler.program.libraries import is_commit

_NEVER_ASK = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
# Within a git hook these point to the user's repository, which a fetch must not touch.
_OWN_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
# The user's own settings must not change the bytes that are checked out, or run anything.
_AS_THE_DAEMON = (
    "core.autocrlf=false",
    "core.eol=lf",
    f"core.attributesFile={os.devnull}",
    f"core.hooksPath={os.devnull}",
    "core.symlinks=true",
)
_DAEMONS_UMASK = 0o022


def run(folder: str, *words: str, stdin: bytes = b"", index: str = "") -> bytes:
    """`index` is a file to use in place of the repository's own index."""
    return _run(["-C", folder, *words], stdin, {**os.environ, "GIT_INDEX_FILE": index} if index else os.environ)


def _run(words: list[str], stdin: bytes, environment: Mapping[str, str], umask: int = -1) -> bytes:
    try:
        done = subprocess.run(["git", *words], input=stdin, env=environment, capture_output=True, umask=umask)
    except FileNotFoundError:
        raise BuildError("this needs git, which is not on the PATH") from None
    if done.returncode:
        raise BuildError(f"git: {redact(printable(os.fsdecode(done.stderr).strip()))}")
    return done.stdout


def _run_unattended(variables: Mapping[str, str], *words: str) -> bytes:
    """For a call to a server. The user's stored credentials apply, but neither git nor ssh can ask for any."""
    environment = {name: value for name, value in os.environ.items() if name not in _OWN_REPOSITORY}
    return _run(list(words), b"", {**environment, **_NEVER_ASK, **variables}, _DAEMONS_UMASK)


def top_of(folders: Iterable[str]) -> str:
    """The real path of the working tree that holds the first of the folders that is in one."""
    failures = []
    for folder in folders:
        try:
            return os.path.realpath(os.fsdecode(run(folder, "rev-parse", "--show-toplevel")).removesuffix("\n"))
        except BuildError as error:
            failures.append(error)
    raise failures[0]


def commit_named(url: GitUrl, variables: Mapping[str, str] = {}) -> str:
    """The commit that the URL's ref names now, as the daemon would choose it. `variables` give git credentials."""
    if is_commit(url.ref):
        names: tuple[str, ...] = (url.ref,)
    elif url.fetch_by_commit and is_commit(url.checksum):
        names = (url.checksum,)
    else:
        names = _objects_named(url.remote, url.ref, variables)
    if not any(name.startswith(url.checksum) for name in names):
        raise BuildError(f"{redact(url.remote)}: expected checksum to match {url.checksum}, got {names[-1]}")
    return names[-1]


def check_out(url: GitUrl, commit: str, folder: str, git_folder: str, variables: Mapping[str, str]) -> None:
    """Writes the commit's files to a new folder, with its submodules unless the URL turns them off."""
    settings = [word for setting in (*_AS_THE_DAEMON, *_without_filters()) for word in ("-c", setting)]

    def run_inside(*words: str) -> None:
        _run_unattended(variables, "-C", folder, *settings, *words)

    hashing = "sha1" if len(commit) == 40 else "sha256"
    creation = ("init", "-q", "--template=", f"--object-format={hashing}", "--separate-git-dir", git_folder, folder)
    _run_unattended({}, *creation)
    run_inside("remote", "add", "--", "origin", url.remote)
    try:
        run_inside("fetch", "-q", "--depth=1", "origin", commit)
    except BuildError:
        # A server of plain files has no shallow fetch, and an old one gives a commit only by a ref.
        run_inside("fetch", "-q", "--tags", "origin")
    run_inside("checkout", "-q", "--detach", commit)
    if url.submodules is not False and os.path.exists(os.path.join(folder, ".gitmodules")):
        run_inside("submodule", "-q", "update", "--init", "--recursive")


def _without_filters() -> list[str]:
    """Settings that turn off each filter of the user's, such as that of git-lfs. The daemon has none."""
    names = os.fsdecode(_run_unattended({}, "config", "--list", "--name-only")).splitlines()
    filters = sorted({name.rpartition(".")[0] for name in names if name.startswith("filter.")})
    return [f"{each}.{setting}" for each in filters for setting in ("smudge=", "process=", "required=false")]


def _objects_named(remote: str, ref: str, variables: Mapping[str, str]) -> tuple[str, ...]:
    """The commit comes last. An annotated tag is an object of its own, and a checksum may name either."""
    wanted = ref or "HEAD"
    try:
        listing = _run_unattended(variables, "ls-remote", "--", remote, wanted, wanted + "^{}")
    except BuildError as error:
        raise error.within(f"failed to fetch remote {redact(remote)}") from None
    rows = (line.partition("\t") for line in os.fsdecode(listing).splitlines())
    objects = {name: value for value, _, name in rows}
    # A branch outranks a tag of the same name.
    prefixes = ("refs/", "refs/heads/", "refs/tags/")
    for name in [prefix + ref.removeprefix(prefix) for prefix in prefixes] if ref else ["HEAD"]:
        if name in objects:
            return objects[name], objects.get(name + "^{}", objects[name])
    raise BuildError(f"the repository {redact(remote)} does not contain ref {wanted}")
