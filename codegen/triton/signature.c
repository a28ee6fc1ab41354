/* From a jit function and a signature to tile IR: binds the parameters, and runs the body. */
#include "codegen/triton/memory.h"

struct build {
    struct py_value *jit_function;
    const struct tl_signature *signature;
    struct arena *arena;
    bool ones_are_constants; /* an integer argument of 1 is a Python constant, as in Triton */
    bool has_ones;
    struct ir_function *function;
};

static struct ir_value *add_param(struct tl_compiler *c, const char *name, enum ir_elem elem,
                                  bool divisible_by_16) {
    return ir_add_param(c->b.function, name, elem, divisible_by_16 ? 16 : 1);
}

static const char *part_name(struct tl_compiler *c, const char *name, const char *part, int index) {
    return arena_format(py_arena(c->py), "%s.%s%d", name, part, index);
}

static struct py_value *bind_descriptor(struct tl_compiler *c, const char *name,
                                        const struct tl_argument *argument) {
    int rank = argument->count;
    struct py_value *shape = py_tuple(c->py, NULL, rank);
    for (int axis = 0; axis < rank; axis++)
        shape->items[axis] = py_int(c->py, argument->block_shape[axis]);
    enum ir_elem elem = argument->dtype == KILN_BOOL ? IR_I8 : (enum ir_elem)argument->dtype;
    struct tl_box box = {.ir.flags = argument->pad_with_nan ? IR_PAD_NAN : 0};
    box.ir.type = tl_shape_argument(c, shape, elem);
    box.ir.base = add_param(c, name, IR_PTR, true);
    for (int axis = 0; axis < rank; axis++) {
        struct ir_value *size = add_param(c, part_name(c, name, "size", axis), IR_I32, false);
        box.ir.sizes[axis] = ir_cast(&c->b, size, IR_I64);
    }
    for (int axis = 0; axis < rank - 1; axis++)
        box.ir.strides[axis] = add_param(c, part_name(c, name, "stride", axis), IR_I64, false);
    tl_make_descriptor(c, &box);
    return tl_wrap_box(c->py, &box);
}

static struct py_value *bind(struct tl_compiler *c, struct build *build, const char *name,
                             const struct tl_argument *argument, bool is_const) {
    struct py *py = c->py;
    enum ir_elem elem = (enum ir_elem)argument->dtype;
    switch (argument->kind) {
    case TL_CONSTANT:
        build->has_ones |= elem != 0;
        if (elem && !build->ones_are_constants)
            return tl_wrap_numbers(py, tl_number(c, argument->value, elem));
        return argument->value;
    case TL_SCALAR:
        return tl_wrap_numbers(py, add_param(c, name, elem, argument->divisible_by_16));
    case TL_POINTER:
        return tl_wrap(py, (struct tl_tensor){add_param(c, name, IR_PTR, argument->divisible_by_16),
                                              tl_pointer_to(tl_scalar_type(elem), is_const).to});
    case TL_DESCRIPTOR:
        return bind_descriptor(c, name, argument);
    case TL_TUPLE:
        break;
    }
    struct py_value *tuple = py_tuple(py, NULL, argument->count);
    for (int i = 0; i < argument->count; i++)
        tuple->items[i] = bind(c, build, part_name(c, name, "", i), &argument->items[i], is_const);
    return tuple;
}

static bool is_annotated_const(const struct py_node *parameter) {
    const struct py_node *annotation = parameter->annotation;
    return annotation && annotation->text && ends_with(annotation->text, "const");
}

static void run_kernel(struct py *py, void *data) {
    struct build *build = data;
    const struct tl_jit *jit = tl_as_jit(build->jit_function);
    INVARIANT(jit && jit->function->function->node->count == build->signature->count);
    const struct py_node *def = jit->function->function->node;
    struct ir_function *function = ir_function_new(build->arena, def->text);
    function->location =
        (struct ir_location){arena_string(build->arena, def->source->path), def->line, def->column};
    function->log.arena = build->arena;
    build->function = function;
    struct tl_compiler compiler = {
        .py = py,
        .signature = build->signature,
        .b = {function, function->body, NULL, function->location},
        .language = py_import(py, "triton.language"),
    };

    struct py_frame *frame = py_call_frame(py, jit->function, NULL);
    py_enter(frame);
    for (int i = 0; i < def->count; i++) {
        const struct py_node *parameter = frame->node = def->items[i];
        py_scope_set(py, &frame->locals, parameter->text,
                     bind(&compiler, build, parameter->text, &build->signature->arguments[i],
                          is_annotated_const(parameter)));
    }
    py_leave(frame);
    tl_run_body(&compiler, frame);
    ir_emit(&compiler.b, IR_YIELD, 0, NULL);
    ir_apply_replacements(function->body);
    ir_verify(function);
}

static kiln_status attempt(struct py *py, struct build *build) {
    struct arena scratch = {0};
    kiln_status status = py_run(py, &scratch, run_kernel, build);
    arena_release(&scratch);
    return status;
}

static int progress(const struct build *build) {
    return build->function ? build->function->value_count : 0;
}

/* A kernel that compiles for an argument of 2 must compile for 1. So if it fails with 1 as a
 * constant, it is tried with 1 as a known tensor. If both fail, the one that got further tells why.
 */
struct ir_function *tl_build(struct py *py, struct py_value *jit_function,
                             const struct tl_signature *signature, struct arena *arena) {
    struct build first = {jit_function, signature, arena, .ones_are_constants = true};
    struct build second = {jit_function, signature, arena, .ones_are_constants = false};
    kiln_status status = attempt(py, &first);
    if (status == KILN_OK)
        return first.function;
    if (status != KILN_ERROR_COMPILE || !first.has_ones)
        fail_with(status);

    const char *message = arena_string(arena, error_message());
    status = attempt(py, &second);
    if (status == KILN_OK)
        return second.function;
    if (status == KILN_ERROR_COMPILE && progress(&second) <= progress(&first))
        fail(status, "%s", message);
    fail_with(status);
}
