"""Errors name every place involved, and show its line."""

import pytest

from integration.test_differential import NESTED, PADDING, TRIMMED

ERRORS = {
    "parse error": (
        {"x/a": "FROM scratch AS a\n", "x/b": "FROM a AS b\n\nCOPPY a b\n"},
        ["x/b:3: ", "did you mean COPY?", ">>> COPPY a b"],
    ),
    "duplicate": (
        {"a": "FROM scratch AS b\nENV A=1\nENV B=1\n", "x/b": "\nFROM scratch AS b\nENV A=1\nENV B=2\n"},
        ["a:1", "x/b:2", "a:3: ENV B=1", "x/b:4: ENV B=2", ">>> ENV B=2", "MULTIDF_DUPLICATES=local"],
    ),
    "cycle": (
        {"a": "FROM c AS a\n", "x/b": "FROM scratch AS b\nCOPY --from=a / /\n", "c": "\n\nFROM b AS c\n"},
        ["circular dependency", "a:1: a uses c", "x/b:2: b uses a", "c:3: c uses b"],
    ),
    "missing target": (
        {"a": "FROM scratch AS a\n", "x/b": "\nFROM a AS bb\n"},
        ['"b" could not be found', "a (a:1)", "bb (x/b:2)"],
    ),
    "mistyped stage": (
        {"a": "FROM scratch AS toolchain\n", "x/b": "\nFROM toolchian AS b\n"},
        ["x/b:2: ", "did you mean toolchain?"],
    ),
    "later stage": (
        {"x/b": "FROM scratch AS b\nCOPY --from=c / /\nFROM busybox AS c\n"},
        ["x/b:2: ", "x/b:3", "needs to be defined before"],
    ),
    "itself": ({"x/b": "FROM scratch AS b\nCOPY --from=b / /\n"}, ["x/b:2: ", "circular dependency"]),
    "disagreeing args": (
        {"a": "ARG V=1\n", "c": "ARG V=2\n", "x/b": "FROM busybox:$V AS b\n"},
        ["x/b:1: ", '"1" at a:1', '"2" at c:1'],
    ),
    "merge markers": ({"x/b": "FROM scratch AS b\n<<<<<<< HEAD\nENV A=1\n=======\n"}, ["x/b:2: ", "merge conflict"]),
    "no-break space": ({"x/b": "FROM\xa0scratch AS b\n"}, ["x/b:1: ", "no-break space"]),
    "binary": ({"x/b": b"\x7fELF\0\0\xff\n"}, ["x/b:1: ", "binary"]),
    "open heredoc": ({"x/b": "FROM scratch AS b\nCOPY <<END /x\ntext\n"}, ["x/b:2: ", "unterminated heredoc"]),
    "latin-1 command": ({"x/b": b"FROM busybox AS b\nRUN echo caf\xe9\n"}, ["x/b:2: ", "UTF-8"]),
    "endless triggers": ({"x/b": "FROM test/onbuild-itself AS b\n"}, ["x/b:1: ", "ONBUILD", "over the limit"]),
}


@pytest.mark.parametrize("name", ERRORS)
def test_error(client, name):
    files, fragments = ERRORS[name]
    client.build(files, "b", opts={"dockerfiles": "**"}, progress="plain").failed(*fragments)


def test_several_files_need_a_target(client):
    files = {"a.Dockerfile": "FROM scratch AS a\n", "b.Dockerfile": "FROM a AS b\n"}
    client.build(files).failed("a target is required", "b (b.Dockerfile:1)")


@pytest.mark.parametrize("route", [{}, TRIMMED, NESTED], ids=["plain", "trimmed", "nested"])
def test_a_failing_run(client, route):
    files = {
        "a.Dockerfile": "FROM busybox AS a\n",
        "sub/b.Dockerfile": "FROM a AS b\n\nRUN echo it broke; exit 3\n" + PADDING,
    }
    client.build(files, "b", opts=route, progress="plain").failed(
        "sub/b.Dockerfile:3\n", ">>> RUN echo it broke", "exit code: 3"
    )


def test_errors_in_a_file_of_12_mb_stay_readable(client):
    for last_line, cause in (("RUN exit 3", "exit code: 3"), ("RUM", "unknown instruction")):
        built = client.build({"Dockerfile": f"FROM busybox\n{PADDING * 60}{last_line}\n"}, progress="plain")
        assert len(built.failed("Dockerfile:12002", f">>> {last_line}", cause).log) < 20_000


def test_error_true_holds_for_its_own_file(client):
    strict, lax = "# check=error=true\nFROM scratch AS a\n", "FROM a as b\n"
    built = client.build({"a.Dockerfile": strict, "b.Dockerfile": lax}, "b", output=None)
    assert built.succeeded().warnings == [
        "FromAsCasing: 'as' and 'FROM' keywords' casing do not match (b.Dockerfile:1)"
    ]
    client.build(
        {"a.Dockerfile": strict, "b.Dockerfile": lax}, "b", args={"BUILDKIT_DOCKERFILE_CHECK": "error=true"}
    ).failed("b.Dockerfile:1: lint violation found for rules: FromAsCasing")


def test_credentials_and_secrets_are_never_shown(client, server):
    url = server.download(b"x").replace("://", "://user:hunter2@")
    secret = ["--secret", f"id=s,src={client.tree({'s': 'hunter2'}) / 's'}"]
    repository = server.repository({"a": "a"}).replace("://", "://hunter2@")
    text = f"FROM busybox\nARG U\nADD {url} $U /\nCOPY --from=git a /\nRUN --mount=type=secret,id=s,env=S test $S\n"
    settings = {"args": {"U": url}, "opts": {"context:git": repository}, "extra": secret, "progress": "plain"}
    for ending in ("", "RUN false\n", f"COPY {url} /\n", f"ADD {url}-gone /\n", f"ENV {url}\n", "ENV A=${X:?$U}\n"):
        built = client.build({"Dockerfile": text + ending}, **settings)
        assert built.ok == (not ending)
        assert "hunter2" not in built.log
