/* Functions that a wrapper calls by a dotted name. The host's externals come first, then those
 * that Kiln has; any other is noted as missing, so that one message can name them all. */
#include "base/bits.h"
#include "lib/plan/tracer.h"

#include <string.h>

struct callee {
    const char *name;
    struct py_value *types; /* of a C++ kernel's parameters, or NULL */
    const char *source;
};

static const struct py_foreign_class operator_class;

static struct py_value *wrap(struct py *py, struct callee callee) {
    return py_foreign(py, &operator_class, arena_copy(py_arena(py), &callee, 1, sizeof callee));
}

struct py_value *operator_value(struct py *py, const char *name) {
    return wrap(py, (struct callee){.name = name});
}

struct py_value *operator_cpp(struct py *py, struct py_value *types, const char *source) {
    return wrap(py, (struct callee){"cpp_kernel", py_items(py, types), source});
}

void operator_name(struct py_value *value, const char *name) {
    struct callee *callee = py_foreign_data(value, &operator_class);
    if (callee && callee->types)
        callee->name = name;
}

bool operator_device_is_host(struct py *py, struct py_value *device) {
    device = py_call_with(py, py_import_member(py, "torch.device"), &device, 1);
    const char *type = py_as_string(py, py_getattr(py, device, "type"));
    struct py_value *index = py_getattr(py, device, "index");
    if (strcmp(type, "cpu") == 0)
        return true;
    if (strcmp(type, "cuda") != 0 || py_truth(py, index))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "a plan has the CPU and cuda:0, and not %s:%s", type,
                py_is_absent(index) ? "0" : py_to_string(py, index));
    return false;
}

/* ---- Kiln's own ---- */

struct product {
    struct py_value *addend, *a, *b, *out, *alpha, *beta;
    kiln_dtype dtype;                   /* of the result, or 0 for the operands' */
    struct py_value *a_scale, *b_scale; /* both or neither */
};

static struct py_value *allocate_product(struct py *py, const struct product *product) {
    const struct view *a = tensor_view(py, product->a);
    const struct view *b = tensor_view(py, product->b);
    struct py_value *shape = tensor_shape(py, a);
    shape->items[a->rank - 1] = number_value(py, b->shape[b->rank - 1]);
    return tensor_allocate(py, shape, NULL, product->dtype ? product->dtype : view_dtype(a),
                           a->storage->on_host);
}

/* All that has no type yet takes the first that is known. */
static void unify(struct py *py, struct py_value *const *tensors, int count) {
    const kiln_plan *plan = tracer_of(py)->plan;
    const struct view *first = tensor_view(py, tensors[0]);
    kiln_dtype dtype = 0;
    for (int i = 0; i < count && !dtype; i++)
        dtype = view_dtype(tensor_view(py, tensors[i]));
    for (int i = 0; i < count; i++) {
        struct view *view = tensor_view(py, tensors[i]);
        if (plan_is_apart(plan, view->storage) != plan_is_apart(plan, first->storage))
            py_fail(py, KILN_ERROR_ARGUMENT, "the matrices of a product are on different devices");
        if (!view_dtype(view))
            view->storage->whole.dtype = dtype;
    }
}

static struct py_value *multiply(struct py *py, struct product product) {
    int rank = *(const int *)py_native_data(py);
    if (tensor_view(py, product.a)->rank != rank || tensor_view(py, product.b)->rank != rank)
        py_raise(py, "ValueError", "the product needs tensors of %d axes", rank);
    struct py_value *one = py_int(py, 1);
    struct py_value *operands[] = {
        py_is_absent(product.out) ? allocate_product(py, &product) : product.out,
        product.a,
        product.b,
        product.addend ? product.addend : py_none(),
        number_value(py, number_size(py, product.alpha ? product.alpha : one)),
        number_value(py, number_size(py, product.beta ? product.beta : one)),
        product.a_scale,
        product.b_scale,
    };
    unify(py, operands, product.addend ? 4 : 3);
    if (product.a_scale)
        unify(py, (struct py_value *[]){product.a_scale, product.b_scale, operands[0]}, 3);
    trace_step(py, STEP_PRODUCT, operands, COUNT_OF(operands) - (product.a_scale ? 0 : 2));
    return operands[0];
}

static struct py_value *call_mm(struct py *py, struct py_value **args) {
    kiln_dtype dtype = py_is_absent(args[2]) ? 0 : tensor_dtype_named(py, args[2]);
    return multiply(py, (struct product){.a = args[0], .b = args[1], args[3], .dtype = dtype});
}

static struct py_value *call_int_mm(struct py *py, struct py_value **args) {
    return multiply(py, (struct product){.a = args[0], .b = args[1], args[2], .dtype = KILN_I32});
}

static struct py_value *call_addmm(struct py *py, struct py_value **args) {
    return multiply(py,
                    (struct product){args[0], args[1], args[2], args[3], args[4], .beta = args[5]});
}

static struct py_value *call_mm_plus_mm(struct py *py, struct py_value **args) {
    struct py_value *first = multiply(py, (struct product){.a = args[0], .b = args[1]});
    return multiply(py, (struct product){first, args[2], args[3], .out = args[4]});
}

/* Whether a scale is one for all of a matrix, or one for each line along `axis`. */
static bool is_plain_scale(struct py *py, struct py_value *scale, int axis) {
    const struct view *view = tensor_view(py, scale);
    return view_dtype(view) == KILN_F32 &&
           (!view->rank || size_is(view->shape[MIN(axis, view->rank - 1)], 1));
}

/* Scales for blocks, and results in fp8, are left to the host. */
static struct py_value *call_scaled_mm(struct py *py, struct py_value **args) {
    kiln_dtype dtype = py_is_absent(args[6]) ? 0 : tensor_dtype_named(py, args[6]);
    if (kiln_dtype_size(dtype) < 2 || !py_is_absent(args[5]) || !is_plain_scale(py, args[2], 1) ||
        !is_plain_scale(py, args[3], 0))
        return NULL;
    struct py_value *bias = py_is_absent(args[4]) ? NULL : args[4];
    return multiply(py, (struct product){bias, args[0], args[1], args[8], .dtype = dtype,
                                         .a_scale = args[2], .b_scale = args[3]});
}

static struct py_value *call_randint(struct py *py, struct py_value **args) {
    if (py_as_int64(py, args[0]) >= py_as_int64(py, args[1]))
        py_raise(py, "ValueError", "randint has an empty range");
    tensor_view(py, args[3]);
    trace_step(py, STEP_DRAW, (struct py_value *[]){args[3], args[0], args[1]}, 3);
    return args[3];
}

static struct py_value *call_view_dtype(struct py *py, struct py_value **args) {
    return tensor_retype(py, args[0], tensor_dtype_named(py, args[1]));
}

static struct py_value *call_copy(struct py *py, struct py_value **args) {
    trace_copy(py, args[0], args[1]);
    return args[0];
}

static struct py_value *call_reinterpret(struct py *py, struct py_value **args) {
    return tensor_reinterpret(py, args[0], args[1], args[2], args[3]);
}

/* The offset is in bytes. */
static struct py_value *call_alloc_from_pool(struct py *py, struct py_value **args) {
    struct py_value *one = py_tuple(py, (struct py_value *[]){py_int(py, 1)}, 1);
    struct py_value *empty = py_tuple(py, (struct py_value *[]){py_int(py, 0)}, 1);
    struct py_value *bytes =
        tensor_retype(py, tensor_reinterpret(py, args[0], empty, one, NULL), KILN_U8);
    struct py_value *start = tensor_retype(py, tensor_reinterpret(py, bytes, empty, one, args[1]),
                                           tensor_dtype_named(py, args[2]));
    return tensor_reinterpret(py, start, args[3], args[4], NULL);
}

#define MM "a, b, out_dtype?, *, out?", call_mm
#define ADDMM "addend, a, b, *, out?, alpha?, beta?", call_addmm

static const int matrix = 2, batch = 3;

static const struct py_native own_operators[] = {
    {"extern_kernels.mm", MM, &matrix},
    {"extern_kernels.mm_dtype", MM, &matrix},
    {"extern_kernels.bmm", MM, &batch},
    {"extern_kernels.bmm_dtype", MM, &batch},
    {"extern_kernels.addmm", ADDMM, &matrix},
    {"extern_kernels.bias_addmm", ADDMM, &matrix},
    {"extern_kernels.baddbmm", ADDMM, &batch},
    {"extern_kernels._int_mm", "a, b, *, out?", call_int_mm, &matrix},
    {"extern_kernels._mm_plus_mm", "a, b, c, d, *, out?", call_mm_plus_mm, &matrix},
    {"extern_kernels._scaled_mm",
     "a, b, scale_a, scale_b, bias?, scale_result?, out_dtype?, use_fast_accum?, *, out?",
     call_scaled_mm, &matrix},
    {"aten.mm", MM, &matrix},
    {"aten.bmm", MM, &batch},
    {"aten.addmm", ADDMM, &matrix},
    {"aten.baddbmm", ADDMM, &batch},
    {"aten.copy_", "self, src, non_blocking?", call_copy, NULL},
    {"aten.randint.low_out", "low, high, size, *, out", call_randint, NULL},
    {"aten.view.dtype", "self, dtype", call_view_dtype, NULL},
    {"inductor._alloc_from_pool", "pool, offset, dtype, size, stride", call_alloc_from_pool, NULL},
    {"inductor._reinterpret_tensor", "self, size, stride, offset?", call_reinterpret, NULL},
    {0},
};

/* None if Kiln lacks the operator, or this use of it. */
static struct py_value *call_own(struct py *py, const char *name, const struct py_args *args) {
    static const struct py_native *const tables[] = {own_operators, convolution_operators,
                                                     attention_operators, sort_operators};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const struct py_native *own = tables[i]; own->name; own++)
            if (strcmp(own->name, name) == 0)
                return py_call(py, py_native(py, own), args);
    return py_none();
}

/* ---- The host's ---- */

static const kiln_external *find_external(const kiln_plan *plan, const char *name) {
    for (int i = 0; i < plan->externals.count; i++)
        if (strcmp(plan->externals.items[i]->name, name) == 0)
            return plan->externals.items[i];
    return NULL;
}

static const kiln_external *add_missing(kiln_plan *plan, const char *name) {
    kiln_external *external = NEW(&plan->arena, kiln_external);
    external->name = arena_string(&plan->arena, name);
    PUSH(&plan->arena, plan->externals, external);
    return external;
}

static void note_import(struct py *py, const struct callee *callee, const char *name) {
    kiln_plan *plan = tracer_of(py)->plan;
    for (int i = 0; i < plan->imports.count; i++)
        if (strcmp(plan->imports.items[i]->name, name) == 0)
            return;
    kiln_plan_import *import = NEW(&plan->arena, kiln_plan_import);
    *import = (kiln_plan_import){sizeof *import, (uint32_t)trace_line(py), name, NULL, NULL};
    if (callee->types) {
        struct text signature = {.arena = &plan->arena};
        for (int i = 0; i < callee->types->count; i++)
            text_format(&signature, "%s%s", i ? ", " : "",
                        py_as_string(py, callee->types->items[i]));
        import->signature = text_string(&signature);
        import->source = arena_string(&plan->arena, callee->source);
    }
    PUSH(&plan->arena, plan->imports, import);
}

static kiln_dtype pointee_of(const char *type) {
    static const char *const names[] = {
        [KILN_BOOL] = "bool*",
        [KILN_I8] = "int8_t*",
        [KILN_I16] = "int16_t*",
        [KILN_I32] = "int32_t*",
        [KILN_I64] = "int64_t*",
        [KILN_U8] = "uint8_t*",
        [KILN_U16] = "uint16_t*",
        [KILN_U32] = "uint32_t*",
        [KILN_U64] = "uint64_t*",
        [KILN_F16] = "at::Half* half*",
        [KILN_BF16] = "at::BFloat16* bfloat16*",
        [KILN_F32] = "float*",
        [KILN_F64] = "double*",
    };
    type += starts_with(type, "const ") ? strlen("const ") : 0;
    for (int i = 0; i < COUNT_OF(names); i++)
        if (names[i] && has_word(names[i], type))
            return (kiln_dtype)i;
    return 0;
}

/* A C++ kernel's parameters say what an undescribed input is, and that it is the host's. */
static void learn_from_types(struct py *py, const struct py_value *types, const struct step *step) {
    if (types->count != step->operands.count)
        py_raise(py, "TypeError", "%s takes %d arguments, and is given %d", step->external->name,
                 types->count, step->operands.count);
    for (int i = 0; i < types->count; i++) {
        struct view *view = step->operands.items[i].view;
        if (!view || view_dtype(view))
            continue;
        view->storage->whole.dtype = pointee_of(py_as_string(py, types->items[i]));
        view->storage->on_host |= view->storage->role != KILN_TEMPORARY;
    }
}

static struct py_value *call_external(struct py *py, const struct callee *callee,
                                      const kiln_external *external, const struct py_args *args) {
    struct step *step = trace_step(py, STEP_CALL, args->values, args->count + args->keyword_count);
    struct py_value *out = NULL;
    step->external = external;
    note_import(py, callee, external->name);
    for (int i = 0; i < args->keyword_count; i++) {
        step->operands.items[args->count + i].name =
            arena_string(plan_arena(py), args->keywords[i]);
        if (strcmp(args->keywords[i], "out") == 0)
            out = args->values[args->count + i];
    }
    if (!callee->types)
        return py_is_absent(out) ? tensor_result(py, step, -1) : out;
    learn_from_types(py, callee->types, step);
    return py_none();
}

static struct py_value *call(struct py *py, struct py_value *self, const struct py_args *args) {
    const struct callee *callee = self->foreign.data;
    kiln_plan *plan = tracer_of(py)->plan;
    const kiln_external *external = find_external(plan, callee->name);
    bool is_given = external && external->function;
    struct py_value *result = is_given ? py_none() : call_own(py, callee->name, args);
    if (result->kind != PY_NONE)
        return result;
    return call_external(py, callee, external ? external : add_missing(plan, callee->name), args);
}

static struct py_value *get_attribute(struct py *py, struct py_value *self, const char *name) {
    const struct callee *callee = self->foreign.data;
    if (strcmp(name, "default") == 0)
        return self;
    return operator_value(
        py, arena_format(py_arena(py), "%s%s%s", callee->name, *callee->name ? "." : "", name));
}

static const struct py_foreign_class operator_class = {
    .name = "operator", .getattr = get_attribute, .call = call};
