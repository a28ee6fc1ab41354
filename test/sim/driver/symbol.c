/* The driver's version, its functions by name, and its errors in words. */
#include "test/sim/driver/driver.h"

CUresult cuDriverGetVersion(int *version) {
    ENTER(NEEDS_NOTHING);
    REQUIRE(version);
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}

static const struct status_words {
    CUresult status;
    const char *name, *text;
} statuses[] = {{CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
#define AS_ROW(name, code, text) {code, "CUDA_ERROR_" #name, text},
                STATUSES(AS_ROW)
#undef AS_ROW
};

static CUresult find_words(CUresult status, bool name, const char **out) {
    if (!out)
        return CUDA_ERROR_INVALID_VALUE;
    *out = NULL;
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i].status == status)
            *out = name ? statuses[i].name : statuses[i].text;
    return *out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult status, const char **name) {
    return find_words(status, true, name);
}

CUresult cuGetErrorString(CUresult status, const char **text) {
    return find_words(status, false, text);
}

/* The forms of one function are in order of age. */
static const struct {
    const char *symbol;
    int version;
    void (*address)(void);
} functions[] = {
#define AS_ROW(name, version, parameters) {#name, version, (void (*)(void))name},
    DRIVER_FUNCTIONS(AS_ROW)
#undef AS_ROW
};

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                             int *outcome) {
    enum {
        FOUND,
        UNKNOWN,
        TOO_OLD
    } result = UNKNOWN;
    ENTER(NEEDS_NOTHING);
    REQUIRE(name && address && flags <= 2 && version <= DRIVER_VERSION);
    *address = NULL;
    for (size_t i = 0; i < COUNT(functions); i++) {
        if (!is_symbol_of(functions[i].symbol, name))
            continue;
        if (functions[i].version <= version)
            *address = (void *)functions[i].address;
        result = *address ? FOUND : TOO_OLD;
    }
    if (outcome)
        *outcome = result;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, uint64_t flags) {
    ENTER(NEEDS_NOTHING);
    TRY(cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : refuse(CUDA_ERROR_NOT_FOUND, "there is no %s", name);
}
