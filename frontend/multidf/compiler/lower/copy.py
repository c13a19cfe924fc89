"""COPY and ADD."""

import os
import re

from multidf.base.diagnostics.errors import BuildError, printable
from multidf.base.files.context import Wanted, has_wildcard
from multidf.base.files.decode import to_bytes
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote, unsigned
from multidf.base.llb import files, giturl, sources
from multidf.base.llb.files import FileAction
from multidf.base.llb.ops import Label, MergeOp, Output
from multidf.base.oci.reference import check_digest
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.facts.needs import Origin
from multidf.compiler.link.stages import StageRef
from multidf.compiler.lint import rules
from multidf.compiler.lower import ospaths, owners
from multidf.compiler.lower.readers import Filesystem
from multidf.compiler.lower.stage import StageState
from multidf.compiler.request.contexts import is_http
from multidf.compiler.syntax import heredocs
from multidf.compiler.syntax.instructions import Add, Heredoc, Transfer
from multidf.compiler.syntax.template import Style

INLINE_DOCUMENT = Label("[internal] preparing inline document")
_SYMBOLIC_MODE = r"[ugoa]*+(?:[-+=][rwxXstugo]*+)++"


def copy(stage: StageState, written: Transfer) -> None:
    fill = stage.expand
    chown, chmod, checksum = fill(written.chown), fill(written.chmod), fill(written.checksum)
    sources = [stage.trace(path) for path in written.paths]
    command = written._replace(
        chown=chown,
        chmod=chmod,
        checksum=checksum,
        paths=tuple(path for path, _ in sources),
        destination=fill(written.destination),
    )
    bodies = [_body(stage, heredoc) for heredoc in command.heredocs]
    _Copier(stage, command).run([origin for _, origin in sources], bodies)


def _body(stage: StageState, heredoc: Heredoc) -> str:
    content = heredocs.content(heredoc)
    if not heredoc.expand:
        return content
    return stage.expand(content, Style("\\")._replace(quotes=False))


class _Copier:
    def __init__(self, stage: StageState, command: Transfer) -> None:
        self._stage, self._command, self._system = stage, command, stage.platform.os
        self._from = self._source_stage()
        # Every action starts as a copy of this one.
        self._common = pb.FileActionCopy(
            dest=ospaths.destination(stage.working_dir, command.destination, self._system),
            owner=owners.owner(command.chown),
            exclude_patterns=command.excludes,
            createDestPath=True,
            timestamp=files.NO_TIMESTAMP,
        )
        # Every action repeats the destination, and so the working directory.
        stage.space.budget.growth.spend(len(stage.working_dir) * (len(command.paths) + len(command.heredocs)))
        self._is_linked = command.link and not command.chmod and stage.space.plan.daemon.supports("mergeop")
        if command.link and owners.has_name(self._common.owner):
            # A linked layer has no /etc/passwd.
            cause = "user and group names can't be resolved when used with --link, use numeric uid[:gid] instead"
            raise BuildError(f"--chown={command.chown}: {cause}")
        self._common.mode, self._common.modeStr = _mode(command.chmod)
        if command.checksum and len(command.paths) != 1:
            raise BuildError("checksum can't be specified for multiple sources")
        if command.checksum and not is_http(command.paths[0]) and not giturl.parse(command.paths[0]):
            raise BuildError("checksum requires HTTP(S) or Git sources")
        name = stage.shown(stage.step.instruction.text, stage.style)
        self._label = Label(stage.next_prefix(stage.platform), name)

    def _source_stage(self) -> Filesystem | None:
        stage, (ref,) = self._stage, self._stage.step.sources
        source = stage.space.source(ref, stage.place) if ref else None
        if source is None and isinstance(ref, StageRef):
            cause = f"it needs to be defined before current stage {quote(stage.stage.written.title)}"
            raise stage.too_late(f"cannot copy from stage {quote(self._command.source)}, {cause}", ref.number)
        return source

    def run(self, origins: list[Origin], bodies: list[str]) -> None:
        """There is an origin for each path, and a body for each heredoc."""
        stage, command = self._stage, self._command
        actions = list(map(self._from_path, command.paths, origins))
        actions += map(self._from_heredoc, command.heredocs, bodies)
        label = self._label._replace(place=stage.place, ignore_cache=stage.skips_cache)
        if self._is_linked:
            self._link(actions, label)
        else:
            stage.build_on(self._file_op(stage.root, actions, label))
        flags = {"--parents": command.parents, f"--chown={command.chown}": command.chown}
        flags[f"--chmod={command.chmod}"] = command.chmod
        stage.record(
            stage.step.instruction.kind,
            *(flag for flag, given in flags.items() if given),
            *command.paths,
            *(f"<<{heredoc.name}" for heredoc in command.heredocs),
            command.destination,
            "# buildkit",
            adds_layer=True,
        )

    def _file_op(self, base: Output | None, actions: list[FileAction], label: Label) -> Output:
        # An older daemon would ignore these fields, and copy something else.
        op = files.FileOp(base, actions, label)
        self._stage.record_reads(op)
        if self._command.excludes or self._command.parents:
            op.undeclared_caps |= {"file.copy.includeexcludepatterns"}
        if self._common.modeStr:
            # No daemon announces file.copy.modestring. This one came in the same release.
            op.undeclared_caps |= {"exec.validexitcode"}
        return self._stage.checked(op)

    def _link(self, actions: list[FileAction], label: Label) -> None:
        stage, group, name = self._stage, os.urandom(12).hex(), printable(f"{label.prefix}{label.name}")
        weak, strong = (pb.ProgressGroup(id=group, name=name, weak=weak) for weak in (True, False))
        layer = self._file_op(None, actions, label._replace(group=weak))
        if stage.root:
            layer = stage.checked(
                MergeOp([stage.root, layer], label._replace(prefix=f"{label.prefix}LINK ", group=strong))
            )
        stage.build_on(layer)

    def _change(self, source: str) -> pb.FileActionCopy:
        change = pb.FileActionCopy()
        change.CopyFrom(self._common)
        change.src = paths.rooted(source)
        return change

    def _from_heredoc(self, heredoc: Heredoc, body: str) -> FileAction:
        name = ospaths.without_drive(heredoc.name, self._system)
        return FileAction(
            self._change(name), files.inline_file(paths.rooted(name), 0o644, to_bytes(body), INLINE_DOCUMENT)
        )

    def _from_path(self, path: str, origin: Origin) -> FileAction:
        repository = giturl.parse(path)
        if not repository and not is_http(path):
            return self._from_files(path, origin)
        if not isinstance(self._command, Add):
            raise BuildError(f"source can't be a {'git ref' if repository else 'URL'} for COPY")
        if not is_http(path):
            self._stage.note_idle(path)
        return self._from_git(repository) if repository else self._from_download(path)

    def _from_git(self, url: giturl.GitUrl) -> FileAction:
        command = self._command
        if {command.keep_git_dir, url.keep_git_dir} == {True, False}:
            raise BuildError("inconsistent keep-git-dir configuration")
        if command.checksum and url.checksum and command.checksum != url.checksum:
            raise BuildError(f"checksum mismatch {quote(command.checksum)} != {quote(url.checksum)}")
        if url.keep_git_dir is not None:
            # As in stock, one URL's choice holds for the URLs after it.
            self._command = command = command._replace(keep_git_dir=url.keep_git_dir)
        url = url._replace(keep_git_dir=command.keep_git_dir, checksum=command.checksum or url.checksum, mtime="")
        return FileAction(
            self._change("/"), self._stage.checked(sources.git(url, self._label, self._stage.options.git_switches))
        )

    def _from_download(self, url: str) -> FileAction:
        name, checksum = sources.download_name(url), self._command.checksum
        change = self._change(name)
        change.attemptUnpackDockerCompatibility = bool(self._command.unpack)
        download = sources.http(url, name, self._label._replace(command=""), checksum and check_digest(checksum))
        return FileAction(change, self._stage.checked(download))

    def _from_files(self, path: str, origin: Origin) -> FileAction:
        stage, command = self._stage, self._command
        source = self._from or stage.context()
        if not self._from:
            _check_not_ignored(stage, path)
        folder, pivot, below = path.partition("/./") if command.parents else (path, "", "")
        if command.parents and not pivot:
            folder, below = "/", path
        change = self._change(ospaths.absolute("/", folder, self._system))
        if command.parents:
            pattern = ospaths.absolute("/", below, self._system)
            change.include_patterns.append(pattern.removeprefix("/"))
            if not has_wildcard(folder) and not has_wildcard(pattern):
                change.required_paths.append(ospaths.absolute("/", paths.join(folder, pattern), self._system))
        change.followSymlink = change.dirCopyContents = change.allowWildcard = change.allowEmptyWildcard = True
        change.attemptUnpackDockerCompatibility = isinstance(command, Add) if command.unpack is None else command.unpack
        if source.reading:
            wanted = Wanted(change.src[1:], True, tuple(change.include_patterns), command.excludes)
            stage.read(source, path, wanted, origin)
        return FileAction(change, source.root)


def _mode(chmod: str) -> tuple[int, str]:
    """An octal mode, or a symbolic one."""
    if not chmod:
        return files.KEEP_MODE, ""
    if chmod[0] in "0123456789":
        mode = unsigned(chmod, 12, 8)
        if mode is None:
            raise BuildError(f"invalid chmod parameter: '{chmod}'. it should be octal string and between 0 and 07777")
        return mode, ""
    if not re.fullmatch(f"{_SYMBOLIC_MODE}(?:,{_SYMBOLIC_MODE})*+", chmod):
        raise BuildError(f"invalid syntax in --chmod={chmod}")
    return 0, chmod


def _check_not_ignored(stage: StageState, path: str) -> None:
    ignored, path = stage.space.ignored(stage.stage.written.file.source), paths.clean(path)
    if ignored.has_removals or (path in (".", "/") and not {"*", "**", "**/*"}.intersection(ignored.patterns)):
        return
    if ignored.match(path):
        stage.report(rules.COPY_IGNORED_FILE, stage.step.instruction.kind.title(), quote(path))
