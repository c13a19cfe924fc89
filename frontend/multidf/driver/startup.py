"""Start-up is most of a small build's time. This spares the frontend process the imports that it never uses."""

import sys
from types import ModuleType

# grpcio imports its asyncio API and its means of logging, and protobuf its pure-Python messages, wanted or not.
_UNUSED = (
    "asyncio",
    "inspect",
    "grpc.aio",
    "traceback",
    "pkgutil",
    "calendar",
    "google.protobuf.internal.python_message",
)


class _Deferred(ModuleType):
    """Stands in for a module until something is asked of it, so nothing breaks if that happens after all."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
            __import__(self.__name__)
        return getattr(sys.modules[self.__name__], name)


def defer_unused_imports() -> None:
    for name in _UNUSED:
        sys.modules.setdefault(name, _Deferred(name))
