"""Each takes any bytes. Only our own error may come out, and for a file it must have a place."""

from contextlib import suppress

from multidf.base.diagnostics.errors import BuildError
from multidf.base.files import ignore
from multidf.base.files.decode import to_text
from multidf.base.files.globs import Glob
from multidf.base.gocompat import paths
from multidf.base.llb.definition import marshal
from multidf.compiler.program import selection
from multidf.compiler.replies.failure import status_of
from multidf.compiler.syntax.expand import expand, expand_words
from multidf.compiler.syntax.template import Style
from tests.support.literal import Compiled


def parser(data):
    """All the way to bytes, since what the parser lets through must not trip a later phase."""
    try:
        build = Compiled({"f": data}).build
        marshal(build.root)
        build.image.to_json()
    except BuildError as error:
        assert error.places, error
        status_of(error).SerializeToString()


def image_lines(data):
    """Every line of the input is an `# image=` line, and each image is compiled."""
    lines = b"".join(b"# image=" + line + b"\n" for line in data.replace(b"\r", b"").split(b"\n"))
    files = {"entry": lines + b"ARG A=a\n", "a/Dockerfile": "FROM a ; COPY --from=b . /", "Dockerfile": "FROM scratch"}
    try:
        report = Compiled(files, entry="entry").view("check")
    except BuildError as error:
        assert error.places, error
        return
    assert all(error.places for error in report.errors)


def expander(data):
    bits, (word, _, value) = data[0] if data else 0, to_text(data[1:]).partition("\0")
    style = Style("`" if bits & 1 else "\\", *(bool(bits & 2 << n) for n in range(4)))
    for function in (expand, expand_words):
        with suppress(BuildError):
            function(word, style, {"A": value, "E": ""}.get)


def matcher(data):
    rules, _, path = data.partition(b"\0")
    try:
        patterns = ignore.Patterns(ignore.read("f", rules))
    except BuildError as error:
        assert error.places
        return
    name = paths.rooted(to_text(path))[1:]
    every_one = [number for number, each in enumerate(patterns.patterns) if Glob(each.removeprefix("!")).covers(name)]
    assert not name or sorted(patterns.covering(name)) == every_one, "the index lost or invented a pattern"
    try:
        chosen = selection.by_patterns([selection.Pattern(line) for line in to_text(rules).split("\n")])
    except BuildError:
        return
    exclude = ignore.Patterns(chosen.transfer_filter()[1])
    if chosen.choose([name]):
        assert all(map(chosen.enters, ignore.with_folders(name.rpartition("/")[0]))), "a chosen file is never found"
        assert not exclude.match(name), "a chosen file is not transferred"
