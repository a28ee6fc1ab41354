#include "codegen/nvrtc/unit.h"

#include "base/text.h"
#include "codegen/nvrtc/lexer.h"

#include <string.h>

/* NVRTC has no C library, and nearly every kernel wants these. */
static const char integer_types[] = "#pragma once\n"
                                    "typedef signed char int8_t;\n"
                                    "typedef short int16_t;\n"
                                    "typedef int int32_t;\n"
                                    "typedef long long int64_t, intptr_t;\n"
                                    "typedef unsigned char uint8_t;\n"
                                    "typedef unsigned short uint16_t;\n"
                                    "typedef unsigned uint32_t;\n"
                                    "typedef unsigned long long uint64_t, uintptr_t;\n"
                                    "namespace std {\n"
                                    "using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::intptr_t;\n"
                                    "using ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;\n"
                                    "using ::uintptr_t;\n"
                                    "}\n";

/* A header's name as the source spells it, with its quotes or brackets. */
struct mention {
    const char *start, *end;
};

enum {
    MOST_EXPANSIONS = 64
}; /* of one header's name */

/* One definition of a macro that could be part of a header's name, as in Thrust's
 * <SYSTEM_ROOT/detail/copy.h>. */
struct path_macro {
    const char *text;
    const struct path_macro *other;
};

struct gathering {
    struct arena *arena;
    struct cu_folders folders;
    struct cu_unit unit;
    struct map known; /* files by their real paths, and aliases by their spellings */
    struct map path_macros;
    VECTOR(const char *) unfound; /* names in angle brackets, in macros */
    struct hasher hasher;
};

static struct cu_file *add_file(struct gathering *g, const char *identity, struct cu_file file) {
    if (g->unit.files.count == CU_MAX_FILES)
        fail(KILN_ERROR_LIMIT, "%s is past the limit on included files (%d)",
             g->unit.files.items[0]->path, CU_MAX_FILES);
    /* No folder has this name, so nothing is ever found beside a file. */
    if (!file.name)
        file.name = arena_format(g->arena, "/dev/null/%d", g->unit.files.count);
    struct cu_file *kept = arena_copy(g->arena, &file, 1, sizeof file);
    PUSH(g->arena, g->unit.files, kept);
    map_put_string(g->arena, &g->known, identity, kept);
    return kept;
}

static struct cu_file *file_at(struct gathering *g, struct shelf *shelf, const char *path) {
    const struct shelf_item *item = shelf_find(shelf, path);
    if (!item || item->is_folder)
        return NULL;
    struct cu_file *file = map_get_string(&g->known, item->real);
    if (file)
        return file;
    item = shelf_read(shelf, path, CU_MAX_SOURCE_BYTES);
    return add_file(g, item->real, (struct cu_file){item->path, item->text, .shelf = shelf});
}

static struct cu_file *file_beside(struct gathering *g, const struct cu_file *from,
                                   const char *name) {
    const char *slash = strrchr(from->path, '/');
    int length = slash && name[0] != '/' ? (int)(slash + 1 - from->path) : 0;
    return file_at(g, from->shelf, arena_format(g->arena, "%.*s%s", length, from->path, name));
}

static struct cu_file *built_in_file(struct gathering *g, const char *name) {
    static const char path[] = "<stdint.h>";
    if (!has_word("stdint.h cstdint", name))
        return NULL;
    struct cu_file *file = map_get_string(&g->known, path);
    return file ? file : add_file(g, path, (struct cu_file){.path = path, .text = integer_types});
}

static const char *name_in(struct gathering *g, struct mention mention) {
    return arena_substring(g->arena, mention.start + 1, (size_t)(mention.end - mention.start) - 2);
}

static struct cu_file *resolve(struct gathering *g, const struct cu_file *from,
                               struct mention mention) {
    const char *name = name_in(g, mention);
    struct cu_file *file = NULL;
    if (*mention.start == '"' || name[0] == '/')
        file = file_beside(g, from, name);
    for (int i = 0; i < g->folders.list.count && !file; i++) {
        struct cu_folder folder = g->folders.list.items[i];
        file = file_at(g, folder.shelf, arena_format(g->arena, "%s/%s", folder.path, name));
    }
    return file ? file : built_in_file(g, name);
}

static bool read_mention(const struct cu_token *token, struct mention *mention) {
    char close = *token->start == '<' ? '>' : '"';
    if (*token->start != '<' && *token->start != '"')
        return false;
    size_t length = strcspn(token->start + 1, close == '>' ? ">\n" : "\"\n");
    *mention = (struct mention){token->start, token->start + length + 2};
    return length && token->start[1 + length] == close;
}

/* A name in a macro or a condition may reach #include or __has_include. It cannot be rewritten, as
 * it may be only a string; so NVRTC gets a file of that very name, which leads to the real one. */
static void add_alias(struct gathering *g, const struct cu_file *from, struct mention mention) {
    const char *name = name_in(g, mention);
    const struct cu_file *file = resolve(g, from, mention);
    if (!file && *mention.start == '<' && strchr(name, '/'))
        PUSH(g->arena, g->unfound, name);
    if (!file)
        return;
    const char *identity = arena_format(g->arena, "\"%s", name);
    const char *text = arena_format(g->arena, "#include \"%s\"\n", file->name);
    struct cu_file *alias = map_get_string(&g->known, identity);
    if (!alias)
        add_file(g, identity, (struct cu_file){name, text, NULL, name, NULL});
    else if (strcmp(alias->text, text) != 0)
        alias->text = "#error macros give this name to two different headers\n";
}

/* `rest` is what follows the macro's name in its #define. */
static void note_macro(struct gathering *g, const struct cu_token *name, const char *rest) {
    rest += strspn(rest, " \t");
    size_t length = strcspn(rest, " \t\r\n\"<(*\\");
    if (!length || *rest == '/')
        return;
    void **slot = map_slot(g->arena, &g->path_macros, name->start, name->length);
    struct path_macro macro = {arena_substring(g->arena, rest, length), *slot};
    *slot = arena_copy(g->arena, &macro, 1, sizeof macro);
}

/* Tries each definition of the first folder in the name that is a macro, and so on. */
static void alias_expansions(struct gathering *g, const char *name, int *budget) {
    const struct path_macro *macro = NULL;
    const char *start = name, *end;
    while ((end = strchr(start, '/')) &&
           !(macro = map_get(&g->path_macros, start, (size_t)(end - start))))
        start = end + 1;
    if (!macro) {
        const char *whole = arena_format(g->arena, "<%s>", name);
        add_alias(g, g->unit.files.items[0], (struct mention){whole, whole + strlen(whole)});
    }
    for (; macro && --*budget > 0; macro = macro->other)
        alias_expansions(
            g, arena_format(g->arena, "%.*s%s%s", (int)(start - name), name, macro->text, end),
            budget);
}

static void alias_unfound_names(struct gathering *g) {
    int count = g->unfound.count;
    for (int i = 0; i < count; i++)
        alias_expansions(g, g->unfound.items[i], &(int){MOST_EXPANSIONS});
    g->unfound.count = count;
}

/* With line information the path ends up in a string of PTX, which cannot hold a double quote. */
static void add_line_mark(struct text *out, const char *path) {
    text_add(out, "#line 1 \"");
    for (; *path; path++)
        text_format(out, *path == '\\' ? "\\%c" : "%c", strchr("\n\"", *path) ? '_' : *path);
    text_add(out, "\"\n");
}

/* Appends the file with its includes replaced, and adds the files that they name to the unit. */
static void link_includes(struct gathering *g, const struct cu_file *file, struct text *out) {
    struct cu_lexer lexer = cu_lexer_of(file->text);
    const char *copied = lexer.next;
    struct cu_token directive = {0};
    int place = 0;
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END;) {
        place = token.starts_line ? 0 : place + 1;
        if (place == 1)
            directive = token;
        if (token.in_directive && place == 2 && cu_is(&directive, "define"))
            note_macro(g, &token, lexer.next);
        struct mention mention;
        if (!token.in_directive || place < 2 || !read_mention(&token, &mention))
            continue;
        if (cu_is(&directive, "define") || cu_is(&directive, "if") || cu_is(&directive, "elif"))
            add_alias(g, file, mention);
        bool is_include = place == 2 && cu_is(&directive, "include");
        const struct cu_file *header = is_include ? resolve(g, file, mention) : NULL;
        if (header) {
            text_append(out, copied, (size_t)(mention.start - copied));
            text_format(out, "\"%s\"", header->name);
            lexer.next = copied = mention.end;
        }
    }
    text_add(out, copied);
}

static void link_file(struct gathering *g, struct cu_file *file) {
    struct text linked = {.arena = g->arena};
    add_line_mark(&linked, file->path);
    size_t mark = linked.length;
    link_includes(g, file, &linked);
    file->linked_text = linked.bytes;
    hasher_add_string(&g->hasher, linked.bytes + mark);
}

static void alias_hosts_names(struct gathering *g, const char *macros) {
    struct cu_lexer lexer = cu_lexer_of(macros);
    struct mention mention;
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END;)
        if (read_mention(&token, &mention))
            add_alias(g, g->unit.files.items[0], mention);
}

struct cu_unit cu_gather(struct arena *arena, struct cu_file source, struct cu_folders folders,
                         const char *macros) {
    struct gathering g = {.arena = arena, .folders = folders};
    hasher_start(&g.hasher);
    add_file(&g, "", source);
    alias_hosts_names(&g, macros);
    for (int i = 0; i < g.unit.files.count; i++) {
        if (g.unit.files.items[i]->shelf)
            link_file(&g, g.unit.files.items[i]);
        if (i == g.unit.files.count - 1)
            alias_unfound_names(&g);
    }

    /* An alias is not settled until every file has been read. */
    for (int i = 0; i < g.unit.files.count; i++) {
        struct cu_file *file = g.unit.files.items[i];
        hasher_add_string(&g.hasher, file->name);
        if (!file->shelf) {
            file->linked_text = file->text;
            hasher_add_string(&g.hasher, file->text);
        }
    }
    g.unit.digest = hasher_finish(&g.hasher);
    return g.unit;
}
