/* Tokens. The whole source is cut up before parsing begins, so the parser can look as far ahead as
 * Python's soft keywords require and never has to back up. */
#ifndef CODEGEN_PYTHON_LEXER_H
#define CODEGEN_PYTHON_LEXER_H

#include "codegen/python/source.h"

/* clang-format off */
#define PY_KEYWORDS(X)                                                                             \
    X(FALSE, "False") X(NONE, "None") X(TRUE, "True") X(AND, "and") X(AS, "as")                    \
    X(ASSERT, "assert") X(ASYNC, "async") X(AWAIT, "await") X(BREAK, "break") X(CLASS, "class")    \
    X(CONTINUE, "continue") X(DEF, "def") X(DEL, "del") X(ELIF, "elif") X(ELSE, "else")            \
    X(EXCEPT, "except") X(FINALLY, "finally") X(FOR, "for") X(FROM, "from") X(GLOBAL, "global")    \
    X(IF, "if") X(IMPORT, "import") X(IN, "in") X(IS, "is") X(LAMBDA, "lambda")                    \
    X(NONLOCAL, "nonlocal") X(NOT, "not") X(OR, "or") X(PASS, "pass") X(RAISE, "raise")            \
    X(RETURN, "return") X(TRY, "try") X(WHILE, "while") X(WITH, "with") X(YIELD, "yield")

/* The first match wins: each comes before its own prefixes, and the commonest come first. */
#define PY_PUNCTUATION(X)                                                                          \
    X(COMMA, ",") X(LEFT_PAREN, "(") X(RIGHT_PAREN, ")") X(ELLIPSIS, "...") X(DOT, ".")            \
    X(EQ, "==") X(ASSIGN, "=") X(WALRUS, ":=") X(COLON, ":") X(LEFT_BRACKET, "[")                  \
    X(RIGHT_BRACKET, "]") X(LEFT_BRACE, "{") X(RIGHT_BRACE, "}") X(ARROW, "->") X(NE, "!=")        \
    X(BANG, "!") X(SEMICOLON, ";") X(STAR_STAR, "**") X(STAR, "*") X(PLUS, "+") X(MINUS, "-")      \
    X(SLASH_SLASH, "//") X(SLASH, "/") X(PERCENT, "%") X(AT, "@") X(AMPERSAND, "&") X(BAR, "|")    \
    X(CARET, "^") X(LSHIFT, "<<") X(RSHIFT, ">>") X(LE, "<=") X(GE, ">=") X(LT, "<") X(GT, ">")    \
    X(TILDE, "~")

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,        /* with its prefix and quotes */
    TOKEN_FSTRING_START, /* the prefix and opening quotes; then texts, and fields as tokens */
    TOKEN_FSTRING_TEXT,  /* holds one brace of a doubled pair */
    TOKEN_FSTRING_END,
    TOKEN_UPDATE,        /* an operator followed by "=" */
#define AS_ENUM(id, spelling) TOKEN_##id,
    PY_KEYWORDS(AS_ENUM)
    PY_PUNCTUATION(AS_ENUM)
#undef AS_ENUM
    TOKEN_KIND_COUNT
};
/* clang-format on */

struct token {
    const char *start;
    int length;
    int line, column, end_line, end_column;
    unsigned char kind;          /* an enum token_kind */
    unsigned char operator_kind; /* of an UPDATE */
    bool is_raw, is_bytes;       /* of strings and their parts */
};

/* The last token is TOKEN_END. */
const struct token *py_tokenize(struct arena *arena, const struct py_source *source);

/* How a keyword or a punctuation mark is written; NULL for other kinds. */
const char *py_token_spelling(enum token_kind kind);

/* The base that a number's prefix gives it. */
int py_number_base(const char *number);

#endif
