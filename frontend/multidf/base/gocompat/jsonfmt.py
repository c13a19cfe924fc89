"""JSON as encoding/json writes it. Dicts keep their order, as structs do; sort a Go map before passing it."""

import binascii
import json

from multidf.base.diagnostics.errors import printable

_ESCAPED = "<>&\u2028\u2029"


def _base64(value: bytes) -> str:
    return binascii.b2a_base64(value, newline=False).decode()


def dumps(value: object, *, indent: bool = False) -> str:
    separators = (",", ": " if indent else ":")
    text = json.dumps(value, ensure_ascii=False, separators=separators, indent=2 if indent else None, default=_base64)
    for character in _ESCAPED:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return printable(text)


def omit_empty(fields: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
