#include "codegen/nvrtc/entry.h"

#include "codegen/nvrtc/lexer.h"

#include <stdlib.h>
#include <string.h>

/* Tokens from `first` up to `end`. Every file's tokens end with a CU_END, so a look ahead is safe.
 */
struct span {
    const struct cu_token *first, *end;
};

static const struct cu_token *tokens_of(struct arena *arena, const char *text) {
    VECTOR(struct cu_token) tokens = {0};
    struct cu_lexer lexer = cu_lexer_of(text);
    struct cu_token token;
    do {
        token = cu_next(&lexer);
        if (!token.in_directive || token.kind == CU_END)
            PUSH(arena, tokens, token);
    } while (token.kind != CU_END);
    return tokens.items;
}

static bool is_mark(const struct cu_token *token, const char *marks) {
    return token->kind == CU_MARK && strchr(marks, *token->start);
}

/* The first of `marks` from `at` on that is outside brackets, or else the span's or the file's end.
 * Angle brackets count only outside round ones, where they may be comparisons. */
static const struct cu_token *find_mark(struct span span, const char *marks) {
    int depth = 0, angles = 0;
    const struct cu_token *at = span.first;
    for (; at != span.end && at->kind != CU_END; at++) {
        if (depth == 0 && angles <= 0 && is_mark(at, marks))
            break;
        depth += is_mark(at, "([{") - is_mark(at, ")]}");
        if (depth == 0 && is_mark(at, "<") && at[1].start == at->start + 1 && is_mark(at + 1, "<"))
            at += at + 1 != span.end;
        else if (depth == 0)
            angles += is_mark(at, "<") - is_mark(at, ">");
    }
    return at;
}

/* What lies between an opening bracket and its `close`. */
static struct span inside(const struct cu_token *open, const char *close) {
    return (struct span){open + 1, find_mark((struct span){open + 1, NULL}, close)};
}

/* Takes the first item from a list with commas. */
static struct span take_item(struct span *list) {
    struct span item = {list->first, find_mark(*list, ",")};
    list->first = item.end + (item.end != list->end);
    return item;
}

const struct cu_entry *cu_entry_named(const struct cu_entries *entries, const char *name) {
    for (int i = 0; i < entries->list.count; i++)
        if (strcmp(entries->list.items[i].name, name) == 0)
            return &entries->list.items[i];
    return NULL;
}

static void add_entry(struct arena *arena, struct cu_entries *entries, struct cu_entry entry) {
    if (!cu_entry_named(entries, entry.name))
        PUSH(arena, entries->list, entry);
}

/* ---- C++ ---- */

static const char qualifiers[] =
    "const volatile restrict __restrict __restrict__ __grid_constant__ struct class enum std";
static const char type_words[] = "void bool char short int long signed unsigned float double";

/* One parameter, or one of a template's. */
struct declaration {
    const char *name; /* or NULL */
    const char *type; /* its words, less qualifiers and stars */
    int stars;
    const char *default_text;
};

static struct declaration read_declaration(struct arena *arena, struct span span) {
    struct declaration declaration = {0};
    const struct cu_token *equals = find_mark(span, "=");
    if (equals != span.end && equals + 1 != span.end)
        declaration.default_text =
            arena_substring(arena, equals[1].start, (size_t)(span.end->start - equals[1].start));

    struct text type = {.arena = arena};
    for (const struct cu_token *at = span.first; at < equals; at++) {
        const char *word = cu_spelling(arena, at);
        if (is_mark(at, "*["))
            declaration.stars++;
        if (is_mark(at, "["))
            at = inside(at, "]").end;
        else if (at->kind == CU_NAME && type.length && !has_word(type_words, word) &&
                 !has_word(qualifiers, word) && (at + 1 == equals || is_mark(at + 1, "[")) &&
                 !is_mark(at - 1, ":"))
            declaration.name = word;
        else if (!is_mark(at, "*:") && !has_word(qualifiers, word))
            text_format(&type, "%s%s", type.length ? " " : "", word);
    }
    declaration.type = text_string(&type);
    return declaration;
}

static void read_template_parameters(struct arena *arena, struct span list,
                                     struct cu_entry *entry) {
    while (list.first < list.end) {
        struct span item = take_item(&list);
        struct declaration declaration = read_declaration(arena, item);
        /* With `class` dropped as a qualifier, the name is all that is left. */
        const char *name = declaration.name ? declaration.name : declaration.type;
        bool is_type = cu_is(item.first, "class") || cu_is(item.first, "typename");
        if (declaration.name || (cu_is(item.first, "class") && *name))
            PUSH(arena, entry->template_parameters,
                 (struct cu_template_parameter){name, declaration.default_text, -1, is_type});
    }
}

static void add_parameter(struct arena *arena, struct cu_entry *entry,
                          struct declaration declaration) {
    int index = entry->parameters.count;
    struct cu_parameter parameter = {
        .name = declaration.name ? declaration.name : arena_format(arena, "arg%d", index)};
    kiln_dtype dtype = declaration.stars <= 1 ? cu_dtype_named(declaration.type) : 0;
    if (dtype)
        parameter.type =
            (struct cu_type){.form = declaration.stars ? CU_POINTER : CU_SCALAR, .dtype = dtype};
    PUSH(arena, entry->parameters, parameter);
    for (int i = 0; i < entry->template_parameters.count && declaration.stars == 1; i++) {
        struct cu_template_parameter *type = &entry->template_parameters.items[i];
        if (type->deduced_from < 0 && strcmp(type->name, declaration.type) == 0)
            type->deduced_from = index;
    }
}

/* Attributes and macros may come before it, so it is the last name with a list after it. NULL if
 * this is not the definition of a function or of a primary template. */
static const struct cu_token *function_name(const struct cu_token *global) {
    const struct cu_token *name = NULL;
    const struct cu_token *at = global;
    for (; at->kind != CU_END && !is_mark(at, "{;"); at++) {
        if (!is_mark(at, "("))
            continue;
        if (!cu_is(at - 1, "noexcept") && !cu_is(at - 1, "__attribute__"))
            name = at[-1].kind == CU_NAME ? at - 1 : NULL;
        at = inside(at, ")").end;
        if (at->kind == CU_END)
            break;
    }
    return is_mark(at, "{") ? name : NULL;
}

struct scan {
    struct arena *arena;
    const char *path;
    struct cu_entries *entries;
    VECTOR(const char *) prefixes; /* for each open brace, such as "outer::inner::" */
    const struct cu_token *statement;
};

static const char *prefix_of(const struct scan *scan) {
    return scan->prefixes.count ? scan->prefixes.items[scan->prefixes.count - 1] : "";
}

static void read_global(struct scan *scan, const struct cu_token *name) {
    struct arena *arena = scan->arena;
    struct cu_entry entry = {
        .name = arena_format(arena, "%s%s", prefix_of(scan), cu_spelling(arena, name)),
        .path = scan->path,
        .line = name->line,
    };
    for (const struct cu_token *at = scan->statement; at < name; at++) {
        if (cu_is(at, "template") && is_mark(at + 1, "<")) {
            read_template_parameters(arena, inside(at + 1, ">"), &entry);
            break;
        }
    }
    struct span list = inside(name + 1, ")");
    if (cu_is(list.first, "void") && list.first + 1 == list.end)
        list.first++;
    while (list.first < list.end)
        add_parameter(arena, &entry, read_declaration(arena, take_item(&list)));
    add_entry(arena, scan->entries, entry);
}

static void open_brace(struct scan *scan, const struct cu_token *brace) {
    const char *prefix = prefix_of(scan);
    const struct cu_token *at = scan->statement + cu_is(scan->statement, "inline");
    if (cu_is(at, "namespace"))
        for (at++; at < brace; at++)
            if (at->kind == CU_NAME)
                prefix = arena_format(scan->arena, "%s%.*s::", prefix, (int)at->length, at->start);
    PUSH(scan->arena, scan->prefixes, prefix);
}

void cu_find_globals(struct arena *arena, const char *path, const char *text,
                     struct cu_entries *entries) {
    if (!strstr(text, "__global__"))
        return;
    struct scan scan = {arena, path, entries, .statement = tokens_of(arena, text)};
    bool is_read = false;
    for (const struct cu_token *at = scan.statement; at->kind != CU_END; at++) {
        if (cu_is(at, "__global__") && !is_read) {
            const struct cu_token *name = function_name(at);
            if (name)
                read_global(&scan, name);
            is_read = true;
        }
        if (is_mark(at, "{"))
            open_brace(&scan, at);
        if (is_mark(at, "}") && scan.prefixes.count)
            scan.prefixes.count--;
        if (is_mark(at, "{};")) {
            scan.statement = at + 1;
            is_read = false;
        }
    }
}

/* ---- PTX ---- */

/* Reads a word such as "u64", and leaves the type alone for any other. */
static void read_ptx_type(const char *word, struct cu_type *type) {
    if (!has_word("8 16 32 64", word + 1) || !strchr("usbf", word[0]))
        return;
    type->size = (uint32_t)strtoul(word + 1, NULL, 10) / 8;
    type->form = word[0] == 'f' ? CU_SCALAR : word[0] == 'b' ? CU_BITS : CU_INTEGER;
    if (word[0] == 'f')
        type->dtype = type->size == 2 ? KILN_F16 : type->size == 4 ? KILN_F32 : KILN_F64;
}

/* As in ".param .align 8 .b8 name[16]". */
static struct cu_parameter read_ptx_parameter(struct arena *arena, struct span span) {
    struct cu_parameter parameter = {.name = ""};
    struct cu_type *type = &parameter.type;
    for (const struct cu_token *at = span.first; at < span.end; at++) {
        if (at->kind == CU_NAME && is_mark(at - 1, ".")) {
            read_ptx_type(cu_spelling(arena, at), type);
        } else if (at->kind == CU_NAME) {
            parameter.name = cu_spelling(arena, at);
        } else if (is_mark(at, "[")) {
            uint32_t size = type->size * (uint32_t)strtoul(at[1].start, NULL, 0);
            *type = (struct cu_type){CU_RECORD, .size = size, .hides_pointers = size >= 8};
        }
    }
    return parameter;
}

void cu_find_ptx_entries(struct arena *arena, const char *path, const char *text,
                         struct cu_entries *entries) {
    for (const struct cu_token *at = tokens_of(arena, text); at->kind != CU_END; at++) {
        if (!is_mark(at, ".") || !cu_is(at + 1, "entry") || at[2].kind != CU_NAME)
            continue;
        struct cu_entry entry = {cu_spelling(arena, at + 2), path, .line = at->line};
        struct span list = is_mark(at + 3, "(") ? inside(at + 3, ")") : (struct span){at, at};
        while (list.first < list.end)
            PUSH(arena, entry.parameters, read_ptx_parameter(arena, take_item(&list)));
        add_entry(arena, entries, entry);
        at = list.end - (list.end->kind == CU_END);
    }
}
