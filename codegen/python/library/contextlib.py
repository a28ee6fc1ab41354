import _interpreter


class nullcontext:
    def __init__(self, enter_result=None):
        self.enter_result = enter_result

    def __enter__(self):
        return self.enter_result

    def __exit__(self, *exception):
        return False


class suppress(nullcontext):
    def __init__(self, *exceptions):
        super().__init__()
        self.exceptions = exceptions
        self.__catches_import_errors__ = issubclass(ModuleNotFoundError, exceptions)

    def __exit__(self, kind, exception, traceback):
        return isinstance(exception, self.exceptions)


def contextmanager(function):
    """A generator cannot be suspended, so what it would give to a `with` is unknown."""
    return lambda *args, **options: _interpreter.unknown(
        f"{function.__name__}()", "a generator cannot be used as a context manager"
    )
