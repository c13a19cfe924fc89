"""Reads `# image=` lines. The words keep their quotes and variables: values come when the line is linked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Notice, Place
from multidf.base.diagnostics.suggest import hint
from multidf.base.gocompat.text import quote
from multidf.compiler.syntax import template
from multidf.compiler.syntax.parser import Dockerfile
from multidf.compiler.syntax.scanner import is_continued
from multidf.compiler.syntax.words import quoted_words

STYLE = template.Style("\\")
NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_SHORT_FLAGS = {"-f": "--file", "-t": "--tag", "-o": "--output", "-q": "--quiet", "-m": "--memory"}
_SINGLE_FLAGS = ("--file", "--target")
_REPEATED_FLAGS = ("--tag", "--build-arg", "--label", "--build-context")
_CLIENT_FLAGS = (
    "add-host allow annotation attest builder cache-from cache-to call cgroup-parent check iidfile load memory "
    "metadata-file network no-cache no-cache-filter output platform progress provenance pull push quiet rm sbom "
    "secret shm-size ssh ulimit"
)


class ImageLine(NamedTuple):
    name: str
    place: Place
    context: str
    file: str | None
    target: str | None
    tags: tuple[str, ...]
    build_args: tuple[str, ...]
    labels: tuple[str, ...]
    build_contexts: tuple[str, ...]


class _ClientFlag(BuildError):
    """A flag such as --push. Other bad lines may be old comments, but this one cannot be, so it is always an error."""


def read_all(entry: Dockerfile) -> tuple[tuple[ImageLine, ...], tuple[Notice, ...]]:
    lines: dict[str, ImageLine] = {}
    errors = []
    for text, place in entry.image_lines:
        try:
            line = read(text, place)
        except _ClientFlag:
            raise
        except BuildError as error:
            errors.append(error)
            continue
        first = lines.setdefault(line.name.lower(), line)
        if first is not line:
            raise BuildError(f"the image name {quote(line.name)} is already used at {first.place}", place, first.place)
    may_be_old_comments = not lines and (entry.stages or entry.includes or entry.pastes)
    if errors and not may_be_old_comments:
        raise errors[0]
    notices = (Notice(f"{error.summary}. The line is taken for a comment", error.places[0]) for error in errors)
    return tuple(lines.values()), tuple(notices)


def read(text: str, place: Place) -> ImageLine:
    try:
        return _read(_words(text), place)
    except BuildError as error:
        raise error.within("invalid `# image=` line").at(place) from None


def _words(text: str) -> list[str]:
    if is_continued(text):
        raise BuildError("it ends in `\\`, but the next line is no comment that continues it")
    continued_lines = text.rpartition("\n")[0]
    if any(word.startswith("#") for word in quoted_words(continued_lines, STYLE.escape)):
        raise BuildError("a `#` would hide the lines that continue it: put the remark on the last one")
    words = []
    for word in quoted_words(text, STYLE.escape):
        if word.startswith("#"):
            break  # As in a shell, the rest is a comment.
        if word[0] in "\u2013\u2014\u2018\u201c":
            raise BuildError(f"{quote(word)} starts with a typographic dash or quote: type a plain one")
        template.read(word, STYLE)
        words.append(word.replace("\n", ""))
    return words


def _read(words: Sequence[str], place: Place) -> ImageLine:
    if not words or not re.fullmatch(NAME, words[0]):
        raise BuildError("it must start with a name of letters, digits, `_`, `.` and `-`")
    values: dict[str, list[str]] = {flag: [] for flag in (*_SINGLE_FLAGS, *_REPEATED_FLAGS)}
    contexts: list[str] = []
    remaining = list(reversed(words[1:]))
    while remaining:
        word = remaining.pop()
        if word == "--":
            contexts += reversed(remaining)
            break
        if not word.startswith("-") or word == "-":
            contexts.append(word)
            continue
        flag, value = _split_flag(word)
        if flag not in values:
            raise _unknown(flag)
        if value is None and not remaining:
            raise BuildError(f"{flag} needs a value")
        values[flag].append(remaining.pop() if value is None else value)
    if len(contexts) != 1:
        found = f"it has {len(contexts)}: {' '.join(contexts[:5])}" if contexts else "it has none"
        raise BuildError(f"it needs exactly one context folder, as `docker build` does, and {found}")
    file, target = (values[flag][-1] if values[flag] else None for flag in _SINGLE_FLAGS)
    tags, build_args, labels, build_contexts = (tuple(values[flag]) for flag in _REPEATED_FLAGS)
    return ImageLine(words[0], place, contexts[0], file, target, tags, build_args, labels, build_contexts)


def _split_flag(word: str) -> tuple[str, str | None]:
    """The flag's long name, and its value if that is in the same word: `--tag=x`, `-t=x` or `-tx`."""
    if word.startswith("--"):
        flag, equals, value = word.partition("=")
        return flag, value if equals else None
    return _SHORT_FLAGS.get(word[:2], word), word[2:].removeprefix("=") if word[2:] else None


def _unknown(flag: str) -> BuildError:
    if flag.removeprefix("--") in _CLIENT_FLAGS.split():
        return _ClientFlag(
            f"{flag} belongs to the client: pass it to `docker buildx build`, or set it in the bake file"
        )
    return BuildError(f"unknown flag {flag}{hint(flag, (*_SINGLE_FLAGS, *_REPEATED_FLAGS))}")
