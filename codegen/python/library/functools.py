_missing = object()


class partial:
    def __init__(self, func, /, *args, **keywords):
        self.func = func
        self.args = args
        self.keywords = keywords

    def __call__(self, /, *args, **keywords):
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


def reduce(function, iterable, initial=_missing):
    items = iter(iterable)
    result = next(items, _missing) if initial is _missing else initial
    if result is _missing:
        raise TypeError("reduce() of nothing, with no initial value")
    for item in items:
        result = function(result, item)
    return result


def update_wrapper(wrapper, wrapped, assigned=(), updated=()):
    for name in ("__module__", "__name__", "__qualname__"):
        value = getattr(wrapped, name, _missing)
        if value is not _missing:
            setattr(wrapper, name, value)
    wrapper.__wrapped__ = wrapped
    return wrapper


def wraps(wrapped, assigned=(), updated=()):
    return lambda wrapper: update_wrapper(wrapper, wrapped)


def cache(function):
    # The name keeps what has been cached so far out of a cache key.
    _unkeyed = {}

    def cached(*args, **keywords):
        key = (args, tuple(map(type, args)), tuple(keywords.items()))
        if key not in _unkeyed:
            _unkeyed[key] = function(*args, **keywords)
        return _unkeyed[key]

    cached.cache_clear = lambda: _unkeyed.clear()
    return update_wrapper(cached, function)


def lru_cache(maxsize=128, typed=False):
    return cache(maxsize) if callable(maxsize) else cache


class cached_property:
    def __init__(self, func):
        self.func = func

    def __get__(self, instance, owner):
        if instance is None:
            return self
        value = self.func(instance)
        object.__setattr__(instance, self.func.__name__, value)
        return value


def total_ordering(cls):
    if not hasattr(cls, "__le__"):
        cls.__le__ = lambda a, b: a < b or a == b
    return cls


def cmp_to_key(compare):
    class Key:
        def __init__(self, value):
            self.value = value

        def __lt__(self, other):
            return compare(self.value, other.value) < 0

    return Key
