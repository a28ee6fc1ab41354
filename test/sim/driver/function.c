/* A kernel's attributes, parameters and occupancy. */
#include "test/sim/driver/driver.h"

enum {
    ASSUMED_REGISTERS = 32, /* only an assembler could tell */
    WARP_SIZE = 32,
};

static int register_count(const struct function *kernel) {
    uint32_t limit = kernel->maximum_registers;
    return limit ? (int)MIN(limit, ASSUMED_REGISTERS) : ASSUMED_REGISTERS;
}

int thread_limit(const struct function *kernel) {
    uint64_t stated =
        volume(kernel->required_block[0] ? kernel->required_block : kernel->maximum_block);
    return stated ? (int)MIN(stated, MAX_THREADS) : MAX_THREADS;
}

static int or_default_limit(int limit, const struct function *kernel) {
    return limit >= 0 ? limit : STATIC_SHARED_LIMIT - (int)kernel->shared_bytes;
}

int dynamic_shared_limit(const struct entry_point *entry) {
    int limit = entry->dynamic_shared_limit;
    if (limit < 0 && entry->origin)
        limit = entry->origin->dynamic_shared_limits[entry->object.context->device->ordinal];
    return or_default_limit(limit, entry->kernel);
}

int occupancy(const struct entry_point *entry, uint64_t threads, uint64_t dynamic_shared) {
    const struct model *model = entry->object.context->device->model;
    if (threads > (uint64_t)thread_limit(entry->kernel) ||
        dynamic_shared > (uint64_t)dynamic_shared_limit(entry))
        return 0;
    int shared = (int)(entry->kernel->shared_bytes + dynamic_shared) + reserved_shared(model);
    int by_threads = model->threads_per_multiprocessor / (int)round_up(threads, WARP_SIZE);
    int by_shared = model->shared_per_multiprocessor / MAX(shared, 1);
    return MIN(MIN(by_threads, by_shared), model->blocks_per_multiprocessor);
}

static CUresult get_attribute(int *value, int attribute, const struct program *program,
                              const struct function *kernel, int shared_limit) {
    REQUIRE(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = thread_limit(kernel),
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)kernel->shared_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)kernel->local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = register_count(kernel),
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = program->target,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = program->target,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = shared_limit,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

/* The attributes after the limit on shared memory are preferences, which change nothing here. */
static CUresult set_attribute(int attribute, int value, const struct function *kernel,
                              const struct device *device, int *shared_limit) {
    REQUIRE(attribute >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            attribute < CU_FUNC_ATTRIBUTE_MAX);
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return CUDA_SUCCESS;
    int most = device->model->shared_per_block - (int)kernel->shared_bytes;
    if (value < 0 || value > most)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %d bytes of dynamic shared memory, and can have %d",
                      kernel->name, value, most);
    *shared_limit = value;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const struct program *program, const struct function *kernel,
                              size_t index, size_t *offset, size_t *size) {
    REQUIRE(offset && index < kernel->parameter_count);
    *offset = kernel->layout[kernel->first_variable + index];
    if (size)
        *size = program->variables.items[kernel->first_variable + index].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function) {
    ENTER(NEEDS_CONTEXT);
    return check_handle(function, OBJECT_FUNCTION);
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(function, OBJECT_FUNCTION));
    return get_attribute(value, attribute, function->program, function->kernel,
                         dynamic_shared_limit(function));
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(function, OBJECT_FUNCTION));
    return set_attribute(attribute, value, function->kernel, function->object.context->device,
                         &function->dynamic_shared_limit);
}

CUresult cuFuncSetCacheConfig(CUfunction function, int config) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE((unsigned)config <= 3);
    return check_handle(function, OBJECT_FUNCTION);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(function, OBJECT_FUNCTION));
    return get_parameter(function->program, function->kernel, index, offset, size);
}

CUresult cuKernelGetAttribute(int *value, int attribute, CUkernel kernel, CUdevice device) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(kernel, OBJECT_KERNEL));
    TRY(check_device(device));
    return get_attribute(value, attribute, kernel->program, kernel->kernel,
                         or_default_limit(kernel->dynamic_shared_limits[device], kernel->kernel));
}

CUresult cuKernelSetAttribute(int attribute, int value, CUkernel kernel, CUdevice device) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(kernel, OBJECT_KERNEL));
    TRY(check_device(device));
    return set_attribute(attribute, value, kernel->kernel, &driver.devices[device],
                         &kernel->dynamic_shared_limits[device]);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(kernel, OBJECT_KERNEL));
    return get_parameter(kernel->program, kernel->kernel, index, offset, size);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(blocks && threads > 0);
    TRY(resolve_entry(function, current_context(), &function));
    *blocks = occupancy(function, threads, shared_bytes);
    return CUDA_SUCCESS;
}
