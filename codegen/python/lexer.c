/* The lexer. It leans on the source ending in a newline and a NUL, so it checks no bounds.
 *
 * A field of an f-string holds ordinary tokens, which may be f-strings again, with the same quotes.
 * The lexer recurses for them; a field counts as a bracket, which bounds the depth. */
#include "codegen/python/lexer.h"

#include "base/bits.h"
#include "codegen/python/ast.h"
#include "codegen/python/unicode.h"

#include <string.h>

enum {
    TAB_STOP = 8,
    BYTES_PER_TOKEN = 4 /* a low guess, so that the array seldom moves */
};

struct position {
    const char *at;
    int line, column;
};

/* Measured twice: if the two disagree about an order, the meaning depends on the width of a tab. */
struct indent {
    int columns, characters;
};

struct lexer {
    struct arena *arena;
    const struct py_source *source;
    const char *at, *line_start;
    int line;
    VECTOR(struct token) tokens;
    struct position brackets[PY_MAX_BRACKET_DEPTH];
    int bracket_count;
    struct indent indents[PY_MAX_INDENT_DEPTH + 1];
    int indent_depth;
};

struct spelling {
    const char *text;
    size_t length;
    enum token_kind kind;
};

#define AS_SPELLING(id, text) {text, sizeof(text) - 1, TOKEN_##id},
static const struct spelling keywords[] = {PY_KEYWORDS(AS_SPELLING)};
static const struct spelling punctuation[] = {PY_PUNCTUATION(AS_SPELLING)};
#undef AS_SPELLING

const char *py_token_spelling(enum token_kind kind) {
#define AS_TEXT(id, text) [TOKEN_##id] = (text),
    static const char *const texts[] = {PY_KEYWORDS(AS_TEXT) PY_PUNCTUATION(AS_TEXT)};
#undef AS_TEXT
    return texts[kind];
}

static struct position here(const struct lexer *lexer) {
    return (struct position){lexer->at, lexer->line, (int)(lexer->at - lexer->line_start) + 1};
}

#define FAIL_AT(lexer, position, ...)                                                      \
    py_source_fail(KILN_ERROR_SYNTAX, (lexer)->source, (position).line, (position).column, \
                   __VA_ARGS__)

static struct token *add_token(struct lexer *lexer, enum token_kind kind, struct position start) {
    struct position end = here(lexer);
    if (lexer->tokens.count == PY_MAX_TOKENS)
        py_source_fail(KILN_ERROR_LIMIT, lexer->source, start.line, start.column,
                       "past the limit on tokens in one source (%d)", PY_MAX_TOKENS);
    PUSH(lexer->arena, lexer->tokens,
         (struct token){.start = start.at,
                        .length = (int)(end.at - start.at),
                        .line = start.line,
                        .column = start.column,
                        .end_line = end.line,
                        .end_column = end.column,
                        .kind = (unsigned char)kind});
    return &lexer->tokens.items[lexer->tokens.count - 1];
}

static struct token *take_token(struct lexer *lexer, enum token_kind kind, size_t length) {
    struct position start = here(lexer);
    lexer->at += length;
    return add_token(lexer, kind, start);
}

/* Steps over a character that may be a newline. */
static void step(struct lexer *lexer) {
    if (*lexer->at++ == '\n') {
        lexer->line++;
        lexer->line_start = lexer->at;
    }
}

static char lower_case(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_name_start(char c) {
    return (lower_case(c) >= 'a' && lower_case(c) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

/* ---- Space and indentation ---- */

static void join_lines(struct lexer *lexer) {
    if (lexer->at[1] != '\n')
        FAIL_AT(lexer, here(lexer), "a backslash outside a string must end its line");
    if (!lexer->at[2])
        FAIL_AT(lexer, here(lexer), "the file ends after a backslash");
    lexer->at++;
    step(lexer);
}

/* Inside brackets, a newline is space too. */
static void skip_space(struct lexer *lexer) {
    for (;;) {
        char c = *lexer->at;
        if (c == ' ' || c == '\t' || c == '\f' || (c == '\n' && lexer->bracket_count))
            step(lexer);
        else if (c == '#')
            lexer->at = strchr(lexer->at, '\n');
        else if (c == '\\')
            join_lines(lexer);
        else
            return;
    }
}

static struct indent measure_indent(struct lexer *lexer) {
    struct indent indent = {0};
    for (;;) {
        char c = *lexer->at;
        if (c == '\\' && indent.columns == 0) {
            join_lines(lexer);
            continue;
        }
        if (c == ' ')
            indent = (struct indent){indent.columns + 1, indent.characters + 1};
        else if (c == '\t')
            indent =
                (struct indent){(indent.columns / TAB_STOP + 1) * TAB_STOP, indent.characters + 1};
        else if (c == '\f')
            indent = (struct indent){0};
        else
            return indent;
        lexer->at++;
    }
}

static void change_indent(struct lexer *lexer, struct indent indent) {
    struct position start = here(lexer);
    struct indent *open = &lexer->indents[lexer->indent_depth];
    bool is_consistent = indent.characters > open->characters;
    if (indent.columns > open->columns) {
        if (lexer->indent_depth == PY_MAX_INDENT_DEPTH)
            py_source_fail(KILN_ERROR_LIMIT, lexer->source, start.line, start.column,
                           "past the limit on levels of indentation (%d)", PY_MAX_INDENT_DEPTH);
        lexer->indents[++lexer->indent_depth] = indent;
        add_token(lexer, TOKEN_INDENT, start);
    } else {
        for (; indent.columns < open->columns; open--, lexer->indent_depth--)
            add_token(lexer, TOKEN_DEDENT, start);
        if (indent.columns != open->columns)
            FAIL_AT(lexer, start, "this indentation matches no enclosing block");
        is_consistent = indent.characters == open->characters;
    }
    if (!is_consistent)
        FAIL_AT(lexer, start, "inconsistent use of tabs and spaces in indentation");
}

/* ---- Numbers ---- */

int py_number_base(const char *number) {
    if (number[0] != '0')
        return 10;
    switch (lower_case(number[1])) {
    case 'x':
        return 16;
    case 'o':
        return 8;
    case 'b':
        return 2;
    default:
        return 10;
    }
}

/* An underscore may come before any digit. Returns whether there was a digit. */
static bool skip_digits(struct lexer *lexer, int base) {
    const char *start = lexer->at;
    while (digit_value(lexer->at[*lexer->at == '_']) < base)
        lexer->at++;
    return lexer->at > start;
}

static void skip_decimal(struct lexer *lexer, struct position start) {
    skip_digits(lexer, 10);
    const char *integer_end = lexer->at;
    if (*lexer->at == '.' && is_digit(*++lexer->at))
        skip_digits(lexer, 10);
    if (lower_case(*lexer->at) == 'e') {
        const char *digits = lexer->at + 1 + (lexer->at[1] == '+' || lexer->at[1] == '-');
        if (is_digit(*digits)) {
            lexer->at = digits;
            skip_digits(lexer, 10);
        }
    }
    if (lower_case(*lexer->at) == 'j')
        lexer->at++;
    if (lexer->at == integer_end && *start.at == '0' &&
        start.at + strspn(start.at, "0_") < integer_end)
        FAIL_AT(lexer, start, "an integer cannot start with 0; write 0o for octal");
}

/* Python still accepts `1if x else 2`. */
static bool may_follow_number(const char *text) {
    static const char *const words[] = {"and", "else", "for", "if", "in", "is", "not", "or"};
    if (!is_name_start(*text) && !is_digit(*text))
        return true;
    for (int i = 0; i < COUNT_OF(words); i++)
        if (starts_with(text, words[i]))
            return true;
    return false;
}

static void lex_number(struct lexer *lexer) {
    struct position start = here(lexer);
    int base = py_number_base(lexer->at);
    bool has_digits = true;
    if (base == 10) {
        skip_decimal(lexer, start);
    } else {
        lexer->at += 2;
        has_digits = skip_digits(lexer, base);
    }
    if (!has_digits || !may_follow_number(lexer->at))
        FAIL_AT(lexer, start, "invalid number");
    add_token(lexer, TOKEN_NUMBER, start);
}

/* ---- Brackets and punctuation ---- */

static void open_bracket(struct lexer *lexer) {
    struct position start = here(lexer);
    if (lexer->bracket_count == PY_MAX_BRACKET_DEPTH)
        py_source_fail(KILN_ERROR_LIMIT, lexer->source, start.line, start.column,
                       "past the limit on nested brackets (%d)", PY_MAX_BRACKET_DEPTH);
    lexer->brackets[lexer->bracket_count++] = start;
}

static void close_bracket(struct lexer *lexer, char opener) {
    if (!lexer->bracket_count)
        FAIL_AT(lexer, here(lexer), "unmatched '%c'", *lexer->at);
    struct position open = lexer->brackets[--lexer->bracket_count];
    if (*open.at != opener)
        FAIL_AT(lexer, here(lexer), "'%c' does not close the '%c' on line %d", *lexer->at, *open.at,
                open.line);
}

static void track_brackets(struct lexer *lexer) {
    char c = *lexer->at;
    if (c == '(' || c == '[' || c == '{')
        open_bracket(lexer);
    else if (c == ')')
        close_bracket(lexer, '(');
    else if (c == ']')
        close_bracket(lexer, '[');
    else if (c == '}')
        close_bracket(lexer, '{');
}

static _Noreturn void fail_character(const struct lexer *lexer) {
    uint32_t character = 0;
    utf8_decode(lexer->at, &character);
    FAIL_AT(lexer, here(lexer), "invalid character U+%04X", character);
}

static void lex_punctuation(struct lexer *lexer) {
    _Static_assert(TOKEN_RSHIFT - TOKEN_STAR_STAR == 12, "the arithmetic operators lie together");
    for (int i = 0; i < COUNT_OF(punctuation); i++) {
        const struct spelling *mark = &punctuation[i];
        if (*lexer->at != mark->text[0] || strncmp(lexer->at, mark->text, mark->length) != 0)
            continue;
        track_brackets(lexer);
        bool is_arithmetic = mark->kind >= TOKEN_STAR_STAR && mark->kind <= TOKEN_RSHIFT;
        if (is_arithmetic && lexer->at[mark->length] == '=')
            take_token(lexer, TOKEN_UPDATE, mark->length + 1)->operator_kind = mark->kind;
        else
            take_token(lexer, mark->kind, mark->length);
        return;
    }
    fail_character(lexer);
}

/* ---- Strings ---- */

struct quoting {
    struct position start;
    const char *quotes;
    size_t quote_count;
    bool is_raw, is_bytes, is_formatted;
};

static void lex_token(struct lexer *lexer);
static void lex_fstring_parts(struct lexer *lexer, const struct quoting *quoting, bool in_spec);

static bool at_closing_quotes(const struct lexer *lexer, const struct quoting *quoting) {
    return *lexer->at == *quoting->quotes &&
           strncmp(lexer->at, quoting->quotes, quoting->quote_count) == 0;
}

/* Steps over one character of a string, or an escape. */
static void step_in_string(struct lexer *lexer, const struct quoting *quoting) {
    const char *at = lexer->at;
    if (!*at || (*at == '\n' && quoting->quote_count == 1))
        FAIL_AT(lexer, quoting->start, "this string is never closed");
    if (*at == '\\' && at[1] != '{' && at[1] != '}')
        lexer->at++;
    step(lexer);
}

static void lex_fstring_field(struct lexer *lexer, const struct quoting *quoting) {
    lex_punctuation(lexer);
    int depth = lexer->bracket_count;
    skip_space(lexer);
    while (lexer->bracket_count > depth || (*lexer->at != '}' && *lexer->at != ':')) {
        lex_token(lexer);
        skip_space(lexer);
    }
    if (*lexer->at == ':') {
        take_token(lexer, TOKEN_COLON, 1);
        lex_fstring_parts(lexer, quoting, true);
        if (*lexer->at != '}')
            FAIL_AT(lexer, here(lexer), "expected '}' in this f-string");
    }
    lex_punctuation(lexer);
}

static void skip_fstring_text(struct lexer *lexer, const struct quoting *quoting) {
    while (*lexer->at != '{' && *lexer->at != '}' && !at_closing_quotes(lexer, quoting)) {
        if (*lexer->at == '\\' && !quoting->is_raw && starts_with(lexer->at, "\\N{")) {
            lexer->at += strcspn(lexer->at, "}\n'\"");
            lexer->at += *lexer->at == '}';
        } else {
            step_in_string(lexer, quoting);
        }
    }
}

/* Stops at the closing quotes or, in a format specification, at the field's closing brace. */
static void lex_fstring_parts(struct lexer *lexer, const struct quoting *quoting, bool in_spec) {
    for (;;) {
        struct position start = here(lexer);
        skip_fstring_text(lexer, quoting);
        char c = *lexer->at;
        bool is_doubled = !in_spec && !is_quote(c) && lexer->at[1] == c;
        lexer->at += is_doubled;
        if (lexer->at > start.at)
            add_token(lexer, TOKEN_FSTRING_TEXT, start)->is_raw = quoting->is_raw;
        if (is_doubled)
            lexer->at++;
        else if (c == '{')
            lex_fstring_field(lexer, quoting);
        else if (c == '}' && !in_spec)
            FAIL_AT(lexer, here(lexer), "a single '}' is not allowed in an f-string");
        else
            return;
    }
}

static void lex_string(struct lexer *lexer, struct quoting quoting) {
    quoting.quotes = lexer->at;
    quoting.quote_count = lexer->at[1] == *lexer->at && lexer->at[2] == *lexer->at ? 3 : 1;
    lexer->at += quoting.quote_count;
    if (quoting.is_formatted) {
        add_token(lexer, TOKEN_FSTRING_START, quoting.start);
        lex_fstring_parts(lexer, &quoting, false);
        take_token(lexer, TOKEN_FSTRING_END, quoting.quote_count);
        return;
    }
    while (!at_closing_quotes(lexer, &quoting))
        step_in_string(lexer, &quoting);
    lexer->at += quoting.quote_count;
    struct token *token = add_token(lexer, TOKEN_STRING, quoting.start);
    token->is_raw = quoting.is_raw;
    token->is_bytes = quoting.is_bytes;
}

/* Whether the name just read is a string's prefix; if so, notes what it says. */
static bool read_prefix(const struct lexer *lexer, struct quoting *quoting) {
    const char *start = quoting->start.at;
    for (const char *at = start; at < lexer->at; at++) {
        quoting->is_raw |= lower_case(*at) == 'r';
        quoting->is_bytes |= lower_case(*at) == 'b';
        quoting->is_formatted |= lower_case(*at) == 'f';
    }
    int meanings = quoting->is_raw + (quoting->is_bytes || quoting->is_formatted);
    return lexer->at - start == (lower_case(*start) == 'u' && !meanings ? 1 : meanings);
}

/* ---- Names and lines ---- */

static void skip_name(struct lexer *lexer) {
    const char *start = lexer->at;
    while (is_name_start(*lexer->at) || is_digit(*lexer->at)) {
        uint32_t character = (unsigned char)*lexer->at;
        int size = character < 0x80 ? 1 : utf8_decode(lexer->at, &character);
        if (size != 1 && !(lexer->at == start ? unicode_starts_name(character)
                                              : unicode_continues_name(character)))
            fail_character(lexer);
        lexer->at += size;
    }
}

static enum token_kind word_kind(const char *word, size_t length) {
    for (int i = 0; i < COUNT_OF(keywords); i++)
        if (keywords[i].length == length && keywords[i].text[0] == word[0] &&
            memcmp(keywords[i].text, word, length) == 0)
            return keywords[i].kind;
    return TOKEN_NAME;
}

static void lex_word(struct lexer *lexer) {
    struct position start = here(lexer);
    skip_name(lexer);
    struct quoting quoting = {.start = start};
    if (is_quote(*lexer->at) && read_prefix(lexer, &quoting))
        lex_string(lexer, quoting);
    else
        add_token(lexer, word_kind(start.at, (size_t)(lexer->at - start.at)), start);
}

static void lex_token(struct lexer *lexer) {
    char c = *lexer->at;
    if (is_name_start(c)) {
        lex_word(lexer);
    } else if (is_digit(c) || (c == '.' && is_digit(lexer->at[1]))) {
        lex_number(lexer);
    } else if (is_quote(c)) {
        lex_string(lexer, (struct quoting){.start = here(lexer)});
    } else if (c) {
        lex_punctuation(lexer);
    } else {
        INVARIANT(lexer->bracket_count > 0);
        struct position open = lexer->brackets[lexer->bracket_count - 1];
        FAIL_AT(lexer, open, "this '%c' is never closed", *open.at);
    }
}

static void lex_line(struct lexer *lexer) {
    struct indent indent = measure_indent(lexer);
    skip_space(lexer);
    if (*lexer->at != '\n') {
        change_indent(lexer, indent);
        while (*lexer->at != '\n') {
            lex_token(lexer);
            skip_space(lexer);
        }
        add_token(lexer, TOKEN_NEWLINE, here(lexer));
    }
    step(lexer);
}

const struct token *py_tokenize(struct arena *arena, const struct py_source *source) {
    struct lexer lexer = {.arena = arena,
                          .source = source,
                          .at = source->text,
                          .line_start = source->text,
                          .line = 1};
    lexer.tokens.capacity = MIN((int)(source->length / BYTES_PER_TOKEN) + 1, PY_MAX_TOKENS);
    lexer.tokens.items = NEW_ARRAY(arena, struct token, lexer.tokens.capacity);
    while (*lexer.at)
        lex_line(&lexer);
    change_indent(&lexer, (struct indent){0});
    add_token(&lexer, TOKEN_END, here(&lexer));
    return lexer.tokens.items;
}
