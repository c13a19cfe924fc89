"""A request from start to finish.

The files are loaded and parsed, and the compiler runs, with `fetch` answering what it asks about the outside. A
subrequest then ends in a view. A build ends in a definition for each platform, which `routes` fits into one message,
or else `nesting` replaces by a small one. The daemon solves lazily, so the steps usually run after we have returned.
"""

from multidf.base.diagnostics.places import Notice
from multidf.base.files.tree import CONTEXT, ENTRY
from multidf.base.llb.ops import Output
from multidf.base.pb import gateway_pb2 as wire
from multidf.compiler.compile import Compiler
from multidf.compiler.facts.knowledge import Knowledge
from multidf.compiler.facts.needs import Daemon
from multidf.compiler.plan.bases import has_uncached_step
from multidf.compiler.replies import products, result
from multidf.compiler.request.options import Options
from multidf.gateway import routes
from multidf.gateway.bridge import Bridge
from multidf.gateway.fetch import Fetcher
from multidf.gateway.loading import Loading
from multidf.gateway.origins import Origins
from multidf.gateway.sources import TreeSource
from multidf.gateway.warn import Warner


def respond(bridge: Bridge, options: Options, origins: Origins, pong: wire.PongResponse) -> wire.Result:
    llb_caps = frozenset(cap.ID for cap in pong.LLBCaps if cap.Enabled)
    gateway_caps = frozenset(cap.ID for cap in pong.FrontendAPICaps if cap.Enabled)
    sources: dict[str, TreeSource] = {ENTRY: origins.entry, CONTEXT: origins.context()}
    loading = Loading(bridge, options, origins, sources)
    loader = loading.loader
    fetcher = Fetcher(bridge, options, loader, llb_caps | gateway_caps)
    knowledge = Knowledge(Daemon(origins.inputs, llb_caps, origins.context_is_archive), fetcher.fetch)
    program = loading.program(knowledge)
    compiler = Compiler(program, options, knowledge)
    warner = Warner(bridge, is_one_file=program.is_plain)
    if options.request is not None:
        from multidf.gateway.subrequests import answer

        return wire.Result(metadata=answer(compiler, warner))
    return _build(bridge, compiler, sources, warner)


def _build(bridge: Bridge, compiler: Compiler, sources: dict[str, TreeSource], warner: Warner) -> wire.Result:
    options = compiler.options
    builds, remarks = products.build(compiler, options.platforms_to_build)
    warner.send(remarks.all)
    remarks.raise_first_error()
    metadata = result.metadata(builds, options.multi_platform)
    roots = [build.root for build in builds] + [build.sbom for build in builds if build.sbom]
    definitions = routes.direct(bridge, roots, sum(map(len, metadata.values())), options.message_budget)
    if definitions is None:
        from multidf.gateway.nesting import PROVENANCE_NOTICE, Nester

        nester = Nester(bridge, compiler, sources)
        definitions = [nester.nest(number, root) if root else b"" for number, root in enumerate(roots)]
        warner.send([Notice(PROVENANCE_NOTICE)] if any(definitions) else [])
    if folder := options.build_args.get("MULTIDF_DEBUG_FOLDER"):
        entry = options.opts.get("filename", "Dockerfile")
        definitions = [routes.for_debugger(definition, entry, folder) for definition in definitions]
    imports = [wire.CacheOptionsEntry(Type=kind, Attrs=attributes) for kind, attributes in options.cache_imports]
    calls = [bridge.solve(definition, imports) for definition in definitions]
    refs = [call.result().ref for call in calls]
    if _must_hold_steps(compiler, roots):
        _wait_for_build(bridge, refs)
    return result.result(builds, refs, metadata, options.multi_platform)


def _must_hold_steps(compiler: Compiler, roots: list[Output | None]) -> bool:
    """Whether an image has to be built before we return, for the bake targets that are wired to it.

    Two targets share a run of an uncached step only while one of them holds it, and a target holds nothing until its
    build starts. Up to buildx 0.36, one user of an image can start and finish before the image's own target has begun.
    """
    is_under_bake = any(key.startswith("local-sessionid:") for key in compiler.options.opts)
    return is_under_bake and bool(compiler.program.images) and any(map(has_uncached_step, roots))


def _wait_for_build(bridge: Bridge, refs: list[str]) -> None:
    for call in [bridge.stat(ref, "/") for ref in refs if ref]:
        call.result()
