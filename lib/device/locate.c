#include "lib/device/locate.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/heap.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define TOOLKIT "/{lib64,lib,nvvm/libdevice,libdevice}/"
#define WHEELS                                                                                  \
    "/lib/python3*/{site,dist}-packages/{nvidia/*/{lib,nvvm/libdevice},triton/backends/nvidia/" \
    "lib}/"

/* In the order of search. A variable holds a list of folders, separated by ':'. */
static const struct {
    const char *variable, *pattern;
} nvidia_places[] = {
    {"CUDA_HOME", TOOLKIT},
    {"CUDA_PATH", TOOLKIT},
    {"LD_LIBRARY_PATH", "/"},
    {NULL, "/{usr/local,opt}/cuda" TOOLKIT},
    {"CONDA_PREFIX", TOOLKIT},
    {NULL, "/usr/local/cuda-*" TOOLKIT},
    {NULL, "/usr/lib/{cuda,nvidia-cuda-toolkit}" TOOLKIT},
    {NULL, "/usr/{lib64,lib/*-linux-gnu}/"},
    {"VIRTUAL_ENV", WHEELS},
    {"CONDA_PREFIX", WHEELS},
    {"HOME", "/.local" WHEELS},
    {NULL, "/usr{/local,}" WHEELS},
};

/* Tries `pattern` and `name` after the first `length` bytes of `folder`, which are no pattern. */
static kiln_status try_folder(const char *folder, size_t length, const char *pattern,
                              const char *name, char **path) {
    struct text whole = {0};
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[]{},\\", folder[i]))
            text_add(&whole, "\\");
        text_append(&whole, &folder[i], 1);
    }
    text_format(&whole, "%s%s", pattern, name);
    glob_t matches = {0};
    int problem = whole.failed ? GLOB_NOSPACE : glob(whole.bytes, GLOB_BRACE, NULL, &matches);
    text_free(&whole);
    *path = problem ? NULL : heap_string(matches.gl_pathv[0]);
    globfree(&matches);
    if (*path)
        return KILN_OK;
    return problem && problem != GLOB_NOSPACE ? KILN_ERROR_NOT_FOUND : error_no_memory();
}

static kiln_status try_folders(const char *list, const char *pattern, const char *name,
                               char **path) {
    kiln_status status = KILN_ERROR_NOT_FOUND;
    while (list && *list && status == KILN_ERROR_NOT_FOUND) {
        size_t length = strcspn(list, ":");
        if (length)
            status = try_folder(list, length, pattern, name, path);
        list += length + (list[length] == ':');
    }
    return status;
}

/* The loader's name for a library may be relative, so it is resolved before the host can change
 * its folder. A program has no name there at all. */
static char own_file[PATH_MAX];

__attribute__((constructor)) static void find_own_file(void) {
    Dl_info place;
    struct link_map *object = NULL;
    bool in_library =
        dladdr1(own_file, &place, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0];
    if (!realpath(in_library ? object->l_name : "/proc/self/exe", own_file))
        own_file[0] = '\0';
}

static kiln_status try_own_folder(const char *pattern, const char *name, char **path) {
    const char *slash = strrchr(own_file, '/');
    if (!slash)
        return KILN_ERROR_NOT_FOUND;
    return try_folder(own_file, (size_t)(slash - own_file), pattern, name, path);
}

#define OWN_FOLDERS "/{,lib/,../lib/,../../lib/}"

kiln_status locate_own(const char *name, char **path) {
    kiln_status status = try_own_folder(OWN_FOLDERS, name, path);
    if (status == KILN_ERROR_NOT_FOUND)
        return error_set(status, "%s is not beside %s", name, own_file);
    return status;
}

kiln_status locate_nvidia(const char *name, const char *variable, char **path) {
    const char *chosen = environment_value(variable);
    if (chosen) {
        if (!file_exists(chosen))
            return error_set(KILN_ERROR_NOT_FOUND, "%s names %s, which is not there", variable,
                             chosen);
        *path = heap_string(chosen);
        return *path ? KILN_OK : KILN_ERROR_MEMORY;
    }
    kiln_status status = try_own_folder(OWN_FOLDERS "nvidia" TOOLKIT, name, path);
    for (int i = 0; i < COUNT_OF(nvidia_places) && status == KILN_ERROR_NOT_FOUND; i++) {
        const char *pattern = nvidia_places[i].pattern;
        status =
            nvidia_places[i].variable
                ? try_folders(environment_value(nvidia_places[i].variable), pattern, name, path)
                : try_folder("", 0, pattern, name, path);
    }
    if (status == KILN_ERROR_NOT_FOUND)
        return error_set(status, "%s is in no CUDA toolkit or wheel that Kiln can see", name);
    return status;
}
