#include "cli/wrap/syntax.h"

#include "cli/files.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_WIDTH = 100,
    BYTES_PER_LINE = 16
};

static struct words kept;

void *keep(void *memory) {
    words_add(&kept, memory);
    return memory;
}

void release_kept(void) {
    free_paths(&kept);
    kept = (struct words){0};
}

/* ---- Names ---- */

struct name {
    const char *text;
    const struct name *next;
};

/* The keywords of C and C++, and the macros in lower case that a host is likely to have. */
static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile while xor xor_eq"
    " complex errno i386 imaginary linux noreturn stderr stdin stdout unix ";

static bool is_taken(const struct scope *scope, const char *text) {
    for (; scope; scope = scope->outer)
        for (const struct name *name = scope->names; name; name = name->next)
            if (strcmp(name->text, text) == 0)
                return true;
    return strstr(reserved_words, KEPT(" %s ", text)) || has_suffix(text, "_t");
}

/* Capitals go, since any name in capitals may be a macro; and so do the runs of underscores that C
 * and C++ reserve. */
static const char *plain_name(const char *text) {
    char *name = keep(allocate(strlen(text) + 1, 1)), *end = name;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (isascii(*c) && isalnum(*c))
            *end++ = (char)tolower(*c);
        else if (end > name && end[-1] != '_')
            *end++ = '_';
    }
    if (end > name && end[-1] == '_')
        end[-1] = '\0';
    bool is_kilns = strncmp(name, "kiln_", strlen("kiln_")) == 0;
    return !*name ? "unnamed" : isdigit(*name) || is_kilns ? KEPT("the_%s", name) : name;
}

const char *claim_name(struct scope *scope, const char *wanted) {
    const char *plain = plain_name(wanted), *text = plain;
    for (int attempt = 1; is_taken(scope, text); attempt++)
        text = attempt == 1 ? KEPT("%s_", plain) : KEPT("%s_%d", plain, attempt);
    struct name *name = keep(allocate(1, sizeof *name));
    *name = (struct name){text, scope->names};
    scope->names = name;
    return text;
}

/* ---- Literals ---- */

static bool is_plain_ascii(char c) {
    return c >= ' ' && c <= '~';
}

/* An octal escape ends after three digits, where a hexadecimal one would take in what follows. A
 * second question mark is escaped so that it starts no trigraph. */
static const char *quote(const char *text, size_t length) {
    char *quoted = keep(allocate(length + 1, sizeof "\\000")), *end = quoted;
    *end++ = '"';
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        if (c == '\n')
            end = stpcpy(end, "\\n");
        else if (c == '"' || c == '\\' || (c == '?' && i > 0 && text[i - 1] == '?'))
            end += sprintf(end, "\\%c", c);
        else if (is_plain_ascii(c))
            *end++ = c;
        else
            end += sprintf(end, "\\%03o", (unsigned char)c);
    }
    *end = '"';
    return quoted;
}

const char *c_string(const char *text) {
    return quote(text, strlen(text));
}

const char *c_integer(int64_t value) {
    return value == INT64_MIN ? "INT64_MIN" : KEPT("%" PRId64, value);
}

const char *c_double(double value) {
    if (isnan(value))
        return "__builtin_nan(\"\")";
    if (isinf(value))
        return value < 0 ? "-__builtin_inf()" : "__builtin_inf()";
    const char *text = KEPT("%.15g", value);
    if (strtod(text, NULL) != value)
        text = KEPT("%.17g", value);
    return strpbrk(text, ".e") ? text : KEPT("%s.0", text);
}

void write_text(FILE *out, const char *text) {
    if (!*text)
        fputs(" \"\"", out);
    while (*text) {
        size_t length = strcspn(text, "\n");
        length += text[length] == '\n';
        fprintf(out, "\n    %s", quote(text, length));
        text += length;
    }
}

void write_bytes(FILE *out, const char *bytes, size_t size) {
    fputs(" {", out);
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%s0x%02x,", i % BYTES_PER_LINE ? " " : "\n    ", (unsigned char)bytes[i]);
    fputs("\n}", out);
}

/* ---- Comments and layout ---- */

const char *comment_text(const char *text) {
    char *safe = keep(allocate(strlen(text) + 1, sizeof "\\xNN")), *end = safe;
    for (const char *c = text; *c; c++) {
        if (is_plain_ascii(*c))
            *end++ = *c;
        else
            end += sprintf(end, "\\x%02x", (unsigned char)*c);
        if (!strncmp(c, "*/", 2) || !strncmp(c, "/*", 2) || !strncmp(c, "??", 2))
            *end++ = ' ';
    }
    return safe;
}

static void write_filled(FILE *out, const char *indent, const char *line) {
    size_t room = LINE_WIDTH - strlen(indent) - strlen("/*  */");
    while (strlen(line) > room) {
        const char *space = memrchr(line, ' ', room + 1);
        if (!space)
            break;
        fprintf(out, " %.*s\n%s *", (int)(space - line), line, indent);
        line = space + 1;
    }
    fprintf(out, "%s%s", *line ? " " : "", line);
}

void write_comment(FILE *out, const char *indent, const char *text) {
    fprintf(out, "%s/*", indent);
    for (char *rest = (char *)KEPT("%s", text), *line; (line = strsep(&rest, "\n"));) {
        write_filled(out, indent, comment_text(line));
        if (rest)
            fprintf(out, "\n%s *", indent);
    }
    fputs(" */\n", out);
}

void write_list(FILE *out, const char *head, const struct words *items, const char *tail) {
    int column = fprintf(out, "%s(", head);
    int indent = column <= LINE_WIDTH / 2 ? column : (int)strspn(head, " ") + 4;
    for (size_t i = 0; i < items->count; i++) {
        const char *item = items->items[i];
        if (column + (int)(strlen(item) + strlen(" ) {")) > LINE_WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (i > 0)
            column += fprintf(out, " ");
        column += fprintf(out, "%s%s", item, i + 1 < items->count ? "," : "");
    }
    fprintf(out, ")%s", tail);
}
