/* All that stands between a kernel and its binary, outside the source: the target, the compiler,
 * libdevice and the assembler. Choosing them only looks at files; none is opened before a miss. */
#ifndef LIB_TOOLCHAIN_H
#define LIB_TOOLCHAIN_H

#include "lib/assembler.h"
#include "lib/device/device.h"

struct toolchain {
    struct device *device;
    int arch;             /* what code is generated for: the device's own, or an older one */
    char target[16];      /* "sm_90" or "cpu" */
    char *libdevice_path; /* or NULL */
    char *jitlink_path;   /* if NULL, the driver assembles, if there is one */
    /* Covers the target, Kiln's compiler, LLVM, libdevice and the assembler. */
    struct digest identity;
};

/* "sm_90" or "sm_90a" gives 90. */
kiln_status toolchain_parse_target(const char *target, int *arch);

/* These give a path on the heap. With a `driver_version`, only a library whose output that
 * driver can load will do. */
kiln_status toolchain_find_libdevice(char **path);
kiln_status toolchain_find_jitlink(int driver_version, char **path);
kiln_status toolchain_find_nvrtc(int driver_version, char **path);

/* NVIDIA's libraries are too large to read at each start. A size tells releases apart, and unlike a
 * path or a date is the same on every machine. */
void toolchain_hash_size(struct hasher *hasher, const char *path);

/* `arch` is 0 for the device's own. Release follows even if this fails. */
kiln_status toolchain_choose(struct toolchain *toolchain, struct device *device, int arch);
void toolchain_release(struct toolchain *toolchain);

/* The newest PTX that the assembler reads: 90 for 9.0. */
int toolchain_ptx_version(const struct toolchain *toolchain);

bool toolchain_can_assemble(const struct toolchain *toolchain);
/* Assembles for the device, whatever the assembly's `arch` was. */
kiln_status toolchain_assemble(const struct toolchain *toolchain, struct assembly *assembly);

#endif
