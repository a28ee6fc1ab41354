#include "lib/device/compiler.h"

#include "base/build_id.h"
#include "base/heap.h"
#include "lib/device/locate.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

static const char file_name[] = "libkiln-llvm.so";

/* Threads that race to open it all get the same answer from the loader, so there is no lock. */
static const struct backend *_Atomic opened;

static kiln_status open_file(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(KILN_ERROR_NOT_FOUND, "%s", dlerror());
    const struct backend *backend = dlsym(library, "kiln_backend");
    if (!backend || strcmp(backend->build_id, build_id) != 0)
        return error_set(KILN_ERROR_NOT_FOUND, "%s is from another build of Kiln", path);
    opened = backend;
    return KILN_OK;
}

kiln_status compiler_open(const struct backend **backend) {
    if (!opened) {
        char *path = NULL;
        kiln_status status = locate_own(file_name, &path);
        if (status == KILN_OK)
            status = open_file(path);
        heap_free(path);
        TRY(error_within(status, "cannot open Kiln's compiler"));
    }
    *backend = opened;
    return KILN_OK;
}

bool compiler_is_installed(void) {
    char *path = NULL;
    bool found = opened || locate_own(file_name, &path) != KILN_ERROR_NOT_FOUND;
    heap_free(path);
    return found;
}
