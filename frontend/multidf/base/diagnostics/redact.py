"""Keeps credentials in URLs out of everything that is shown."""

import re

# A lone user name may be a token, except under ssh, where it is nearly always `git`.
# The `@` of an image's digest ends no credentials.
# Only ASCII white space ends a URL: read as Latin-1, the bytes 0x85 and 0xA0 of a UTF-8 letter would count too.
_USERINFO = re.compile(r"""(?<!ssh)://([^\s/?#"`]+)@(?!sha\d+:)|(?<=ssh)://([^\s/?#"`:]*+:[^\s/?#"`]*)@""", re.ASCII)


def _mask(match: re.Match[str]) -> str:
    return "://xxxxx:xxxxx@" if ":" in (match[1] or match[2]) else "://xxxxx@"


def redact(text: str) -> str:
    return _USERINFO.sub(_mask, text) if "@" in text and "://" in text else text


def redact_bytes(data: bytes) -> bytes:
    return redact(data.decode("latin-1")).encode("latin-1") if b"@" in data and b"://" in data else data
