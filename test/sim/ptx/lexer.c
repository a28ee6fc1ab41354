/* PTX's tokens and literals. */
#include "test/sim/ptx/parser.h"

#include <ctype.h>

void reject(struct parser *p, const char *format, ...) {
    const char *start = p->token.text;
    while (start > p->program->source && start[-1] != '\n')
        start--;
    start += strspn(start, " \t");

    va_list arguments;
    va_start(arguments, format);
    message_add(p->error, "PTX line %u: ", p->token.line);
    message_vadd(p->error, format, arguments);
    va_end(arguments);
    message_add(p->error, "\n    %.*s", (int)MIN(strcspn(start, "\n"), 200), start);
    longjmp(p->escape, 1);
}

static const char *skip_blanks(const char *at, uint32_t *line) {
    for (;;) {
        if (isspace((unsigned char)*at)) {
            *line += *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && !(at[0] == '*' && at[1] == '/'); at++)
                *line += *at == '\n';
            at += *at ? 2 : 0;
        } else {
            return at;
        }
    }
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '.';
}

/* A directive stops at the next dot, since ".reg.b32" is two. */
static const char *end_of_word(const char *start) {
    const char *at = start + 1;
    for (;;) {
        if (at[0] == ':' && at[1] == ':')
            at += 2;
        else if (is_word_character(*at) && !(*at == '.' && *start == '.'))
            at++;
        else
            return at;
    }
}

struct token advance(struct parser *p) {
    struct token taken = p->token, *next = &p->token;
    const char *start = skip_blanks(taken.text + taken.length, &next->line), *end = start + 1;
    if (!*start) {
        next->kind = TOKEN_END;
        end = start;
    } else if (is_word_character(*start) || *start == '%') {
        next->kind = isdigit((unsigned char)*start) ? TOKEN_NUMBER : TOKEN_WORD;
        end = end_of_word(start);
    } else if (*start == '"') {
        next->kind = TOKEN_STRING;
        end += strcspn(end, "\"\n");
        end += *end == '"';
    } else {
        next->kind = TOKEN_MARK;
    }
    next->text = start;
    next->length = (int)(end - start);
    return taken;
}

bool token_is(struct token token, const char *text) {
    return *token.text == *text && strncmp(token.text, text, token.length) == 0 &&
           text[token.length] == '\0';
}

bool same_token(struct token a, struct token b) {
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

bool take(struct parser *p, const char *text) {
    if (!token_is(p->token, text))
        return false;
    advance(p);
    return true;
}

void expect(struct parser *p, const char *text) {
    if (!take(p, text))
        reject(p, "expected '%s' before '%.*s'", text, p->token.length, p->token.text);
}

struct token expect_word(struct parser *p) {
    if (p->token.kind != TOKEN_WORD)
        reject(p, "expected a name before '%.*s'", p->token.length, p->token.text);
    return advance(p);
}

void skip_line(struct parser *p) {
    p->token.length = (int)strcspn(p->token.text, "\n");
    advance(p);
}

void skip_past(struct parser *p, const char *text) {
    while (p->token.kind != TOKEN_END && !token_is(p->token, text))
        advance(p);
    expect(p, text);
}

bool at_literal(const struct parser *p) {
    return p->token.kind == TOKEN_NUMBER || token_is(p->token, "-");
}

/* Not strtod, which follows the host's locale. */
static double read_decimal(const char *text, char **end) {
    double digits = (double)strtoull(text, end, 10), scale = 1;
    for (++*end; isdigit((unsigned char)**end); ++*end) {
        digits = 10 * digits + (**end - '0');
        scale *= 10;
    }
    return digits / scale;
}

static struct literal read_number(struct token token, char **end) {
    const char *text = token.text;
    int prefix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    if (prefix == 'f' || prefix == 'd')
        return (struct literal){strtoull(text + 2, end, 16), prefix == 'f' ? TYPE_F32 : TYPE_F64};
    if (memchr(text, '.', token.length))
        return (struct literal){bits_from_double(read_decimal(text, end)), TYPE_F64};
    uint64_t value = prefix == 'b' ? strtoull(text + 2, end, 2) : strtoull(text, end, 0);
    *end += **end == 'U';
    return (struct literal){value, TYPE_S64};
}

struct literal parse_literal(struct parser *p) {
    bool negative = take(p, "-");
    char *end;
    struct literal literal = read_number(p->token, &end);
    if (p->token.kind != TOKEN_NUMBER || end != p->token.text + p->token.length)
        reject(p, "expected a number, not '%.*s'", p->token.length, p->token.text);
    advance(p);
    if (negative && is_float(literal.type))
        literal.bits ^= UINT64_C(1) << (bits_of(literal.type) - 1);
    else if (negative)
        literal.bits = -literal.bits;
    return literal;
}

uint32_t parse_count(struct parser *p) {
    struct literal literal = parse_literal(p);
    if (is_float(literal.type) || literal.bits > INT32_MAX)
        reject(p, "expected a count");
    return (uint32_t)literal.bits;
}

uint64_t literal_as(struct literal literal, enum type type) {
    if (!is_float(literal.type) || literal.type == type || (type != TYPE_F32 && type != TYPE_F64))
        return literal.bits;
    return float_encode(float_decode(literal.bits, literal.type), type, ROUND_EVEN);
}
