"""Abstract types, good for annotations and for isinstance."""


class _Abstract(type):
    def __instancecheck__(cls, value):
        return issubclass(type(value), cls) or cls._accepts(value)


def _abstract(name, accepts):
    return _Abstract(name, (), {"_accepts": staticmethod(accepts)})


Callable = _abstract("Callable", callable)
Mapping = _abstract("Mapping", lambda value: isinstance(value, dict))
Set = _abstract("Set", lambda value: isinstance(value, (set, frozenset)))
Sequence = _abstract("Sequence", lambda value: isinstance(value, (list, tuple, str, bytes, range)))
Iterator = _abstract(
    "Iterator", lambda value: isinstance(value, type(iter(()))) or hasattr(value, "__next__")
)
Iterable = _abstract(
    "Iterable",
    lambda value: (
        isinstance(value, (Sequence, Mapping, Set, Iterator)) or hasattr(value, "__iter__")
    ),
)
