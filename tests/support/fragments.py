"""Cuts a Dockerfile at random into nested fragments that paste to the same build."""

import re

from multidf.base.diagnostics.errors import BuildError
from multidf.base.diagnostics.places import Source
from multidf.compiler.syntax.scanner import Scanner

_DIRECTIVES = re.compile(r"(?i)(?:[ \t]*#\s*(?:escape|check|syntax)\s*=.*\n)*")
_SIMPLE_DEFAULT = re.compile(r"(?m)^ARG (\w+)=([\w/.-]*)$")


class Cut:
    """`files` has the Dockerfile and its fragments. `features` says what the fragments came to hold."""

    def __init__(self, text, rng):
        self.rng, self.files, self.features = rng, {}, set()
        self._has_triggers = "onbuild" in text.lower()
        scanner = Scanner(Source("", b""), text)
        try:
            statements = list(scanner.statements())
        except BuildError:
            return
        self._escape = scanner.escape
        header = _DIRECTIVES.match(text)[0]
        lines, start = text.split("\n"), header.count("\n")
        pieces, has_stage = [], False
        for statement in statements:
            kind = statement.line.keyword.upper()
            has_stage |= kind == "FROM"
            features = {"stage"} if kind == "FROM" else set() if has_stage else {"global ARG"}
            features |= {"heredoc"} if statement.heredocs else set()
            pieces.append(("\n".join(lines[start : statement.place.last]) + "\n", features))
            start = statement.place.last
        if pieces:
            self.files["Dockerfile"] = header + "".join(text for text, _ in self._with_includes(pieces, 0))

    def _with_includes(self, pieces, depth):
        """The pieces, with some runs of them moved to fragments."""
        while pieces:
            length = self.rng.randint(1, len(pieces))
            run, pieces = pieces[:length], pieces[length:]
            is_last_chance = not pieces and not self.files and not depth
            if is_last_chance or self.rng.random() < 0.7 - depth * 0.2:
                yield self._include_line(list(self._with_includes(run, depth + 1))), {"nested"}
            else:
                yield from run

    def _include_line(self, pieces):
        text, values = "".join(text for text, _ in pieces), ""
        features = set().union(*(features for _, features in pieces))
        default = _SIMPLE_DEFAULT.search(text)
        if default and len(re.findall(rf"\b{default[1]}\b", text)) == 1 and f"\n{self._escape}" not in text:
            text, values = text.replace(default[0], f"ARG {default[1]}=wrong"), f" {default[1]}={default[2]}"
            features.add("NAME=VALUE")
        escape = self._escape
        if self.rng.random() < 0.5 and (respelled := self._in_other_escape(text, features)):
            features.add("other escape" if respelled == text else "other escape in use")
            text, escape = respelled, "`" if escape == "\\" else "\\"
        # The blank line keeps a `# check=` comment from becoming a directive.
        text = f"# escape={escape}\n\n{text}"
        if "heredoc" not in features and "\r" not in text and self.rng.random() < 0.3:
            text = text.replace("\n", "\r\n")
            features.add("CRLF")
        name = f"{len(self.files)}.inc"
        self.files[name] = text
        self.features |= features
        return f"{self.rng.choice(['INCLUDE', 'INCLUDE+', 'include'])} {name}{values}\n"

    def _in_other_escape(self, text, features):
        """None unless the escape character only continues lines."""
        other = "`" if self._escape == "\\" else "\\"
        # A trigger is expanded with the escape character of the FROM that runs it.
        if other in text or ("stage" in features and self._has_triggers):
            return None
        respelled = text if "heredoc" in features else text.replace(f" {self._escape}\n", f" {other}\n")
        return None if self._escape in respelled else respelled
