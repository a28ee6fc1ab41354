/* Saving launches as cases. Each must replay, with nothing but the folder that it was saved in. */
#include "test/support/planned.h"
#include "test/support/shell.h"

static kiln_profiler *start_saving(const char *selection) {
    kiln_profiler *profiler;
    shell(0, "rm -rf $TMPDIR/saved");
    kiln_profiler_options options = {
        .size = sizeof options, .case_folder = shell_path("saved"), .case_kernel = selection};
    assert_ok(kiln_profiler_start(&options, &profiler));
    return profiler;
}

/* The cases' text is then what the shell printed. */
static void assert_replays(struct host *host, kiln_profiler *profiler, int count) {
    assert_ok(kiln_profiler_stop(profiler));
    shell(0,
          "cd $TMPDIR/saved; cat *.json; ! grep -F '\"expect\": []' *.json &&"
          "$KILN check --device %s . | grep -x '%d passed, 0 failed'",
          host->options.device == KILN_DEVICE_CPU ? "cpu" : "cuda", count);
}

static void launch(kiln_module *module, const char *name, const kiln_arg *args, uint32_t count) {
    assert_ok(kiln_launch(host_kernel(module, name, "1", NULL), NULL, args, count));
}

static kiln_arg floats_in(kiln_arg buffer, int first, int count) {
    return kiln_buffer((float *)buffer.as.data + first, KILN_F32, count);
}

static void the_chosen_launch_is_saved(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = host_kernel(host_load(host, "watched.py"), "add_one", "1", "BLOCK=4");
    kiln_arg x = floats_in(host_buffer(host, KILN_F32, 4, NULL), 1, 3);
    kiln_profiler *profiler = start_saving("add_one@3");
    for (int i = 0; i < 4; i++)
        assert_ok(kiln_launch(kernel, NULL, ARGS(x, x, kiln_int(2))));
    assert_replays(host, profiler, 1);
    shell_printed("\"source\": \"add_one.py\"");
    shell_printed("\"offset\": 1, \"beside\": \"x\", \"values\": [2.0, 2.0, 0.0]");
    shell_printed("\"samples\": [3.0, 3.0, 0.0]");
}

static void buffers_that_overlap_still_do(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "saved.py");
    const int starts[][2] = {{0, 0}, {0, 3}, {70, 68}};
    for (uint32_t i = 0; i < LENGTH(starts); i++) {
        kiln_arg pool = planned_ramp(host, 100, 10);
        kiln_profiler *profiler = start_saving(NULL);
        launch(module, "overlapping",
               ARGS(floats_in(pool, starts[i][0], 12), floats_in(pool, starts[i][1], 20)));
        assert_replays(host, profiler, 1);
    }
}

static void every_kind_of_argument_is_kept(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "saved.py");
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    kiln_profiler *profiler = start_saving(NULL);
    launch(module, "nested",
           ARGS(kiln_tuple(ARGS(out, kiln_tuple(ARGS(planned_ramp(host, 1, 3), kiln_float(2)))))));
    launch(module, "raw", ARGS(out, kiln_bytes(&(float){2.5F}, sizeof(float))));
    launch(module, "unsigned", ARGS(out, kiln_uint(UINT64_MAX), kiln_uint(UINT64_MAX)));
    launch(module, "copy",
           ARGS(host_buffer(host, KILN_F8E4B15, 1, NULL), host_buffer(host, KILN_F8E4B15, 1, "A")));
    assert_replays(host, profiler, 4);
    shell_printed("\"samples\": [270.0]");

    profiler = start_saving(NULL);
    launch(module, "through_address", ARGS(kiln_bytes(&out.as.data, sizeof out.as.data)));
    assert_refused(kiln_profiler_stop(profiler), KILN_ERROR_UNSUPPORTED, "out is a bare address");
}

static void a_source_brings_all_that_it_needs(void **state) {
    struct host *host = host_of(state);
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    kiln_profiler *profiler = start_saving(NULL);
    launch(host_module(host, "@triton.jit\ndef in_memory(x): tl.store(x, 1)"), "in_memory",
           ARGS(out));

    kiln_module *module;
    kiln_module_options options = {
        .size = sizeof options,
        .source = "import triton\n@triton.jit\ndef supplied(x): triton.language.store(x, TWO)\n"
                  "TWO = triton.language.constexpr(2)",
        .values = &(kiln_named){"TWO", kiln_int(22)},
        .value_count = 1};
    assert_ok(kiln_module_create(host->runtime, &options, &module));
    launch(module, "supplied", ARGS(out));

    host_write_file(host, "helper.py", "import triton\n@triton.jit\ndef three(): return 3");
    const char *path =
        host_write_file(host, "main.py",
                        "import triton, helper\n@triton.jit\n"
                        "def importing(x): triton.language.store(x, helper.three())");
    assert_ok(kiln_module_load(host->runtime, path, &module));
    host_write_file(host, "main.py", "It has changed since.");
    launch(module, "importing", ARGS(out));
    shell(0, "rm %s/helper.py; grep 'def importing' $TMPDIR/saved/importing.py", host->folder);

    assert_replays(host, profiler, 3);
    shell_printed("\"source\": \"in_memory.py\"");
    shell_printed("\"source\": \"supplied.kiln\"");
    shell_printed("\"source\": \"importing.kiln\"");
}

static void a_cuda_kernel_keeps_its_block_and_macros(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module;
    kiln_module_options source = {.size = sizeof source,
                                  .language = KILN_LANGUAGE_CUDA,
                                  .source =
                                      "__global__ void reverse(float *x) {\n"
                                      "    extern __shared__ float row[];\n"
                                      "    row[threadIdx.x] = x[threadIdx.x] * SCALE + BIAS;\n"
                                      "    __syncthreads();\n"
                                      "    x[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];\n"
                                      "}"};
    assert_ok(kiln_module_create(host->runtime, &source, &module));
    kiln_kernel *kernel;
    kiln_kernel_options options = {.size = sizeof options,
                                   .configs = &(kiln_config){.text = "SCALE=2, WIDTH=40"},
                                   .config_count = 1,
                                   .bound = &(kiln_named){"BIAS", kiln_int(5)},
                                   .bound_count = 1,
                                   .grid = "1",
                                   .block = "WIDTH",
                                   .shared = "4 * WIDTH"};
    assert_ok(kiln_kernel_register(module, "reverse", &options, &kernel));
    kiln_profiler *profiler = start_saving(NULL);
    kiln_launch_options together = {.size = sizeof together, .flags = KILN_COOPERATIVE};
    assert_ok(kiln_launch_with(kernel, NULL, ARGS(planned_ramp(host, 40, 0)), &together));
    assert_replays(host, profiler, 1);
    shell_printed("\"block\": [40, 1, 1], \"shared\": 160, \"cooperative\": true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_chosen_launch_is_saved),
        ON_BOTH(buffers_that_overlap_still_do),
        ON_BOTH(every_kind_of_argument_is_kept),
        ON_BOTH(a_source_brings_all_that_it_needs),
        ON_GPU(a_cuda_kernel_keeps_its_block_and_macros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
