"""The parts of math that are not written in C."""


def isnan(x):
    return x != x


def isinf(x):
    return abs(x) == inf


def isfinite(x):
    return abs(x) < inf


def isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0):
    return a == b or isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


def degrees(x):
    return x * (180 / pi)


def radians(x):
    return x * (pi / 180)


def prod(iterable, *, start=1):
    for item in iterable:
        start = start * item
    return start


def gcd(*integers):
    result = 0
    for other in integers:
        while other:
            result, other = other, result % other
    return abs(result)


def lcm(*integers):
    result = 1
    for other in integers:
        result = result and other and abs(result // gcd(result, other) * other)
    return result


def factorial(n):
    return perm(n)


def perm(n, k=None):
    k = n if k is None else k
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    return prod(range(n - k + 1, n + 1)) if k <= n else 0


def comb(n, k):
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    result = int(k <= n)
    for i in range(min(k, n - k)):
        result = result * (n - i) // (i + 1)
    return result


def isqrt(n):
    if n < 0:
        raise ValueError("the argument must not be negative")
    root = min(n, 1 << (n.bit_length() + 1) // 2)
    while root and root > n // root:
        root = (root + n // root) // 2
    return root
