from enum import Enum as _Enum


def _copy(value, copy_part):
    if type(value) in (list, tuple, set):
        return type(value)(copy_part(item) for item in value)
    if type(value) is dict:
        return {key: copy_part(item) for key, item in value.items()}
    if callable(value) or isinstance(value, _Enum) or not hasattr(value, "__dict__"):
        return value
    twin = type(value).__new__(type(value))
    if isinstance(value, (dict, list)):
        base = dict if isinstance(value, dict) else list
        base.__init__(twin, _copy(base(value), copy_part))
    for name, item in vars(value).items():
        object.__setattr__(twin, name, copy_part(item))
    return twin


def copy(value):
    return _copy(value, lambda part: part)


def deepcopy(value, memo=None):
    return _copy(value, deepcopy)
