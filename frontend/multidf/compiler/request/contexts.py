"""The main context and the named ones: which was asked for, and the op that loads it."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import boolean
from multidf.base.llb import files, giturl, imported, sources
from multidf.base.llb.ops import Label, Output
from multidf.base.oci import platform as platforms
from multidf.base.oci import reference
from multidf.base.oci.platform import Platform
from multidf.compiler.request.options import Options

MAIN = "context"
# A downloaded context is saved under this name.
DOWNLOAD = "context"
IGNORE_FILE = ".dockerignore"
_LONGEST_TAG = 128


class Declares(Enum):
    """What an `# image=` line can name, and a client cannot."""

    IMAGE = "image"
    FOLDER = "folder"


class NamedContext(NamedTuple):
    name: str
    # The name with the platform, if it was given for one platform.
    key: str
    value: str
    declares: Declares | None = None
    # A library that is a download is an archive, and stands for the files in it.
    unpacks: bool = False
    # For a declared image, the platforms that its bake target names.
    platforms: tuple[Platform, ...] = ()
    # It is a bake file's `target:`. If that target has one platform, or none, every user gets just that build.
    is_link: bool = False


class ClientFolder(NamedTuple):
    """Files that the client sends, as one reader sees them."""

    local: str
    # Empty for the main context.
    context_key: str
    # The folder within the local that is the reader's root.
    path: str
    rules: tuple[str, ...]


def named(options: Options, name: str, platform: Platform | None) -> NamedContext | None:
    if name.lower() in ("scratch", MAIN):
        return None
    try:
        parsed = reference.parse(name)
    except BuildError as error:
        raise error.within(f"invalid context name {name}") from None
    if options.has_contexts:
        short = parsed.context_name()
        for key in (f"{short}::{(platform or platforms.host()).normalized()}", short):
            if f"context:{key}" in options.opts:
                return NamedContext(short, key, options.opts[f"context:{key}"])
    return None


def wire_name(image: str) -> str:
    """The named context by which a client hands a declared image over. It is empty if no context can have the name."""
    return f"multi-df.invalid/image:{image}".removesuffix(":latest") if len(image) <= _LONGEST_TAG else ""


def is_http(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def git_context(
    options: Options, text: str, *, keep_git_dir: bool = False, commit_times: bool = False
) -> Output | None:
    url = giturl.parse(text, bare_github=True)
    if url is None:
        return None
    mtime = url.mtime or ("commit" if commit_times else "")
    url = url._replace(keep_git_dir=url.keep_git_dir or keep_git_dir, mtime=mtime)
    return Output(sources.git(url, Label("[internal] load git source ", text), options.git_switches))


def _main_url(options: Options) -> str:
    return options.opts.get(options.opts.get("contextkey", MAIN), "")


def main_download(options: Options) -> Output | None:
    """The main context, if it is a plain HTTP URL. Its first bytes tell whether it is an archive."""
    url = _main_url(options)
    if not is_http(url) or giturl.parse(url):
        return None
    return Output(sources.http(url, DOWNLOAD, Label("[internal] load remote build context")))


class RemoteContext(NamedTuple):
    """A main context that is not the client's folder."""

    root: Output | None
    # What stages see: `root`, narrowed by `contextsubdir`.
    files: Output | None
    holds_dockerfile: bool


def remote_main(options: Options, inputs: Mapping[str, bytes], is_archive: bool) -> RemoteContext | None:
    arguments = options.build_args
    root = git_context(
        options,
        _main_url(options),
        keep_git_dir=bool(boolean(arguments.get("BUILDKIT_CONTEXT_KEEP_GIT_DIR", ""))),
        commit_times=bool(arguments.get("SOURCE_DATE_EPOCH")),
    )
    if download := main_download(options):
        root = files.copy_to_root(download, f"/{DOWNLOAD}", unpack=True) if is_archive else download
    from_url = root is not None
    if not from_url:
        if MAIN not in inputs:
            return None
        root = imported.load(inputs[MAIN])
    subdir = options.opts.get("contextsubdir")
    return RemoteContext(root, root if subdir is None else files.copy_to_root(root, paths.rooted(subdir)), from_url)


def ignore_file(options: Options, local: str, context_key: str) -> Output:
    """The op that fetches only a local's .dockerignore. `context_key` is empty for the main context."""
    owner, prefix = (f"context:{context_key}", f"[context {context_key}]") if context_key else (local, "[internal]")
    label, session = Label(f"{prefix} load {IGNORE_FILE}"), options.session_for(local)
    only_it = sources.Filter(follow=(IGNORE_FILE,))
    return Output(sources.local(local, session, f"{owner}-{IGNORE_FILE}", label, only_it, by_content=True))


def local_source(options: Options, folder: ClientFolder) -> sources.SourceOp:
    """The op that transfers it, still without a filter."""
    key = folder.context_key
    if key:
        shared_key = f"context:{key}-{options.opts.get(f'sharedkey:localdir:{key}', '')}"
        label = Label(f"[context {key}] load from client")
    else:
        shared_key, label = MAIN, Label("[internal] load build context")
    return sources.local(folder.local, options.session_for(folder.local), shared_key, label)


def is_zstd(start: bytes) -> bool:
    """It opens with a frame of data, or with one of the sixteen kinds that decoders skip."""
    is_skippable = len(start) >= 8 and start[0] >> 4 == 5 and start[1:4] == b"\x2a\x4d\x18"
    return is_skippable or start.startswith(b"\x28\xb5\x2f\xfd")


def is_archive(start: bytes) -> bool:
    """Whether a download's first 1024 bytes are bzip2, gzip, xz, zstd or tar."""
    if is_zstd(start) or start.startswith((b"BZh", b"\x1f\x8b\x08", b"\xfd7zXZ\x00")):
        return True
    block = start[:512]
    checksum = sum(block[:148]) + 8 * ord(" ") + sum(block[156:])
    return len(block) == 512 and block[148:156].strip(b" \0").lstrip(b"0") == b"%o" % checksum
