/* Contexts, and each thread's stack of them. */
#include "test/sim/driver/driver.h"

static uint64_t last_context_id;

struct context *current_context(void) {
    return this_thread.depth ? this_thread.contexts[this_thread.depth - 1] : NULL;
}

static CUresult check_alive(const struct context *context) {
    if (!context)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
    TRY(check_handle(context, OBJECT_CONTEXT));
    if (!context->alive)
        return refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was destroyed or released");
    return CUDA_SUCCESS;
}

CUresult check_context(const struct context *context) {
    TRY(check_alive(context));
    const struct device *device = context->device;
    return device->fault ? refuse(device->fault, "%s", device->report.text) : CUDA_SUCCESS;
}

static struct context *context_create(CUdevice device) {
    struct context *context = object_create(OBJECT_CONTEXT, sizeof *context, NULL, NULL, NULL);
    context->device = &driver.devices[device];
    return context;
}

/* A primary context keeps its handle from one life to the next, but not its id. */
static void begin_life(struct context *context) {
    context->alive = true;
    context->object.id = ++last_context_id;
}

static void end_life(struct context *context) {
    object_destroy_within(context);
    heap_free_owned(context);
    context->alive = false;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(context);
    TRY(check_device(device));
    struct device *owner = &driver.devices[device];
    if (!owner->primary)
        owner->primary = context_create(device);
    if (!owner->primary->alive)
        begin_life(owner->primary);
    owner->retains++;
    *context = owner->primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER(NEEDS_INIT);
    TRY(check_device(device));
    struct device *owner = &driver.devices[device];
    if (!owner->retains)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    if (--owner->retains == 0)
        end_life(owner->primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER(NEEDS_INIT);
    TRY(check_device(device));
    if (driver.devices[device].primary)
        end_life(driver.devices[device].primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER(NEEDS_INIT);
    REQUIRE(flags && active);
    TRY(check_device(device));
    const struct context *primary = driver.devices[device].primary;
    *flags = 0;
    *active = primary && primary->alive;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(context && flags <= 0xff && this_thread.depth < CONTEXT_STACK);
    TRY(check_device(device));
    *context = context_create(device);
    begin_life(*context);
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxCreate_v4(CUcontext *context, void *options, unsigned flags, CUdevice device) {
    (void)options;
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    REQUIRE(context);
    TRY(check_alive(context));
    if (context == context->device->primary)
        return refuse(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    end_life(context);
    if (context == current_context())
        this_thread.depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    if (is_execution_off()) {
        *context = current_context();
        return CUDA_SUCCESS;
    }
    ENTER(NEEDS_INIT);
    REQUIRE(context);
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER(NEEDS_INIT);
    if (context)
        TRY(check_handle(context, OBJECT_CONTEXT));
    this_thread.depth -= this_thread.depth > 0;
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    REQUIRE(context && this_thread.depth < CONTEXT_STACK);
    TRY(check_handle(context, OBJECT_CONTEXT));
    this_thread.contexts[this_thread.depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    ENTER(NEEDS_INIT);
    if (!this_thread.depth)
        return check_alive(NULL);
    if (context)
        *context = current_context();
    this_thread.depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    ENTER(NEEDS_INIT);
    REQUIRE(device);
    context = context ? context : current_context();
    TRY(check_alive(context));
    *device = context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER(NEEDS_INIT);
    REQUIRE(id);
    context = context ? context : current_context();
    TRY(check_alive(context));
    *id = context->object.id;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    context = context ? context : current_context();
    driver.counters.synchronizations++;
    TRY(check_context(context));
    return check_context_idle(context);
}

CUresult cuCtxSynchronize(void) {
    return cuCtxSynchronize_v2(NULL);
}
