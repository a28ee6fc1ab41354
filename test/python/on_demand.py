"""A module that makes some of its members when they are asked for."""

KNOWN = 3


def __getattr__(name):
    return name
