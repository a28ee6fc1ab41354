/* What Kiln finds on this machine. */
#include "base/api.h"
#include "base/bits.h"
#include "base/heap.h"
#include "codegen/nvrtc/nvrtc.h"
#include "lib/device/blas.h"
#include "lib/device/compiler.h"
#include "lib/device/driver.h"
#include "lib/toolchain.h"

/* Each probe describes what it found, or fails with the reason. */

static kiln_status probe_driver(struct text *detail) {
    int count;
    TRY(driver_open());
    TRY(DRIVER(cuDeviceGetCount, &count));
    text_format(detail, "%s, for CUDA %d.%d, with %d GPU%s", driver.path, driver.version / 1000,
                driver.version % 1000 / 10, count, count == 1 ? "" : "s");
    return KILN_OK;
}

static kiln_status probe_compiler(struct text *detail) {
    const struct backend *backend;
    TRY(compiler_open(&backend));
    text_format(detail, "libkiln-llvm.so, with LLVM %s", backend->llvm_version);
    return KILN_OK;
}

static kiln_status probe_libdevice(struct text *detail) {
    char *path;
    TRY(toolchain_find_libdevice(&path));
    text_add(detail, path);
    heap_free(path);
    return KILN_OK;
}

static kiln_status probe_jitlink(struct text *detail) {
    char *path;
    struct jitlink jitlink;
    TRY(toolchain_find_jitlink(driver_open() == KILN_OK ? driver.version : 0, &path));
    kiln_status status = jitlink_open(path, &jitlink);
    if (status == KILN_OK)
        text_format(detail, "%s, from CUDA %d.%d", path, jitlink.version / 1000,
                    jitlink.version % 1000 / 10);
    heap_free(path);
    return status;
}

static kiln_status probe_nvrtc(struct text *detail) {
    char *path;
    struct nvrtc nvrtc;
    TRY(toolchain_find_nvrtc(driver_open() == KILN_OK ? driver.version : 0, &path));
    kiln_status status = nvrtc_open(path, &nvrtc);
    if (status == KILN_OK)
        text_format(detail, "%s, from CUDA %d.%d", path, nvrtc.version / 1000,
                    nvrtc.version % 1000 / 10);
    heap_free(path);
    return status;
}

static kiln_status probe_blas(struct text *detail) {
    const char *path;
    TRY(blas_open(&path));
    text_add(detail, path);
    return KILN_OK;
}

static const struct {
    const char *name, *purpose, *cure;
    kiln_status (*probe)(struct text *detail);
} components[] = {
    {"driver", "runs kernels on an NVIDIA GPU", "install NVIDIA's driver, or use the CPU",
     probe_driver},
    {"compiler", "compiles kernels that no cache has",
     "put this build's libkiln-llvm.so beside libkiln.so", probe_compiler},
    {"libdevice", "holds the GPU's math functions",
     "install a CUDA toolkit or pip's nvidia-nvvm, or set KILN_LIBDEVICE", probe_libdevice},
    {"nvJitLink", "assembles PTX, sooner than the driver does or without one",
     "install a CUDA toolkit or pip's nvidia-nvjitlink, or set KILN_NVJITLINK", probe_jitlink},
    {"NVRTC", "compiles CUDA C++",
     "install a CUDA toolkit, or pip's nvidia-cuda-nvrtc and nvidia-nvjitlink, or set KILN_NVRTC",
     probe_nvrtc},
    {"cuBLAS", "multiplies a plan's large matrices, faster than Kiln's own kernel does",
     "install a CUDA toolkit or pip's nvidia-cublas, or set KILN_CUBLAS", probe_blas},
};

kiln_status kiln_survey(kiln_component_visitor visit, void *user) {
    REQUIRE(visit);
    for (int i = 0; i < COUNT_OF(components); i++) {
        struct text detail = {0};
        bool found = components[i].probe(&detail) == KILN_OK;
        if (!found)
            text_add(&detail, error_message());
        kiln_component component = {
            .size = sizeof component,
            .found = found,
            .name = components[i].name,
            .purpose = components[i].purpose,
            .detail = text_string(&detail),
            .cure = components[i].cure,
        };
        bool failed = detail.failed;
        if (!failed)
            visit(user, &component);
        text_free(&detail);
        if (failed)
            return error_no_memory();
    }
    return KILN_OK;
}
