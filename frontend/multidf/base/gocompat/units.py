"""Durations, byte sizes and instants."""

import re
import time
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote

SECOND = 10**9
_NANOSECONDS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": SECOND}
_NANOSECONDS |= {"m": 60 * SECOND, "h": 3600 * SECOND}


def parse_duration(text: str) -> int:
    """Nanoseconds in a text such as `1m30s`."""
    invalid = BuildError(f"time: invalid duration {quote(text)}")
    rest = text[1:] if text[:1] in ("+", "-") else text
    if rest == "0":
        return 0
    if not rest:
        raise invalid
    total = 0
    for whole, fraction, unit in re.findall(r"(?s)(?=.)([0-9]*)(?:\.([0-9]*))?([^0-9.]*)", rest):
        if not (whole or fraction) or len(whole.lstrip("0")) > 19:
            raise invalid
        if not unit:
            raise BuildError(f"time: missing unit in duration {quote(text)}")
        if unit not in _NANOSECONDS:
            raise BuildError(f"time: unknown unit {quote(unit)} in duration {quote(text)}")
        fraction = fraction[:18]
        total += int(whole.lstrip("0") or 0) * _NANOSECONDS[unit]
        total += int(int(fraction or 0) * (_NANOSECONDS[unit] / 10 ** len(fraction)))
    if total >= 1 << 63:
        raise invalid
    return -total if text[0] == "-" else total


def format_duration(nanoseconds: int) -> str:
    """For zero and from one millisecond up, which is all that HEALTHCHECK accepts."""

    def decimal(value: int, places: int) -> str:
        whole, fraction = divmod(value, 10**places)
        return f"{whole}.{fraction:0{places}}".rstrip("0").rstrip(".")

    if 0 < nanoseconds < SECOND:
        return decimal(nanoseconds, 6) + "ms"
    minutes, rest = divmod(nanoseconds, 60 * SECOND)
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return hours + (f"{minutes % 60}m" if minutes else "") + decimal(rest, 9) + "s"


def parse_size(text: str) -> int | None:
    """Bytes in a text such as `64m` or `1.5GiB`, in powers of 1024."""
    match = re.fullmatch(r"(?ai)(\+?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?) ?(?:b|([kmgtp])(?:i?b)?)?", text)
    if not match:
        return None
    size = float(match[1]) * (1 << 10 * " kmgtp".index((match[2] or " ").lower()))
    return int(size) if size < 1 << 63 else None


class Instant(NamedTuple):
    seconds: int
    # Seconds east of UTC. A git commit's zone shows in image history.
    offset: int = 0

    def rfc3339(self) -> str:
        local = self.seconds + self.offset
        if not -62_167_219_200 <= local < 253_402_300_800:
            raise BuildError(f"invalid SOURCE_DATE_EPOCH: {self.seconds}: year outside of range [0,9999]")
        hours, minutes = divmod(abs(self.offset) // 60, 60)
        zone = f"{'-' if self.offset < 0 else '+'}{hours:02}:{minutes:02}" if self.offset else "Z"
        return "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*time.gmtime(local)) + zone


def normalize_timestamp(text: str) -> str:
    """An RFC 3339 time as Go writes it back after reading it."""
    match = re.fullmatch(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)", text)
    if not match:
        raise BuildError(f"cannot parse time {quote(text)}")
    fraction = (match[2] or "")[:9].rstrip("0")
    return match[1] + (f".{fraction}" if fraction else "") + ("Z" if match[3][1:] == "00:00" else match[3])
