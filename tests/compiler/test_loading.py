"""Which files a build takes, from memory and from disk."""

import errno
import os

import pytest

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.files import ignore, links
from multidf.base.files.disk import DiskSource
from multidf.base.files.tree import CONTEXT, DOCKERFILES, ENTRY, Entry, Kind, Unreadable
from multidf.compiler.program import pruning, selection
from multidf.compiler.program.load import Loader
from tests.support.literal import Compiled, Link, MemorySource, error

DEFAULT = {"dockerfiles": "!nothing"}


def tree(*paths):
    return {path: f"FROM scratch ; LABEL is={path}" for path in paths}


def including(files, *patterns, entry="E"):
    return Compiled(files | {entry: " ; ".join(f"# include={each}" for each in patterns)}, entry=entry)


def refusal(files, *patterns, **more):
    with pytest.raises(BuildError) as failure:
        including(files, *patterns, **more)
    return str(failure.value)


TREE = tree(
    *["a.df", "b.df", "._a.df", ".#a.df", "#a.df#", "a.df.swp", "a.df:Zone.Identifier"],
    *["s/x/a.df", "s/x/deep/a.df", "s/y/a.df", "s/y/b.txt", "node_modules/p/a.df", "s/node_modules/a.df"],
)
CHOICES = {
    "*.df": "a.df b.df",
    "*a.df*": "a.df",
    "._a.df": "._a.df",
    "/a.df ./b.df a.df": "a.df b.df",
    "s/*/a.df": "s/node_modules/a.df s/x/a.df s/y/a.df",
    "s": "s/x/a.df s/x/deep/a.df s/y/a.df s/y/b.txt",
    "**/a.df": "a.df s/x/a.df s/x/deep/a.df s/y/a.df",
    "node_modules/**/a.df": "node_modules/p/a.df",
    "s !s/x": "s/y/a.df s/y/b.txt",
    "s !s/x/**": "s/y/a.df s/y/b.txt",
    "s !**/*.df": "s/y/b.txt",
    "s !s/x s/x/deep": "s/x/deep/a.df s/y/a.df s/y/b.txt",
    "s/x !s/x/deep s/*/deep/a.df": "s/x/a.df s/x/deep/a.df",
    "s/y/a.df s/x/a.df !s/y": "s/x/a.df",
    "s/[xy]/a.* s/y*/*.txt": "s/x/a.df s/y/a.df s/y/b.txt",
}


@pytest.mark.parametrize("patterns", CHOICES)
def test_what_includes_choose(patterns):
    assert including(TREE, *patterns.split()).paths()[1:] == CHOICES[patterns].split()


def sent(wanted, paths):
    """The paths that a client lets through under the selection's filter."""
    include, exclude = map(ignore.Patterns, wanted.transfer_filter())
    return {path for path in paths if include.match(path) and not exclude.match(path)}


@pytest.mark.parametrize("patterns", CHOICES)
def test_the_clients_filter_keeps_the_chosen_files_and_their_companions(patterns):
    chosen = {path + ending for path in CHOICES[patterns].split() for ending in ("", ".dockerignore", ".rego")}
    assert sent(selection.of_option(patterns.split()), chosen) == chosen


@pytest.mark.parametrize(
    ("patterns", "entered", "skipped"),
    [
        ("services/*/Dockerfile", "services services/web", "pgdata node_modules other/services"),
        ("a/b/c a/d", "a a/b a/d a/d/e", "b a/x a/b/x"),
        ("svc-*/Dockerfile", "svc-a", "pgdata src sv2"),
        ("*-svc/Dockerfile", "a-svc", "pgdata music"),
        ("**/Dockerfile !pgdata", "a a/b a/pgdata", "pgdata node_modules a/node_modules"),
        ("** !pgdata/**", "a", "pgdata/base"),
        ("a !a/big a/small", "a a/small", "a/big"),
        ("**/Dockerfile x/y/z", "x x/y", "node_modules x/node_modules x/y/node_modules a/b/c/node_modules"),
        ("**/Dockerfile */a.df", "node_modules", "a/node_modules"),
        ("!pgdata", "a a/b", "pgdata/base .git node_modules a/node_modules"),
    ],
)
def test_folders_that_cannot_match_are_not_entered(patterns, entered, skipped):
    wanted = selection.of_option(patterns.split())
    excluded = ignore.Patterns(wanted.transfer_filter()[1])
    for folder in entered.split():
        assert wanted.enters(folder) and not excluded.match(folder), folder
    for folder in skipped.split():
        assert not wanted.enters(folder) and excluded.match(folder), folder


def test_the_default_choice():
    taken = [
        "Containerfile",
        "Dockerfile",
        "Dockerfile.dev",
        "a.Dockerfile",
        "a/b/dockerfile",
        "web/Dockerfile",
        "x.containerfile",
    ]
    left = "Dockerfile.md Dockerfile.bak Dockerfile.dev~ ._a.Dockerfile Dockerfile.dev:Zone.Identifier Dockerfile.swo"
    left += " .git/Dockerfile node_modules/p/Dockerfile a.Dockerfile.b Dockerfiles old/Dockerfile Dockerfile.old"
    files = tree(*taken, *left.split()) | {".#a.Dockerfile": Link("me@host.1"), "Dockerfile.dockerignore": ""}
    assert Compiled(files, opts={"dockerfiles": "!old,!*.old"}).paths() == taken
    wanted = {*taken, "a.Dockerfile.dockerignore", "Dockerfile.dockerignore", "a/b/.dockerignore"}
    assert sent(selection.of_option([]), wanted | {"README"}) == wanted


@pytest.mark.parametrize("name", ["Dockerfile.rego", "dockerfile.go", "Dockerfile.J2"])
def test_a_file_in_another_language_is_left_out_with_a_warning(name):
    files = {"a.Dockerfile": "FROM scratch AS a", name: "package main"}
    assert Compiled(files, opts=DEFAULT).warnings == [f"{name} is left out: it does not parse as a Dockerfile"]
    assert error(files, "a").startswith(f"{name}:1: ")
    assert name in Compiled(files | {name: "FROM scratch"}, opts=DEFAULT).paths()


def test_any_other_file_that_does_not_parse_is_an_error():
    files = {"Dockerfile": "FROM scratch AS a", "Dockerfile.dev": "package main"}
    assert error(files, "a", opts=DEFAULT).startswith("Dockerfile.dev:1: ")


def test_includes_start_beside_the_entry_file_and_context_includes_at_the_root():
    files = tree("build/part", "part", "lib/a", "lib/b")
    compiled = including(files, "part", "context:lib", "!context:lib/b", "context:build/*", entry="build/E")
    assert compiled.paths() == ["build/E", "build/part", "lib/a"]
    assert including(files, "*", entry="build/E").paths() == ["build/E", "build/part"]


def test_a_pattern_that_is_wrong_is_an_error_with_its_line():
    assert refusal(TREE, "a.df", "*.none") == 'E:2: no Dockerfile matches "*.none"'
    assert refusal({"a.dockerignore": ""}, "a*") == 'E:1: no Dockerfile matches "a*"'
    assert refusal(TREE, "[").startswith('E:1: invalid pattern "["')
    assert "`# include=context:GLOB`" in refusal(TREE, "../a.df")
    assert including(TREE, "a.df", "!none").paths() == ["E", "a.df"]


def test_settings_in_an_included_file_draw_warnings():
    files = {"E": "# include=a ; FROM scratch", "a.rego": ""}
    files["a"] = "# include=b ; # image=an old comment ; # image=x . ; # image=y . ; FROM scratch"
    policy, include, image = Compiled(files, entry="E").warnings
    assert policy.startswith("a:1: a.rego is not applied")
    assert include.startswith("a:1: `# include=` has no effect") and image.startswith("a:3: `# image=` has no effect")


@pytest.mark.parametrize("target", ["../real/file", "/real/file", "../hop", "../folder/file"])
def test_a_linked_file_keeps_its_name_and_its_companion(target):
    files = {"real/file": "FROM scratch AS t ; COPY . /", "real/rules": "x", "hop": Link("real/file")}
    files |= {"folder": Link("real"), "d/a": Link(target), "d/a.dockerignore": Link("../real/rules")}
    compiled = Compiled(files | {"E": "# include=d/*"}, "t", entry="E")
    assert (compiled.paths(), compiled.transfers()) == (["E", "d/a"], [([], ["x"])])


@pytest.mark.parametrize(
    ("target", "words"), [("none", "dangling"), ("a", "dangling"), ("../x", "outside"), ("..", "outside")]
)
def test_a_broken_link_is_an_error(target, words):
    message = refusal({"a": Link(target)}, "a")
    assert message.startswith("a:1: ") and words in message and target in message
    assert refusal(tree("b") | {"b.dockerignore": Link(target.replace("a", "z"))}, "b").startswith("b.dockerignore:1: ")


def test_a_wildcard_follows_no_linked_folder():
    files = tree("real/a", "d/b") | {"d/link": Link("../real")}
    assert including(files, "d/**").paths() == ["E", "d/b"]


def test_a_pattern_that_spells_out_a_linked_folder_keeps_its_rest():
    files = tree("real/a.df", "real/b.txt", "real/sub/c.df") | {"linked": Link("real")}
    assert including(files, "linked/*.df").paths() == ["E", "linked/a.df"]


def test_a_link_to_the_root_is_a_folder_too():
    assert including(tree("a.df") | {"d/up": Link("..")}, "d/up/*.df").paths() == ["E", "d/up/a.df"]


def test_a_file_that_arrives_in_two_roles_counts_once():
    main = MemorySource({"E": "FROM scratch", "other": "FROM scratch"})
    chosen = MemorySource({"sub/E": "FROM scratch", "sub/E.rego": "", "E": "FROM alpine", "new": "FROM scratch"})
    loader = Loader({ENTRY: main, CONTEXT: main, DOCKERFILES: chosen})
    entry = next(loader.read(ENTRY, [loader.find(ENTRY, ["missing", "E", "other"])]))
    program = loader.program(entry, *loader.choose(DOCKERFILES, selection.of_option(["**", "!**/*.rego"])))
    assert [file.source.path for file in program.files] == ["E", "dockerfiles/E", "new"]
    assert (program.notices, program.chosen_count) == ((), 3)


def test_a_folder_that_cannot_be_read_is_named_with_its_cure(monkeypatch):
    def search(source, wanted):
        raise Unreadable("build/data")

    monkeypatch.setattr(MemorySource, "search", search)
    message = refusal({}, "**/Dockerfile", entry="build/E")
    assert message.startswith("build/E:1: cannot read the folder build/data") and "`# include=!data`" in message
    assert error({}, opts=DEFAULT).endswith("MULTIDF_FILES=!build/data")
    assert error({}).endswith("add the pattern !build/data")


def test_a_folder_on_disk(tmp_path):
    for path, text in tree("Dockerfile", "a/Dockerfile", "node_modules/Dockerfile", "real/file").items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text.replace(" ; ", "\n"))
    (tmp_path / "a/Dockerfile.dockerignore").write_text("rules")
    (tmp_path / "b.Dockerfile").symlink_to("linked/file")
    (tmp_path / "linked").symlink_to("real")
    os.mkfifo(tmp_path / "pipe.Dockerfile")
    source = DiskSource(f"{tmp_path}/")
    files, _ = Loader({DOCKERFILES: source}).choose(DOCKERFILES, selection.of_option([]))
    assert [(file.source.path, file.location.entry.path, file.ignore_file) for file in files] == [
        (f"{tmp_path}/Dockerfile", "Dockerfile", None),
        (f"{tmp_path}/a/Dockerfile", "a/Dockerfile", b"rules"),
        (f"{tmp_path}/b.Dockerfile", "real/file", None),
    ]
    assert set(source.look_up(["linked/file", "none/x", "a/none"])) == {"linked", "a"}
    assert DiskSource("").shown("a") == "a"
    with pytest.raises(BuildError, match="none: No such file"):
        DiskSource(f"{tmp_path}/none").search(selection.of_option([]))


def test_what_the_user_cannot_read_on_disk(tmp_path, monkeypatch):
    def denying(function, ending):
        """Root can read anything, so the refusal is imitated."""

        def call(path):
            if str(path).endswith(ending):
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path)

        return call

    (tmp_path / "locked").mkdir()
    monkeypatch.setattr(os, "scandir", denying(os.scandir, "/locked"))
    monkeypatch.setattr(os, "lstat", denying(os.lstat, "/locked/a"))
    source = DiskSource(str(tmp_path))
    with pytest.raises(Unreadable, match=r"^locked$"):
        source.search(selection.of_option([]))
    with pytest.raises(BuildError, match="locked/a: Permission denied"):
        source.look_up(["locked/a"])
    with pytest.raises(BuildError, match="gone: No such file"):
        list(source.read([Entry("gone", Kind.FILE)]))


@pytest.mark.parametrize(
    ("patterns", "excluded"),
    [
        ("svc-*", "[^s]* s[^v]* sv[^c]*"),
        ("*.json", "*[^n] *[^o]n *[^s]on"),
        ("a* *z", "[^a]*[^z]"),
        ("ab* ac*", "[^a]* a[^bc]*"),
        (" ".join(f"{each}x*" for each in "abcdefghi"), "[^abcdefghi]*"),
        (" ".join(f"a{each}*" for each in "abcdefgh"), "[^a]* a[^abcdefgh]*"),
        ("-*-", ""),
    ],
)
def test_a_wildcard_is_turned_into_few_opposites(patterns, excluded):
    assert [each for each in pruning.unmatched(patterns.split()) if "node_modules" not in each] == excluded.split()


def test_only_so_many_links_are_followed():
    def chain(length):
        return {str(n): Link(str(n + 1)) for n in range(length)} | tree(str(length))

    assert links.resolve(MemorySource(chain(limits.LINKS_IN_A_PATH)), ["0"])["0"].entry
    assert not links.resolve(MemorySource(chain(limits.LINKS_IN_A_PATH + 1)), ["0"])["0"].entry


PARTS = {"a.Dockerfile": "FROM scratch AS a ; COPY . /", "a.Dockerfile.dockerignore": "notes.txt"}


def test_a_companion_survives_a_pattern_that_removes_its_name():
    files = {f"parts/{name}": text for name, text in PARTS.items()}
    files["E"] = "# include=parts/* ; # include=!parts/*.Dockerfile.*"
    assert Compiled(files, "a", entry="E").transfers() == [([], ["notes.txt"])]


@pytest.mark.parametrize("includes", [["parts/*.Dockerfile"], ["parts"], ["parts/a.Dockerfile", "parts/b.Dockerfile"]])
def test_a_linked_folder_is_as_good_as_the_real_one(includes):
    files = {f"real/{name}": text for name, text in PARTS.items()}
    files |= {"real/b.Dockerfile": "FROM a AS b", "parts": Link("real")}
    files["E"] = " ; ".join(f"# include={each}" for each in includes)
    compiled = Compiled(files, "b", entry="E")
    assert compiled.paths() == ["E", "parts/a.Dockerfile", "parts/b.Dockerfile"]
    assert compiled.transfers() == [([], ["notes.txt"])]


def test_a_file_of_the_context_is_not_taken_for_an_equal_one_in_another_folder():
    text = "FROM alpine"
    files = {"E": "# include=a/Dockerfile ; # include=context:b/Dockerfile", "a/Dockerfile": text, "b/Dockerfile": text}
    program = Compiled(files, entry="E").compiler.program
    assert [file.source.path for file in program.files] == ["E", "a/Dockerfile", "b/Dockerfile"]
