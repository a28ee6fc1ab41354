/* Whole files. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/text.h"

/* Appends the file to `contents`, which must be a heap text. A missing file is
 * KILN_ERROR_NOT_FOUND, and one of more than `limit` bytes is KILN_ERROR_LIMIT. */
kiln_status file_read(const char *path, size_t limit, struct text *contents);

/* Writes under a name that is unique across hosts, then renames: a reader sees all or nothing. */
kiln_status file_publish(const char *path, const void *bytes, size_t size);

/* Makes the folder and any missing parents, private to the user. */
kiln_status file_make_folders(const char *path);

struct file_names {
    const char **items;
    int count;
};

/* Under protect: what a folder holds, less any name that starts with a dot. One that cannot be read
 * holds nothing. */
struct file_names file_list(struct arena *arena, const char *path);

bool file_exists(const char *path);

/* Sets a message such as "cannot read PATH: reason" from errno, and returns its status. */
kiln_status file_error(const char *verb, const char *path);

#endif
