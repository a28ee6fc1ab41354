"""Kernels that must not compile. mistakes.txt has the message for each."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


def plain_helper(x):
    return x + 1


@triton.jit
def _inner_helper(x):
    return tl.softmax(x, 2)


@triton.jit
def _outer_helper(p):
    return _inner_helper(tl.load(p + tl.arange(0, 8)))


@triton.jit
def _widest(a, b):
    return tl.maximum(a, b)


@triton.jit
def misspelt_name(p, n):
    offsets = tl.arange(0, 16)
    tl.store(p + ofsets, 0)


@triton.jit
def misspelt_function(p, n):
    tl.lod(p)


@triton.jit
def misspelt_method(p, n):
    tl.load(p).rehsape(1)


@triton.jit
def misspelt_keyword(p, n):
    tl.load(p, maks=n > 0)


@triton.jit
def misspelt_libdevice(p, n):
    libdevice.lgama(tl.load(p))


@triton.jit
def only_in_libdevice(p, n):
    tl.tanh(tl.load(p))


@triton.jit
def missing_argument(p, n):
    tl.zeros([16])


@triton.jit
def shapes_clash(p, n):
    tl.zeros([16, 4], tl.int32) + tl.arange(0, 8)


@triton.jit
def arange_of_odd_length(p, n):
    tl.arange(0, 100)


@triton.jit
def odd_shape(p, n):
    tl.zeros([16, 24], tl.float32)


@triton.jit
def size_is_a_parameter(p, n):
    tl.arange(0, n)


@triton.jit
def size_was_assigned(p, n):
    half = 32 // 2
    tl.zeros([half], tl.float32)


@triton.jit
def block_too_large(p, n):
    tl.arange(0, 2048)[:, None] + tl.arange(0, 1024)


@triton.jit
def bad_reshape(p, n):
    tl.arange(0, 16).reshape(4, 8)


@triton.jit
def bad_permutation(p, n):
    tl.zeros([2, 4, 8], tl.int32).permute(0, 1, 1)


@triton.jit
def bad_split(p, n):
    tl.split(tl.arange(0, 4))


@triton.jit
def element_index(p, n):
    tl.arange(0, 4)[0]


@triton.jit
def element_assignment(p, n):
    x = tl.arange(0, 4)
    x[0] = 1


@triton.jit
def axis_out_of_range(p, n):
    tl.sum(tl.arange(0, 4), 1)


@triton.jit
def argmax_without_axis(p, n):
    tl.max(tl.arange(0, 4), return_indices=True)


@triton.jit
def constant_does_not_fit(p, n):
    n & 0xFFFFFFFF


@triton.jit
def mixed_signedness(p, n):
    n // n.to(tl.uint32)


@triton.jit
def floor_of_floats(p, n):
    tl.load(p) // 2


@triton.jit
def power(p, n):
    n**2


@triton.jit
def pointer_minus_pointer(p, n):
    p - p


@triton.jit
def float_offset(p, n):
    p + n / 2


@triton.jit
def and_of_integers(p, n):
    if n and n - 1:
        pass


@triton.jit
def method_of_constant(p, n):
    BLOCK: tl.constexpr = 16
    BLOCK.to(tl.int64)


@triton.jit
def exp_of_half(p, n):
    tl.sigmoid(tl.load(p).to(tl.float16))


@triton.jit
def no_such_overload(p, n):
    libdevice.pow(tl.load(p), n.to(tl.int64))


@triton.jit
def bitcast_widths(p, n):
    n.to(tl.float16, bitcast=True)


@triton.jit
def rounding_a_widening(p, n):
    tl.load(p).to(tl.float64, fp_downcast_rounding="rtz")


@triton.jit
def not_a_type(p, n):
    n.to("float32")


@triton.jit
def amd_type(p, n):
    tl.load(p).to(tl.float8e4b8)


@triton.jit
def load_of_number(p, n):
    tl.load(n)


@triton.jit
def other_without_mask(p, n):
    tl.load(p, other=0.0)


@triton.jit
def integer_mask(p, n):
    tl.load(p, n)


@triton.jit
def store_too_wide(p, n):
    tl.store(p + tl.arange(0, 4), tl.zeros([8, 4], tl.float32))


@triton.jit
def bad_cache_modifier(p, n):
    tl.load(p, cache_modifier=".wb")


@triton.jit
def narrow_atomic(p, n):
    tl.atomic_or(p.to(tl.pointer_type(tl.int8)), 1)


@triton.jit
def advance_discarded(p, n):
    window = tl.make_block_ptr(p, [n], [1], [0], [16], [0])
    tl.advance(window, [16])


@triton.jit
def wide_block_offset(p, n):
    tl.make_block_ptr(p, [n], [1], [n.to(tl.int64)], [16], [0])


@triton.jit
def strided_descriptor(p, n):
    tl.make_tensor_descriptor(p, [n], [n], [16])


@triton.jit
def dot_depths(p, n):
    tl.dot(tl.zeros([16, 32], tl.float16), tl.zeros([16, 32], tl.float16))


@triton.jit
def dot_types(p, n):
    tl.dot(tl.zeros([16, 16], tl.float32), tl.zeros([16, 16], tl.float16))


@triton.jit
def dot_accumulator(p, n):
    x = tl.zeros([16, 16], tl.float16)
    tl.dot(x, x, tl.zeros([16, 32], tl.float32))


@triton.jit
def scaled_format(p, n):
    x = tl.zeros([32, 32], tl.uint8)
    tl.dot_scaled(x, None, "e3m4", x, None, "e4m3")


@triton.jit
def block_condition(p, n):
    if tl.arange(0, 4) < n:
        pass


@triton.jit
def one_armed_name(p, n):
    if n > 0:
        x = 1
    tl.store(p, x)


@triton.jit
def arms_disagree(p, n):
    x = n
    if n > 0:
        x = tl.load(p)
    tl.store(p, x)


@triton.jit
def sides_disagree(p, n):
    tl.store(p, n if n > 0 else 0.0)


@triton.jit
def returns_disagree(p, n):
    if n > 0:
        return n
    return n, n


@triton.jit
def accumulator_grows(p, n):
    total = 0.0
    for i in range(n):
        total += tl.load(p + tl.arange(0, 16))


@triton.jit
def name_from_loop(p, n):
    for i in range(n):
        x = tl.load(p + i)
    tl.store(p, x)


@triton.jit
def float_bound(p, n):
    for i in range(n / 2):
        pass


@triton.jit
def static_range_of_parameter(p, n):
    for i in tl.static_range(n):
        pass


@triton.jit
def return_in_loop(p, n):
    for i in range(n):
        return


@triton.jit
def break_in_loop(p, n):
    while n > 0:
        break


@triton.jit
def endless_loop(p, n):
    while True:
        pass


@triton.jit
def nested_def(p, n):
    def inner():
        pass


@triton.jit
def helper_lacks_jit(p, n):
    plain_helper(n)


@triton.jit
def error_in_helper(p, n):
    _outer_helper(p)


@triton.jit
def combiner_widens(p, n):
    tl.reduce(tl.zeros([4], tl.bfloat16), 0, _widest)


@triton.jit
def static_assertion(p, n):
    tl.static_assert(p.dtype.element_ty.is_int(), f"no kernel for {p.dtype}")


@triton.jit
def assembly_constraints(p, n):
    tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r", [n], tl.int32, True, 1)


@triton.jit
def type_changes_behind_an_alias(p, n):
    x, previous = n, n
    for i in range(n):
        previous = x
        x = tl.load(p + i)


@triton.jit
def binding_in_one_side(p, n):
    tl.store(p, (n := n + 1) if n > 0 else n)


@triton.constexpr_function
def _endless_list():
    items = []
    items.append(items)
    return items


@triton.jit
def cyclic_constant(p, n):
    x = _endless_list()


@triton.jit
def _counts_calls(p):
    return tl.atomic_add(p, 1)


@triton.jit
def effect_in_mapped_function(p, n):
    tl.map_elementwise(_counts_calls, p + tl.arange(0, 4))


@triton.jit
def assembly_for_another_target(p, n):
    tl.inline_asm_elementwise("v_mov_b32 $0, $1", "=v,v", [n], tl.int32, True, 1)
