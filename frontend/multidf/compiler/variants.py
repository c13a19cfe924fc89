"""Compiles the same request for other platforms, for views whose answer must hold on all of them."""

from collections.abc import Callable, Iterator, Sequence

from multidf.compiler.compile import Compiler, Outcome, Purpose
from multidf.facts.needs import Goal
from multidf.oci import platform as platforms
from multidf.oci.platform import Platform
from multidf.request.options import Options

_COMMON = "linux/amd64 linux/arm64 linux/arm/v7 linux/386 linux/ppc64le linux/s390x linux/riscv64 windows/amd64"
_BUILDERS = "linux/amd64 linux/arm64"
PLATFORM_ARGS = frozenset(
    side + part for side in ("BUILD", "TARGET") for part in ("PLATFORM", "OS", "OSVERSION", "ARCH", "VARIANT")
)
GoalsFor = Callable[[Compiler, Platform | None], Sequence[Goal]]


def platform_pairs(options: Options) -> list[tuple[Platform, Platform]]:
    """The builder's platform and the target's: those that were named, or else the common ones."""
    if options.platforms:
        return [(options.build_platform, target) for target in options.platforms]
    builders, targets = (list(map(platforms.parse, names.split())) for names in (_BUILDERS, _COMMON))
    return [(builders[0], target) for target in targets] + [(builders[1], target) for target in builders]


def for_builder(compiler: Compiler, builder: Platform) -> Compiler:
    own = compiler.options
    if builder == own.build_platform:
        return compiler
    return Compiler(compiler.program, Options(own.opts, own.session, builder), compiler.knowledge)


def surveys(compiler: Compiler, goals_for: GoalsFor) -> Iterator[tuple[Compiler, Platform | None, Outcome]]:
    """The first is for the request as it stands. More follow only if the files ask which platform they are on."""
    blind = compiler.knowledge.blind()
    requested = next(iter(compiler.options.platforms), None)
    first = compiler.compile(goals_for(compiler, requested), Purpose.SURVEY, blind)
    yield compiler, requested, first
    asked_for = set(compiler.images(requested).asked_for).union(
        *(plan.linked.arguments.asked_for for plan in first.plans())
    )
    if asked_for.isdisjoint(PLATFORM_ARGS):
        return
    for builder, target in platform_pairs(compiler.options):
        if (builder, target) != (compiler.options.build_platform, requested):
            other = for_builder(compiler, builder)
            yield other, target, other.compile(goals_for(other, target), Purpose.SURVEY, blind)
