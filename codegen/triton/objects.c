/* The language's objects that hold no IR: tl.constexpr(v), jit and constexpr functions, and the
 * classes that annotations and isinstance name. */
#include "codegen/triton/describe.h"
#include "codegen/triton/memory.h"

#include <string.h>

/* tl.constexpr(v). Inside a kernel it is just v. */

static struct py_value *wrapped(struct py *py, struct py_value *self) {
    (void)py;
    return self->foreign.data;
}

static void hash_wrapped(struct py *py, struct py_value *self, struct hasher *hasher) {
    py_hash(py, self->foreign.data, hasher);
}

static struct py_value *constexpr_getattr(struct py *py, struct py_value *self, const char *name) {
    return strcmp(name, "value") == 0 ? wrapped(py, self) : NULL;
}

static void constexpr_repr(struct py *py, struct py_value *self, struct text *out) {
    text_format(out, "constexpr[%s]", py_repr(py, self->foreign.data));
}

static const struct py_foreign_class constexpr_class = {
    .name = "constexpr",
    .attributes = "value",
    .getattr = constexpr_getattr,
    .unwrap = wrapped,
    .repr = constexpr_repr,
    .hash = hash_wrapped,
};

static struct py_value *without_constexpr(struct py_value *value) {
    struct py_value *inner = py_foreign_data(value, &constexpr_class);
    return inner ? inner : value;
}

struct py_value *tl_plain(struct py *py, struct py_value *value) {
    value = without_constexpr(value);
    return value->kind == PY_LIST ? py_tuple(py, value->items, value->count) : value;
}

/* ---- Jit functions ---- */

static struct py_value *jit_call(struct py *py, struct py_value *self, const struct py_args *args) {
    return tl_call_jit(tl_compiler(py), self->foreign.data, args);
}

static struct py_value *parameter_names(struct py *py, const struct py_node *def) {
    struct py_value *names = py_list(py, NULL, def->count);
    for (int i = 0; i < def->count; i++)
        names->items[i] = py_str(py, def->items[i]->text);
    return names;
}

static struct py_value *jit_getattr(struct py *py, struct py_value *self, const char *name) {
    const struct tl_jit *jit = self->foreign.data;
    struct py_value *function = jit->function;
    if (strcmp(name, "fn") == 0)
        return function;
    if (strcmp(name, "arg_names") == 0)
        return parameter_names(py, function->function->node);
    if (strcmp(name, "params") == 0)
        return tl_describe_parameters(py, self);
    if (strcmp(name, "signature") == 0)
        return py_call_with(py, py_import_member(py, "inspect.signature"), &function, 1);
    if (has_word("cache_key src", name))
        return py_unknown(py, arena_format(py_arena(py), "JITFunction.%s", name),
                          "it is Triton's own text");
    return py_find_attr(py, function, name);
}

static bool jit_setattr(struct py *py, struct py_value *self, const char *name,
                        struct py_value *value) {
    const struct tl_jit *jit = self->foreign.data;
    py_setattr(py, jit->function, name, value);
    return true;
}

static void jit_repr(struct py *py, struct py_value *self, struct text *out) {
    const struct tl_jit *jit = self->foreign.data;
    (void)py;
    text_format(out, "the jit function %s", jit->function->function->name);
}

static void jit_hash(struct py *py, struct py_value *self, struct hasher *hasher) {
    const struct tl_jit *jit = self->foreign.data;
    py_hash(py, jit->function, hasher);
    /* Its `params` show these. */
    struct py_value *on_value = tl_entry(py, jit->options, "do_not_specialize");
    struct py_value *on_alignment = tl_entry(py, jit->options, "do_not_specialize_on_alignment");
    py_hash(py, on_value ? on_value : py_none(), hasher);
    py_hash(py, on_alignment ? on_alignment : py_none(), hasher);
}

static const struct py_foreign_class jit_class = {
    .name = "JITFunction",
    .attributes = "fn arg_names params signature __name__",
    .getattr = jit_getattr,
    .setattr = jit_setattr,
    .call = jit_call,
    .repr = jit_repr,
    .hash = jit_hash,
};

struct py_value *tl_jit_value(struct py *py, struct py_value *function, struct py_value *options) {
    if (function->kind != PY_FUNCTION || function->function->node->kind != NODE_FUNCTION)
        py_raise(py, "TypeError", "triton.jit needs a function made by def, not %s",
                 py_repr(py, py_unwrap(py, function)));
    struct tl_jit *jit = NEW(py_arena(py), struct tl_jit);
    *jit = (struct tl_jit){function, options};
    return py_foreign(py, &jit_class, jit);
}

const struct tl_jit *tl_as_jit(const struct py_value *value) {
    return py_foreign_data(value, &jit_class);
}

/* Constexpr functions: plain Python, which a kernel may pass run-time values to inspect. */

static struct py_value *constexpr_function_call(struct py *py, struct py_value *self,
                                                const struct py_args *args) {
    struct py_args plain = *args;
    int count = args->count + args->keyword_count;
    plain.values = NEW_ARRAY(py_arena(py), struct py_value *, count);
    for (int i = 0; i < count; i++)
        plain.values[i] = without_constexpr(args->values[i]);
    return py_call(py, self->foreign.data, &plain);
}

static struct py_value *constexpr_function_getattr(struct py *py, struct py_value *self,
                                                   const char *name) {
    return strcmp(name, "fn") == 0 ? wrapped(py, self) : py_find_attr(py, self->foreign.data, name);
}

static const struct py_foreign_class constexpr_function_class = {
    .name = "ConstexprFunction",
    .getattr = constexpr_function_getattr,
    .call = constexpr_function_call,
    .hash = hash_wrapped,
};

struct py_value *tl_constexpr_function(struct py *py, struct py_value *function) {
    return py_foreign(py, &constexpr_function_class, function);
}

/* ---- Classes ---- */

struct class_row {
    struct py_native constructor; /* `call` is NULL if Python code cannot make one */
    bool (*has_instance)(const struct py_value *value);
};

static struct py_value *new_constexpr(struct py *py, struct py_value **args) {
    return py_foreign(py, &constexpr_class, without_constexpr(args[0]));
}

static struct py_value *new_tuple(struct py *py, struct py_value **args) {
    return py_items(py, args[0]);
}

static struct py_value *new_dtype(struct py *py, struct py_value **args) {
    struct py_value *type = tl_spelt_type(py_as_string(py, args[0]));
    if (!type)
        py_raise(py, "ValueError", "there is no type named %s", py_repr(py, args[0]));
    return type;
}

static struct py_value *new_pointer_type(struct py *py, struct py_value **args) {
    struct tl_type element = tl_element_argument(py, args[0]);
    if (element.to.depth == TL_MAX_POINTER_DEPTH)
        py_fail(py, KILN_ERROR_LIMIT, "this pointer type is past TL_MAX_POINTER_DEPTH (%d)",
                TL_MAX_POINTER_DEPTH);
    return tl_type_value(py, tl_pointer_to(element, args[2] && py_truth(py, args[2])));
}

static struct py_value *new_block_type(struct py *py, struct py_value **args) {
    struct tl_type type = tl_element_argument(py, args[0]);
    type.ir = tl_shape_argument(tl_compiler(py), args[1], type.ir.elem);
    return tl_type_value(py, type);
}

static bool is_run_time(const struct py_value *value) {
    return tl_as_tensor(value) || tl_as_box(value);
}

/* Never so in a kernel, as in Triton: there, a constant is an instance of its plain type. */
static bool is_wrapped(const struct py_value *value) {
    return py_foreign_data(value, &constexpr_class);
}

static bool is_descriptor(const struct py_value *value) {
    return tl_as_box(value) && tl_is_descriptor(tl_as_box(value));
}

static bool is_tensor(const struct py_value *value) {
    return tl_as_tensor(value) || (tl_as_box(value) && !is_descriptor(value));
}

static bool is_constexpr_function(const struct py_value *value) {
    return py_foreign_data(value, &constexpr_function_class);
}

static bool is_type(const struct py_value *value) {
    return tl_as_type(value);
}

static bool is_block_type(const struct py_value *value) {
    return is_type(value) && tl_as_type(value)->ir.rank > 0;
}

static bool is_pointer_type(const struct py_value *value) {
    return is_type(value) && !is_block_type(value) && tl_as_type(value)->to.depth;
}

/* clang-format off */
#define CLASSES(X) /* name, the constructor's parameters and function, the test of an instance */  \
    X(constexpr, "value", new_constexpr, is_wrapped)                                               \
    X(const, NULL, NULL, NULL)                                                                     \
    X(tensor, NULL, NULL, is_tensor)                                                               \
    X(tensor_descriptor, NULL, NULL, is_descriptor)                                                \
    X(tensor_descriptor_base, NULL, NULL, is_descriptor)                                           \
    X(tuple, "args, type?", new_tuple, py_is_sequence)                                             \
    X(dtype, "name", new_dtype, is_type)                                                           \
    X(pointer_type, "element_ty, address_space?, const?", new_pointer_type, is_pointer_type)       \
    X(block_type, "element_ty, shape", new_block_type, is_block_type)                              \
    X(base_value, NULL, NULL, is_run_time)                                                         \
    X(base_type, NULL, NULL, is_type)                                                              \
    X(_ConstexprFunction, NULL, NULL, is_constexpr_function)                                       \
    X(constexpr_type, NULL, NULL, NULL)                                                            \
    X(tuple_type, NULL, NULL, NULL)                                                                \
    X(tensor_descriptor_type, NULL, NULL, NULL)
/* clang-format on */

#define AS_ROW(name, parameters, construct, test) {{#name, parameters, construct, NULL}, test},
static const struct class_row classes[] = {CLASSES(AS_ROW)};

#define AS_NAME(name, parameters, construct, test) #name " "
const char tl_class_names[] = CLASSES(AS_NAME);

static const struct py_foreign_class class_class;

static bool is_class_named(const struct py_value *value, const char *name) {
    const struct class_row *row = py_foreign_data(value, &class_class);
    return row && strcmp(row->constructor.name, name) == 0;
}

static struct py_value *class_call(struct py *py, struct py_value *self,
                                   const struct py_args *args) {
    const struct class_row *row = self->foreign.data;
    if (!row->constructor.call)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "tl.%s cannot be made by calling it",
                row->constructor.name);
    return py_call(py, py_native(py, &row->constructor), args);
}

static bool class_has_instance(struct py *py, struct py_value *self, struct py_value *value) {
    const struct class_row *row = self->foreign.data;
    (void)py;
    return row->has_instance && row->has_instance(value);
}

static struct py_value *class_getattr(struct py *py, struct py_value *self, const char *name) {
    if (!is_class_named(self, "dtype") || name[0] == '_')
        return NULL;
    return py_find_attr(py, py_import_member(py, "triton.language._DtypeStatics"), name);
}

/* Annotations say `tl.tensor | None` and `tl.constexpr[int]`. */
static struct py_value *class_binary(struct py *py, enum py_operator op, struct py_value *left,
                                     struct py_value *right) {
    return op == PY_OP_BIT_OR ? py_pair(py, left, right) : NULL;
}

static struct py_value *class_subscript(struct py *py, struct py_value *self,
                                        struct py_value *index) {
    (void)py;
    (void)index;
    return self;
}

static void class_repr(struct py *py, struct py_value *self, struct text *out) {
    const struct class_row *row = self->foreign.data;
    (void)py;
    text_format(out, "tl.%s", row->constructor.name);
}

static void class_hash(struct py *py, struct py_value *self, struct hasher *hasher) {
    hasher_add_string(hasher, py_repr(py, self));
}

static const struct py_foreign_class class_class = {
    .name = "type",
    .getattr = class_getattr,
    .call = class_call,
    .binary = class_binary,
    .subscript = class_subscript,
    .repr = class_repr,
    .hash = class_hash,
    .has_instance = class_has_instance,
};

struct py_value *tl_named_class(struct py *py, const char *name) {
    for (int i = 0; i < COUNT_OF(classes); i++)
        if (strcmp(name, classes[i].constructor.name) == 0)
            return py_foreign(py, &class_class, (void *)&classes[i]);
    return NULL;
}

bool tl_is_constexpr_class(const struct py_value *value) {
    return is_class_named(value, "constexpr");
}

bool tl_is_const_class(const struct py_value *value) {
    return is_class_named(value, "const");
}

/* ---- Functions of constants ---- */

static struct py_value *get_int_dtype(struct py *py, struct py_value **args) {
    int64_t width = py_as_int64(py, args[0]);
    if (width != 1 && width != 8 && width != 16 && width != 32 && width != 64)
        py_raise(py, "ValueError", "there is no integer type of %lld bits", (long long)width);
    return tl_dtype_value((kiln_dtype)ir_integer((int)width, py_truth(py, args[1])));
}

static struct py_value *unwrap_constexpr(struct py *py, struct py_value **args) {
    (void)py;
    return without_constexpr(args[0]);
}

static struct py_value *str_to_ty(struct py *py, struct py_value **args) {
    const char *name = py_as_string(py, args[0]);
    bool is_pointer = name[0] == '*', is_const = starts_with(name, "*k");
    kiln_dtype dtype = tl_dtype_parse(name + is_pointer + is_const);
    if (!dtype)
        py_raise(py, "KeyError", "there is no type named '%s'", name);
    struct tl_type type = tl_scalar_type((enum ir_elem)dtype);
    return tl_type_value(py, is_pointer ? tl_pointer_to(type, is_const) : type);
}

const struct py_native tl_object_functions[] = {
    {"get_int_dtype", "bitwidth, signed", get_int_dtype, NULL},
    {"str_to_ty", "name, c?", str_to_ty, NULL},
    {"_unwrap_if_constexpr", "o", unwrap_constexpr, NULL},
    {"_constexpr_to_value", "v", unwrap_constexpr, NULL},
    {"condition", "arg1, disable_licm?", unwrap_constexpr, NULL},
    {0},
};
