"""Enough of `struct` to reinterpret numbers. Packed bytes are a tuple of ints."""

import math

_INTEGER_SIZES = {"b": 1, "h": 2, "i": 4, "q": 8}
_FLOAT_FIELDS = {"e": (5, 10), "f": (8, 23), "d": (11, 52)}  # exponent and mantissa bits


class error(Exception):
    pass


def _size(code):
    if code in _FLOAT_FIELDS:
        return (1 + sum(_FLOAT_FIELDS[code])) // 8
    if code.lower() not in _INTEGER_SIZES:
        raise NotImplementedError(f"the struct format '{code}' is not supported")
    return _INTEGER_SIZES[code.lower()]


def _parse(format):
    """Gives the codes, and the step through each value's bytes from its lowest."""
    codes = format.lstrip("@=<>!")
    if format[:1] not in "=<>!" and len({_size(code) for code in codes}) > 1:
        raise NotImplementedError("a struct format that needs padding is not supported")
    return codes, -1 if format[:1] in ">!" else 1


def _float_bits(value, exponent_bits, mantissa_bits):
    infinity = ((1 << exponent_bits) - 1) << mantissa_bits
    sign = (math.copysign(1, value) < 0) << (exponent_bits + mantissa_bits)
    if not math.isfinite(value):
        return sign | infinity | (math.isnan(value) << (mantissa_bits - 1))
    least = 2 - (1 << (exponent_bits - 1))
    exponent = max(math.frexp(value)[1] - 1, least) if value else least
    steps = round(math.ldexp(abs(value), mantissa_bits - exponent))
    magnitude = ((exponent - least) << mantissa_bits) + steps
    if magnitude >= infinity:
        raise OverflowError("float too large to pack")
    return sign | magnitude


def _float_value(bits, exponent_bits, mantissa_bits):
    rest, steps = divmod(bits, 1 << mantissa_bits)
    negative, field = divmod(rest, 1 << exponent_bits)
    if field == (1 << exponent_bits) - 1:
        value = math.nan if steps else math.inf
    else:
        exponent = max(field, 1) + 1 - (1 << (exponent_bits - 1))
        value = math.ldexp(steps + ((field > 0) << mantissa_bits), exponent - mantissa_bits)
    return -value if negative else value


def _decode(code, bits):
    if code in _FLOAT_FIELDS:
        return _float_value(bits, *_FLOAT_FIELDS[code])
    width = 8 * _size(code)
    return bits - (bits >> (width - 1) << width) if code in _INTEGER_SIZES else bits


def _encode(code, value):
    if code in _FLOAT_FIELDS:
        return _float_bits(value, *_FLOAT_FIELDS[code])
    bits = value % (1 << 8 * _size(code))
    if _decode(code, bits) != value:
        raise error(f"{value} is out of range for the format '{code}'")
    return bits


def calcsize(format):
    return sum(_size(code) for code in _parse(format)[0])


def pack(format, *values):
    codes, step = _parse(format)
    if len(codes) != len(values):
        raise error(f"pack expected {len(codes)} items, not {len(values)}")
    packed = ()
    for code, value in zip(codes, values):
        bits = _encode(code, value)
        packed += tuple(bits >> 8 * i & 0xFF for i in range(_size(code)))[::step]
    return packed


def unpack(format, buffer):
    codes, step = _parse(format)
    rest, values = tuple(buffer), ()
    if len(rest) != calcsize(format):
        raise error(f"unpack needs {calcsize(format)} bytes, not {len(rest)}")
    for code in codes:
        own, rest = rest[: _size(code)], rest[_size(code) :]
        values += (_decode(code, sum(byte << 8 * i for i, byte in enumerate(own[::step]))),)
    return values
