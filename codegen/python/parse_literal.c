/* Numbers, strings and f-strings. The lexer has checked their shape; here they get their values. */
#include "base/utf8.h"
#include "codegen/python/parser.h"

#include <string.h>

/* ---- Numbers ---- */

static char *plain_digits(struct arena *arena, const struct token *token) {
    char *digits = arena_alloc(arena, (size_t)token->length + 1, 1);
    char *out = digits;
    for (int i = 0; i < token->length; i++)
        if (token->start[i] != '_')
            *out++ = (char)(token->start[i] | ('a' - 'A')); /* digits and signs have this bit */
    return digits;
}

static void read_integer(struct parser *p, struct py_node *node, const char *digits, int base) {
    for (const char *at = base == 10 ? digits : digits + 2; *at && !node->is_big; at++)
        node->is_big = __builtin_mul_overflow(node->integer, base, &node->integer) ||
                       __builtin_add_overflow(node->integer, digit_value(*at), &node->integer);
    if (node->is_big) {
        node->integer = 0;
        node->text = arena_string(p->arena, digits);
        node->length = strlen(digits);
    }
}

struct py_node *parse_number(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_INT, p->token);
    const char *digits = plain_digits(&p->scratch, p->token++);
    int base = py_number_base(digits);
    if (base == 10 && strpbrk(digits, ".ej")) {
        node->kind = ends_with(digits, "j") ? NODE_IMAGINARY : NODE_FLOAT;
        node->real = parse_double(digits, NULL);
    } else {
        read_integer(p, node, digits, base);
    }
    return parser_finish(p, node);
}

/* ---- Escapes ---- */

struct decoder {
    struct parser *parser;
    const struct token *token;
    const char *at, *end;
    struct text *out;
};

static void add_code(struct decoder *decoder, uint32_t code) {
    if (decoder->token->is_bytes)
        text_append(decoder->out, &(unsigned char){(unsigned char)code}, 1);
    else
        utf8_append(decoder->out, code);
}

static void decode_numeric_escape(struct decoder *decoder, int base, int fewest, int most) {
    uint32_t code = 0;
    int count = 0;
    for (; count < most && decoder->at < decoder->end && digit_value(*decoder->at) < base; count++)
        code = code * (uint32_t)base + (uint32_t)digit_value(*decoder->at++);
    if (count < fewest)
        parser_fail(decoder->parser, decoder->token,
                    "an escape in this string needs %d hexadecimal digits", fewest);
    if (code > UNICODE_LAST)
        parser_fail(decoder->parser, decoder->token, "an escape in this string is past Unicode");
    add_code(decoder, code);
}

/* Starts after the backslash. What is no escape keeps its backslash, as in Python; so does \N{...},
 * as Kiln has no table of character names. */
static void decode_escape(struct decoder *decoder) {
    static const char letters[] = "\\'\"abfnrtv";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char c = *decoder->at++;
    const char *letter = strchr(letters, c);
    if (letter) {
        text_append(decoder->out, &meanings[letter - letters], 1);
    } else if (c == 'x') {
        decode_numeric_escape(decoder, 16, 2, 2);
    } else if ((c == 'u' || c == 'U') && !decoder->token->is_bytes) {
        int digits = c == 'u' ? 4 : 8;
        decode_numeric_escape(decoder, 16, digits, digits);
    } else if (c >= '0' && c <= '7') {
        decoder->at--;
        decode_numeric_escape(decoder, 8, 1, 3);
    } else if (c != '\n') {
        decoder->at--;
        text_add(decoder->out, "\\");
    }
}

static void trim_quotes(struct decoder *decoder) {
    const char *quote = strpbrk(decoder->at, "'\"");
    int count = decoder->end - quote >= 6 && quote[1] == *quote ? 3 : 1;
    decoder->at = quote + count;
    decoder->end -= count;
}

/* Appends the value of the next token, a STRING or an FSTRING_TEXT. */
static void decode_text(struct parser *p, struct text *out) {
    const struct token *token = p->token++;
    struct decoder decoder = {p, token, token->start, token->start + token->length, out};
    if (token->kind == TOKEN_STRING)
        trim_quotes(&decoder);
    for (const char *at = decoder.at; token->is_bytes && at < decoder.end; at++)
        if ((unsigned char)*at >= 0x80)
            parser_fail(p, token, "a bytes literal can only hold ASCII characters");
    while (!token->is_raw && decoder.at < decoder.end) {
        const char *backslash = memchr(decoder.at, '\\', (size_t)(decoder.end - decoder.at - 1));
        if (!backslash)
            break;
        text_append(out, decoder.at, (size_t)(backslash - decoder.at));
        decoder.at = backslash + 1;
        decode_escape(&decoder);
    }
    text_append(out, decoder.at, (size_t)(decoder.end - decoder.at));
}

/* ---- Strings ---- */

/* A string being joined: its items so far, and the text since the last field. */
struct joiner {
    struct py_node *node;
    const struct token *first;
    struct text text;
};

static struct joiner start_joiner(struct parser *p, enum py_node_kind kind) {
    return (struct joiner){parser_start(p, kind, p->token), p->token, {.arena = &p->scratch}};
}

static void take_text(struct parser *p, struct joiner *joiner, struct py_node *node) {
    node->text = arena_substring(p->arena, joiner->text.bytes, joiner->text.length);
    node->length = joiner->text.length;
    joiner->text.length = 0;
}

static void flush_text(struct parser *p, struct joiner *joiner) {
    if (!joiner->text.length)
        return;
    struct py_node *piece = parser_start(p, NODE_STRING, joiner->first);
    take_text(p, joiner, piece);
    parser_add(p, joiner->node, parser_finish(p, piece));
}

static struct py_node *finish_joiner(struct parser *p, struct joiner *joiner) {
    if (joiner->node->kind == NODE_FSTRING)
        flush_text(p, joiner);
    else
        take_text(p, joiner, joiner->node);
    return parser_finish(p, joiner->node);
}

static char parse_conversion(struct parser *p) {
    if (!parser_sees_word(p, "r") && !parser_sees_word(p, "s") && !parser_sees_word(p, "a"))
        parser_fail_expected(p, "'r', 's' or 'a'");
    return *p->token++->start;
}

static void parse_fstring_parts(struct parser *p, struct joiner *joiner);

static void parse_field(struct parser *p, struct joiner *joiner) {
    const struct token *brace = p->token++;
    struct py_node *field = parser_start(p, NODE_FORMAT, brace);
    field->value = parse_yield_or_list(p);
    bool shows_source = parser_accept(p, TOKEN_ASSIGN);
    if (shows_source)
        text_append(&joiner->text, brace->start + 1, (size_t)(p->token->start - brace->start - 1));
    flush_text(p, joiner);
    if (parser_accept(p, TOKEN_BANG))
        field->integer = (uint64_t)parse_conversion(p);
    if (parser_accept(p, TOKEN_COLON)) {
        struct joiner spec = start_joiner(p, NODE_FSTRING);
        parse_fstring_parts(p, &spec);
        field->spec = finish_joiner(p, &spec);
    }
    if (shows_source && !field->integer && !field->spec)
        field->integer = 'r';
    parser_expect(p, TOKEN_RIGHT_BRACE);
    parser_add(p, joiner->node, parser_finish(p, field));
}

static void parse_fstring_parts(struct parser *p, struct joiner *joiner) {
    for (;;) {
        if (parser_sees(p, TOKEN_FSTRING_TEXT))
            decode_text(p, &joiner->text);
        else if (parser_sees(p, TOKEN_LEFT_BRACE))
            parse_field(p, joiner);
        else
            return;
    }
}

struct py_node *parse_strings(struct parser *p) {
    bool is_bytes = p->token->is_bytes;
    struct joiner joiner = start_joiner(p, is_bytes ? NODE_BYTES : NODE_STRING);
    while (parser_sees(p, TOKEN_STRING) || parser_sees(p, TOKEN_FSTRING_START)) {
        if (p->token->is_bytes != is_bytes)
            parser_fail(p, p->token, "bytes and text cannot be joined");
        if (parser_accept(p, TOKEN_FSTRING_START)) {
            joiner.node->kind = NODE_FSTRING;
            parse_fstring_parts(p, &joiner);
            parser_expect(p, TOKEN_FSTRING_END);
        } else {
            decode_text(p, &joiner.text);
        }
    }
    return finish_joiner(p, &joiner);
}
