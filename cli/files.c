#include "cli/files.h"

#include "cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool read_json(const char *path, json_t **document) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return failure("cannot read it: %s", strerror(errno));
    int first = getc(file);
    bool has_byte_order_mark = first == 0xef && getc(file) == 0xbb && getc(file) == 0xbf;
    if (!has_byte_order_mark)
        ungetc(first, file);
    json_error_t error;
    *document = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    fclose(file);
    if (!*document && first >= 0xfe)
        return failure("it is in UTF-16: save it as UTF-8");
    if (!*document && first == EOF)
        return failure("it is empty");
    if (!*document && is_source_file(path))
        return failure(
            "it is a source file, and a case is needed: a JSON file that holds one call");
    /* Python's json module writes these, though JSON lacks them. */
    if (!*document && (strstr(error.text, "'NaN'") || strstr(error.text, "Infinity'") ||
                       strstr(error.text, "near '-'")))
        return failure("not JSON at line %d, column %d: write a number that is not finite as "
                       "\"nan\", \"inf\" or \"-inf\"",
                       error.line, error.column);
    if (!*document)
        return failure("not JSON at line %d, column %d: %s", error.line, error.column, error.text);
    return true;
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool is_source_file(const char *path) {
    return has_suffix(path, ".py") || has_suffix(path, ".cu") || has_suffix(path, ".cuh") ||
           has_suffix(path, ".ptx");
}

static void add_file(const struct options *options, const char *path, struct words *paths) {
    for (size_t i = 0; i < options->exclude.count; i++)
        if (fnmatch(options->exclude.items[i], basename(path), 0) == 0)
            return;
    words_add(paths, format_text("%s", path));
}

/* Links to folders are not followed, since one may lead back up. */
void add_folder(const struct options *options, const char *folder, const char *suffix,
                struct words *paths) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        quit(EXIT_FAILURE, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_text("%s%s%s", folder, has_suffix(folder, "/") ? "" : "/", name);
        struct stat status;
        if (name[0] != '.' && lstat(path, &status) == 0) {
            if (S_ISDIR(status.st_mode))
                add_folder(options, path, suffix, paths);
            else if (has_suffix(name, suffix))
                add_file(options, path, paths);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
}

void find_files(const struct options *options, const char *suffix, struct words *paths) {
    *paths = (struct words){0};
    for (size_t i = 0; i < options->operands.count; i++) {
        const char *path = options->operands.items[i];
        if (is_folder(path))
            add_folder(options, path, suffix, paths);
        else
            add_file(options, path, paths);
    }
    if (paths->count == 0)
        quit(EXIT_FAILURE, "found no %s file there", suffix);
}

void free_paths(struct words *paths) {
    for (size_t i = 0; i < paths->count; i++)
        free((char *)paths->items[i]);
    free(paths->items);
}
