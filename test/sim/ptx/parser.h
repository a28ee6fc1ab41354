/* What the files of the PTX parser share. An error unwinds to program_parse. */
#ifndef SIM_PTX_PARSER_H
#define SIM_PTX_PARSER_H

#include "test/sim/ptx/program.h"

#include <setjmp.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* a name, a directive or a dotted mnemonic */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_MARK,
};

struct token {
    enum token_kind kind;
    const char *text;
    int length;
    uint32_t line;
};

/* A literal's bits, and its type: f32, f64, or s64 for every integer. */
struct literal {
    uint64_t bits;
    enum type type;
};

/* A name in scope. "%r<8>" is one name for eight registers. */
struct name {
    struct token token;
    uint32_t first_register, range;
};

/* A label, or a branch that waits for one. */
struct label {
    struct token token;
    uint32_t pc;
};

enum {
    LITERAL_CACHE_BITS = 10
};

struct parser {
    struct program *program;
    int device;
    struct token token; /* the next one */
    uint32_t function;  /* the one being defined */
    uint32_t constant_bytes;
    unsigned depth;
    ARRAY(struct name) names;
    ARRAY(struct label) labels, branches;
    ARRAY(uint32_t) registers; /* of the instruction being read */
    ARRAY(uint8_t) initializer;
    uint32_t literal_cache[1 << LITERAL_CACHE_BITS];
    struct message *error;
    CUresult status;
    jmp_buf escape;
};

/* lexer.c */
_Noreturn void reject(struct parser *p, const char *format, ...) PRINTF(2, 3);
struct token advance(struct parser *p);
bool token_is(struct token token, const char *text);
bool same_token(struct token a, struct token b);
bool take(struct parser *p, const char *text);
void expect(struct parser *p, const char *text);
struct token expect_word(struct parser *p);
void skip_line(struct parser *p);
void skip_past(struct parser *p, const char *text);
bool at_literal(const struct parser *p);
struct literal parse_literal(struct parser *p);
uint32_t parse_count(struct parser *p);
uint64_t literal_as(struct literal literal, enum type type);

/* parser.c */
uint32_t add_register(struct parser *p, struct register_info info);
bool find_register(const struct parser *p, struct token name, uint32_t *number);
struct function *find_function(const struct parser *p, struct token name);
bool parse_declaration(struct parser *p);

/* body.c */
void parse_body(struct parser *p);

/* layout.c */
void lay_out_kernels(struct parser *p);

#endif
