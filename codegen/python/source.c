#include "codegen/python/source.h"

#include "base/bits.h"
#include "base/utf8.h"

#include <iconv.h>
#include <string.h>

enum {
    CODING_NAME_SIZE = 40,
    LONGEST_CHARACTER = 4, /* in UTF-8 */
    EXCERPT_REACH = 100    /* bytes of a long line that a message shows, each side of the caret */
};

/* ---- Messages ---- */

static const char *line_start(const struct py_source *source, int line) {
    const char *start = source->text;
    for (int i = 1; i < line; i++) {
        const char *end = strchr(start, '\n');
        if (!end)
            break;
        start = end + 1;
    }
    return start;
}

static int count_characters(const char *start, const char *end) {
    int count = 0;
    for (const char *at = start; at < end; at++)
        count += !utf8_is_continuation(*at);
    return count;
}

/* A source's control characters and broken bytes must not reach a terminal. */
static void add_printable(struct text *out, const char *start, const char *end) {
    for (const char *at = start; at < end;) {
        uint32_t character = 0;
        int size = utf8_decode(at, &character);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        if (size == 0 || is_control)
            text_add(out, character == '\t' ? " " : "?");
        else
            text_append(out, at, (size_t)size);
        at += MAX(size, 1);
    }
}

static void add_excerpt(struct text *out, const char *start, const char *caret, const char *end) {
    while (start < caret && (*start == ' ' || *start == '\t' || *start == '\f'))
        start++;
    const char *first = caret - MIN(caret - start, EXCERPT_REACH);
    const char *last = caret + MIN(end - caret, EXCERPT_REACH);
    while (first > start && utf8_is_continuation(*first))
        first--;
    while (last < end && utf8_is_continuation(*last))
        last++;
    const char *margin = first > start ? "    ..." : "    ";
    text_format(out, "\n%s", margin);
    add_printable(out, first, last);
    text_add(out, last < end ? "...\n" : "\n");
    text_format(out, "%*s^", (int)strlen(margin) + count_characters(first, caret), "");
}

void py_source_describe(struct text *out, const struct py_source *source, int line, int column,
                        const char *message) {
    const char *start = line_start(source, line);
    const char *end = start + strcspn(start, "\n");
    const char *caret = start + MIN(MAX(column - 1, 0), end - start);
    text_format(out, "%s:%d:%d: %s", source->path, line, count_characters(start, caret) + 1,
                message);
    if (start < end)
        add_excerpt(out, start, caret, end);
}

void py_source_fail(kiln_status status, const struct py_source *source, int line, int column,
                    const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    struct text message = {0};
    py_source_describe(&message, source, line, column, error_message());
    status = message.failed ? error_no_memory() : error_set(status, "%s", text_string(&message));
    text_free(&message);
    fail_with(status);
}

/* ---- Decoding ---- */

static _Noreturn void fail_at_offset(const struct py_source *source, size_t offset,
                                     const char *message) {
    int line = 1;
    size_t start = 0;
    for (size_t i = 0; i < offset; i++) {
        if (source->text[i] == '\n') {
            line++;
            start = i + 1;
        }
    }
    py_source_fail(KILN_ERROR_SYNTAX, source, line, (int)(offset - start) + 1, "%s", message);
}

static void copy_with_plain_newlines(struct arena *arena, struct py_source *source,
                                     const char *bytes, size_t size) {
    char *text = arena_alloc(arena, size + 2, 1);
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '\r')
            text[length++] = bytes[i];
        else if (i + 1 == size || bytes[i + 1] != '\n')
            text[length++] = '\n';
    }
    if (length == 0 || text[length - 1] != '\n')
        text[length++] = '\n';
    source->text = text;
    source->length = length;
}

/* An encoding that a comment declares, with its name in lower case and with hyphens. */
struct coding {
    char name[CODING_NAME_SIZE];
    size_t offset;
};

static const char *find_coding_name(const char *comment, const char *end) {
    static const char word[] = "coding";
    const char *at = comment;
    while ((at = memmem(at, (size_t)(end - at), word, strlen(word)))) {
        at += strlen(word);
        if (*at == ':' || *at == '=')
            return at + 1 + strspn(at + 1, " \t");
    }
    return NULL;
}

static void read_coding_name(struct coding *coding, const char *name) {
    for (size_t i = 0; i + 1 < sizeof coding->name; i++) {
        char c = name[i];
        if (c >= 'A' && c <= 'Z')
            c = (char)(c - 'A' + 'a');
        if (!c || !strchr(LOWER_CASE DIGITS "-_.", c))
            break;
        coding->name[i] = (char)(c == '_' ? '-' : c);
    }
}

/* The comment must be on the first line, or on the second after a line with no code. */
static struct coding find_coding(const struct py_source *source) {
    struct coding coding = {0};
    const char *line = source->text;
    for (int i = 0; i < 2 && *line && !coding.name[0]; i++) {
        line += strspn(line, " \t\f");
        if (*line != '#' && *line != '\n')
            break;
        const char *end = strchr(line, '\n');
        const char *name = find_coding_name(line, end);
        if (name) {
            read_coding_name(&coding, name);
            coding.offset = (size_t)(name - source->text);
        }
        line = end + 1;
    }
    return coding;
}

/* Editors add suffixes, as in "utf-8-unix". */
static bool is_coding(const struct coding *coding, const char *name) {
    size_t length = strlen(name);
    return starts_with(coding->name, name) &&
           (!coding->name[length] || coding->name[length] == '-');
}

static void convert_to_utf8(struct arena *arena, struct py_source *source,
                            const struct coding *coding) {
    const char *name = coding->name;
    if (is_coding(coding, "latin-1") || is_coding(coding, "iso-latin-1"))
        name = "iso-8859-1";
    size_t room = LONGEST_CHARACTER * source->length;
    char *converted = arena_alloc(arena, room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        fail_at_offset(source, coding->offset, arena_format(arena, "unknown encoding '%s'", name));
    char *in = (char *)source->text;
    char *out = converted;
    size_t left = source->length;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (left || out == converted || out[-1] != '\n' || out != converted + strlen(converted))
        fail_at_offset(source, left ? source->length - left : coding->offset,
                       arena_format(arena, "the source is not valid %s", coding->name));
    source->text = converted;
    source->length = (size_t)(out - converted);
}

static void check_utf8(struct arena *arena, const struct py_source *source) {
    for (size_t i = 0; i < source->length;) {
        uint32_t character = (unsigned char)source->text[i];
        int size = character < 0x80 ? 1 : utf8_decode(source->text + i, &character);
        if (size == 0)
            fail_at_offset(source, i,
                           arena_format(arena,
                                        "byte 0x%02x is not valid UTF-8; save the file as UTF-8, "
                                        "or declare its encoding as in '# coding: latin-1'",
                                        character));
        i += (size_t)size;
    }
}

const struct py_source *py_source_decode(struct arena *arena, const char *path, const void *bytes,
                                         size_t size) {
    if (size > PY_MAX_SOURCE_BYTES)
        fail(KILN_ERROR_LIMIT, "%s is past the limit on a source's size (%d MiB)", path,
             PY_MAX_SOURCE_BYTES >> 20);
    struct py_source *source = NEW(arena, struct py_source);
    source->path = arena_string(arena, path);
    size_t mark = utf8_mark_length(bytes, size);
    copy_with_plain_newlines(arena, source, (const char *)bytes + mark, size - mark);
    if (strlen(source->text) < source->length)
        fail_at_offset(source, strlen(source->text), "the source contains a NUL byte");

    struct coding coding = find_coding(source);
    if (!coding.name[0] || is_coding(&coding, "utf-8") || is_coding(&coding, "utf8"))
        check_utf8(arena, source);
    else if (mark)
        fail_at_offset(source, coding.offset, "this encoding contradicts the byte order mark");
    else
        convert_to_utf8(arena, source, &coding);
    return source;
}

const struct py_source *py_source_read(struct arena *arena, struct shelf *shelf, const char *path) {
    const struct shelf_item *file = shelf_read(shelf, path, PY_MAX_SOURCE_BYTES);
    return py_source_decode(arena, path, file->text, file->size);
}
