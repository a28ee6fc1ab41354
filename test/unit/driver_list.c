/* Kiln's own declarations of the CUDA driver, against NVIDIA's header where there is one. */
#include "lib/device/driver_list.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#elif __has_include("/usr/local/cuda/include/cuda.h")
#include "/usr/local/cuda/include/cuda.h"
#endif

#if CUDA_VERSION >= 13000

/* NVIDIA's macros turn a name into its symbol, once it has passed through a second macro. */
#define SYMBOL_OF(name) #name

static void functions_have_nvidias_symbols_and_types(void **state) {
    (void)state;
#define CHECK_FUNCTION(name, suffix, need, parameters)                        \
    assert_string_equal(#name suffix, SYMBOL_OF(name));                       \
    if (!__builtin_types_compatible_p(__typeof__(name), CUresult parameters)) \
        fail_msg("%s has other parameters", #name);
    DRIVER_FUNCTIONS(CHECK_FUNCTION)
}

static void constants_have_nvidias_values(void **state) {
    (void)state;
#define CHECK_CONSTANT(name, value) \
    if ((name) != (value))          \
        fail_msg("%s is %d", #name, name);
    DRIVER_CONSTANTS(CHECK_CONSTANT)
}

static void structs_have_nvidias_layout(void **state) {
    (void)state;
#define CHECK_FIELD(ours, field, theirs, their_field) \
    assert_int_equal(offsetof(struct ours, field), offsetof(theirs, their_field))
    assert_int_equal(sizeof(struct driver_launch_attribute), sizeof(CUlaunchAttribute));
    CHECK_FIELD(driver_launch_attribute, value, CUlaunchAttribute, value.cooperative);
    CHECK_FIELD(driver_launch_attribute, value[2], CUlaunchAttribute, value.clusterDim.z);
    assert_int_equal(sizeof(struct driver_launch_config), sizeof(CUlaunchConfig));
    CHECK_FIELD(driver_launch_config, block, CUlaunchConfig, blockDimX);
    CHECK_FIELD(driver_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes);
    CHECK_FIELD(driver_launch_config, stream, CUlaunchConfig, hStream);
    CHECK_FIELD(driver_launch_config, attributes, CUlaunchConfig, attrs);
    CHECK_FIELD(driver_launch_config, attribute_count, CUlaunchConfig, numAttrs);
    assert_int_equal(sizeof(struct driver_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS));
    CHECK_FIELD(driver_kernel_node, shared_bytes, CUDA_KERNEL_NODE_PARAMS, sharedMemBytes);
    CHECK_FIELD(driver_kernel_node, kernel, CUDA_KERNEL_NODE_PARAMS, kern);
    assert_int_equal(sizeof(struct driver_update_result), sizeof(CUgraphExecUpdateResultInfo));
    assert_int_equal(sizeof(CUtensorMap), 128);
    assert_int_equal(sizeof(CUdeviceptr), sizeof(unsigned long long));
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(functions_have_nvidias_symbols_and_types),
    cmocka_unit_test(constants_have_nvidias_values),
    cmocka_unit_test(structs_have_nvidias_layout),
};

#else

static void the_lists_match_nvidias_header(void **state) {
    (void)state;
    print_message("there is no cuda.h from CUDA 13 or later\n");
    skip();
}

static const struct CMUnitTest tests[] = {cmocka_unit_test(the_lists_match_nvidias_header)};

#endif

int main(void) {
    return cmocka_run_group_tests(tests, NULL, NULL);
}
