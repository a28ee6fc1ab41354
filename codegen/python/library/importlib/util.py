from types import SimpleNamespace as _Spec

import _interpreter


def find_spec(name, package=None):
    module = _interpreter.find_module(name)
    return _Spec(name=name) if _interpreter.is_unknown(module) or module is not None else None
