/* Sources that defeat a text search, or a compiler that trusts its caller's stack. */
#include "kiln.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    SMALL_STACK = 128 << 10,
    ARGUMENTS = 300,
    BRANCHES = 1000
};

/* Launches kernel `k` of a source once, with one i32 to write to and then `count` integers. */
struct job {
    kiln_device_kind device;
    char *source;
    size_t length;
    int count;
    int64_t first_argument;

    int32_t result;
    kiln_status status;
    char message[1024];
};

static kiln_status launch(struct job *job, kiln_runtime *runtime, kiln_arg *args) {
    kiln_module_options source = {.size = sizeof source, .path = "k.py", .source = job->source};
    kiln_kernel_options options = {.size = sizeof options, .grid = "1"};
    kiln_module *module = NULL;
    kiln_kernel *kernel = NULL;
    void *out = NULL;
    kiln_status status = kiln_module_create(runtime, &source, &module);
    if (status == KILN_OK)
        status = kiln_kernel_register(module, "k", &options, &kernel);
    if (status == KILN_OK)
        status = kiln_allocate(runtime, sizeof job->result, &out);
    args[0] = kiln_buffer(out, KILN_I32, 1);
    if (status == KILN_OK)
        status = kiln_launch(kernel, NULL, args, (uint32_t)job->count + 1);
    if (status == KILN_OK)
        status = kiln_copy(runtime, NULL, &job->result, out, sizeof job->result);
    snprintf(job->message, sizeof job->message, "%s", kiln_last_error());
    if (out)
        kiln_free(runtime, out);
    return status;
}

static void *run_job(void *data) {
    static kiln_arg args[1 + ARGUMENTS];
    struct job *job = data;
    for (int i = 0; i < job->count; i++)
        args[1 + i] = kiln_int(job->first_argument + i);
    kiln_runtime *runtime = NULL;
    kiln_runtime_options options = {.size = sizeof options, .device = job->device};
    job->status = kiln_runtime_create(&options, &runtime);
    if (job->status == KILN_OK)
        job->status = launch(job, runtime, args);
    kiln_runtime_destroy(runtime);
    return NULL;
}

static FILE *start_source(struct job *job) {
    FILE *source = open_memstream(&job->source, &job->length);
    fputs("import triton\nimport triton.language as tl\n", source);
    return source;
}

/* On the default device, and on the CPU. With a `message`, expects an error that holds it. */
static void check(struct job *job, FILE *source, kiln_status status, const char *message,
                  int32_t result) {
    fclose(source);
    static const kiln_device_kind devices[] = {KILN_DEVICE_ANY, KILN_DEVICE_CPU};
    for (int i = 0; i < 2; i++) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, SMALL_STACK);
        pthread_t thread;
        job->device = devices[i];
        job->result = 0;
        assert_int_equal(pthread_create(&thread, &attributes, run_job, job), 0);
        pthread_join(thread, NULL);
        pthread_attr_destroy(&attributes);
        if (job->status != status || (message && !strstr(job->message, message)))
            fail_msg("%s: %s", kiln_status_name(job->status), job->message);
        assert_int_equal(job->result, result);
    }
    free(job->source);
}

static void a_decorator_may_hold_anything(void **state) {
    (void)state;
    struct job job = {.count = 1, .first_argument = 6};
    FILE *source = start_source(&job);
    fputs("NOTE = '''\n@triton.jit\ndef k(out, n):\n    tl.store(out, -1)\n'''\n"
          "@triton.heuristics({\n"
          "    'B': lambda a: {'def k(': [(a['n'], ')')]}['def k('][0][0] + len(\"\"\"\n"
          "def k(out):\"\"\"),  # def k(\n"
          "})\n"
          "@triton.jit\n"
          "def k(out, n, B: tl.constexpr):\n"
          "    tl.store(out, B)\n",
          source);
    check(&job, source, KILN_OK, NULL, 6 + 12);
}

static void hundreds_of_arguments_and_a_thousand_branches_compile(void **state) {
    (void)state;
    struct job job = {.count = ARGUMENTS, .first_argument = 987};
    FILE *source = start_source(&job);
    fputs("@triton.jit\ndef k(out", source);
    for (int i = 0; i < ARGUMENTS; i++)
        fprintf(source, ", a%d", i);
    fputs("):\n", source);
    for (int i = 0; i < BRANCHES; i++)
        fprintf(source, "    %s a0 == %d:\n        tl.store(out, a%d)\n", i ? "elif" : "if", i,
                i % ARGUMENTS);
    check(&job, source, KILN_OK, NULL, 987 + 987 % ARGUMENTS);
}

static FILE *sum_of(struct job *job, int terms) {
    FILE *source = start_source(job);
    fputs("@triton.jit\ndef k(out, a):\n    tl.store(out, a", source);
    for (int i = 1; i < terms; i++)
        fputs(" + a", source);
    fputs(")\n", source);
    return source;
}

static void depth_is_accepted_up_to_the_limit_and_then_refused(void **state) {
    (void)state;
    struct job job = {.count = 1, .first_argument = 3};
    check(&job, sum_of(&job, 3990), KILN_OK, NULL, 3 * 3990);
    check(&job, sum_of(&job, 4010), KILN_ERROR_LIMIT, "depth of a syntax tree (4000)", 0);
}

static void endless_recursion_is_refused(void **state) {
    (void)state;
    struct job job = {.count = 1, .first_argument = 3};
    FILE *source = start_source(&job);
    fputs("@triton.jit\ndef down(a, N: tl.constexpr):\n    return down(a, N + 1)\n"
          "@triton.jit\ndef k(out, a):\n    tl.store(out, down(a, 0))\n",
          source);
    check(&job, source, KILN_ERROR_LIMIT, "k.py:5", 0);
}

static void an_unknown_default_is_refused_with_its_place(void **state) {
    (void)state;
    struct job job = {0};
    FILE *source = start_source(&job);
    fputs("import vendor\n@triton.jit\ndef k(out,\n      X: tl.constexpr = vendor.level):\n"
          "    tl.store(out, X)\n",
          source);
    check(&job, source, KILN_ERROR_COMPILE, "k.py:6:7: the value of 'vendor.level'", 0);
}

static void a_cached_assert_reports_where_it_is_now(void **state) {
    (void)state;
    static const char *const lines[] = {"k.py:5", "k.py:7"};
    for (int moved = 0; moved < 2; moved++) {
        struct job job = {.count = 1, .first_argument = 3};
        FILE *source = start_source(&job);
        fprintf(source,
                "@triton.jit\ndef verify(a):\n%s    tl.device_assert(a < 0, 'not negative')\n"
                "@triton.jit(debug=True)\ndef k(out, a):\n    tl.store(out, 0)\n    verify(a)\n",
                moved ? "    # a comment changes no fingerprint\n\n" : "");
        check(&job, source, KILN_ERROR_ASSERT, lines[moved], 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_decorator_may_hold_anything),
        cmocka_unit_test(hundreds_of_arguments_and_a_thousand_branches_compile),
        cmocka_unit_test(depth_is_accepted_up_to_the_limit_and_then_refused),
        cmocka_unit_test(endless_recursion_is_refused),
        cmocka_unit_test(an_unknown_default_is_refused_with_its_place),
        cmocka_unit_test(a_cached_assert_reports_where_it_is_now),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
