"""`buildx dap`, driven as an editor drives it."""

import json
import subprocess
import threading

from integration.support.clients import OURS


def send(process, command, **arguments):
    body = json.dumps({"seq": 1, "type": "request", "command": command, "arguments": arguments}).encode()
    process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    process.stdin.flush()


def wait_for(process, *events):
    while header := process.stdout.readline():
        process.stdout.readline()
        message = json.loads(process.stdout.read(int(header.split()[1])))
        if message.get("event") in events:
            return message
    raise AssertionError(f"the debugger ended before {events}")


def test_a_breakpoint_binds_in_a_linked_file(client):
    files = {
        "Dockerfile": f"# syntax={OURS}\n# include=lib/*\nFROM base\n",
        "lib/Dockerfile": "FROM busybox AS base\nRUN true\n",
    }
    folder = client.tree(files)
    command = [
        "docker",
        "buildx",
        "dap",
        "build",
        "--build-arg=MULTIDF_DEBUG_FOLDER=.",
        f"--file={folder}/Dockerfile",
        folder,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=client.env | {"BUILDX_EXPERIMENTAL": "1"}, **pipes) as debugger:
        watchdog = threading.Timer(120, debugger.terminate)
        watchdog.start()
        try:
            send(debugger, "initialize", adapterID="dockerfile")
            send(debugger, "launch", dockerfile=f"{folder}/Dockerfile", contextPath=str(folder))
            wait_for(debugger, "initialized")
            send(debugger, "setBreakpoints", source={"path": f"{folder}/lib/Dockerfile"}, breakpoints=[{"line": 2}])
            send(debugger, "configurationDone")
            assert wait_for(debugger, "stopped", "terminated")["body"]["reason"] == "breakpoint"
        finally:
            watchdog.cancel()
            debugger.terminate()
