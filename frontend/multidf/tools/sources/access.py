"""Turns a bake target's secrets and ssh keys into what git and HTTP need, as the daemon does when it fetches."""

import base64
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Access(NamedTuple):
    # Both are in the form that bake prints.
    secrets: Sequence[Mapping[str, Any]] = ()
    ssh: Sequence[Mapping[str, Any]] = ()
    # What compose adds to the environment for them.
    variables: Mapping[str, str] = {}

    def git_environment(self, remote: str) -> dict[str, str]:
        """Variables, since every user of the machine can read a command line."""
        address = urlsplit(remote)
        if address.scheme not in ("http", "https"):
            return self._ssh_environment()
        for ending in (f".{address.netloc.rpartition('@')[2]}", ""):
            token = self._secret(f"GIT_AUTH_TOKEN{ending}")
            login = token and "basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
            if header := self._secret(f"GIT_AUTH_HEADER{ending}") or login:
                count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
                # On GitHub the daemon offers it for the whole host, so that private submodules work.
                scope = "https://github.com/" if address.netloc == "github.com" else remote
                return {
                    "GIT_CONFIG_COUNT": str(count + 1),
                    f"GIT_CONFIG_KEY_{count}": f"http.{scope}.extraheader",
                    f"GIT_CONFIG_VALUE_{count}": f"Authorization: {header}",
                }
        return {}

    def _ssh_environment(self) -> dict[str, str]:
        paths = [path for key in self.ssh if key.get("id") == "default" for path in key.get("paths", ())]
        if paths and Path(paths[0]).is_socket():
            return {"SSH_AUTH_SOCK": os.path.abspath(paths[0])}
        keys = "".join(f" -i {shlex.quote(os.path.abspath(path))}" for path in paths)
        return {"GIT_SSH_COMMAND": os.environ.get("GIT_SSH_COMMAND", "ssh") + keys} if keys else {}

    def http_authorization(self, hostname: str) -> str:
        token = self._secret(f"HTTP_AUTH_TOKEN_{hostname}")
        return self._secret(f"HTTP_AUTH_HEADER_{hostname}") or (token and f"Bearer {token}")

    def _secret(self, name: str) -> str:
        """Empty if the target has no such secret, or this machine does not have its value."""
        given = next((each for each in self.secrets if each.get("id") == name), None)
        if given is None:
            return ""
        environment = {**os.environ, **self.variables}
        if given.get("env") or (not given.get("src") and name in environment):
            return environment.get(given.get("env") or name, "").strip()
        path = Path(given.get("src") or name)
        return path.read_text(errors="replace").strip() if path.is_file() else ""
