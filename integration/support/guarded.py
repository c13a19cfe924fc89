"""Real servers that want a login or have a private CA: a registry with its token service, and git."""

import base64
import json
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from integration.support.clients import unique, write
from integration.support.registries import PASSWORD, USER
from rig.processes import Service, accepts

CA = trustme.CA()
# With this password the user may only pull.
READERS_PASSWORD = "only-to-read"
_OWN = CA.issue_cert("127.0.0.1")


def _basic(user, password):
    return base64.b64encode(f"{user}:{password}".encode()).decode()


@contextmanager
def real_registry(rig, folder, *, port=0, has_tls=False, auth=None):
    """Gives its host."""

    def start():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            address = probe.getsockname()
        http = {"addr": f"127.0.0.1:{address[1]}"}
        if has_tls:
            http["tls"] = dict.fromkeys(("certificate", "key"), str(folder / "own.pem"))
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        config = {"version": 0.1, "storage": storage, "http": http, **({"auth": auth} if auth else {})}
        write(folder, {"config.yml": json.dumps(config), "own.pem": _OWN.private_key_and_cert_chain_pem.bytes()})
        program = rig.folder / "bin/docker-registry"
        service.start(program, "serve", folder / "config.yml", ready=lambda: accepts(address))
        return http["addr"]

    service = Service(folder, "registry")
    try:
        yield rig.namespace.call(start)
    finally:
        service.stop()


def _signed(claims):
    """A JSON Web Token, with the certificate by which the registry checks it."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    certificate = x509.load_pem_x509_certificate(_OWN.cert_chain_pems[0].bytes())
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
    text = b".".join(encoded(json.dumps(each).encode()) for each in ({"alg": "ES256", "x5c": chain}, claims))
    key = serialization.load_pem_private_key(_OWN.private_key_pem.bytes(), None)
    numbers = utils.decode_dss_signature(key.sign(text, ec.ECDSA(hashes.SHA256())))
    return (text + b"." + encoded(b"".join(each.to_bytes(32) for each in numbers))).decode()


class _Tokens(BaseHTTPRequestHandler):
    """Like Docker Hub's, it grants no pull of a repository that does not exist. The registry then answers 401."""

    def do_GET(self):
        passwords = {f"Basic {_basic(USER, each)}": each for each in (PASSWORD, READERS_PASSWORD)}
        password = passwords.get(self.headers["Authorization"])
        access = []
        for scope in " ".join(parse_qs(urlsplit(self.path).query).get("scope", ())).split():
            kind, name, actions = scope.split(":")
            if password == PASSWORD and "push" in actions:
                access.append({"type": kind, "name": name, "actions": ["pull", "push"]})
            elif (self.server.repositories / name / "_manifests").exists():
                access.append({"type": kind, "name": name, "actions": ["pull"]})
        now = int(time.time())
        claims = {"iss": "test", "aud": "test", "sub": USER, "nbf": now - 60, "exp": now + 600, "jti": unique()}
        self.send_response(200 if password else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"token": _signed(claims | {"access": access})} if password else {}).encode())

    def do_POST(self):
        """The daemon tries OAuth first."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(404)

    def log_message(self, *arguments):
        pass


@contextmanager
def with_tokens(rig, folder):
    """A real registry and its token service. Gives the registry's host."""
    with rig.namespace.call(lambda: ThreadingHTTPServer(("127.0.0.1", 0), _Tokens)) as tokens:
        tokens.repositories = folder / "data/docker/registry/v2/repositories"
        threading.Thread(target=tokens.serve_forever, args=(0.02,), daemon=True).start()
        token = {"realm": f"http://127.0.0.1:{tokens.server_port}/token", "service": "test", "issuer": "test"}
        token["rootcertbundle"] = str(write(folder, {"ca.pem": CA.cert_pem.bytes()}) / "ca.pem")
        try:
            with real_registry(rig, folder, auth={"token": token}) as host:
                yield host
        finally:
            tokens.shutdown()


def require_token(server, token):
    """Makes a `Server` refuse whoever lacks this GIT_AUTH_TOKEN."""

    class Guarded(server._http.RequestHandlerClass):
        def do_GET(self):
            if (self.headers["Authorization"] or "").partition(" ")[2] == _basic("x-access-token", token):
                return super().do_GET()
            return self._send(401, {"WWW-Authenticate": 'Basic realm="test"'}, b"")

        do_POST = do_HEAD = do_GET

    server._http.RequestHandlerClass = Guarded
