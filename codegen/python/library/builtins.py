"""The builtins that are not written in C."""

import _interpreter


class BaseException:
    def __new__(cls, *args, **options):
        self = object.__new__(cls)
        self.args = args
        return self

    def __init__(self, *args, **options):
        self.args = args

    def __str__(self):
        return str(self.args[0] if len(self.args) == 1 else self.args or "")

    def __repr__(self):
        return f"{type(self).__name__}({', '.join(repr(arg) for arg in self.args)})"


class Exception(BaseException): ...


class KeyboardInterrupt(BaseException): ...


class SystemExit(BaseException): ...


class ArithmeticError(Exception): ...


class OverflowError(ArithmeticError): ...


class ZeroDivisionError(ArithmeticError): ...


class AssertionError(Exception): ...


class AttributeError(Exception): ...


class ImportError(Exception): ...


class ModuleNotFoundError(ImportError): ...


class LookupError(Exception): ...


class IndexError(LookupError): ...


class KeyError(LookupError): ...


class MemoryError(Exception): ...


class NameError(Exception): ...


class OSError(Exception): ...


class FileNotFoundError(OSError): ...


class PermissionError(OSError): ...


class FileExistsError(OSError): ...


class NotADirectoryError(OSError): ...


class IsADirectoryError(OSError): ...


class TimeoutError(OSError): ...


class ConnectionError(OSError): ...


class EOFError(Exception): ...


class SystemError(Exception): ...


class RuntimeError(Exception): ...


class NotImplementedError(RuntimeError): ...


class RecursionError(RuntimeError): ...


class StopIteration(Exception): ...


class SyntaxError(Exception): ...


class TypeError(Exception): ...


class ValueError(Exception): ...


class UnicodeError(ValueError): ...


class UnicodeDecodeError(UnicodeError): ...


class Warning(Exception): ...


class DeprecationWarning(Warning): ...


class FutureWarning(Warning): ...


class ImportWarning(Warning): ...


class RuntimeWarning(Warning): ...


class UserWarning(Warning): ...


IOError = EnvironmentError = OSError


class staticmethod:
    def __init__(self, function):
        self.__func__ = function

    def __get__(self, instance, owner):
        return self.__func__

    def __call__(self, /, *args, **options):
        return self.__func__(*args, **options)


class classmethod:
    def __init__(self, function):
        self.__func__ = function

    def __get__(self, instance, owner):
        return _interpreter.method(self.__func__, owner)


class property:
    def __init__(self, fget=None, fset=None):
        self.fget = fget
        self.fset = fset

    def setter(self, fset):
        return property(self.fget, fset)

    def __get__(self, instance, owner):
        return self if instance is None else self.fget(instance)

    def __set__(self, instance, value):
        if self.fset is None:
            raise AttributeError("the property has no setter")
        self.fset(instance, value)


def filter(function, iterable):
    return (item for item in iterable if (item if function is None else function(item)))


def map(function, *iterables):
    return (function(*row) for row in zip(*iterables))


def pow(base, exp, mod=None):
    if mod is None:
        return base**exp
    if exp < 0:
        raise ValueError("pow() with a modulus needs an exponent of 0 or more")
    result = 1 % mod
    for bit in bin(exp)[2:]:
        result = result * result % mod * (base % mod if bit == "1" else 1) % mod
    return result


def print(*values, **options):
    pass


class globals:
    """A view that can be read by name, but not listed or changed."""

    def __init__(self):
        self.module = _interpreter.calling_module()

    def __contains__(self, name):
        return hasattr(self.module, name)

    def __getitem__(self, name):
        if name not in self:
            raise KeyError(name)
        return getattr(self.module, name)

    def get(self, name, default=None):
        return getattr(self.module, name, default)


def vars(object):
    return object.__dict__


_reason = "the evaluator does not offer it"
ascii = _interpreter.unknown("ascii", _reason)
bytearray = _interpreter.unknown("bytearray", _reason)
compile = _interpreter.unknown("compile", _reason)
complex = _interpreter.unknown("complex", _reason)
dir = _interpreter.unknown("dir", _reason)
eval = _interpreter.unknown("eval", _reason)
id = _interpreter.unknown("id", _reason)
input = _interpreter.unknown("input", _reason)
locals = _interpreter.unknown("locals", _reason)
memoryview = _interpreter.unknown("memoryview", _reason)
open = _interpreter.unknown("open", _reason)


def exec(*arguments, **options):
    """It is called for its effect, so an unknown result alone would let the caller go on."""
    bool(_interpreter.unknown("exec()", _reason))
