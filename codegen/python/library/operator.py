from functools import reduce as _reduce

add = lambda a, b: a + b
sub = lambda a, b: a - b
mul = lambda a, b: a * b
matmul = lambda a, b: a @ b
truediv = lambda a, b: a / b
floordiv = lambda a, b: a // b
mod = lambda a, b: a % b
pow = lambda a, b: a**b
lshift = lambda a, b: a << b
rshift = lambda a, b: a >> b
and_ = lambda a, b: a & b
or_ = lambda a, b: a | b
xor = lambda a, b: a ^ b
eq = lambda a, b: a == b
ne = lambda a, b: a != b
lt = lambda a, b: a < b
le = lambda a, b: a <= b
gt = lambda a, b: a > b
ge = lambda a, b: a >= b
is_ = lambda a, b: a is b
is_not = lambda a, b: a is not b
contains = lambda a, b: b in a
getitem = lambda a, b: a[b]

neg = lambda a: -a
pos = lambda a: +a
invert = lambda a: ~a
not_ = lambda a: not a
truth = lambda a: bool(a)
index = lambda a: range(a).stop


def _getter(get, keys):
    if len(keys) == 1:
        return lambda value: get(value, keys[0])
    return lambda value: tuple(get(value, key) for key in keys)


def itemgetter(*keys):
    return _getter(getitem, keys)


def attrgetter(*names):
    return _getter(lambda value, name: _reduce(getattr, name.split("."), value), names)
