"""When something around the frontend fails, the build ends, nothing is left running, and the next build works."""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from integration.support.clients import OURS, unique
from rig.processes import command_lines_below

GOOD = {"Dockerfile": "FROM busybox AS a\nRUN echo fine > /f\nFROM scratch\nCOPY --from=a /f /\n"}
# Generous: it tells a hang from a slow machine, and measures nothing.
PATIENCE = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def processes(rig, text):
    return [pid for pid, command in command_lines_below(rig.daemon.pid).items() if text in command]


def is_gone(pid):
    try:
        with open(f"/proc/{pid}/cmdline") as command:
            return not command.read()
    except OSError:
        return True


@contextmanager
def silent_server(rig):
    """Takes connections and never answers, which holds a build in the phase that asks it."""
    with rig.namespace.call(lambda: socket.create_server(("127.0.0.1", 0))) as listener:
        listener.settimeout(PATIENCE)
        yield listener, f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("fault", ["cancel", "kill the client", "stop the daemon"])
@pytest.mark.parametrize("phase", ["read", "resolve", "run"])
def test_interrupted(own_client, phase, fault):
    client, rig = own_client, own_client.rig
    with silent_server(rig) as (listener, address):
        base = f"{address}/slow" if phase == "resolve" else "busybox"
        opts = {"context:dockerfiles": f"http://{address}/files.tar"} if phase == "read" else {}
        command = client.command(
            OURS, opts, dockerfiles={"Dockerfile": f"FROM {base}\nRUN sleep 4321 # {unique()}\n"}, context={}
        )
        with subprocess.Popen(command, env=client.env, stderr=subprocess.PIPE, text=True) as build:
            held = listener.accept()[0] if phase != "run" else None
            running = wait_until(lambda: processes(rig, "sleep 4321" if phase == "run" else "multidf.gateway"))
            if fault == "stop the daemon":
                # Asked politely, buildkitd would wait for the build. Killed, it leaves the user's RUN behind.
                frontends = processes(rig, "multidf.gateway")
                rig.daemon.stop(at_once=True)
                for pid in set(running) - set(frontends):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            else:
                build.send_signal(signal.SIGINT if fault == "cancel" else signal.SIGKILL)
            log = build.communicate(timeout=PATIENCE)[1]
            wait_until(lambda: all(map(is_gone, running)))
            if held:
                held.close()
    assert build.returncode != 0
    assert fault == "kill the client" or "error: " in log
    assert "Traceback" not in log and "bug in" not in log
    rig.up()
    assert client.build(GOOD).read("f") == "fine\n"


def test_the_registry_stops(own_client):
    """The frontend itself comes from an OCI layout here, so that it is our lookup which fails."""
    client, folder = own_client, own_client.tree({"Dockerfile": "\nFROM 127.0.0.1:5000/library/alpine\n"})
    layout = client.buildctl(output="oci", dockerfiles={"Dockerfile": f"FROM {OURS}\n"}).succeeded()
    extra = ["--oci-layout", f"store={layout.out}"]
    opts = {"context:frontend": f"oci-layout://store@{layout.digest}"}
    client.rig.registry.stop()
    client.buildctl("frontend", opts, extra=extra, dockerfiles=folder, context={}).failed(
        "Dockerfile:2: ", "connection refused"
    )
    assert not processes(client.rig, "multidf.gateway")
    client.rig.up()
    client.buildctl("frontend", opts, extra=extra, dockerfiles=folder, context={}).succeeded()


def test_the_shared_session_is_dropped(own_client):
    """Another build, held while it reads, lends its session, as bake's extra one does."""
    client, files = own_client, {"Dockerfile": "FROM scratch\nARG FILE\nCOPY $FILE /\n"}
    with silent_server(client.rig) as (listener, address):
        held = client.command(OURS, {"context:dockerfiles": f"http://{address}/files.tar"}, context={"lent": ""})
        with subprocess.Popen(held, env=client.env, stderr=subprocess.DEVNULL) as lender, listener.accept()[0]:
            (frontend,) = processes(client.rig, "multidf.gateway")
            session = re.search(r"BUILDKIT_SESSION_ID=(\w+)", Path(f"/proc/{frontend}/environ").read_text())[1]
            settings = {
                "opts": {"local-sessionid:context": session},
                "context": {"own": ""},
            }
            assert client.build(files, args={"FILE": "lent"}, **settings).files() == ["lent"]
            lender.kill()
            wait_until(lambda: is_gone(frontend))
    assert client.build(files, args={"FILE": "own"}, **settings).files() == ["own"]
