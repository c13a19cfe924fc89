"""Reads `# library=NAME URL` lines. A library is a tree of files from elsewhere, which `NAME:` paths start from."""

import re
from collections.abc import Mapping

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice
from multidf.base.gocompat.text import quote
from multidf.base.llb import giturl
from multidf.compiler.request import contexts
from multidf.compiler.syntax.parser import Dockerfile
from multidf.compiler.syntax.scanner import Setting

# The URL of each library, by its name.
Libraries = Mapping[str, Setting]

# A library is a named context too, so its name is one that a context can have.
NAME = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_RESERVED = ("context", "dockerfiles", "scratch")
_IMAGES = ("docker-image://", "oci-layout://")


def read_all(entry: Dockerfile) -> tuple[Libraries, list[Notice]]:
    declared: dict[str, Setting] = {}
    notices = []
    for text, place in entry.library_lines:
        try:
            name, url = read(text)
        except BuildError as error:
            notices.append(Notice(f"invalid `# library=` line: {error.summary}. It is taken for a comment", place))
            continue
        first = declared.setdefault(name, Setting(url, place))
        if first.value != url:
            raise BuildError(f"the library {name} is already declared at {first.place}", place, first.place)
        if advice := _how_to_pin(url):
            notices.append(Notice(f"the library {name} is not pinned, so it can change at any time: {advice}", place))
    return declared, notices


def read(text: str) -> tuple[str, str]:
    """The name and the URL. No message repeats the URL, in which a mistyped password would not be recognised."""
    words = re.split(r"\s#", text, maxsplit=1)[0].split()
    if len(words) != 2:
        raise BuildError("it takes a name and a URL")
    name, url = words
    if not re.fullmatch(NAME, name):
        raise BuildError("it must start with a name of lower-case letters and digits, joined by `_`, `.` or `-`")
    if name in _RESERVED:
        raise BuildError(f"the name {quote(name)} is reserved")
    if "${" in url:
        raise BuildError(f"its URL cannot have a variable; `--build-context {name}=` gives another source")
    is_git = giturl.parse(url) and not url.startswith("ssh://")
    if not (is_git or contexts.is_http(url) or url.startswith(_IMAGES)):
        raise BuildError("its URL must start with https://, http://, git://, git@, docker-image:// or oci-layout://")
    return name, url


def is_commit(text: str) -> bool:
    """Whether it is a commit's name in full."""
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text))


def _how_to_pin(url: str) -> str:
    """Empty if the URL already names content that cannot change."""
    if git := giturl.parse(url):
        return "" if git.checksum or is_commit(git.ref) else "add `checksum=COMMIT` to the query of its URL"
    if url.startswith(_IMAGES):
        return "" if "@" in url else "add the image's digest"
    return "a download has no checksum, so prefer a git commit or an image's digest"
