class auto:
    pass


def unique(cls):
    return cls


def _is_member(name, value):
    is_method = isinstance(value, (type(unique), property, staticmethod, classmethod))
    return not name.startswith("_") and not is_method


class EnumMeta(type):
    def __init__(cls, name, bases, namespace):
        cls.__members__ = {}
        cls._distinct = []
        for name, value in namespace.items():
            if _is_member(name, value):
                cls._add(name, cls._next_value(name) if isinstance(value, auto) else value)

    def _add(cls, name, value):
        member = next((other for other in cls._distinct if other.value == value), None)
        if member is None:
            args = value if isinstance(value, tuple) else (value,)
            member = cls.__new__(cls, *args)
            member.name = name
            member.value = value
            member.__init__(*args)
            cls._distinct.append(member)
        cls.__members__[name] = member
        setattr(cls, name, member)

    def __call__(cls, value, names=None):
        if names is not None:
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            members = names if isinstance(names, dict) else {name: auto() for name in names}
            return type(cls)(value, (cls,), members)
        for member in cls._distinct:
            if member is value or member.value == value:
                return member
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")

    def __getitem__(cls, name):
        return cls.__members__[name]

    def __iter__(cls):
        return iter(cls._distinct)

    def __len__(cls):
        return len(cls._distinct)


EnumType = EnumMeta


class Enum(metaclass=EnumMeta):
    @classmethod
    def _next_value(cls, name):
        return cls._distinct[-1].value + 1 if cls._distinct else 1

    def __repr__(self):
        return f"<{type(self).__name__}.{self.name}: {self.value!r}>"

    def __str__(self):
        return f"{type(self).__name__}.{self.name}"


class IntEnum(int, Enum):
    def __str__(self):
        return str(self.value)


class StrEnum(str, Enum):
    @classmethod
    def _next_value(cls, name):
        return name.lower()

    def __str__(self):
        return self.value
