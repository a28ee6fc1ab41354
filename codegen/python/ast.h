/* Python's syntax tree.
 *
 * The shapes are those of Python's own `ast` module, but every node is the same struct: some text,
 * four child slots and a list of items. Each slot has several names, so that code can say
 * node->test or node->left, while a generic walk needs to know no kind at all. The table below says
 * which names a kind uses; "?" marks a child that may be NULL. Items are never NULL.
 *
 * A tree is immutable, lives in the parser's arena, and is at most PY_MAX_TREE_DEPTH deep, so a
 * pass on a large stack may recurse over it freely. */
#ifndef CODEGEN_PYTHON_AST_H
#define CODEGEN_PYTHON_AST_H

#include "base/hash.h"
#include "codegen/python/source.h"

enum {
    PY_MAX_TREE_DEPTH = 4000, /* an operator in a chain is one level, and an elif is two */
    PY_MAX_TOKENS = 2 << 20,
    PY_MAX_BRACKET_DEPTH = 200,
    PY_MAX_INDENT_DEPTH = 100
};

/* clang-format off */
#define PY_NODE_KINDS(X) /* id, what a message calls it */                                         \
    /* Statements. A body, orelse or finally is a BLOCK. */                                        \
    X(BLOCK, "block")                  /* items: statements. A module is one. */                   \
    X(EXPRESSION, "expression")        /* value */                                                 \
    X(ASSIGN, "assignment")            /* items: targets, left to right; value */                  \
    X(AUG_ASSIGN, "augmented assignment") /* target, op, value */                                  \
    X(ANN_ASSIGN, "annotated assignment") /* target, annotation, value? */                         \
    X(TYPE_ALIAS, "type statement")    /* text, type_parameters?, value */                         \
    X(PASS, "pass")                                                                                \
    X(BREAK, "break")                                                                              \
    X(CONTINUE, "continue")                                                                        \
    X(RETURN, "return")                /* value? */                                                \
    X(DELETE, "del")                   /* items: targets */                                        \
    X(RAISE, "raise")                  /* value?, cause? */                                        \
    X(ASSERT, "assert")                /* test, value?: the message */                             \
    X(GLOBAL, "global")                /* items: NAMEs */                                          \
    X(NONLOCAL, "nonlocal")            /* items: NAMEs */                                          \
    X(IMPORT, "import")                /* items: ALIASes */                                        \
    X(IMPORT_FROM, "import")           /* text: the module or ""; integer: dots; items: ALIASes */ \
    X(IF, "if")                        /* test, body, orelse?; an elif is an IF alone in orelse */ \
    X(WHILE, "while")                  /* test, body, orelse? */                                   \
    X(FOR, "for")                      /* target, iterable, body, orelse?; is_async */             \
    X(WITH, "with")                    /* items: WITH_ITEMs; body; is_async */                     \
    X(TRY, "try")                      /* body, items: HANDLERs, orelse?, finally? */              \
    X(TRY_STAR, "try")                 /* the same, with except* */                                \
    X(MATCH, "match")                  /* value, items: CASEs */                                   \
    X(FUNCTION, "def")                 /* text, items: PARAMETERs, body, returns?, decorators?,    \
                                          type_parameters?; is_async. Its position is the def's. */\
    X(CLASS, "class")                  /* text, items: as a CALL's, body, decorators?,             \
                                          type_parameters? */                                      \
    /* Expressions. Parentheses leave no node. */                                                  \
    X(NAME, "name")                    /* text */                                                  \
    X(NONE, "None")                                                                                \
    X(BOOL, "literal")                 /* integer */                                               \
    X(INT, "literal")                  /* integer; or, if is_big, text: lower-case digits after    \
                                          any 0x, 0o or 0b, with no underscores */                 \
    X(FLOAT, "literal")                /* real */                                                  \
    X(IMAGINARY, "complex literal")    /* real */                                                  \
    X(STRING, "literal")               /* text, length: UTF-8, escapes decoded; may hold NULs */   \
    X(BYTES, "literal")                /* text, length */                                          \
    X(ELLIPSIS, "ellipsis")                                                                        \
    X(FSTRING, "f-string")             /* items: STRINGs and FORMATs */                            \
    X(TUPLE, "tuple")                  /* items, which may be STARRED */                           \
    X(LIST, "list")                    /* the same */                                              \
    X(SET, "set")                      /* the same */                                              \
    X(DICT, "dict")                    /* items: PAIRs */                                          \
    X(LIST_COMP, "list comprehension") /* value, items: CLAUSEs */                                 \
    X(SET_COMP, "set comprehension")   /* the same */                                              \
    X(GENERATOR, "generator expression") /* the same */                                            \
    X(DICT_COMP, "dict comprehension") /* key, value, items: CLAUSEs */                            \
    X(UNARY, "operator")               /* op, value */                                             \
    X(BINARY, "operator")              /* left, op, right */                                       \
    X(BOOL_OP, "operator")             /* op: AND or OR; items: two or more operands */            \
    X(COMPARE, "comparison")           /* left, items: COMPARISONs */                              \
    X(IF_EXP, "conditional expression") /* body if test else orelse */                             \
    X(NAMED, "named expression")       /* target := value */                                       \
    X(LAMBDA, "lambda")                /* items: PARAMETERs, body: an expression */                \
    X(CALL, "function call")           /* callee, items in source order: expressions, STARREDs     \
                                          and KEYWORDs */                                          \
    X(ATTRIBUTE, "attribute")          /* value.text */                                            \
    X(SUBSCRIPT, "subscript")          /* value[index]; several indices are one TUPLE */           \
    X(SLICE, "slice")                  /* lower?:upper?:step? */                                   \
    X(STARRED, "starred expression")   /* *value */                                                \
    X(AWAIT, "await")                  /* value */                                                 \
    X(YIELD, "yield")                  /* value? */                                                \
    X(YIELD_FROM, "yield from")        /* value */                                                 \
    /* Parts. */                                                                                   \
    X(GROUP, "group")                  /* items: the decorators, outermost first, or the           \
                                          type_parameters, which are PARAMETERs */                 \
    X(PARAMETER, "parameter")          /* text, passing, annotation?, value?: the default */       \
    X(KEYWORD, "keyword argument")     /* text=value; or **value, with text NULL */                \
    X(PAIR, "dict item")               /* key: value; or **value, with key NULL */                 \
    X(COMPARISON, "comparison")        /* op, right */                                             \
    X(CLAUSE, "for clause")            /* target, iterable, items: conditions; is_async */         \
    X(FORMAT, "replacement field")     /* value, integer: 'r', 's', 'a' or 0; spec?: an FSTRING */ \
    X(ALIAS, "imported name")          /* text: dotted, or "*"; target?: the NAME after as */      \
    X(WITH_ITEM, "with item")          /* value as target? */                                      \
    X(HANDLER, "except")               /* value? as target?, body */                               \
    X(CASE, "case")                    /* pattern, guard?, body */                                 \
    /* Patterns. */                                                                                \
    X(MATCH_VALUE, "pattern")          /* value; None, True and False match by identity */         \
    X(MATCH_AS, "pattern")             /* value?: a pattern; target?: a NAME. `_` has neither. */  \
    X(MATCH_OR, "pattern")             /* items */                                                 \
    X(MATCH_SEQUENCE, "pattern")       /* items */                                                 \
    X(MATCH_STAR, "pattern")           /* target? */                                               \
    X(MATCH_MAPPING, "pattern")        /* items: PAIRs of key and pattern; target?: the **rest */  \
    X(MATCH_CLASS, "pattern")          /* callee, items: patterns, then KEYWORDs of patterns */

#define PY_OPERATORS(X) /* id, spelling */                                                         \
    X(ADD, "+") X(SUB, "-") X(MUL, "*") X(MATMUL, "@") X(DIV, "/") X(FLOOR_DIV, "//") X(MOD, "%")  \
    X(POW, "**") X(LSHIFT, "<<") X(RSHIFT, ">>") X(BIT_AND, "&") X(BIT_OR, "|") X(BIT_XOR, "^")    \
    X(EQ, "==") X(NE, "!=") X(LT, "<") X(LE, "<=") X(GT, ">") X(GE, ">=")                          \
    X(IS, "is") X(IS_NOT, "is not") X(IN, "in") X(NOT_IN, "not in")                                \
    X(NEG, "-") X(POS, "+") X(INVERT, "~") X(NOT, "not")                                           \
    X(AND, "and") X(OR, "or")
/* clang-format on */

enum py_node_kind {
#define AS_ENUM(id, name) NODE_##id,
    PY_NODE_KINDS(AS_ENUM)
#undef AS_ENUM
};

enum py_operator {
    PY_OP_NONE,
#define AS_ENUM(id, spelling) PY_OP_##id,
    PY_OPERATORS(AS_ENUM)
#undef AS_ENUM
    PY_OP_COUNT
};

/* How a parameter takes its argument. Parameters come in this order. */
enum py_passing {
    PY_POSITIONAL_ONLY,
    PY_POSITIONAL_OR_KEYWORD,
    PY_VAR_POSITIONAL,
    PY_KEYWORD_ONLY,
    PY_VAR_KEYWORD
};

enum {
    PY_NODE_SLOTS = 4
};

struct py_node {
    enum py_node_kind kind;
    enum py_operator op;
    enum py_passing passing;
    bool is_async;
    bool is_big; /* an INT that does not fit in 64 unsigned bits */
    int depth;   /* of the tree below: 1 for a leaf */
    int count;   /* of items */

    const struct py_source *source;
    int line, column, end_line, end_column; /* the end is just past the last character */

    const char *text; /* NUL-terminated */
    size_t length;
    union {
        uint64_t integer;
        double real;
    };

    const struct py_node **items;
    union {
        const struct py_node *slots[PY_NODE_SLOTS];
        struct {
            union {
                const struct py_node *target, *test, *left, *key, *callee, *lower, *pattern,
                    *decorators;
            };
            union {
                const struct py_node *value, *right, *iterable, *upper, *guard, *returns, *finally;
            };
            union {
                const struct py_node *body, *annotation, *index, *step, *spec, *cause;
            };
            union {
                const struct py_node *orelse, *type_parameters;
            };
        };
    };
};

/* Parses a file into a BLOCK, or one expression. Run these on a large stack. They fail with
 * KILN_ERROR_SYNTAX or KILN_ERROR_LIMIT. */
const struct py_node *py_parse_module(struct arena *arena, const struct py_source *source);
const struct py_node *py_parse_expression(struct arena *arena, const struct py_source *source);

/* The slots and then the items, for walks that do not care about order. A slot may be NULL. */
static inline int py_child_count(const struct py_node *node) {
    return PY_NODE_SLOTS + node->count;
}

static inline const struct py_node *py_child(const struct py_node *node, int index) {
    return index < PY_NODE_SLOTS ? node->slots[index] : node->items[index - PY_NODE_SLOTS];
}

const char *py_node_name(enum py_node_kind kind);
const char *py_operator_spelling(enum py_operator op);

/* Hashes what a tree says and not where: comments, spacing and position leave no trace. Returns
 * how many bytes that took. */
size_t py_node_hash(struct hasher *hasher, const struct py_node *node);

/* Fails with a message that points at the node. */
_Noreturn void py_node_fail(kiln_status status, const struct py_node *node, const char *format, ...)
    PRINTF_LIKE(3);

#endif
