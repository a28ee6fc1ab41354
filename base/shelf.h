/* A shelf: the files that one module sees. It remembers each that it has found on disk, so that all
 * who ask get the same text. A sealed shelf has only what was put on it, and never touches the
 * disk.
 *
 * A zeroed struct is an empty shelf. All but shelf_release run under protect. */
#ifndef BASE_SHELF_H
#define BASE_SHELF_H

#include "base/map.h"

#include <stdbool.h>

struct shelf_item {
    const char *path; /* as it was asked for */
    const char *real; /* the same for every path to one file */
    bool is_folder;
    const char *text; /* a NUL follows it; NULL until it is read */
    size_t size;
};

struct shelf {
    struct arena arena;
    struct map index;
    VECTOR(struct shelf_item *) items;
    bool is_sealed;
};

/* NULL unless the path is a regular file or a folder. */
const struct shelf_item *shelf_find(struct shelf *shelf, const char *path);
/* Fails as file_read does. */
const struct shelf_item *shelf_read(struct shelf *shelf, const char *path, size_t limit);
/* The item's text is not copied. */
void shelf_put(struct shelf *shelf, struct shelf_item item);
void shelf_release(struct shelf *shelf);

#endif
