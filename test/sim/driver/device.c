/* cuInit, which reads the environment, and the cards that it finds. */
#include "test/sim/driver/driver.h"

#include <stdio.h>

#define DEFAULT_MEMORY (UINT64_C(8) << 30)
#define DEFAULT_STEP_LIMIT (UINT64_C(1) << 31)
enum {
    DEFAULT_DEVICES = 2,
    DEFAULT_CAPABILITY = 90,
    KIB = 1024,
    MIB = 1024 * KIB,
};

static const struct model models[] = {
    {75, 40, 1024, 16, 64 * KIB, 64 * KIB, 4 * MIB, 5001000, 256},
    {80, 108, 2048, 32, 163 * KIB, 164 * KIB, 40 * MIB, 1593000, 5120},
    {86, 84, 1536, 16, 99 * KIB, 100 * KIB, 6 * MIB, 8001000, 384},
    {89, 142, 1536, 24, 99 * KIB, 100 * KIB, 96 * MIB, 9001000, 384},
    {90, 132, 2048, 32, 227 * KIB, 228 * KIB, 50 * MIB, 2619000, 5120},
    {100, 148, 2048, 32, 227 * KIB, 228 * KIB, 126 * MIB, 3996000, 7680},
    {120, 170, 1536, 24, 99 * KIB, 100 * KIB, 96 * MIB, 14001000, 512},
};

int reserved_shared(const struct model *model) {
    return model->shared_per_multiprocessor - model->shared_per_block;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

static const struct model *find_model(long capability) {
    for (size_t i = 0; i < COUNT(models); i++)
        if (models[i].capability == capability)
            return &models[i];
    return NULL;
}

/* In a list such as "90,80" the last capability serves for the remaining devices. */
static CUresult create_devices(void) {
    char *list = getenv("KILN_SIM_CAPABILITY");
    long capability = DEFAULT_CAPABILITY;
    for (int i = 0; i < driver.device_count; i++) {
        if (list && *list) {
            capability = strtol(list, &list, 10);
            list += *list == ',';
        }
        driver.devices[i].ordinal = i;
        driver.devices[i].model = find_model(capability);
        if (!driver.devices[i].model)
            return refuse(CUDA_ERROR_INVALID_DEVICE, "KILN_SIM_CAPABILITY: no card has %ld",
                          capability);
    }
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    ENTER(driver.forked ? NEEDS_INIT : NEEDS_NOTHING);
    REQUIRE(flags == 0);
    if (driver.initialized)
        return CUDA_SUCCESS;
    driver.name = getenv("KILN_SIM_NAME");
    driver.quiet = setting("KILN_SIM_QUIET", 0);
    driver.verbose = setting("KILN_SIM_VERBOSE", 0);
    driver.assembles = setting("KILN_SIM_ASSEMBLE", 0);
    driver.step_limit = setting("KILN_SIM_STEP_LIMIT", DEFAULT_STEP_LIMIT);
    if (!driver.memory_bytes)
        driver.memory_bytes = setting("KILN_SIM_MEMORY", DEFAULT_MEMORY);
    driver.device_count = (int)MIN(setting("KILN_SIM_DEVICES", DEFAULT_DEVICES), MAX_DEVICES);
    if (!driver.device_count)
        return refuse(CUDA_ERROR_NO_DEVICE, "KILN_SIM_DEVICES is 0");
    TRY(create_devices());
    driver.initialized = true;
    return CUDA_SUCCESS;
}

CUresult check_device(CUdevice device) {
    if (device < 0 || device >= driver.device_count)
        return refuse(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT);
    REQUIRE(count);
    *count = driver.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(NEEDS_INIT);
    REQUIRE(device);
    TRY(check_device(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(name && size > 0);
    TRY(check_device(device));
    snprintf(name, size, "%s sm_%d", driver.name ? driver.name : "Simulated",
             driver.devices[device].model->capability);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(unsigned char *uuid, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(uuid);
    TRY(check_device(device));
    memset(uuid, device + 1, 16);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(bytes);
    TRY(check_device(device));
    *bytes = driver.memory_bytes;
    return CUDA_SUCCESS;
}

/* Every attribute that is not listed is zero. */
CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
    enum {
        ATTRIBUTE_COUNT = 148
    };
    ENTER(NEEDS_INIT);
    REQUIRE(value && attribute > 0 && attribute < ATTRIBUTE_COUNT);
    TRY(check_device(device));
    const struct model *model = driver.devices[device].model;
    const int values[ATTRIBUTE_COUNT] = {
        [1] = MAX_THREADS,                        /* MAX_THREADS_PER_BLOCK */
        [2] = MAX_THREADS,                        /* MAX_BLOCK_DIM_X */
        [3] = MAX_THREADS,                        /* MAX_BLOCK_DIM_Y */
        [4] = MAX_BLOCK_Z,                        /* MAX_BLOCK_DIM_Z */
        [5] = INT32_MAX,                          /* MAX_GRID_DIM_X */
        [6] = MAX_GRID_YZ,                        /* MAX_GRID_DIM_Y */
        [7] = MAX_GRID_YZ,                        /* MAX_GRID_DIM_Z */
        [8] = STATIC_SHARED_LIMIT,                /* MAX_SHARED_MEMORY_PER_BLOCK */
        [9] = CONSTANT_BANK_BYTES,                /* TOTAL_CONSTANT_MEMORY */
        [10] = 32,                                /* WARP_SIZE */
        [12] = REGISTER_FILE,                     /* MAX_REGISTERS_PER_BLOCK */
        [13] = 1000000,                           /* CLOCK_RATE */
        [16] = model->multiprocessors,            /* MULTIPROCESSOR_COUNT */
        [19] = true,                              /* CAN_MAP_HOST_MEMORY */
        [31] = true,                              /* CONCURRENT_KERNELS */
        [33] = device + 1,                        /* PCI_BUS_ID */
        [36] = model->memory_kilohertz,           /* MEMORY_CLOCK_RATE */
        [37] = model->memory_bits,                /* GLOBAL_MEMORY_BUS_WIDTH */
        [38] = model->l2_bytes,                   /* L2_CACHE_SIZE */
        [39] = model->threads_per_multiprocessor, /* MAX_THREADS_PER_MULTIPROCESSOR */
        [41] = true,                              /* UNIFIED_ADDRESSING */
        [75] = model->capability / 10,            /* COMPUTE_CAPABILITY_MAJOR */
        [76] = model->capability % 10,            /* COMPUTE_CAPABILITY_MINOR */
        [81] = model->shared_per_multiprocessor,  /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */
        [82] = REGISTER_FILE,                     /* MAX_REGISTERS_PER_MULTIPROCESSOR */
        [83] = true,                              /* MANAGED_MEMORY */
        [95] = true,                              /* COOPERATIVE_LAUNCH */
        [97] = model->shared_per_block,           /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */
        [99] = true,                              /* HOST_REGISTER_SUPPORTED */
        [106] = model->blocks_per_multiprocessor, /* MAX_BLOCKS_PER_MULTIPROCESSOR */
        [111] = reserved_shared(model),           /* RESERVED_SHARED_MEMORY_PER_BLOCK */
        [115] = true,                             /* MEMORY_POOLS_SUPPORTED */
        [120] = model->capability >= 90,          /* CLUSTER_LAUNCH */
        [127] = model->capability >= 90,          /* TENSOR_MAP_ACCESS_SUPPORTED */
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}
