/* A translation unit: a source and every header that it could include, gathered without a compiler.
 *
 * Conditions are not evaluated, so the unit may hold more than a compile reads, but never less:
 * NVRTC is given these texts and no folder to search. So the digest covers all that it sees, and a
 * header that changes on disk cannot come between the key and the compile. */
#ifndef CODEGEN_NVRTC_UNIT_H
#define CODEGEN_NVRTC_UNIT_H

#include "base/hash.h"
#include "base/shelf.h"

enum {
    CU_MAX_SOURCE_BYTES = 16 << 20, /* of each file */
    CU_MAX_FILES = 16384
};

struct cu_folder {
    const char *path;
    struct shelf *shelf; /* through which its files are read */
};

struct cu_folders {
    VECTOR(struct cu_folder) list;
};

struct cu_file {
    const char *path;
    const char *text;
    struct shelf *shelf; /* NULL for one that Kiln made up */
    /* What NVRTC is given: each include that was found has become the `name` of its file. */
    const char *name, *linked_text;
};

struct cu_unit {
    VECTOR(struct cu_file *) files; /* the source comes first */
    struct digest digest;           /* of their texts and links, wherever they lie */
};

/* Under protect. `macros` is text in which the host may have named further headers. */
struct cu_unit cu_gather(struct arena *arena, struct cu_file source, struct cu_folders folders,
                         const char *macros);

#endif
