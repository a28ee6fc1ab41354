"""The decorators with which a file adds to the language."""

import functools

import triton
import triton.language as tl


def _as_given_to_builtin(value):
    return tl.constexpr(value) if isinstance(value, (int, float, str, tl.dtype)) else value


def builtin(function):
    """It is plain Python, which may ask a constant for its `value`. Its `_semantic` is None."""

    @functools.wraps(function)
    def call(*args, **keywords):
        keywords = {name: _as_given_to_builtin(value) for name, value in keywords.items()}
        return function(*map(_as_given_to_builtin, args), **{"_semantic": None, **keywords})

    return triton.constexpr_function(call)


extern = builtin


def must_use_result(x, s=True):
    """Dropping the result is no error here. With only a message, it gives the decorator."""
    return must_use_result if isinstance(x, str) else x
