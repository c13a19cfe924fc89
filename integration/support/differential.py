"""The same input to stock and to us, without building it."""

import json
import re

from integration.support.gateway import BUILT_IN, Gateway, as_input
from tests.support.compare import as_converted, assert_same, readable
from tests.support.cut import cut

# With this the context's op is the same to the byte for both, and an empty ignore file spares them a client.
FIXED = {"local-sessionid:context": "a-fixed-session"}
IGNORE = "*.md\n/secret\n"


def one_file(text):
    return {"dockerfile": as_input({"Dockerfile": text, "Dockerfile.dockerignore": IGNORE})}


def many_files(files):
    return {"files": as_input(files | {f"{name}.dockerignore": IGNORE for name in files})}


def is_allowed(stock, ours):
    """The rules by which we accept other files than stock does (docs/differences.md)."""
    if not ours.error and "can't be resolved when used with --link" in stock.error:
        return True
    refuses_ignored_flag = not stock.error and "unknown flag" in ours.error
    means_the_image = re.search("circular dependency|needs to be defined before", stock.error) and not ours.error
    return bool(refuses_ignored_flag or means_the_image)


def compare_builds(stock, ours, what, **how):
    assert bool(stock.error) == bool(ours.error), f"{what}\nstock: {stock.error}\nours: {ours.error}"
    assert "bug in the multi-df" not in ours.error, f"{what}\n{ours.error}"
    assert stock.definitions.keys() == ours.definitions.keys(), what
    for platform, definition in stock.definitions.items():
        left, right = as_converted(definition), as_converted(ours.definitions[platform])
        assert_same(readable(left, **how), readable(right, **how), what)
        assert left["def"].keys() == right["def"].keys(), f"{what}\nthe ops are equal but their bytes are not"
    assert_same(*({key: value.decode() for key, value in each.metadata.items()} for each in (stock, ours)), what)


def comparable(reply):
    """A subrequest's reply, less what stock leaves to the order of a Go map."""
    if reply.error:
        return "an error"
    # Among equally near names, stock suggests one at random.
    settled = {
        key: re.sub(rb"(is not declared) \(did you mean .*?\?\)", rb"\1", value)
        for key, value in reply.metadata.items()
    }
    document = json.loads(settled["result.json"])
    for key in ("warnings", "args", "secrets", "ssh") if isinstance(document, dict) else ():
        if document.get(key):
            document[key].sort(key=lambda item: json.dumps(item, sort_keys=True))
    for source in document.get("sources", ()) if isinstance(document, dict) else ():
        if isinstance(source, dict):
            source.pop("definition")
    text = sorted(settled["result.txt"].decode().splitlines())
    return {**reply.metadata, "result.json": document, "result.txt": text}


def check(rig, frontend, text, opts, *, subrequests=()):
    """Compares the definition and the result's metadata, as one file and cut up. Says what became of the input."""
    opts, what = {**opts, **FIXED}, f"{opts}\n{text}\n{text!r}"
    with Gateway(rig) as gateway:
        stock, ours = (gateway.solve(each, opts, one_file(text)) for each in (BUILT_IN, frontend))
        if bool(stock.error) != bool(ours.error) and is_allowed(stock, ours) and uses_allowed_difference(text):
            return "allowed"
        compare_builds(stock, ours, what)
        if stock.error:
            return "refused"
        for request in subrequests:
            if request == "targets" and "check" in text.lower().replace("healthcheck", ""):
                continue  # Stock 1.26 crashes when it lists the targets of a file with a `# check=` comment.
            asked = {**opts, "requestid": f"frontend.{request}"}
            left, right = (comparable(gateway.solve(each, asked, one_file(text))) for each in (BUILT_IN, frontend))
            # Of two stages that declare one ARG, stock's outline shows either.
            for _ in range(60 if request == "outline" else 0):
                left = left if left == right else comparable(gateway.solve(BUILT_IN, asked, one_file(text)))
            if request != "lint" or not any("buildError" in each["result.json"] for each in (left, right)):
                assert_same(left, right, f"{request} {what}")
        if not (pieces := cut(text)):
            return "built"
        opts |= {"context:dockerfiles": "input:files", "target": pieces[1]}
        compare_builds(stock, gateway.solve(frontend, opts, many_files(pieces[0])), f"cut {what}", lines=False)
        assembled = gateway.solve(frontend, {**opts, "requestid": "frontend.assemble"}, many_files(pieces[0]))
        assert not assembled.error, f"{what}\n{assembled.error}"
        joined = assembled.metadata["result.txt"].decode()
        rebuilt = gateway.solve(BUILT_IN, opts, one_file(joined))
        compare_builds(stock, rebuilt, f"assembled {what}\n{joined}", names=False, lines=False)
        return "built and cut"


def uses_allowed_difference(text):
    flat = re.sub(r"[\\`][ \t]*\r?\n", "", text).lower()
    if re.search(r"(?m)^\s*(onbuild\s+)?healthcheck\s+--", flat) or re.search("--chmod=.*--link", flat):
        return True
    stages = re.split(r"(?m)^\s*from\s.*\sas\s+(\S+)\s*$", flat)
    return any(f"from={name}" in body for name, body in zip(stages[1::2], stages[2::2], strict=True))
