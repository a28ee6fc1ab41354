/* Tuning results on disk: who can reach them, and what damage to them can do. */
#include "test/support/shell.h"
#include "test/support/tuned.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    N = 300
};

static void tune_increment(struct host *host, int64_t n) {
    kiln_arg x = host_buffer(host, KILN_F32, n, NULL);
    assert_ok(
        kiln_launch(tuned_increment(host, (kiln_tune_options){0}), NULL, ARGS(x, kiln_int(n))));
}

/* ---- Sharing ---- */

/* The modes of the folders that a first result brings about. */
static const char *modes_below(struct host *host, mode_t cache_mode) {
    shell(0, "rm -rf %s/tuning", host->cache);
    assert_int_equal(chmod(host->cache, cache_mode), 0);
    host->options.flags = KILN_TRUST_CACHE;
    host_restart(host);
    mode_t usual = umask(022);
    tune_increment(host, N);
    umask(usual);
    return shell(0, "cd %s; stat -c %%a tuning tuning/* | xargs", host->cache);
}

static void subfolders_are_as_open_as_the_cache(void **state) {
    struct host *host = host_of(state);
    assert_string_equal(modes_below(host, 0777), "777 777\n");
    assert_string_equal(modes_below(host, 01777), "1777 1777\n");
    assert_string_equal(modes_below(host, 02770), "2775 2775\n");
    /* Only the cache's own folder keeps readers out, so opening it is enough to let them in. */
    assert_string_equal(modes_below(host, 0700), "755 755\n");
}

static void subfolders_have_the_caches_group(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(chown(host->cache, (uid_t)-1, 12345) == 0, "only root can choose any group");
    modes_below(host, 0770);
    assert_string_equal(shell(0, "cd %s; stat -c %%g tuning tuning/* | xargs", host->cache),
                        "12345 12345\n");
}

static void a_cache_that_was_deleted_comes_back_private(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = tuned_increment(host, (kiln_tune_options){0});
    kiln_arg x = host_buffer(host, KILN_F32, N, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N))));
    shell(0, "rm -r %s", host->cache);
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(N - 1))));
    assert_string_equal(shell(0, "cd %s && test -f tuning/*/*.json && stat -c %%a .", host->cache),
                        "700\n");
}

/* ---- Damage ---- */

static void pruning_removes_only_what_no_release_could_read(void **state) {
    static const struct {
        const char *change;
        bool survives;
    } cases[] = {
        {"true", true},
        {"sed -i 's/\"version\": 1/\"version\": 2/'", true},
        {"echo '[\"another form\", 99999999999999999999]' >", true},
        {"echo garbage >", false},
        {"truncate -s 200", false},
        {"truncate -s 0", false},
    };
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        tune_increment(host, N);
        shell(0, "%s $(echo %s/tuning/*/*.json)", cases[i].change, host->cache);
        assert_ok(kiln_cache_prune(host->runtime, UINT64_MAX));
        shell(!cases[i].survives, "test -f %s/tuning/*/*.json", host->cache);
    }
}

static void write_bytes(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
}

struct subject {
    const char *file, *name;
    kiln_kernel_options options;
    kiln_tune_options tuning;
    const char *block; /* which must stay between 32 and 256 */
};

static kiln_kernel *register_subject(kiln_module *module, const struct subject *subject) {
    kiln_kernel *kernel;
    assert_ok(tuned_register(module, subject->name, subject->options, subject->tuning, &kernel));
    return kernel;
}

/* Stores a result whose block is 256, which one bit turns into 2%6, and flips each bit in turn. */
static void flip_each_bit(struct host *host, const struct subject *subject) {
    kiln_module *module = host_load(host, subject->file);
    const kiln_arg args[] = {host_buffer(host, KILN_F32, 4096, NULL), kiln_int(4096)};
    assert_ok(kiln_launch(register_subject(module, subject), NULL, args, 2));
    char path[512], json[4096];
    snprintf(path, sizeof path, "%s", shell(0, "printf %%s %s/tuning/*/*.json", host->cache));
    /* The trials are only ever shown, and one of them stands for the rest. */
    json_t *document = json_load_file(path, 0, NULL);
    json_t *trials =
        json_object_get(json_array_get(json_object_get(document, "results"), 0), "trials");
    while (json_array_remove(trials, 1) == 0)
        continue;
    assert_int_equal(json_dump_file(document, path, JSON_COMPACT), 0);
    json_decref(document);
    snprintf(json, sizeof json, "%s", shell(0, "sed 's/BLOCK=[0-9]*/BLOCK=256/' %s", path));

    size_t size = strlen(json);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        json[bit / 8] = (char)(json[bit / 8] ^ 1 << bit % 8);
        write_bytes(path, json, size);
        json[bit / 8] = (char)(json[bit / 8] ^ 1 << bit % 8);
        kiln_kernel *kernel = register_subject(module, subject);
        kiln_resolution resolution = tuned_resolve(kernel, args, 2);
        int64_t block = tuned_value(resolution.config, subject->block);
        assert_in_range(block, 32, 256);
        assert_int_equal(block * resolution.grid[0], 4096);
        kiln_kernel_destroy(kernel);
    }
}

static void a_flipped_bit_gives_no_config_outside_the_list(void **state) {
    flip_each_bit(host_of(state), &(struct subject){"tuned.py",
                                                    "increment",
                                                    {.grid = BY_BLOCKS, .key = "n"},
                                                    {.space = "BLOCK=[32, 64, 256]"},
                                                    "BLOCK"});
}

static void a_flipped_bit_gives_no_tiling_against_the_constraints(void **state) {
    flip_each_bit(
        host_of(state),
        &(struct subject){"inductor.py", "multiple",
                          .tuning = {.constraints = "XBLOCK >= 32, XBLOCK <= 256", .descent_ms = 1},
                          .block = "XBLOCK"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(subfolders_are_as_open_as_the_cache),
        ON_CPU(subfolders_have_the_caches_group),
        ON_CPU(a_cache_that_was_deleted_comes_back_private),
        ON_CPU(pruning_removes_only_what_no_release_could_read),
        ON_CPU(a_flipped_bit_gives_no_config_outside_the_list),
        ON_CPU(a_flipped_bit_gives_no_tiling_against_the_constraints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
