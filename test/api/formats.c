/* Each stored format has a sample in test/formats, which this release must open. A change that
 * breaks the cache entry needs a new version number for that format, and then `make baseline`,
 * which runs this program with --write. The others outlive releases, so their samples are never
 * rewritten; a new version adds one. The samples of bundles are opened in bundle.c. */
#include "test/support/shell.h"
#include "test/support/tuned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES "test/formats/"

enum {
    COUNT = 1000
};

static kiln_kernel *register_sample(struct host *host, const char *name, const char *space) {
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_kernel_options options = {.grid = space ? BY_BLOCKS : "1", .key = "n"};
    assert_ok(kiln_module_load(host->runtime, SAMPLES "kernels.py", &module));
    assert_ok(tuned_register(module, name, options, (kiln_tune_options){.space = space}, &kernel));
    return kernel;
}

/* ---- Opening them ---- */

static void count_entry(void *count, const kiln_cache_entry *entry) {
    assert_true(entry->sound);
    assert_string_equal(entry->name, "square");
    assert_string_equal(entry->target, "sm_90");
    ++*(int *)count;
}

/* An entry is sound only under its key's name, which the sample has. */
static void a_cache_entry_opens(void **state) {
    struct host *host = host_of(state);
    shell(0, "cp " SAMPLES "cache/*.kiln %s", host->cache);
    int count = 0;
    assert_ok(kiln_cache_visit(host->runtime, count_entry, &count));
    assert_int_equal(count, 1);
}

static void tuning_results_open(void **state) {
    struct host *host = host_of(state);
    char json[4096] = "";
    FILE *file = fopen(SAMPLES "winners.json", "r");
    assert_in_range(fread(json, 1, sizeof json, file), 1, sizeof json - 1);
    fclose(file);
    kiln_kernel *kernel = register_sample(host, "increment", THREE_BLOCKS);
    assert_ok(kiln_kernel_import_winners(kernel, json));
    kiln_resolution resolution =
        tuned_resolve(kernel, ARGS(host_buffer(host, KILN_F32, COUNT, NULL), kiln_int(COUNT)));
    assert_int_equal(resolution.origin, KILN_ORIGIN_STORED);
    assert_int_equal(resolution.trial_count, 3);

    strstr(json, "\"version\": 1")[strlen("\"version\": ")] = '2';
    assert_refused(kiln_kernel_import_winners(kernel, json), KILN_ERROR_UNSUPPORTED, "version 2");
    resolution = tuned_resolve(kernel, ARGS(kiln_buffer(NULL, KILN_F32, COUNT), kiln_int(COUNT)));
    assert_int_equal(resolution.origin, KILN_ORIGIN_STORED);
}

static void a_case_opens(void **state) {
    (void)state;
    shell(0, "$KILN check --device cpu " SAMPLES "case.json");
    shell(0, "sed 's/\"version\": 1/\"version\": 2/' " SAMPLES "case.json >$TMPDIR/later.json");
    assert_non_null(strstr(shell(1, "$KILN check --device cpu $TMPDIR/later.json"), "newer Kiln"));
}

/* ---- Writing the cache entry ---- */

static int write_sample(void) {
    void *state;
    host_on_cpu(&state);
    struct host *host = host_of(&state);
    /* With no assembler, the entry holds PTX, and nothing that NVIDIA's tools made. */
    setenv("KILN_NVJITLINK", "none", 1);
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_90";
    host_restart(host);
    const kiln_binary *binary;
    assert_ok(kiln_kernel_compile(register_sample(host, "square", NULL),
                                  ARGS(kiln_buffer(NULL, KILN_F16, 4096), kiln_int(64)), NULL,
                                  &binary));
    shell(0,
          "rm -f " SAMPLES "cache/* && cp %s/*.kiln " SAMPLES "cache && "
          "ln -sfr " SAMPLES "cache/*.kiln test/fuzz/seeds/entry/sample.kiln",
          host->cache);
    return host_tear_down(&state);
}

int main(int count, char **arguments) {
    if (count == 2 && strcmp(arguments[1], "--write") == 0)
        return write_sample();
    const struct CMUnitTest tests[] = {
        ON_CPU(a_cache_entry_opens),
        ON_BOTH(tuning_results_open),
        cmocka_unit_test(a_case_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
