/* Runs a fuzz target on its seeds, with no fuzzer. A seed whose name starts with "bad_" must be
 * refused, and any other accepted, so that the seeds keep reaching the code behind the checks. */
#include "base/file.h"
#include "test/fuzz/support/fuzz.h"

#include <errno.h>
#include <glob.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void replay(void **state) {
    const char *path = *state;
    struct text seed = {0};
    assert_int_equal(file_read(path, 1 << 20, &seed), KILN_OK);
    bool accepted = fuzz_run(seed.bytes, seed.length);
    if (accepted == starts_with(basename(path), "bad_"))
        fail_msg("%s", accepted ? "it was accepted" : kiln_last_error());
    for (size_t eighths = 0; eighths < 8; eighths++)
        fuzz_run(seed.bytes, seed.length * eighths / 8);
    text_free(&seed);
}

int main(void) {
    char pattern[256];
    glob_t seeds;
    snprintf(pattern, sizeof pattern, "test/fuzz/seeds/%s/*", program_invocation_short_name);
    if (glob(pattern, 0, NULL, &seeds) != 0) {
        fprintf(stderr, "there are no seeds in %s\n", pattern);
        return 1;
    }
    struct CMUnitTest *tests = calloc(seeds.gl_pathc, sizeof *tests);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        tests[i] = (struct CMUnitTest){seeds.gl_pathv[i], replay, NULL, NULL, seeds.gl_pathv[i]};
    int failures = _cmocka_run_group_tests("seeds", tests, seeds.gl_pathc, NULL, NULL);
    free(tests);
    globfree(&seeds);
    return failures;
}
