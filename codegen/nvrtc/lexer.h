/* Just enough of C++'s lexical rules to find declarations and includes. PTX shares them. Nothing is
 * an error here: the real compiler judges the text later. */
#ifndef CODEGEN_NVRTC_LEXER_H
#define CODEGEN_NVRTC_LEXER_H

#include "base/arena.h"

#include <stdbool.h>

struct cu_token {
    enum cu_token_kind {
        CU_END,
        CU_NAME,
        CU_NUMBER,
        CU_QUOTED, /* a string or a character, with its quotes */
        CU_MARK    /* any other single character */
    } kind;
    bool starts_line;
    bool in_directive; /* on a line that starts with # */
    int line;
    const char *start;
    size_t length;
};

struct cu_lexer {
    const char *next; /* the text ends with a NUL */
    int line;
    bool at_line_start, in_directive;
};

struct cu_lexer cu_lexer_of(const char *text);
struct cu_token cu_next(struct cu_lexer *lexer);

bool cu_is(const struct cu_token *token, const char *spelling);
char *cu_spelling(struct arena *arena, const struct cu_token *token);

/* Whether a token of the text, which may be NULL, is this name. */
bool cu_mentions(const char *text, const char *name);

#endif
