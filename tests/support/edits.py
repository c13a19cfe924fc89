"""A seeded repository of stages and images, and edits to it. Every stage starts from scratch and only copies.

The stage `all` copies each target into a folder of its own, so that one build shows the result of every target.
"""

import os
import random
import subprocess
from pathlib import Path

ENTRY = "entry.Dockerfile"
STAGES = ["s0", "s1", "s2", "s3", "s4"]
IMAGES = ["i0", "i1", "i2", "i3"]
TARGETS = STAGES + IMAGES
# Each context has these files. The main stages read `src`, through paths that start with it.
CONTEXTS = ["src", "one", "two", "extra"]
_FILES = ["a/x.txt", "a/y.log", "a/deep/z.txt", "b/x.txt", "b/w.md", "c/x.txt", "top.txt", "note.md"]
_NEW_FILES = [*_FILES, "a/new.txt", "b/sub/new.log", "d/x.txt", "d/only.log", "c/new file.md"]
_READS = ["a", "b/", "c", "a/*.txt", "*/x.txt", "*.md", "top.tx?", "to-dir/", "to-dir/x.tx[t]", "to-file", "hop", "$P"]
_RULES = ["**/*.log", "**/*.md", "a/deep", "b/w.md", "!a/y.log", "!**/w.md", "d", "top.txt", "**/new*", "c/*"]
_LINKS = {"to-dir": ["a", "b", "c", "a/deep/.."], "to-file": ["top.txt", "a/x.txt", "b/x.txt"], "hop": ["to-file", "c"]}
_IGNORE_FILES = [".dockerignore", "df/second.Dockerfile.dockerignore", "df/i3.dockerignore"]
_IGNORE_FILES += [f"{context}/.dockerignore" for context in CONTEXTS[1:]]
_IMAGE_FILES = {"i0": "one/Dockerfile", "i1": "two/Dockerfile", "i2": "df/i2", "i3": "df/i3"}


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")


class Repository:
    def __init__(self, folder, seed):
        self.folder, self.random = Path(folder), random.Random(seed)
        for context in CONTEXTS:
            for name in _FILES:
                self._write(f"{context}/{name}", self._word())
            for name, targets in _LINKS.items():
                (self.folder / context / name).symlink_to(targets[0])
        self.state = {
            "arguments": {"G": "a", "H": "b", "UNUSED": "c"},
            "bodies": {name: self._body(name) for name in TARGETS},
            "bases": {name: self._base(name) for name in TARGETS},
            "lines": {name: self._line() for name in IMAGES},
            "comments": dict.fromkeys(TARGETS, ""),
        }
        for _ in range(3):
            self._edit_ignore_file()
        self._render()
        git(self.folder, "init", "-q")
        commit(self.folder)

    def _word(self):
        return f"w{self.random.randrange(10**9)}"

    def _write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text + "\n")

    def _usable(self, name):
        earlier = [f"acme/{image}" for image in IMAGES if name in STAGES or image < name]
        return earlier + [stage for stage in STAGES if name in STAGES and stage < name]

    def _base(self, name):
        return self.random.choice(["scratch"] * 5 + self._usable(name))

    def _line(self):
        choose = self.random.choice
        return {"context": choose(["one", "two"]), "G": choose("abc"), "target": choose(["", "", "early"])}

    def _body(self, name):
        return [self._instruction(name) for _ in range(self.random.randint(1, 3))]

    def _instruction(self, name):
        choose, destination = self.random.choice, f"/{self._word()}/"
        start, read = "src/" if name in STAGES else "", choose(_READS)
        kinds = [f"COPY {start}{read} {destination}"] * 5 + [
            f"COPY --parents {start}**/*.log {start}top.tx? {destination}",
            f"COPY --from=extra {read} {destination}",
            f"ARG {(variable := choose('GH'))}\nCOPY <<END {destination}value\n${variable}\nEND",
            f"ARG G\nENV P=$G\nCOPY {start}$P {destination}",
            f"ONBUILD COPY *[bc]/x.tx? src*/a/*.txt {destination}",
        ]
        kinds += [f"COPY --from={used} / {destination}" for used in self._usable(name)[-2:]]
        return choose(kinds)

    def _stage(self, name, title):
        state = self.state
        lines = [f"# {state['comments'][name]}", f"FROM {state['bases'][name]} AS {title}", "ENV P=${P:-b}"]
        return "\n".join([*lines, f"COPY <<END /{name}\nhere\nEND", *state["bodies"][name]])

    def _render(self):
        lines = ["# include=df/*.Dockerfile"]
        for name, line in self.state["lines"].items():
            context = _IMAGE_FILES[name].partition("/")[0] if name < "i2" else line["context"]
            flags = f"-t acme/{name} -f {_IMAGE_FILES[name]} --build-arg G={line['G']} --build-arg H=${{H}}"
            lines.append(f"# image={name} {flags} {line['target'] and '--target early'} {context}")
            early = "FROM scratch AS early\nCOPY a /early/"
            self._write(_IMAGE_FILES[name], f"{early}\n{self._stage(name, 'late')}")
        lines += [f"ARG {name}={value}" for name, value in self.state["arguments"].items()]
        lines += ["FROM scratch AS all", *(f"COPY --from={name} / /{name}/" for name in STAGES)]
        self._write(ENTRY, "\n".join([*lines, *(f"COPY --from=acme/{name} / /{name}/" for name in IMAGES)]))
        for file, names in (("first", STAGES[:3]), ("second", STAGES[3:])):
            self._write(f"df/{file}.Dockerfile", "\n".join(self._stage(name, name) for name in names))

    def edit(self):
        """Makes one edit, and says which."""
        edits = [getattr(self, name) for name in dir(self) if name.startswith("_edit_")]
        chosen = self.random.choice([*edits, self._edit_ignore_file, self._edit_link])
        said = f"{chosen.__name__.removeprefix('_edit_')}: {chosen()}"
        self._render()
        return said

    def _existing(self):
        found = (path for context in CONTEXTS for name in _NEW_FILES if (path := self.folder / context / name).exists())
        return self.random.choice(list(found))

    def _edit_content(self):
        (path := self._existing()).write_text(self._word())
        return path

    def _edit_mode(self):
        path = self._existing()
        path.chmod(path.stat().st_mode ^ 0o111)
        return path

    def _edit_add(self):
        self._write(name := f"{self.random.choice(CONTEXTS)}/{self.random.choice(_NEW_FILES)}", self._word())
        return name

    def _edit_delete(self):
        (path := self._existing()).unlink()
        self._prune(path.parent)
        return path

    def _edit_rename(self):
        old, new = self._existing(), self.folder / self.random.choice(CONTEXTS) / self.random.choice(_NEW_FILES)
        new.parent.mkdir(parents=True, exist_ok=True)
        old.replace(new)
        self._prune(old.parent)
        return f"{old} to {new}"

    def _prune(self, folder):
        if not any(folder.iterdir()):
            os.removedirs(folder)

    def _edit_link(self):
        name = self.random.choice(list(_LINKS))
        path = self.folder / self.random.choice(CONTEXTS) / name
        path.unlink()
        path.symlink_to(self.random.choice(_LINKS[name]))
        return path

    def _edit_ignore_file(self):
        name = self.random.choice(_IGNORE_FILES)
        start = "src/" if name in _IGNORE_FILES[:2] else ""
        rules = self.random.sample(_RULES, self.random.randrange(4))
        self._write(name, "\n".join(f"!{start}{rule[1:]}" if rule[0] == "!" else start + rule for rule in rules))
        if not rules:
            (self.folder / name).unlink()
        return f"{name} {rules}"

    def _edit_instruction(self):
        body = self.state["bodies"][name := self.random.choice(TARGETS)]
        body[self.random.randrange(len(body))] = self._instruction(name)
        return name

    def _edit_base(self):
        name = self.random.choice(TARGETS)
        self.state["bases"][name] = self.random.choice(["scratch", *self._usable(name)])
        return name

    def _edit_argument(self):
        name = self.random.choice(list(self.state["arguments"]))
        self.state["arguments"][name] = self.random.choice("abc".replace(self.state["arguments"][name], ""))
        return name

    def _edit_image_line(self):
        self.state["lines"][name := self.random.choice(IMAGES)] = self._line()
        return name

    def _edit_comment(self):
        self.state["comments"][name := self.random.choice(TARGETS)] = self._word()
        return name

    def restore(self, state):
        """Back to the last commit, of which `state` is a copy."""
        self.state = state
        git(self.folder, "reset", "-q", "--hard")
        git(self.folder, "clean", "-qfd")
