"""Generates sets of small files that use each other's stages, for the properties of linking."""

from typing import NamedTuple

from hypothesis import strategies as st

from multidf.base.diagnostics.errors import BuildError
from tests.support.literal import Compiled, with_triggers

FILE_COUNT = 3
# The stage `s0` starts from an image without triggers, so that this one closes no cycle.
_IMAGES = with_triggers("COPY --from=s0 /trigger /trigger", "COPY from-context /", only="ubuntu")
_BASES = ("alpine", "busybox:$V", "alpine:$TARGETARCH", "scratch", "ubuntu")
_FLAGS = ("", "", "", "--platform=$BUILDPLATFORM ", "--platform=linux/arm64 ")
_PLAIN = ("ARG V", "ARG W", "ARG TARGETARCH", "ARG V=stage", "ENV E=$V-$W", "WORKDIR /w", "COPY . /all", "COPY f$V /")
_LINKING = ("COPY --from={} /a /b", "RUN --mount=from={},target=/m use")
_DEFAULTS = ("ARG V=1", "ARG V=2", "ARG V=$TARGETARCH", "ARG V=$BUILDARCH", "ARG V=1\nARG W=w$V")
_RULES = ("*.md", "notes.txt")


class Stage(NamedTuple):
    # It is named after its level, and uses only stages of lower levels.
    level: int
    text: str
    file: int


class Head(NamedTuple):
    """What a file has beside its stages."""

    arguments: str = ""
    rules: str | None = None
    escape: str = "\\"


class Program(NamedTuple):
    stages: tuple[Stage, ...]
    heads: tuple[Head, ...]
    target: str
    opts: dict

    def files(self, names="abcd"):
        files = {".dockerignore": "root-rule"}
        for number, (name, head) in enumerate(zip(names, self.heads, strict=False)):
            stages = [stage.text for stage in sorted(self.stages) if stage.file == number]
            files[name] = "\n".join([f"# escape={head.escape}", head.arguments, "ARG UNUSED", *stages])
            if head.rules is not None:
                files[f"{name}.dockerignore"] = head.rules
        return files

    def compiled(self, files=None, **opts):
        return Compiled(files or self.files(), self.target, opts=self.opts | opts, images=_IMAGES)

    def result(self, files=None, **opts):
        """The ops and the config, or None if the build fails."""
        compiled = self.compiled(files, **opts)
        try:
            return compiled.ops(names=False), compiled.config
        except BuildError as error:
            assert error.places, error
            return None


@st.composite
def _texts(draw, level):
    lower = [f"s{each}" for each in range(level)]
    base = draw(st.sampled_from([*lower[-1:] * 3, *lower, *_BASES] if level else _BASES[:3]))
    choices = [*_PLAIN, *(form.format(name) for form in _LINKING for name in lower), "ENV P=a\\b"]
    lines = draw(st.lists(st.tuples(st.sampled_from(["", "", "ONBUILD "]), st.sampled_from(choices)), max_size=4))
    opening = f"FROM {draw(st.sampled_from(_FLAGS))}{base} AS s{level}"
    return "\n".join([opening, *map("".join, lines), f"RUN make {level}"])


@st.composite
def programs(draw, *, uniform=False, duplicates=False):
    """`uniform` files agree on their ARGs and rules, so a stage means the same in any of them."""
    count = draw(st.integers(2, 5))
    places = st.integers(0, FILE_COUNT - 1)
    stages = [Stage(level, draw(_texts(level)), draw(places)) for level in range(count)]
    for stage in draw(st.lists(st.sampled_from(stages), min_size=1, max_size=3, unique=True)) if duplicates else ():
        text = draw(st.sampled_from([stage.text, stage.text, stage.text + " again"]))
        stages.append(Stage(stage.level, text, (stage.file + draw(st.integers(1, FILE_COUNT - 1))) % FILE_COUNT))
    defaults, rules = st.sampled_from(_DEFAULTS), st.sampled_from([None, None, *_RULES])
    heads = st.builds(Head, defaults, rules, st.sampled_from("\\\\\\`"))
    first = draw(heads)
    if uniform:
        others = st.sampled_from([first, first._replace(arguments="")])
    else:
        others = st.one_of(st.just(first), defaults.map(lambda text: first._replace(arguments=text)), heads)
    opts = draw(st.sampled_from([{}, {"platform": "linux/arm64"}, {"build-arg:V": "given"}]))
    if duplicates or draw(st.booleans()):
        opts = opts | {"build-arg:MULTIDF_DUPLICATES": "local"}
    return Program(tuple(stages), (first, *(draw(others) for _ in range(FILE_COUNT - 1))), f"s{count - 1}", opts)
