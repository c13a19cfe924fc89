"""Reads an `INCLUDE` line. Finding and pasting the fragment is the loader's work."""

from multidf.base.diagnostics.errors import BuildError
from multidf.base.gocompat.text import quote
from multidf.compiler.syntax.expand import expand, no_variables, variables
from multidf.compiler.syntax.flags import Flags
from multidf.compiler.syntax.instructions import Include
from multidf.compiler.syntax.scanner import Statement
from multidf.compiler.syntax.template import Style
from multidf.compiler.syntax.words import quoted_words

KEYWORDS = ("INCLUDE", "INCLUDE+")


def read(kind: str, statement: Statement, escape: str) -> Include:
    Flags(statement.line.flags, {})
    words = quoted_words(statement.line.rest, escape)
    path = _path(words[0], Style(escape)) if words else ""
    if not path:
        raise BuildError("INCLUDE requires the path of a file")
    values: dict[str, str] = {}
    for word in words[1:]:
        name, equals, value = word.partition("=")
        if not name or not equals:
            raise BuildError(f"INCLUDE takes one path and then only NAME=VALUE, not {quote(word)}")
        if name in values:
            raise BuildError(f"INCLUDE sets {name} twice")
        values[name] = value
    return Include(path, tuple(values.items()))


def _path(word: str, style: Style) -> str:
    if variables(word, style):
        advice = "Pass it as NAME=VALUE, or choose among stages with `FROM stage-$NAME`"
        raise BuildError(f"the path of INCLUDE cannot have a variable, as in {word}. {advice}")
    path = expand(word, style, no_variables)
    if "://" in path or path.startswith("git@"):
        raise BuildError("INCLUDE takes no URL. Declare it with `# library=NAME URL`, and write `INCLUDE NAME:PATH`")
    if any(wildcard in path for wildcard in "*?["):
        advice = "Write one INCLUDE for each file, or link whole stages with `# include=GLOB`"
        raise BuildError(f"the path of INCLUDE cannot have a wildcard, as in {word}. {advice}")
    return path
