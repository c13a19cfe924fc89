"""Puts op graphs in a form in which two frontends' can be compared and their difference read."""

import difflib
import hashlib
import json

from google.protobuf.json_format import MessageToDict

from multidf.base.llb.ops import digest_of
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.replies.locations import op_metadata
from tests.support import differences

_MASKED = ("local.session", "oci.session")


def as_converted(serialized):
    """A definition in the shape of a `frontend.convertllb` reply."""
    definition = pb.Definition.FromString(serialized)
    ops = {digest_of(data): MessageToDict(pb.Op.FromString(data)) for data in getattr(definition, "def")}
    metadata = {digest: op_metadata(each) for digest, each in definition.metadata.items()}
    return {"def": ops, "metadata": metadata, "source": MessageToDict(definition.Source)}


def readable(converted, *, names=True, lines=True):
    """The ops, inputs first, each named by its content with session ids and progress-group ids masked."""
    ops, listed = converted["def"], {}
    used = {each["digest"] for op in ops.values() for each in op.get("inputs", ())}

    def visit(digest):
        if digest not in listed:
            op = json.loads(json.dumps(ops[digest]))
            for each in op.get("inputs", ()):
                each["digest"] = visit(each["digest"])
            attributes = op.get("source", {}).get("attrs", {})
            attributes |= {name: "masked" for name in _MASKED if name in attributes}
            if attributes.pop("git.knownsshhosts", None):
                differences.KNOWN_HOSTS.excuse()
            metadata = json.loads(json.dumps(converted["metadata"].get(digest, {})))
            if metadata.get("progress_group", {}).pop("id", None):
                differences.SOURCE_MAPS.excuse()
            if not names:
                metadata.pop("description", None)
                metadata.get("progress_group", {}).pop("name", None)
            locations = converted["source"].get("locations", {}).get(digest, {}).get("locations", ())
            spans = {tuple(span["start"].get("line", 0) for span in each.get("ranges", ())) for each in locations}
            # We also locate an image that only a mount names; stock does not.
            title = metadata.get("description", {}).get("llb.customname", "")
            is_numbered_step = "/" in title.partition("FROM")[0]
            if spans and "source" in op and not is_numbered_step:
                differences.SOURCE_MAPS.excuse()
                spans = set()
            name = hashlib.sha256(json.dumps(op, sort_keys=True).encode()).hexdigest()[:8]
            listed[digest] = {"id": name, "op": op, "metadata": metadata}
            listed[digest] |= {"lines": sorted(map(list, filter(None, spans)))} if lines else {}
        return listed[digest]["id"]

    for digest in ops.keys() - used:
        visit(digest)
    return list(listed.values())


def assert_same(stock, ours, what=""):
    if stock != ours:
        left, right = (json.dumps(each, indent=1, sort_keys=True, default=repr).splitlines() for each in (stock, ours))
        lines = list(difflib.unified_diff(left, right, "stock", "multi-df", lineterm="", n=4))
        raise AssertionError("\n".join([what, *lines[:80]]))
