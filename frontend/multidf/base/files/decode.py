"""Bytes as editors save them to text. The one place that knows about encodings."""

import codecs

from multidf.base.diagnostics.errors import BuildError


def to_utf8(data: bytes) -> bytes:
    """UTF-16 becomes UTF-8, and lone carriage returns become line ends. Other files are left as they are."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            data = data.decode("utf-16").encode()
        except UnicodeDecodeError as error:
            raise BuildError(f"the file starts as UTF-16 but is damaged or binary: {error.reason}") from None
    return data.replace(b"\r", b"\n") if b"\n" not in data else data


def to_text(utf8: bytes) -> str:
    """Stray bytes survive as lone surrogates, so that a heredoc can hand them on unchanged."""
    return utf8.decode(errors="surrogateescape").removeprefix("\ufeff")


def to_name(data: bytes) -> str:
    """Unlike a text, a file's name keeps a byte-order mark."""
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def has_stray_bytes(text: str) -> bool:
    if text.isascii():
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False
