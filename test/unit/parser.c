/* Source decoding, the lexer and the parser. Trees are compared as text: a node is its kind, then
 * its own values, then its children in parentheses. */
#include "base/bits.h"
#include "base/thread.h"
#include "codegen/python/ast.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct arena arena;

static int release(void **state) {
    (void)state;
    arena_release(&arena);
    return 0;
}

struct attempt {
    const char *text;
    size_t size;
    const struct py_node *tree;
    kiln_status status;
};

static void run_parser(void *data) {
    struct attempt *attempt = data;
    attempt->tree =
        py_parse_module(&arena, py_source_decode(&arena, "k.py", attempt->text, attempt->size));
}

static struct attempt parse_bytes(const char *text, size_t size) {
    struct attempt attempt = {.text = text, .size = size};
    attempt.status = protect_on_large_stack(run_parser, &attempt);
    return attempt;
}

static const struct py_node *parse(const char *text) {
    struct attempt attempt = parse_bytes(text, strlen(text));
    if (attempt.status != KILN_OK)
        fail_msg("%s", error_message());
    return attempt.tree;
}

static void show(struct text *out, const struct py_node *node) {
#define AS_NAME(id, name) #id,
    static const char *const kinds[] = {PY_NODE_KINDS(AS_NAME)};
    if (node->kind == NODE_NAME || (node->kind == NODE_INT && node->is_big)) {
        text_add(out, node->text);
    } else if (node->kind == NODE_INT) {
        text_format(out, "%" PRIu64, node->integer);
    } else if (node->kind == NODE_FLOAT) {
        text_add_double(out, node->real);
    } else if (node->kind == NODE_STRING) {
        text_format(out, "'%s'", node->text);
    } else if (node->kind == NODE_EXPRESSION) {
        show(out, node->value);
    } else {
        text_add(out, node->op ? py_operator_spelling(node->op) : kinds[node->kind]);
        text_add(out, node->is_async ? ":async" : "");
        if (node->text)
            text_format(out, ":%s", node->text);
        if (node->kind == NODE_PARAMETER)
            text_format(out, ":%d", node->passing);
        else if (node->integer && node->kind != NODE_IMAGINARY)
            text_format(out, ":%" PRIu64, node->integer);
        const char *separator = "(";
        for (int i = 0; i < py_child_count(node); i++) {
            if (!py_child(node, i))
                continue;
            text_add(out, separator);
            show(out, py_child(node, i));
            separator = " ";
        }
        text_add(out, *separator == ' ' ? ")" : "");
    }
}

struct example {
    const char *source, *expected;
};

static void check_trees(const struct example *examples, int count) {
    for (int i = 0; i < count; i++) {
        const struct py_node *module = parse(examples[i].source);
        struct text out = {0};
        for (int s = 0; s < module->count; s++) {
            text_add(&out, s ? "; " : "");
            show(&out, module->items[s]);
        }
        assert_string_equal(text_string(&out), examples[i].expected);
        text_free(&out);
    }
}

static void operators_bind_as_in_python(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"a - b - c * d", "-(-(a b) *(c d))"},
        {"-a ** -b ** c", "-(**(a -(**(b c))))"},
        {"a | b ^ c & d << e + f @ g", "|(a ^(b &(c <<(d +(e @(f g))))))"},
        {"not a < b is not c not in d", "not(COMPARE(a <(b) is not(c) not in(d)))"},
        {"a or b and c or d", "or(a and(b c) d)"},
        {"a if b else c if d else e", "IF_EXP(b a IF_EXP(d c e))"},
        {"await a.b ** 2", "**(AWAIT(ATTRIBUTE:b(a)) 2)"},
        {"lambda a, *b, c=1: (d := a)",
         "LAMBDA(NAMED(d a) PARAMETER:a:1 PARAMETER:b:2 PARAMETER:c:3(1))"},
        {"x[:, None, 1:2:3]", "SUBSCRIPT(x TUPLE(SLICE NONE SLICE(1 2 3)))"},
        {"x[*a]", "SUBSCRIPT(x TUPLE(STARRED(a)))"},
        {"f(a, *b, c=1, **d,)", "CALL(f a STARRED(b) KEYWORD:c(1) KEYWORD(d))"},
        {"f(a for a, in b if c)", "CALL(f GENERATOR(a CLAUSE(TUPLE(a) b c)))"},
        {"{}, {a}, {**a, b: c}, (), (a,)",
         "TUPLE(DICT SET(a) DICT(PAIR(a) PAIR(b c)) TUPLE TUPLE(a))"},
        {"{a: b async for a in c}", "DICT_COMP(a b CLAUSE:async(a c))"},
    };
    check_trees(examples, COUNT_OF(examples));
}

static void literals_have_their_values(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"0x_fF, 0o17, 0B11, 1_000, 00", "TUPLE(255 15 3 1000 0)"},
        {"18446744073709551615, 0x1_0000000000000000",
         "TUPLE(18446744073709551615 0x10000000000000000)"},
        {"1., .5, 1_0e-1, 01.5, 1E3, 2j", "TUPLE(1.0 0.5 1.0 1.5 1000.0 IMAGINARY)"},
        {"1if a else 0x1or 2", "IF_EXP(a 1 or(1 2))"},
        {"'a' \"b\" '''c'd''' u''", "'abc'd'"},
        {"'\\x41\\101\\u00e9\\U0001F600\\q\\\n!'", "'AAé😀\\q!'"},
        {"r'\\n\\'', Rb'\\x41', b'\\x41\\u0041'", "TUPLE('\\n\\'' BYTES:\\x41 BYTES:A\\u0041)"},
        {"'a' f'{{{b!r:>{w}}}}' 'c'", "FSTRING('a{' FORMAT:114(b FSTRING('>' FORMAT(w))) '}c')"},
        {"f'{a = }{b:=3}{c!=d}'",
         "FSTRING('a = ' FORMAT:114(a) FORMAT(b FSTRING('=3')) FORMAT(COMPARE(c !=(d))))"},
        {"f\"{d[\"k\"]}{f\"{'\\t'}\"}\"",
         "FSTRING(FORMAT(SUBSCRIPT(d 'k')) FORMAT(FSTRING(FORMAT('\t'))))"},
        {"f'{a + # why\n b}'", "FSTRING(FORMAT(+(a b)))"},
        {"rf'\\{a}\\n'", "FSTRING('\\' FORMAT(a) '\\n')"},
    };
    check_trees(examples, COUNT_OF(examples));
}

static void statements_have_their_shapes(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"", ""},
        {"a = *b, c = 1; d //= 2;", "ASSIGN(1 a TUPLE(STARRED(b) c)); //(d 2)"},
        {"a: T = 1", "ANN_ASSIGN(a 1 T)"},
        {"import a.b as c, d", "IMPORT(ALIAS:a.b(c) ALIAS:d)"},
        {"from .... import (a as b,)", "IMPORT_FROM::4(ALIAS:a(b))"},
        {"if a: b\nelif c: d\nelse: e", "IF(a BLOCK(b) BLOCK(IF(c BLOCK(d) BLOCK(e))))"},
        {"for a in *b, c: break\nelse: d", "FOR(a TUPLE(STARRED(b) c) BLOCK(BREAK) BLOCK(d))"},
        {"with (a as b, c,): pass", "WITH(BLOCK(PASS) WITH_ITEM(b a) WITH_ITEM(c))"},
        {"with (a, b) as c: pass", "WITH(BLOCK(PASS) WITH_ITEM(c TUPLE(a b)))"},
        {"try: a\nexcept* E as e: b\nfinally: c",
         "TRY_STAR(BLOCK(c) BLOCK(a) HANDLER(e E BLOCK(b)))"},
        {"@a[0].b\nasync def f[T: int = U, *V](a, /, b=1, *, c) -> T: return",
         "FUNCTION:async:f(GROUP(ATTRIBUTE:b(SUBSCRIPT(a 0))) T BLOCK(RETURN) "
         "GROUP(PARAMETER:T:0(U int) PARAMETER:V:2) PARAMETER:a:0 PARAMETER:b:1(1) PARAMETER:c:3)"},
        {"class C(B, k=1): pass", "CLASS:C(BLOCK(PASS) B KEYWORD:k(1))"},
        {"type A[T] = T\ntype = type(a)",
         "TYPE_ALIAS:A(T GROUP(PARAMETER:T:0)); ASSIGN(CALL(type a) type)"},
        {"match(a)\nmatch[a]: T", "CALL(match a); ANN_ASSIGN(SUBSCRIPT(match a) T)"},
        {"match a:\n case -1 | b.c as d, *_ if e: pass",
         "MATCH(a CASE(MATCH_SEQUENCE(MATCH_AS(d MATCH_OR(MATCH_VALUE(-(1)) "
         "MATCH_VALUE(ATTRIBUTE:c(b)))) MATCH_STAR) e BLOCK(PASS)))"},
        {"match a:\n case {'k': C(b, c=(_)), **d}: pass",
         "MATCH(a CASE(MATCH_MAPPING(d PAIR('k' MATCH_CLASS(C MATCH_AS(b) KEYWORD:c(MATCH_AS)))) "
         "BLOCK(PASS)))"},
    };
    check_trees(examples, COUNT_OF(examples));
}

static void files_are_read_as_they_were_saved(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"\xef\xbb\xbfif a:\r\n\t'''b\r\nc'''\r\n", "IF(a BLOCK('b\nc'))"},
        {"if a:\r b\r\r   # note\r\f c \\\r + d", "IF(a BLOCK(b +(c d)))"},
        {"#!/bin/python\n# -*- coding: Latin_1 -*-\n\xe9 = '\xff'", "ASSIGN('ÿ' é)"},
        {"# vim: set fileencoding=cp1252 :\n'\x80'", "'€'"},
        {"a\n# coding: latin-1\n'é'", "a; 'é'"},
        {"\u00b5, \ufb01n, \uff58, e\u0301, \U0001d465, \u1112\u1161\u11ab, 旧",
         "TUPLE(\u03bc fin x \u00e9 x \ud55c 旧)"},
    };
    check_trees(examples, COUNT_OF(examples));
}

static void errors_say_where_and_why(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"x = 1\né = (1 +)",
         "k.py:2:9: expected an expression, not ')'\n    é = (1 +)\n            ^"},
        {"f(a\n  b)", "k.py:2:3: expected ',' or ')', not 'b'"},
        {"x = [1,\n2", "k.py:1:5: this '[' is never closed"},
        {"(]", "k.py:1:2: ']' does not close the '(' on line 1"},
        {"x = 'a\n'", "k.py:1:5: this string is never closed"},
        {"def f()\n  pass", "k.py:1:8: expected ':', not the end of the line"},
        {"if a:\nb", "k.py:1:6: expected an indented block"},
        {"a\n b", "k.py:2:2: unexpected indentation"},
        {"if a:\n    b\n  c", "k.py:3:3: this indentation matches no enclosing block"},
        {"if a:\n\tb\n        c", "k.py:3:9: inconsistent use of tabs and spaces"},
        {"a \\ b", "k.py:1:3: a backslash outside a string must end its line"},
        {"017", "k.py:1:1: an integer cannot start with 0"},
        {"1__0", "k.py:1:1: invalid number"},
        {"a\u00a0= 1", "k.py:1:2: invalid character U+00A0"},
        {"\n'\xe9'", "k.py:2:2: byte 0xe9 is not valid UTF-8"},
        {"# coding: klingon", "k.py:1:11: unknown encoding 'klingon'"},
        {"# coding: ascii\n'\xe9'", "k.py:2:2: the source is not valid ascii"},
        {"\xef\xbb\xbf# coding: latin-1", "k.py:1:11: this encoding contradicts"},
        {"f() = 1", "k.py:1:1: cannot assign to this function call"},
        {"a, b += 1", "k.py:1:1: an augmented assignment needs a single target"},
        {"f(a=1, b)", "k.py:1:8: a positional argument cannot follow a keyword argument"},
        {"f(a=1, a=2)", "k.py:1:8: the keyword argument 'a' is repeated"},
        {"def f(a, a): pass", "k.py:1:10: the parameter 'a' is repeated"},
        {"def f(a=1, b): pass", "k.py:1:12: 'b' needs a default"},
        {"for a in b:\n def f(): break", "k.py:2:11: 'break' is outside a loop"},
        {"return", "k.py:1:1: 'return' is outside a function"},
        {"f'{a} }'", "k.py:1:7: a single '}' is not allowed"},
        {"'\\x4'", "k.py:1:1: an escape in this string needs 2 hexadecimal digits"},
        {"b'a' 'b'", "k.py:1:6: bytes and text cannot be joined"},
        {"\x1b[2J", "k.py:1:1: invalid character U+001B\n    ?[2J"},
    };
    for (int i = 0; i < COUNT_OF(examples); i++) {
        const char *source = examples[i].source;
        assert_int_equal(parse_bytes(source, strlen(source)).status, KILN_ERROR_SYNTAX);
        if (!starts_with(error_message(), examples[i].expected))
            fail_msg("wanted: %s\ngot: %s", examples[i].expected, error_message());
    }
    assert_int_equal(parse_bytes("a\nb\0", 4).status, KILN_ERROR_SYNTAX);
    assert_true(starts_with(error_message(), "k.py:2:2: the source contains a NUL byte"));
}

static kiln_status parse_repeated(const char *head, const char *piece, int count,
                                  const char *tail) {
    struct text text = {0};
    text_add(&text, head);
    for (int i = 0; i < count; i++)
        text_add(&text, piece);
    text_add(&text, tail);
    kiln_status status = parse_bytes(text.bytes, text.length).status;
    text_free(&text);
    arena_release(&arena);
    return status;
}

static void long_chains_parse_up_to_a_stated_depth(void **state) {
    (void)state;
    static const char *const chains[][3] = {
        {"if a: b\n", "elif a: b\n", ""},
        {"a", "+a", ""},
        {"", "-", "a"},
        {"", "not ", "a"},
        {"a", "**a", ""},
        {"a", ".b()", ""},
        {"", "a if b else ", "c"},
        {"", "lambda: ", "a"},
    };
    for (int i = 0; i < COUNT_OF(chains); i++) {
        const char *const *chain = chains[i];
        assert_int_equal(parse_repeated(chain[0], chain[1], 1900, chain[2]), KILN_OK);
        assert_int_equal(parse_repeated(chain[0], chain[1], 100000, chain[2]), KILN_ERROR_LIMIT);
        assert_non_null(strstr(error_message(), "depth of a syntax tree (4000)"));
        assert_in_range(strlen(error_message()), 1, 600);
    }
    assert_int_equal(parse_repeated("a", " or a", 100000, ""), KILN_OK);
    assert_int_equal(parse_repeated("", "(", 100000, ""), KILN_ERROR_LIMIT);
    assert_int_equal(parse_repeated("", "f'{", 100000, ""), KILN_ERROR_LIMIT);
    assert_int_equal(parse_repeated("#", "12345678", PY_MAX_SOURCE_BYTES / 8, ""),
                     KILN_ERROR_LIMIT);

    struct text nested = {0};
    for (int i = 0; i <= PY_MAX_INDENT_DEPTH + 1; i++)
        text_format(&nested, "%*sif a:\n", i, "");
    assert_int_equal(parse_bytes(nested.bytes, nested.length).status, KILN_ERROR_LIMIT);
    text_free(&nested);
}

static struct digest hash_of(const char *text) {
    struct hasher hasher;
    hasher_start(&hasher);
    py_node_hash(&hasher, parse(text));
    return hasher_finish(&hasher);
}

static void a_hash_sees_meaning_and_not_layout(void **state) {
    (void)state;
    assert_true(digest_equal(hash_of("def f(a):\n    return a + 16, 'x'"),
                             hash_of("\n\ndef f( a ): # why\r\n\treturn ((a)+0x10,\n\"x\")")));
    static const char *const different[] = {"x[a:]", "x[:a]", "x[a]", "x[a,]", "1",
                                            "1.0",   "True",  "'1'",  "b'1'",  "a+b",
                                            "b+a",   "a-b",   "f(a)", "f(*a)"};
    for (int i = 0; i < COUNT_OF(different); i++)
        for (int j = 0; j < i; j++)
            assert_false(digest_equal(hash_of(different[i]), hash_of(different[j])));
}

static void damaged_sources_parse_or_give_a_position(void **state) {
    (void)state;
    static const char sample[] =
        "@d(lambda a: {'k': [1, 2.5e3]})\nasync def f[T](a, /, *b, c: T = 0x1f):\n"
        "    with (a as b, c): x = f'{a!r:>{w}} \\N{DASH}' r'\\''\n"
        "    match a:\n        case [1, *b] | {'k': C(d=_)}: del a[1:, ::2]\n"
        "    try: yield from (é for é in b if é)\n    except* E: raise\n";
    static const char marks[] = "()[]{}'\":,*=\\\n #f0.\xc3";
    parse(sample);
    uint32_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 2000; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        seed = seed * 1664525 + 1013904223;
        size_t at = (seed >> 8) % (sizeof sample - 1);
        text[at] = marks[(seed >> 24) % (sizeof marks - 1)];
        kiln_status status = parse_bytes(text, round % 2 ? at + 1 : sizeof sample - 1).status;
        if (status != KILN_OK) {
            assert_int_equal(status, KILN_ERROR_SYNTAX);
            assert_true(starts_with(error_message(), "k.py:"));
            refused++;
        }
        arena_release(&arena);
    }
    assert_in_range(refused, 1000, 1999);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_python),
        cmocka_unit_test(literals_have_their_values),
        cmocka_unit_test(statements_have_their_shapes),
        cmocka_unit_test(files_are_read_as_they_were_saved),
        cmocka_unit_test(errors_say_where_and_why),
        cmocka_unit_test(long_chains_parse_up_to_a_stated_depth),
        cmocka_unit_test(a_hash_sees_meaning_and_not_layout),
        cmocka_unit_test(damaged_sources_parse_or_give_a_position),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
