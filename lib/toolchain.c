#include "lib/toolchain.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/build_id.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/heap.h"
#include "lib/device/driver.h"
#include "lib/device/locate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* The release whose PTX is written when there is no assembler to ask. */
    ASSUMED_CUDA_VERSION = 13000,
    MAX_LIBDEVICE_BYTES = 64 << 20
};

kiln_status toolchain_parse_target(const char *target, int *arch) {
    char *end = NULL;
    long number = starts_with(target, "sm_") ? strtol(target + 3, &end, 10) : 0;
    if (number <= 0 || number > 999 || (*end && strcmp(end, "a") != 0))
        return error_set(KILN_ERROR_ARGUMENT, "'%s' is no target: write one as sm_90", target);
    if (number < DEVICE_OLDEST_ARCH)
        return error_set(KILN_ERROR_UNSUPPORTED, "%s is too old: Kiln needs sm_%d or later", target,
                         DEVICE_OLDEST_ARCH);
    *arch = (int)number;
    return KILN_OK;
}

kiln_status toolchain_find_libdevice(char **path) {
    return locate_nvidia("libdevice.10.bc", "KILN_LIBDEVICE", path);
}

static kiln_status find_library(const char *stem, const char *variable, int driver_version,
                                char **path) {
    char name[32];
    if (driver_version)
        snprintf(name, sizeof name, "%s.so.%d", stem, driver_version / 1000);
    else
        snprintf(name, sizeof name, "%s.so.{13,12}", stem);
    return locate_nvidia(name, variable, path);
}

kiln_status toolchain_find_jitlink(int driver_version, char **path) {
    return find_library("libnvJitLink", "KILN_NVJITLINK", driver_version, path);
}

/* Any later assembler reads an older NVRTC's PTX, and a driver is often newer than the toolkit. */
kiln_status toolchain_find_nvrtc(int driver_version, char **path) {
    kiln_status status = find_library("libnvrtc", "KILN_NVRTC", driver_version, path);
    for (int older = driver_version - 1000; status == KILN_ERROR_NOT_FOUND && older >= 12000;
         older -= 1000)
        status = find_library("libnvrtc", "KILN_NVRTC", older, path);
    return status;
}

static kiln_status unless_missing(kiln_status status) {
    return status == KILN_ERROR_NOT_FOUND ? KILN_OK : status;
}

/* nvJitLink is preferred, as it starts in a quarter of the driver's time. */
static kiln_status choose_assembler(struct toolchain *toolchain) {
    int driver_version = toolchain->device->driver_version;
    const char *wanted = environment_value("KILN_ASSEMBLER");
    if (wanted && strcmp(wanted, "nvjitlink") == 0)
        return toolchain_find_jitlink(driver_version, &toolchain->jitlink_path);
    if (wanted && strcmp(wanted, "driver") != 0)
        return error_set(KILN_ERROR_ARGUMENT, "KILN_ASSEMBLER is '%s', not driver or nvjitlink",
                         wanted);
    if (wanted && driver_version)
        return KILN_OK;
    return unless_missing(toolchain_find_jitlink(driver_version, &toolchain->jitlink_path));
}

void toolchain_hash_size(struct hasher *hasher, const char *path) {
    struct stat facts;
    hasher_add_int(hasher, stat(path, &facts) == 0 ? facts.st_size : -1);
}

static kiln_status hash_contents(struct hasher *hasher, const char *path) {
    struct text contents = {0};
    kiln_status status = file_read(path, MAX_LIBDEVICE_BYTES, &contents);
    hasher_add(hasher, text_string(&contents), contents.length);
    text_free(&contents);
    return status;
}

static kiln_status choose_for_gpu(struct toolchain *toolchain, struct hasher *hasher) {
    const struct device *device = toolchain->device;
    TRY(unless_missing(toolchain_find_libdevice(&toolchain->libdevice_path)));
    TRY(choose_assembler(toolchain));
    hasher_add_int(hasher, device->arch);
    hasher_add_int(hasher, (int64_t)device->shared_bytes);
    if (toolchain->jitlink_path) {
        hasher_add_string(hasher, "nvJitLink");
        toolchain_hash_size(hasher, toolchain->jitlink_path);
    } else if (device->driver_version) {
        hasher_add_string(hasher, "driver");
        hasher_add_int(hasher, device->driver_version);
        toolchain_hash_size(hasher, driver.path);
    }
    return toolchain->libdevice_path ? hash_contents(hasher, toolchain->libdevice_path) : KILN_OK;
}

kiln_status toolchain_choose(struct toolchain *toolchain, struct device *device, int arch) {
    if (arch > device->arch)
        return error_set(KILN_ERROR_UNSUPPORTED, "%s cannot run code for sm_%d", device->name,
                         arch);
    toolchain->device = device;
    toolchain->arch = arch ? arch : device->arch;
    if (device->arch)
        snprintf(toolchain->target, sizeof toolchain->target, "sm_%d", toolchain->arch);
    else
        snprintf(toolchain->target, sizeof toolchain->target, "cpu");

    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_string(&hasher, build_id);
    hasher_add_string(&hasher, toolchain->target);
    if (device->arch)
        TRY(choose_for_gpu(toolchain, &hasher));
    else
        hasher_add_string(&hasher, device->identity);
    toolchain->identity = hasher_finish(&hasher);
    return KILN_OK;
}

void toolchain_release(struct toolchain *toolchain) {
    heap_free(toolchain->libdevice_path);
    heap_free(toolchain->jitlink_path);
}

/* The first release of CUDA that knows an architecture. */
static int first_release(int arch) {
    if (arch < 100)
        return 12000;
    if (arch == 100 || arch == 120)
        return 12080;
    return arch == 103 || arch == 121 ? 12090 : 13000;
}

/* An nvJitLink that does not open, or is older than the card, leaves the work to the driver. */
static kiln_status open_jitlink(const struct toolchain *toolchain, struct jitlink *jitlink) {
    if (!toolchain->jitlink_path)
        return KILN_ERROR_NOT_FOUND;
    TRY(jitlink_open(toolchain->jitlink_path, jitlink));
    if (jitlink->version < first_release(toolchain->device->arch))
        return error_set(KILN_ERROR_UNSUPPORTED, "%s is too old for sm_%d", toolchain->jitlink_path,
                         toolchain->device->arch);
    return KILN_OK;
}

int toolchain_ptx_version(const struct toolchain *toolchain) {
    struct jitlink jitlink;
    if (open_jitlink(toolchain, &jitlink) == KILN_OK)
        return assembler_ptx_version(jitlink.version);
    int driver_version = toolchain->device->driver_version;
    return assembler_ptx_version(driver_version ? driver_version : ASSUMED_CUDA_VERSION);
}

bool toolchain_can_assemble(const struct toolchain *toolchain) {
    return toolchain->jitlink_path || toolchain->device->driver_version;
}

kiln_status toolchain_assemble(const struct toolchain *toolchain, struct assembly *assembly) {
    const struct device *device = toolchain->device;
    assembly->arch = device->arch;
    /* A child needs nvJitLink whole. It has no use for the driver, whose own handler for a fork
     * may wait for this thread's next call, so forks are never held around that. */
    struct jitlink jitlink;
    forks_hold();
    kiln_status status = open_jitlink(toolchain, &jitlink);
    bool is_open = status == KILN_OK;
    if (is_open)
        status = assemble_with_jitlink(&jitlink, assembly);
    forks_allow();
    if (is_open || !device->driver_version)
        return status;
    return assemble_with_driver(device->context, assembly);
}
