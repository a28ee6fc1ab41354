/* The files that the command line names. Failures set problem(). */
#ifndef CLI_FILES_H
#define CLI_FILES_H

#include "cli/options.h"

#include <jansson.h>

/* Adds, for free_paths, each operand; or for a folder, the files below it that end in `suffix`, in
 * order. Leaves out those that --exclude matches, and exits if nothing is left. */
void find_files(const struct options *options, const char *suffix, struct words *paths);
void add_folder(const struct options *options, const char *folder, const char *suffix,
                struct words *paths);
void free_paths(struct words *paths);

/* Reads a file that a person may have written, with or without a byte order mark. */
bool read_json(const char *path, json_t **document);

bool is_folder(const char *path);
bool has_suffix(const char *text, const char *suffix);
/* Whether it is Triton, CUDA C++ or PTX, and so no case. */
bool is_source_file(const char *path);

#endif
