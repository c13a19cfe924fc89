"""The op that runs an SBOM scanner over the result, and over the stages and context that ask for it."""

from multidf.diagnostics.errors import BuildError
from multidf.gocompat import paths
from multidf.gocompat.text import boolean
from multidf.link.facts import ImageNeed
from multidf.link.linker import Linked
from multidf.llb import sources
from multidf.llb.execs import ExecOp, Mount
from multidf.llb.ops import Label, Output
from multidf.lower.stage import SCAN_CONTEXT, StageState
from multidf.oci import image as images
from multidf.pb import ops_pb2 as pb

_CORE, _EXTRAS, _RESULTS = "/run/src/core/sbom", "/run/src/extras", "/run/out/"


def wants_scan(stage: StageState, argument: str) -> bool:
    value = stage.scan_settings.get(argument)
    if value is None:
        value = stage.space.linked.arguments.get(stage.node.file, argument)
    if value is None or not stage.node.is_built:
        return False
    return stage.title in value.split(",") if boolean(value) is None else bool(boolean(value))


def scanner(linked: Linked) -> tuple[str, images.Image]:
    """The scanner's reference and config. May raise `Missing`."""
    assert linked.options.sbom
    fact = linked.facts.image(ImageNeed(linked.options.sbom.generator, linked.options.build_platform, ""))
    if not fact or fact.config is None:
        raise BuildError(f"sbom scanner {linked.options.sbom.generator} is not an image")
    return fact.identifier.partition("://")[2], images.parse(fact.config)


def scan(target: StageState, scanned: list[StageState], platform_id: str) -> Output:
    options, (name, image) = target.options, scanner(target.space.linked)
    assert options.sbom
    if not image.entrypoint and not image.cmd:
        raise BuildError(f"scanner {name} does not have cmd")
    extras = {"context": target.space.locals.main(target.node.file)[0]} if wants_scan(target, SCAN_CONTEXT) else {}
    extras |= {stage.title: stage.root for stage in scanned if stage is not target}

    settings = {"DESTINATION": _RESULTS, "SOURCE": _CORE, **({"SOURCE_EXTRAS": _EXTRAS} if extras else {})}
    env = {key: value for key, _, value in (entry.partition("=") for entry in image.env)}
    env |= {f"BUILDKIT_SCAN_{key}": value for key, value in (settings | options.sbom.parameters).items()}
    folder = image.working_dir if image.working_dir.startswith("/") else paths.rooted(image.working_dir)
    meta = pb.Meta(args=[*image.entrypoint, *image.cmd], env=[f"{k}={v}" for k, v in env.items()], cwd=folder)
    mounts = [
        Mount("/", Output(sources.image(name, options.build_platform, Label())), kept=True),
        Mount("/tmp", None, tmpfs=pb.TmpfsOpt()),
        Mount(_CORE, target.root, read_only=True),
        *(Mount(f"{_EXTRAS}/sbom-{title}", root, read_only=True) for title, root in extras.items()),
        Mount(_RESULTS, None, kept=True),
    ]
    skips_cache = any(stage.skips_cache for stage in (target, *scanned))
    label = Label(f"[{platform_id}] generating sbom using {name}", ignore_cache=skips_cache)
    return ExecOp(pb.ExecOp(meta=meta), mounts, options.build_platform.normalized(), label).output(_RESULTS)
