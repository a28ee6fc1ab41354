/* Tensor maps from recipes, on a device whose map is a copy of the request. */
#include "lib/tensor_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static int encodings;

static bool encode(struct device *device, const struct tensor_map_request *request,
                   struct tensor_map *map) {
    (void)device;
    encodings++;
    memcpy(map, request, sizeof *request);
    return true;
}

static const struct device_ops ops = {.encode_tensor_map = encode};
static struct device device = {.ops = &ops, .context = &device};

/* A matrix of halves: parameters are its address, rows, columns and stride. */
static const struct tensor_map_recipe recipe = {
    .rank = 2,
    .box = {64, 32},
    .base = {3, {{HOST_PARAM, 0}, {HOST_CONSTANT, -32}, {HOST_SUB, 0}}},
    .sizes = {{1, {{HOST_PARAM, 2}}}, {3, {{HOST_PARAM, 1}, {HOST_CONSTANT, 2}, {HOST_DIV, 0}}}},
    .strides = {{4, {{HOST_PARAM, 3}, {HOST_WRAP32, 0}, {HOST_CONSTANT, 2}, {HOST_MUL, 0}}}},
};

static bool make(uint64_t address, int64_t rows, int64_t stride,
                 struct tensor_map_request *request) {
    struct tensor_map map = {0};
    const uint64_t words[] = {address, (uint64_t)rows, 100, (uint64_t)stride};
    bool made = tensor_map_make(&device, &recipe, &(struct host_launch){words, 4, NULL}, &map);
    memcpy(request, &map, sizeof *request);
    return made;
}

static void a_map_is_encoded_once_for_each_tensor(void **state) {
    (void)state;
    struct tensor_map_request request;
    for (int round = 0; round < 2; round++) {
        assert_true(make(4096, 21, (INT64_C(1) << 32) + 104, &request));
        assert_int_equal(request.base, 4128);
        assert_int_equal(request.sizes[0], 100);
        assert_int_equal(request.sizes[1], 10);
        assert_int_equal(request.strides[0], 208);
        assert_int_equal(request.box[1], 32);
        assert_int_equal(encodings, 1);
    }
    for (uint64_t address = 8192; address < 16384; address += 16) {
        assert_true(make(address, 21, 104, &request));
        assert_int_equal(request.base, address + 32);
    }
}

static void what_the_hardware_cannot_describe_is_refused(void **state) {
    (void)state;
    struct tensor_map_request request;
    assert_false(make(4100, 21, 104, &request));
    assert_false(make(4096, 1, 104, &request));
    assert_false(make(4096, -4, 104, &request));
    assert_false(make(4096, 21, 100, &request));
    assert_false(make(4096, 21, -104, &request));
}

static void malformed_code_is_refused(void **state) {
    (void)state;
    const struct host_expression bases[] = {
        {1, {{HOST_PARAM, 4}}}, {1, {{HOST_ADD, 0}}}, {2, {{HOST_CONSTANT, 16}, {99, 0}}}, {0}};
    const uint64_t words[] = {4096, 21, 100, 104};
    for (size_t i = 0; i < sizeof bases / sizeof bases[0]; i++) {
        struct tensor_map_recipe broken = recipe;
        struct tensor_map map;
        broken.base = bases[i];
        assert_false(
            tensor_map_make(&device, &broken, &(struct host_launch){words, 4, NULL}, &map));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_encoded_once_for_each_tensor),
        cmocka_unit_test(what_the_hardware_cannot_describe_is_refused),
        cmocka_unit_test(malformed_code_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
