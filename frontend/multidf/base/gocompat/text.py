"""Go's notions of white space, quoting, booleans, integers and one-line CSV."""

import re

from multidf.base.diagnostics.errors import BuildError

# Python also counts U+001C to U+001F.
SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

_ESCAPES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))
_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)


def _quote_character(character: str) -> str:
    code = ord(character)
    if character in _ESCAPES:
        return "\\" + _ESCAPES[character]
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def quote(text: str) -> str:
    """The %q verb."""
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(map(_quote_character, text)) + '"'


def boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text)


def signed(text: str, bits: int = 64) -> int | None:
    magnitude = unsigned(text[1:] if text[:1] in ("+", "-") else text, bits)
    if magnitude is None:
        return None
    value = -magnitude if text[0] == "-" else magnitude
    return value if -(1 << bits - 1) <= value < 1 << bits - 1 else None


def unsigned(text: str, bits: int = 64, base: int = 10) -> int | None:
    digits = text.lstrip("0")
    if not text or len(digits) > 22 or digits.strip("0123456789"[:base]):
        return None
    value = int(digits or "0", base)
    return value if value < 1 << bits else None


def integer(text: str, bits: int = 64) -> int:
    value = signed(text, bits)
    if value is None:
        cause = "value out of range" if re.fullmatch(r"[+-]?[0-9]+", text) else "invalid syntax"
        raise BuildError(f"strconv.ParseInt: parsing {quote(text)}: {cause}")
    return value


def csv_fields(line: str) -> list[str]:
    if not line:
        raise BuildError("EOF")
    if '"' not in line:
        return line.split(",")
    fields, position = [], 0
    field = re.compile(r'"((?:[^"]|"")*+)"(?=,|\Z)|([^",]*+)(?=,|\Z)')
    while position <= len(line):
        match = field.match(line, position)
        if not match:
            raise _bad_quote(line, position)
        fields.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        position = match.end() + 1
    return fields


def _bad_quote(line: str, start: int) -> BuildError:
    """The error for the field at `start`. Go counts the column in bytes."""
    if quoted := re.compile(r'"(?:[^"]|"")*+').match(line, start):
        is_closed = quoted.end() < len(line)
        cause = 'extraneous or missing " in quoted-field'
        position = quoted.end() if is_closed else line.rindex('"') + 1
    else:
        cause, position = 'bare " in non-quoted-field', line.index('"', start)
    column = len(line[:position].encode(errors="surrogateescape")) + 1
    return BuildError(f"parse error on line 1, column {column}: {cause}")


def table(rows: list[list[str]], gap: int) -> str:
    """Columns as text/tabwriter lays them out: every cell but the last of a row is padded."""
    widths = [max(map(len, column)) + gap for column in zip(*rows, strict=True)]
    return "".join("".join(map(str.ljust, row[:-1], widths)) + row[-1] + "\n" for row in rows)
