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

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(subfolders_are_as_open_as_the_cache),
        ON_CPU(subfolders_have_the_caches_group),
        ON_CPU(a_cache_that_was_deleted_comes_back_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
