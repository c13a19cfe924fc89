"""buildctl as a user who is not root, and so cannot read everything."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from integration.support.clients import OURS, Outcome

NOBODY = 65534


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _relay(listener, daemon):
    with suppress(OSError):
        while True:
            near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
            far.connect(str(daemon))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=_copy, args=ends, daemon=True).start()


@contextmanager
def nobody(rig):
    """Gives a folder, and a function that builds it. The rig's own socket and programs are for root alone."""
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as listener:
        home = Path(name)
        shutil.copy(rig.folder / "bin/buildctl", home)
        listener.bind(str(home / "socket"))
        listener.listen()
        for path in (home, home / "socket"):
            os.chown(path, NOBODY, NOBODY)
        threading.Thread(target=_relay, args=(listener, rig.socket), daemon=True).start()

        def build(local, **opts):
            shutil.rmtree(home / "out", ignore_errors=True)
            command = [home / "buildctl", f"--addr=unix://{home}/socket", "build", "--frontend=gateway.v0"]
            command += ["--local=context=tree", f"--local={local}=tree", "--output=type=local,dest=out"]
            command += [f"--opt={key}={value}" for key, value in {"source": OURS, **opts}.items()]
            settings = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": {"HOME": name}, "cwd": home}
            return Outcome(
                subprocess.run(command, capture_output=True, text=True, timeout=300, **settings), home / "out"
            )

        yield home / "tree", build
