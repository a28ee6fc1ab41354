/* What the front end says about kernels that are wrong, and that its names all resolve. */
#include "base/file.h"
#include "codegen/python/module.h"
#include "codegen/triton/compiler.h"
#include "codegen/triton/kernel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>

#define FOLDER "test/kernels/language/"

/* Kernels here take a pointer to floats and an integer. */
struct attempt {
    struct py_module *module;
    const char *name;
    struct arena arena;
};

static void build(struct py *py, void *data) {
    static const struct tl_argument arguments[] = {{TL_POINTER, .dtype = KILN_F32},
                                                   {TL_SCALAR, .dtype = KILN_I32}};
    struct attempt *attempt = data;
    struct tl_signature signature = {arguments, COUNT_OF(arguments), .arch = 90, .num_warps = 4};
    tl_build(py, py_global(py, attempt->module, attempt->name), &signature, &attempt->arena);
}

static kiln_status try_to_build(struct py *py, struct py_module *module, const char *name) {
    struct attempt attempt = {.module = module, .name = name};
    kiln_status status = py_protect(py, build, &attempt);
    arena_release(&attempt.arena);
    return status;
}

static void install(struct py *py, void *data) {
    (void)data;
    tl_install_world(py, &(struct tl_device){0});
}

static void run(void (*body)(struct py *py, void *data), void *data) {
    struct py *py = py_create(NULL);
    assert_non_null(py);
    kiln_status status = py_run(py, NULL, install, NULL);
    if (status == KILN_OK)
        status = py_run(py, NULL, body, data);
    py_destroy(py);
    if (status != KILN_OK)
        fail_msg("%s", error_message());
}

/* ---- Messages ---- */

static void describe_mistakes(struct py *py, void *data) {
    struct text source = {0};
    kiln_status status = file_read(FOLDER "mistakes.py", PY_MAX_SOURCE_BYTES, &source);
    if (status != KILN_OK)
        fail_with(status);
    struct py_module *module = py_load_text(py, "mistakes.py", source.bytes, source.length);
    text_free(&source);
    struct tl_names names = tl_list_kernels(py, module);
    for (int i = 0; i < names.count; i++) {
        if (names.items[i][0] == '_')
            continue;
        status = try_to_build(py, module, names.items[i]);
        text_format(data, "%s: %s\n%s\n\n", names.items[i], kiln_status_name(status),
                    status == KILN_OK ? "" : error_message());
    }
}

static void each_mistake_has_its_message(void **state) {
    (void)state;
    struct text got = {0}, want = {0};
    run(describe_mistakes, &got);
    assert_int_equal(file_read(FOLDER "mistakes.txt", PY_MAX_SOURCE_BYTES, &want), KILN_OK);
    size_t same = 0;
    while (same < got.length && text_string(&got)[same] == text_string(&want)[same])
        same++;
    size_t context = MIN(same, 100);
    if (same < MAX(got.length, want.length))
        fail_msg("got:\n%.300s\nand not:\n%.300s", text_string(&got) + same - context,
                 text_string(&want) + same - context);
    text_free(&got);
    text_free(&want);
}

/* ---- Generated source ---- */

struct generated {
    const char *first, *repeated; /* lines of the body; the second gets the line's number */
    int count;
    kiln_status status;
    char message[256];
};

static void build_generated(struct py *py, void *data) {
    struct generated *test = data;
    struct text source = {.arena = py_arena(py)};
    text_add(&source, "import triton\nimport triton.language as tl\n@triton.jit\ndef k(p, n):\n");
    text_add(&source, test->first);
    const char *gap = strchr(test->repeated, '#');
    for (int i = 0; i < test->count; i++)
        text_format(&source, "%.*s%d%s", (int)(gap - test->repeated), test->repeated, i, gap + 1);
    text_add(&source, "    tl.store(p, n)\n");
    test->status = try_to_build(py, py_load_text(py, "k.py", source.bytes, source.length), "k");
    format_in_c_locale(test->message, sizeof test->message, "%s", error_message());
}

static void long_chains_build_or_name_their_limit(void **state) {
    (void)state;
    struct generated branches = {"    if n < 0: n = 0\n", "    elif n == #: n += 1\n",
                                 .count = 1500};
    run(build_generated, &branches);
    assert_int_equal(branches.status, KILN_OK);

    struct generated returns = {"", "    if n == #: return\n", .count = TL_MAX_EARLY_RETURNS};
    run(build_generated, &returns);
    assert_int_equal(returns.status, KILN_OK);
    returns.count++;
    run(build_generated, &returns);
    assert_int_equal(returns.status, KILN_ERROR_LIMIT);
    assert_non_null(strstr(returns.message, "TL_MAX_EARLY_RETURNS"));

    struct generated recursion = {"", "    k(p, n + #)\n", .count = 1};
    run(build_generated, &recursion);
    assert_int_equal(recursion.status, KILN_ERROR_LIMIT);
}

/* ---- Names ---- */

static void fetch_each_member(struct py *py, void *data) {
    struct py_value *module = py_import(py, data);
    INVARIANT(module->kind == PY_MODULE);
    for (int i = 0; i < module->module->definitions.count; i++) {
        const char *names = module->module->definitions.items[i]->members;
        for (; names && *names; names += strspn(names, " ")) {
            size_t length = strcspn(names, " ");
            py_getattr(py, module, arena_substring(py_arena(py), names, length));
            names += length;
        }
    }
}

static void every_listed_name_exists(void **state) {
    (void)state;
    run(fetch_each_member, "triton.language");
    run(fetch_each_member, "triton.language.extra.cuda");
    run(fetch_each_member, "triton.language.extra.libdevice");
    run(fetch_each_member, "torch._inductor.runtime.triton_helpers");
}

/* With any argument, prints the messages, to be reviewed and kept as mistakes.txt. */
int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        struct text messages = {0};
        run(describe_mistakes, &messages);
        fputs(text_string(&messages), stdout);
        text_free(&messages);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_has_its_message),
        cmocka_unit_test(long_chains_build_or_name_their_limit),
        cmocka_unit_test(every_listed_name_exists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
