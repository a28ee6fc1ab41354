#include "test/support/planned.h"

#include <stdio.h>

kiln_arg planned_ramp(struct host *host, int64_t count, float first) {
    float values[PLANNED_MOST_ELEMENTS];
    assert_true(count <= PLANNED_MOST_ELEMENTS);
    for (int64_t i = 0; i < count; i++)
        values[i] = first + (float)i;
    return host_buffer(host, KILN_F32, count, values);
}

kiln_arg planned_shaped(kiln_arg buffer, int rank, const int64_t *shape, const int64_t *strides) {
    return kiln_tensor(buffer.as.data, buffer.dtype, rank, shape, strides);
}

void planned_expect_ramp(struct host *host, kiln_arg buffer, float first, float step,
                         const char *file, int line) {
    float values[PLANNED_MOST_ELEMENTS];
    assert_true(buffer.count > 0 && buffer.count <= PLANNED_MOST_ELEMENTS);
    host_read(host, buffer, values);
    for (int i = 0; i < buffer.count; i++) {
        if (values[i] == first + (float)i * step)
            continue;
        print_error("element %d is %g, not %g\n", i, values[i], first + (float)i * step);
        _fail(file, line);
    }
}

const char *planned_file(const char *rest) {
    enum {
        PROLOGUE_LINES = 100
    };
    static char text[16384];
    FILE *file = fopen("test/kernels/plans/prologue.py", "r");
    assert_non_null(file);
    size_t length = fread(text, 1, sizeof text / 2, file);
    fclose(file);
    int lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    for (; lines < PROLOGUE_LINES; lines++)
        text[length++] = '\n';
    snprintf(text + length, sizeof text - length, "%s", rest);
    return text;
}

kiln_instance *planned_instance(kiln_plan *plan) {
    kiln_instance *instance;
    assert_ok(kiln_instance_create(plan, NULL, &instance));
    return instance;
}

void planned_enter(struct host *host) {
    CALL_DRIVER("cuCtxPushCurrent_v2", (void *), kiln_runtime_describe(host->runtime)->context);
}

void planned_leave(void) {
    void *context;
    CALL_DRIVER("cuCtxPopCurrent_v2", (void **), &context);
}

kiln_stream planned_stream(struct host *host) {
    kiln_stream stream = NULL;
    if (host->options.device == KILN_DEVICE_CPU)
        return NULL;
    planned_enter(host);
    CALL_DRIVER("cuStreamCreate", (void **, unsigned), &stream, 1);
    planned_leave();
    return stream;
}

void planned_stream_destroy(struct host *host, kiln_stream stream) {
    assert_ok(kiln_synchronize(host->runtime, stream));
    if (stream)
        CALL_DRIVER("cuStreamDestroy_v2", (void *), stream);
}

kiln_status planned_square(void *user, const kiln_call *call) {
    kiln_status *failure = user;
    if (failure && *failure != KILN_OK) {
        kiln_status status = *failure;
        *failure = KILN_OK;
        return status;
    }
    const float *from = call->args[0]->as.data;
    float *to = call->args[1]->as.data;
    if (call->stream || call->args[0]->device != KILN_ON_HOST)
        return KILN_ERROR_ARGUMENT;
    for (int64_t i = 0; i < call->args[0]->shape[0]; i++)
        to[i] = from[i] * from[i];
    return KILN_OK;
}
