"""A request from start to finish."""

from functools import partial

from multidf.diagnostics.places import Notice
from multidf.driver import routes
from multidf.driver.fetch import Fetcher
from multidf.driver.load import Loader
from multidf.driver.origins import Origins
from multidf.driver.warn import Warner
from multidf.gateway.bridge import Bridge
from multidf.link.facts import Facts, all_of
from multidf.link.program import Program
from multidf.lower.compiler import Build, for_each_platform
from multidf.pb import gateway_pb2 as wire
from multidf.replies import result
from multidf.request.options import Options


def respond(bridge: Bridge, options: Options, origins: Origins, pong: wire.PongResponse) -> wire.Result:
    facts = Facts(origins.inputs, frozenset(cap.ID for cap in pong.LLBCaps if cap.Enabled))
    facts.context_is_archive = origins.context_is_archive
    fetcher = Fetcher(bridge, options, facts, frozenset(cap.ID for cap in pong.FrontendAPICaps if cap.Enabled))
    loader = Loader(bridge, options, origins, fetcher)
    program = loader.load()
    warner = Warner(bridge, (stored.tree for stored in loader.stored.values()), is_one_file=len(program.files) == 1)
    warner.notices(options.notices + program.notices())

    if options.request is not None:
        from multidf.replies.subrequests import answer

        return wire.Result(metadata=answer(program, options, facts, fetcher.settle, warner.findings))

    builds = _compile(program, options, fetcher, warner)
    warner.notices(list(dict.fromkeys(notice for build in builds for notice in build.notices)))
    metadata = result.metadata(builds, options.multi_platform)
    roots = [build.root for build in builds] + [build.sbom for build in builds if build.sbom]
    definitions = routes.direct(bridge, roots, sum(map(len, metadata.values())), options.message_budget)
    if definitions is None:
        from multidf.driver.nesting import PROVENANCE_NOTICE, Nester

        nester = Nester(bridge, program, loader.stored, options, facts)
        definitions = [nester.nest(number, root) if root else b"" for number, root in enumerate(roots)]
        warner.notices([Notice(PROVENANCE_NOTICE)] if any(definitions) else [])
    imports = [wire.CacheOptionsEntry(Type=kind, Attrs=attributes) for kind, attributes in options.cache_imports]
    calls = [bridge.solve(definition, imports) for definition in definitions]
    return result.result(builds, [call.result().ref for call in calls], metadata, options.multi_platform)


def _compile(program: Program, options: Options, fetcher: Fetcher, warner: Warner) -> list[Build]:
    compilers = for_each_platform(program, options, fetcher.facts)
    try:
        return fetcher.settle(partial(all_of, [partial(getattr, compiler, "build") for compiler in compilers]))
    finally:
        warner.findings(compilers[0].linter.findings)
