"""Dockerfiles that go to stock and to us. Most show a place where a rewrite goes wrong quietly."""

from typing import NamedTuple

CONTEXT = {
    "a.txt": "a",
    "b.md": "b",
    "dir/c.txt": "c",
    "dir/sub/d.txt": "d",
    "odd <&> é.txt": "odd",
    ".dockerignore": "# comment\n /ignored/../skipped \n!keep<&>\n",
    "skipped": "never sent",
}


class Case(NamedTuple):
    text: str
    opts: dict
    # Whether it can be built on the rig, and not only converted.
    builds: bool


def case(text, opts=None, *, builds=True, **args):
    """A ` ; ` stands for a line break."""
    opts = {**(opts or {}), **{f"build-arg:{name}": value for name, value in args.items()}}
    return Case(text.replace(" ; ", "\n") + "\n", opts, builds)


RUN = "FROM busybox AS last ; RUN --mount=type=cache,target=/c true"
TWO = "FROM busybox AS one ; RUN touch /1 ; FROM alpine AS last ; WORKDIR /w ; COPY --from=one /1 . ; RUN true"
PLATFORM_ARGS = " ".join(
    side + part for side in ("BUILD", "TARGET") for part in ("PLATFORM", "OS", "OSVERSION", "ARCH", "VARIANT")
)

CASES = {
    "op-bytes": case(
        "FROM scratch AS s ; COPY --chmod=u+x a.txt / ; FROM busybox AS last ; COPY --from=s /a.txt /b ; RUN ls"
    ),
    "two-env-orders": case("FROM busybox AS last ; ENV A=1 B=2 ; ENV A=3 ; RUN env"),
    "arg-is-environment": case(
        "ARG G=g ; FROM busybox AS one ; ENV E=env ; ARG E=arg NONE G ; RUN env ; FROM one AS last ; ARG H=$G ; RUN env"
    ),
    "expansion-timing": case(
        "FROM busybox AS last ; ENV A=1 ; ENV A=2 B=$A ; ARG C=3 D=$C ; COPY --exclude=$A dir /d ; "
        "RUN --mount=type=secret,id=none,env=A echo $A $B \"$D\" '$D' $UNSET"
    ),
    "default-path": case(
        "FROM test/empty AS one ; COPY a.txt . ; FROM test/rich AS last ; COPY --from=one . /x ; RUN env"
    ),
    "scratch-config": case("FROM scratch AS last ; LABEL only=config"),
    "proxies": case(
        "FROM busybox AS last ; RUN true ; ARG no_proxy ; RUN true",
        HTTP_PROXY="up",
        http_proxy="low",
        https_proxy="s",
        Ftp_Proxy="f",
        no_proxy="n",
        ALL_PROXY="",
    ),
    "path-filter": case(
        "FROM busybox AS unused ; COPY b.md / ; FROM busybox AS one ; COPY ./dir/sub *.txt /x/ ; "
        "FROM one AS last ; RUN --mount=source=dir/c.txt,target=/c cat /c"
    ),
    "tmpfs-drops-filter": case("FROM busybox AS last ; COPY a.txt / ; RUN --mount=type=tmpfs,target=/t true"),
    "git-source-is-listed": case("FROM scratch AS last ; ADD git://h/r a.txt /", builds=False),
    "go-json": case('FROM scratch AS last ; COPY ["odd <&> é.txt", "/"] ; LABEL "<k>"="&\u2028é" b=1 a=2'),
    "config-order": case(
        'FROM test/rich AS last ; SHELL ["/bin/sh", "-c"] ; ONBUILD RUN x ; STOPSIGNAL 9 ; VOLUME /v ; EXPOSE 2 ; LABEL l=1 ; '
        "HEALTHCHECK --interval=90s --timeout=1.5s --start-period=1h --start-interval=20ms --retries=2 CMD ok ; MAINTAINER me"
    ),
    "history": case(
        'FROM busybox AS last ; ARG A=1 B ; RUN echo hi ; CMD ["a", "b\\"\\u00e9\\t"] ; VOLUME ["/a", "/b"] ; '
        "EXPOSE 9 80/UDP 10-12 ; COPY --link --parents --chown=1 --chmod=644 dir/sub /p ; HEALTHCHECK NONE ; USER 1"
    ),
    "entrypoint-clears-cmd": case("FROM test/rich AS last ; ENTRYPOINT run"),
    "own-cmd-stays": case('FROM test/rich AS last ; CMD ["c"] ; ENTRYPOINT []'),
    "workdir": case("FROM test/rich AS last ; WORKDIR sub ; WORKDIR / ; USER 5:root ; WORKDIR /a/../b/ ; WORKDIR /bin"),
    "link": case(
        "FROM scratch AS one ; COPY --link a.txt / ; FROM busybox AS last ; COPY --link --from=one /a.txt /l ; "
        "COPY --link --chmod=600 a.txt /m ; ADD --link=false a.txt /n"
    ),
    "copy-actions": case(
        "FROM busybox AS last ; WORKDIR /w ; COPY --chown=nobody:root <<END a.txt dir/c.txt out/ ; $PATH ; END ; "
        "COPY a.txt out/. ; COPY --parents dir/./sub/d.txt dir/*.txt /p/ ; ADD --unpack=false a.txt . ; COPY --exclude=sub dir .."
    ),
    "remote-sources": case(
        f"FROM scratch AS last ; ADD --unpack --checksum=sha256:{'a' * 64} https://h/x.tgz?q / ; ADD --chmod=600 http://h/ /u",
        builds=False,
    ),
    "mount-order": case(
        "FROM busybox AS one ; FROM busybox AS last ; RUN --mount=type=ssh --mount=type=secret,id=s --mount=from=one,dst=/z,rw "
        "--mount=type=tmpfs,destination=/t,size=1m --mount=src=dir,target=rel,readonly --mount=from=alpine,target=/a true"
    ),
    "cache-ids": case(
        "FROM busybox AS last ; RUN --mount=type=cache,target=/root/.cache/ --mount=type=cache,id=i,sharing=locked,target=/l "
        "--mount=type=cache,uid=1,gid=2,mode=0700,sharing=private,target=/o --mount=type=cache,from=alpine,source=/etc,target=/e true",
        BUILDKIT_CACHE_MOUNT_NS="ns",
    ),
    "secrets-and-ssh": case(
        "FROM busybox AS last ; RUN --mount=type=secret,id=a/b --mount=type=secret,target=/s/c,uid=1,mode=0444,required "
        "--mount=type=secret,source=d,env=D --mount=type=ssh --mount=type=ssh,id=k,target=/k,gid=3,required=true true",
        builds=False,
    ),
    "run-heredocs": case(
        "FROM busybox AS last ; RUN <<script ; #!/bin/sh ; touch /1 ; script ; RUN <<-'END' ; \ttouch /2 ; \ttouch /3 ; \tEND ; "
        'RUN cat <<-A > /a && cat << "B" > /b ; \t$HOME ; A ; $HOME ; B'
    ),
    "name-lookup": case(
        "FROM alpine AS alpine ; RUN touch /1 ; FROM busybox AS Twice ; FROM alpine AS twice ; RUN touch /2 ; "
        "FROM ubuntu AS last ; COPY --from=TWICE /2 / ; COPY --from=1 /etc/os-release /3 ; FROM scratch AS ubuntu",
        {"target": "LAST"},
    ),
    "number-in-mount": case(
        "FROM scratch ; FROM busybox ; RUN --mount=from=0,target=/m true", {"context:0": "docker-image://alpine"}
    ),
    "onbuild": case(
        "FROM scratch AS assets ; COPY a.txt /x ; FROM test/onbuild-assets AS one ; ONBUILD ARG T=1 ; "
        "ONBUILD RUN <<END ; touch /$T ; END ; FROM one AS two ; FROM two AS last ; RUN ls /x /1"
    ),
    "platforms": case(
        "FROM --platform=linux/arm64 scratch AS s ; COPY a.txt / ; FROM --platform=linux/arm64/v8 busybox AS one ; RUN true ; "
        "FROM no/such-image AS unused ; ENV A=${A:?} ; FROM --platform=linux/s390x one AS last ; COPY --from=s / /",
        {"platform": "linux/x86_64"},
    ),
    "resolve-mode-pull": case(TWO, {"image-resolve-mode": "pull"}),
    "resolve-mode-local": case(TWO, {"image-resolve-mode": "local"}),
    "git-ops": case(
        "FROM scratch AS last ; ADD --keep-git-dir https://h/r.git#v1:sub/ /a ; ADD git@127.0.0.1:o/r.git#main /b ; "
        "ADD --checksum=abc ssh://git@127.0.0.1:1/r?branch=b&subdir=s /c ; ADD git://h/r?tag=t&submodules=false /d ; "
        f"ADD https://h/r.git?ref=r&commit={'1' * 40}&fetch-by-commit&keep-git-dir&mtime=commit /e",
        builds=False,
    ),
    "step-numbers": case("FROM busybox ; " + "WORKDIR x ; " * 9 + "WORKDIR /"),
    "unnamed-stages": case("FROM busybox ; RUN true ; FROM alpine ; COPY --from=0 /etc/os-release /"),
    "mount-names-the-stage": case("FROM busybox ; RUN --mount=type=cache,target=/c true"),
    "language-directives": case(
        "\ufeff# check=skip=all ; # ESCAPE = ` ; FROM busybox AS last ; ENV A=c:\\dir B=`$x ; RUN echo a ` ; # note ;  ;   b"
    ),
    "language-json-or-shell": case(
        'FROM busybox AS last ; RUN ["true"] ; RUN [ -d / ] ; CMD ["a",] ; ENV legacy a  "b"'
    ),
    "language-modifiers": case(
        "FROM scratch AS last ; ARG V=a/b/a.c E= ; LABEL a=${U-d}${E-d}${E:-d} b=${V+s}${E:+s}${U+s} c=${V?}${V:?m} "
        "d=${V#*/} e=${V##*/} f=${V%/*} g=${V%%/*} h=${V/a/X} i=${V//a/[\\$0]} j=${V//?/.} k=$V$1$$"
    ),
    "language-run-flags": case(
        "FROM busybox AS last ; RUN --network=none true ; RUN --network=host --security=insecure true ; "
        "RUN --network=default --security=sandbox true",
        {"force-network-mode": "none"},
        builds=False,
    ),
    "language-expose": case("FROM scratch AS last ; ARG P='7 8' ; EXPOSE $P 1.2.3.4:1:2/sctp [::1]:3-4:5-6 80${U:-81}"),
    "language-windows": case(
        "# escape=` ; FROM test/windows AS last ; WORKDIR C:\\app ; COPY dir\\c.txt sub\\ ; RUN dir ; CMD x",
        {"platform": "windows/amd64"},
        builds=False,
    ),
    "language-owners": case(
        "FROM busybox AS last ; COPY --chown=1000: a.txt /1 ; COPY --chown=4294967294:2147483648 a.txt /2 ; "
        "COPY --link --chown=root:5 a.txt /3 ; USER 7: ; WORKDIR /w"
    ),
    "language-escapes-in-patterns": case(
        "FROM busybox AS last ; ARG V='a\\*b' ; LABEL a=${V#a'\\*'} b=${V/'\\*'/x} c=${V%\"\\*\"b} ; "
        "RUN echo \\$V \"\\a\\$V\" ${V#'a\\*'} a\\ b"
    ),
    "language-windows-secrets": case(
        "# escape=` ; FROM test/windows AS last ; RUN --mount=type=secret,target=C:\\a\\b --mount=type=secret,id=c,env=C dir",
        {"platform": "windows/amd64"},
        builds=False,
    ),
    "language-onbuild-disabled-by-arg": case(
        "FROM test/onbuild-assets AS one ; ONBUILD RUN false ; FROM one AS last ; ONBUILD RUN kept",
        BUILDKIT_DISABLE_ONBUILD="1",
    ),
    "language-onbuild-disabled-by-default": case(
        "ARG BUILDKIT_DISABLE_ONBUILD=true ; FROM test/onbuild-assets AS last"
    ),
    "language-git-switches": case(
        "FROM scratch AS last ; ADD https://h/r.git /a ; COPY --from=g / /g",
        {"context:g": "https://h/other.git"},
        builds=False,
        BUILDKIT_GIT_ADVICE="1",
        BUILDKIT_GIT_DEBUG_COMMANDS="true",
    ),
    "opts-labels-and-args": case(
        f"FROM busybox AS last ; LABEL l=file ; ARG {PLATFORM_ARGS} TARGETSTAGE ; RUN true",
        {"label:l": "opt"},
        TARGETOS="x",
    ),
    "opts-target": case(TWO, {"target": "One", "unknown-opt": "ignored"}),
    "opts-two-platforms": case(
        "FROM --platform=$BUILDPLATFORM busybox AS one ; ARG TARGETARCH ; RUN touch /$TARGETARCH ; FROM alpine AS last ; COPY --from=one /a* /",
        {"platform": "linux/arm64,linux/amd64"},
    ),
    "opts-multi-platform": case(TWO, {"multi-platform": "true"}),
    "opts-multi-platform-arg": case(TWO, {"multi-platform": "false"}, BUILDKIT_MULTI_PLATFORM="1"),
    "opts-no-cache": case(TWO, {"no-cache": ""}, builds=False),
    "opts-no-cache-names": case(TWO, {"no-cache": "ONE,other"}, builds=False),
    "opts-sandbox": case(
        RUN,
        {
            "add-hosts": "Host=10.0.0.1,six=0::00FF",
            "ulimit": "nofile=512:1024,core=0",
            "hostname": "h",
            "shm-size": "1048576",
        },
    ),
    "opts-hostname-arg": case(
        RUN, {"hostname": "h", "force-network-mode": "host"}, builds=False, BUILDKIT_SANDBOX_HOSTNAME="arg"
    ),
    "opts-resources": case(
        RUN,
        {"cgroup-parent": "p", "memory": "100000000", "memswap": "-1", "cpushares": "2", "cpuperiod": "1000"}
        | {"cpuquota": "5000", "cpusetcpus": "0-1", "cpusetmems": "0"},
        builds=False,
    ),
    "opts-sbom-args-stay-out": case(
        "ARG BUILDKIT_SBOM_SCAN_CONTEXT=true ; FROM busybox AS last ; ARG BUILDKIT_SBOM_SCAN_STAGE=true ; RUN env"
    ),
    "opts-handled-by-buildx": case(
        TWO, BUILDKIT_INLINE_CACHE="1", BUILDKIT_BUILD_NAME="n", BUILDKIT_DOCKERFILE_CHECK="skip=all"
    ),
    "epoch-arg": case(TWO + " ; ARG SOURCE_DATE_EPOCH ; RUN true", SOURCE_DATE_EPOCH="+1700000000"),
    "epoch-default": case("ARG SOURCE_DATE_EPOCH=1600000000 ; " + TWO),
    "context-image": case(
        TWO,
        {"context:alpine": "docker-image://test/rich", "context:one::linux/s390x": "docker-image://none"},
        builds=False,
    ),
    "context-replaces-stage": case(
        "FROM no/such AS one ; RUN false ; FROM one AS last ; RUN true ; COPY --from=nothing / /",
        {"context:one::linux/amd64": "docker-image://test/rich", "context:nothing": "docker-image://scratch"},
    ),
    "context-urls": case(
        "FROM scratch AS last ; COPY --from=g / /g ; COPY --from=s / /s ; COPY --from=h / /h",
        {"context:g": "https://h/r.git#b:d", "context:s": "git@127.0.0.1:r.git", "context:h": "https://h/file.tgz"},
        builds=False,
    ),
}

# Each with the words that stock's error has, and ours must.
REFUSED = {
    "variable-in-from": (
        case("FROM busybox ; ARG A=a ; COPY --from=$A a b"),
        "variable expansion is not supported for --from",
    ),
    "variable-in-mount": (
        case("FROM busybox ; RUN --mount=from=$A,target=/m true"),
        "doesn't support variable expansion",
    ),
    "later-stage": (
        case("FROM busybox AS a ; COPY --from=b a b ; FROM busybox AS b", {"target": "a"}),
        "needs to be defined before",
    ),
    "cycle": (
        case("FROM busybox AS a ; COPY --from=b a b ; FROM busybox AS b ; COPY --from=a a b"),
        "circular dependency detected",
    ),
    "stage-index": (case("FROM busybox ; COPY --from=7 a b"), "invalid stage index 7"),
    "unreached-blank-base": (case("FROM $NONE ; FROM busybox"), "base name ($NONE) should not be blank"),
    "unreached-bad-base": (case("FROM Bad ; FROM busybox"), "must be lowercase"),
    "unknown-instruction": (case("FROM busybox ; RUM x"), "unknown instruction: RUM (did you mean RUN?)"),
    "unknown-flag": (case("FROM busybox ; COPY --form=a a b"), "unknown flag: --form (did you mean from?)"),
    "non-string-json": (case("FROM busybox ; CMD [1]"), "arrays must be comprised of strings only"),
    "shell-not-json": (case("FROM busybox ; SHELL sh"), "SHELL requires the arguments to be in JSON form"),
    "onbuild-from": (case("FROM busybox ; ONBUILD FROM x"), "FROM isn't allowed as an ONBUILD trigger"),
    "two-directives": (case("# escape=` ; # escape=` ; FROM busybox"), "only one escape parser directive"),
    "open-heredoc": (case("FROM busybox ; RUN <<END ; x"), "unterminated heredoc"),
    "size-before-type": (case("FROM busybox ; RUN --mount=size=1,type=tmpfs,target=/t x"), "unexpected key 'size'"),
    "bare-quote": (case('FROM busybox ; RUN --mount=ro,dst=/é\\"x true'), 'bare " in non-quoted-field'),
    "open-quote": (case('FROM busybox ; RUN --mount=ro,\\"dst=/x true'), 'missing " in quoted-field'),
    "text-after-quote": (case('FROM busybox ; RUN --mount=ro,\\"dst=/x\\"y true'), 'missing " in quoted-field'),
    "required-variable": (case("FROM busybox ; ENV A=${B:?needed}"), "B: needed"),
    "signal": (case("FROM busybox ; STOPSIGNAL NOPE"), "invalid signal: NOPE"),
    "chmod": (case("FROM busybox ; COPY --chmod=64a a b"), "invalid chmod parameter"),
    "link-with-a-named-owner": (
        case("FROM busybox ; COPY --link --chown=nobody a b"),
        "can't be resolved when used with --link",
    ),
    "link-and-chmod-with-a-named-owner": (
        case("FROM busybox ; COPY --link --chmod=600 --chown=nobody a b"),
        "can't be resolved when used with --link",
    ),
    "link-with-a-signed-id": (case("FROM scratch ; COPY --link --chown=+5 a b"), "can't be resolved"),
    "windows-secret-without-target": (
        case("FROM test/windows ; RUN --mount=type=secret,id=a dir", {"platform": "windows/amd64"}),
        "secret target is required on Windows",
    ),
    "windows-secret-with-relative-target": (
        case("FROM test/windows ; RUN --mount=type=secret,target=C:a dir", {"platform": "windows/amd64"}),
        "must be an absolute path",
    ),
    "onbuild-switch": (case(TWO, BUILDKIT_DISABLE_ONBUILD="yes"), 'invalid BUILDKIT_DISABLE_ONBUILD value "yes"'),
    "git-switch": (case(TWO, BUILDKIT_GIT_ADVICE="yes"), "failed to parse build-arg:BUILDKIT_GIT_ADVICE"),
    "psw-under-check-error": (case("# check=error=true ; FROM busybox ; ENV DB_PSW=x"), "SecretsUsedInArgOrEnv"),
    "copy-url": (case("FROM busybox ; COPY http://h/x b"), "source can't be a URL for COPY"),
    "git-query": (case("FROM busybox ; ADD https://h/r.git?x=1 b"), 'unexpected query "x"'),
    "lint-error": (case("# check=error=true ; FROM busybox as a"), "lint violation found for rules: FromAsCasing"),
    "no-stage": (case("ARG A"), "dockerfile contains no stages to build"),
    "target": (case(TWO, {"target": "lasst"}), 'target stage "lasst" could not be found (did you mean last?)'),
    "epoch": (case(TWO, SOURCE_DATE_EPOCH="soon"), "invalid SOURCE_DATE_EPOCH: soon"),
    "ssh-context": (case(TWO, {"context:one": "ssh://h/r"}), "unsupported context source ssh"),
    "layout-without-digest": (case(TWO, {"context:one": "oci-layout://store:tag"}), "has no digest"),
    "platforms-in-one": (case(TWO, {"platform": "amd64,arm64", "multi-platform": "false"}), "conflicting config"),
    "platform": (case(TWO, {"platform": "nothing"}), "failed to parse target platform nothing"),
    "resolve-mode": (case(TWO, {"image-resolve-mode": "x"}), "invalid image-resolve-mode: x"),
    "memory": (case(TWO, {"memory": "0"}), "invalid memory value: 0: must be > 0"),
    "ulimit": (case(TWO, {"ulimit": "x=1"}), "invalid ulimit type: x"),
    "attestation": (case(TWO, BUILDKIT_ATTEST_OTHER=""), 'unknown attestation type "other"'),
    "copy-image": (case(TWO, {"override-copy-image": "x"}), "was removed in BuildKit 0.11"),
    "fileop": (case(TWO, BUILDKIT_DISABLE_FILEOP="1"), "was removed in BuildKit 0.11"),
    "request": (case(TWO, {"requestid": "frontend.nothing"}), "unsupported request frontend.nothing"),
    "caps": (case(TWO, {"frontend.caps": "moby.buildkit.frontend.nothing"}), "unsupported frontend capability"),
}

# For each lint rule, a file that breaks it.
FINDINGS = {
    "StageNameCasing": "FROM scratch AS Big",
    "FromAsCasing": "FROM scratch as a",
    "NoEmptyContinuation": "FROM scratch ; LABEL a=1 \\ ;  ;  b=2",
    "ConsistentInstructionCasing": "FROM scratch ; user a ; USER b",
    "DuplicateStageName": "FROM scratch AS a ; FROM scratch AS a",
    "ReservedStageName": "FROM scratch AS context",
    "JSONArgsRecommended": "FROM scratch ; ENTRYPOINT run",
    "MaintainerDeprecated": "FROM scratch ; MAINTAINER me",
    "UndefinedArgInFrom": "ARG IMAGE ; FROM busybox$IMAGF",
    "WorkdirRelativePath": "FROM busybox ; WORKDIR app",
    "UndefinedVar": "FROM busybox ; ENV A=$PAHT ; # check=skip=UndefinedVar ; ENV B=$QUIET",
    "MultipleInstructionsDisallowed": 'FROM scratch ; CMD ["a"] ; CMD ["b"]',
    "LegacyKeyValueFormat": "FROM scratch ; ENV a b",
    "InvalidBaseImagePlatform": "FROM --platform=linux/arm64 test/amd64-only AS for-arm64",
    "RedundantTargetPlatform": "FROM --platform=$TARGETPLATFORM scratch",
    "SecretsUsedInArgOrEnv": "FROM scratch ; ARG API_TOKEN PUBLIC_KEY DB_PSW",
    "InvalidDefaultArgInFrom": "ARG TAG ; FROM busybox:$TAG",
    "FromPlatformFlagConstDisallowed": "FROM --platform=linux/amd64 scratch",
    "CopyIgnoredFile": "FROM scratch ; COPY notes.md /",
    "InvalidDefinitionDescription": "# check=experimental=all ; # about something ; FROM scratch AS a",
    "ExposeProtoCasing": "FROM scratch ; EXPOSE 80/TCP",
    "ExposeInvalidFormat": "FROM scratch ; EXPOSE 8080:80",
}
