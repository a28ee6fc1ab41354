/* Kiln's own declarations of cuBLAS, against NVIDIA's headers where there are any. */
#include "lib/device/blas_list.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>

static void functions_have_nvidias_types(void **state) {
    (void)state;
#define CHECK_FUNCTION(name, parameters)                                            \
    if (!__builtin_types_compatible_p(__typeof__(name), cublasStatus_t parameters)) \
        fail_msg("%s has other parameters", #name);
    BLAS_FUNCTIONS(CHECK_FUNCTION)
}

static void constants_have_nvidias_values(void **state) {
    (void)state;
#define CHECK_CONSTANT(name, value)                       \
    if ((name) != (value) || sizeof(name) != sizeof(int)) \
        fail_msg("%s is %d", #name, name);
    BLAS_CONSTANTS(CHECK_CONSTANT)
}

static void structs_have_nvidias_layout(void **state) {
    (void)state;
    assert_int_equal(sizeof(struct blas_algorithm), sizeof(cublasLtMatmulAlgo_t));
    assert_int_equal(sizeof(struct blas_heuristic), sizeof(cublasLtMatmulHeuristicResult_t));
    assert_int_equal(offsetof(cublasLtMatmulHeuristicResult_t, algo), 0);
    assert_int_equal(sizeof(cublasLtEpilogue_t), sizeof(int32_t));
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(functions_have_nvidias_types),
    cmocka_unit_test(constants_have_nvidias_values),
    cmocka_unit_test(structs_have_nvidias_layout),
};

#else

static void the_lists_match_nvidias_headers(void **state) {
    (void)state;
    print_message("there is no cublasLt.h\n");
    skip();
}

static const struct CMUnitTest tests[] = {cmocka_unit_test(the_lists_match_nvidias_headers)};

#endif

int main(void) {
    return cmocka_run_group_tests(tests, NULL, NULL);
}
