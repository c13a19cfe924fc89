"""Finds the checksum of what a URL holds now."""

import os
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

import urllib3

from multidf.base.diagnostics.limits import MIB
from multidf.tools.sources.access import Access
from multidf.tools.web import Reply, Web, WebError

_HEADER = "http.header."


def checksum(web: Web, url: str, attributes: Mapping[str, str], access: Access) -> str:
    """Raises if this machine cannot tell what the builder would get."""
    address = urlsplit(url)
    login, _, host = address.netloc.rpartition("@")
    headers = {name.removeprefix(_HEADER): value for name, value in attributes.items() if name.startswith(_HEADER)}
    # The daemon asks for gzip and undoes it, and some servers send it unasked.
    headers["Accept-Encoding"] = "gzip"
    basic = urllib3.make_headers(basic_auth=unquote(login) if login else None).get("authorization")
    if authorization := access.http_authorization(address.hostname or "") or basic:
        headers["Authorization"] = authorization

    def fetch() -> Reply:
        with open(os.devnull, "wb") as nowhere:
            reply = web.request("GET", address._replace(netloc=host).geturl(), headers, limit=None, into=nowhere)
        if reply.status != 200:
            raise WebError(f"it answers {reply.status}")
        return reply

    reply = fetch()
    size = reply.headers.get("Content-Length", "0")
    if "ETag" in reply.headers or "Last-Modified" in reply.headers or not size.isdecimal() or int(size) > MIB:
        return reply.sha256
    # A page that is made for each request, as to defeat a cache, is small and has neither header. No build could be
    # held to it.
    for _ in range(2):
        earlier, reply = reply, fetch()
        if reply.sha256 == earlier.sha256:
            return reply.sha256
    raise WebError("it is different each time")
