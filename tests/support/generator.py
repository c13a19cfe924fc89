"""Valid and nearly valid Dockerfiles, with the opts to build them."""

from hypothesis import strategies

VARIABLES = ["A", "B", "DIR", "EMPTY", "UNSET", "PATH", "TARGETARCH", "TARGETPLATFORM", "API_KEY", "http_proxy"]
TEXTS = [
    "a",
    "b.txt",
    "x/y",
    "/abs",
    "..",
    "./",
    "/",
    "*.c",
    "é",
    "a-b",
    "1",
    "<",
    "&",
    "a=b",
    "[ab]",
    "~",
    "#",
    "x/./y",
]
MODIFIERS = [":-", "-", ":+", "+", "#", "##", "%", "%%"]
PATTERNS = ["*", "a*", "*/", "?", "/*", "a", "*a*b", "\\*", "", ".*", "\\/", "'\\*'", '"\\a"']
IMAGES = ["alpine", "busybox:latest", "docker.io/library/ubuntu", "scratch", "test/rich", "test/empty", "test/onbuild"]
NOISE = [*"\"'\\`$ {}=,#:-<[]\t\n/", "\\\n", "\r\n", "--", "${", "<<", "\f", "\xa0", "é"]


class Generator:
    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice
        self.escape = "`" if rng.random() < 0.1 else "\\"
        self.stages = []

    def maybe(self, text, chance=0.3):
        return text if self.rng.random() < chance else ""

    def several(self, make, most, separator=" ", least=1):
        return separator.join(make() for _ in range(self.rng.randint(least, most)))

    def rarely(self, usual, unusual):
        return self.pick(unusual if self.rng.random() < 0.04 else usual)

    def variable(self, depth):
        name = self.pick(VARIABLES)
        operand = self.piece(depth + 1) if depth < 2 else "z"
        modifier = self.rarely(MODIFIERS, [":?", "?", ":#", "!", ":"])
        word = self.pick(PATTERNS) if modifier[0] in "#%" else operand
        replaced = f"${{{name}{self.pick(['/', '//'])}{self.pick(PATTERNS)}/{self.pick([operand, '', 'R'])}}}"
        return self.pick([f"${name}", f"${{{name}}}", f"${{{name}{modifier}{word}}}", replaced])

    def piece(self, depth=0):
        roll = self.rng.random()
        if roll < 0.55:
            return self.pick(TEXTS)
        if roll < 0.85:
            return self.variable(depth)
        quoted = [f'"{self.pick(TEXTS)}{self.variable(depth)}"', f"'${self.pick(VARIABLES)}'", '""']
        return self.pick([*quoted, self.escape + self.pick("$\"'a"), f'"{self.escape}{self.pick("$an")}"'])

    def word(self):
        return self.several(self.piece, 2, "")

    def value(self):
        return self.pick([self.word(), self.word(), f'"a {self.variable(1)} b"', "'x y'", f"a{self.escape} b", ""])

    def json(self):
        items = ['"a"', '"b c"', '"$A"', '"\\u00e9\\n"', '"<&>"', '"/x/"', '"\\"q\\""']
        return "[" + self.several(lambda: self.rarely(items, ["1", '""', "'a'"]), 3, ", ", self.rarely([2], [0])) + "]"

    def source(self):
        earlier = self.stages[:-1]
        numbers = [str(number) for number in range(len(earlier))]
        usual = [*filter(None, earlier), *filter(None, earlier), *numbers[:1], "alpine", "scratch", "extra"]
        return self.rarely(usual, ["last", "9", "$A", "Bad!", *(name.upper() for name in earlier if name)])

    def mount(self):
        kind = self.pick(["bind", "bind", "cache", "cache", "tmpfs", "secret", "ssh"])
        owner = ["uid=1", "gid=${N:-2}", "mode=0750"]
        optional = {
            "bind": [f"from={self.source()}".replace("=0", "=busybox"), f"source={self.word()}", "rw", "ro=false"],
            "cache": [f"id={self.word()}", "sharing=locked", "sharing=Private", "ro", "from=alpine", "src=/s", *owner],
            "tmpfs": ["size=1.5m", "size=100", "readonly"],
            "secret": ["id=tok", "required", "env=A", "required=false", *owner],
            "ssh": ["id=key", "required=true", *owner],
        }[kind]
        fields = [f"type={kind}"] if kind != "bind" or self.rng.random() < 0.5 else []
        fields += [field for field in optional if self.rng.random() < 0.3]
        target = f"{self.pick(['target', 'dst', 'destination'])}={self.pick(['/', ''])}m{self.word()}"
        fields += [target] if kind not in ("secret", "ssh") or self.rng.random() < 0.7 else []
        return "--mount=" + ",".join(fields + self.rarely([[]], [["bogus=1"], ["size=1"], ["uid=x"], ["type=nfs"]]))

    def heredoc(self):
        name = self.pick(["EOF", "end.txt", "X"])
        marker = self.pick(["<<", "<<-"]) + self.pick([name, name, f"'{name}'", f'"{name}"'])
        lines = ["echo $A", "\tindented ${B:-d}", "# comment", "", "FROM x", "a \\", "'$A' \"$B\"", "\\$A"]
        body = self.maybe("#!/bin/sh\n") + self.several(lambda: self.pick(lines) + "\n", 3, "", 0)
        return marker, f"\n{body}{name}"

    def run(self):
        flags = self.several(self.mount, 3, " ", 0) + self.maybe(
            " --network=" + self.pick(["none", "host", "default"]), 0.1
        )
        flags += self.maybe(" --security=insecure", 0.05)
        if self.rng.random() < 0.25:
            (first, body), (second, more) = self.heredoc(), self.heredoc()
            forms = [f"{first}{body}", f"cat {first} > f{body}", f"cat {first} && cat 3{second}{body}{more}"]
            return f"RUN {flags} {self.pick(forms)}"
        continued = f"a {self.escape}\n{self.pick(['', '# note' + chr(10), chr(10)])}  b {self.word()}"
        return f"RUN {flags} " + self.pick([f"echo {self.word()} {self.value()}", self.json(), continued])

    def copy(self):
        keyword = self.pick(["COPY", "COPY", "ADD"])
        modes = self.rarely(["644", "0755", "u+x", "a=rX,g-w", "${N:-7}"], ["888", "17777", "z"])
        flags = [
            f"--chown={self.pick(['1', 'root:g', 'u:2', '$A', ':', '1000:', '4294967295:1'])}",
            f"--chmod={modes}",
            "--link",
            "--exclude=*.md",
        ]
        flags += [f"--from={self.source()}"] * 2 if keyword == "COPY" else ["--unpack=false", "--keep-git-dir"]
        chosen = " ".join(dict.fromkeys(flag for flag in flags if self.rng.random() < 0.22))
        chosen += self.maybe(" --parents", 0.15) if keyword == "COPY" else ""
        remote = ["http://h/a%20b.tgz?q", "https://h/", "https://h/r.git#v1:sub/", "git://h/r?tag=v&submodules=0"]
        remote += ["https://h/r.git?keep-git-dir=1&subdir=d", "github.com/a/b"]
        sources = self.several(
            lambda: self.pick(remote) if keyword == "ADD" and self.rng.random() < 0.4 else self.word(), 2
        )
        marker, body = self.heredoc()
        plain = f"{sources} {self.word()}{self.pick(['', '/', '/.'])}"
        return f"{keyword} {chosen} " + self.pick([plain, plain, plain, self.json(), f"{marker} {plain}{body}"])

    def pair(self):
        return f"{self.rarely(VARIABLES, ['', '$A'])}={self.value()}"

    def arg(self):
        return "ARG " + self.several(lambda: self.pick([self.pick(VARIABLES), self.pair()]), 2)

    def setting(self):
        ports = ["80", "53/udp", "8000-8002", "9/TCP", "${N:-81}", "1.2.3.4:1:2", "1:2", "[::1]:1:2/sctp", "$EMPTY"]
        durations = ["30s", "1m30s", "1.5h", "100ms", "0", "1500us"]
        timing = [f"--{name}={self.rarely(durations, ['1ns', '5', '-1s'])}" for name in ("interval", "start-period")]
        probe = " ".join(flag for flag in [*timing, "--retries=3", "--timeout=2s"] if self.rng.random() < 0.4)
        command = self.pick([self.json(), f"run {self.value()}"])
        return self.pick(
            [
                f"{self.pick(['ENV', 'ENV', 'LABEL'])} {self.several(self.pair, 3)}",
                f"{self.pick(['ENV', 'LABEL'])} {self.pick(VARIABLES)} {self.word()} {self.value()}",
                f"WORKDIR {self.word()}",
                f"USER {self.pick(['root', '1:2', 'app:staff', self.word()])}",
                f"{self.pick(['CMD', 'ENTRYPOINT'])} {command}",
                f"EXPOSE {self.several(lambda: self.rarely(ports, ['x', '70000', '2-1', '1/ip']), 3)}",
                f"VOLUME {self.pick([self.json(), '/v' + self.word()])}",
                f"HEALTHCHECK {self.pick(['NONE', f'{probe} CMD {command}'])}",
                self.pick([f"SHELL {self.json()}", "MAINTAINER A <a@b>"]),
                f"STOPSIGNAL {self.rarely(['9', 'SIGTERM', 'hup', 'RTMIN+3', '${S:-INT}'], ['0', 'NOPE'])}",
            ]
        )

    def instruction(self):
        text = self.pick([self.run, self.copy, self.arg, self.setting, self.setting])()
        text = self.maybe("ONBUILD ", 0.05) + text
        keyword, _, rest = text.partition(" ")
        comment = self.maybe(
            self.pick(["# A is a thing\n", "#\n", "  # indented\n", "# check=skip=UndefinedVar\n"]), 0.15
        )
        return comment + self.rarely([keyword], [keyword.lower(), "  " + keyword.title()]) + " " + rest

    def stage(self, is_last):
        name = "last" if is_last else f"s{len(self.stages)}"
        name = self.rarely([name], ["", "", "Mixed", "s0", "context"])
        base = self.pick([*filter(None, self.stages), self.pick(IMAGES), self.pick(IMAGES), "${IMG:-alpine}", "extra"])
        self.stages.append(name.lower())
        platforms = ["$BUILDPLATFORM", "$TARGETPLATFORM", "linux/arm64/v8", "arm64", "linux/amd64"]
        platform = self.maybe(f"--platform={self.rarely(platforms, ['$UNSET', 'a/b/c/d'])} ", 0.15)
        opening = f"{self.maybe(f'# {name} does things' + chr(10), 0.2)}FROM {platform}{base}"
        opening += name and f" {self.rarely(['AS'], ['as'])} {name}"
        return opening + "\n" + self.several(lambda: self.instruction() + "\n", 4, "", 0)

    def dockerfile(self):
        text = "# escape=`\n" if self.escape == "`" else ""
        text += self.maybe(self.pick(["# check=experimental=all\n", "# check=skip=JSONArgsRecommended\n"]), 0.15)
        text += self.several(lambda: self.arg() + "\n", 2, "", 0)
        count = self.rng.randint(1, 3)
        text += "".join(self.stage(number == count - 1) for number in range(count))
        for _ in range(self.pick([0, 0, 0, 1, 2])):
            position = self.rng.randrange(len(text))
            noisy = text[:position] + self.pick(["", self.pick(NOISE)]) + text[position + self.rng.randint(0, 1) :]
            # A misspelt registry is one that the rig does not stand in for.
            if noisy.count(" docker.io/") == text.count(" docker.io/"):
                text = noisy
        return text

    def opts(self):
        choices = {
            "build-arg:A": ["a/b/ab", "", "x y"],
            "build-arg:DIR": ["/d"],
            "build-arg:EMPTY": [""],
            "build-arg:http_proxy": ["http://proxy"],
            "build-arg:SOURCE_DATE_EPOCH": ["1700000000"],
            "build-arg:BUILDKIT_DISABLE_ONBUILD": ["1", "false"],
            "build-arg:BUILDKIT_GIT_ADVICE": ["true"],
            "platform": ["linux/arm64", "linux/amd64,linux/arm64", "linux/amd64"],
            "no-cache": ["", "S0"],
            "label:l": ["v"],
            "context:s0": ["docker-image://test/rich", "https://h/r.git", "docker-image://scratch"],
        }
        opts = {key: self.pick(values) for key, values in choices.items() if self.rng.random() < 0.2}
        extras = ["docker-image://test/rich", "http://h/file", "git://h/r#main", "docker-image://busybox"]
        return opts | {"context:extra": self.pick(extras)}


def generate(rng):
    generator = Generator(rng)
    return generator.dockerfile(), generator.opts()


builds = strategies.randoms(use_true_random=True).map(generate)
