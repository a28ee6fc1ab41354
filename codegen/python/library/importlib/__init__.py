import _interpreter


def import_module(name, package=None):
    module = _interpreter.find_module(package + name if name.startswith(".") else name)
    if not _interpreter.is_unknown(module) and module is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    return module
