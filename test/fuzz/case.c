/* Case files: read, bound to a kernel, filled and judged. The kernel's code does nothing. */
#include "cli/call.h"
#include "test/fuzz/support/fuzz.h"

enum {
    MOST_ELEMENTS = 4096
};

/* Whatever file a case names is the case itself: see mk/fuzz.mk. */
static const char *input_path;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses these names. */
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    (void)path;
    return __real_fopen(input_path, mode);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

static bool is_small(const struct test_case *c) {
    for (size_t i = 0; i < c->arg_count; i++)
        if (c->args[i].contents.count + c->args[i].offset > MOST_ELEMENTS)
            return false;
    return true;
}

static bool try_call(struct test_case *c, enum call_mode mode) {
    struct call call;
    kiln_resolution resolution = {.size = sizeof resolution};
    c->source = "test/formats/kernels.py";
    bool accepted =
        call_open(&call, &(struct options){0}, fuzz_runtime(KILN_DEVICE_CPU), c, mode) &&
        fuzz_ok(
            kiln_kernel_resolve(call.kernel, call.args, call.arg_count, &call.launch, &resolution));
    if (accepted && mode != CALL_COMPILE)
        buffers_verify(&call.buffers);
    call_close(&call);
    return accepted;
}

bool fuzz_one(char *input, size_t size) {
    struct test_case c;
    input_path = fuzz_file(input, size);
    bool accepted = case_read(&c, input_path) && !c.is_graph &&
                    try_call(&c, is_small(&c) ? CALL_TUNED : CALL_COMPILE);
    case_close(&c);
    return accepted;
}
