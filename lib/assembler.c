#include "lib/assembler.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/library.h"
#include "base/text.h"
#include "lib/device/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int assembler_ptx_version(int cuda_version) {
    int major = cuda_version / 1000;
    int minor = cuda_version % 1000 / 10;
    /* PTX stood still for CUDA 12.6, and has been one step behind for the rest of that series. */
    if (major == 12 && minor >= 6)
        minor--;
    return 10 * (major - 4) + MIN(minor, 9);
}

/* The first number in the log that `unit` follows, or 0. A warning may use the same word. */
static uint32_t number_before(const char *log, const char *unit) {
    for (const char *end = log; (end = strstr(end, unit)); end++) {
        const char *start = end;
        while (start > log && is_digit(start[-1]))
            start--;
        if (start < end)
            return (uint32_t)strtoul(start, NULL, 10);
    }
    return 0;
}

struct outcome {
    struct assembly *assembly;
    const char *cubin, *log;
    size_t size;
};

static void copy_outcome(void *data) {
    const struct outcome *outcome = data;
    struct assembly *assembly = outcome->assembly;
    assembly->cubin = arena_substring(assembly->arena, outcome->cubin, outcome->size);
    assembly->size = outcome->size;
    assembly->log = arena_string(assembly->arena, outcome->log);
    assembly->registers = number_before(outcome->log, " registers");
    assembly->spill_bytes = number_before(outcome->log, " bytes spill stores");
}

/* Too few registers rules out one config. Any other complaint is about the code, which may be the
 * user's own inline PTX. */
static kiln_status reject(const char *log) {
    bool too_large = strstr(log, "Register allocation failed") ||
                     strstr(log, "Insufficient registers") || strstr(log, "uses too much");
    return error_set(too_large ? KILN_ERROR_RESOURCES : KILN_ERROR_COMPILE,
                     "the assembler rejected the PTX: %s", log);
}

/* ---- nvJitLink ----
 *
 * Its functions return 0, or else an nvJitLinkResult. */

enum {
    JITLINK_INPUT_PTX = 2
};

static kiln_status fetch(const struct jitlink_result *result, void *link, char **bytes,
                         size_t *size) {
    if (result->size(link, size) != 0)
        return error_set(KILN_ERROR_DRIVER, "nvJitLink gave no result");
    *bytes = heap_alloc(*size + 1, 1);
    if (!*bytes)
        return KILN_ERROR_MEMORY;
    if (*size && result->get(link, *bytes) != 0)
        return error_set(KILN_ERROR_DRIVER, "nvJitLink gave no result");
    return KILN_OK;
}

kiln_status jitlink_open(const char *path, struct jitlink *jitlink) {
    int (*get_version)(unsigned *major, unsigned *minor);
    const struct import imports[] = {
        {"nvJitLinkVersion", &get_version},
        {"nvJitLinkCreate", &jitlink->create},
        {"nvJitLinkDestroy", &jitlink->destroy},
        {"nvJitLinkAddData", &jitlink->add_data},
        {"nvJitLinkComplete", &jitlink->complete},
        {"nvJitLinkGetLinkedCubinSize", &jitlink->cubin.size},
        {"nvJitLinkGetLinkedCubin", &jitlink->cubin.get},
        {"nvJitLinkGetInfoLogSize", &jitlink->info_log.size},
        {"nvJitLinkGetInfoLog", &jitlink->info_log.get},
        {"nvJitLinkGetErrorLogSize", &jitlink->error_log.size},
        {"nvJitLinkGetErrorLog", &jitlink->error_log.get},
        {0},
    };
    TRY(library_open(path, imports));
    unsigned major, minor;
    if (get_version(&major, &minor) != 0)
        return error_set(KILN_ERROR_DRIVER, "%s does not give its version", path);
    jitlink->version = (int)(1000 * major + 10 * minor);
    return KILN_OK;
}

static kiln_status run_jitlink(const struct jitlink *jitlink, void *link,
                               struct assembly *assembly) {
    char *log = NULL;
    char *cubin = NULL;
    size_t size;
    /* Completing succeeds even after the input was rejected, so both results count. */
    bool accepted = jitlink->add_data(link, JITLINK_INPUT_PTX, assembly->ptx,
                                      strlen(assembly->ptx) + 1, "kernel.ptx") == 0 &&
                    jitlink->complete(link) == 0;
    kiln_status status =
        fetch(accepted ? &jitlink->info_log : &jitlink->error_log, link, &log, &size);
    if (status == KILN_OK)
        status = accepted ? fetch(&jitlink->cubin, link, &cubin, &size) : reject(log);
    if (status == KILN_OK)
        status = protect(copy_outcome, &(struct outcome){assembly, cubin, log, size});
    heap_free(log);
    heap_free(cubin);
    return status;
}

kiln_status assemble_with_jitlink(const struct jitlink *jitlink, struct assembly *assembly) {
    char arch[32];
    snprintf(arch, sizeof arch, "-arch=sm_%d%s", assembly->arch,
             assembly->arch_specific ? "a" : "");
    const char *options[4] = {arch, "-Xptxas=-v"};
    uint32_t count = 2;
    /* With its own cache on, it would start the driver, and so break a later fork. */
    if (jitlink->version >= 12090)
        options[count++] = "-no-cache";
    if (assembly->line_information)
        options[count++] = "-lineinfo";

    void *link = NULL;
    int result = jitlink->create(&link, count, options);
    kiln_status status =
        result == 0 ? run_jitlink(jitlink, link, assembly)
                    : error_set(KILN_ERROR_DRIVER, "nvJitLinkCreate failed for %s with error %d",
                                arch, result);
    if (link)
        jitlink->destroy(&link);
    return status;
}

/* ---- The driver ---- */

enum {
    DRIVER_LOG_SIZE = 4096
};

struct driver_logs {
    char info[DRIVER_LOG_SIZE + 1], error[DRIVER_LOG_SIZE + 1];
};

static kiln_status run_driver(CUlinkState link, struct driver_logs *logs,
                              struct assembly *assembly) {
    void *cubin;
    size_t size;
    kiln_status status = DRIVER(cuLinkAddData, link, CU_JIT_INPUT_PTX, (void *)assembly->ptx,
                                strlen(assembly->ptx) + 1, "kernel.ptx", 0, NULL, NULL);
    if (status == KILN_OK)
        status = DRIVER(cuLinkComplete, link, &cubin, &size);
    if (status != KILN_OK)
        return status == KILN_ERROR_DRIVER && logs->error[0] ? reject(logs->error) : status;
    return protect(copy_outcome, &(struct outcome){assembly, cubin, logs->info, size});
}

static void *option_value(uintptr_t number) {
    return (void *)number;
}

static kiln_status link_in_context(struct assembly *assembly) {
    struct driver_logs logs = {0};
    int target =
        assembly->arch + (assembly->arch_specific ? CU_COMPUTE_ACCELERATED_TARGET_BASE : 0);
    CUjit_option options[] = {
        CU_JIT_INFO_LOG_BUFFER,  CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
        CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        CU_JIT_LOG_VERBOSE,      CU_JIT_GENERATE_LINE_INFO,
        CU_JIT_TARGET,
    };
    void *values[] = {
        logs.info,
        option_value(DRIVER_LOG_SIZE),
        logs.error,
        option_value(DRIVER_LOG_SIZE),
        option_value(1),
        option_value(assembly->line_information),
        option_value((uintptr_t)target),
    };
    CUlinkState link;
    TRY(DRIVER(cuLinkCreate, COUNT_OF(options), options, values, &link));
    kiln_status status = run_driver(link, &logs, assembly);
    driver.cuLinkDestroy(link);
    return status;
}

kiln_status assemble_with_driver(void *context, struct assembly *assembly) {
    struct visit visit;
    TRY(driver_enter(context, &visit));
    return driver_leave(&visit, link_in_context(assembly));
}
