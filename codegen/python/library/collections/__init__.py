class _NamedTuple(tuple):
    def __new__(cls, /, *values, **named):
        if len(values) == len(cls._fields) and not named:
            return tuple.__new__(cls, values)
        rest = cls._fields[len(values) :]
        if len(values) > len(cls._fields) or any(name not in rest for name in named):
            raise TypeError(f"{cls.__name__}() takes the fields {cls._fields}, once each")
        named = {**cls._field_defaults, **named}
        for name in rest:
            if name not in named:
                raise TypeError(f"{cls.__name__}() is missing its field {name!r}")
        return tuple.__new__(cls, (*values, *[named[name] for name in rest]))

    @classmethod
    def _make(cls, iterable):
        return cls(*iterable)

    def _asdict(self):
        return dict(zip(self._fields, self))

    def _replace(self, /, **changes):
        return type(self)(**{**self._asdict(), **changes})


def namedtuple(typename, field_names, *, defaults=None, module=None):
    if isinstance(field_names, str):
        field_names = field_names.replace(",", " ").split()
    fields = tuple(field_names)
    defaults = tuple(defaults or ())
    members = {
        "_fields": fields,
        "__match_args__": fields,
        "_field_defaults": dict(zip(fields[len(fields) - len(defaults) :], defaults)),
    }
    return type(typename, (_NamedTuple,), members)


class OrderedDict(dict):
    def move_to_end(self, key):
        self[key] = self.pop(key)


class defaultdict(dict):
    def __init__(self, default_factory=None, /, *args, **items):
        super().__init__(*args, **items)
        self.default_factory = default_factory

    def __missing__(self, key):
        if self.default_factory is None:
            raise KeyError(key)
        return self.setdefault(key, self.default_factory())
