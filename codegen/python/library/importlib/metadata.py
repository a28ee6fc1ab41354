"""A distribution's version is taken to be the __version__ of the module of the same name."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec

import _interpreter


class PackageNotFoundError(ModuleNotFoundError): ...


def version(distribution_name):
    name = distribution_name.replace("-", "_")
    if _find_spec(name) is None:
        raise PackageNotFoundError(distribution_name)
    missing = _interpreter.unknown(f"{name}.__version__", "the package does not state it")
    return getattr(_import_module(name), "__version__", missing)
