"""Abstract methods are not enforced."""

ABCMeta = type


class ABC: ...


def abstractmethod(function):
    return function
