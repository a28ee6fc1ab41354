#include "base/file.h"

#include "base/heap.h"
#include "base/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

kiln_status file_error(const char *verb, const char *path) {
    char buffer[128];
    kiln_status status = errno == ENOENT ? KILN_ERROR_NOT_FOUND : KILN_ERROR_IO;
    return error_set(status, "cannot %s %s: %s", verb, path,
                     strerror_r(errno, buffer, sizeof buffer));
}

static kiln_status read_all(int file, const char *path, size_t limit, struct text *contents) {
    char block[8192];
    for (size_t total = 0; total <= limit;) {
        ssize_t count = read(file, block, sizeof block);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return file_error("read", path);
        text_append(contents, block, (size_t)count);
        if (contents->failed)
            return error_no_memory();
        if (count == 0)
            return KILN_OK;
        total += (size_t)count;
    }
    return error_set(KILN_ERROR_LIMIT, "%s is past the limit on file size (%zu bytes)", path,
                     limit);
}

kiln_status file_read(const char *path, size_t limit, struct text *contents) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file_error("open", path);
    kiln_status status = read_all(file, path, limit, contents);
    close(file);
    return status;
}

static bool write_all(int file, const char *bytes, size_t size) {
    while (size) {
        ssize_t count = write(file, bytes, size);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return false;
        bytes += count;
        size -= (size_t)count;
    }
    return true;
}

bool file_write(int file, const void *bytes, size_t size) {
    sigset_t fatal, usual;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &usual);
    bool written = write_all(file, bytes, size);
    int problem = errno;
    if (!written && (problem == EPIPE || problem == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    errno = problem;
    return written;
}

static kiln_status write_then_rename(const char *draft, const char *path, mode_t mode,
                                     const void *bytes, size_t size) {
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return file_error("write", path);
    kiln_status status = file_write(file, bytes, size) ? KILN_OK : file_error("write", path);
    /* A network file system may report a failed write only here. */
    if (close(file) != 0 && status == KILN_OK)
        status = file_error("write", path);
    if (status == KILN_OK && rename(draft, path) != 0)
        status = file_error("write", path);
    if (status != KILN_OK)
        unlink(draft);
    return status;
}

kiln_status file_publish(const char *path, mode_t mode, const void *bytes, size_t size) {
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, GRND_NONBLOCK) != sizeof unique)
        unique = clock_nanoseconds();
    struct text draft = {0};
    text_format(&draft, "%s.%d.%016" PRIx64 ".tmp", path, (int)getpid(), unique);
    kiln_status status =
        draft.failed ? error_no_memory() : write_then_rename(draft.bytes, path, mode, bytes, size);
    text_free(&draft);
    return status;
}

static bool make_folder(const char *path) {
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

kiln_status file_make_folders(const char *path) {
    if (make_folder(path))
        return KILN_OK;
    char *prefix = heap_string(path);
    if (!prefix)
        return KILN_ERROR_MEMORY;
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        make_folder(prefix);
        *slash = '/';
    }
    heap_free(prefix);
    return make_folder(path) ? KILN_OK : file_error("make", path);
}

struct scan {
    struct arena *arena;
    DIR *folder;
    VECTOR(const char *) names;
};

static void read_names(void *data) {
    struct scan *scan = data;
    for (const struct dirent *item; (item = readdir(scan->folder));)
        if (item->d_name[0] != '.')
            PUSH(scan->arena, scan->names, arena_string(scan->arena, item->d_name));
}

struct file_names file_list(struct arena *arena, const char *path) {
    struct scan scan = {.arena = arena, .folder = opendir(path)};
    if (scan.folder) {
        kiln_status status = protect(read_names, &scan);
        closedir(scan.folder);
        or_fail(status);
    }
    return (struct file_names){scan.names.items, scan.names.count};
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}
