/* The evaluator: Python's semantics (the cases in test/python), laziness, errors and limits. */
#include "base/bits.h"
#include "codegen/python/eval.h"

#include <glob.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* One module in an interpreter of its own. Each expression is evaluated in a scratch run. */
static struct {
    struct py *py;
    struct py_module *module;
    char answer[ERROR_MESSAGE_SIZE];
} world;

static int close_world(void **state) {
    (void)state;
    py_destroy(world.py);
    world.py = NULL;
    return 0;
}

static void run_lasting(void (*body)(struct py *py, void *data), const void *data) {
    if (py_run(world.py, NULL, body, (void *)data) != KILN_OK)
        fail_msg("%s", error_message());
}

static void load_text(struct py *py, void *text) {
    world.module = py_load_text(py, "m.py", text, strlen(text));
}

static void load_file(struct py *py, void *path) {
    world.module = py_load_file(py, path);
}

static void open_world(void (*loader)(struct py *py, void *data), const char *what) {
    close_world(NULL);
    world.py = py_create(NULL);
    assert_non_null(world.py);
    run_lasting(loader, what);
}

static void load(const char *text) {
    open_world(load_text, text);
}

static void evaluate(struct py *py, void *expression) {
    struct py_value *value = py_eval_text(py_module_frame(py, world.module), expression);
    snprintf(world.answer, sizeof world.answer, "%s", py_repr(py, value));
}

static kiln_status run_scratch(void (*body)(struct py *py, void *data), const void *data) {
    struct arena scratch = {0};
    kiln_status status = py_run(world.py, &scratch, body, (void *)data);
    arena_release(&scratch);
    return status;
}

static void gives(const char *expression, const char *expected) {
    if (run_scratch(evaluate, expression) != KILN_OK)
        fail_msg("%s", error_message());
    assert_string_equal(world.answer, expected);
}

static void fails(const char *expression, kiln_status expected, const char *part) {
    kiln_status status = run_scratch(evaluate, expression);
    if (status != expected || !strstr(error_message(), part))
        fail_msg("%s gave %d, '%s'", expression, status, status ? error_message() : world.answer);
}

static void get_tree(struct py *py, void *tree) {
    *(const struct py_node **)tree = py_module_tree(py, world.module);
}

/* Each case runs twice from cold, so that no order of evaluation is relied on: once alone, and once
 * after those that follow it. */
static int run_cases(const char *path) {
    open_world(load_file, path);
    const struct py_node *tree = NULL;
    run_lasting(get_tree, &tree);
    struct text calls[64] = {0};
    int count = 0;
    for (int i = tree->count - 1; i >= 0; i--) {
        if (tree->items[i]->kind != NODE_FUNCTION || !starts_with(tree->items[i]->text, "test_"))
            continue;
        assert_true(count < COUNT_OF(calls));
        text_format(&calls[count], "%s()", tree->items[i]->text);
        gives(text_string(&calls[count++]), "None");
    }
    for (int i = 0; i < count; i++) {
        open_world(load_file, path);
        gives(text_string(&calls[i]), "None");
        text_free(&calls[i]);
    }
    return count;
}

static void agrees_with_python(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob("test/python/*_cases.py", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_true(run_cases(found.gl_pathv[i]) > 0);
    globfree(&found);
}

static void evaluates_only_what_is_needed(void **state) {
    (void)state;
    load("import numpy\n"
         "from nowhere import thing\n"
         "while True: pass\n"
         "BROKEN = 1 / 0\n"
         "HUGE = 2 ** 200\n"
         "N = numpy.ones(3).sum() + 1\n"
         "N = 4\n"
         "class Layer(numpy.Module, frozen=True): pass\n"
         "if N > 2:\n"
         "    BAD = thing + 1\n"
         "    GOOD = N * 2\n"
         "print(N, BROKEN)\n"
         "SIZES = [N]\n"
         "(lambda n: n / 0)(N)\n"
         "if __name__ == '__main__':\n"
         "    N = 0\n");
    gives("N, GOOD, SIZES", "(4, 8, [4])");
    fails("BROKEN", KILN_ERROR_COMPILE, "m.py:4:10: division by zero");
    fails("BAD", KILN_ERROR_COMPILE, "m.py:10:11: the value of 'nowhere.thing' cannot be known");
    fails("Layer()", KILN_ERROR_COMPILE, "it derives from 'numpy.Module'");
}

static void unknown_values_never_decide(void **state) {
    (void)state;
    load("import vendor\n"
         "def guarded():\n"
         "    try: return 1 if vendor.fast() else 2\n"
         "    except Exception: return 3\n"
         "X = 1\n"
         "if vendor.level > 2: X = 2\n"
         "sizes = [1]\n"
         "sizes.append(vendor.size + 1)\n");
    const char *uses[] = {"guarded()",
                          "X",
                          "sizes",
                          "vendor.x is None",
                          "vendor.x == 1",
                          "not hasattr(vendor, 'x')",
                          "isinstance(1, vendor.T)",
                          "isinstance(vendor.x, int)",
                          "1 in vendor.x",
                          "vendor.x in [1]",
                          "{1: 2}.get(vendor.x)",
                          "f'{vendor.x}'",
                          "callable(vendor.x)"};
    for (int i = 0; i < COUNT_OF(uses); i++)
        fails(uses[i], KILN_ERROR_COMPILE, "supply a value for 'vendor.");
    gives("len([vendor.x[0].y(1)])", "1");

    load("import re\n"
         "def guarded(use):\n"
         "    try: return use()\n"
         "    except (TimeoutError, UnicodeDecodeError, Exception): return 0\n");
    gives("guarded(lambda: 1 / 0)", "0");
    fails("guarded(lambda: exec('N = 1'))", KILN_ERROR_COMPILE, "'exec()' cannot be known");
    fails("guarded(lambda: re.match('(?=a)', 'a'))", KILN_ERROR_COMPILE, "groups that look around");
    fails("guarded(lambda: 'N' in locals())", KILN_ERROR_COMPILE, "'locals()' cannot be known");
}

static void a_failed_statement_leaves_nothing_half_set_up(void **state) {
    (void)state;
    load("import vendor\n"
         "class Card:\n"
         "    only = None\n"
         "    def __new__(cls):\n"
         "        if cls.only is None:\n"
         "            cls.only = super().__new__(cls)\n"
         "            cls.only.lanes = 32\n"
         "            if vendor.wide(): cls.only.lanes = 64\n"
         "        return cls.only\n"
         "def depth():\n"
         "    if not hasattr(depth, 'known'):\n"
         "        depth.known = 1\n"
         "        depth.known += vendor.depth\n"
         "    return depth.known\n"
         "A = Card().lanes\n"
         "B = Card().lanes\n"
         "C = depth()\n"
         "D = depth()\n");
    const char *names[] = {"A", "B", "C", "D"};
    for (int i = 0; i < COUNT_OF(names); i++)
        fails(names[i], KILN_ERROR_COMPILE, "supply a value for 'vendor.");
}

static void supply(struct py *py, void *data) {
    (void)data;
    py_supply(py, "BLOCK", py_int(py, 256));
    py_supply(py, "m.WARPS", py_int(py, 8));
    py_supply(py, "other.DEPTH", py_int(py, 9));
    py_supply(py, "vendor.cuda.level", py_int(py, 3));
    py_supply(py, "vendor.available()", py_bool(true));
    py_supply(py, "platform.system()", py_str(py, "Plan 9"));
    py_supply_environment(py, "MODE", "fast");
}

static void the_host_supplies_values(void **state) {
    (void)state;
    load("import os, platform\n"
         "try: import vendor.cuda\n"
         "except ImportError: vendor = None\n"
         "BLOCK = vendor.pick() + 1\n"
         "WARPS = DEPTH = 1\n"
         "HALF = BLOCK // 2\n");
    run_lasting(supply, NULL);
    gives("HALF, WARPS, DEPTH, vendor.cuda.level, vendor.available(0)", "(128, 8, 1, 3, True)");
    gives("os.environ, platform.system(), globals()['HALF']", "({'MODE': 'fast'}, 'Plan 9', 128)");
}

static void add_test_folder(struct py *py, void *data) {
    (void)data;
    py_add_search_path(py, "test/python");
}

static void imports_follow_the_search_path(void **state) {
    (void)state;
    const char *text = "from shop.parts.gears import TEETH\nfrom shop import teeth\n";
    load(text);
    fails("TEETH + 1", KILN_ERROR_COMPILE, "its module is not on the search path");
    load(text);
    run_lasting(add_test_folder, NULL);
    gives("TEETH", "12");
    fails("teeth", KILN_ERROR_COMPILE, "cannot import name 'teeth' from 'shop'");
    load("from on_demand import platform, KNOWN\n");
    run_lasting(add_test_folder, NULL);
    gives("KNOWN", "3");
    fails("platform.is_cuda() + 1", KILN_ERROR_COMPILE,
          "__getattr__); supply a value for 'on_demand.platform.is_cuda()'");

    open_world(load_file, "test/python/shop/parts/gears.py");
    gives("__name__, __package__, wound()", "('shop.parts.gears', 'shop.parts', 25)");
    load("from . import x\n");
    fails("x", KILN_ERROR_COMPILE, "no parent package");
}

static void scratch_runs_leave_no_trace(void **state) {
    (void)state;
    load("import functools, os\n"
         "log, table, rest = ['a'], {i: i for i in range(20)}, iter([1, 2])\n"
         "count = 0\n"
         "class Box: held = None\n"
         "box = Box()\n"
         "def make():\n"
         "    seen = ''\n"
         "    def see(x):\n"
         "        nonlocal seen\n"
         "        seen += x\n"
         "        return seen\n"
         "    return see\n"
         "see = make()\n"
         "@functools.cache\n"
         "def twice(x): return [x, x]\n"
         "def copy(): return list(log)\n"
         "LATE = copy()\n"
         "def change():\n"
         "    global count\n"
         "    count += 1000\n"
         "    log.append('b' * 2)\n"
         "    table['x' * 2] = table.pop(0)\n"
         "    box.held = Box.held = os.environ['K'] = see('y')\n"
         "    return LATE, log, count, len(table), next(rest), box.held, twice('z' * 2)\n");
    for (int i = 0; i < 2; i++)
        gives("change()", "(['a'], ['a', 'bb'], 1000, 20, 1, 'y', ['zz', 'zz'])");
    fails("change() + 1", KILN_ERROR_COMPILE, "unsupported operand");
    gives("log, 0 in table, count, box.held, os.environ", "(['a'], True, 0, None, {})");
}

static void errors_show_the_place_and_the_calls(void **state) {
    (void)state;
    load("import functools\n"
         "def scale(value, factor):\n"
         "    return [value * factr for _ in 'a']\n"
         "SIZE = functools.partial(scale, 2)(3)\n"
         "def use():\n"
         "    return SIZE\n");
    for (int i = 0; i < 2; i++) {
        assert_int_equal(run_scratch(evaluate, "use()"), KILN_ERROR_COMPILE);
        assert_string_equal(error_message(),
                            "m.py:3:21: name 'factr' is not defined; did you mean 'factor'?\n"
                            "    return [value * factr for _ in 'a']\n"
                            "                    ^\n"
                            "  called from m.py:4\n"
                            "  'SIZE' is needed at m.py:6, in use\n"
                            "  called from <expression>:1");
    }
    fails("scale(1, fcator=2)", KILN_ERROR_COMPILE, "argument 'fcator'; did you mean 'factor'?");
    fails("scale(1)", KILN_ERROR_COMPILE, "scale() is missing its argument 'factor'");
    fails("[].apend", KILN_ERROR_COMPILE, "no attribute 'apend'; did you mean 'append'?");
    fails("{'BLOCK': 1}['block']", KILN_ERROR_COMPILE, "no key 'block'; did you mean 'BLOCK'?");
    fails("rnage", KILN_ERROR_COMPILE, "did you mean 'range'?");
    fails("zzz", KILN_ERROR_COMPILE, "name 'zzz' is not defined\n");
    fails("functools.reduce(max, [])", KILN_ERROR_COMPILE, "<expression>:1:1: TypeError: reduce()");
    fails("'é'.upper()", KILN_ERROR_UNSUPPORTED, "only on ASCII");
    fails("1j", KILN_ERROR_UNSUPPORTED, "complex literal");
}

static void limits_cannot_be_caught(void **state) {
    (void)state;
    load("def guarded(action):\n"
         "    try: return action()\n"
         "    except BaseException: return 'caught'\n"
         "def spin():\n"
         "    while True: pass\n"
         "def recurse(): return recurse()\n"
         "def loop():\n"
         "    items = []\n"
         "    items.append(items)\n"
         "    return items\n"
         "def double(text):\n"
         "    while True: text += text\n"
         "ENDLESS = spin()\n");
    const char *cases[][2] = {{"guarded(spin)", "evaluation steps"},
                              {"ENDLESS", "evaluation steps"},
                              {"guarded(recurse)", "call depth (200)"},
                              {"guarded(lambda: repr(loop()))", "evaluation nesting"},
                              {"loop() == loop()", "evaluation nesting"},
                              {"guarded(lambda: 1 << 127)", "bits of an int (128)"},
                              {"10 ** 10 ** 10", "bits of an int"},
                              {"-(-1 << 127)", "bits of an int"},
                              {"int(1e300)", "bits of an int"},
                              {"1000000000000000000000000000000000000000", "bits of an int"},
                              {"[0] * 10 ** 12", "memory"},
                              {"f'{1:99999999}'", "a format's width"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        fails(cases[i][0], KILN_ERROR_LIMIT, cases[i][1]);

    struct arena small = {.limit = 1 << 20};
    assert_int_equal(py_run(world.py, &small, evaluate, "double('a')"), KILN_ERROR_LIMIT);
    arena_release(&small);
    gives("guarded(lambda: 1 / 0)", "'caught'");
}

static void load_repeated(const char *first, const char *line, int count) {
    struct text text = {0};
    text_add(&text, first);
    for (int i = 0; i < count; i++)
        text_add(&text, line);
    load(text_string(&text));
    text_free(&text);
}

static void long_modules_fit_the_stack(void **state) {
    (void)state;
    load_repeated("x = 0\n", "x = x + 1\n", 1500);
    gives("x", "1500");
    load_repeated("x = []\n", "x.append(1)\n", 5000);
    gives("len(x)", "5000");
    load_repeated("x = 1\nif x == 0: y = 0\n", "elif x == 0: y = 0\n", 1900);
    fails("y", KILN_ERROR_COMPILE, "name 'y' is not defined");
    load_repeated("x = 0\n", "x = x + 1\n", PY_MAX_NESTING);
    fails("x", KILN_ERROR_LIMIT, "evaluation nesting");
}

static void hash_f(struct py *py, void *digest) {
    struct hasher hasher;
    hasher_start(&hasher);
    py_hash(py, py_global(py, world.module, "f"), &hasher);
    *(struct digest *)digest = hasher_finish(&hasher);
}

static bool hash_alike(const char *first, const char *second, const char *rest) {
    struct digest digests[2];
    for (int i = 0; i < 2; i++) {
        char text[512];
        snprintf(text, sizeof text, "%s\n%s\n", i ? second : first, rest);
        load(text);
        assert_int_equal(run_scratch(hash_f, &digests[i]), KILN_OK);
    }
    return digest_equal(digests[0], digests[1]);
}

static void hashes_cover_what_a_function_reaches(void **state) {
    (void)state;
    const char *reads = "def g(): return f() + N\ndef f(): return g()";
    const char *changes[][2] = {
        {"N = 1", "N = 2"},
        {"N = 1", "N = True"},
        {"N = 0.0", "N = -0.0"},
        {"N = [[1], 2]", "N = [[1, 2]]"},
        {"N = {'a': 1}; N['a'] = 2", "N = {'a': 1}"},
        {"from math import sin as N", "from math import cos as N"},
        {"from operator import add as N", "from operator import sub as N"},
        {"N = (lambda k: lambda: k)(1)", "N = (lambda k: lambda: k)(2)"},
        {"K = 1\ndef N(k=K): pass", "K = 2\ndef N(k=K): pass"},
        {"class N: size = 1", "class N: size = 2"},
        {"import functools\n@functools.cache\ndef N(): return 1",
         "import functools\n@functools.cache\ndef N(): return 2"},
        {"N = {1}", "N = frozenset({1})"},
        {"N = list.count", "N = tuple.count"},
        {"N = slice(lambda: 1)", "N = slice(lambda: 2)"},
        {"class M(type): size = 1\nclass N(metaclass=M): ...",
         "class M(type): size = 2\nclass N(metaclass=M): ..."},
        {"from operator import add as N\nN.size = 1", "from operator import add as N\nN.size = 2"},
        {"N = 1 / 0", ""},
        {"N = 1", ""}};
    for (int i = 0; i < COUNT_OF(changes); i++) {
        assert_false(hash_alike(changes[i][0], changes[i][1], reads));
        assert_true(hash_alike(changes[i][0], changes[i][0], reads));
    }
    assert_true(hash_alike("N = 4", "# moved\n\nOTHER = 1\nN = 2 + 2", reads));
    assert_true(hash_alike("N = 1 / 0", "N = 1 // 0", reads));
    assert_true(hash_alike("N = 1", "N = 2", "def f():\n N = 3\n return N"));
    assert_false(hash_alike("N = 1", "N = 2", "def f(c):\n if c: N = 3\n return N"));
}

/* A foreign type that wraps a value, and answers `@` itself; and a dialect in which every int
 * literal is doubled, `pass` returns, and names that start with "boxed" are such objects. */

static struct py_value *box_unwrap(struct py *py, struct py_value *self) {
    (void)py;
    return self->foreign.data;
}

static struct py_value *box_binary(struct py *py, enum py_operator op, struct py_value *left,
                                   struct py_value *right) {
    return op == PY_OP_MATMUL ? py_pair(py, py_unwrap(py, left), py_unwrap(py, right)) : NULL;
}

static struct py_value *box_describe(struct py *py, struct py_value **args) {
    return py_tuple(py, (struct py_value *[]){args[1], py_bool(args[2]), args[3]}, 3);
}

static const struct py_native box_methods[] = {
    {"describe", "self, *rest, flag?, **options", box_describe, NULL}, {0}};
static const struct py_foreign_class box_class = {
    .name = "box", .methods = box_methods, .binary = box_binary, .unwrap = box_unwrap};

static bool odd_statement(struct py_frame *frame, const struct py_node *node, enum py_flow *flow) {
    (void)frame;
    *flow = node->kind == NODE_PASS ? PY_FLOW_RETURN : PY_FLOW_NEXT;
    return node->kind == NODE_PASS;
}

static struct py_value *odd_expression(struct py_frame *frame, const struct py_node *node) {
    return node->kind == NODE_INT ? py_int(frame->py, 2 * py_plain_eval(frame, node)->integer)
                                  : NULL;
}

static struct py_value *odd_name(struct py_frame *frame, const char *name) {
    return starts_with(name, "boxed") ? py_foreign(frame->py, &box_class, py_int(frame->py, 7))
                                      : NULL;
}

static void run_in_dialect(struct py *py, void *data) {
    static const struct py_dialect dialect = {odd_statement, odd_expression, odd_name};
    (void)data;
    struct py_value *f = py_global(py, world.module, "f");
    struct py_frame *frame = py_call_frame(py, f, &(struct py_args){0});
    frame->dialect = &dialect;
    struct py_snapshot before = py_scope_save(py, &frame->locals);
    py_enter(frame);
    py_exec_block(frame, f->function->node->body);
    py_leave(frame);
    const char *result = py_repr(py, py_scope_get(&frame->locals, "a"));
    py_scope_restore(&frame->locals, before);
    snprintf(world.answer, sizeof world.answer, "%s %s %d", result,
             py_repr(py, py_scope_get(&frame->locals, "a")), !py_scope_get(&frame->locals, "b"));
}

static void dialects_and_foreign_objects(void **state) {
    (void)state;
    load("def plain(): return 1\n"
         "def f(a=1):\n"
         "    b = [3 for _ in 'x']\n"
         "    a = (b, plain(), 1 @ boxed, boxed + 1, boxed.bit_length(), boxed == boxed,\n"
         "         boxed.describe(a, flag=a, more=a))\n"
         "    pass\n"
         "    a = None\n");
    assert_int_equal(run_scratch(run_in_dialect, NULL), KILN_OK);
    assert_string_equal(world.answer,
                        "([6], 1, (2, 7), 9, 3, True, ((1,), True, {'more': 1})) 1 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_python),
        cmocka_unit_test(evaluates_only_what_is_needed),
        cmocka_unit_test(unknown_values_never_decide),
        cmocka_unit_test(a_failed_statement_leaves_nothing_half_set_up),
        cmocka_unit_test(the_host_supplies_values),
        cmocka_unit_test(imports_follow_the_search_path),
        cmocka_unit_test(scratch_runs_leave_no_trace),
        cmocka_unit_test(errors_show_the_place_and_the_calls),
        cmocka_unit_test(limits_cannot_be_caught),
        cmocka_unit_test(long_modules_fit_the_stack),
        cmocka_unit_test(hashes_cover_what_a_function_reaches),
        cmocka_unit_test(dialects_and_foreign_objects),
    };
    return cmocka_run_group_tests(tests, NULL, close_world);
}
