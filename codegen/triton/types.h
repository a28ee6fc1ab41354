/* Triton's types: the IR's, plus what a pointer points to. */
#ifndef CODEGEN_TRITON_TYPES_H
#define CODEGEN_TRITON_TYPES_H

#include "codegen/ir/type.h"
#include "codegen/triton/language.h"

enum {
    TL_MAX_POINTER_DEPTH = UINT8_MAX
};

/* All zero for a type that is no pointer. */
struct tl_pointee {
    uint8_t elem;  /* the number at the end of the chain */
    uint8_t depth; /* 1 for a pointer to a number, 2 for a pointer to such a pointer... */
    bool is_const;
    bool is_block; /* the type of a block pointer, whose shape is that of what it points to */
};

struct tl_type {
    struct ir_type ir;
    struct tl_pointee to;
};

static inline struct tl_type tl_scalar_type(enum ir_elem elem) {
    return (struct tl_type){.ir = ir_scalar(elem)};
}

static inline struct tl_type tl_element_type(struct tl_type type) {
    type.to.is_block = false;
    return (struct tl_type){ir_scalar(type.ir.elem), type.to};
}

/* Bool, then integer, then float: the values of tl.dtype.KIND. */
static inline int tl_kind(enum ir_elem elem) {
    return elem == IR_I1 ? 0 : ir_is_integer(elem) ? 1 : 2;
}

struct tl_type tl_pointer_to(struct tl_type element, bool is_const);
/* The scalar type that a pointer, or each of a block of pointers, points to. */
struct tl_type tl_pointed_type(struct tl_pointee pointee);
bool tl_same_type(struct tl_type a, struct tl_type b);
bool tl_integer_fits(py_integer value, enum ir_elem elem);

struct py_value *tl_type_value(struct py *py, struct tl_type type);
/* NULL if the value is no type. */
const struct tl_type *tl_as_type(const struct py_value *value);
/* The element type that an argument names. Fails if it names none. */
struct tl_type tl_element_argument(struct py *py, struct py_value *value);
/* The type that triton.language has under this name, such as "float32", or NULL. */
struct py_value *tl_named_type(struct py *py, const char *name);
/* The type that str() spells so, such as "fp32", or NULL. */
struct py_value *tl_spelt_type(const char *spelling);
extern const char tl_type_names[];

/* The sizes, as a tuple. */
struct py_value *tl_shape_value(struct py *py, struct ir_type type);

/* For messages: "int32", "pointer<fp16>[16, 64]" and "[16, 64]". */
const char *tl_elem_text(enum ir_elem elem);
const char *tl_type_text(struct py *py, struct tl_type type);
const char *tl_shape_text(struct py *py, struct ir_type type);

#endif
