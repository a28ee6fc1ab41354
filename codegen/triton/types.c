/* Types as Python objects: tl.float32, tl.pointer_type(t) and the type of a block. */
#include "codegen/triton/types.h"

#include "base/bits.h"

#include <string.h>

/* clang-format off */
#define DTYPES(X) /* element, name in triton.language, as str() spells it, mantissa bits, bias */  \
    X(I1, "int1", "int1", 0, 0)                                                                    \
    X(I8, "int8", "int8", 0, 0)                                                                    \
    X(I16, "int16", "int16", 0, 0)                                                                 \
    X(I32, "int32", "int32", 0, 0)                                                                 \
    X(I64, "int64", "int64", 0, 0)                                                                 \
    X(U8, "uint8", "uint8", 0, 0)                                                                  \
    X(U16, "uint16", "uint16", 0, 0)                                                               \
    X(U32, "uint32", "uint32", 0, 0)                                                               \
    X(U64, "uint64", "uint64", 0, 0)                                                               \
    X(F8E4M3, "float8e4nv", "fp8e4nv", 3, 7)                                                       \
    X(F8E5M2, "float8e5", "fp8e5", 2, 15)                                                          \
    X(F8E4B15, "float8e4b15", "fp8e4b15", 3, 15)                                                   \
    X(F16, "float16", "fp16", 10, 15)                                                              \
    X(BF16, "bfloat16", "bf16", 7, 127)                                                            \
    X(F32, "float32", "fp32", 23, 127)                                                             \
    X(F64, "float64", "fp64", 52, 1023)
/* clang-format on */

static const struct py_foreign_class type_class;

struct dtype {
    const char *name, *spelling;
    int mantissa_bits, bias;
    struct tl_type type;
    struct py_value value;
};

#define AS_DTYPE(id, name, spelling, mantissa_bits, bias) \
    [IR_##id] = {name,                                    \
                 spelling,                                \
                 mantissa_bits,                           \
                 bias,                                    \
                 {.ir = {.elem = IR_##id}},               \
                 PY_STATIC_FOREIGN(&type_class, &dtypes[IR_##id].type)},
static struct dtype dtypes[IR_PTR] = {DTYPES(AS_DTYPE)};

#define AS_NAME(id, name, spelling, mantissa_bits, bias) name " "
const char tl_type_names[] = DTYPES(AS_NAME) "float8e4b8 float8e5b16 void pi32_t";

/* Types that a kernel may mention, and compare with, but that no value has here. */

static void absent_repr(struct py *py, struct py_value *self, struct text *out) {
    (void)py;
    text_add(out, self->foreign.data);
}

static void absent_hash(struct py *py, struct py_value *self, struct hasher *hasher) {
    (void)py;
    hasher_add_string(hasher, self->foreign.data);
}

static const struct py_foreign_class absent_class = {
    .name = "dtype",
    .repr = absent_repr,
    .hash = absent_hash,
};

static struct {
    const char *name;
    struct py_value value;
} absent_types[] = {
    {"float8e4b8", PY_STATIC_FOREIGN(&absent_class, "fp8e4b8")},
    {"float8e5b16", PY_STATIC_FOREIGN(&absent_class, "fp8e5b16")},
    {"void", PY_STATIC_FOREIGN(&absent_class, "void")},
};

/* ---- Types in C ---- */

struct tl_type tl_pointer_to(struct tl_type element, bool is_const) {
    struct tl_pointee to = {
        .elem = element.to.depth ? element.to.elem : element.ir.elem,
        .depth = (uint8_t)(element.to.depth + 1),
        .is_const = is_const,
    };
    return (struct tl_type){ir_scalar(IR_PTR), to};
}

struct tl_type tl_pointed_type(struct tl_pointee pointee) {
    if (pointee.depth == 1)
        return tl_scalar_type(pointee.elem);
    struct tl_pointee inner = {.elem = pointee.elem, .depth = (uint8_t)(pointee.depth - 1)};
    return (struct tl_type){ir_scalar(IR_PTR), inner};
}

bool tl_same_type(struct tl_type a, struct tl_type b) {
    return ir_same_type(a.ir, b.ir) && a.to.elem == b.to.elem && a.to.depth == b.to.depth &&
           a.to.is_const == b.to.is_const && a.to.is_block == b.to.is_block;
}

static py_integer largest_integer(enum ir_elem elem) {
    return low_bits(ir_width(elem) - ir_is_signed(elem));
}

static py_integer smallest_integer(enum ir_elem elem) {
    return ir_is_signed(elem) ? -largest_integer(elem) - 1 : 0;
}

bool tl_integer_fits(py_integer value, enum ir_elem elem) {
    return value >= smallest_integer(elem) && value <= largest_integer(elem);
}

/* ---- Text ---- */

const char *tl_elem_text(enum ir_elem elem) {
    return elem == IR_PTR ? "pointer" : dtypes[elem].spelling;
}

static void add_shape(struct text *out, struct ir_type type) {
    text_add(out, "[");
    for (int axis = 0; axis < type.rank; axis++)
        text_format(out, "%s%d", axis ? ", " : "", ir_size(type, axis));
    text_add(out, "]");
}

static void add_type(struct text *out, struct tl_type type) {
    if (type.to.depth) {
        text_add(out, type.to.is_const ? "const_pointer<" : "pointer<");
        add_type(out, tl_pointed_type(type.to));
        text_add(out, ">");
    } else {
        text_add(out, tl_elem_text(type.ir.elem));
    }
    if (type.ir.rank)
        add_shape(out, type.ir);
}

const char *tl_type_text(struct py *py, struct tl_type type) {
    struct text text = {.arena = py_arena(py)};
    add_type(&text, type);
    return text_string(&text);
}

const char *tl_shape_text(struct py *py, struct ir_type type) {
    struct text text = {.arena = py_arena(py)};
    add_shape(&text, type);
    return text_string(&text);
}

/* ---- To and from Python values ---- */

struct py_value *tl_dtype_value(kiln_dtype dtype) {
    return &dtypes[dtype].value;
}

struct py_value *tl_type_value(struct py *py, struct tl_type type) {
    if (type.ir.rank == 0 && !type.to.depth)
        return &dtypes[type.ir.elem].value;
    return py_foreign(py, &type_class, arena_copy(py_arena(py), &type, 1, sizeof type));
}

const struct tl_type *tl_as_type(const struct py_value *value) {
    return py_foreign_data(value, &type_class);
}

kiln_dtype tl_as_dtype(const struct py_value *value) {
    const struct tl_type *type = tl_as_type(value);
    return type && type->ir.rank == 0 && !type->to.depth ? type->ir.elem : 0;
}

kiln_dtype tl_as_pointee(const struct py_value *value) {
    const struct tl_type *type = tl_as_type(value);
    return type && type->ir.rank == 0 && type->to.depth == 1 ? type->to.elem : 0;
}

struct tl_type tl_element_argument(struct py *py, struct py_value *value) {
    value = py_unwrap(py, value);
    const struct tl_type *type = tl_as_type(value);
    if (type)
        return tl_element_type(*type);
    if (py_foreign_data(value, &absent_class))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "no value can have the type %s on NVIDIA or the CPU",
                py_repr(py, value));
    py_raise(py, "TypeError", "expected a type such as tl.float32, not %s", py_repr(py, value));
}

kiln_dtype tl_dtype_parse(const char *spelling) {
    for (int elem = IR_I1; elem < IR_PTR; elem++)
        if (strcmp(spelling, ir_elems[elem].name) == 0)
            return (kiln_dtype)elem;
    return strcmp(spelling, "u1") == 0 ? KILN_BOOL : 0;
}

struct py_value *tl_named_type(struct py *py, const char *name) {
    for (int elem = IR_I1; elem < IR_PTR; elem++)
        if (strcmp(name, dtypes[elem].name) == 0)
            return &dtypes[elem].value;
    for (int i = 0; i < COUNT_OF(absent_types); i++)
        if (strcmp(name, absent_types[i].name) == 0)
            return &absent_types[i].value;
    if (strcmp(name, "pi32_t") == 0)
        return tl_type_value(py, tl_pointer_to(tl_scalar_type(IR_I32), false));
    return NULL;
}

struct py_value *tl_spelt_type(const char *spelling) {
    for (int elem = IR_I1; elem < IR_PTR; elem++)
        if (strcmp(spelling, dtypes[elem].spelling) == 0)
            return &dtypes[elem].value;
    return NULL;
}

struct py_value *tl_shape_value(struct py *py, struct ir_type type) {
    struct py_value *shape = py_tuple(py, NULL, type.rank);
    for (int axis = 0; axis < type.rank; axis++)
        shape->items[axis] = py_int(py, ir_size(type, axis));
    return shape;
}

/* ---- Methods ---- */

#define ONLY(id) (1u << IR_##id)
#define SIGNED_TYPES (ONLY(I8) | ONLY(I16) | ONLY(I32) | ONLY(I64))
#define UNSIGNED_TYPES (ONLY(I1) | ONLY(U8) | ONLY(U16) | ONLY(U32) | ONLY(U64))
#define FP8_TYPES (ONLY(F8E4M3) | ONLY(F8E5M2) | ONLY(F8E4B15))
#define STANDARD_FLOATS (ONLY(F16) | ONLY(BF16) | ONLY(F32) | ONLY(F64))

static bool is_of_block(const struct tl_type *type) {
    return type->ir.rank > 0 && !type->to.is_block;
}

/* As in Triton, a block's type is none of them, whatever its elements are. */
static struct py_value *is_among(struct py *py, struct py_value **args) {
    const unsigned *elems = py_native_data(py);
    const struct tl_type *type = tl_as_type(args[0]);
    return py_bool(!is_of_block(type) && *elems >> type->ir.elem & 1);
}

static struct py_value *is_block(struct py *py, struct py_value **args) {
    (void)py;
    return py_bool(is_of_block(tl_as_type(args[0])));
}

static struct py_value *kind(struct py *py, struct py_value **args) {
    return py_int(py, tl_kind(tl_as_type(args[0])->ir.elem));
}

static struct py_value *is_const(struct py *py, struct py_value **args) {
    (void)py;
    return py_bool(tl_as_type(args[0])->to.is_const);
}

static enum ir_elem integer_of(struct py *py, struct py_value *self) {
    enum ir_elem elem = tl_as_type(self)->ir.elem;
    if (!ir_is_integer(elem))
        py_raise(py, "TypeError", "%s is not an integer type", py_repr(py, self));
    return elem;
}

static struct py_value *get_int_max_value(struct py *py, struct py_value **args) {
    return py_int(py, largest_integer(integer_of(py, args[0])));
}

static struct py_value *get_int_min_value(struct py *py, struct py_value **args) {
    return py_int(py, smallest_integer(integer_of(py, args[0])));
}

static struct py_value *get_block_shapes(struct py *py, struct py_value **args) {
    return tl_shape_value(py, tl_as_type(args[0])->ir);
}

static struct py_value *with_element_ty(struct py *py, struct py_value **args) {
    struct tl_type type = tl_element_argument(py, args[1]);
    type.ir = ir_with_elem(tl_as_type(args[0])->ir, type.ir.elem);
    return tl_type_value(py, type);
}

static struct py_value *codegen_name(struct py *py, struct py_value **args) {
    kiln_dtype dtype = tl_as_dtype(args[0]);
    return py_str(py, dtype ? dtypes[dtype].name : py_repr(py, args[0]));
}

#define TEST(name, elems)                           \
    {                                               \
        name, "self", is_among, &(const unsigned) { \
            elems                                   \
        }                                           \
    }

static const struct py_native type_methods[] = {
    TEST("is_floating", FP8_TYPES | STANDARD_FLOATS),
    TEST("is_int", SIGNED_TYPES | UNSIGNED_TYPES),
    TEST("is_int_signed", SIGNED_TYPES),
    TEST("is_int_unsigned", UNSIGNED_TYPES),
    TEST("is_standard_floating", STANDARD_FLOATS),
    TEST("is_ptr", ONLY(PTR)),
    TEST("is_bool", ONLY(I1)),
    TEST("is_int1", ONLY(I1)),
    TEST("is_int8", ONLY(I8)),
    TEST("is_int16", ONLY(I16)),
    TEST("is_int32", ONLY(I32)),
    TEST("is_int64", ONLY(I64)),
    TEST("is_uint8", ONLY(U8)),
    TEST("is_uint16", ONLY(U16)),
    TEST("is_uint32", ONLY(U32)),
    TEST("is_uint64", ONLY(U64)),
    TEST("is_fp8", FP8_TYPES),
    TEST("is_fp8e4nv", ONLY(F8E4M3)),
    TEST("is_fp8e5", ONLY(F8E5M2)),
    TEST("is_fp8e4b15", ONLY(F8E4B15)),
    TEST("is_fp8e4b8", 0),
    TEST("is_fp8e5b16", 0),
    TEST("is_fp16", ONLY(F16)),
    TEST("is_bf16", ONLY(BF16)),
    TEST("is_fp32", ONLY(F32)),
    TEST("is_fp64", ONLY(F64)),
    TEST("is_void", 0),
    {"is_block", "self", is_block, NULL},
    {"kind", "self", kind, NULL},
    {"is_const", "self", is_const, NULL},
    {"get_int_max_value", "self", get_int_max_value, NULL},
    {"get_int_min_value", "self", get_int_min_value, NULL},
    {"get_block_shapes", "self", get_block_shapes, NULL},
    {"with_element_ty", "self, element_ty", with_element_ty, NULL},
    {"codegen_name", "self", codegen_name, NULL},
    {0},
};

/* ---- Attributes ---- */

static struct py_value *block_attribute(struct py *py, struct tl_type type, const char *name) {
    if (strcmp(name, "element_ty") == 0)
        return tl_type_value(py, tl_element_type(type));
    if (strcmp(name, "shape") == 0)
        return tl_shape_value(py, type.ir);
    if (strcmp(name, "numel") == 0)
        return py_int(py, ir_element_count(type.ir));
    if (strcmp(name, "nbytes") == 0)
        return py_int(py, ir_element_count(type.ir) * (ir_width(type.ir.elem) / 8));
    return NULL;
}

static struct py_value *pointer_attribute(struct py *py, struct tl_type type, const char *name) {
    struct tl_pointee to = type.to;
    struct tl_type block = {.ir = ir_with_elem(type.ir, to.elem)};
    if (strcmp(name, "element_ty") == 0)
        return tl_type_value(py, to.is_block ? block : tl_pointed_type(to));
    if (strcmp(name, "const") == 0)
        return py_bool(to.is_const);
    if (strcmp(name, "address_space") == 0)
        return py_int(py, 1);
    return NULL;
}

static struct py_value *number_attribute(struct py *py, enum ir_elem elem, const char *name) {
    if (strcmp(name, "primitive_bitwidth") == 0)
        return py_int(py, ir_width(elem));
    if (strcmp(name, "itemsize") == 0)
        return py_int(py, ir_width(elem) / 8);
    if (ir_is_integer(elem) && strcmp(name, "int_bitwidth") == 0)
        return py_int(py, ir_width(elem));
    if (ir_is_integer(elem) && strcmp(name, "int_signedness") == 0)
        return py_int(py, !ir_is_signed(elem));
    if (ir_is_float(elem) && strcmp(name, "fp_mantissa_width") == 0)
        return py_int(py, dtypes[elem].mantissa_bits);
    if (ir_is_float(elem) && strcmp(name, "exponent_bias") == 0)
        return py_int(py, dtypes[elem].bias);
    return NULL;
}

static struct py_value *type_getattr(struct py *py, struct py_value *self, const char *name) {
    struct tl_type type = *tl_as_type(self);
    if (starts_with(name, "is_"))
        return NULL;
    if (strcmp(name, "scalar") == 0)
        return type.to.is_block ? self : tl_type_value(py, tl_element_type(type));
    if (strcmp(name, "name") == 0)
        return py_str(py, tl_type_text(py, type));
    if (type.ir.rank && !type.to.is_block)
        return block_attribute(py, type, name);
    if (type.to.depth)
        return pointer_attribute(py, type, name);
    return number_attribute(py, type.ir.elem, name);
}

static void type_repr(struct py *py, struct py_value *self, struct text *out) {
    (void)py;
    add_type(out, *tl_as_type(self));
}

static bool type_equal(struct py *py, struct py_value *self, struct py_value *other) {
    (void)py;
    return tl_same_type(*tl_as_type(self), *tl_as_type(other));
}

static void type_hash(struct py *py, struct py_value *self, struct hasher *hasher) {
    (void)py;
    hasher_add(hasher, tl_as_type(self), sizeof(struct tl_type));
}

static const struct py_foreign_class type_class = {
    .name = "dtype",
    .methods = type_methods,
    .attributes = "scalar name element_ty shape numel nbytes primitive_bitwidth itemsize "
                  "int_bitwidth fp_mantissa_width exponent_bias",
    .getattr = type_getattr,
    .repr = type_repr,
    .equal = type_equal,
    .hash = type_hash,
};
