"""The answer to `frontend.convertllb`: the definition as JSON, without building it."""

from google.protobuf.json_format import MessageToDict

from multidf import limits
from multidf.llb import graph
from multidf.llb.definition import marshal
from multidf.llb.ops import Output, digest_of
from multidf.pb import ops_pb2 as pb
from multidf.replies.locations import Json, op_metadata


def document(root: Output | None, *, lean: bool) -> Json:
    if not graph.seal(graph.walk(root), limits.MESSAGE_BYTES):
        raise limits.exceeded("the size of the reply, which must fit one gRPC message,", limits.MESSAGE_BYTES)
    definition = marshal(root, lean=lean)
    ops = {digest_of(data): MessageToDict(pb.Op.FromString(data)) for data in getattr(definition, "def")}
    return {
        "def": dict(sorted(ops.items())),
        "metadata": {digest: op_metadata(definition.metadata[digest]) for digest in sorted(definition.metadata)},
        "source": MessageToDict(definition.Source),
    }
