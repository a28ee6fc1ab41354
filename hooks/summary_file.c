#include "hooks/summary_file.h"

#include "base/file.h"
#include "base/heap.h"
#include "hooks/json.h"
#include "hooks/observer.h"
#include "hooks/ticker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct summary_file {
    kiln_profiler *profiler;
    char *path;
    bool is_own;
    struct text inherited; /* an own file's lines from an earlier process with this id */
    struct text published; /* and all that it holds now */
    struct ticker ticker;
};

/* ---- Lines ---- */

static void add_rate(struct text *text, const char *key, double rate) {
    text_format(text, ", \"%s\": ", key);
    if (rate < 0)
        text_add(text, "null");
    else
        json_add_double(text, rate);
}

static void add_row(void *text, const kiln_summary_row *row) {
    text_add(text, "{\"version\": 1, \"kernel\": ");
    json_add_string(text, row->name);
    text_add(text, ", \"device\": ");
    json_add_string(text, row->device);
    text_format(text,
                ", \"calls\": %" PRIu64 ", \"timed_calls\": %" PRIu64 ", \"trials\": %" PRIu64
                ", \"nanoseconds\": %" PRIu64,
                row->calls, row->timed_calls, row->trials, row->nanoseconds);
    add_rate(text, "bytes_per_second", row->bytes_per_second);
    add_rate(text, "flops_per_second", row->flops_per_second);
    add_rate(text, "share_of_peak", row->share_of_peak);
    text_add(text, "}\n");
}

static void add_error(struct text *text, const char *message) {
    text_add(text, "{\"version\": 1, \"error\": ");
    json_add_string(text, message);
    text_add(text, "}\n");
}

static struct text current_lines(const struct summary_file *file) {
    struct text lines = {0};
    text_add(&lines, text_string(&file->inherited));
    lines.failed |= kiln_profiler_summary(file->profiler, add_row, &lines) != KILN_OK;
    return lines;
}

/* ---- The file ---- */

/* In one write, so that processes can share the file. */
static kiln_status append(const char *path, const char *lines) {
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return file_error("write", path);
    bool written = file_write(file, lines, strlen(lines));
    return close(file) == 0 && written ? KILN_OK : file_error("write", path);
}

/* Takes the lines over. An idle host writes nothing. */
static void replace(struct summary_file *file, struct text lines) {
    bool is_news = !lines.failed && strcmp(text_string(&lines), text_string(&file->published)) != 0;
    if (is_news && file_publish(file->path, 0666, text_string(&lines), lines.length) == KILN_OK) {
        text_free(&file->published);
        file->published = lines;
    } else {
        text_free(&lines);
    }
}

static void refresh(void *file) {
    replace(file, current_lines(file));
}

static void release(struct summary_file *file) {
    text_free(&file->inherited);
    text_free(&file->published);
    heap_free(file->path);
    heap_free(file);
}

static kiln_status begin(struct summary_file *file) {
    TRY(file->path ? append(file->path, "") : error_no_memory());
    if (!file->is_own)
        return KILN_OK;
    TRY(file_read(file->path, INT32_MAX, &file->inherited));
    return ticker_start(&file->ticker, refresh, file);
}

kiln_status summary_file_open(const char *pattern, kiln_profiler *profiler,
                              struct summary_file **result) {
    struct summary_file *file = heap_alloc(1, sizeof *file);
    if (!file)
        return KILN_ERROR_MEMORY;
    file->profiler = profiler;
    file->path = observer_path(pattern);
    file->is_own = strstr(pattern, "%p");
    kiln_status status = begin(file);
    if (status == KILN_OK)
        *result = file;
    else
        release(file);
    return status;
}

void summary_file_finish(struct summary_file *file) {
    ticker_stop(&file->ticker);
    struct text lines = current_lines(file);
    if (kiln_profiler_stop(file->profiler) != KILN_OK)
        add_error(&lines, error_message());
    if (file->is_own) {
        replace(file, lines);
    } else {
        append(file->path, lines.failed ? "" : text_string(&lines));
        text_free(&lines);
    }
    release(file);
}
