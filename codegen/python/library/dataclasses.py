import copy as _copy

MISSING = object()


class FrozenInstanceError(AttributeError): ...


class Field:
    def __init__(
        self,
        *,
        default=MISSING,
        default_factory=MISSING,
        init=True,
        repr=True,
        compare=True,
        **ignored,
    ):
        self.default = default
        self.default_factory = default_factory
        self.init = init
        self.repr = repr
        self.compare = compare


field = Field


def fields(value):
    return tuple(value.__dataclass_fields__.values())


def is_dataclass(value):
    return hasattr(value, "__dataclass_fields__")


def _convert(value, make):
    if is_dataclass(value):
        return make([(f.name, _convert(getattr(value, f.name), make)) for f in fields(value)])
    if type(value) in (list, tuple):
        return type(value)(_convert(item, make) for item in value)
    if isinstance(value, dict):
        return {key: _convert(item, make) for key, item in value.items()}
    return _copy.deepcopy(value)


def asdict(value):
    return _convert(value, dict)


def astuple(value):
    return _convert(value, lambda pairs: tuple(item for _, item in pairs))


def replace(value, /, **changes):
    kept = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
    return type(value)(**{**kept, **changes})


def _initializer(cls):
    def __init__(self, /, *values, **named):
        names = cls.__match_args__
        if len(values) > len(names) or any(name not in names[len(values) :] for name in named):
            raise TypeError(f"{cls.__name__}() takes the fields {names}, once each")
        named.update(zip(names, values))
        for f in fields(cls):
            value = named.get(f.name, f.default)
            if value is MISSING and f.default_factory is not MISSING:
                value = f.default_factory()
            if value is not MISSING:
                object.__setattr__(self, f.name, value)
            elif f.init:
                raise TypeError(f"{cls.__name__}() is missing its field {f.name!r}")
        if hasattr(self, "__post_init__"):
            self.__post_init__()

    return __init__


def _key(value):
    return tuple(getattr(value, f.name) for f in fields(value) if f.compare)


def _comparison(compare):
    return lambda a, b: compare(_key(a), _key(b)) if type(a) is type(b) else NotImplemented


def _repr(self):
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _refuse(self, name, value):
    raise FrozenInstanceError(f"cannot assign to field {name!r}")


def _collect_fields(cls):
    found = dict(getattr(cls, "__dataclass_fields__", {}))
    for name, annotation in vars(cls).get("__annotations__", {}).items():
        if annotation in ("ClassVar", "KW_ONLY"):
            continue
        default = getattr(cls, name, MISSING)
        found[name] = default if isinstance(default, Field) else Field(default=default)
        found[name].name = name
        if found[name].default is not MISSING:
            setattr(cls, name, found[name].default)
    return found


def dataclass(cls=None, /, *, init=True, repr=True, eq=True, order=False, frozen=False, **ignored):
    if cls is None:
        return lambda cls: dataclass(cls, init=init, repr=repr, eq=eq, order=order, frozen=frozen)
    cls.__dataclass_fields__ = _collect_fields(cls)
    cls.__match_args__ = tuple(f.name for f in fields(cls) if f.init)
    for name, wanted, method in [
        ("__init__", init, _initializer(cls)),
        ("__repr__", repr, _repr),
        ("__eq__", eq, _comparison(lambda a, b: a == b)),
        ("__lt__", order, _comparison(lambda a, b: a < b)),
        ("__le__", order, _comparison(lambda a, b: a <= b)),
        ("__hash__", eq and frozen, lambda self: hash(_key(self))),
        ("__setattr__", frozen, _refuse),
    ]:
        if wanted and name not in vars(cls):
            setattr(cls, name, method)
    return cls
