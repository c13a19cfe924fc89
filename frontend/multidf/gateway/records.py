"""A stand-in for `typing.NamedTuple` in the frontend's process, which makes equal classes in a fifth of the time.

The real one checks every annotation and compiles a constructor for every class. Here, classes with the same number of
fields share one compiled constructor, under their own names for its arguments.
"""

import sys
import typing
from _collections import _tuplegetter  # type: ignore[import-not-found]
from collections.abc import Callable, Iterable
from functools import cache
from types import CodeType, FunctionType
from typing import Any, Self

_REAL: Any = typing.NamedTuple


class _Record(tuple[Any, ...]):
    """The methods that every named tuple has."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    @classmethod
    def _make(cls, values: Iterable[object]) -> Self:
        construct: Callable[..., Self] = cls
        return construct(*values)

    def _replace(self, /, **changes: object) -> Self:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"Got unexpected field names: {list(changes)}")
        return changed

    def _asdict(self) -> dict[str, object]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[object, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


@cache
def _constructor_code(field_count: int) -> CodeType:
    arguments = "".join(f"_{number}, " for number in range(field_count))
    code: CodeType = eval(f"lambda _cls, {arguments}: new_tuple(_cls, ({arguments}))").__code__
    return code


class _Maker(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        fields = tuple(body.get("__annotations__", ()))
        defaults = {field: body[field] for field in fields if field in body}
        code = _constructor_code(len(fields)).replace(co_varnames=("_cls", *fields))
        body["__new__"] = FunctionType(code, {"new_tuple": tuple.__new__}, "__new__", tuple(defaults.values()))
        body |= {field: _tuplegetter(number, None) for number, field in enumerate(fields)}
        body |= {"__slots__": (), "__match_args__": fields, "_fields": fields, "_field_defaults": defaults}
        # A generic record has `Generic` as a further base.
        return type(name, (_Record, *bases[1:]), body)

    def __call__(cls, *arguments: Any, **named: Any) -> Any:
        """A library may call NamedTuple instead of deriving from it."""
        return _REAL(*arguments, **named)


def install() -> None:
    # From 3.14 on, the body of a class no longer holds its annotations.
    if sys.version_info < (3, 14):
        vars(typing)["NamedTuple"] = type.__new__(_Maker, "NamedTuple", (), {})
