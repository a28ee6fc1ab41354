/* Expression code against the evaluator: wherever the code gives an answer, it is Python's. */
#include "lib/tune/tune.h"

#include "base/bits.h"
#include "base/thread.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static const char source[] = "import torch, triton\n"
                             "import triton.language as tl\n"
                             "LIMIT = 48\n"
                             "def pick(n):\n"
                             "    for size in (16, 32):\n"
                             "        if n <= size:\n"
                             "            return size\n"
                             "    return 64\n"
                             "@triton.jit\n"
                             "def kernel(a, b, c, x): pass\n";

struct subject {
    kiln_runtime *runtime;
    struct scope *scope;
    const char *text;
    struct formula *formula;
};

static int set_up(void **state) {
    static struct subject subject;
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_runtime_options device = {sizeof device, KILN_NO_DISK_CACHE, .device = KILN_DEVICE_CPU};
    kiln_module_options file = {sizeof file, .source = source};
    assert_int_equal(kiln_runtime_create(&device, &subject.runtime), KILN_OK);
    assert_int_equal(kiln_module_create(subject.runtime, &file, &module), KILN_OK);
    assert_int_equal(kiln_kernel_register(module, "kernel", NULL, &kernel), KILN_OK);
    subject.scope = &kernel->tuning->catalog.scope;
    *state = &subject;
    return 0;
}

static int tear_down(void **state) {
    kiln_runtime_destroy(((struct subject *)*state)->runtime);
    return 0;
}

static void make_formula(struct py *py, void *data) {
    struct subject *subject = data;
    struct scope *scope = subject->scope;
    subject->formula = NEW(&scope->arena, struct formula);
    if (starts_with(subject->text, "lambda"))
        *subject->formula =
            formula_of_function(py, scope, (struct known){0},
                                py_eval_text(py_module_frame(py, scope->module), subject->text));
    else
        *subject->formula =
            formula_of_expression(py, scope, (struct known){0},
                                  formula_parse(py, scope, "test", subject->text, NULL)->items[0]);
}

static const struct formula *compile(struct subject *subject, const char *text) {
    subject->text = text;
    if (subject->scope->run(subject->scope->owner, NULL, make_formula, subject) != KILN_OK)
        fail_msg("%s", error_message());
    return subject->formula;
}

/* Whether the code answered. If it did, the evaluator must say the same. */
static bool agrees(const struct formula *formula, const char *text, const kiln_arg *const *slots) {
    struct expr_value fast = expr_run(&formula->code, slots);
    struct expr_value slow;
    if (fast.kind == EXPR_UNKNOWN)
        return false;
    kiln_status status = formula_run_slowly(formula, slots, &slow);
    /* The evaluator's own integers end at 128 bits. */
    if (status == KILN_ERROR_LIMIT)
        return false;
    if (status != KILN_OK)
        fail_msg("%s: %s", text, error_message());
    kiln_arg args[2];
    expr_value_store(fast, &args[0]);
    expr_value_store(slow, &args[1]);
    if (!digest_equal(arg_digest(&args[0]), arg_digest(&args[1])))
        fail_msg("%s with %lld, %lld, %lld: %lld of kind %d, not %lld of kind %d", text,
                 (long long)slots[0]->as.i, (long long)slots[1]->as.i, (long long)slots[2]->as.i,
                 (long long)fast.i, (int)fast.kind, (long long)slow.i, (int)slow.kind);
    return true;
}

static int below(uint64_t *random, int limit) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (int)((*random >> 33) % (uint64_t)limit);
}

static void write_expression(struct text *out, uint64_t *random, int depth) {
    static const char *const leaves[] = {"a", "b",  "c", "a",    "b",     "c",   "0",
                                         "1", "16", "7", "(-3)", "LIMIT", "2.5", "True"};
    static const char *const forms[] = {
        "(@ + @)",
        "(@ - @)",
        "(@ * @)",
        "(@ // @)",
        "(@ % @)",
        "(@ / @)",
        "(@ ** 2)",
        "(@ << 3)",
        "(@ >> @)",
        "(@ & @)",
        "(@ | @)",
        "(@ ^ @)",
        "(@ < @)",
        "(@ <= @ < @)",
        "(@ == @)",
        "(@ != @)",
        "(@ >= @)",
        "(-@)",
        "(~@)",
        "(not @)",
        "(@ and @)",
        "(@ or @)",
        "(@ if @ else @)",
        "min(@, @)",
        "max(@, @, @)",
        "abs(@)",
        "int(@)",
        "bool(@)",
        "cdiv(@, @)",
        "cdiv(@, 64)",
        "(@ % 16 == 0)",
        "(@ is None)",
        "(@ is not None)",
        "next_power_of_2(@)",
        "math.ceil(@)",
        "math.floor(@)",
        "(@ in (1, 16))",
        "(@ not in [0])",
    };
    if (!depth || !below(random, 4)) {
        text_add(out, leaves[below(random, COUNT_OF(leaves))]);
        return;
    }
    for (const char *c = forms[below(random, COUNT_OF(forms))]; *c; c++) {
        if (*c == '@')
            write_expression(out, random, depth - 1);
        else
            text_append(out, c, 1);
    }
}

static void random_expressions_agree_with_the_evaluator(void **state) {
    const kiln_arg values[] = {
        kiln_int(0),         kiln_int(1),
        kiln_int(-1),        kiln_int(7),
        kiln_int(-65),       kiln_int(64),
        kiln_int(4097),      kiln_int(INT64_MAX),
        kiln_int(INT64_MIN), kiln_int(INT64_C(1) << 33),
        kiln_uint(32),       kiln_uint(UINT64_MAX),
        kiln_bool(1),        kiln_bool(0),
        kiln_float(-1.5),    kiln_none(),
    };
    uint64_t random = 1;
    int answered = 0;
    for (int i = 0; i < 1500; i++) {
        struct text text = {0};
        write_expression(&text, &random, 1 + i % 3);
        const struct formula *formula = compile(*state, text.bytes);
        for (int j = 0; j < 6; j++) {
            const kiln_arg *slots[4];
            for (int slot = 0; slot < COUNT_OF(slots); slot++)
                slots[slot] = &values[below(&random, COUNT_OF(values))];
            answered += agrees(formula, text.bytes, slots);
        }
        text_free(&text);
    }
    assert_true(answered > 5000);
}

static void ordinary_heuristics_need_no_evaluator(void **state) {
    static const char *const heuristics[] = {
        "lambda args: args['a'] % args['b'] == 0",
        "lambda args: args['x'] is not None and args['a'] > LIMIT",
        "lambda args: triton.next_power_of_2(args['x'].shape[-1])",
        "lambda args, least=16: max(least, triton.cdiv(args['x'].numel(), pick(20)))",
        "lambda args: args['x'].stride(0) + args['x'].stride()[1] + args['x'].size(0) * "
        "args['x'].ndim",
        "lambda args: args['x'].dtype == torch.float16",
        "lambda args: args['x'].dtype == tl.float16",
        "lambda args: tl.float32 if args['x'].dtype in (torch.bfloat16, torch.float16) else "
        "tl.int8",
        "lambda args: args['x'].is_contiguous() or args['x'].element_size()",
        "lambda args: args['x'].data_ptr() % 16 == 0",
        "lambda args: 'wide' if args.get('c') == 'gelu' else None",
    };
    const kiln_arg args[] = {
        kiln_int(96), kiln_int(32), kiln_string("gelu"),
        kiln_tensor((void *)24, KILN_F16, 2, (int64_t[]){3, 50}, (int64_t[]){64, 1})};
    const kiln_arg *slots[] = {&args[0], &args[1], &args[2], &args[3]};
    for (int i = 0; i < COUNT_OF(heuristics); i++) {
        if (!agrees(compile(*state, heuristics[i]), heuristics[i], slots))
            fail_msg("%s took the slower path", heuristics[i]);
    }
}

static void the_slower_path_remembers_its_answers(void **state) {
    struct subject *subject = *state;
    const struct formula *formula =
        compile(subject, "lambda args: pick(args['a']) + len(args['x'].shape)");
    memo_release(&subject->scope->answers, NULL);
    subject->scope->answers = (struct memo){0};
    for (int i = 0; i < 6; i++) {
        const kiln_arg n = kiln_int(i % 2 ? 20 : 100);
        const kiln_arg x = kiln_buffer(&source[i], KILN_U8, 8);
        struct expr_value value;
        assert_int_equal(formula_run(formula, (const kiln_arg *[]){&n, &n, &n, &x}, &value),
                         KILN_OK);
        assert_int_equal(value.i, i % 2 ? 33 : 65);
    }
    assert_int_equal(subject->scope->answers.count, 2);
}

static void an_answer_that_read_an_address_is_not_remembered(void **state) {
    const struct formula *formula = compile(*state, "lambda args: pick(args['x'].data_ptr())");
    for (intptr_t address = 16; address <= 32; address += 16) {
        const kiln_arg x = kiln_buffer((void *)address, KILN_U8, 8);
        struct expr_value value;
        assert_int_equal(formula_run(formula, (const kiln_arg *[]){&x, &x, &x, &x}, &value),
                         KILN_OK);
        assert_int_equal(value.i, address);
    }
}

static void run_all(void *failures) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_heuristics_need_no_evaluator),
        cmocka_unit_test(random_expressions_agree_with_the_evaluator),
        cmocka_unit_test(the_slower_path_remembers_its_answers),
        cmocka_unit_test(an_answer_that_read_an_address_is_not_remembered),
    };
    *(int *)failures = cmocka_run_group_tests(tests, set_up, tear_down);
}

/* On a large stack, the evaluator needs no thread for each run. */
int main(void) {
    int failures = 1;
    protect_on_large_stack(run_all, &failures);
    return failures;
}
