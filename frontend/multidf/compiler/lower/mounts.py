"""The mounts of a RUN."""

from collections import defaultdict

from multidf.base.diagnostics import limits
from multidf.base.diagnostics.errors import BuildError
from multidf.base.files.context import Wanted
from multidf.base.gocompat import paths
from multidf.base.gocompat.text import quote
from multidf.base.llb import files
from multidf.base.llb.execs import Mount
from multidf.base.llb.ops import Label, Output
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.facts.needs import Origin
from multidf.compiler.link.stages import Ref, StageRef
from multidf.compiler.lower import ospaths
from multidf.compiler.lower.stage import Parameter, StageState
from multidf.compiler.syntax.expand import is_plain
from multidf.compiler.syntax.instructions import Run
from multidf.compiler.syntax.mounts import MountOptions, mount_options
from multidf.compiler.syntax.template import Style

_SHARING = {"": pb.SHARED, "shared": pb.SHARED, "private": pb.PRIVATE, "locked": pb.LOCKED}


def add_mounts(stage: StageState, command: Run, process: pb.ExecOp) -> list[Mount]:
    """The filesystem mounts. Secrets and ssh sockets go straight into the process."""
    style, shared = stage.style, stage.space.shared_mounts
    keys = [(spec, ref, style.escape) for (spec, _), ref in zip(command.mounts, stage.step.sources, strict=True)]
    parsed = [shared.get(key) or _read(stage, key[0], style) for key in keys]
    mounts, sockets = [], []
    for key, each in zip(keys, parsed, strict=True):
        if isinstance(each, Mount):
            mounts.append(each)
            continue
        (spec, ref, _), (options, origin) = key, each
        if options.type == "secret":
            _add_secret(stage, options, process)
        elif options.type == "ssh":
            sockets.append(options)
        else:
            mounts.append(_filesystem(stage, options, ref, origin))
            if is_plain(spec, style) and _is_alike_for_all(stage, options, ref):
                shared[key] = mounts[-1]
    for number, options in enumerate(sockets):
        _add_socket(stage, options, number, process)
    return mounts


def _is_alike_for_all(stage: StageState, options: MountOptions, ref: Ref | None) -> bool:
    """Whether it binds the final files of a stage, in a way that owes nothing to the user and records no read."""
    if options.type != "bind" or not options.stage or not options.target.startswith("/"):
        return False
    if not isinstance(ref, StageRef) or ref.number in stage.space.replaced:
        return False
    source = stage.space.stage_files.get(ref.number)
    return source is not None and source.reading is None


def _read(stage: StageState, spec: str, style: Style) -> tuple[MountOptions, Origin]:
    """A mount's options, and what the choice of its files depends on. Its target, for one, chooses none."""
    if is_plain(spec, style):
        return mount_options(spec, None), Origin.NONE
    origins: defaultdict[str, Origin] = defaultdict(lambda: Origin.NONE)

    def fill(word: str) -> str:
        value, origin = stage.trace(word)
        origins[value] |= origin
        return value

    options = mount_options(spec, fill)
    if origins[options.type] and options.type != "bind" and not options.stage:
        # On another platform or base image it may be a bind mount.
        stage.may_read(stage.context(), origins[options.type])
    return options, origins[options.source]


def _filesystem(stage: StageState, options: MountOptions, ref: Ref | None, origin: Origin) -> Mount:
    kind, target = options.type, options.target
    if not target.startswith("/"):
        target = paths.join("/", stage.working_dir, target)
        stage.space.budget.growth.spend(limits.size_of(target))
    root = _source(stage, options, ref, origin)
    if target == "/":
        raise BuildError('invalid mount target "/"')
    selector, read_only = options.selector, bool(options.read_only)
    if kind == "bind":
        return Mount(target, root, selector, read_only)
    if kind == "tmpfs":
        return Mount(target, None, selector, read_only, tmpfs=pb.TmpfsOpt(size=options.size))
    if not selector and (options.uid, options.gid, options.mode) != (None, None, None):
        root, selector = _owned_folder(root, options), "/cache"
    name = f"{stage.options.sandbox.cache_namespace}/{options.id or paths.clean(options.target)}"
    return Mount(target, root, selector, read_only, cache=pb.CacheOpt(ID=name, sharing=_SHARING[options.sharing]))


def _source(stage: StageState, options: MountOptions, ref: Ref | None, origin: Origin) -> Output | None:
    if ref and (options.stage or options.type == "cache"):
        source = stage.space.source(ref, stage.place)
        if source is None:
            assert isinstance(ref, StageRef)
            route = f"{quote(options.stage or 'scratch')} to {quote(options.target)}"
            problem = f"cannot mount from stage {route}, stage needs to be defined before current command"
            raise stage.too_late(problem, ref.number)
    elif options.type == "bind":
        source = stage.context()
    else:
        if options.type == "tmpfs":
            stage.note_idle(options.source)
        return None
    if source.reading:
        stage.read(source, options.source, Wanted(options.selector[1:]), origin)
        # The daemon keys a writable cache mount by all of its source, not by what is selected.
        source.reading.is_built_on |= options.type == "cache"
    return source.root


def _owned_folder(root: Output | None, options: MountOptions) -> Output:
    owner = pb.ChownOpt(user=pb.UserOpt(byID=options.uid or 0), group=pb.UserOpt(byID=options.gid or 0))
    mode = 0o755 if options.mode is None else options.mode & 0o777
    make = pb.FileActionMkDir(path="/cache", mode=mode, owner=owner, timestamp=files.NO_TIMESTAMP)
    return Output(files.FileOp(root, [files.FileAction(make)], Label("[internal] setting cache mount permissions")))


def _credential(name: str, options: MountOptions, default_mode: int) -> pb.CredentialOpt:
    mode = default_mode if options.mode is None else options.mode
    return pb.CredentialOpt(ID=name, uid=options.uid, gid=options.gid, mode=mode, optional=not options.required)


def _windows_secret_target(options: MountOptions) -> str:
    target = options.target.replace("\\", "/")
    name = options.source or options.id or paths.base(target)
    example = f"on Windows, e.g. --mount=type=secret,id={name},target=C:/path/to/secret"
    if target and not ospaths.is_absolute(target, "windows"):
        raise BuildError(f"secret target {quote(target)} must be an absolute path with forward slashes {example}")
    if not target and options.env is None:
        raise BuildError(f"secret target is required {example}")
    return target


def _add_secret(stage: StageState, options: MountOptions, process: pb.ExecOp) -> None:
    target = _windows_secret_target(options) if stage.platform.os == "windows" else options.target
    name = options.source or options.id or paths.base(target)
    stage.interface.secrets.setdefault(name, Parameter(stage.step.instruction, required=options.required))
    if options.env is not None:
        process.secretenv.add(ID=name, name=options.env, optional=not options.required)
    if target or options.env is None:
        target = target or f"/run/secrets/{paths.base(name)}"
        process.mounts.add(input=-1, dest=target, mountType=pb.SECRET, secretOpt=_credential(name, options, 0o400))


def _add_socket(stage: StageState, options: MountOptions, number: int, process: pb.ExecOp) -> None:
    if options.source:
        raise BuildError("ssh does not support source")
    stage.interface.ssh.setdefault(
        options.id or "default", Parameter(stage.step.instruction, required=options.required)
    )
    target = options.target or f"/run/buildkit/ssh_agent.{number}"
    process.mounts.add(input=-1, dest=target, mountType=pb.SSH, SSHOpt=_credential(options.id, options, 0o600))
    if number == 0 and stage.variables.get("SSH_AUTH_SOCK") is None:
        process.meta.env.append(f"SSH_AUTH_SOCK={target}")
