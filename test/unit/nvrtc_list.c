/* Kiln's own declarations of NVRTC, against NVIDIA's header where there is one. */
#include "codegen/nvrtc/nvrtc.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
#elif __has_include("/usr/local/cuda/include/nvrtc.h")
#include "/usr/local/cuda/include/nvrtc.h"
#endif

static void functions_have_nvidias_types(void **state) {
    (void)state;
#ifdef __NVRTC_H__
#define CHECK_FUNCTION(name, parameters)                                      \
    if (!__builtin_types_compatible_p(__typeof__(name), unsigned parameters)) \
        fail_msg("%s has other parameters", #name);
    NVRTC_FUNCTIONS(CHECK_FUNCTION)
#else
    print_message("there is no nvrtc.h\n");
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_have_nvidias_types)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
