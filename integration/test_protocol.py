"""Our protos against the daemon's own description of itself."""

import pytest

from integration.support.gateway import BRIDGE, connect
from multidf.base.pb import gateway_pb2


def assert_compatible(ours, theirs, seen):
    if (ours.full_name, theirs.full_name) in seen:
        return
    seen.add((ours.full_name, theirs.full_name))
    for field in ours.fields:
        twin = theirs.fields_by_number[field.number]
        where = f"{theirs.full_name}.{twin.name}"
        # A string is read as bytes where it may not be UTF-8. On the wire they are the same.
        kinds = (twin.type, twin.TYPE_BYTES) if twin.type == twin.TYPE_STRING else (twin.type,)
        assert (field.name, field.is_repeated) == (twin.name, twin.is_repeated) and field.type in kinds, where
        assert bool(field.containing_oneof) == bool(twin.containing_oneof), where
        if field.enum_type:
            values = {(value.name, value.number) for value in twin.enum_type.values}
            assert {(value.name, value.number) for value in field.enum_type.values} <= values, where
        if field.message_type:
            assert_compatible(field.message_type, twin.message_type, seen)


@pytest.mark.parametrize(
    "method", list(gateway_pb2.DESCRIPTOR.services_by_name["LLBBridge"].methods), ids=lambda each: each.name
)
def test_calls(rig, method):
    theirs = connect(rig.socket)[1].FindServiceByName(BRIDGE).methods_by_name[method.name]
    assert_compatible(method.input_type, theirs.input_type, set())
    assert_compatible(method.output_type, theirs.output_type, set())


def test_ops(rig):
    ours, seen = gateway_pb2.DESCRIPTOR.dependencies[0].message_types_by_name["Op"], set()
    assert_compatible(ours, connect(rig.socket)[1].FindMessageTypeByName("pb.Op"), seen)
    assert ("multidf.llb.FileActionCopy", "pb.FileActionCopy") in seen
