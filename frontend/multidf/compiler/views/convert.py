"""The answer to `frontend.convertllb`: the definition as JSON, without building it."""

from multidf.base.diagnostics import limits
from multidf.base.gocompat import jsonfmt
from multidf.base.llb import graph
from multidf.base.llb.definition import marshal
from multidf.base.llb.ops import Output, digest_of
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.replies import products
from multidf.compiler.replies.locations import Json, op_metadata
from multidf.compiler.views.report import Inquiry, Report


def report(inquiry: Inquiry) -> Report:
    builds, remarks = products.build(inquiry.compiler, [inquiry.stock_platform])

    def document() -> Json:
        remarks.raise_first_error()
        whole = _document(builds[0].root, lean=False)
        fits = len(jsonfmt.dumps(whole, indent=True)) <= inquiry.compiler.options.message_budget
        return whole if fits else _document(builds[0].root, lean=True)

    return Report(document, warnings=remarks.all)


def _document(root: Output | None, *, lean: bool) -> Json:
    from google.protobuf.json_format import MessageToDict

    if not graph.seal(graph.walk(root), limits.MESSAGE_BYTES):
        raise limits.exceeded("the size of the reply, which must fit one gRPC message,", limits.MESSAGE_BYTES)
    definition = marshal(root, lean=lean)
    ops = {digest_of(data): MessageToDict(pb.Op.FromString(data)) for data in getattr(definition, "def")}
    return {
        "def": dict(sorted(ops.items())),
        "metadata": {digest: op_metadata(definition.metadata[digest]) for digest in sorted(definition.metadata)},
        "source": MessageToDict(definition.Source),
    }
