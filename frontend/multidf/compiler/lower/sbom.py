"""The op that runs an SBOM scanner over the result, and over the stages and context that ask for it."""

from collections.abc import Mapping
from typing import NamedTuple

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import boolean
from multidf.base.llb import sources
from multidf.base.llb.execs import ExecOp, Mount
from multidf.base.llb.ops import Label, Output
from multidf.base.oci import image as images
from multidf.base.oci import platform as platforms
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.link.stages import LinkedStage
from multidf.compiler.lower import progress
from multidf.compiler.lower.stage import SCAN_CONTEXT, SCAN_STAGE, Snapshot
from multidf.compiler.lower.workspace import Workspace

_CORE, _EXTRAS, _RESULTS = "/run/src/core/sbom", "/run/src/extras", "/run/out/"


class Scan(NamedTuple):
    results: Output
    # It then sees all that is transferred, so a wider filter would change it.
    sees_extras: bool


def scan(space: Workspace, finished: Mapping[int, Snapshot]) -> Scan:
    plan = space.plan
    target = next(stage for stage in plan.stages if stage.number == plan.roots[0])
    # Twins are built once, and that stage is scanned if the file of any of them asks.
    asking = {
        kept
        for stage in (*plan.stages, *plan.spare)
        if (kept := plan.folded.get(stage.number, stage.number)) in finished
        and _wants(space, stage, finished[kept], SCAN_STAGE)
    }
    scanned = [stage for stage in plan.stages if stage.number in asking]
    extras = {}
    if _wants(space, target, finished[target.number], SCAN_CONTEXT):
        extras["context"] = space.context(target.written.file.source).root
    for stage in scanned:
        if stage is not target:
            extras[stage.written.title] = finished[stage.number].files.root
    skips_cache = any(map(space.skips_cache, (target, *scanned)))
    results = _run_scanner(space, finished[target.number].files.root, extras, skips_cache)
    return Scan(results, bool(extras))


def _wants(space: Workspace, stage: LinkedStage, end: Snapshot, argument: str) -> bool:
    value = end.scan_settings.get(argument)
    if value is None:
        value = space.plan.linked.arguments.get(stage.written.file.source, argument)
    if value is None or not stage.is_built:
        return False
    if boolean(value) is None:
        return progress.stage_title(stage, space.plan.linked.unit) in value.split(",")
    return bool(boolean(value))


def _run_scanner(
    space: Workspace, root: Output | None, extras: Mapping[str, Output | None], skips_cache: bool
) -> Output:
    options, scanner = space.options, space.plan.scanner
    assert options.sbom and scanner and scanner.config
    name, image = scanner.identifier.partition("://")[2], images.parse(scanner.config)
    if not image.entrypoint and not image.cmd:
        raise BuildError(f"scanner {name} does not have cmd")
    settings = {"DESTINATION": _RESULTS, "SOURCE": _CORE}
    if extras:
        settings["SOURCE_EXTRAS"] = _EXTRAS
    env = {key: value for key, _, value in (entry.partition("=") for entry in image.env.entries())}
    env |= {f"BUILDKIT_SCAN_{key}": value for key, value in (settings | options.sbom.parameters).items()}
    folder = image.working_dir if image.working_dir.startswith("/") else paths.rooted(image.working_dir)
    meta = pb.Meta(env=[f"{k}={v}" for k, v in env.items()], cwd=folder)
    mounts = [
        Mount("/", Output(sources.image(name, options.build_platform, Label())), kept=True),
        Mount("/tmp", None, tmpfs=pb.TmpfsOpt()),
        Mount(_CORE, root, read_only=True),
        *(Mount(f"{_EXTRAS}/sbom-{title}", extra, read_only=True) for title, extra in extras.items()),
        Mount(_RESULTS, None, kept=True),
    ]
    listed = (space.plan.linked.aim.platform or platforms.host()).normalized()
    label = Label(f"[{listed}] generating sbom using {name}", ignore_cache=skips_cache)
    arguments = [*image.entrypoint, *image.cmd]
    return ExecOp(arguments, pb.ExecOp(meta=meta), mounts, options.build_platform.normalized(), label).output(_RESULTS)
