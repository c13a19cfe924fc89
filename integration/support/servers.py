"""Real HTTP and git servers on the rig's loopback."""

import io
import os
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from integration.support.clients import unique, write

COMMIT_TIME = 1_600_000_000
MODIFIED = "Sun, 13 Sep 2020 12:26:41 GMT"


def archive(files, mode="w:gz", mtime=1_500_000_000):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(text), mtime
            tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.requests.append(path)
        if ".git/" in path:
            return self._git(path, query)
        body, headers = self.server.downloads.get(path, (None, {}))
        body = body(self.headers) if callable(body) else body
        return self._send(404 if body is None else 200, headers, body or b"")

    do_POST = do_HEAD = do_GET

    def _git(self, path, query):
        variables = {"GIT_PROJECT_ROOT": str(self.server.folder), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path}
        variables |= {"REQUEST_METHOD": self.command, "QUERY_STRING": query}
        variables |= {
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        request = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = subprocess.run(["git", "http-backend"], input=request, env=os.environ | variables, capture_output=True)
        head, _, body = reply.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self._send(int(headers.pop("Status", "200")[:3]), headers, body)

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server:
    def __init__(self, rig, folder):
        self._http = rig.namespace.call(lambda: ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        self._http.downloads, self._http.folder = {}, folder
        self.requests = self._http.requests = []
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def download(self, content, name="file", **headers):
        path = f"/{unique()}/{name}"
        self._http.downloads[path] = content, {key.replace("_", "-"): value for key, value in headers.items()}
        return self.url + path

    def replace(self, url, content):
        path = url.removeprefix(self.url)
        self._http.downloads[path] = content, self._http.downloads[path][1]

    def commit(self, url, files):
        folder = write(self._http.folder / url.rpartition("/")[2], files)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for words in (["add", "."], [*identity, "commit", "-q", "-m", "more"]):
            subprocess.run(["git", *words], cwd=folder, check=True)

    def repository(self, files):
        name = f"{unique()}.git"
        folder = write(self._http.folder / name, files)
        who = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in
               (("NAME", "test"), ("EMAIL", "test@example.invalid"), ("DATE", f"{COMMIT_TIME} +0230"))}  # fmt: skip
        for command in ("init -q -b main", "add .", "-c commit.gpgsign=false commit -q -m test", "tag v1"):
            subprocess.run(["git", *command.split()], cwd=folder, env=os.environ | who, check=True)
        return f"{self.url}/{name}"
