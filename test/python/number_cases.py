import math

from checks import raises, same


def test_division_floors():
    same([a // b for a in (7, -7) for b in (2, -2)], [3, -4, -4, 3])
    same([a % b for a in (7, -7) for b in (2, -2)], [1, -1, 1, -1])
    same(
        (7.5 // 2, -7.5 // 2, -7.5 % 2, 7.5 % -2, -0.0 // 1, 4.0 % -2),
        (3.0, -4.0, 0.5, -0.5, -0.0, -0.0),
    )
    same((1 // 0.1, divmod(-7, 2), -1 // math.inf), (9.0, (-4, 1), -1.0))
    for divide in (lambda: 1 / 0, lambda: 1 // 0, lambda: 1 % 0.0, lambda: 0**-1):
        raises(ZeroDivisionError, divide)


def test_wide_integers():
    same(2**126 - 1 + 2**126, 170141183460469231731687303715884105727)
    same(0xD2E7470EE14C6C93 * 3 >> 64, 2)
    same((-1 << 127, -5 >> 200, 5 >> 200, 0 << 999, (-1) ** 10**20), (-(2**126) * 2, -1, 0, 0, 1))
    same(
        (~(1 << 64) & 0x1_0000_0000_0000_00FF, (2**64).bit_length(), (-8).bit_length()),
        (255, 65, 4),
    )
    same(
        (2**53 + 1 > 2.0**53, 2**53 + 1 == float(2**53 + 1), 3 < 3.5, -3 > -3.5),
        (True, False, True, True),
    )
    same(
        ((2**53 + 1) * 3 / 3, 10**30 / 7, -1 / 3, 0 / -1),
        (9007199254740992.0, 1.4285714285714285e29, -0.3333333333333333, -0.0),
    )
    raises(ValueError, lambda: 1 << -1)


def test_bools_are_ints():
    same((True + True, True & False, True | 2, -True, +True, True * 1.5), (2, False, 3, -1, 1, 1.5))
    same(
        (isinstance(True, int), type(True) is int, {1: "a"}[True], {1.0: "a"}[1]),
        (True, False, "a", "a"),
    )


def test_conversions():
    same(
        (int(" -1_000 "), int("ff", 16), int("0b101", 0), int("0b1", 16), int(-2.9)),
        (-1000, 255, 5, 177, -2),
    )
    same(
        (float("-inf"), float(" 1_0.5e1 "), float(3), float("Infinity")),
        (-math.inf, 105.0, 3.0, math.inf),
    )
    same(
        (hex(-255), bin(5), oct(8), ord("é"), chr(0x1F525), chr(65)),
        ("-0xff", "0b101", "0o10", 233, "🔥", "A"),
    )
    for text in ("", "1.5", "1__0", "_1", "1 2", "0x"):
        raises(ValueError, int, text)
    for text in ("", "0x10", "1,5", "e5"):
        raises(ValueError, float, text)
    raises(OverflowError, int, math.inf)
    raises(ValueError, int, math.nan)
    raises(TypeError, int, None)


def test_rounding_goes_to_even():
    same([round(x) for x in (0.5, 1.5, 2.5, -0.5, -1.51)], [0, 2, 2, 0, -2])
    same(
        (round(2.675, 2), round(25, -1), round(35, -1), round(1250.0, -2), round(7, 1)),
        (2.67, 20, 40, 1200.0, 7),
    )


def test_nan_is_unordered():
    nan = math.nan
    same(
        (nan == nan, nan != nan, nan < 1, nan >= 1, 1 <= nan, nan in [nan]),
        (False, True, False, False, False, True),
    )


def test_math():
    same(
        (math.ceil(-2.5), math.floor(-2.5), math.trunc(2**100), math.log2(1024)),
        (-2, -3, 2**100, 10.0),
    )
    same((math.log(8, 2), math.sqrt(2), math.pow(2, 3), math.ldexp(3, 4)), (3.0, 2**0.5, 8.0, 48.0))
    same((math.gcd(12, -18), math.lcm(4, 6), math.lcm(0, 3), math.prod([2, 3, 4])), (6, 12, 0, 24))
    same(
        (math.comb(10, 3), math.comb(2, 5), math.perm(5, 2), math.factorial(20)),
        (120, 0, 20, 2432902008176640000),
    )
    same([math.isqrt(n) for n in (0, 1, 3, 4, 99, 10**30)], [0, 1, 1, 2, 9, 10**15])
    same(
        (math.frexp(8), math.isclose(0.1 + 0.2, 0.3), math.isfinite(math.nan)),
        ((0.5, 4), True, False),
    )
    same((pow(3, 200, 1000), pow(2, -1), abs(-3), abs(-0.0)), (1, 0.5, 3, 0.0))
    raises(ValueError, math.sqrt, -1)
    raises(ValueError, math.log, 0)
    raises(OverflowError, math.exp, 1000)
