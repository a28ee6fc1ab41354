from types import SimpleNamespace as _Spec

import _interpreter

# A module's statements run when they are needed, so loading one has nothing to do.
_loader = _Spec(exec_module=lambda module: None)


def find_spec(name, package=None):
    module = _interpreter.find_module(name)
    is_found = _interpreter.is_unknown(module) or module is not None
    return _Spec(name=name, loader=_loader) if is_found else None


def module_from_spec(spec):
    return _interpreter.find_module(spec.name)
