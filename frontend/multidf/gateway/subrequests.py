"""Answers a `requestid` with a view, as metadata in place of a build."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.suggest import hint
from multidf.base.files.decode import to_bytes
from multidf.base.gocompat import jsonfmt
from multidf.compiler.compile import Compiler
from multidf.compiler.request.options import typed_detail
from multidf.compiler.views.report import Audience, Inquiry
from multidf.compiler.views.table import BY_REQUEST
from multidf.gateway.warn import Warner


def answer(compiler: Compiler, warner: Warner) -> dict[str, bytes]:
    request = compiler.options.request or ""
    if request not in BY_REQUEST:
        message = f"unsupported request {request}{hint(request, BY_REQUEST)}"
        raise BuildError(message, details=[typed_detail("Subrequest", {"name": request})])
    view = BY_REQUEST[request]
    # buildx always names the entry file; buildctl, which prints our text, seldom does.
    audience = Audience.BUILDX if "filename" in compiler.options.opts else Audience.BUILDCTL
    report = view.run(Inquiry(compiler, audience))
    warner.send(report.warnings)
    reply = {"result.json": jsonfmt.dumps(report.document(), indent=True).encode(), "version": view.version.encode()}
    for text in list(report.texts.values())[:1]:
        reply["result.txt"] = to_bytes(text())
    if report.passes is not None:
        reply["result.statuscode"] = b"0" if report.passes else b"1"
    return reply
