import _interpreter

FunctionType = LambdaType = type(lambda: None)
ModuleType = type(_interpreter)
NoneType = type(None)
MappingProxyType = dict
MethodType = _interpreter.method


class SimpleNamespace:
    def __init__(self, /, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)

    def __eq__(self, other):
        return isinstance(other, SimpleNamespace) and vars(self) == vars(other)

    def __repr__(self):
        return f"namespace({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
