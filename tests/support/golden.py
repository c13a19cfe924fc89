"""A build as text that a reviewer can read: the input, each op, and the image config."""

import json
from pathlib import Path

from google.protobuf import json_format, text_format

from multidf.base.pb import ops_pb2 as pb
from tests.support.cases import CASES
from tests.support.compare import as_converted, readable

FOLDER = Path(__file__).resolve().parents[1] / "golden"
# The digest and config of each base image, as the daemon gave them.
IMAGES = FOLDER / "images.json"
RECORDED = [
    name for name, case in CASES.items() if "platform" not in case.opts and not name.startswith(("opts", "context"))
]


def render(name, definition, config):
    text, opts, _ = CASES[name]
    converted = as_converted(definition)
    sections = {"Dockerfile": text, "opts": "".join(f"{key}={value}\n" for key, value in opts.items())}
    for each in readable(converted):
        op = json_format.ParseDict(each["op"], pb.Op())
        metadata = each["metadata"]
        title = metadata.pop("description", {})
        notes = {**title, "caps": " ".join(metadata.pop("caps", {})), "lines": each["lines"], **metadata}
        heading = "".join(f"# {key}: {value}\n" for key, value in notes.items() if value)
        sections[f"op {each['id']}"] = heading + text_format.MessageToString(op, as_utf8=True)
    sections["config"] = json.dumps(json.loads(config), indent=1, ensure_ascii=False) + "\n"
    # These two make the comparison exact, to the byte.
    sections["op digests"] = "".join(f"{digest}\n" for digest in sorted(converted["def"]))
    sections["config bytes"] = config.decode() + "\n"
    return "".join(f"--- {title}\n{body}" for title, body in sections.items() if body)
