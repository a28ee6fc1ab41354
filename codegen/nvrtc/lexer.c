#include "codegen/nvrtc/lexer.h"

#include "base/utf8.h"

#include <string.h>

enum {
    LONGEST_RAW_DELIMITER = 16
};

struct cu_lexer cu_lexer_of(const char *text) {
    text += utf8_mark_length(text, strlen(text));
    return (struct cu_lexer){.next = text, .line = 1, .at_line_start = true};
}

static bool is_in_name(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
           c == '$' || (unsigned char)c >= 0x80;
}

/* The length of a backslash and the line's end after it, or 0. */
static size_t splice_at(const char *at) {
    if (at[0] != '\\')
        return 0;
    size_t newline = at[1] == '\r' ? 2 : 1;
    return at[newline] == '\n' ? newline + 1 : 0;
}

static void advance_to(struct cu_lexer *lexer, const char *end) {
    for (; lexer->next < end; lexer->next++)
        lexer->line += *lexer->next == '\n';
}

static const char *end_of_line(const char *at) {
    while (*at && *at != '\n')
        at += splice_at(at) ? splice_at(at) : 1;
    return at;
}

static const char *end_of_comment(const char *at) {
    const char *close = strstr(at + 2, "*/");
    return close ? close + 2 : at + strlen(at);
}

static void skip_space(struct cu_lexer *lexer) {
    for (;;) {
        const char *at = lexer->next;
        if (*at == '\n')
            lexer->at_line_start = true;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            advance_to(lexer, at + 1);
        else if (splice_at(at))
            advance_to(lexer, at + splice_at(at));
        else if (at[0] == '/' && at[1] == '/')
            advance_to(lexer, end_of_line(at));
        else if (at[0] == '/' && at[1] == '*')
            advance_to(lexer, end_of_comment(at));
        else
            return;
    }
}

/* One that is never closed ends with its line, as in the text of an #error. */
static const char *end_of_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != '\n' && *at != quote) {
        if (splice_at(at))
            at += splice_at(at);
        else
            at += at[0] == '\\' && at[1] ? 2 : 1;
    }
    return at + (*at == quote);
}

static const char *end_of_raw_string(const char *quote) {
    size_t length = strcspn(quote + 1, "(\n");
    if (length > LONGEST_RAW_DELIMITER || quote[1 + length] != '(')
        return end_of_quoted(quote);
    for (const char *at = quote + length; (at = strchr(at + 1, ')'));)
        if (strncmp(at + 1, quote + 1, length) == 0 && at[1 + length] == '"')
            return at + length + 2;
    return quote + strlen(quote);
}

static const char *end_of_number(const char *at) {
    while (is_in_name(*at) || *at == '.' || (*at == '\'' && is_in_name(at[1])))
        at++;
    return at;
}

static enum cu_token_kind measure(const char *start, const char **end) {
    *end = start;
    if (!*start)
        return CU_END;
    if (is_digit(*start)) {
        *end = end_of_number(start);
        return CU_NUMBER;
    }
    if (*start == '"' || *start == '\'') {
        *end = end_of_quoted(start);
        return CU_QUOTED;
    }
    if (!is_in_name(*start)) {
        *end = start + 1;
        return CU_MARK;
    }
    while (is_in_name(**end))
        ++*end;
    if (**end != '"' || (*end)[-1] != 'R' || *end - start > 3)
        return CU_NAME;
    *end = end_of_raw_string(*end);
    return CU_QUOTED;
}

struct cu_token cu_next(struct cu_lexer *lexer) {
    skip_space(lexer);
    if (lexer->at_line_start)
        lexer->in_directive = *lexer->next == '#';
    const char *end;
    struct cu_token token = {
        .kind = measure(lexer->next, &end),
        .starts_line = lexer->at_line_start,
        .in_directive = lexer->in_directive,
        .line = lexer->line,
        .start = lexer->next,
    };
    token.length = (size_t)(end - token.start);
    lexer->at_line_start = false;
    advance_to(lexer, end);
    return token;
}

bool cu_is(const struct cu_token *token, const char *spelling) {
    return strlen(spelling) == token->length && memcmp(token->start, spelling, token->length) == 0;
}

char *cu_spelling(struct arena *arena, const struct cu_token *token) {
    return arena_substring(arena, token->start, token->length);
}

bool cu_mentions(const char *text, const char *name) {
    if (!text || !strstr(text, name))
        return false;
    struct cu_lexer lexer = cu_lexer_of(text);
    for (struct cu_token token; (token = cu_next(&lexer)).kind != CU_END;)
        if (cu_is(&token, name))
            return true;
    return false;
}
