"""The files beside a Dockerfile that have a say in its build."""

from collections.abc import Iterable

from multidf.compiler.request.contexts import IGNORE_FILE

# buildx reads the build's policy from the file of this ending beside a Dockerfile.
POLICY_FILE = ".rego"


def spellings(path: str) -> list[str]:
    """The file itself, then the lower-case spelling that stock falls back to."""
    folder, slash, name = path.rpartition("/")
    return [path, folder + slash + name.lower()] if name == "Dockerfile" else [path]


def neighbours(path: str) -> tuple[str, str, str]:
    """The file's companion, its folder's ignore file, and its policy."""
    return path + IGNORE_FILE, path[: path.rfind("/") + 1] + IGNORE_FILE, path + POLICY_FILE


def of_all(files: Iterable[str]) -> set[str]:
    """The files with their neighbours and their folders."""
    return {path for file in files for path in (file, *neighbours(file), file.rpartition("/")[0]) if path}
