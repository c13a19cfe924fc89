"""How to connect to a host: which certificates to trust and to show, and whether plain HTTP will do."""

import socket
import ssl
import tempfile
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import urlsplit

from multidf.base.diagnostics.errors import BuildError
from multidf.tools import web
from multidf.tools.builder import Builder, docker_config, read_json


def _engine_folders() -> list[Path]:
    """Those of a Docker Engine, of Docker Desktop, and of a rootless engine."""
    return [Path("/etc/docker"), docker_config(), Path.home() / ".config/docker"]


class Hosts:
    """A host is a name with its port, if it has one."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._of_builder = builder.registries()
        # Those that an output of the bake file calls insecure.
        self.insecure: set[str] = set()
        self.scheme = cache(self._scheme)

    def may_be_plain(self, host: str) -> bool:
        """Whether Docker would talk to it without TLS."""
        is_local = web.is_loopback(urlsplit(f"//{host}").hostname or "")
        return is_local or bool(self._of_builder.get(host, {}).get("http")) or self._is_insecure(host)

    def _is_insecure(self, host: str) -> bool:
        if host in self.insecure or host in self._engine_insecure or self._of_builder.get(host, {}).get("insecure"):
            return True
        return web.is_within(urlsplit(f"//{host}").hostname or "", self._engine_insecure)

    @cached_property
    def _engine_insecure(self) -> list[str]:
        settings = (read_json(folder / "daemon.json") for folder in _engine_folders())
        listed = (entry for each in settings for entry in each.get("insecure-registries") or ())
        return [entry.removeprefix("http://").removeprefix("https://") for entry in listed]

    def _scheme(self, host: str) -> str:
        if not self.may_be_plain(host):
            return "https"
        speaks_tls = _speaks_tls_through_proxy if web.has_proxy(f"https://{host}") else _speaks_tls
        return "https" if speaks_tls(host) else "http"

    def tls(self, host: str) -> ssl.SSLContext:
        context = _unverified() if self._is_insecure(host) else ssl.create_default_context()
        # Python 3.13 would refuse many a private CA that Docker takes.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        own = self._of_builder.get(host, {})
        folders = [*(each / "certs.d" / host for each in _engine_folders()), *map(Path, own.get("tlsconfigdir", ()))]
        authorities = [*(str(path) for folder in folders for path in folder.glob("*.crt")), *own.get("ca", ())]
        pairs = [(str(path), str(path.with_suffix(".key"))) for folder in folders for path in folder.glob("*.cert")]
        pairs += ((pair["cert"], pair["key"]) for pair in own.get("keypair", ()))
        try:
            for path in authorities:
                context.load_verify_locations(cadata=self._builder.read(path).decode("ascii", "ignore"))
            for pair in pairs:
                # The ssl module takes a key only from a file.
                with tempfile.TemporaryDirectory(prefix="multi-df-") as folder:
                    Path(folder, "pair").write_bytes(b"\n".join(map(self._builder.read, pair)))
                    context.load_cert_chain(Path(folder, "pair"))
        except (OSError, ValueError) as error:
            raise BuildError(f"a certificate that is set up for {host} cannot be used: {error}") from None
        return context


def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _speaks_tls_through_proxy(host: str) -> bool:
    with closing(web.Web(lambda _: _unverified(), lambda _: None)) as probe:
        try:
            return bool(probe.request("HEAD", f"https://{host}/v2/", {}, limit=0))
        except web.WebError:
            return False


def _speaks_tls(host: str) -> bool:
    address = urlsplit(f"//{host}")
    try:
        with (
            socket.create_connection((address.hostname, address.port or 443), web.SECONDS_OF_SILENCE / 4) as connection,
            _unverified().wrap_socket(connection, server_hostname=address.hostname),
        ):
            return True
    except ssl.SSLError as error:
        # Only a TLS server sends an alert, as one does that wants a client's certificate.
        return "ALERT" in (error.reason or "")
    except OSError:
        return False
