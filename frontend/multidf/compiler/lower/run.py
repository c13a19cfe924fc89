"""RUN."""

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.files.decode import has_stray_bytes, to_bytes
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import SPACE
from multidf.base.llb import files
from multidf.base.llb.execs import ExecOp, Mount
from multidf.base.llb.ops import Label
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.lower.copy import INLINE_DOCUMENT
from multidf.compiler.lower.metadata import with_shell
from multidf.compiler.lower.mounts import add_mounts
from multidf.compiler.lower.stage import StageState
from multidf.compiler.request.sandbox import NETWORKS
from multidf.compiler.syntax import heredocs
from multidf.compiler.syntax.instructions import Run

_SCRIPTS = "/dev/pipes/"


def run(stage: StageState, command: Run) -> None:
    sandbox, written, text = stage.options.sandbox, stage.step.instruction.written, stage.step.instruction.text
    stage.read_own_root()
    words, scripts, summary = _command_line(stage, command)
    process = _process(stage, command, words)
    mounts = [Mount("/", stage.root, kept=True), *scripts, *add_mounts(stage, command, process)]
    if not words:
        raise BuildError("arguments are required")
    if sandbox.shm_size > 0:
        mounts.append(Mount("/dev/shm", None, tmpfs=pb.TmpfsOpt(size=sandbox.shm_size)))

    as_written = stage.style._replace(keep_quotes=True, keep_unset=True, keep_escapes=True)
    name = stage.shown(text + summary, as_written, {secret.name: "****" for secret in process.secretenv})
    prefix = stage.next_prefix(stage.process_platform)
    label = Label(
        prefix, written if name == text else name, written, stage.place, stage.skips_cache, resources=sandbox.resources
    )
    op = ExecOp(words, process, mounts, stage.process_platform or stage.space.plan.linked.platform, label)
    if sandbox.process.meta.cgroupParent:
        op.undeclared_caps = frozenset({"exec.meta.cgroup.parent"})
    stage.record_reads(op)
    stage.build_on(stage.checked(op))
    entries = stage.variables.entries()
    arguments = [entries.get(name) or f"{name}={value or ''}" for name, value in stage.args.to_dict().items()]
    count = [f"|{len(arguments)}"] if arguments else []
    stage.record("RUN", *count, *arguments, *words, "# buildkit", adds_layer=True)


def _command_line(stage: StageState, command: Run) -> tuple[tuple[str, ...], list[Mount], str]:
    """The process's arguments, the script that it needs mounted, and what the progress name adds."""
    if not command.heredocs:
        return with_shell(stage.image, command.words) if command.shell_form else command.words, [], ""
    if not command.words:
        raise BuildError("parsing produced an invalid run command: []")
    if not heredocs.marker(command.words[0]):
        return with_shell(stage.image, (heredocs.rejoin(command.words[0], command.heredocs),)), [], ""
    heredoc = command.heredocs[0]
    script, scripts = heredocs.content(heredoc), []
    if script.startswith("#!") and stage.image.platform.os != "windows":
        file = files.inline_file(paths.rooted(heredoc.name), 0o755, to_bytes(script), INLINE_DOCUMENT)
        script, scripts = paths.join(_SCRIPTS, heredoc.name), [Mount(_SCRIPTS, file, "/", read_only=True)]
    first_line, more, _ = heredoc.body.strip(SPACE).partition("\n")
    summary = first_line.removesuffix("\r") + "..." if more else first_line
    return with_shell(stage.image, (script,)), scripts, f" ({summary})"


def _process(stage: StageState, command: Run, words: tuple[str, ...]) -> pb.ExecOp:
    if any(map(has_stray_bytes, words)):
        raise BuildError("the command contains invalid UTF-8, which BuildKit cannot run: save the file as UTF-8")
    process = pb.ExecOp()
    process.CopyFrom(stage.options.sandbox.process)
    meta = process.meta
    environment = stage.variables.entries().values()
    # Each RUN repeats all this in its op and the ARGs in its history, so whatever is large multiplies.
    repeated = (*environment, *stage.image.shell, stage.working_dir, stage.image.user)
    stage.space.budget.repeated.spend(
        limits.size_of("".join(repeated)) + 16 * (len(repeated) + stage.args.size_bound())
    )
    meta.env.extend(environment)
    meta.cwd, meta.user = stage.working_dir, stage.image.user
    if command.network != "default":
        process.network = NETWORKS[command.network]
    if command.network == "host":
        stage.interface.entitlements.add("network.host")
    if command.security == "insecure":
        process.security = pb.INSECURE
        stage.interface.entitlements.add("security.insecure")
    for device in command.devices:
        process.cdiDevices.add(name=device.name, optional=not device.required)
        stage.interface.entitlements.add("device")
    return process
