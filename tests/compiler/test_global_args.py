"""Which value of a global ARG a stage sees."""

import pytest

from tests.support.literal import Compiled, error

LOCAL = {"MULTIDF_DUPLICATES": "local"}


@pytest.mark.parametrize(
    ("others", "own", "args", "value"),
    [
        (["ARG V=pin"], "", {}, "pin"),
        (["ARG V=pin", "ARG V=pin"], "ARG V", {}, "pin"),
        (["ARG V=1", "ARG V=2"], "ARG V=own", {}, "own"),
        (["ARG V=1", "ARG V=2"], "", {"V": "given"}, "given"),
        (["ARG V=x-$W", "ARG W=$TARGETARCH"], "", {}, "x-amd64"),
        (["ARG W=w"], "ARG V=${W}v", {"W": "given"}, "givenv"),
        (["ARG V=other"], "ARG V=${V:-own}", {}, "own"),
        (["ARG W=1", "ARG W=2", "ARG UNUSED=$W ; FROM alpine:$W AS unreached"], "", {}, ""),
    ],
)
def test_global_args(others, own, args, value):
    files = {str(number): text for number, text in enumerate(others)}
    files |= {"parent": f"{own} ; FROM scratch AS p ; ARG V", "child": "FROM p AS t ; ENV SEEN=$V UNDECLARED=$W"}
    env = Compiled(files, "t", **args).env
    assert (env["SEEN"], env["UNDECLARED"]) == (value, "")


def test_args_without_one_value():
    user = {"u": "FROM scratch AS t ; ARG V"}
    assert error({"1": "ARG W=1", "2": "ARG W=2", "3": "ARG V=$W", **user}, "t").startswith("u:2: the files disagree")
    assert "depend on each other: V at 1:1, W at 2:1" in error({"1": "ARG V=$W", "2": "ARG W=$V", **user}, "t")


def test_a_stage_sees_a_default_far_down_its_file():
    files = {"1": "ARG OTHER=1 ; " * 100 + "ARG V=own ; FROM scratch AS t ; ARG V ; ENV SEEN=$V", "2": "ARG V=other"}
    assert Compiled(files, "t").env["SEEN"] == "own"


def test_a_file_lends_its_last_default():
    files = {"1": "ARG V=first ; ARG V=last", "2": "ARG V=last", "u": "FROM scratch AS t ; ARG V ; ENV SEEN=$V"}
    assert Compiled(files, "t").env["SEEN"] == "last"


def test_our_own_args_reach_a_stage_only_if_declared():
    files = {"1": "FROM alpine AS t ; RUN x"}
    assert b"MULTIDF" not in Compiled(files, **LOCAL).build.image.to_json()
    assert (
        b"MULTIDF_DUPLICATES=local"
        in Compiled({"1": files["1"] + " ; ARG MULTIDF_DUPLICATES"}, **LOCAL).build.image.to_json()
    )


def test_disagreeing_defaults_are_each_shown_and_count_only_where_used():
    files = {f"f{n:02}": "ARG V=common" for n in range(25)} | {
        "rare": "ARG V=rare",
        "z": "FROM alpine:$V AS t ; FROM scratch",
    }
    message = error(files, "t")
    assert message.startswith("z:1: ") and '"rare" at rare:1' in message and message.count('"common" at') == 19
    assert Compiled(files, "z").images() == []


def test_a_default_sees_only_what_is_declared_above_it():
    files = {"f": "ARG A=1 ; ARG B=$A$C ; ARG A=2 C=3 ; FROM scratch ; ARG A B ; ENV SEEN=$A,$B"}
    assert [Compiled(files, **args).env["SEEN"] for args in ({}, {"C": "c"}, {"A": "a"})] == ["2,1", "2,1", "a,a"]
    assert Compiled(files | {"g": "ARG C"}, "f", C="c").env["SEEN"] == "2,1c"


@pytest.mark.parametrize(
    ("name", "user"),
    [("SOURCE_DATE_EPOCH", "FROM scratch AS t"), ("P", "FROM --platform=$P alpine AS t ; FROM scratch")],
)
def test_a_setting_or_a_platform_may_have_no_one_value(name, user):
    message = error({"1": f"ARG {name}=1", "2": f"ARG {name}=2", "u": user}, "t")
    assert message.partition(": ")[2].startswith(f"the files disagree on the default of ARG {name}")
