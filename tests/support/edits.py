"""A seeded repository of linked stages and declared images, and edits to it.

Every stage ends in a step that makes a folder under /stamp. The folder's time says when the daemon ran that step, so it
changes exactly when the step's cache key does, and that key covers all the steps before it. The entry file's stage `all`
copies each target's stamps, so one build shows them all.
"""

import copy
import os
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ENTRY = "entry.Dockerfile"
PLATFORMS = ["linux/amd64", "linux/arm64"]
# Each may use those before it. The last image links the stages' files too.
TARGETS = ["i0", "i1", "i2", "s0", "s1", "s2", "i3"]
IMAGES = [name for name in TARGETS if name.startswith("i")]
STAGES = [name for name in TARGETS if name.startswith("s")]
_DOCKERFILES = {"i0": "one/Dockerfile", "i1": "two/Dockerfile", "i2": "df/i2", "i3": "df/i3"}
_DOCKERFILES |= {"s0": "df/first.Dockerfile", "s1": "df/second.Dockerfile", "s2": "df/first.Dockerfile"}

# Each context starts with the same files and links. `extra` is a named context.
_CONTEXTS = ["", "one/", "two/", "extra/"]
_FILES = ["a/x.txt", "a/y.log", "a/deep/z.txt", "b/x.txt", "b/w.md", "c/x.txt", "c/v.log", "top.txt", "note.md"]
_FILES += ["bin/amd64", "bin/arm64"]
_NEW_FILES = ["a/new.txt", "b/sub/new.log", "d/x.txt", "d/only.log", "c/new file.md", "b/é.txt", "toy.txt"]
_NEW_FOLDERS = ["a/empty", "b/sub/empty", "c/folder.txt", "void"]
_LINKS = {
    "to-dir": ["a", "b", "/c", "a/deep/.."],
    "via": ["a", "b", "../../c"],
    "to-file": ["top.txt", "a/x.txt", "/b/x.txt"],
    "hop": ["to-file", "c"],
    "b/inner": ["x.txt", "../top.txt", "nowhere"],
}
# A client follows a link for one path only, so no two of these pass through the same link to a folder.
_PATHS = ["a", "b/", "c", "a/deep", "top.txt", "to-dir/", "via/x.txt", "to-file", "hop"]
_PATTERNS = ["a/*.txt", "[abcd]/x.txt", "*.md", "to?.txt", "c/*", "to-fil[e]"]
_RULES = ["**/*.log", "**/*.md", "a/deep/*", "b/w.md", "!a/y.log", "!**/w.md", "d", "**/new*", "c/*.log", "b/sub"]
_RULES += ["b/inner", "a/*.txt\n!a/x.txt", "# a comment"]
_IGNORE_FILES = [f"{context}.dockerignore" for context in _CONTEXTS]
_IGNORE_FILES += [f"{_DOCKERFILES[name]}.dockerignore" for name in ("s1", "i1", "i2", "i3")]
_GLOBAL_ARGS = {"G": "abc", "H": "abc", "UNUSED": "abc", "TAG": "123", "ALT": ["arm64", "amd64"]}
_FROM_FLAGS = ["--platform=$BUILDPLATFORM", "--platform=linux/${TARGETARCH/arm64/$ALT}", "--platform=linux/arm64"]

# How often each kind of edit is made.
_WEIGHTS = {"content": 4, "add": 3, "delete": 2, "rename": 2, "link": 3, "ignore_file": 4, "executable_bit": 2}
_WEIGHTS |= {"instruction": 4, "base": 2, "global_arg": 3, "image_line": 3, "comment": 1, "stage_name": 1, "revert": 2}
_WEIGHTS |= {"mode": 1, "empty_folder": 1, "time_and_owner": 1, "pulled_image": 1}
# Most files are read by no target, so one such edit may touch a few.
_OF_FILES = {"content", "add", "link", "ignore_file", "executable_bit", "mode", "empty_folder"}
# git records none of these, and so `affected` cannot know of them.
HIDDEN_FROM_GIT = {"mode", "empty_folder", "time_and_owner", "pulled_image"}


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")


@dataclass
class Stage:
    # The name after AS. Instructions write another target as @NAME@, so that it can be renamed.
    title: str
    base: str
    body: list
    comment: str = ""


@dataclass
class ImageLine:
    context: str
    argument: str = "a"
    label: str = ""
    stops_early: bool = False
    further_tag: str = ""


@dataclass
class Tracked:
    """What git records."""

    files: dict = field(default_factory=dict)
    executables: set = field(default_factory=set)
    links: dict = field(default_factory=dict)
    stages: dict = field(default_factory=dict)
    lines: dict = field(default_factory=dict)
    global_args: dict = field(default_factory=dict)


@dataclass
class Untracked:
    folders: set = field(default_factory=set)
    # The files and folders that only their owner may read.
    private: set = field(default_factory=set)
    # The pulled image's value of the variable P, which is a path.
    pulled_path: str = "b"


class Repository:
    """`pulled` is the reference of the one base image that is not declared."""

    def __init__(self, folder, seed, pulled):
        self.folder, self.random, self._pulled = Path(folder), random.Random(seed), pulled
        self._pick = self.random.choice
        self.tracked, self.untracked = Tracked(), Untracked()
        self._earlier = []
        for context in _CONTEXTS:
            self.tracked.files |= {context + name: self._word() for name in _FILES}
            self.tracked.links |= {context + name: targets[0] for name, targets in _LINKS.items()}
        self.tracked.global_args = {name: values[0] for name, values in _GLOBAL_ARGS.items()}
        self.tracked.lines = {
            name: ImageLine(context) for name, context in zip(IMAGES, ["one", "two", "one", "."], strict=True)
        }
        for name in TARGETS:
            body = [self._instruction(name) for _ in range(self.random.randint(2, 4))]
            self.tracked.stages[name] = Stage(name if name in STAGES else "late", self._base(name), body)
        for _ in range(3):
            self._edit_ignore_file()
        self.folder.mkdir()
        git(self.folder, "init", "-q")
        self._write()
        commit(self.folder)

    def title(self, name):
        """The target's name on a command line."""
        return name if name in IMAGES else self.tracked.stages[name].title

    def edit(self):
        """Makes one edit. Returns its kind, and what it was."""
        before = copy.deepcopy((self.tracked, self.untracked))
        while True:
            (kind,) = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
            times = self.random.randint(1, 3) if kind in _OF_FILES else 1
            what = ", ".join(getattr(self, f"_edit_{kind}")() for _ in range(times))
            if (self.tracked, self.untracked) != before or kind == "time_and_owner":
                break
        self._earlier.append(before)
        self._write()
        return kind, what

    def undo(self):
        self.tracked, self.untracked = self._earlier.pop()
        self._write()

    # Making up Dockerfiles.

    def _word(self):
        return f"w{self.random.randrange(10**9)}"

    def _usable(self, name):
        return [f"@{each}@" for each in TARGETS[: TARGETS.index(name)]]

    def _base(self, name):
        base = self._pick([self._pulled] * 4 + self._usable(name)[-3:])
        return f"{self._pick(_FROM_FLAGS)} {base}" if self.random.random() < 0.25 else base

    def _instruction(self, name):
        to, variable = f"/out/{self._word()}/", self._pick("GH")
        path, source = self._pick(_PATHS), self._pick(_PATHS + _PATTERNS)
        excluded = self._pick(["*.log", "**/x.txt", "deep"])
        # The root holds .git, which every commit changes.
        whole = "." if name in IMAGES[:3] else "b"
        choices = [f"COPY {source} {to}"] * 4 + [
            f"COPY --parents {self._pick(['[abcd]/**/*.log', 'a/./deep', 'b/*.md top.txt'])} {to}",
            f"COPY --exclude={excluded} {self._pick(['a', 'c', whole])} {to}",
            f"{self._pick(['ADD', 'COPY --link', 'COPY --chmod=640', 'COPY --chown=$OWNER'])} {source} {to}",
            f"COPY --from=extra {source} {to}",
            f"ARG {variable}\nCOPY <<END {to}value\n${variable}\nEND",
            f"ARG {variable}\nENV Q=${variable}",
            f"ARG {variable}\nCOPY ${variable} {to}",
            f'ARG TARGETARCH\nENV "A"=$TARGETARCH\nCOPY bin/$A {to}',
            f"ONBUILD {self._pick([f'COPY {source} {to}', f'ENV Q={self._pick(_PATHS)}', f'ARG {variable}'])}",
            f"RUN --mount={self._pick(['', '', 'from=extra,'])}source={path},target=/m true",
            f"{self._pick(['LABEL key=', 'ENV KEY=', 'CMD ', 'WORKDIR /'])}{self._word()}",
        ]
        # These may come from the pulled image. `affected` then lists the target for any edit, and so can miss none.
        if self.random.random() < 0.4:
            choices.append(f"COPY ${self._pick('PQ')} {to}")
        if usable := self._usable(name):
            used, helper = self._pick(usable), self._word()
            choices += [
                f"COPY --from={used} /ou[t] {to}",
                f"FROM {used} AS {helper}\nRUN --mount=from={helper},source=/stamp,target=/m true",
            ]
        return self._pick(choices)

    def _stage_text(self, name):
        stage = self.tracked.stages[name]
        helpers, body = [], []
        for line in "\n".join(stage.body).split("\n"):
            # An instruction may bring a stage along, which goes above this one.
            if line.startswith("FROM "):
                helpers.append(line)
            else:
                body.append(line)
        lines = [*helpers, f"# {stage.comment}", f"FROM {stage.base} AS {stage.title}", *body, _stamp(name)]
        return self._with_references("\n".join(lines))

    def _with_references(self, text):
        for name in STAGES:
            text = text.replace(f"@{name}@", self.title(name))
        for name in IMAGES:
            # No variable may stand in --from, so that takes the tag that never changes.
            text = text.replace(f"--from=@{name}@", f"--from=acme/{name}").replace(f"@{name}@", f"acme/{name}:$TAG")
        return text

    def _image_line(self, name):
        line = self.tracked.lines[name]
        words = [f"-f {_DOCKERFILES[name]} -t acme/{name} -t acme/{name}:${{TAG}}"]
        words.append(f"--build-arg G={line.argument} --build-arg H=${{H}} --build-arg TAG --build-arg ALT")
        if line.label:
            words.append(f"--label key={line.label}")
        if line.stops_early:
            words.append("--target early")
        if line.further_tag:
            words.append(f"-t acme/{line.further_tag}")
        return f"# image={name} {' '.join(words)} {line.context}"

    def dockerfiles(self):
        entry = ["# include=df/*.Dockerfile", *map(self._image_line, IMAGES)]
        entry += [f"ARG {name}={value}" for name, value in self.tracked.global_args.items()]
        # Stamps differ only in their times. With one destination, the daemon would make one copy for both platforms.
        entry += ["FROM scratch AS all", "ARG TARGETARCH"]
        entry += [f"COPY --from=@{name}@ /stamp /seen/$TARGETARCH/{name}" for name in TARGETS]
        texts = {ENTRY: self._with_references("\n".join(entry) + "\n")}
        for name in IMAGES:
            early = f"ARG TAG ALT\nFROM {self._pulled} AS early\nCOPY a /out/early/\n{_stamp(name)}"
            texts[_DOCKERFILES[name]] = "# include=*.Dockerfile\n" + early if name == "i3" else early
        for name in TARGETS:
            texts[_DOCKERFILES[name]] = texts.get(_DOCKERFILES[name], "") + self._stage_text(name)
        return texts

    # Writing to the disk.

    def _write(self):
        """Touches only what differs, as an editor or a checkout would."""
        files = self.tracked.files | self.dockerfiles()
        folders = self._folders()
        for path in sorted(self.folder.rglob("*"), reverse=True):
            name = path.relative_to(self.folder).as_posix()
            if name.split("/")[0] == ".git":
                continue
            if path.is_symlink():
                if os.readlink(path) != self.tracked.links.get(name):
                    path.unlink()
            elif path.is_dir():
                if name not in folders:
                    path.rmdir()
            elif path.read_text() != files.get(name):
                path.unlink()
        for name in sorted(folders):
            (self.folder / name).mkdir(exist_ok=True)
        for name, text in files.items():
            if not (self.folder / name).exists():
                (self.folder / name).write_text(text)
        for name, target in self.tracked.links.items():
            if not (self.folder / name).is_symlink():
                (self.folder / name).symlink_to(target)
        for name in (*files, *folders):
            mode = 0o755 if name in folders or name in self.tracked.executables else 0o644
            (self.folder / name).chmod(mode & 0o700 if name in self.untracked.private else mode)

    def _folders(self):
        names = [*self.tracked.files, *self.tracked.links, *_DOCKERFILES.values(), *self.untracked.folders]
        return {parent.as_posix() for name in names for parent in Path(name).parents[:-1]} | self.untracked.folders

    # The edits. Each says what it did.

    def _some_file(self):
        return self._pick(sorted(self.tracked.files.keys() - set(_IGNORE_FILES)))

    def _new_file(self):
        return self._pick(_CONTEXTS) + self._pick(_NEW_FILES)

    def _edit_content(self):
        name = self._some_file()
        self.tracked.files[name] = self._word()
        return name

    def _edit_add(self):
        name = self._new_file()
        self.tracked.files[name] = self._word()
        return name

    def _edit_delete(self):
        name = self._some_file()
        del self.tracked.files[name]
        return name

    def _edit_rename(self):
        old, new = self._some_file(), self._new_file()
        self.tracked.files[new] = self.tracked.files.pop(old)
        return f"{old} to {new}"

    def _edit_executable_bit(self):
        name = self._some_file()
        self.tracked.executables ^= {name}
        return name

    def _edit_link(self):
        link = self._pick(list(_LINKS))
        name, target = self._pick(_CONTEXTS) + link, self._pick(_LINKS[link])
        self.tracked.links[name] = target
        return f"{name} -> {target}"

    def _edit_ignore_file(self):
        name, rules = self._pick(_IGNORE_FILES), self.random.sample(_RULES, self.random.randrange(4))
        self.tracked.files[name] = "\n".join(rules)
        if not rules and self.random.random() < 0.7:
            del self.tracked.files[name]
        return f"{name} {rules}"

    def _edit_instruction(self):
        name = self._pick(TARGETS)
        body, instruction = self.tracked.stages[name].body, self._instruction(name)
        body[self.random.randrange(len(body))] = instruction
        return f"{name} {instruction!r}"

    def _edit_base(self):
        name = self._pick(TARGETS)
        self.tracked.stages[name].base = self._base(name)
        return f"{name} {self.tracked.stages[name].base}"

    def _edit_global_arg(self):
        name = self._pick(list(_GLOBAL_ARGS))
        self.tracked.global_args[name] = self._pick(_GLOBAL_ARGS[name])
        return name

    def _edit_image_line(self):
        name = self._pick(IMAGES)
        line = self.tracked.lines[name]
        changes = {"argument": self._pick("abc"), "label": self._word(), "further_tag": self._word()}
        changes["stops_early"] = not line.stops_early
        if name == "i2":
            changes["context"] = self._pick(["one", "two"])
        part = self._pick(list(changes))
        setattr(line, part, changes[part])
        return f"{name} {part}"

    def _edit_comment(self):
        name = self._pick(TARGETS)
        self.tracked.stages[name].comment = self._word()
        return name

    def _edit_stage_name(self):
        name = self._pick(TARGETS)
        self.tracked.stages[name].title = self._word()
        return name

    def _edit_revert(self):
        """The daemon then finds the steps in its cache, so none runs, and yet the images change."""
        if self._earlier:
            self.tracked = copy.deepcopy(self._pick(self._earlier[-3:])[0])
        return "to a recent commit"

    def _edit_mode(self):
        name = self._pick([self._some_file(), self._pick(sorted(self._folders()))])
        self.untracked.private ^= {name}
        return name

    def _edit_empty_folder(self):
        name = self._pick(_CONTEXTS) + self._pick(_NEW_FOLDERS)
        self.untracked.folders ^= {name}
        return name

    def _edit_time_and_owner(self):
        name = self._some_file()
        os.utime(self.folder / name, (self.random.randrange(10**9),) * 2)
        os.chown(self.folder / name, 12, 34)
        return name

    def _edit_pulled_image(self):
        self.untracked.pulled_path = self._pick("abc")
        return f"P={self.untracked.pulled_path}"


def _stamp(name):
    return f"COPY <<END /stamp/{name}/made\nEND\n"
