/* Loads, stores and atomics. */
#include "codegen/triton/memory.h"

static struct tl_tensor pointer_argument(struct tl_compiler *c, struct py_value *value,
                                         bool writes) {
    const struct tl_tensor *pointer = tl_as_tensor(value);
    if (!pointer || !pointer->to.depth)
        TL_FAIL(c, "tl.%s needs a pointer, not %s", py_native_name(c->py),
                tl_describe(c->py, py_unwrap(c->py, value)));
    if (writes && pointer->to.is_const)
        TL_FAIL(c, "cannot write through a pointer that is annotated tl.const");
    return *pointer;
}

/* An int1 is a byte in memory. */
static struct tl_type stored_type(struct tl_tensor pointer) {
    struct tl_type type = tl_pointed_type(pointer.to);
    return type.ir.elem == IR_I1 ? tl_scalar_type(IR_I8) : type;
}

/* An operand that follows the pointers: converted to what they hold, and of their shape. */
static struct ir_value *stored_value(struct tl_compiler *c, struct tl_tensor pointer,
                                     struct py_value *value) {
    struct ir_value *x = tl_convert(c, tl_tensor(c, value), stored_type(pointer)).value;
    return tl_stretch(c, x, pointer.value->type, "the value");
}

static struct ir_value *mask_for(struct tl_compiler *c, struct tl_tensor pointer,
                                 struct py_value *mask) {
    return tl_stretch(c, tl_mask_argument(c, mask), pointer.value->type, "the mask");
}

static void add_hints(struct tl_compiler *c, struct ir_op *op, struct py_value *caching,
                      struct py_value *eviction) {
    static const char *const for_loads[] = {"", ".ca", ".cg", ".cv", NULL};
    static const char *const for_stores[] = {"", "", ".cg", "", ".wb", ".cs", ".wt", NULL};
    static const char *const evictions[] = {"evict_normal", "evict_first", "evict_last", NULL};
    _Static_assert(IR_CACHE_CV == 3 && IR_CACHE_WT == 6 && IR_EVICT_LAST == 2, "in the IR's order");
    const char *const *cachings = op->result_count ? for_loads : for_stores;
    op->attr.memory.caching = (uint8_t)tl_choice_argument(c, caching, "cache_modifier", cachings);
    op->attr.memory.eviction =
        (uint8_t)tl_choice_argument(c, eviction, "eviction_policy", evictions);
}

static const struct tl_box *block_pointer_argument(struct tl_compiler *c, struct py_value *pointer,
                                                   struct py_value *mask,
                                                   struct py_value *boundary_check) {
    const struct tl_box *box = tl_as_box(pointer);
    if (box && tl_is_descriptor(box))
        TL_FAIL(c, "a descriptor is accessed with its own load and store methods");
    if (box && !py_is_absent(mask))
        TL_FAIL(c, "a block pointer takes boundary_check and padding_option, not mask and other");
    if (!box && tl_flag_argument(c, boundary_check, "boundary_check"))
        TL_FAIL(c, "boundary_check is for block pointers; plain pointers take a mask");
    return box;
}

static struct ir_op *load_elements(struct tl_compiler *c, struct tl_tensor pointer,
                                   struct py_value *mask, struct py_value *other) {
    struct tl_type type = stored_type(pointer);
    struct ir_value *operands[3] = {pointer.value, tl_mask_argument(c, mask)};
    if (py_is_absent(other))
        operands[2] = ir_const(&c->b, type.ir, 0);
    else
        operands[2] = tl_convert(c, tl_tensor(c, other), type).value;
    tl_broadcast_all(c, operands, 3);
    if (pointer.value->type.rank == 0 && operands[0]->type.rank > 0)
        TL_FAIL(c, "a scalar pointer cannot be loaded with a mask or other of shape %s",
                tl_shape_text(c->py, operands[0]->type));
    return ir_emit_value(&c->b, IR_LOAD, operands[2]->type, 3, operands)->op;
}

static struct py_value *load(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct py_value *mask = args[1], *other = args[2];
    const struct tl_box *box =
        block_pointer_argument(c, args[0], py_is_absent(mask) ? other : mask, args[3]);
    struct tl_type type;
    struct ir_op *op;
    if (box) {
        type = tl_scalar_type(box->ir.type.elem);
        op = tl_load_block(c, box, args[3], args[4]);
    } else {
        struct tl_tensor pointer = pointer_argument(c, args[0], false);
        if (py_is_absent(mask) && !py_is_absent(other))
            TL_FAIL(c, "'other' is the value of lanes that are masked off, so it needs a mask");
        if (tl_flag_argument(c, args[4], "padding_option"))
            TL_FAIL(c, "padding_option is for block pointers; plain pointers take 'other'");
        type = tl_pointed_type(pointer.to);
        op = load_elements(c, pointer, mask, other);
    }
    add_hints(c, op, args[5], args[6]);
    if (tl_flag_argument(c, args[7], "volatile"))
        op->attr.flags |= IR_VOLATILE;
    return tl_wrap(py, (struct tl_tensor){tl_cast(c, op->results[0], type.ir.elem), type.to});
}

static struct py_value *store(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    const struct tl_box *box = block_pointer_argument(c, args[0], args[2], args[3]);
    struct ir_op *op;
    if (box) {
        op = tl_store_block(c, box, args[1], args[3]);
    } else {
        struct tl_tensor pointer = pointer_argument(c, args[0], true);
        struct ir_value *values = stored_value(c, pointer, args[1]);
        op =
            ir_emit(&c->b, IR_STORE, IR_LIST(pointer.value, mask_for(c, pointer, args[2]), values));
    }
    add_hints(c, op, args[4], args[5]);
    return NULL;
}

/* ---- Atomics ---- */

static bool has_atomic(enum ir_atomic kind, enum ir_elem elem) {
    if (ir_width(elem) == 16)
        return kind == IR_ATOMIC_COMPARE || (kind == IR_ATOMIC_ADD && ir_is_float(elem));
    if (elem == IR_PTR)
        return kind == IR_ATOMIC_COMPARE || kind == IR_ATOMIC_EXCHANGE;
    return ir_width(elem) >= 32;
}

/* Floats order as signed integers where they are positive, and in reverse as unsigned integers
 * where they are negative. */
static struct ir_value *float_extreme(struct tl_compiler *c, const struct tl_atomic *atomic) {
    struct ir_builder *b = &c->b;
    enum ir_elem elem = atomic->values->type.elem, as_signed = ir_integer(ir_width(elem), true);
    struct tl_atomic positive = *atomic, negative = *atomic;
    positive.values = ir_bitcast(b, atomic->values, as_signed);
    negative.values = ir_bitcast(b, atomic->values, ir_integer(ir_width(elem), false));
    negative.kind = atomic->kind == IR_ATOMIC_MAX ? IR_ATOMIC_MIN : IR_ATOMIC_MAX;
    struct ir_value *is_negative = ir_binary_int(b, IR_LT, positive.values, 0);
    negative.mask = ir_binary(b, IR_AND, atomic->mask, is_negative);
    positive.mask = ir_binary(b, IR_XOR, atomic->mask, negative.mask);
    struct ir_value *old_if_positive = ir_bitcast(b, tl_emit_atomic(c, &positive), elem);
    struct ir_value *old_if_negative = ir_bitcast(b, tl_emit_atomic(c, &negative), elem);
    return ir_select(b, is_negative, old_if_negative, old_if_positive);
}

struct ir_value *tl_emit_atomic(struct tl_compiler *c, const struct tl_atomic *atomic) {
    struct ir_type type = atomic->values->type;
    if (!has_atomic(atomic->kind, type.elem))
        TL_FAIL(c, "%s does not work on %s", py_native_name(c->py), tl_elem_text(type.elem));
    if (ir_is_float(type.elem) && (atomic->kind == IR_ATOMIC_MIN || atomic->kind == IR_ATOMIC_MAX))
        return float_extreme(c, atomic);

    bool needs_only_bits = atomic->kind != IR_ATOMIC_ADD && !ir_is_integer(type.elem);
    enum ir_elem elem = needs_only_bits ? ir_integer(ir_width(type.elem), false) : type.elem;
    struct ir_value *operands[4] = {atomic->pointers, atomic->mask,
                                    ir_bitcast(&c->b, atomic->values, elem)};
    if (atomic->expected)
        operands[3] = ir_bitcast(&c->b, atomic->expected, elem);
    struct ir_value *old =
        ir_emit_value(&c->b, IR_ATOMIC, operands[2]->type, atomic->expected ? 4 : 3, operands);
    old->op->attr.memory.atomic = (uint8_t)atomic->kind;
    old->op->attr.memory.ordering = (uint8_t)atomic->ordering;
    old->op->attr.memory.scope = (uint8_t)atomic->scope;
    return ir_bitcast(&c->b, old, type.elem);
}

static struct py_value *atomic(struct py *py, struct py_value **args) {
    static const char *const orderings[] = {"acq_rel", "acquire", "release", "relaxed", NULL};
    static const char *const scopes[] = {"gpu", "cta", "sys", NULL};
    _Static_assert(IR_RELAXED == 3 && IR_SCOPE_SYSTEM == 2, "in the IR's order");
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor pointer = pointer_argument(c, args[0], true);
    struct tl_atomic access = {
        .kind = *(const enum ir_atomic *)py_native_data(py),
        .ordering = tl_choice_argument(c, args[3], "sem", orderings),
        .scope = tl_choice_argument(c, args[4], "scope", scopes),
        .pointers = pointer.value,
    };
    bool compares = access.kind == IR_ATOMIC_COMPARE;
    access.expected = compares ? stored_value(c, pointer, args[1]) : NULL;
    access.values = stored_value(c, pointer, args[compares ? 2 : 1]);
    access.mask = mask_for(c, pointer, args[compares ? 5 : 2]);
    return tl_wrap(py, (struct tl_tensor){tl_emit_atomic(c, &access), stored_type(pointer).to});
}

#define KIND(id) (&(const enum ir_atomic){IR_ATOMIC_##id})
#define UPDATE(name, id) \
    { name, "pointer, val, mask?, sem?, scope?", atomic, KIND(id) }

const struct py_native tl_memory_functions[] = {
    {"load",
     "pointer, mask?, other?, boundary_check?, padding_option?, cache_modifier?, eviction_policy?, "
     "volatile?",
     load, NULL},
    {"store", "pointer, value, mask?, boundary_check?, cache_modifier?, eviction_policy?", store,
     NULL},
    UPDATE("atomic_add", ADD),
    UPDATE("atomic_min", MIN),
    UPDATE("atomic_max", MAX),
    UPDATE("atomic_and", AND),
    UPDATE("atomic_or", OR),
    UPDATE("atomic_xor", XOR),
    UPDATE("atomic_xchg", EXCHANGE),
    {"atomic_cas", "pointer, cmp, val, sem?, scope?, *, _mask?", atomic, KIND(COMPARE)},
    {0},
};
