/* A host that links nothing of Kiln's, and has one dlsym. */
#include "kiln.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static const kiln_api *open_kiln(void **library, uint32_t version) {
    char path[512];
    snprintf(path, sizeof path, "%s/lib/libkiln.so", getenv("KILN_TEST_BUILD"));
    *library = dlopen(path, RTLD_NOW);
    if (!*library)
        fail_msg("%s", dlerror());
    const kiln_api *(*get_api)(uint32_t) = dlsym(*library, "kiln_get_api");
    return get_api(version);
}

static void add_vectors(const kiln_api *kiln, kiln_device_kind device) {
    kiln_runtime_options where = {.size = sizeof where, .device = device};
    kiln_kernel_options options = {
        .size = sizeof options,
        .configs = (kiln_config[]){{.text = "BLOCK=2"}, {.text = "BLOCK=4"}},
        .config_count = 2,
        .key = "n",
        .grid = "cdiv(n, BLOCK)",
    };
    kiln_runtime *runtime;
    kiln_module *module;
    kiln_kernel *kernel;
    void *memory;
    float numbers[] = {1, 2, 3};
    assert_int_equal(kiln->runtime_create(&where, &runtime), KILN_OK);
    assert_int_equal(kiln->module_load(runtime, "test/kernels/arguments.py", &module), KILN_OK);
    assert_int_equal(kiln->kernel_register(module, "add", &options, &kernel), KILN_OK);
    assert_int_equal(kiln->allocate(runtime, sizeof numbers, &memory), KILN_OK);
    assert_int_equal(kiln->copy(runtime, NULL, memory, numbers, sizeof numbers), KILN_OK);
    kiln_arg x = kiln_buffer(memory, KILN_F32, 3);
    assert_int_equal(kiln->launch(kernel, NULL, (kiln_arg[]){x, x, x, kiln_int(3)}, 4), KILN_OK);
    assert_int_equal(kiln->copy(runtime, NULL, numbers, memory, sizeof numbers), KILN_OK);
    assert_memory_equal(numbers, ((float[]){2, 4, 6}), sizeof numbers);
    assert_int_equal(kiln->free(runtime, memory), KILN_OK);
    kiln->runtime_destroy(runtime);
}

static void the_table_is_enough_and_can_be_reloaded(void **state) {
    (void)state;
    assert_null(dlsym(RTLD_DEFAULT, "kiln_get_api"));
    for (int round = 0; round < 2; round++) {
        void *library;
        const kiln_api *kiln = open_kiln(&library, KILN_API_VERSION);
        add_vectors(kiln, KILN_DEVICE_CPU);
        add_vectors(kiln, KILN_DEVICE_ANY);
        assert_int_equal(dlclose(library), 0);
    }
}

static void the_table_holds_the_exported_functions(void **state) {
    (void)state;
    void *library;
    const kiln_api *kiln = open_kiln(&library, KILN_API_VERSION);
    assert_int_equal(kiln->size, sizeof *kiln);
    assert_string_equal(kiln->version(), KILN_VERSION);
#define CHECK(result, name, parameters) \
    assert_non_null(kiln->name);        \
    assert_ptr_equal(kiln->name, dlsym(library, "kiln_" #name));
    KILN_FUNCTIONS(CHECK)
    assert_null(dlsym(library, "error_set"));
    dlclose(library);
}

static void a_newer_host_gets_no_table(void **state) {
    (void)state;
    void *library;
    assert_null(open_kiln(&library, KILN_API_VERSION + 1));
    dlclose(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_is_enough_and_can_be_reloaded),
        cmocka_unit_test(the_table_holds_the_exported_functions),
        cmocka_unit_test(a_newer_host_gets_no_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
