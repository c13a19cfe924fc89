"""`user[:group]`, as `--chown` and USER give it. Names are looked up later, by the daemon, in the op's base."""

from multidf.base.gocompat.text import quote, signed, unsigned
from multidf.base.pb import ops_pb2 as pb
from multidf.compiler.lower.stage import StageState


def owner(stage: StageState, spec: str) -> pb.ChownOpt | None:
    if not spec:
        return None
    user, colon, group = spec.partition(":")
    # Stock 1.26 takes an empty group for root's.
    has_group = bool(colon if stage.options.is_stock_1_26 else group)
    return pb.ChownOpt(user=_account(stage, user), group=_account(stage, group) if has_group else None)


def has_name(owner: pb.ChownOpt) -> bool:
    return owner.user.HasField("byName") or owner.group.HasField("byName")


def _account(stage: StageState, name: str) -> pb.UserOpt:
    if name in ("root", ""):
        return pb.UserOpt(byID=0)
    number = signed(name, 32) if stage.options.is_stock_1_26 else unsigned(name, 32)
    if number is None and stage.root is None and signed(name, 32) is not None:
        stage.tolerate(f"the id {quote(name)} has a sign, so it is a name, and an empty stage has no names")
        number = signed(name, 32)
    if number is None:
        return pb.UserOpt(byName=pb.NamedUserOpt(name=name))
    return pb.UserOpt(byID=number % 2**32)
