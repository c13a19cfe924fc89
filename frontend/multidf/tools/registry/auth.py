"""Answers a registry's challenge with Docker's credentials: as they are, or exchanged for a token."""

import json
import threading
from collections.abc import Sequence
from urllib.parse import urlencode, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.limits import MIB
from multidf.tools.registry.credentials import Credentials, stored_for
from multidf.tools.registry.hosts import Hosts
from multidf.tools.web import Web, WebError, joined


class TokenRefused(WebError):
    """The token service answered 401 or 403."""

    status = 401


class Login:
    """For one registry. Nothing is read or sent before the registry has asked for it."""

    def __init__(self, domain: str, hosts: Hosts, web: Web) -> None:
        self._domain = domain
        self._hosts = hosts
        self._web = web
        self._lock = threading.Lock()
        self._stored: Credentials | BuildError | None = None
        self._scheme = ""
        self._challenge: dict[str, str] = {}
        self._tokens: dict[tuple[str, ...], str] = {}
        # All that a message must not show, should a server repeat it.
        self.secrets: set[str] = set()

    def header(self, scopes: tuple[str, ...]) -> str:
        """The Authorization header for a request. It is empty if there is none to give."""
        if self._scheme == "bearer":
            if scopes not in self._tokens:
                self._tokens[scopes] = self._exchange(scopes)
            return self._tokens[scopes]
        return self._credentials().basic if self._scheme == "basic" else ""

    def answer(self, challenge: str, scopes: tuple[str, ...]) -> str:
        """The header with which to repeat a request that got a 401. A token that has run out is replaced."""
        scheme, _, parameters = challenge.strip().partition(" ")
        fields = parse_keqv_list([each for each in parse_http_list(parameters) if each.partition("=")[2]])
        self._challenge = {name.lower(): value for name, value in fields.items()}
        self._scheme = scheme.lower()
        if self._scheme == "bearer":
            asked = next((value for name, value in fields.items() if name.lower() == "scope"), "")
            self._tokens[scopes] = self._exchange(list(dict.fromkeys([*scopes, *asked.split()])))
        return self.header(scopes)

    def _exchange(self, scopes: Sequence[str]) -> str:
        realm, credentials = joined("", self._challenge.get("realm", "")), self._credentials()
        if not realm:
            raise WebError("it asks for a token, and names no token service")
        address = urlsplit(realm)
        if address.scheme == "http" and not self._hosts.may_be_plain(address.netloc):
            raise WebError(f"its token service {address.netloc} does not use HTTPS, so it gets no credentials")
        fields = [("service", self._challenge.get("service", ""))]
        if credentials.identity_token:
            fields += [("scope", " ".join(scopes)), ("client_id", "multi-df"), ("grant_type", "refresh_token")]
            form = urlencode([*fields, ("refresh_token", credentials.identity_token)]).encode()
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            reply = self._web.request("POST", realm, headers, form, limit=MIB)
        else:
            url = realm + ("&" if address.query else "?") + urlencode([*fields, *(("scope", each) for each in scopes)])
            headers = {"Authorization": credentials.basic} if credentials.basic else {}
            reply = self._web.request("GET", url, headers, limit=MIB)
        if reply.status != 200:
            kind = TokenRefused if reply.status in (401, 403) else WebError
            raise kind(f"its token service answers {reply.status}")
        try:
            document = json.loads(reply.body)
            token = document.get("token") or document["access_token"]
            is_valid = token and token.isascii() and token.isprintable()
        except (ValueError, KeyError, AttributeError, RecursionError):
            is_valid = False
        if not is_valid:
            raise WebError("its token service gave no token")
        self.secrets.add(token)
        return f"Bearer {token}"

    def _credentials(self) -> Credentials:
        # A credential helper is a process, and may open a dialog, so it must run only once, even if it fails.
        with self._lock:
            if self._stored is None:
                try:
                    self._stored = stored_for(self._domain)
                    self.secrets |= self._stored.secrets
                except BuildError as error:
                    self._stored = error
        if isinstance(self._stored, BuildError):
            raise WebError(self._stored.message)
        return self._stored
