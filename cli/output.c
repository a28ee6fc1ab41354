#include "cli/output.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PROGRESS_BAR_WIDTH = 20,
    PROGRESS_LABEL_WIDTH = 40
};

static char *last_problem;
static bool progress_visible;

static _Noreturn void out_of_memory(void) {
    fputs("kiln: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        out_of_memory();
    return memory;
}

void *reallocate(void *memory, size_t count, size_t size) {
    memory = reallocarray(memory, count, size);
    if (!memory)
        out_of_memory();
    return memory;
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
                                                               va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

/* Declares `text`, for free(), from the enclosing function's format and arguments. */
#define FORMATTED(text, format)                  \
    va_list arguments;                           \
    va_start(arguments, format);                 \
    char *text = format_list(format, arguments); \
    va_end(arguments)

char *format_text(const char *format, ...) {
    FORMATTED(text, format);
    return text;
}

bool failure(const char *format, ...) {
    FORMATTED(text, format);
    free(last_problem);
    last_problem = text;
    return false;
}

const char *problem(void) {
    return last_problem ? last_problem : "";
}

/* The length of the well-formed UTF-8 character at `bytes`, or 0. */
static int decode_character(const unsigned char *bytes, unsigned *code) {
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    int length = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Controls, and the marks that make a terminal reorder its line. */
static bool steers_terminal(unsigned code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x202a && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *printable(const char *text, bool keep_newlines) {
    char *copy = allocate(strlen(text) + 1, sizeof "\\xNN"), *end = copy;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        unsigned code;
        int length = decode_character(next, &code);
        bool layout = keep_newlines && (code == '\n' || code == '\t');
        if (length && (layout || !steers_terminal(code))) {
            end = mempcpy(end, next, length);
            next += length;
        } else {
            end += sprintf(end, "\\x%02x", *next++);
        }
    }
    return copy;
}

/* Prints `text` as a line, and frees it. */
static void put_line(FILE *stream, const char *prefix, char *text, bool keep_newlines) {
    char *safe = printable(text, keep_newlines);
    progress_clear();
    fprintf(stream, "%s%s\n", prefix, safe);
    fflush(stream);
    free(safe);
    free(text);
}

void print_line(const char *format, ...) {
    FORMATTED(text, format);
    put_line(stdout, "", text, false);
}

void complain(const char *format, ...) {
    FORMATTED(text, format);
    put_line(stderr, "kiln: ", text, true);
}

void quit(int status, const char *format, ...) {
    FORMATTED(text, format);
    put_line(stderr, "kiln: ", text, true);
    exit(status);
}

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    char *safe = printable(text, true);
    string = json_string(safe);
    free(safe);
    return string;
}

json_t *json_stem(const char *path) {
    const char *name = basename(path), *dot = strrchr(name, '.');
    char *stem = format_text("%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    json_t *string = json_text(stem);
    free(stem);
    return string;
}

json_t *json_measure(double value) {
    return isfinite(value) && value >= 0 ? json_real(value) : json_null();
}

void print_json(const json_t *value) {
    progress_clear();
    json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    putchar('\n');
    fflush(stdout);
}

void progress_show(size_t done, size_t total, const char *label) {
    if (!isatty(STDERR_FILENO) || total == 0)
        return;
    char bar[PROGRESS_BAR_WIDTH + 1] = "";
    memset(bar, '#', done < total ? done * PROGRESS_BAR_WIDTH / total : PROGRESS_BAR_WIDTH);
    char *safe = printable(label, false);
    fprintf(stderr, "\r\033[K[%-*s] %zu/%zu %.*s", PROGRESS_BAR_WIDTH, bar, done, total,
            PROGRESS_LABEL_WIDTH, safe);
    free(safe);
    progress_visible = true;
}

void progress_clear(void) {
    if (progress_visible)
        fputs("\r\033[K", stderr);
    progress_visible = false;
}

void write_output(void *path, const void *bytes, uint64_t size) {
    FILE *file = path ? fopen(path, "wb") : stdout;
    if (!file || fwrite(bytes, 1, size, file) != size || (path && fclose(file) != 0))
        quit(EXIT_FAILURE, "cannot write %s: %s", path ? (char *)path : "the output",
             strerror(errno));
}
