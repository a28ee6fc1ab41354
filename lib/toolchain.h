/* All that stands between a kernel and its binary, outside the source: the target, the compiler,
 * libdevice and the assembler. Choosing them only looks at files; none is opened before a miss. */
#ifndef LIB_TOOLCHAIN_H
#define LIB_TOOLCHAIN_H

#include "lib/device/device.h"

enum assembler {
    ASSEMBLER_NONE,
    ASSEMBLER_DRIVER,
    ASSEMBLER_JITLINK
};

struct toolchain {
    struct device *device;
    int arch;        /* what code is generated for: the device's own, or an older one */
    char target[16]; /* "sm_90" or "cpu" */
    enum assembler assembler;
    char *libdevice_path, *jitlink_path; /* or NULL */
    /* Covers the target, Kiln's compiler, LLVM, libdevice and the assembler. */
    struct digest identity;
};

/* What an assembler made of some PTX. */
struct assembly {
    const char *cubin;
    size_t size;
    uint32_t registers, spill_bytes;
    const char *log;
};

/* "sm_90" or "sm_90a" gives 90. */
kiln_status toolchain_parse_target(const char *target, int *arch);

/* `arch` is 0 for the device's own. */
kiln_status toolchain_choose(struct toolchain *toolchain, struct device *device, int arch);
void toolchain_release(struct toolchain *toolchain);

/* The newest PTX that the assembler reads: 90 for 9.0. */
int toolchain_ptx_version(const struct toolchain *toolchain);

/* Assembles into `arena`. There must be an assembler. */
kiln_status toolchain_assemble(const struct toolchain *toolchain, const char *ptx,
                               bool arch_specific, bool line_information, struct arena *arena,
                               struct assembly *assembly);

#endif
