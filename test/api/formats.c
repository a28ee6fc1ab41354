/* Each stored format has a sample in test/formats, which this release must open. A change that
 * breaks one needs a new version number for that format, and then `make baseline`, which runs this
 * program with --write. Bundles outlive releases, so theirs is never rewritten: see bundle.c. */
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

/* Opening them. */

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
}

static void a_case_opens(void **state) {
    (void)state;
    shell(0, "$KILN check --device cpu " SAMPLES "case.json");
}

/* Writing them. */

static void write_file(void *path, const void *bytes, uint64_t size) {
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static int write_samples(void) {
    void *state;
    host_on_cpu(&state);
    struct host *host = host_of(&state);
    kiln_kernel *kernel = register_sample(host, "increment", THREE_BLOCKS);
    assert_ok(
        kiln_launch(kernel, NULL, ARGS(host_buffer(host, KILN_F32, COUNT, NULL), kiln_int(COUNT))));
    assert_ok(kiln_kernel_export_winners(kernel, write_file, SAMPLES "winners.json"));

    /* With no assembler, the entry holds PTX, and nothing that NVIDIA's tools made. */
    setenv("KILN_NVJITLINK", "none", 1);
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_90";
    host_restart(host);
    assert_ok(kiln_cache_prune(host->runtime, 0));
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
        return write_samples();
    const struct CMUnitTest tests[] = {
        ON_CPU(a_cache_entry_opens),
        ON_BOTH(tuning_results_open),
        cmocka_unit_test(a_case_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
