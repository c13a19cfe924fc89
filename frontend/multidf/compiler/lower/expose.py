"""EXPOSE."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote, signed
from multidf.base.gocompat.urls import canonical_ip
from multidf.compiler.lint import rules
from multidf.compiler.lower.stage import StageState
from multidf.compiler.syntax.expand import expand_words
from multidf.compiler.syntax.instructions import Expose


def expose(stage: StageState, command: Expose) -> None:
    ports = []
    for word in command.words:
        for spec in expand_words(word, stage.style, stage.variables.get, stage.space.budget):
            expanded = _ports(stage, spec)
            # A short range stands for many ports, and each takes an entry in a table.
            stage.space.budget.growth.spend(200 * len(expanded))
            ports += expanded
    for port in ports:
        stage.image.ports[port] = None
    stage.record("EXPOSE", " ".join(ports))


def _ports(stage: StageState, spec: str) -> list[str]:
    """`[[ip:]host:]port[-port][/protocol]`. The host side is checked and then dropped."""
    address, host, container = ["", "", *spec.rsplit(":", 2)][-3:]
    container, _, protocol = container.partition("/")
    if not container or protocol.lower() not in ("", "tcp", "udp", "sctp"):
        cause = f"invalid proto: {protocol}" if container else "no port specified"
        raise BuildError(f"invalid port: {quote(spec)}: {cause}")
    if protocol != protocol.lower():
        stage.report(rules.EXPOSE_PROTO_CASING, spec)
    if address or host:
        stage.report(rules.EXPOSE_INVALID_FORMAT, spec)
    address = address[1:-1] if address.startswith("[") and address.endswith("]") else address
    if address and not canonical_ip(address):
        raise BuildError(f"invalid IP address: {address}")
    numbers = _range(container, "containerPort")
    if host and len(_range(host, "hostPort")) != len(numbers) > 1:
        raise BuildError(f"invalid ranges specified for container and host Ports: {container} and {host}")
    return [f"{number}/{protocol.lower() or 'tcp'}" for number in numbers]


def _range(text: str, what: str) -> range:
    first, dash, last = text.partition("-")
    low, high = signed(first), signed(last if dash else first)
    if low is None or high is None or not 0 <= low <= high <= 65535:
        raise BuildError(f"invalid {what}: {text}")
    return range(low, high + 1)
