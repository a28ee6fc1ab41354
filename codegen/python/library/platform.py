import sys as _sys


def python_version():
    return _sys.version


def system():
    return "Linux"
