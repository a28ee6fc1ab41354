/* Passes PTX through NVIDIA's real assembler, which checks much that the simulator's parser does
 * not. */
#include "test/sim/driver/driver.h"

#include <dlfcn.h>
#include <stdio.h>

enum {
    INPUT_PTX = 2
};

#define NVJITLINK_FUNCTIONS(X)                                                          \
    X(Create, (void **link, uint32_t count, const char **options))                      \
    X(AddData, (void *link, int type, const void *data, size_t size, const char *name)) \
    X(Complete, (void *link))                                                           \
    X(GetErrorLogSize, (void *link, size_t *size))                                      \
    X(GetErrorLog, (void *link, char *log))                                             \
    X(GetInfoLogSize, (void *link, size_t *size))                                       \
    X(GetInfoLog, (void *link, char *log))                                              \
    X(Destroy, (void **link))

static struct {
#define AS_FIELD(name, parameters) int(*name) parameters;
    NVJITLINK_FUNCTIONS(AS_FIELD)
#undef AS_FIELD
} nvjitlink;

/* Looks where the loader does, in a toolkit, and among the wheels in the build folder. */
static void *open_library(void) {
    Dl_info self;
    const char *slash = dladdr(&nvjitlink, &self) ? strrchr(self.dli_fname, '/') : NULL;
    struct message wheel = {0};
    if (slash)
        message_add(&wheel, "%.*s/../lib/nvidia/lib/libnvJitLink.so.13",
                    (int)(slash - self.dli_fname), self.dli_fname);
    const char *paths[] = {"libnvJitLink.so.13", "/usr/local/cuda/lib64/libnvJitLink.so.13",
                           wheel.text};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT(paths); i++)
        library = *paths[i] ? dlopen(paths[i], RTLD_NOW) : NULL;
    return library;
}

static bool load_nvjitlink(void) {
    static void *library;
    library = library ? library : open_library();
    bool found = library;
#define AS_LOOKUP(name, parameters) \
    found = found && (*(void **)&nvjitlink.name = dlsym(library, "nvJitLink" #name));
    NVJITLINK_FUNCTIONS(AS_LOOKUP)
#undef AS_LOOKUP
    return found;
}

static void add_log(void *link, int (*get_size)(void *, size_t *), int (*get)(void *, char *),
                    struct message *log) {
    size_t size = 0;
    if (get_size(link, &size) || !size)
        return;
    char *text = allocate(size + 1);
    if (!get(link, text))
        message_add(log, "%s", text);
    free(text);
}

CUresult assemble(const char *ptx, const struct program *program, struct message *log) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d%.1s", program->target, &program->target_suffix);
    /* With a cache, nvJitLink would call back into the driver. */
    const char *options[] = {target, "-no-cache", "-verbose"};
    void *link;
    if (!load_nvjitlink() || nvjitlink.Create(&link, COUNT(options), options)) {
        message_add(log, "KILN_SIM_ASSEMBLE is set, but no nvJitLink takes %s", target);
        return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
    }
    bool failed = nvjitlink.AddData(link, INPUT_PTX, ptx, strlen(ptx) + 1, "module") ||
                  nvjitlink.Complete(link);
    if (failed)
        add_log(link, nvjitlink.GetErrorLogSize, nvjitlink.GetErrorLog, log);
    else
        add_log(link, nvjitlink.GetInfoLogSize, nvjitlink.GetInfoLog, log);
    nvjitlink.Destroy(&link);
    return failed ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
}
