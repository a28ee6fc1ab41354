/* Each kind of argument, and Triton's rules for specialising it. */
#include "test/support/host.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static kiln_kernel *one_program(struct host *host, const char *name) {
    return host_kernel(host_load(host, "arguments.py"), name, "1", NULL);
}

static const kiln_binary *binary_for(kiln_kernel *kernel, const kiln_arg *args, uint32_t count) {
    const kiln_binary *binary;
    assert_ok(kiln_kernel_compile(kernel, args, count, NULL, &binary));
    return binary;
}

static void buffers_at_any_alignment(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *add = host_kernel(host_load(host, "arguments.py"), "add", "cdiv(n, BLOCK)",
                                   "BLOCK=128, num_warps=1");
    float numbers[321], sums[321];
    for (uint32_t i = 0; i < LENGTH(numbers); i++)
        numbers[i] = (float)i;
    kiln_arg x = host_buffer(host, KILN_F32, 321, numbers);
    kiln_arg out = host_buffer(host, KILN_F32, 321, NULL);

    for (int offset = 0; offset < 2; offset++) {
        kiln_arg y = kiln_buffer((float *)x.as.data + offset, KILN_F32, 320);
        assert_ok(kiln_launch(add, NULL, ARGS(x, y, out, kiln_int(320))));
        host_read(host, out, sums);
        for (int i = 0; i < 320; i++)
            assert_true(sums[i] == (float)(2 * i + offset));
        assert_true(sums[320] == 0);
    }
}

static void numbers_take_tritons_types(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *type_of = one_program(host, "type_of");
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    kiln_arg short_int = kiln_int(7);
    short_int.dtype = KILN_U16;
    const struct {
        kiln_arg value;
        int64_t type[3];
    } cases[] = {
        {kiln_int(INT32_MIN), {32, 0, 0}}, {kiln_int(INT32_MAX + INT64_C(1)), {64, 0, 0}},
        {kiln_uint(5), {32, 0, 0}},        {kiln_uint(UINT64_MAX), {64, 0, 1}},
        {kiln_float(0.1), {32, 1, 0}},     {kiln_bool(1), {1, 0, 1}},
        {short_int, {16, 0, 1}},
    };
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        int64_t type[3];
        assert_ok(kiln_launch(type_of, NULL, ARGS(out, cases[i].value)));
        host_read(host, out, type);
        assert_memory_equal(type, cases[i].type, sizeof type);
    }
}

/* Only the last two elements of this buffer are there. */
static void an_offset_may_pass_32_bits(void **state) {
    struct host *host = host_of(state);
    const int64_t row = 3 << 15, width = (1 << 16) + 1, offset = row * width;
    kiln_arg end = host_buffer(host, KILN_I64, 2, NULL);
    kiln_arg whole = kiln_buffer(NULL, KILN_I64, offset + 2);
    whole.as.u = end.as.u - (uint64_t)offset * sizeof(int64_t);
    assert_ok(kiln_launch(one_program(host, "store_far"), NULL,
                          ARGS(whole, kiln_int(row), kiln_int(width))));
    assert_int_equal(host_read_int(host, end, 1), (int32_t)offset);
}

static void no_integer_is_narrowed(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *store = one_program(host, "store");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    const int64_t values[] = {1, 2, 0, -1, 16, 1, INT32_MIN, INT64_C(1) << 32, INT64_MIN + 1, 17};
    for (uint32_t i = 0; i < LENGTH(values); i++) {
        assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(values[i]))));
        assert_int_equal(host_read_int(host, out, 0), values[i]);
    }
}

static void what_compiles_for_two_compiles_for_one(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *widen = one_program(host, "widen");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (int64_t n = 1; n <= 2; n++) {
        assert_ok(kiln_launch(widen, NULL, ARGS(out, kiln_int(n))));
        assert_int_equal(host_read_int(host, out, 0), n << 40);
    }
}

static void one_and_sixteen_select_binaries(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *store = one_program(host, "store");
    kiln_arg out = kiln_buffer(NULL, KILN_I64, 1);
    const kiln_binary *plain = binary_for(store, ARGS(out, kiln_int(3)));
    const kiln_binary *aligned = binary_for(store, ARGS(out, kiln_int(32)));
    assert_ptr_equal(binary_for(store, ARGS(out, kiln_int(-77))), plain);
    assert_ptr_equal(binary_for(store, ARGS(out, kiln_uint(3))), plain);
    assert_ptr_equal(binary_for(store, ARGS(out, kiln_int(0))), aligned);
    assert_string_not_equal(aligned->hash, plain->hash);
    assert_string_not_equal(binary_for(store, ARGS(out, kiln_int(1)))->hash, plain->hash);
    out.as.u = 8;
    assert_string_not_equal(binary_for(store, ARGS(out, kiln_int(3)))->hash, plain->hash);
    assert_int_equal(plain->access[0], KILN_WRITES);
    assert_int_equal(plain->access[1], 0);
}

static void specialisation_can_be_switched_off(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "arguments.py");
    kiln_kernel *kernels[2] = {host_kernel(module, "store_unspecialized", "1", NULL)};
    kiln_kernel_options options = {.size = sizeof options, .generic = "value"};
    assert_ok(kiln_kernel_register(module, "store", &options, &kernels[1]));
    kiln_arg out = kiln_buffer(NULL, KILN_I64, 1);
    for (uint32_t i = 0; i < LENGTH(kernels); i++) {
        const kiln_binary *plain = binary_for(kernels[i], ARGS(out, kiln_int(3)));
        assert_ptr_equal(binary_for(kernels[i], ARGS(out, kiln_int(1))), plain);
        assert_ptr_equal(binary_for(kernels[i], ARGS(out, kiln_int(16))), plain);
    }
}

static void floats_are_converted_to_the_declared_type(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "declared_floats");
    kiln_arg out = host_buffer(host, KILN_F64, 3, NULL);
    double got[3];
    assert_ok(
        kiln_launch(kernel, NULL, ARGS(out, kiln_float(0.1), kiln_int(257), kiln_float(0.1))));
    host_read(host, out, got);
    assert_memory_equal(got, ((double[]){0.0999755859375, 256, 0.1}), sizeof got);
}

static void integers_must_fit_the_declared_type(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "declared_integers");
    kiln_arg out = host_buffer(host, KILN_I64, 3, NULL);
    kiln_arg one = kiln_int(1);
    int64_t got[3];
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(-128), kiln_int(UINT32_MAX), one)));
    host_read(host, out, got);
    assert_memory_equal(got, ((int64_t[]){-128, UINT32_MAX, INT64_C(1) << 32}), sizeof got);

    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(128), one, one)),
                   KILN_ERROR_ARGUMENT, "'small': 128 does not fit i8");
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, one, kiln_int(-1), one)),
                   KILN_ERROR_ARGUMENT, "'unsigned': -1 does not fit u32");
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, one, one, kiln_float(2))),
                   KILN_ERROR_ARGUMENT, "'wide': it must be i64, and is a float");
}

static void raw_bytes_are_a_parameters_bits(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "declared_floats");
    kiln_arg out = host_buffer(host, KILN_F64, 3, NULL);
    uint16_t half = 0xC100, brain = 0x3FC0;
    double real = 1e300, got[3];
    kiln_arg args[] = {out, kiln_bytes(&half, 2), kiln_bytes(&brain, 2), kiln_bytes(&real, 8)};
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    host_read(host, out, got);
    assert_memory_equal(got, ((double[]){-2.5, 1.5, 1e300}), sizeof got);

    args[3].count = 4;
    assert_refused(kiln_launch(kernel, NULL, args, 4), KILN_ERROR_ARGUMENT, "takes 8 bytes, not 4");
    assert_refused(kiln_launch(one_program(host, "store"), NULL, args, 2), KILN_ERROR_ARGUMENT,
                   "need a type");
}

static void none_and_defaults(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "optional");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_arg bias = host_buffer(host, KILN_I64, 1, &(int64_t){5});
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_none())));
    assert_int_equal(host_read_int(host, out, 0), 130);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, bias, kiln_int(4))));
    assert_int_equal(host_read_int(host, out, 0), 145);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, bias, kiln_default(), kiln_int(200))));
    assert_int_equal(host_read_int(host, out, 0), 235);
}

static void bound_values_are_skipped_and_copied(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_named bound[] = {{"out", out}, {"scale", kiln_int(7)}};
    kiln_kernel_options options = {
        .size = sizeof options, .grid = "1", .bound = bound, .bound_count = LENGTH(bound)};
    kiln_kernel *kernel;
    assert_ok(kiln_kernel_register(host_load(host, "arguments.py"), "optional", &options, &kernel));
    memset(bound, 0, sizeof bound);

    uint32_t slot;
    assert_ok(kiln_kernel_slot(kernel, "OFFSET", &slot));
    assert_int_equal(slot, 1);
    assert_refused(kiln_kernel_slot(kernel, "scale", &slot), KILN_ERROR_ARGUMENT, "registration");
    assert_int_equal(kiln_kernel_describe(kernel)->slot_count, 2);
    assert_int_equal(kiln_kernel_parameter(kernel, 2)->supplier, KILN_FROM_REGISTRATION);
    assert_int_equal(kiln_kernel_parameter(kernel, 3)->flags, KILN_CONSTEXPR | KILN_HAS_DEFAULT);
    assert_null(kiln_kernel_parameter(kernel, 4));
    assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_none(), kiln_int(1))));
    assert_int_equal(host_read_int(host, out, 0), 71);
}

static void strings_count_by_their_text(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "by_name");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    const char *const modes[] = {"left", "a name that is longer than any word",
                                 "a name that is longer than any wore"};
    char same_address[64];
    for (uint32_t i = 0; i < 2 * LENGTH(modes); i++) {
        snprintf(same_address, sizeof same_address, "%s", modes[i % 3]);
        assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_string(same_address))));
        assert_int_equal(host_read_int(host, out, 0), i % 3 + 1);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 3);
}

static void dtypes(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "rounded");
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_float(257.5), kiln_type(KILN_BF16))));
    assert_true(host_read_float(host, out, 0) == 258);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_float(257.5), kiln_type(KILN_I32))));
    assert_true(host_read_float(host, out, 0) == 257);
}

static void functions(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "apply");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(7), kiln_function("squared"))));
    assert_int_equal(host_read_int(host, out, 0), 49);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(7))));
    assert_int_equal(host_read_int(host, out, 0), 14);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(-7), kiln_function("tl.abs"))));
    assert_int_equal(host_read_int(host, out, 0), 7);
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(7), kiln_function("cubed"))),
                   KILN_ERROR_NOT_FOUND, "no function named 'cubed'");
}

static void tuples(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "from_tuple");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (int first = 1; first <= 2; first++) {
        kiln_arg numbers[] = {kiln_int(first), kiln_int(5)};
        kiln_arg pair[] = {out, kiln_tuple(numbers, 2)};
        kiln_arg shape[] = {kiln_int(2), kiln_int(2 * first)};
        assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_tuple(pair, 2), kiln_tuple(shape, 2))));
        assert_int_equal(host_read_int(host, out, 0), 104 * first + 50);
    }
}

static void heuristics_read_a_tensors_shape_and_strides(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "first_column");
    int64_t numbers[20], got[4];
    for (int i = 0; i < 20; i++)
        numbers[i] = i;
    void *x = host_buffer(host, KILN_I64, 20, numbers).as.data;
    kiln_arg out = host_buffer(host, KILN_I64, 4, NULL);
    const int64_t shape[] = {4, 3}, padded[] = {5, 1};
    assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_tensor(x, KILN_I64, 2, shape, padded), out)));
    host_read(host, out, got);
    assert_memory_equal(got, ((int64_t[]){0, 5, 10, 15}), sizeof got);
    assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_tensor(x, KILN_I64, 2, shape, NULL), out)));
    host_read(host, out, got);
    assert_memory_equal(got, ((int64_t[]){0, 3, 6, 9}), sizeof got);

    kiln_arg elsewhere = kiln_tensor(x, KILN_I64, 2, shape, NULL);
    elsewhere.device = KILN_ON_GPU(5);
    assert_refused(kiln_launch(kernel, NULL, ARGS(elsewhere, out)), KILN_ERROR_ARGUMENT,
                   "'x': it is on GPU 5");
}

static void descriptors(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = one_program(host, "sum_block");
    float ones[6 * 16];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 1;
    void *x = host_buffer(host, KILN_F32, LENGTH(ones), ones).as.data;
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    int64_t shape[] = {6, 12}, strides[] = {16, 1}, block[] = {4, 8};
    kiln_arg args[] = {kiln_descriptor(kiln_tensor(x, KILN_F32, 2, shape, strides), block), out,
                       kiln_int(4), kiln_int(8)};
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    assert_true(host_read_float(host, out, 0) == 2 * 4);
    shape[1] = 14;
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    assert_true(host_read_float(host, out, 0) == 2 * 6);
    block[0] = 1;
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    assert_true(host_read_float(host, out, 0) == 1 * 6);
    args[0].flags = KILN_PAD_NAN;
    assert_ok(kiln_launch(kernel, NULL, args, 4));
    assert_true(isnan(host_read_float(host, out, 0)));

    strides[0] = 15;
    assert_refused(kiln_launch(kernel, NULL, args, 4), KILN_ERROR_ARGUMENT, "multiple of 16 bytes");
}

static const char inductor_source[] =
    "from torch._inductor.runtime import triton_heuristics\n"
    "@triton_heuristics.pointwise(size_hints={'x': 256}, filename=__file__,\n"
    "    triton_meta={'signature': {'in_ptr0': '*fp32', 'out_ptr0': '*fp32', 'ks0': 'constexpr',\n"
    "                               'xnumel': 'i32', 'XBLOCK': 'constexpr'},\n"
    "                 'constants': {'ks0': 1},\n"
    "                 'configs': [{(i,): [['tt.divisibility', 16]] for i in (0, 1, 3)}]},\n"
    "    inductor_meta={'grid_type': 'FixedGrid', 'fixed_grid': ['_grid_0', 1, 1],\n"
    "                   'extra_launcher_args': ['_grid_0']})\n"
    "@triton.jit\n"
    "def shift(in_ptr0, out_ptr0, ks0, xnumel, XBLOCK: tl.constexpr):\n"
    "    x = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)\n"
    "    tl.store(out_ptr0 + x, tl.load(in_ptr0 + x, x < xnumel) + ks0, x < xnumel)\n";

static void inductors_hints_are_not_trusted(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel =
        host_kernel(host_module(host, inductor_source), "shift", NULL, "XBLOCK=128, num_warps=1");
    assert_string_equal(kiln_kernel_describe(kernel)->category, "pointwise");
    assert_int_equal(kiln_kernel_parameter(kernel, 5)->flags, KILN_EXTRA);
    kiln_arg x = host_buffer(host, KILN_F32, 256, NULL);
    kiln_arg out = host_buffer(host, KILN_F32, 256, NULL);
    kiln_arg odd = kiln_buffer((float *)out.as.data + 1, KILN_F32, 130);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, odd, kiln_int(1), kiln_int(130), kiln_int(2))));
    float got[256];
    host_read(host, out, got);
    for (int i = 0; i < 256; i++)
        assert_true(got[i] == (i >= 1 && i <= 130));

    x.dtype = KILN_F16;
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, out, kiln_int(1), kiln_int(16), kiln_int(1))),
                   KILN_ERROR_ARGUMENT, "'in_ptr0': it must be *fp32, and is a buffer of fp16");
}

/* Codes are packed eight to a word, so each place in a long list must count. */
static void hundreds_of_arguments(void **state) {
    enum {
        COUNT = 300
    };
    static char source[16 * COUNT];
    int length = sprintf(source, "@triton.jit\ndef total(out");
    for (int i = 0; i < COUNT; i++)
        length += sprintf(source + length, ", a%d", i);
    length += sprintf(source + length, "):\n    tl.store(out, 0");
    for (int i = 0; i < COUNT; i++)
        length += sprintf(source + length, " + a%d", i);
    sprintf(source + length, ")\n");

    struct host *host = host_of(state);
    kiln_kernel *kernel = host_kernel(host_module(host, source), "total", "1", NULL);
    static kiln_arg args[COUNT + 1];
    args[0] = host_buffer(host, KILN_I64, 1, NULL);
    const int places[] = {7, 8, 9, COUNT};
    for (uint32_t round = 0; round < LENGTH(places); round++) {
        for (int i = 1; i <= COUNT; i++)
            args[i] = kiln_int(i == places[round] ? 1 : 2 * i + 1);
        assert_ok(kiln_launch(kernel, NULL, args, COUNT + 1));
        assert_int_equal(host_read_int(host, args[0], 0), COUNT * (COUNT + 2) - 2 * places[round]);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), LENGTH(places));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(buffers_at_any_alignment),
        ON_BOTH(numbers_take_tritons_types),
        ON_BOTH(no_integer_is_narrowed),
        ON_BOTH(an_offset_may_pass_32_bits),
        ON_BOTH(what_compiles_for_two_compiles_for_one),
        ON_BOTH(one_and_sixteen_select_binaries),
        ON_CPU(specialisation_can_be_switched_off),
        ON_BOTH(floats_are_converted_to_the_declared_type),
        ON_BOTH(integers_must_fit_the_declared_type),
        ON_BOTH(raw_bytes_are_a_parameters_bits),
        ON_BOTH(none_and_defaults),
        ON_BOTH(bound_values_are_skipped_and_copied),
        ON_BOTH(strings_count_by_their_text),
        ON_BOTH(dtypes),
        ON_BOTH(functions),
        ON_BOTH(tuples),
        ON_BOTH(heuristics_read_a_tensors_shape_and_strides),
        ON_BOTH(descriptors),
        ON_BOTH(inductors_hints_are_not_trusted),
        ON_BOTH(hundreds_of_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
