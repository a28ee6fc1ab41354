/* The evaluator when memory runs out: each allocation in turn fails, once. */
#include "codegen/python/eval.h"
#include "test/unit/failing_heap.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* The loop allocates enough to be stopped halfway, and must not then be run twice on one list. */
static const char source[] = "import functools, itertools\n"
                             "sizes = []\n"
                             "for a, b in itertools.product(range(40), repeat=2):\n"
                             "    sizes.append(str(a) * 20)\n"
                             "try:\n"
                             "    import missing\n"
                             "except Exception:\n"
                             "    extra = functools.reduce(max, [1, 7])\n"
                             "def total():\n"
                             "    sizes.append(0)\n"
                             "    return len(sizes) + extra\n";

struct job {
    struct py_module *module;
    int64_t total;
};

static void compute(struct py *py, void *data) {
    struct job *job = data;
    if (!job->module)
        job->module = py_load_text(py, "m.py", source, strlen(source));
    job->total = py_as_int64(py, py_eval_text(py_module_frame(py, job->module), "total()"));
}

static kiln_status attempt(struct py *py, struct job *job) {
    struct arena scratch = {0};
    kiln_status status = py_run(py, &scratch, compute, job);
    arena_release(&scratch);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    long failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        allocations_before_failure = failures;
        struct job job = {0};
        struct py *py = py_create(NULL);
        kiln_status status = py ? attempt(py, &job) : KILN_ERROR_MEMORY;
        has_failed = allocations_before_failure < 0;
        allocations_before_failure = -1;
        assert_int_equal(status, has_failed ? KILN_ERROR_MEMORY : KILN_OK);
        if (py) {
            assert_int_equal(attempt(py, &job), KILN_OK);
            assert_int_equal(job.total, 40 * 40 + 1 + 7);
        }
        py_destroy(py);
        assert_int_equal(live_blocks, 0);
    }
    assert_true(failures > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
