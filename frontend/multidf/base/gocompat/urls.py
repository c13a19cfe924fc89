"""URLs as net/url reads and rewrites them, and IP addresses as net does."""

import re
from typing import NamedTuple

_PARTS = r"(?s)(?:([A-Za-z][A-Za-z0-9]*)://(?:([^/?#]*)@)?([^/?#]*))?([^?#]*)(\?[^#]*)?(?:#(.*))?"
_HOST = r"(?:\[[^\]]*\]|[^\x00-\x20\\^`{|}\x7f:\[]*)(?::[0-9]*)?"
_BAD_ESCAPE = r"%(?![0-9A-Fa-f]{2})"


class Url(NamedTuple):
    scheme: str
    host: str
    path: str
    query: str
    fragment: str
    # Written back without query and fragment.
    location: str


def parse(text: str) -> Url | None:
    from urllib.parse import quote, unquote

    match = re.fullmatch(_PARTS, text)
    assert match, "every part is optional"
    scheme, user, host, path, query, fragment = (part or "" for part in match.groups())
    if (
        re.search(r"[\x00-\x1f\x7f]", text.partition("#")[0])
        or re.search(_BAD_ESCAPE, f"{user}/{path}/{fragment}")
        or re.search(r"[^\w\-.:~!$&'()*+,;=%@]", user, re.ASCII)
        or not re.fullmatch(_HOST, host)
    ):
        return None
    if re.search(r"[^\w\-.~!$&'()*+,;=:@\[\]%/]", path, re.ASCII):
        path = quote(unquote(path), safe="$&+,/:;=@", errors="replace")
    userinfo = ":".join(quote(unquote(part), safe="$&+,;=") for part in user.split(":", 1)) + "@"
    origin = f"{scheme.lower()}://{'' if match[2] is None else userinfo}{host}" if scheme else ""
    bare_question_mark = "?" if query == "?" else ""
    return Url(scheme.lower(), host, unquote(path), query[1:], unquote(fragment), origin + path + bare_question_mark)


def parse_query(query: str) -> dict[str, list[str]]:
    """Malformed pairs are dropped."""
    from urllib.parse import unquote_plus

    values: dict[str, list[str]] = {}
    for pair in query.split("&"):
        if pair and ";" not in pair and not re.search(_BAD_ESCAPE, pair):
            key, _, value = pair.partition("=")
            values.setdefault(unquote_plus(key), []).append(unquote_plus(value))
    return values


def canonical_ip(text: str) -> str | None:
    import ipaddress

    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return None if "%" in text else str(getattr(address, "ipv4_mapped", None) or address)
