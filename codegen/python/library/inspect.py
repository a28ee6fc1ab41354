from types import FunctionType as _FunctionType


class Parameter:
    POSITIONAL_ONLY, POSITIONAL_OR_KEYWORD, VAR_POSITIONAL, KEYWORD_ONLY, VAR_KEYWORD = range(5)

    class empty: ...

    def __init__(self, name, kind, default=empty):
        self.name = name
        self.kind = kind
        self.default = default


class Signature:
    empty = Parameter.empty

    def __init__(self, parameters):
        self.parameters = {parameter.name: parameter for parameter in parameters}


def unwrap(function):
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return function


def signature(function, *, eval_str=False):
    is_bound = isclass(function) or hasattr(function, "__self__")
    function = unwrap(function.__init__ if isclass(function) else function)
    if not hasattr(function, "__parameters__"):
        raise ValueError(f"no signature is known for {function!r}")
    return Signature([Parameter(*parts) for parts in function.__parameters__[is_bound:]])


def isclass(value):
    return isinstance(value, type)


def isfunction(value):
    return isinstance(value, _FunctionType)
