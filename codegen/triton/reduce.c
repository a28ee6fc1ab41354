/* Reductions, scans and maps: ops whose region is a jit function of scalars. And histograms. */
#include "codegen/triton/compiler.h"

/* The blocks that an op takes, broadcast to one shape. */
struct inputs {
    int count;
    struct tl_tensor *tensors; /* for their element types */
    struct ir_value **values;
};

static struct inputs read_inputs(struct tl_compiler *c, struct py_value *value) {
    struct py_value *items = tl_sequence(c->py, value);
    if (items->count == 0)
        TL_FAIL(c, "expected at least one block");
    struct inputs inputs = {
        items->count,
        NEW_ARRAY(py_arena(c->py), struct tl_tensor, items->count),
        NEW_ARRAY(py_arena(c->py), struct ir_value *, items->count),
    };
    for (int i = 0; i < inputs.count; i++) {
        inputs.tensors[i] = tl_tensor(c, items->items[i]);
        inputs.values[i] = inputs.tensors[i].value;
    }
    tl_broadcast_all(c, inputs.values, inputs.count);
    return inputs;
}

static bool is_for_whole_program(enum ir_opcode opcode) {
    return opcode == IR_STORE || opcode == IR_BOX_STORE || opcode == IR_ATOMIC ||
           opcode == IR_BARRIER;
}

/* Generated functions spell a scalar as a block of one element, which a region may not hold. */
static void make_scalar(struct ir_op *op, void *data) {
    struct tl_compiler *c = data;
    if (is_for_whole_program(op->opcode))
        TL_FAIL(c,
                "a function that combines or maps elements may run more than once for each, so it "
                "cannot write memory or wait at a barrier");
    bool only_moves = op->opcode == IR_BROADCAST || op->opcode == IR_RESHAPE;
    for (int i = 0; i < op->result_count; i++) {
        struct ir_type type = op->results[i]->type;
        if (type.rank == 0 && !only_moves)
            continue;
        if (ir_element_count(type) > 1 || !(only_moves || ir_has_trait(op, IR_ELEMENTWISE)))
            TL_FAIL(c,
                    "a function that combines or maps elements works on scalars, but this one "
                    "makes a block of shape %s",
                    tl_shape_text(c->py, type));
        op->results[i]->type = ir_scalar(type.elem);
    }
    if (only_moves) {
        op->results[0]->replacement = op->operands[0];
        ir_unlink(op);
    }
}

/* Makes a region of `function`, which takes each input `repeats` times. Gives its results. */
static struct py_value *build_region(struct tl_compiler *c, struct ir_block *block,
                                     struct py_value *function, struct inputs inputs, int repeats) {
    const struct tl_jit *jit = tl_as_jit(py_unwrap(c->py, function));
    if (!jit)
        TL_FAIL(c, "expected a @triton.jit function, not %s", tl_describe(c->py, function));
    struct py_args args = {.count = repeats * inputs.count};
    args.values = NEW_ARRAY(py_arena(c->py), struct py_value *, args.count);
    for (int i = 0; i < args.count; i++) {
        struct tl_tensor model = inputs.tensors[i % inputs.count];
        struct ir_value *argument =
            ir_add_argument(c->b.function, block, ir_scalar(tl_elem_of(model)));
        args.values[i] = tl_wrap_like(c->py, model, argument);
    }

    struct ir_block *outer = c->b.block;
    struct ir_op *before = c->b.before;
    bool was_per_element = c->per_element;
    c->b = ir_inside(&c->b, block);
    c->per_element = true;
    struct py_value *results = tl_sequence(c->py, tl_call_jit(c, jit, &args));
    struct ir_value **yielded = NEW_ARRAY(py_arena(c->py), struct ir_value *, results->count);
    for (int i = 0; i < results->count; i++)
        yielded[i] = tl_tensor(c, results->items[i]).value;
    ir_emit(&c->b, IR_YIELD, results->count, yielded);
    ir_walk(block, make_scalar, c);
    c->per_element = was_per_element;
    c->b.block = outer;
    c->b.before = before;
    return results;
}

/* An op over `inputs` with a result of this shape for each value that the region yields. */
static struct ir_op *emit_op(struct tl_compiler *c, enum ir_opcode opcode, struct inputs inputs,
                             struct ir_block *region, struct ir_type shape) {
    struct ir_op *op = ir_emit(&c->b, opcode, inputs.count, inputs.values);
    ir_add_region(op, region);
    for (int i = 0; i < region->last->operand_count; i++)
        ir_add_result(c->b.function, op, ir_with_elem(shape, region->last->operands[i]->type.elem));
    return op;
}

static struct ir_value **combine(struct tl_compiler *c, enum ir_opcode opcode, struct inputs inputs,
                                 int axis, struct py_value *function, unsigned flags) {
    struct ir_type shape = inputs.values[0]->type;
    if (ir_size(shape, axis) == 1)
        return inputs.values;
    struct ir_block *region = ir_block_new(c->b.function);
    struct py_value *results = build_region(c, region, function, inputs, 2);
    if (results->count != inputs.count)
        TL_FAIL(c,
                "the combining function must return as many values as there are blocks: %d, not %d",
                inputs.count, results->count);
    for (int i = 0; i < inputs.count; i++) {
        enum ir_elem wanted = tl_elem_of(inputs.tensors[i]);
        enum ir_elem got = region->last->operands[i]->type.elem;
        if (got != wanted)
            TL_FAIL(c, "the combining function takes %s but returns %s", tl_elem_text(wanted),
                    tl_elem_text(got));
    }
    struct ir_op *op = emit_op(c, opcode, inputs, region,
                               opcode == IR_REDUCE ? ir_without_axis(shape, axis) : shape);
    op->attr.axis = axis;
    op->attr.flags = flags;
    return op->results;
}

/* `values` in this shape: a tuple if `input` was one. */
static struct py_value *results_like(struct tl_compiler *c, struct py_value *input,
                                     struct inputs inputs, struct ir_value **values,
                                     struct ir_type shape) {
    struct py_value *results = py_tuple(c->py, NULL, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        results->items[i] =
            tl_wrap_like(c->py, inputs.tensors[i], ir_reshape(&c->b, values[i], shape));
    return py_is_sequence(input) ? results : results->items[0];
}

static struct py_value *reduce(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct inputs inputs = read_inputs(c, args[0]);
    struct ir_type shape = inputs.values[0]->type, kept = shape;
    int axis = 0;
    if (py_is_absent(args[1])) {
        struct ir_type flat = ir_tile(IR_I1, 1, (int[]){ir_element_count(shape)});
        for (int i = 0; i < inputs.count; i++)
            inputs.values[i] = ir_reshape(&c->b, inputs.values[i], flat);
        kept = (struct ir_type){.elem = shape.elem, .rank = shape.rank};
    } else {
        axis = tl_axis_argument(c, args[1], shape.rank);
        kept.axis_bits[axis] = 0;
    }
    if (!tl_flag_argument(c, args[3], "keep_dims"))
        kept = ir_without_axis(inputs.values[0]->type, axis);
    return results_like(c, args[0], inputs, combine(c, IR_REDUCE, inputs, axis, args[2], 0), kept);
}

static struct py_value *associative_scan(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct inputs inputs = read_inputs(c, args[0]);
    struct ir_type shape = inputs.values[0]->type;
    int axis = tl_axis_argument(c, args[1], shape.rank);
    unsigned flags = tl_flag_argument(c, args[3], "reverse") ? IR_REVERSE : 0;
    return results_like(c, args[0], inputs, combine(c, IR_SCAN, inputs, axis, args[2], flags),
                        shape);
}

/* The prelude's map_elementwise adds packing to this. It always gives a tuple. */
static struct py_value *map(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct inputs inputs = read_inputs(c, args[1]);
    struct ir_block *region = ir_block_new(c->b.function);
    struct py_value *scalars = build_region(c, region, args[0], inputs, 1);
    struct ir_op *op = emit_op(c, IR_MAP, inputs, region, inputs.values[0]->type);
    struct py_value *results = py_tuple(py, NULL, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        results->items[i] = tl_wrap_like(py, *tl_as_tensor(scalars->items[i]), op->results[i]);
    return results;
}

static struct py_value *histogram(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    if (x.value->type.rank != 1 || !ir_is_integer(tl_elem_of(x)))
        TL_FAIL(c, "tl.histogram takes integers of rank 1, not %s", tl_tensor_text(c, x));
    struct ir_type bins = tl_shape_argument(c, py_tuple(py, &args[1], 1), IR_I32);
    struct ir_value *mask = tl_stretch(c, tl_mask_argument(c, args[2]), x.value->type, "the mask");
    return tl_wrap_numbers(py, ir_emit_value(&c->b, IR_HISTOGRAM, bins, IR_LIST(x.value, mask)));
}

const struct py_native tl_reduce_functions[] = {
    {"reduce", "input, axis, combine_fn, keep_dims?", reduce, NULL},
    {"associative_scan", "input, axis, combine_fn, reverse?", associative_scan, NULL},
    {"_map", "function, blocks", map, NULL},
    {"histogram", "input, num_bins, mask?", histogram, NULL},
    {0},
};
