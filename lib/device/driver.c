#include "lib/device/driver.h"

#include "base/bits.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum need {
    REQUIRED,
    OPTIONAL,
    OR_PLAIN
};

#define AS_ROW(name, suffix, need, parameters) \
    {#name, #name suffix, need, offsetof(struct driver, name)},
static const struct {
    const char *name, *symbol;
    enum need need;
    size_t offset;
} entry_points[] = {DRIVER_FUNCTIONS(AS_ROW)};

struct driver driver;

/* The outcome of the one attempt to open it. */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static kiln_status open_status;
static char open_problem[512];

static kiln_status find_entry_points(void *library) {
    for (int i = 0; i < COUNT_OF(entry_points); i++) {
        void *address = dlsym(library, entry_points[i].symbol);
        if (!address && entry_points[i].need == OR_PLAIN)
            address = dlsym(library, entry_points[i].name);
        if (!address && entry_points[i].need != OPTIONAL)
            return error_set(KILN_ERROR_DRIVER, "the CUDA driver is too old: it lacks %s",
                             entry_points[i].symbol);
        memcpy((char *)&driver + entry_points[i].offset, &address, sizeof address);
    }
    Dl_info place;
    driver.path = dladdr(dlsym(library, "cuInit"), &place) ? place.dli_fname : "libcuda.so.1";
    return KILN_OK;
}

static kiln_status load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(KILN_ERROR_NOT_FOUND, "there is no CUDA driver: %s", dlerror());
    TRY(find_entry_points(library));
    CUresult result = driver.cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return error_set(KILN_ERROR_NOT_FOUND, "there is no GPU that the CUDA driver can see");
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return error_set(KILN_ERROR_NOT_FOUND, "there is no CUDA driver: %s is only a stub",
                         driver.path);
    TRY(driver_check("cuInit", result));
    return DRIVER(cuDriverGetVersion, &driver.version);
}

static void load_once(void) {
    open_status = load();
    if (open_status != KILN_OK)
        snprintf(open_problem, sizeof open_problem, "%.500s", error_message());
}

kiln_status driver_open(void) {
    pthread_once(&once, load_once);
    return open_status == KILN_OK ? KILN_OK : error_set(open_status, "%s", open_problem);
}

static kiln_status status_of(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return KILN_ERROR_MEMORY;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
        return KILN_ERROR_RESOURCES;
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return KILN_ERROR_DEVICE_LOST;
    default:
        return KILN_ERROR_DRIVER;
    }
}

static const char *explanation_of(CUresult result) {
    if (status_of(result) == KILN_ERROR_DEVICE_LOST)
        return ": earlier work faulted, and this process can no longer use the GPU";
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        return ", as it does in a process that was forked after its parent started the driver";
    return "";
}

kiln_status driver_error(const char *function, CUresult result) {
    const char *name = NULL;
    if (driver.cuGetErrorName(result, &name) != CUDA_SUCCESS || !name)
        name = "an unknown error";
    return error_set(status_of(result), "%s failed with %s (%u)%s", function, name, result,
                     explanation_of(result));
}

kiln_status driver_enter(CUcontext context, struct visit *visit) {
    TRY(driver_push(context, &visit->pushed));
    visit->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    kiln_status status = DRIVER(cuThreadExchangeStreamCaptureMode, &visit->capture_mode);
    if (status != KILN_OK)
        driver_pop(visit->pushed);
    return status;
}

kiln_status driver_leave(struct visit *visit, kiln_status status) {
    driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    driver_pop(visit->pushed);
    return status;
}
