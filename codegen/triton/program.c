/* What a program knows of its launch; assertions, prints and promises. */
#include "codegen/triton/compiler.h"

#include <string.h>

enum {
    WARP_SIZE = 32
};

static struct py_value *grid_query(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    int axis = tl_int_argument(c, args[0], "the grid's axis");
    if (axis < 0 || axis > 2)
        TL_FAIL(c, "the grid's axis must be 0, 1 or 2, not %d", axis);
    enum ir_opcode opcode = *(const enum ir_opcode *)py_native_data(py);
    struct ir_value *result = ir_emit_value(&c->b, opcode, ir_scalar(IR_I32), 0, NULL);
    result->op->attr.axis = axis;
    return tl_wrap_numbers(py, result);
}

static struct py_value *debug_barrier(struct py *py, struct py_value **args) {
    (void)args;
    ir_emit(&tl_compiler(py)->b, IR_BARRIER, 0, NULL);
    return NULL;
}

/* ---- Assertions and prints ---- */

void tl_assert(struct tl_compiler *c, struct ir_value *condition, const char *message) {
    struct ir_function *function = c->b.function;
    if (!c->signature->debug)
        return;
    ir_emit(&c->b, IR_ASSERT, 1, &condition)->attr.number = (uint64_t)function->sites.count;
    PUSH(function->arena, function->sites, (struct ir_site){message, c->b.location});
}

static struct py_value *device_assert(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    if (!c->signature->debug)
        return NULL;
    struct py_value *claim = py_unwrap(py, args[0]);
    if (!tl_as_tensor(claim))
        claim = py_bool(py_truth(py, claim));
    struct ir_value *operands[2] = {tl_cast(c, tl_tensor(c, claim).value, IR_I1)};
    if (!py_is_absent(args[2])) {
        operands[1] = ir_binary_int(&c->b, IR_XOR, tl_mask_argument(c, args[2]), 1);
        tl_broadcast_all(c, operands, 2);
        operands[0] = ir_binary(&c->b, IR_OR, operands[0], operands[1]);
    }
    tl_assert(c, operands[0], tl_text_argument(c, args[1], "the message"));
    return NULL;
}

/* In the prelude, a failed one is how a function refuses its arguments. */
static struct py_value *static_assert_(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    if (tl_flag_argument(c, args[0], "the condition of tl.static_assert"))
        return NULL;
    const char *message = py_is_absent(args[1]) ? "" : py_to_string(py, args[1]);
    if (c->in_prelude)
        TL_FAIL(c, "%s", message);
    py_fail(py, KILN_ERROR_STATIC_ASSERT, "static assertion failed%s%s", *message ? ": " : "",
            message);
}

/* As Triton spaces it: after the program's and the element's indices, and before a value. */
static const char *print_prefix(struct tl_compiler *c, struct py_value *value, bool has_values) {
    const char *text = tl_text_argument(c, value, "the first argument of a print");
    size_t length = strlen(text);
    while (has_values && length > 0 && strchr(": ", text[length - 1]))
        length--;
    return arena_format(c->b.function->arena, "%s%.*s%s", length && text[0] != ' ' ? " " : "",
                        (int)length, text, has_values ? ": " : "");
}

static struct py_value *device_print(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct py_value *values = args[1];
    struct ir_value **operands = NEW_ARRAY(py_arena(py), struct ir_value *, values->count);
    for (int i = 0; i < values->count; i++) {
        operands[i] = tl_tensor(c, values->items[i]).value;
        if (ir_is_fp8(operands[i]->type.elem))
            operands[i] = tl_cast(c, operands[i], IR_F32);
    }
    struct ir_op *op = ir_emit(&c->b, IR_PRINT, values->count, operands);
    op->attr.text = print_prefix(c, args[0], values->count > 0);
    if (tl_flag_argument(c, args[2], "hex"))
        op->attr.flags |= IR_HEX;
    return NULL;
}

static void add_to_log(struct text *log, const char *text) {
    text_append(log, text, strnlen(text, IR_MAX_LOG_BYTES - log->length));
}

/* The library never writes to the host's streams, so this goes to the compile's log. */
static struct py_value *static_print(struct py *py, struct py_value **args) {
    struct text *log = &tl_compiler(py)->b.function->log;
    const char *separator = py_is_absent(args[1]) ? " " : py_to_string(py, args[1]);
    for (int i = 0; i < args[0]->count; i++) {
        add_to_log(log, i ? separator : "");
        add_to_log(log, py_to_string(py, args[0]->items[i]));
    }
    add_to_log(log, py_is_absent(args[2]) ? "\n" : py_to_string(py, args[2]));
    return NULL;
}

/* ---- Promises ---- */

static struct py_value *assume(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *claim = tl_tensor(c, args[0]).value;
    if (claim->type.rank == 0)
        ir_emit(&c->b, IR_ASSUME, IR_LIST(tl_cast(c, claim, IR_I1)));
    return NULL;
}

/* Triton forgets a promise about a parameter or a loop's variable, so kernels get away with false
 * ones there. Believing those would give wrong answers. */
static struct py_value *hint(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor *x = tl_as_tensor(args[0]);
    if (!x || !x->value->op || ir_is_float(tl_elem_of(*x)))
        return args[0];
    struct py_value *promises = tl_sequence(py, args[1]);
    if (promises->count != MAX(x->value->type.rank, 1))
        TL_FAIL(c, "tl.%s needs a value for each axis of %s, not %d", py_native_name(py),
                tl_tensor_text(c, *x), promises->count);
    struct ir_value *result = ir_emit_value(&c->b, IR_HINT, x->value->type, 1, &x->value);
    const enum ir_hint_kind *kind = py_native_data(py);
    result->op->attr.hint.kind = (uint8_t)*kind;
    for (int axis = 0; axis < promises->count; axis++) {
        int promise = tl_int_argument(c, promises->items[axis], "a promise");
        if (promise > 0)
            result->op->attr.hint.axis_bits[axis] = (uint8_t)trailing_zeros((uint64_t)promise);
    }
    /* Kernels often discard the result. Where the hint precedes all later uses, they get it. */
    if (ir_home(x->value) == c->b.block)
        x->value = result;
    return tl_wrap_like(py, *x, result);
}

#define QUERY(id) (&(const enum ir_opcode){IR_##id})
#define HINT(id) (&(const enum ir_hint_kind){IR_##id})

const struct py_native tl_program_functions[] = {
    {"program_id", "axis", grid_query, QUERY(PROGRAM_ID)},
    {"num_programs", "axis", grid_query, QUERY(PROGRAM_COUNT)},
    {"debug_barrier", "", debug_barrier, NULL},
    {"device_assert", "cond, msg?, mask?", device_assert, NULL},
    {"static_assert", "cond, msg?", static_assert_, NULL},
    {"device_print", "prefix, *args, hex?", device_print, NULL},
    {"static_print", "*values, sep?, end?, file?, flush?", static_print, NULL},
    {"assume", "cond", assume, NULL},
    {"multiple_of", "input, values", hint, HINT(MULTIPLE_OF)},
    {"max_contiguous", "input, values", hint, HINT(MAX_CONTIGUOUS)},
    {"max_constancy", "input, values", hint, HINT(MAX_CONSTANCY)},
    {0},
};

/* triton.language.extra.cuda. The rest of it is in the prelude. */

static struct py_value *num_warps(struct py *py, struct py_value **args) {
    (void)args;
    return py_int(py, tl_compiler(py)->signature->num_warps);
}

static struct py_value *num_threads(struct py *py, struct py_value **args) {
    (void)args;
    return py_int(py, (py_integer)tl_compiler(py)->signature->num_warps * WARP_SIZE);
}

static struct py_value *target_arch(struct py *py, struct py_value **args) {
    (void)args;
    return py_int(py, tl_compiler(py)->signature->arch);
}

const struct py_native tl_cuda_functions[] = {
    {"num_warps", "", num_warps, NULL},
    {"num_threads", "", num_threads, NULL},
    {"_arch", "", target_arch, NULL},
    {0},
};
