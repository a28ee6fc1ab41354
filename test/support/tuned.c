#include "test/support/tuned.h"

#include <stdlib.h>
#include <string.h>

kiln_status tuned_register(kiln_module *module, const char *name, kiln_kernel_options options,
                           kiln_tune_options tuning, kiln_kernel **kernel) {
    tuning.size = sizeof tuning;
    tuning.measure_ms = 2;
    options.size = sizeof options;
    options.tuning = &tuning;
    return kiln_kernel_register(module, name, &options, kernel);
}

kiln_kernel *tuned_kernel(struct host *host, const char *name, const char *grid, const char *key,
                          kiln_tune_options tuning) {
    kiln_kernel *kernel;
    assert_ok(tuned_register(host_load(host, "tuned.py"), name,
                             (kiln_kernel_options){.grid = grid, .key = key}, tuning, &kernel));
    return kernel;
}

kiln_kernel *tuned_increment(struct host *host, kiln_tune_options tuning) {
    tuning.space = tuning.space ? tuning.space : THREE_BLOCKS;
    return tuned_kernel(host, "increment", BY_BLOCKS, "n", tuning);
}

kiln_resolution tuned_resolve(kiln_kernel *kernel, const kiln_arg *args, uint32_t count) {
    kiln_resolution resolution = {.size = sizeof resolution};
    assert_ok(kiln_kernel_resolve(kernel, args, count, NULL, &resolution));
    return resolution;
}

int64_t tuned_value(const kiln_config *config, const char *name) {
    for (uint32_t i = 0; i < config->value_count; i++) {
        if (!strcmp(config->values[i].name, name))
            return config->values[i].value.as.i;
    }
    fail_msg("the config (%s) has no %s", config->text, name);
    return 0;
}

const kiln_trial *tuned_trial(kiln_resolution resolution, const char *start) {
    for (uint64_t i = 0; i < resolution.trial_count; i++) {
        if (!strncmp(resolution.trials[i]->config, start, strlen(start)))
            return resolution.trials[i];
    }
    fail_msg("no trial starts with %s", start);
    return NULL;
}

void assert_all(struct host *host, kiln_arg buffer, float value) {
    float *contents = calloc((size_t)buffer.count, sizeof *contents);
    host_read(host, buffer, contents);
    for (int64_t i = 0; i < buffer.count; i++) {
        if (contents[i] != value)
            fail_msg("element %d is %g, not %g", (int)i, contents[i], value);
    }
    free(contents);
}

kiln_stream tuned_begin_capture(struct host *host) {
    kiln_stream stream;
    assert_ok(kiln_synchronize(host->runtime, NULL));
    CALL_DRIVER("cuCtxPushCurrent_v2", (void *), kiln_runtime_describe(host->runtime)->context);
    CALL_DRIVER("cuStreamCreate", (void **, unsigned), &stream, 1);
    CALL_DRIVER("cuStreamBeginCapture_v2", (void *, int), stream, 0);
    return stream;
}

void tuned_end_capture(struct host *host, kiln_stream stream) {
    void *graph, *executable, *context;
    CALL_DRIVER("cuStreamEndCapture", (void *, void **), stream, &graph);
    CALL_DRIVER("cuGraphInstantiateWithFlags", (void **, void *, uint64_t), &executable, graph, 0);
    CALL_DRIVER("cuGraphLaunch", (void *, void *), executable, stream);
    assert_ok(kiln_synchronize(host->runtime, stream));
    CALL_DRIVER("cuGraphExecDestroy", (void *), executable);
    CALL_DRIVER("cuGraphDestroy", (void *), graph);
    CALL_DRIVER("cuStreamDestroy_v2", (void *), stream);
    CALL_DRIVER("cuCtxPopCurrent_v2", (void **), &context);
}
