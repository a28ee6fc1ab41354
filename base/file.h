/* Whole files. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/text.h"

#include <sys/types.h>

/* Appends the file to `contents`, which must be a heap text. A missing file is
 * KILN_ERROR_NOT_FOUND, and one of more than `limit` bytes is KILN_ERROR_LIMIT. */
kiln_status file_read(const char *path, size_t limit, struct text *contents);

/* Writes it all, or sets errno. A closed pipe, or a limit on the size of files, raises no signal:
 * that would end the host. */
bool file_write(int file, const void *bytes, size_t size);

/* Writes under a name that is unique across hosts, then renames: a reader sees all or nothing. */
kiln_status file_publish(const char *path, mode_t mode, const void *bytes, size_t size);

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
