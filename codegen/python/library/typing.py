"""Annotations are never evaluated, so these serve only as aliases and as bases."""

from collections import namedtuple as _namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

TYPE_CHECKING = False

Dict = TypedDict = dict
FrozenSet = frozenset
List = list
Set = set
Tuple = tuple
Type = type


class Generic: ...


class Protocol: ...


class Any: ...


def _unchanged(value):
    return value


final = no_type_check = overload = override = runtime_checkable = _unchanged


def cast(type, value):
    return value


def NewType(name, type):
    return _unchanged


def TypeVar(name, *constraints, **options):
    return Any


class _NamedTupleMeta(type):
    def __new__(meta, name, bases, namespace):
        if not bases:
            return type.__new__(meta, name, bases, namespace)
        fields = list(namespace.get("__annotations__", ()))
        defaults = [namespace.pop(field) for field in fields if field in namespace]
        return type(name, (_namedtuple(name, fields, defaults=defaults),), namespace)

    def __call__(cls, name, fields):
        return _namedtuple(name, [field for field, _ in fields])


class NamedTuple(metaclass=_NamedTupleMeta): ...
