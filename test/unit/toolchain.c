/* Which of NVIDIA's libraries suit a driver. The versions are ones that no machine has. */
#include "lib/toolchain.h"

#include "base/file.h"
#include "base/heap.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static void assert_finds(int driver_version, const char *wanted) {
    char *path;
    assert_int_equal(toolchain_find_nvrtc(driver_version, &path), KILN_OK);
    assert_string_equal(path, wanted);
    heap_free(path);
}

static void nvrtc_may_be_older_than_the_driver_but_not_newer(void **state) {
    (void)state;
    char folder[256], older[300], newer[300];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/kiln-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(folder));
    snprintf(older, sizeof older, "%s/libnvrtc.so.90", folder);
    snprintf(newer, sizeof newer, "%s/libnvrtc.so.92", folder);
    assert_int_equal(file_publish(older, 0600, "", 1), KILN_OK);
    assert_int_equal(file_publish(newer, 0600, "", 1), KILN_OK);
    unsetenv("KILN_NVRTC");
    setenv("LD_LIBRARY_PATH", folder, 1);
    assert_finds(91000, older);
    assert_finds(92010, newer);
    assert_finds(93000, newer);
    assert_int_equal(unlink(older) | unlink(newer) | rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nvrtc_may_be_older_than_the_driver_but_not_newer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
