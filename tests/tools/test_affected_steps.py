"""`affected` takes each step as the compiler does."""

import pytest

from tests.support.repos import one, repo  # noqa: F401

# ruff: noqa: F811


_TOOL = {"E": "# image=t -t acme/t t ; # image=user user", "t/Dockerfile": "FROM scratch"}
_ALT = "ARG ALT={} ; FROM --platform=linux/${{TARGETARCH/arm64/$ALT}} acme/t"
_SOURCE = "ARG SOURCE_DATE_EPOCH=src ; ARG V={} ; FROM scratch AS src ; ADD https://example.invalid/$V /"
_TWO_SOURCES = {"E": "# include=*.df ; FROM scratch AS app", "a.df": _SOURCE.format(1), "b.df": _SOURCE.format(1)}
_FROM_BASE = "FROM alpine AS a ; "
CASES = {
    "a quoted name": (one('ARG TARGETARCH ; ENV "A"=$TARGETARCH ; COPY bin/$A /'), {"bin/arm64": "1"}, "a"),
    "a name from a variable": (one("ARG TARGETARCH N=A ; ENV $N=$TARGETARCH ; COPY $A /"), {"s390x": "1"}, "a"),
    "a mount's source": (one("ARG TARGETARCH ; RUN --mount=source=$TARGETARCH,target=/m x"), {"386": "1"}, "a"),
    "an operand of the platform": (
        _TOOL | {"user/Dockerfile": _ALT.format("arm64")},
        {"user/Dockerfile": _ALT.format("386")},
        "user",
    ),
    "the epoch's source": (_TWO_SOURCES, {"a.df": _SOURCE.format(2), "b.df": _SOURCE.format(2)}, "app src"),
    "an owner from a base": ({"Dockerfile": _FROM_BASE + "COPY --chown=${NB_UID} --chmod=$M a /a"}, {"b": "1"}, ""),
    "a mount's target from a base": (
        {"Dockerfile": _FROM_BASE + "RUN --mount=source=a,target=$HOME/a x"},
        {"b": "1"},
        "",
    ),
    "a variable that is set again": ({"Dockerfile": _FROM_BASE + "ENV S=$B ; ENV S=a ; COPY $S /"}, {"b": "1"}, ""),
    "a step that needs its base": ({"Dockerfile": _FROM_BASE + "COPY ${S:?} /"}, {"b": "1"}, "a"),
    "an excluded file": (one("COPY --exclude=*.md d /") | {"d/x": ""}, {"d/a.md": "1"}, ""),
}


@pytest.mark.parametrize("name", CASES)
def test_affected_sees_what_the_compiler_does(repo, name):
    before, edit, expected = CASES[name]
    repo.start(before)
    repo.write(edit)
    assert repo.listed(path="E" if "E" in before else "Dockerfile") == expected


def test_the_epoch_comes_from_the_stage_that_the_build_chooses(repo):
    """Within one file the first stage of the name counts, though the last is the one that the file offers."""
    text = "ARG SOURCE_DATE_EPOCH=src ; FROM scratch AS src ; ADD https://example.invalid/{} / ; FROM scratch AS src ; FROM scratch AS app"
    repo.start({"Dockerfile": text.format(1)})
    repo.write({"Dockerfile": text.format(2)})
    assert repo.listed("--target=app") == "app"
