#include "lib/runtime.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/environment.h"
#include "base/heap.h"
#include "hooks/environment.h"
#include "lib/cache/disk.h"

#include <stdlib.h>
#include <string.h>

/* ---- Choosing the device ---- */

/* KILN_DEVICE is "cpu", "cuda" or "cuda:N". It decides only what the host has left open. */
static kiln_status read_device_variable(kiln_runtime_options *options) {
    const char *wanted = environment_value("KILN_DEVICE");
    if (!wanted)
        return KILN_OK;
    options->device = strcmp(wanted, "cpu") == 0 ? KILN_DEVICE_CPU : KILN_DEVICE_CUDA;
    if (options->device == KILN_DEVICE_CPU || strcmp(wanted, "cuda") == 0)
        return KILN_OK;
    const char *digits = starts_with(wanted, "cuda:") ? wanted + strlen("cuda:") : "";
    size_t length = strspn(digits, DIGITS);
    if (length < 1 || length > 4 || digits[length])
        return error_set(KILN_ERROR_ARGUMENT, "KILN_DEVICE is '%s', not cpu, cuda or cuda:N",
                         wanted);
    options->ordinal = (uint32_t)strtoul(digits, NULL, 10);
    return KILN_OK;
}

static kiln_status open_device(kiln_runtime_options options, int arch, struct device **device) {
    if (options.device == KILN_DEVICE_ANY && (options.context || options.ordinal || arch))
        options.device = KILN_DEVICE_CUDA;
    if (options.device == KILN_DEVICE_ANY)
        TRY(read_device_variable(&options));
    switch (options.device) {
    case KILN_DEVICE_ANY: {
        /* A GPU that is there but fails is an error: the host would not expect the CPU. */
        kiln_status status = cuda_device_open(0, NULL, device);
        return status == KILN_ERROR_NOT_FOUND ? cpu_device_open(device) : status;
    }
    case KILN_DEVICE_CUDA:
        return cuda_device_open((int)options.ordinal, options.context, device);
    case KILN_DEVICE_CPU:
        return cpu_device_open(device);
    case KILN_DEVICE_NONE:
        if (!arch)
            return error_set(KILN_ERROR_ARGUMENT, "a runtime with no device needs a target");
        return absent_device_open(arch, device);
    default:
        return error_set(KILN_ERROR_ARGUMENT, "%u is no kind of device", options.device);
    }
}

/* ---- The disk cache ---- */

/* KILN_CACHE_LIMIT is a whole number of bytes, or of K, M, G or T, each perhaps with B or iB. */
static kiln_status read_limit_variable(uint64_t *limit) {
    const char *text = environment_value("KILN_CACHE_LIMIT");
    if (!text)
        return KILN_OK;
    static const char *const units[] = {"B b", "K KB KiB k kB kb", "M MB MiB m mb", "G GB GiB g gb",
                                        "T TB TiB t tb"};
    size_t digits = strspn(text, DIGITS);
    for (int i = 0; digits && i < COUNT_OF(units); i++)
        if (has_word(units[i], text[digits] ? text + digits : "B") &&
            !__builtin_mul_overflow(strtoull(text, NULL, 10), UINT64_C(1) << 10 * i, limit))
            return KILN_OK;
    return error_set(KILN_ERROR_ARGUMENT,
                     "KILN_CACHE_LIMIT is '%s', not a whole number with a unit, such as 500M",
                     text);
}

/* A folder that cannot be used is noted, and the runtime goes on without one. */
static kiln_status open_disk_cache(kiln_runtime *runtime, const kiln_runtime_options *options) {
    kiln_runtime_info *info = &runtime->info;
    info->cache_limit = options->cache_limit;
    if (!info->cache_limit)
        TRY(read_limit_variable(&info->cache_limit));
    if (!info->cache_limit)
        info->cache_limit = DISK_DEFAULT_LIMIT;
    if (options->flags & KILN_NO_DISK_CACHE)
        return KILN_OK;

    const char *folder = options->cache_folder;
    const char *trust = environment_value("KILN_TRUST_CACHE");
    bool trusted = (options->flags & KILN_TRUST_CACHE) || (trust && strcmp(trust, "1") == 0);
    if (disk_open(folder ? folder : environment_value("KILN_CACHE_DIR"), info->cache_limit, trusted,
                  &runtime->disk) != KILN_OK) {
        info->cache_problem = heap_string(error_message());
        return info->cache_problem ? KILN_OK : KILN_ERROR_MEMORY;
    }
    cache_add_tier(&runtime->cache, &runtime->disk->tier);
    info->cache_folder = runtime->disk->folder;
    return KILN_OK;
}

static kiln_status require_disk(const kiln_runtime *runtime) {
    if (runtime->disk)
        return KILN_OK;
    const char *problem = runtime->info.cache_problem;
    return error_set(KILN_ERROR_NOT_FOUND, "there is no disk cache: %s",
                     problem ? problem : "it is switched off");
}

kiln_status kiln_cache_visit(kiln_runtime *runtime, kiln_cache_visitor visit, void *user) {
    REQUIRE(runtime);
    REQUIRE(visit);
    TRY(require_disk(runtime));
    return disk_visit(runtime->disk, visit, user);
}

kiln_status kiln_cache_prune(kiln_runtime *runtime, uint64_t bytes) {
    REQUIRE(runtime);
    TRY(require_disk(runtime));
    return disk_prune(runtime->disk, bytes);
}

/* ---- The remote cache ---- */

static kiln_status open_remote_cache(kiln_runtime *runtime, const kiln_runtime_options *options) {
    TRY(remote_open(options->remote_cache, options->remote_key, &runtime->remote));
    if (runtime->remote)
        cache_add_tier(&runtime->cache, remote_tier(runtime->remote));
    return KILN_OK;
}

kiln_status kiln_cache_ping(kiln_runtime *runtime) {
    REQUIRE(runtime);
    return remote_ping(runtime->remote);
}

/* ---- Creating and destroying ---- */

static void describe(kiln_runtime *runtime) {
    const struct device *device = runtime->device;
    runtime->info = (kiln_runtime_info){
        .size = sizeof(kiln_runtime_info),
        .device = device->kind,
        .ordinal = (uint32_t)device->ordinal,
        .processors = (uint32_t)device->processors,
        .context = device->context,
        .name = device->name,
        .target = runtime->toolchain.target,
        .memory_bytes = device->memory_bytes,
        .l2_bytes = device->l2_bytes,
        .shared_bytes = device->shared_bytes,
        .bytes_per_second = device->bytes_per_second,
    };
}

static kiln_status start(kiln_runtime *runtime, const kiln_runtime_options *options) {
    TRY(sized_check_flags(options->flags,
                          KILN_NO_DISK_CACHE | KILN_TRUST_CACHE | KILN_LINE_INFORMATION,
                          "kiln_runtime_options"));
    if (!options->allocator.allocate != !options->allocator.release)
        return error_set(KILN_ERROR_ARGUMENT, "an allocator needs both of its functions");
    runtime->flags = options->flags;
    runtime->allocator = options->allocator;
    int arch = 0;
    if (options->target)
        TRY(toolchain_parse_target(options->target, &arch));
    TRY(open_device(*options, arch, &runtime->device));
    TRY(toolchain_choose(&runtime->toolchain, runtime->device, arch));
    describe(runtime);
    TRY(open_disk_cache(runtime, options));
    return open_remote_cache(runtime, options);
}

kiln_status kiln_runtime_create(const kiln_runtime_options *options, kiln_runtime **runtime) {
    REQUIRE(runtime);
    *runtime = NULL;
    TRY(hooks_start_from_environment());
    kiln_runtime_options whole;
    TRY(SIZED_READ(&whole, options, kiln_runtime_options));
    kiln_runtime *made = heap_alloc(1, sizeof *made);
    if (!made)
        return KILN_ERROR_MEMORY;
    pthread_mutex_init(&made->lock, NULL);
    programs_start(&made->programs);
    completions_init(&made->completions);
    kiln_status status = start(made, &whole);
    if (status == KILN_OK)
        *runtime = made;
    else
        kiln_runtime_destroy(made);
    return status;
}

static void close_device(kiln_runtime *runtime) {
    struct device *device = runtime->device;
    blas_pool_empty(&runtime->blas_pool, device->context);
    if (runtime->own_stream)
        device->ops->stream_destroy(device, runtime->own_stream);
    device->ops->close(device);
}

void kiln_runtime_destroy(kiln_runtime *runtime) {
    if (!runtime)
        return;
    while (runtime->plans)
        kiln_plan_destroy(runtime->plans);
    while (runtime->modules)
        kiln_module_destroy(runtime->modules);
    completions_destroy(runtime);
    programs_finish(&runtime->programs);
    cache_close(&runtime->cache);
    toolchain_release(&runtime->toolchain);
    if (runtime->device)
        close_device(runtime);
    pthread_mutex_destroy(&runtime->lock);
    heap_free((char *)runtime->info.cache_problem);
    heap_free(runtime);
}

const kiln_runtime_info *kiln_runtime_describe(const kiln_runtime *runtime) {
    return runtime ? &runtime->info : NULL;
}
