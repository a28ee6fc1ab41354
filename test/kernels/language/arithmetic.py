"""Types, promotion, operators and casts."""

import triton
import triton.language as tl
from checks import block, expect, inf, known, nan
from triton.language.extra import libdevice


@triton.jit
def promotes(t, a, b, result):
    expect(t, known(t, 1, a) + known(t, 1, b), 0 if result == tl.int1 else 2, result)
    expect(t, known(t, 1, b) * known(t, 1, a), 1, result)


@triton.jit
def test_promotion_of_tensors(t):
    promotes(t, tl.int64, tl.float32, tl.float32)
    promotes(t, tl.float32, tl.float64, tl.float64)
    promotes(t, tl.float16, tl.bfloat16, tl.float16)
    promotes(t, tl.float16, tl.int64, tl.float16)
    promotes(t, tl.bfloat16, tl.bfloat16, tl.bfloat16)
    promotes(t, tl.bfloat16, tl.int8, tl.float32)
    promotes(t, tl.float8e5, tl.float8e5, tl.float8e5)
    promotes(t, tl.float8e5, tl.float8e4nv, tl.float16)
    promotes(t, tl.int8, tl.int8, tl.int8)
    promotes(t, tl.int16, tl.uint16, tl.uint16)
    promotes(t, tl.int32, tl.uint8, tl.int32)
    promotes(t, tl.int8, tl.uint64, tl.uint64)
    promotes(t, tl.int1, tl.int8, tl.int8)
    promotes(t, tl.int1, tl.int1, tl.int1)


@triton.jit
def test_constants_are_weak_only_in_arithmetic(t):
    byte, half = known(t, 250, tl.uint8), known(t, 0.5, tl.float16)
    expect(t, byte + 10, 4, tl.uint8)
    expect(t, byte + 0.5, 250.5, tl.float32)
    expect(t, half * 3.0, 1.5, tl.float16)
    expect(t, half / 2, 0.25, tl.float32)
    expect(t, known(t, 1, tl.float64) * 0.1, 0.1, tl.float64)
    expect(t, tl.where(byte > 0, 7, byte), 7, tl.uint8)
    expect(t, byte < 256, True)
    expect(t, tl.maximum(half, 0.0), 0.5, tl.float32)
    expect(t, tl.maximum(half, 0), 0.5, tl.float16)
    assigned = 10
    expect(t, byte + assigned, 260, tl.int32)


@triton.jit
def test_own_types_of_constants(t):
    expect(t, True, 1, tl.int1)
    expect(t, -(2**31), -(2**31), tl.int32)
    expect(t, 2**31, 2**31, tl.uint32)
    expect(t, -(2**31) - 1, -(2**31) - 1, tl.int64)
    expect(t, 2**63, -(2**63), tl.uint64)
    expect(t, inf, inf, tl.float32)
    expect(t, 1e-39, 1e-39, tl.float64)
    expect(t, tl.cast(-0.0, tl.int32, bitcast=True), 0)


@triton.jit
def test_division_truncates_at_run_time(t):
    x = block(t, (-7, 7, -7, 6))
    y = block(t, (2, -2, -2, 3))
    expect(t, x // y, (-3, -3, 3, 2))
    expect(t, x % y, (-1, 1, -1, 0))
    expect(t, x / y, (-3.5, -3.5, 3.5, 2), tl.float32)
    expect(t, x.to(tl.float32) % 4, (-3, 3, -3, 2))
    expect(t, -7 // 2, -4)
    expect(t, tl.cdiv(7, 2), 4)


@triton.jit
def test_shifts_and_bits(t):
    signed, unsigned = known(t, -16), known(t, 2**32 - 16, tl.uint32)
    expect(t, signed >> known(t, 2, tl.uint32), 2**32 - 4, tl.uint32)
    expect(t, unsigned >> known(t, 2, tl.int64), 2**30 - 4, tl.int64)
    expect(t, -16 >> known(t, 2), -4)
    expect(t, ~signed, 15)
    expect(t, ~(signed < 0), False)
    expect(t, not signed, False)
    expect(t, tl.umulhi(unsigned, unsigned), (2**32 - 16) ** 2 >> 32)
    expect(t, tl.umulhi(signed, 4), 3, tl.int32)


@triton.jit
def test_nan_in_comparisons_and_extremes(t):
    x = block(t, (nan, 1.0, nan, -inf), tl.float32)
    y = block(t, (2.0, nan, nan, 0.5), tl.float32)
    expect(t, x != y, (1, 1, 1, 1))
    expect(t, x >= y, (0, 0, 0, 0))
    expect(t, tl.maximum(x, y), (2, 1, nan, 0.5))
    expect(t, tl.minimum(x, y, propagate_nan=tl.PropagateNan.ALL), (nan, nan, nan, -inf))
    expect(t, tl.clamp(x, -1.0, 0.5), (-1, 0.5, -1, -1))
    expect(t, max(x, y, 0.75), (2, 1, 0.75, 0.75))
    expect(t, x.to(tl.int1), (1, 1, 1, 1))


@triton.jit
def test_casts(t):
    expect(t, block(t, (-1, 200), tl.int16).to(tl.int8).to(tl.uint32), (2**32 - 1, 2**32 - 56))
    expect(t, block(t, (-2.75, 2.75), tl.float16).to(tl.int32), (-2, 2))
    above = block(t, (1 + 3 / 2048, -1 - 3 / 2048), tl.float32)
    expect(t, above.to(tl.float16), (1 + 1 / 512, -1 - 1 / 512))
    expect(t, above.to(tl.float16, fp_downcast_rounding="rtz"), (1 + 1 / 1024, -1 - 1 / 1024))
    large = block(t, (1e6, -inf, nan, 17.0), tl.float32)
    expect(t, large.to(tl.float8e4nv), (448, -448, nan, 16))
    expect(t, tl.abs(large.to(tl.float8e5)), (57344, 57344, nan, 16))
    expect(t, known(t, 1.0, tl.bfloat16).to(tl.uint16, bitcast=True), 0x3F80)


@triton.jit
def test_float8e4b15(t):
    x = block(t, (0.5, -0.28125, 100.0, 2.0**-17), tl.float32).to(tl.float8e4b15)
    expect(t, x.to(tl.uint8, bitcast=True), (0x70, 0xE9, 0x7E, 0x01))
    expect(t, x.to(tl.float16), (0.5, -0.28125, 1.75, 2.0**-17))


@triton.jit
def test_math_overloads(t):
    expect(t, tl.sqrt(known(t, 6.25, tl.float64)), 2.5, tl.float64)
    expect(t, tl.div_rn(known(t, 3.0, tl.float32), 4.0), 0.75)
    expect(t, tl.fma(block(t, (2, 3), tl.float32), 4.0, 0.5), (8.5, 12.5))
    expect(t, libdevice.pow(known(t, 2.0, tl.float32), known(t, 3)), 8, tl.float32)
    expect(t, libdevice.isnan(block(t, (nan, inf), tl.float64)), (1, 0), tl.int1)
    expect(t, libdevice.llrint(block(t, (2.5, 3.5), tl.float32)), (2, 4), tl.int64)
    expect(t, abs(block(t, (-3, 4))), (3, 4))


@tl.core.extern
def own_popcount(x, _semantic=None):
    overloads = {(tl.core.dtype("int32"),): ("__nv_popc", tl.core.dtype("int32"))}
    return tl.core.extern_elementwise("", "", [x], overloads, is_pure=True, _semantic=_semantic)


@triton.jit
def test_own_wrapper_of_libdevice(t):
    expect(t, own_popcount(block(t, (7, -1))), (3, 32))


@tl.core.builtin
def own_blend(x, dtype, less, _semantic, _generator=None):
    wide = x.to(dtype, _semantic=_semantic)
    twice = tl.core.add(wide, wide, _semantic=_semantic).__sub__(less.value, _semantic=_semantic)
    return tl.cat(wide, twice, _semantic=_semantic, _generator=_generator)


@triton.jit
def test_own_builtin_hands_the_compiler_on(t):
    expect(t, own_blend(block(t, (7, -1)), tl.int64, less=1), (7, -1, 13, -3), tl.int64)


WEIGHTS = tl.constexpr((2, 5))


@triton.jit
def test_a_constant_tuple_has_a_value(t):
    expect(t, WEIGHTS.value[1] * len(WEIGHTS.value), 10)


@triton.jit
def test_questions_about_types(t):
    x = tl.zeros([4, 8], tl.bfloat16)
    expect(t, x.dtype.is_floating() and x.type.is_block() and not x.type.is_floating(), True)
    expect(t, t.type.is_ptr() and not t[None].type.is_ptr() and t[None].dtype.is_ptr(), True)
    expect(t, x.dtype.primitive_bitwidth + x.dtype.fp_mantissa_width + x.numel, 16 + 7 + 32)
    expect(t, x.type == tl.block_type(tl.bfloat16, [4, 8]) and x.type.scalar == tl.bfloat16, True)
    expect(t, t.dtype == tl.pointer_type(tl.int64) and t.type.element_ty.is_int64(), True)
    expect(t, tl.int8.get_int_min_value() + tl.uint16.get_int_max_value(), 65535 - 128)
    expect(t, x.dtype == tl.float8e4b8 or tl.int1.is_int_signed(), False)
    expect(t, isinstance(x, tl.tensor) and isinstance(x.numel, int), True)
    expect(t, isinstance(x.numel, tl.constexpr), False)
    expect(t, x.shape[1].value, 8)
    expect(t, x.dtype.kind() == tl.dtype.KIND.FLOATING and tl.dtype.is_dtype("bf16"), True)
    expect(t, known(t, 6).__and__(3).__neg__(), -2)
