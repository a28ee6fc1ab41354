#include "lib/cache/disk.h"

#include "base/api.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/json.h"
#include "base/thread.h"
#include "base/utf8.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".kiln"

enum {
    /* The folder is measured about this often while the limit's worth of entries is written. */
    SWEEPS_PER_LIMIT = 128,
    /* A draft this old belongs to a writer that died. */
    STALE_DRAFT_SECONDS = 3600
};

static bool is_trusted(const struct disk *disk, const struct stat *facts) {
    bool ours = facts->st_uid == geteuid() || facts->st_uid == 0;
    return disk->trusted || (ours && !(facts->st_mode & (S_IWGRP | S_IWOTH)));
}

bool disk_peek(const struct disk *disk, const char *path, struct text *contents) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && is_trusted(disk, &facts) &&
           file_read(path, CACHE_MAX_ENTRY_BYTES, contents) == KILN_OK;
}

/* ---- Listing the folder ---- */

struct file {
    const char *path;
    uint64_t bytes;
    struct timespec used;
};

struct listing {
    const struct disk *disk;
    bool is_sweep; /* it takes in tuning results too, and removes stale drafts */
    struct arena arena;
    VECTOR(struct file) files; /* the latest used first */
};

static int compare_use(const void *left, const void *right) {
    const struct timespec *a = &((const struct file *)left)->used;
    const struct timespec *b = &((const struct file *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

/* What follows the key and the suffix in a name; NULL if the file is none of Kiln's. */
static const char *name_after_key(const char *name, const char *suffix) {
    size_t digits = strspn(name, "0123456789abcdef");
    if (digits != DIGEST_HEX_SIZE - 1 || !starts_with(name + digits, suffix))
        return NULL;
    return name + digits + strlen(suffix);
}

static bool is_stale(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && facts.st_mtime < time(NULL) - STALE_DRAFT_SECONDS;
}

static void add_files(struct listing *listing, const char *folder, const char *suffix) {
    struct file_names names = file_list(&listing->arena, folder);
    for (int i = 0; i < names.count; i++) {
        const char *rest = name_after_key(names.items[i], suffix);
        const char *path = arena_format(&listing->arena, "%s/%s", folder, names.items[i]);
        struct stat facts;
        if (!rest || lstat(path, &facts) != 0)
            continue;
        if (!*rest)
            PUSH(&listing->arena, listing->files,
                 (struct file){path, (uint64_t)facts.st_size, facts.st_mtim});
        else if (listing->is_sweep && ends_with(rest, ".tmp") && is_stale(path))
            unlink(path);
    }
}

/* A kernel's folder goes once it is empty, unless a writer may just have made it. */
static void add_results(struct listing *listing) {
    const char *tuning = arena_format(&listing->arena, "%s/" DISK_RESULTS, listing->disk->folder);
    struct file_names kernels = file_list(&listing->arena, tuning);
    for (int i = 0; i < kernels.count; i++) {
        const char *folder = arena_format(&listing->arena, "%s/%s", tuning, kernels.items[i]);
        if (is_stale(folder))
            rmdir(folder);
        add_files(listing, folder, DISK_RESULT_SUFFIX);
    }
}

static void read_folder(void *data) {
    struct listing *listing = data;
    if (access(listing->disk->folder, R_OK | X_OK) != 0)
        fail_with(file_error("list", listing->disk->folder));
    add_files(listing, listing->disk->folder, SUFFIX);
    if (listing->is_sweep)
        add_results(listing);
    if (listing->files.count)
        qsort(listing->files.items, (size_t)listing->files.count, sizeof(struct file), compare_use);
}

/* Removes the least recently used files until `bytes` hold the rest. Failures do not matter: most
 * mean that another process got there first. */
static kiln_status evict(const struct disk *disk, uint64_t bytes) {
    struct listing listing = {.disk = disk, .is_sweep = true};
    kiln_status status = protect(read_folder, &listing);
    uint64_t total = 0;
    for (int i = 0; status == KILN_OK && i < listing.files.count; i++) {
        total += listing.files.items[i].bytes;
        if (total > bytes)
            unlink(listing.files.items[i].path);
    }
    arena_release(&listing.arena);
    return status;
}

/* ---- Reading and writing ---- */

bool disk_read(const struct disk *disk, const char *path, struct text *contents) {
    if (!disk_peek(disk, path, contents))
        return false;
    utimensat(AT_FDCWD, path, NULL, 0);
    return true;
}

/* Whoever can write to the cache's folder can write to this one, whatever the umask. Reading is as
 * the umask has it at least, like the files, so opening the cache's folder later opens them all. */
static void make_subfolder(const char *path, const struct stat *cache) {
    if (mkdir(path, 0755) != 0)
        return;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    struct stat made;
    if (fstat(folder, &made) == 0) {
        bool has_group =
            made.st_gid == cache->st_gid || fchown(folder, (uid_t)-1, cache->st_gid) == 0;
        /* Another group gets only what everyone does. */
        mode_t withheld = has_group || cache->st_mode & S_IWOTH ? 0 : S_IRWXG;
        fchmod(folder, (made.st_mode | (cache->st_mode & ~withheld)) & ALLPERMS);
    }
    close(folder);
}

/* `folder` is the cache's own, or lies below it. */
static bool make_folders(const struct disk *disk, const char *folder) {
    struct stat cache;
    char path[PATH_MAX];
    if (file_make_folders(disk->folder) != KILN_OK || stat(disk->folder, &cache) != 0)
        return false;
    for (const char *end = folder + strlen(disk->folder); *end;) {
        end = strchrnul(end + 1, '/');
        if (snprintf(path, sizeof path, "%.*s", (int)(end - folder), folder) >= PATH_MAX)
            return false;
        make_subfolder(path, &cache);
    }
    return true;
}

/* Listing a large folder is slow, and a shared count of its bytes would need a lock. So each write
 * draws a lot, weighted by its size, and its hash serves as the random number. A sweep leaves an
 * eighth of the limit free, which is 16 times what is usually written before the next. */
static void keep_within_limit(const struct disk *disk, const struct text *written) {
    uint64_t lot = hash_bytes(written->bytes, written->length);
    if (lot % (disk->limit / SWEEPS_PER_LIMIT + 1) < written->length)
        evict(disk, disk->limit - disk->limit / 8);
}

void disk_write(const struct disk *disk, const char *folder, const char *path,
                const struct text *contents) {
    if (contents->length > disk->limit)
        return;
    /* Under a generous umask, the file would not be trusted when it is read back. */
    mode_t mode = disk->trusted ? 0666 : 0644;
    kiln_status status = file_publish(path, mode, contents->bytes, contents->length);
    /* The folder is new, or someone has deleted it to clear the cache. */
    if (status == KILN_ERROR_NOT_FOUND && make_folders(disk, folder))
        status = file_publish(path, mode, contents->bytes, contents->length);
    if (status == KILN_OK)
        keep_within_limit(disk, contents);
}

/* ---- The tier ---- */

static bool path_of(const struct disk *disk, struct digest key, char path[PATH_MAX]) {
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(key, hex);
    return snprintf(path, PATH_MAX, "%s/%s" SUFFIX, disk->folder, hex) < PATH_MAX;
}

static bool read_entry(struct cache_tier *tier, struct digest key, struct text *entry) {
    const struct disk *disk = (const struct disk *)tier;
    char path[PATH_MAX];
    return path_of(disk, key, path) && disk_read(disk, path, entry);
}

static void write_entry(struct cache_tier *tier, struct digest key, const struct text *entry) {
    const struct disk *disk = (const struct disk *)tier;
    char path[PATH_MAX];
    if (path_of(disk, key, path))
        disk_write(disk, disk->folder, path, entry);
}

static void close_disk(struct cache_tier *tier) {
    struct disk *disk = (struct disk *)tier;
    heap_free(disk->folder);
    heap_free(disk);
}

static kiln_status default_folder(struct text *folder) {
    const char *cache_home = environment_value("XDG_CACHE_HOME");
    const char *home = environment_value("HOME");
    if (cache_home && cache_home[0] == '/')
        text_format(folder, "%s/kiln", cache_home);
    else if (home && file_exists(home))
        text_format(folder, "%s/.cache/kiln", home);
    else
        return error_set(KILN_ERROR_NOT_FOUND, "there is no home folder: set KILN_CACHE_DIR");
    return folder->failed ? error_no_memory() : KILN_OK;
}

static kiln_status claim_folder(struct disk *disk, const char *folder) {
    char whole[PATH_MAX];
    struct stat facts;
    TRY(file_make_folders(folder));
    if (!realpath(folder, whole) || stat(whole, &facts) != 0)
        return file_error("open", folder);
    if (!S_ISDIR(facts.st_mode))
        return error_set(KILN_ERROR_IO, "%s is not a folder", folder);
    if (!is_trusted(disk, &facts))
        return error_set(KILN_ERROR_IO,
                         "other users can write to %s: make it private, or set KILN_TRUST_CACHE=1",
                         folder);
    disk->folder = heap_string(whole);
    return disk->folder ? KILN_OK : KILN_ERROR_MEMORY;
}

kiln_status disk_open(const char *folder, uint64_t limit, bool trusted, struct disk **result) {
    struct disk *disk = heap_alloc(1, sizeof *disk);
    if (!disk)
        return KILN_ERROR_MEMORY;
    *disk = (struct disk){
        .tier = {.read = read_entry, .write = write_entry, .close = close_disk},
        .limit = limit,
        .trusted = trusted,
    };
    struct text usual = {0};
    kiln_status status = folder ? KILN_OK : default_folder(&usual);
    if (status == KILN_OK)
        status = claim_folder(disk, folder ? folder : usual.bytes);
    text_free(&usual);
    if (status == KILN_OK)
        *result = disk;
    else
        close_disk(&disk->tier);
    return status;
}

/* ---- Looking after it ---- */

static kiln_status visit_file(const struct disk *disk, const struct file *file,
                              kiln_cache_visitor visit, void *user) {
    struct text stored = {0};
    struct arena arena = {0};
    struct binary binary;
    char path[PATH_MAX];
    kiln_status status = disk_peek(disk, file->path, &stored) || stored.failed
                             ? binary_decode(&arena, &stored, &binary)
                             : KILN_ERROR_IO;
    bool sound =
        status == KILN_OK && path_of(disk, binary.key, path) && strcmp(path, file->path) == 0;
    kiln_cache_entry entry = {
        .size = sizeof entry,
        .sound = sound,
        .path = file->path,
        .name = sound ? binary.name : "",
        .target = sound ? binary.target : "",
        .bytes = file->bytes,
        .last_used = file->used.tv_sec,
        .stale = status == KILN_ERROR_IO && binary_is_foreign(&stored),
    };
    /* One that another process has just evicted is gone, and not damaged. */
    if (status != KILN_ERROR_MEMORY && (sound || file_exists(file->path)))
        visit(user, &entry);
    arena_release(&arena);
    text_free(&stored);
    return status == KILN_ERROR_MEMORY ? status : KILN_OK;
}

kiln_status disk_visit(const struct disk *disk, kiln_cache_visitor visit, void *user) {
    struct listing listing = {.disk = disk};
    kiln_status status = protect(read_folder, &listing);
    for (int i = 0; status == KILN_OK && i < listing.files.count; i++)
        status = visit_file(disk, &listing.files.items[i], visit, user);
    arena_release(&listing.arena);
    return status;
}

/* A stale entry may be in daily use by another release. */
static void remove_if_damaged(void *user, const kiln_cache_entry *entry) {
    (void)user;
    if (!entry->sound && !entry->stale)
        unlink(entry->path);
}

/* Every release writes its results as JSON. Whatever is JSON may be another's, even if it is past
 * the limits of this parser. */
static bool is_not_json(const struct text *text) {
    json_error_t error = {0};
    size_t mark = utf8_mark_length(text_string(text), text->length);
    json_t *value = json_loadb(text_string(text) + mark, text->length - mark, 0, &error);
    if (value) {
        json_decref(value);
        return false;
    }
    enum json_error_code code = json_error_code(&error);
    return code == json_error_invalid_syntax || code == json_error_invalid_utf8 ||
           code == json_error_premature_end_of_input || code == json_error_end_of_input_expected;
}

/* It needs a large stack, since the parser recurses. */
static void remove_damaged_results(void *data) {
    struct listing *listing = data;
    add_results(listing);
    for (int i = 0; i < listing->files.count; i++) {
        const char *path = listing->files.items[i].path;
        struct text contents = {0};
        if (disk_peek(listing->disk, path, &contents) && is_not_json(&contents))
            unlink(path);
        text_free(&contents);
    }
}

kiln_status disk_prune(const struct disk *disk, uint64_t bytes) {
    TRY(disk_visit(disk, remove_if_damaged, NULL));
    struct listing results = {.disk = disk};
    kiln_status status = protect_on_large_stack(remove_damaged_results, &results);
    arena_release(&results.arena);
    TRY(status);
    return evict(disk, bytes);
}
