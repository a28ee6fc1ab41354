#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

kiln_status library_open(const char *path, const struct import *imports) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(KILN_ERROR_DRIVER, "cannot open %s", dlerror());
    for (; imports->name; imports++) {
        void *address = dlsym(library, imports->name);
        if (!address)
            return error_set(KILN_ERROR_DRIVER, "%s is too old: it lacks %s", path, imports->name);
        memcpy(imports->pointer, &address, sizeof address);
    }
    return KILN_OK;
}

void library_stay_loaded(void) {
    static char in_this_library;
    Dl_info place;
    if (dladdr(&in_this_library, &place))
        dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
