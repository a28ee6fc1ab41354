/* Each mistake gives a status and a message that names it, and leaves the runtime usable. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void assert_still_usable(struct host *host) {
    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(42))));
    assert_int_equal(host_read_int(host, out, 0), 42);
}

static void null_handles(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "arguments.py");
    kiln_kernel *kernel = host_kernel(module, "store", "1", NULL);
    const kiln_binary *binary;
    void *memory;
    uint32_t slot;
#define assert_null_refused(call, name) assert_refused(call, KILN_ERROR_ARGUMENT, name "' is NULL")
    assert_null_refused(kiln_launch(NULL, NULL, NULL, 0), "kernel");
    assert_null_refused(kiln_launch(kernel, NULL, NULL, 2), "args");
    assert_null_refused(kiln_launch_with(NULL, NULL, NULL, 0, NULL), "kernel");
    assert_null_refused(kiln_kernel_compile(NULL, NULL, 0, NULL, &binary), "kernel");
    assert_null_refused(kiln_kernel_emit(kernel, NULL, 0, NULL, KILN_STAGE_IR, NULL, NULL),
                        "write");
    assert_null_refused(kiln_kernel_slot(kernel, NULL, &slot), "name");
    assert_null_refused(kiln_kernel_register(module, NULL, NULL, &kernel), "name");
    assert_null(kernel);
    assert_null_refused(kiln_kernel_register(NULL, "store", NULL, &kernel), "module");
    assert_null_refused(kiln_module_load(NULL, "a.py", &module), "runtime");
    assert_null(module);
    assert_null_refused(kiln_module_load(host->runtime, NULL, &module), "path");
    assert_null_refused(kiln_module_create(host->runtime, NULL, &module), "options");
    assert_null_refused(kiln_runtime_create(NULL, NULL), "runtime");
    assert_null_refused(kiln_allocate(NULL, 1, &memory), "runtime");
    assert_null_refused(kiln_free(NULL, NULL), "runtime");
    assert_null_refused(kiln_copy(host->runtime, NULL, NULL, "", 1), "to");
    assert_null_refused(kiln_fill(host->runtime, NULL, NULL, 0, 1), "to");
    assert_null_refused(kiln_synchronize(NULL, NULL), "runtime");
    assert_null_refused(kiln_cache_visit(host->runtime, NULL, NULL), "visit");
    assert_null_refused(kiln_cache_prune(NULL, 0), "runtime");
    assert_null_refused(kiln_survey(NULL, NULL), "visit");
    assert_null(kiln_runtime_describe(NULL));
    assert_null(kiln_module_kernel_name(NULL, 0));
    assert_null(kiln_kernel_describe(NULL));
    assert_null(kiln_kernel_parameter(NULL, 0));
    kiln_kernel_destroy(NULL);
    kiln_module_destroy(NULL);
    kiln_runtime_destroy(NULL);
    assert_still_usable(host);
}

static void bad_sources(void **state) {
    struct host *host = host_of(state);
    kiln_module *module;
    const char *path = host_write_file(host, "broken.py", "x = 1\ny = (2 +* 3)\n");
    assert_refused(kiln_module_load(host->runtime, path, &module), KILN_ERROR_SYNTAX,
                   "broken.py:2:9");
    assert_refused(kiln_module_load(host->runtime, "absent.py", &module), KILN_ERROR_NOT_FOUND,
                   "absent.py");

    module = host_module(host, "@triton.jit\ndef wrong(out):\n    tl.store(out, missing)\n");
    kiln_kernel *kernel;
    assert_refused(kiln_kernel_register(module, "right", NULL, &kernel), KILN_ERROR_NOT_FOUND,
                   "right");
    kernel = host_kernel(module, "wrong", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_refused(kiln_launch(kernel, NULL, &out, 1), KILN_ERROR_COMPILE, "test.py:5:19");
    assert_still_usable(host);
}

static void wrong_counts(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *add = host_kernel(host_load(host, "arguments.py"), "add", "1", "BLOCK=16");
    kiln_arg x = host_buffer(host, KILN_F32, 16, NULL);
    kiln_arg n = kiln_int(16);
    assert_refused(kiln_launch(add, NULL, ARGS(x, x, x)), KILN_ERROR_ARGUMENT,
                   "add takes 4 arguments (x, y, out, n), and was given 3");
    assert_refused(kiln_launch(add, NULL, ARGS(x, x, x, n, n)), KILN_ERROR_ARGUMENT, "was given 5");
    assert_refused(kiln_launch(add, NULL, ARGS(x, kiln_default(), x, n)), KILN_ERROR_ARGUMENT,
                   "argument 'y': it is missing");
    assert_ok(kiln_launch(add, NULL, ARGS(x, x, x, n)));
}

static void malformed_arguments(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    const int64_t two[] = {2}, three[] = {3}, negative[] = {-1}, huge[] = {INT64_MAX, INT64_MAX};
    kiln_arg vector = kiln_tensor(out.as.data, KILN_I64, 1, two, NULL);
    kiln_arg nothing = kiln_default();
    kiln_arg flagged = kiln_int(2);
    flagged.flags = 0x80;
    kiln_arg nowhere = vector;
    nowhere.device = KILN_ON_HOST - 1;
    assert_ok(kiln_launch(store, NULL, ARGS(out, kiln_int(2))));
    const struct {
        kiln_arg arg;
        const char *words;
    } cases[] = {
        {kiln_arg_of(99, 0, 0), "99 is no kind of argument"},
        {flagged, "unknown flags: 0x80"},
        {nowhere, "-2 is no place"},
        {kiln_buffer(out.as.data, 0, 1), "0 is no element type"},
        {kiln_arg_of(KILN_ARG_INT, 77, 0), "77 is no element type"},
        {kiln_buffer(out.as.data, KILN_I64, -1), "cannot have a length of -1"},
        {kiln_buffer(NULL, KILN_I64, 1), "its address is NULL"},
        {kiln_string(NULL), "the string is NULL"},
        {kiln_tuple(NULL, 2), "the address of a tuple is NULL"},
        {kiln_tuple(&nothing, 1), "has no value"},
        {kiln_tensor(out.as.data, KILN_I64, 1, NULL, NULL), "no shape"},
        {kiln_tensor(out.as.data, KILN_I64, 1, two, negative), "negative size or stride"},
        {kiln_tensor(out.as.data, KILN_I64, 2, huge, NULL), "larger than any memory"},
        {kiln_descriptor(vector, NULL), "no block shape"},
        {kiln_descriptor(vector, three), "not a power of two"},
        {kiln_descriptor(out, two), "1 to 5 axes, not 0"},
    };
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        assert_refused(kiln_launch(store, NULL, ARGS(out, cases[i].arg)), KILN_ERROR_ARGUMENT,
                       cases[i].words);
        assert_non_null(strstr(kiln_last_error(), "store: argument 'value'"));
    }
    kiln_arg endless = kiln_tuple(&endless, 1);
    assert_refused(kiln_launch(store, NULL, ARGS(out, endless)), KILN_ERROR_LIMIT, "16 deep");
    assert_still_usable(host);
}

static void wrong_types(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "arguments.py");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_refused(kiln_launch(host_kernel(module, "by_name", "1", NULL), NULL, ARGS(out, out)),
                   KILN_ERROR_ARGUMENT, "'MODE': it is a constexpr, and cannot be a buffer");
    assert_refused(
        kiln_launch(host_kernel(module, "store", "1", NULL), NULL, ARGS(kiln_float(2), out)),
        KILN_ERROR_COMPILE, "arguments.py:16:");
    assert_still_usable(host);
}

static void unknown_names_in_options(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "arguments.py");
    kiln_named stranger = {"stranger", kiln_int(1)};
    const kiln_kernel_options cases[] = {
        {.size = sizeof cases[0], .generic = "value, stranger"},
        {.size = sizeof cases[0], .bound = &stranger, .bound_count = 1},
        {.size = sizeof cases[0], .grid = "stranger"},
    };
    kiln_kernel *kernel;
    for (uint32_t i = 0; i < LENGTH(cases); i++)
        assert_refused(kiln_kernel_register(module, "store", &cases[i], &kernel),
                       KILN_ERROR_ARGUMENT, "stranger");
    kiln_kernel_options clash = {.size = sizeof clash, .extras = "value"};
    assert_refused(kiln_kernel_register(module, "store", &clash, &kernel), KILN_ERROR_ARGUMENT,
                   "already has a parameter 'value'");
}

static void too_many_parameters(void **state) {
    static char source[16384];
    int length = sprintf(source, "@triton.jit\ndef wide(a");
    for (int i = 0; i < 1024; i++)
        length += sprintf(source + length, ", a%d", i);
    sprintf(source + length, "):\n    pass\n");
    struct host *host = host_of(state);
    kiln_kernel *kernel;
    assert_refused(kiln_kernel_register(host_module(host, source), "wide", NULL, &kernel),
                   KILN_ERROR_LIMIT, "limit on parameters (1024)");

    static kiln_arg items[1000];
    for (uint32_t i = 0; i < LENGTH(items); i++)
        items[i] = kiln_int(i);
    kiln_arg tuple = kiln_tuple(items, LENGTH(items));
    kernel = host_kernel(host_load(host, "arguments.py"), "store", "1", NULL);
    assert_refused(kiln_launch(kernel, NULL, ARGS(tuple, tuple)), KILN_ERROR_LIMIT,
                   "limit on parameters (1024)");
}

static void bad_runtime_options(void **state) {
    (void)state;
    const struct {
        kiln_runtime_options options;
        kiln_status status;
        const char *words;
    } cases[] = {
        {{.device = 9}, KILN_ERROR_ARGUMENT, "9 is no kind of device"},
        {{.flags = 1 << 20}, KILN_ERROR_ARGUMENT, "unknown flags"},
        {{.device = KILN_DEVICE_NONE}, KILN_ERROR_ARGUMENT, "needs a target"},
        {{.device = KILN_DEVICE_NONE, .target = "hopper"}, KILN_ERROR_ARGUMENT, "'hopper'"},
        {{.device = KILN_DEVICE_NONE, .target = "sm_70"}, KILN_ERROR_UNSUPPORTED, "sm_75"},
        {{.device = KILN_DEVICE_CPU, .target = "sm_90"}, KILN_ERROR_UNSUPPORTED, "cannot run"},
        {{.ordinal = 1000}, KILN_ERROR_NOT_FOUND, "there is no "},
    };
    kiln_runtime *runtime;
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        kiln_runtime_options options = cases[i].options;
        options.size = sizeof options;
        assert_refused(kiln_runtime_create(&options, &runtime), cases[i].status, cases[i].words);
        assert_null(runtime);
    }
}

static void structs_from_other_releases(void **state) {
    (void)state;
    kiln_runtime *runtime;
    struct {
        kiln_runtime_options known;
        uint64_t added;
    } newer = {{.size = sizeof newer, .device = KILN_DEVICE_CPU}, 0};
    assert_ok(kiln_runtime_create(&newer.known, &runtime));
    kiln_runtime_destroy(runtime);
    newer.added = 1;
    assert_int_not_equal(kiln_runtime_create(&newer.known, &runtime), KILN_OK);
    assert_non_null(strstr(kiln_last_error(), "kiln_runtime_options"));

    kiln_runtime_options older = {
        .size = offsetof(kiln_runtime_options, context), .device = KILN_DEVICE_CPU, .target = "?"};
    assert_ok(kiln_runtime_create(&older, &runtime));
    kiln_runtime_destroy(runtime);
    older.size = 0;
    assert_refused(kiln_runtime_create(&older, &runtime), KILN_ERROR_ARGUMENT, "size");
    older.size = offsetof(kiln_runtime_options, context) + sizeof(void *) / 2;
    assert_refused(kiln_runtime_create(&older, &runtime), KILN_ERROR_ARGUMENT, "multiple of 8");

    kiln_profiler *profiler;
    kiln_profiler_options flagged = {.size = sizeof flagged, .flags = 1U << 30};
    assert_refused(kiln_profiler_start(&flagged, &profiler), KILN_ERROR_ARGUMENT, "unknown flags");
}

static void results_fit_the_callers_release(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *store = host_kernel(host_load(host, "arguments.py"), "store", "7", NULL);
    kiln_arg args[] = {host_buffer(host, KILN_I64, 1, NULL), kiln_int(2)};
    kiln_resolution older = {.size = offsetof(kiln_resolution, note), .note = "the caller's"};
    assert_ok(kiln_kernel_resolve(store, args, 2, NULL, &older));
    assert_int_equal(older.grid[0], 7);
    assert_string_equal(older.note, "the caller's");

    struct {
        kiln_resolution known;
        uint64_t added;
    } newer = {{.size = sizeof newer}, 99};
    assert_ok(kiln_kernel_resolve(store, args, 2, NULL, &newer.known));
    assert_int_equal(newer.known.grid[0], 7);
    assert_int_equal(newer.added, 0);
    assert_int_equal(newer.known.size, sizeof newer.known);
    assert_int_equal(older.size, offsetof(kiln_resolution, note));
}

static void nothing_is_read_past_a_size_or_from_a_reserved_field(void **state) {
    kiln_runtime *runtime = host_of(state)->runtime;
    kiln_module *module;
    kiln_module_options source = {sizeof source, .source = "", .reserved = 1};
    assert_refused(kiln_module_create(runtime, &source, &module), KILN_ERROR_ARGUMENT, "reserved");
    source.size = offsetof(kiln_module_options, reserved) - sizeof source.language;
    assert_ok(kiln_module_create(runtime, &source, &module));

    kiln_plan *plan;
    kiln_instance *instance;
    kiln_plan_value value = {sizeof value, KILN_ARG_INT, "n", .reserved = 1};
    kiln_instance_options options = {sizeof options, .reserved = 1};
    assert_ok(kiln_plan_create(runtime, NULL, &plan));
    assert_refused(kiln_plan_declare(plan, KILN_INPUT, &value), KILN_ERROR_ARGUMENT, "reserved");
    assert_refused(kiln_instance_create(plan, &options, &instance), KILN_ERROR_ARGUMENT,
                   "reserved");
}

static void what_only_python_knows_can_be_supplied(void **state) {
    struct host *host = host_of(state);
    char library[320];
    snprintf(library, sizeof library, "%s/library", host->folder);
    assert_int_equal(mkdir(library, 0700), 0);
    host_write_file(host, "library/sizes.py",
                    "import triton.language as tl\nC = tl.constexpr(3)\n");
    kiln_named values[] = {{"probe.level", kiln_int(1)}, {"os.environ.B", kiln_string("2")}};
    kiln_module_options options = {
        .size = sizeof options,
        .source = "import os, probe, triton, triton.language as tl\n"
                  "from sizes import C\n"
                  "A = tl.constexpr(probe.level)\n"
                  "B = tl.constexpr(int(os.environ.get('B', '0')))\n"
                  "@triton.jit\n"
                  "def digits(out):\n"
                  "    tl.store(out, 100 * A + 10 * B + C)\n",
        .search_path = library,
        .values = values,
    };
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_module *module;
    assert_ok(kiln_module_create(host->runtime, &options, &module));
    assert_int_not_equal(kiln_launch(host_kernel(module, "digits", "1", NULL), NULL, &out, 1),
                         KILN_OK);
    assert_non_null(strstr(kiln_last_error(), "probe.level"));

    options.value_count = LENGTH(values);
    assert_ok(kiln_module_create(host->runtime, &options, &module));
    assert_string_equal(kiln_module_kernel_name(module, 0), "digits");
    assert_null(kiln_module_kernel_name(module, 1));
    assert_ok(kiln_launch(host_kernel(module, "digits", "1", NULL), NULL, &out, 1));
    assert_int_equal(host_read_int(host, out, 0), 123);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(null_handles),
        ON_BOTH(bad_sources),
        ON_CPU(wrong_counts),
        ON_BOTH(malformed_arguments),
        ON_CPU(wrong_types),
        ON_CPU(unknown_names_in_options),
        ON_CPU(too_many_parameters),
        cmocka_unit_test(bad_runtime_options),
        cmocka_unit_test(structs_from_other_releases),
        ON_CPU(results_fit_the_callers_release),
        ON_CPU(nothing_is_read_past_a_size_or_from_a_reserved_field),
        ON_CPU(what_only_python_knows_can_be_supplied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
