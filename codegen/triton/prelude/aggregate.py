"""@triton.aggregate: classes whose fields may be run-time values.

A finished instance keeps its fields in one tuple, `_members`, which is all that control flow looks
at. Unlike a tuple's, its constants stay constants when it is assigned.
"""

import functools

import triton


class _Field:
    def __init__(self, index, default):
        self.index, self.default = index, default

    def __get__(self, instance, owner):
        return self if instance is None else instance._members[self.index]


class _Method:
    """Binds a jit or constexpr function, as Python binds a plain one."""

    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        return self.function if instance is None else functools.partial(self.function, instance)

    def __call__(self, instance, *args):
        """The evaluator calls a special method, such as __add__, without binding it first."""
        return self.function(instance, *args)


class _Draft:
    """What a class's own __init__ sees as `self`."""


def _with_members(self, members):
    twin = object.__new__(type(self))
    twin._members = members
    return twin


def _assign_arguments(draft, names, args, keywords):
    if len(args) > len(names):
        raise TypeError(f"expected at most {len(names)} fields, not {len(args)}")
    for name, value in list(zip(names, args)) + list(keywords.items()):
        setattr(draft, name, value)


def _finish(self, given):
    cls = type(self)
    for name in given:
        if name not in cls._names:
            raise TypeError(f"{cls.__name__} has no field '{name}'")
    members = tuple(given.get(name, getattr(cls, name).default) for name in cls._names)
    for name, value in zip(cls._names, members):
        if value is _Draft:
            raise TypeError(f"the field '{name}' of {cls.__name__} was given no value")
    self._members = members


def _construct(self, *args, **keywords):
    draft, own_init = _Draft(), type(self)._own_init
    if own_init is None:
        _assign_arguments(draft, self._names, args, keywords)
    else:
        own_init(draft, *args, **keywords)
    _finish(self, vars(draft))


def _aggregate(cls):
    own = dict(vars(cls))
    inherited = getattr(cls, "_names", ())
    cls._names = inherited + tuple(n for n in own.get("__annotations__", {}) if n not in inherited)
    for name, member in own.items():
        if isinstance(member, (triton.JITFunction, triton.language._ConstexprFunction)):
            setattr(cls, name, _Method(member))
    for index, name in enumerate(cls._names):
        default = getattr(cls, name).default if name in inherited and name not in own else _Draft
        setattr(cls, name, _Field(index, own.get(name, default)))
    cls._own_init = staticmethod(own.get("__init__"))
    cls.__init__ = _construct
    cls._with_members = _with_members
    return cls


def aggregate_replace(instance, **changes):
    twin = object.__new__(type(instance))
    _finish(twin, {**dict(zip(instance._names, instance._members)), **changes})
    return twin
