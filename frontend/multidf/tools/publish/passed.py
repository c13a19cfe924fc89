"""The arguments after `--`, which go to bake. One that would change what is built is refused."""

from collections.abc import Iterator, Sequence

from multidf.base.diagnostics.errors import BuildError

_TAKE_A_VALUE = (
    "--allow",
    "--builder",
    "--jobs",
    "-j",
    "--metadata-file",
    "--policy",
    "--progress",
    "--provenance",
    "--sbom",
    "--set",
)
_BEFORE = "give it to multi-df, before the `--`"
_REBUILD = "use --rebuild NAME, before the `--`"
_NO_BUILD = "it would build nothing. Use --dry-run, `multi-df bake` or `multi-df check`"
_FLAGS = {
    "--no-cache": _REBUILD,
    "--file": _BEFORE,
    "-f": _BEFORE,
    "--var": "set the variable in the environment",
    **dict.fromkeys(("--call", "--check", "--list", "--print"), _NO_BUILD),
}
# What `--set` may change, since it leaves the image as it is.
_HARMLESS_KEYS = (
    "annotations",
    "attest",
    "cache-from",
    "cache-to",
    "entitlements",
    "policy",
    "pull",
    "secret",
    "secrets",
    "ssh",
)
_KEYS = {
    "args": "use --build-arg, before the `--`",
    "contexts": "use --build-context, before the `--`",
    "labels": "use --label, before the `--`",
    "platform": "use --platform, before the `--`",
    "platforms": "use --platform, before the `--`",
    "no-cache": _REBUILD,
    "no-cache-filter": _REBUILD,
}


class Refused(BuildError):
    """The command line is wrong."""


def check(words: Sequence[str]) -> None:
    for flag, value in _flags(words):
        if not flag.startswith("-"):
            raise Refused(f"{flag} cannot go to bake: name images before the `--`")
        if flag in _FLAGS:
            raise Refused(f"{flag} cannot go to bake, as it would change what is built: {_FLAGS[flag]}")
        if flag == "--set":
            setting = value.partition("=")[0].removesuffix("+")
            key = [*setting.split("."), ""][1]
            if key not in _HARMLESS_KEYS:
                where = _KEYS.get(key, _BEFORE)
                raise Refused(f"--set {setting} cannot go to bake, as it would change what is built: {where}")


def builder(words: Sequence[str]) -> str:
    return next((value for flag, value in _flags(words) if flag == "--builder"), "")


def _flags(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        if word.startswith("-f"):
            word = "-f="
        flag, equals, value = word.partition("=")
        yield flag, next(remaining, "") if flag in _TAKE_A_VALUE and not equals else value
