"""Start-up is most of a small build's time. This spares the frontend the imports that its libraries never use."""

import _thread
import sys
from types import ModuleType, SimpleNamespace

_SILENT_LOGGER = SimpleNamespace(debug=lambda *_: None)
# The modules that hpack and protobuf import, wanted or not, each with the little that they do use of it.
_STAND_INS: dict[str, dict[str, object]] = {
    "copy": {},
    "logging": {"getLogger": lambda _: _SILENT_LOGGER},
    "threading": {"Lock": _thread.allocate_lock},
    "warnings": {},
    "google.protobuf.descriptor_pb2": {},
    "google.protobuf.internal.python_message": {},
    # Our messages hold none of protobuf's well-known types.
    "google.protobuf.internal.well_known_types": {"WKTBASES": {}},
}


class _StandIn(ModuleType):
    """Imports the real module if anything else is asked of it, so nothing breaks if that happens after all."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        __import__(self.__name__)
        return getattr(sys.modules[self.__name__], name)


def import_libraries() -> None:
    """Only these libraries see the stand-ins. Whatever is imported later gets the real modules."""
    for name, attributes in _STAND_INS.items():
        stand_in = _StandIn(name)
        vars(stand_in).update(attributes)
        sys.modules.setdefault(name, stand_in)

    for name in _STAND_INS:
        if isinstance(sys.modules.get(name), _StandIn):
            del sys.modules[name]
