/* The CPU as a device. It has no streams: each operation is done by the time that it returns. */
#include "base/bits.h"
#include "base/environment.h"
#include "base/heap.h"
#include "base/thread.h"
#include "codegen/cpu_vectors.h"
#include "lib/device/compiler.h"
#include "lib/device/cpu_pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    MEMORY_ALIGNMENT = 256
};

struct cpu_device {
    struct device device;
    struct cpu_pool pool;
    struct assert_mailbox mailbox;
};

struct cpu_module {
    const struct backend *backend;
    struct cpu_code *code;
    atomic_bool was_brief;
};

static struct cpu_pool *pool_of(struct device *device) {
    return &((struct cpu_device *)device)->pool;
}

static void close_device(struct device *device) {
    cpu_pool_stop(pool_of(device));
    heap_free(device);
}

static kiln_status link_binary(const struct binary *binary, struct cpu_module *module,
                               cpu_entry **entry) {
    TRY(compiler_open(&module->backend));
    char *message = heap_alloc(ERROR_MESSAGE_SIZE, 1);
    if (!message)
        return KILN_ERROR_MEMORY;
    kiln_status status = module->backend->cpu_load(binary->code, binary->code_size, binary->symbol,
                                                   &module->code, entry, message);
    if (status != KILN_OK)
        error_set(status, "cannot load %s: %s", binary->name, message);
    heap_free(message);
    return status;
}

static kiln_status load(struct device *device, const struct binary *binary,
                        struct device_code *code) {
    (void)device;
    struct cpu_module *module = heap_alloc(1, sizeof *module);
    if (!module)
        return KILN_ERROR_MEMORY;
    cpu_entry *entry = NULL;
    kiln_status status = link_binary(binary, module, &entry);
    if (status == KILN_OK)
        *code = (struct device_code){.module = module, .function = (void *)entry};
    else
        heap_free(module);
    return status;
}

static void unload(struct device *device, struct device_code *code) {
    (void)device;
    struct cpu_module *module = code->module;
    module->backend->cpu_unload(module->code);
    heap_free(module);
}

static kiln_status launch(struct device *device, const struct device_launch *request) {
    struct cpu_module *module = request->code->module;
    return cpu_pool_run(pool_of(device), request, &module->was_brief);
}

/* The heap's own pointer is kept just before the aligned memory. */
static kiln_status allocate(struct device *device, uint64_t bytes, void **memory) {
    (void)device;
    char *block = bytes < INT64_MAX / 2 ? heap_alloc(1, bytes + MEMORY_ALIGNMENT) : NULL;
    if (!block)
        return error_set(KILN_ERROR_MEMORY, "out of memory allocating %llu bytes",
                         (unsigned long long)bytes);
    *memory = block + MEMORY_ALIGNMENT - (uintptr_t)block % MEMORY_ALIGNMENT;
    ((void **)*memory)[-1] = block;
    return KILN_OK;
}

static kiln_status release(struct device *device, void *memory) {
    (void)device;
    if (memory)
        heap_free(((void **)memory)[-1]);
    return KILN_OK;
}

static kiln_status copy(struct device *device, kiln_stream stream, void *to, const void *from,
                        uint64_t bytes) {
    (void)device, (void)stream;
    if (bytes)
        memmove(to, from, bytes);
    return KILN_OK;
}

static kiln_status fill(struct device *device, kiln_stream stream, void *to, uint32_t pattern,
                        int width, uint64_t count) {
    (void)device, (void)stream;
    uint64_t bytes = count * (uint64_t)width;
    if (bytes)
        memcpy(to, &pattern, (size_t)width);
    for (uint64_t done = (uint64_t)width; done < bytes; done *= 2)
        memcpy((char *)to + done, to, MIN(done, bytes - done));
    return KILN_OK;
}

static kiln_status stream_create(struct device *device, kiln_stream *stream) {
    (void)device;
    *stream = NULL;
    return KILN_OK;
}

static void stream_destroy(struct device *device, kiln_stream stream) {
    (void)device, (void)stream;
}

static kiln_status synchronize(struct device *device, kiln_stream stream) {
    (void)device, (void)stream;
    return KILN_OK;
}

static bool is_capturing(struct device *device, kiln_stream stream) {
    (void)device, (void)stream;
    return false;
}

/* A mark is a reading of the clock. */
static kiln_status mark_create(struct device *device, device_mark *mark) {
    (void)device;
    *mark = heap_alloc(1, sizeof(uint64_t));
    return *mark ? KILN_OK : KILN_ERROR_MEMORY;
}

static void mark_destroy(struct device *device, device_mark mark) {
    (void)device;
    heap_free(mark);
}

static kiln_status mark_record(struct device *device, device_mark mark, kiln_stream stream) {
    (void)device, (void)stream;
    *(uint64_t *)mark = clock_nanoseconds();
    return KILN_OK;
}

static kiln_status mark_passed(struct device *device, device_mark mark, bool wait, bool *passed) {
    (void)device, (void)mark, (void)wait;
    *passed = true;
    return KILN_OK;
}

static kiln_status mark_interval(struct device *device, device_mark from, device_mark to,
                                 int64_t *nanoseconds) {
    (void)device;
    *nanoseconds = (int64_t)(*(uint64_t *)to - *(uint64_t *)from);
    return KILN_OK;
}

static const struct device_ops cpu_ops = {
    .close = close_device,
    .load = load,
    .unload = unload,
    .launch = launch,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .fill = fill,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .synchronize = synchronize,
    .is_capturing = is_capturing,
    .mark_create = mark_create,
    .mark_destroy = mark_destroy,
    .mark_record = mark_record,
    .mark_passed = mark_passed,
    .mark_interval = mark_interval,
};

#ifdef __x86_64__
/* Hashes the model, the leaves that list instructions, and the registers that the system saves. */
static void describe_processor(struct device *device, struct hasher *hasher) {
    static const unsigned leaves[][2] = {{1, 0},  {7, 0},          {7, 1},
                                         {13, 1}, {0x80000001, 0}, {0x80000008, 0}};
    unsigned words[12] = {0};
    for (int i = 0; i < COUNT_OF(leaves); i++) {
        memset(words, 0, sizeof words);
        __get_cpuid_count(leaves[i][0], leaves[i][1], &words[0], &words[1], &words[2], &words[3]);
        if (leaves[i][0] == 1)
            words[1] = 0; /* which core answered */
        hasher_add(hasher, words, sizeof words);
    }
    hasher_add_int(hasher, __builtin_cpu_supports("avx") != 0);
    hasher_add_int(hasher, __builtin_cpu_supports("avx512f") != 0);

    memset(words, 0, sizeof words);
    for (unsigned i = 0; i < 12; i += 4)
        __get_cpuid(0x80000002 + i / 4, &words[i], &words[i + 1], &words[i + 2], &words[i + 3]);
    const char *brand = (const char *)words;
    size_t length = strnlen(brand, sizeof words);
    while (length && brand[length - 1] == ' ')
        length--;
    snprintf(device->name, sizeof device->name, "%.*s", (int)length, brand);
}
#else
static void describe_processor(struct device *device, struct hasher *hasher) {
    hasher_add_int(hasher, (int64_t)getauxval(AT_HWCAP));
    hasher_add_int(hasher, (int64_t)getauxval(AT_HWCAP2));
    snprintf(device->name, sizeof device->name, "%s", (const char *)getauxval(AT_PLATFORM));
}
#endif

static void identify(struct device *device) {
    struct hasher hasher;
    hasher_start(&hasher);
    describe_processor(device, &hasher);
    hasher_add_string(&hasher, environment_value("KILN_CPU_VECTORS"));
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(hasher_finish(&hasher), hex);
    snprintf(device->identity, sizeof device->identity, "%s, %d threads, %s", device->name,
             device->processors, hex);
}

static kiln_status count_threads(int *threads) {
    const char *setting = environment_value("KILN_CPU_THREADS");
    *threads = MIN(processor_count(), CPU_MAX_THREADS);
    if (!setting)
        return KILN_OK;
    char *end;
    long count = strtol(setting, &end, 10);
    if (*end || count < 1 || count > CPU_MAX_THREADS)
        return error_set(KILN_ERROR_ARGUMENT, "KILN_CPU_THREADS is \"%s\"; it may be from 1 to %d",
                         setting, CPU_MAX_THREADS);
    *threads = (int)count;
    return KILN_OK;
}

static uint64_t system_number(int name) {
    long number = sysconf(name);
    return number > 0 ? (uint64_t)number : 0;
}

kiln_status cpu_device_open(struct device **device) {
    int threads;
    const char *dropped_features;
    TRY(count_threads(&threads));
    TRY(cpu_features_to_drop(&dropped_features));
    struct cpu_device *cpu = heap_alloc(1, sizeof *cpu);
    if (!cpu)
        return KILN_ERROR_MEMORY;
    cpu->pool.threads = threads;
    cpu->device = (struct device){
        .ops = &cpu_ops,
        .kind = KILN_DEVICE_CPU,
        .processors = threads,
        .threads_per_processor = 1,
        .grid_limit = {CPU_GRID_LIMIT_X, CPU_GRID_LIMIT_YZ, CPU_GRID_LIMIT_YZ},
        .memory_bytes = system_number(_SC_PHYS_PAGES) * system_number(_SC_PAGESIZE),
        .l2_bytes = system_number(_SC_LEVEL2_CACHE_SIZE),
        .mailbox = &cpu->mailbox,
        .mailbox_address = (uintptr_t)&cpu->mailbox,
    };
    identify(&cpu->device);
    *device = &cpu->device;
    return KILN_OK;
}
