/* Launches: their limits, their arguments, and the step into the machine. */
#include "test/sim/driver/driver.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_CLUSTER = 8,
    EXTRA_BUFFER = 1,
    EXTRA_BUFFER_SIZE = 2,
};

static CUresult check_extent(const char *what, const uint32_t extent[3], const uint32_t limits[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (extent[axis] == 0 || extent[axis] > limits[axis])
            return refuse(CUDA_ERROR_INVALID_VALUE, "the %s's %c is %u, and must be from 1 to %u",
                          what, 'x' + axis, extent[axis], limits[axis]);
    return CUDA_SUCCESS;
}

static CUresult check_shape(const CUlaunchConfig *config, const struct entry_point *entry) {
    const struct function *kernel = entry->kernel;
    const uint32_t *required = kernel->required_block;
    TRY(check_extent("grid", config->grid, (uint32_t[]){INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ}));
    TRY(check_extent("block", config->block, (uint32_t[]){MAX_THREADS, MAX_THREADS, MAX_BLOCK_Z}));
    if (required[0] && memcmp(required, config->block, sizeof config->block) != 0)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s requires a block of (%u, %u, %u)", kernel->name,
                      required[0], required[1], required[2]);
    if (volume(config->block) > (uint64_t)thread_limit(kernel))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s can have at most %d threads in a block",
                      kernel->name, thread_limit(kernel));
    if (config->shared_bytes > (uint32_t)dynamic_shared_limit(entry))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%u bytes of dynamic shared memory, where the limit of %s is %d",
                      config->shared_bytes, kernel->name, dynamic_shared_limit(entry));
    return CUDA_SUCCESS;
}

static CUresult read_attributes(const CUlaunchConfig *config, struct work *work) {
    REQUIRE(config->attributes || !config->attribute_count);
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const CUlaunchAttribute *attribute = &config->attributes[i];
        REQUIRE((unsigned)attribute->id < CU_LAUNCH_ATTRIBUTE_MAX);
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            work->launch.cooperative = attribute->value.words[0];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            work->dependent = attribute->value.words[0];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(work->launch.cluster, attribute->value.words, sizeof work->launch.cluster);
    }
    return CUDA_SUCCESS;
}

static CUresult settle_cluster(struct launch *launch, const struct model *model) {
    const uint32_t *required = launch->kernel->required_cluster;
    bool given = launch->cluster[0] || launch->cluster[1] || launch->cluster[2];
    for (int axis = 0; axis < 3; axis++) {
        uint32_t *size = &launch->cluster[axis];
        *size = given ? *size : MAX(required[axis], 1);
        if (!*size || launch->grid[axis] % *size || (required[axis] && *size != required[axis]))
            return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                          "the cluster's %c, %u, does not suit the grid or the kernel", 'x' + axis,
                          *size);
    }
    if (volume(launch->cluster) > (model->capability >= 90 ? MAX_CLUSTER : 1))
        return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster is too large for this card");
    return CUDA_SUCCESS;
}

static CUresult copy_packed_arguments(void **extra, struct launch *launch) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; *extra; extra += 2) {
        REQUIRE((uintptr_t)*extra <= EXTRA_BUFFER_SIZE);
        if ((uintptr_t)*extra == EXTRA_BUFFER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    REQUIRE(buffer && size);
    uint32_t needed = launch->kernel->parameter_bytes;
    if (*size < needed || *size > round_up(needed, 8))
        return refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                      "%zu bytes of arguments, where %s takes %u", *size, launch->kernel->name,
                      needed);
    memcpy(launch->parameters, buffer, needed);
    return CUDA_SUCCESS;
}

static CUresult copy_arguments(void **parameters, void **extra, struct launch *launch) {
    const struct function *kernel = launch->kernel;
    REQUIRE(!parameters || !extra);
    launch->parameters = allocate(kernel->parameter_bytes);
    if (extra)
        return copy_packed_arguments(extra, launch);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        REQUIRE(parameters && parameters[i]);
        size_t index = kernel->first_variable + i;
        memcpy(launch->parameters + kernel->layout[index], parameters[i],
               launch->program->variables.items[index].size);
    }
    return CUDA_SUCCESS;
}

CUresult prepare_kernel(const CUlaunchConfig *config, struct entry_point *entry, void **parameters,
                        void **extra, struct work *work) {
    const struct device *device = entry->object.context->device;
    TRY(check_shape(config, entry));
    TRY(read_attributes(config, work));
    work->kind = WORK_KERNEL;
    work->entry = entry;
    work->entry_id = entry->object.id;

    struct launch *launch = &work->launch;
    launch->program = entry->program;
    launch->kernel = entry->kernel;
    memcpy(launch->grid, config->grid, sizeof launch->grid);
    memcpy(launch->block, config->block, sizeof launch->block);
    launch->dynamic_shared_bytes = config->shared_bytes;
    launch->device = device->ordinal;
    launch->multiprocessors = device->model->multiprocessors;
    launch->resident_limit =
        launch->multiprocessors * occupancy(entry, volume(config->block), config->shared_bytes);
    launch->step_limit = driver.step_limit;
    TRY(settle_cluster(launch, device->model));
    if (launch->cooperative && volume(launch->grid) > launch->resident_limit)
        return refuse(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                      "%" PRIu64 " blocks, where the card holds %u", volume(launch->grid),
                      launch->resident_limit);
    return copy_arguments(parameters, extra, launch);
}

bool is_loaded(const struct work *work) {
    return object_exists(work->entry, OBJECT_FUNCTION) && work->entry->object.id == work->entry_id;
}

static void remember_launch(const struct work *work, CUstream stream) {
    const struct launch *launch = &work->launch;
    struct sim_launch *last = &driver.last_launch;
    *last = (struct sim_launch){
        .shared_bytes = launch->dynamic_shared_bytes,
        .cooperative = launch->cooperative,
        .dependent = work->dependent,
        .device = launch->device,
        .stream = stream,
    };
    snprintf(last->kernel, sizeof last->kernel, "%s", launch->kernel->name);
    memcpy(last->grid, launch->grid, sizeof last->grid);
    memcpy(last->block, launch->block, sizeof last->block);
    memcpy(last->cluster, launch->cluster, sizeof last->cluster);
}

CUresult perform_kernel(const struct work *work, CUstream stream) {
    if (!is_loaded(work))
        return refuse(CUDA_ERROR_INVALID_HANDLE, "a kernel of the graph has been unloaded");
    struct device *device = work->entry->object.context->device;
    struct launch_cost cost;
    device->report.length = 0;
    device->fault = machine_run(&work->launch, &cost, &device->report);
    device->nanoseconds += cost.nanoseconds;
    driver.counters.instructions += cost.instructions;
    driver.counters.launches++;
    remember_launch(work, stream);
    if (device->fault && !driver.quiet)
        fprintf(stderr, "simulator: %s\n", device->report.text);
    return CUDA_SUCCESS;
}

static CUresult launch_kernel(const CUlaunchConfig *config, CUfunction function, void **parameters,
                              void **extra, bool cooperative) {
    CUstream stream = config->stream;
    struct context *context;
    struct entry_point *entry;
    TRY(resolve_stream(&stream, &context));
    TRY(resolve_entry(function, context, &entry));
    if (entry == function)
        TRY(check_context(current_context()));
    if (entry->object.context != context || (entry == function && context != current_context()))
        return refuse(CUDA_ERROR_INVALID_HANDLE,
                      "the function's context must be both the stream's and the current one");

    struct work work = {.launch.cooperative = cooperative};
    CUresult status = prepare_kernel(config, entry, parameters, extra, &work);
    if (!status)
        status = submit(stream, &work);
    free(work.launch.parameters);
    return status;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    if (is_execution_off())
        return CUDA_SUCCESS;
    ENTER(NEEDS_INIT);
    CUlaunchConfig config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, NULL, 0};
    return launch_kernel(&config, function, parameters, extra, false);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    if (is_execution_off())
        return CUDA_SUCCESS;
    ENTER(NEEDS_INIT);
    REQUIRE(config);
    return launch_kernel(config, function, parameters, extra, false);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **parameters) {
    if (is_execution_off())
        return CUDA_SUCCESS;
    ENTER(NEEDS_INIT);
    CUlaunchConfig config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, NULL, 0};
    return launch_kernel(&config, function, parameters, NULL, true);
}
