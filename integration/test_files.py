"""Which files are read, files as people save them, and faults that users of similar tools have reported."""

import os

import pytest

from integration.support.clients import OURS, STOCK, unique, write
from integration.test_differential import NESTED

BASE = "FROM busybox AS base\nRUN echo made > /made\n"
FINAL = "FROM scratch AS final\nCOPY --from=base /made /\n"
BROKEN = "this does not parse\n"


def test_default_choice_and_what_is_transferred(client):
    large = os.urandom(2_000_000)
    files = {
        "a/b/DOCKERFILE.base": BASE,
        "dockerfile/x.containerfile": FINAL,
        "Containerfile": "",
        "args.Dockerfile": "ARG A=1",
    }
    files |= dict.fromkeys(
        ("Dockerfile.bak", "Dockerfile.MD", "x/Dockerfile.old~", ".git/Dockerfile", "Dockerfiles"), large
    )
    files |= dict.fromkeys(("dockerfile/large.bin", "Dockerfile.d/large.bin", "large.bin"), large)
    folder = client.tree(files)
    built = client.build(folder, "final", context=folder, opts={"context:dockerfiles": "local:dockerfiles"})
    assert built.files() == ["made"]
    assert sum(built.transfers("")) < 100_000


@pytest.mark.parametrize("opt", ["dockerfiles", "build-arg:MULTIDF_FILES"])
def test_patterns_replace_the_choice(client, opt):
    files = {"steps/a.df": BASE, "steps/deep/b.df": FINAL, "steps/old.df": BROKEN, "Dockerfile": BROKEN}
    assert client.build(files, "final", opts={opt: "steps/**/*.df,!steps/old.df"}).files() == ["made"]
    client.build(files, "final", opts={opt: "steps/a.df,nothing/*"}).failed('no Dockerfile matches "nothing/*"')


def test_no_files(client):
    client.build({"README": ""}).failed("no Dockerfile was found")
    assert client.build({"README": ""}, dockerfile={"Dockerfile": BASE + FINAL}).files() == ["made"]
    client.buildctl(context={}).failed("failed to read dockerfile", "--local dockerfiles=DIR")
    client.buildctl(context={}, dockerfile={}).failed("failed to read dockerfile: open Dockerfile: no such file")


def test_includes(client):
    entry = {"Dockerfile": "# include=lib/*.df\n# escape=`\n" + FINAL, "lib/a.df": "# include=more\n" + BASE}
    built = client.buildctl(context={}, dockerfile=entry)
    assert built.files() == ["made"]
    assert [warning.partition(": ")[0] for warning in built.warnings] == ["Dockerfile:2", "lib/a.df:1"]
    assert "WARN: Dockerfile:2" in client.buildctl(context={}, dockerfile=entry, progress="plain").log
    for pattern, cause in (("none/*", "no Dockerfile matches"), ("../x", "reaches outside")):
        client.buildctl(context={}, dockerfile={"Dockerfile": f"\n# include={pattern}\n"}).failed(
            "Dockerfile:2: ", cause
        )


@pytest.mark.parametrize("route", [{}, NESTED], ids=["plain", "nested"])
def test_files_as_people_save_them(client, route):
    clean = client.build({"a.Dockerfile": BASE, "b.Dockerfile": FINAL}, "final", output="image").digest
    forms = [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
        lambda text: b"# caf\xe9\n\t" + text.replace("FROM ", "from\t").replace(" AS ", " as ").rstrip().encode(),
    ]
    names = ["sp ace/é,1.Dockerfile", "[a]*?/!b\\.Dockerfile"]
    for form in forms:
        files = dict(zip(names, map(form, (BASE, FINAL)), strict=True))
        assert client.build(files, "final", opts=route, output="image").digest == clean


@pytest.mark.parametrize("route", [{}, NESTED], ids=["plain", "nested"])
def test_links(client, route):
    folder = client.tree({"store/[x] real": BASE, "store/final.txt": FINAL, "elsewhere/c.df": "FROM final AS other\n"})
    (folder / "a.Dockerfile").symlink_to("store/[x] real")
    (folder / "hop").symlink_to("/store/final.txt")
    (folder / "b.Dockerfile").symlink_to("hop")
    (folder / "linked").symlink_to("elsewhere")
    os.link(folder / "elsewhere/c.df", folder / "elsewhere/d.df")
    assert client.build(folder, "final", opts=route).files() == ["made"]
    assert client.build(folder, "other", opts=route | {"dockerfiles": "*.Dockerfile,linked/*.df"}).files() == ["made"]


@pytest.mark.parametrize(
    ("target", "cause"), [("gone", "dangling"), ("../outside", "outside"), ("ABSOLUTE", "dangling")]
)
def test_a_link_cannot_leave_its_source(client, target, cause):
    outside = write(client.folder, {"outside": "FROM scratch AS private-text\n"}) / "outside"
    folder = client.tree({"a.Dockerfile": BASE})
    (folder / "b.Dockerfile").symlink_to(outside if target == "ABSOLUTE" else target)
    assert "private-text" not in client.build(folder, "nothing").failed("b.Dockerfile:1", cause).log


def test_an_edit_that_keeps_size_and_time_is_seen(client):
    folder = client.fresh()
    for value in ("one", "two"):
        write(folder, {"Dockerfile": f"FROM scratch\nENV V={value}\nCOPY <<END /v\n$V\nEND\n"})
        os.utime(folder / "Dockerfile", (1, 1))
        assert client.build(folder).read("v") == f"{value}\n"


def test_syntax_lines_cause_no_forwarding(client):
    files = {"Dockerfile": f"# syntax={OURS}\n{FINAL}", "a.Dockerfile": f"# syntax={OURS}\n{BASE}"}
    words = ["build", "--build-context=dockerfiles=.", "--target=final", "--output=out", "."]
    assert client.buildx(*words, cwd=client.tree(files)).files() == ["made"]


def test_a_file_for_another_frontend_is_refused(client):
    client.buildctl(
        context={}, dockerfile={"Dockerfile": "# syntax=docker/dockerfile:1\n" + BASE}, output=None
    ).succeeded()
    client.buildctl(context={}, dockerfile={"Dockerfile": "# syntax=other\n" + BASE}).failed(
        "Dockerfile:1: ", "frontend other"
    )


def test_a_dense_graph_has_each_op_once(client):
    files = {
        f"{n}.Dockerfile": f"FROM scratch AS s{n}\nCOPY <<E /{n}\n{n}\nE\n"
        + "".join(f"COPY --from=s{m} /{m} /\n" for m in range(n))
        for n in range(25)
    }
    reply = client.ask("convertllb", OURS, {"target": "s24"}, dockerfiles=files).succeeded().stdout
    assert reply.count('"actions"') == 25 * 2 + 25 * 24 // 2
    assert len(client.build(files, "s24").files()) == 25


def test_hundreds_of_warnings_in_a_large_file(client):
    text = "FROM scratch\n" + f"# {'x' * 5000}\nENV a b\n" * 800 + "COPY <<E /done\nE\n"
    built = client.build({"Dockerfile": text})
    assert (built.files(), len(built.warnings)) == (["done"], 800)
    assert len(built.log) < 8_000_000
    assert client.ask("lint", dockerfiles={"Dockerfile": text}).succeeded().stdout.count(">>> ENV a b") == 800


def test_a_trigger_uses_a_stage_that_no_file_names(client):
    files = {
        "a.Dockerfile": "FROM test/onbuild-assets AS a\n",
        "b.Dockerfile": "FROM scratch AS assets\nCOPY <<E /x\nx\nE\n",
    }
    assert client.build(files, "a").read("x") == "x\n"


def test_a_heredoc_body_is_kept_byte_for_byte(client):
    body = b"ends in \\\n# not a comment\n\nFROM ghost AS nobody\ncaf\xe9\n"
    files = {"Dockerfile": b"FROM scratch\nCOPY <<'END' /note\n" + body + b"END\n"}
    assert (client.build(files).succeeded().out / "note").read_bytes() == body
    client.build(files, "nobody").failed("could not be found")


def test_a_crlf_heredoc_gives_stocks_result_and_a_warning(client):
    entry = {"Dockerfile": "FROM busybox\r\nRUN <<END\r\ntouch /ok\r\nEND\r\n"}
    stock, ours = (client.buildctl(each, output="image", context={}, dockerfile=entry) for each in (STOCK, OURS))
    assert ours.digest == stock.digest
    assert ["CRLF line endings" in warning and "Dockerfile:2" in warning for warning in ours.warnings] == [True]


def test_a_context_for_only_the_platform_that_uses_it(client):
    text = "FROM only AS for-amd64\nFROM scratch AS for-arm64\nCOPY <<E /arm\nE\nFROM for-$TARGETARCH\n"
    opts = {"platform": "linux/amd64,linux/arm64", "context:only::linux/amd64": "local:only"}
    built = client.build({"Dockerfile": text}, opts=opts, only={"amd": ""})
    assert built.files() == ["linux_amd64/amd", "linux_arm64/arm"]
    assert not any("only" in step and "arm64" in step for step in built.steps)


def test_a_line_longer_than_stock_takes(client):
    text = f"FROM busybox AS a\nRUN echo {unique().ljust(70_000, 'x')} | wc -c > /n\nFROM scratch\nCOPY --from=a /n /\n"
    assert client.build({"Dockerfile": text}).read("n") == "70001\n"
    client.buildctl(STOCK, context={}, dockerfile={"Dockerfile": text}).failed("greater than max allowed size")
    assembled = client.ask("assemble", dockerfiles={"Dockerfile": text}).succeeded().stdout
    assert client.buildctl(STOCK, context={}, dockerfile={"Dockerfile": assembled}).read("n") == "70001\n"


def test_hundreds_of_files_are_read_in_one_piece(client):
    links = {f"{n % 7}/é {n}.Dockerfile": f"FROM s{n - 1} AS s{n}\nENV V=${{V}}{n % 10}\n" for n in range(1, 450)}
    ends = {"empty.Dockerfile": "", "z.Dockerfile": "FROM s449 AS last\nCOPY <<E /v\n$V\nE\nCOPY . /\n"}
    ends |= {"z.Dockerfile.dockerignore": "hidden\n", "first.txt": "FROM scratch AS s0\nENV V=a\n"}
    folder = client.tree(links | ends)
    (folder / "first.Dockerfile").symlink_to("first.txt")
    for letter in "ab":
        # The edit keeps the size and the time, so only the content tells the cached pack from the new one.
        write(folder, {"first.txt": f"FROM scratch AS s0\nENV V={letter}\n"})
        os.utime(folder / "first.txt", (0, 0))
        built = client.build(folder, "last", context={"hidden": "", "shown": ""})
        assert built.files() == ["shown", "v"]
        assert built.read("v") == letter + "".join(str(n % 10) for n in range(1, 450)) + "\n"
        assert "[internal] pack Dockerfiles" in built.steps
        assert not any(step.get("error") for step in built.listed("vertexes") if "pack" in step["name"])
