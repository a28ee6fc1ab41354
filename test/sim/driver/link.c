/* The JIT. Its "cubin" is the PTX, after a first line that says that it has been checked. */
#include "test/sim/driver/driver.h"

#include <stdio.h>

static const char cubin_mark[] = "/* simulated cubin 1 */"; /* on the PTX's own first line */

enum {
    JIT_INFO_LOG_BUFFER = 3,
    JIT_INFO_LOG_BUFFER_SIZE_BYTES = 4,
    JIT_ERROR_LOG_BUFFER = 5,
    JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
};

struct link {
    struct object object;
    struct jit_options options;
    char *cubin;
};

CUresult read_jit_options(unsigned count, const int *options, void **values,
                          struct jit_options *out) {
    REQUIRE(!count || (options && values));
    *out = (struct jit_options){0};
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == JIT_INFO_LOG_BUFFER)
            out->info_log = values[i];
        if (options[i] == JIT_INFO_LOG_BUFFER_SIZE_BYTES)
            out->info_size = (uint32_t)(uintptr_t)values[i];
        if (options[i] == JIT_ERROR_LOG_BUFFER)
            out->error_log = values[i];
        if (options[i] == JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            out->error_size = (uint32_t)(uintptr_t)values[i];
    }
    return CUDA_SUCCESS;
}

/* PTX runs on its own target and later ones, unless that is specific to one architecture. */
static CUresult check_target(const struct program *program, int capability, bool is_cubin,
                             struct message *log) {
    int target = program->target;
    bool fits = program->target_suffix == 'a' ? target == capability
                : program->target_suffix == 'f'
                    ? target <= capability && target / 10 == capability / 10
                    : target <= capability;
    if (fits)
        return CUDA_SUCCESS;
    message_add(log, "code for sm_%d%.1s cannot run on sm_%d", target, &program->target_suffix,
                capability);
    return is_cubin ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX;
}

static CUresult compile(const char *image, const struct device *device, struct program **out,
                        struct message *log) {
    if (strncmp(image, "\177ELF", 4) == 0) {
        message_add(log, "the simulator runs PTX, not real cubins");
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    if (!strstr(image, ".version")) {
        message_add(log, "the image is neither PTX nor a cubin");
        return CUDA_ERROR_INVALID_IMAGE;
    }
    bool is_cubin = strncmp(image, cubin_mark, strlen(cubin_mark)) == 0;
    TRY(program_parse(image, device->ordinal, out, log));
    TRY(check_target(*out, device->model->capability, is_cubin, log));
    return driver.assembles && !is_cubin ? assemble(image, *out, log) : CUDA_SUCCESS;
}

CUresult compile_image(const char *image, const struct device *device,
                       const struct jit_options *options, struct program **out) {
    struct message log = {0};
    *out = NULL;
    CUresult status = compile(image, device, out, &log);
    if (options->info_log)
        snprintf(options->info_log, options->info_size, "%s", status ? "" : log.text);
    if (options->error_log)
        snprintf(options->error_log, options->error_size, "%s", status ? log.text : "");
    if (!status)
        return CUDA_SUCCESS;
    if (*out)
        program_free(*out);
    if (!options->error_log && !driver.quiet)
        fprintf(stderr, "simulator: %s\n", log.text);
    return refuse(status, "%s", log.text);
}

static void link_finish(void *object) {
    free(((struct link *)object)->cubin);
}

CUresult cuLinkCreate_v2(unsigned count, int *options, void **values, CUlinkState *link) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(link);
    struct jit_options heeded;
    TRY(read_jit_options(count, options, values, &heeded));
    *link = object_create(OBJECT_LINK, sizeof **link, current_context(), NULL, link_finish);
    (*link)->options = heeded;
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState link, int type, void *data, size_t size, const char *name,
                          unsigned count, int *options, void **values) {
    (void)name;
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(link, OBJECT_LINK));
    REQUIRE(data && size && (!count || (options && values)));
    if (link->cubin || (type != CU_JIT_INPUT_PTX && type != CU_JIT_INPUT_CUBIN))
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "the simulator links a single PTX module");

    size_t mark_length = strlen(cubin_mark);
    char *cubin = memcpy(allocate(mark_length + size + 1), cubin_mark, mark_length);
    const char *ptx = memcpy(cubin + mark_length, data, size);
    struct program *program;
    CUresult status = compile_image(ptx, link->object.context->device, &link->options, &program);
    if (status) {
        free(cubin);
        return status;
    }
    program_free(program);
    link->cubin = cubin;
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void **cubin, size_t *size) {
    ENTER(NEEDS_CONTEXT);
    TRY(check_handle(link, OBJECT_LINK));
    REQUIRE(cubin && link->cubin);
    driver.counters.links++;
    *cubin = link->cubin;
    if (size)
        *size = strlen(link->cubin) + 1;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link) {
    ENTER(NEEDS_INIT);
    TRY(check_handle(link, OBJECT_LINK));
    object_destroy(link);
    return CUDA_SUCCESS;
}
