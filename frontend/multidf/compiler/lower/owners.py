"""`user[:group]`, as `--chown` and USER give it. Names are looked up later, by the daemon, in the op's base."""

from multidf.base.gocompat.text import unsigned
from multidf.base.pb import ops_pb2 as pb


def owner(spec: str) -> pb.ChownOpt | None:
    if not spec:
        return None
    user, _, group = spec.partition(":")
    return pb.ChownOpt(user=_account(user), group=_account(group) if group else None)


def has_name(owner: pb.ChownOpt) -> bool:
    return owner.user.HasField("byName") or owner.group.HasField("byName")


def _account(name: str) -> pb.UserOpt:
    number = 0 if name in ("root", "") else unsigned(name, 32)
    return pb.UserOpt(byName=pb.NamedUserOpt(name=name)) if number is None else pb.UserOpt(byID=number)
