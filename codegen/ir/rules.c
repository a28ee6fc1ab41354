/* Strides and residues are modular, so they pass through addition and multiplication untouched by
 * wrapping. Division, comparison and widening look at the true value instead. They rest on one
 * idea, the split: where a value is 2^m H + L, with L inside [0, 2^m) and some index bits moving L
 * alone, nothing that depends only on H can change along those bits. */
#include "codegen/ir/rules.h"

#include "base/bits.h"

static wide_int type_least(enum ir_elem elem) {
    return ir_is_signed(elem) ? -((wide_int)1 << (ir_width(elem) - 1)) : 0;
}

static wide_int type_most(enum ir_elem elem) {
    return ((wide_int)1 << (ir_width(elem) - ir_is_signed(elem))) - 1;
}

static wide_int read_bits(enum ir_elem elem, uint64_t bits) {
    return ir_is_signed(elem) ? (wide_int)sign_extend(bits, ir_width(elem)) : (wide_int)bits;
}

uint32_t facts_constant_bits(const struct facts *facts) {
    uint32_t bits = 0;
    EACH_BIT (bit, facts->known)
        bits |= (uint32_t)(facts->strides[bit] == 0) << bit;
    return bits;
}

int64_t facts_distance(const struct facts *facts, uint32_t bits) {
    uint64_t sum = 0;
    EACH_BIT (bit, bits)
        sum += (uint64_t)facts->strides[bit];
    return (int64_t)sum;
}

int facts_alignment(const struct facts *facts, uint32_t bits) {
    struct facts rest = facts_keep(*facts, bits);
    return MIN(rest.low_bits, trailing_zeros(rest.residue));
}

int facts_run(const struct facts *facts, int64_t unit, int8_t bits[IR_MAX_INDEX_BITS]) {
    for (int length = 0; length < IR_MAX_INDEX_BITS; length++) {
        bits[length] = -1;
        EACH_BIT (bit, facts->known) {
            if (facts->strides[bit] == unit << length && bits[length] < 0)
                bits[length] = (int8_t)bit;
        }
        if (bits[length] < 0)
            return length;
    }
    return IR_MAX_INDEX_BITS;
}

struct facts facts_unknown(struct ir_type type) {
    return (struct facts){.least = type_least(type.elem), .most = type_most(type.elem)};
}

struct facts facts_constant(struct ir_type type, uint64_t bits) {
    struct facts facts = facts_unknown(type);
    facts.known = ir_index_mask(type);
    if (!ir_is_float(type.elem)) {
        facts.low_bits = ir_width(type.elem);
        facts.residue = bits;
        facts.least = facts.most = read_bits(type.elem, bits);
    }
    return facts;
}

struct facts facts_keep(struct facts facts, uint32_t keep) {
    EACH_BIT (bit, facts.known & ~keep) {
        facts.low_bits = MIN(facts.low_bits, trailing_zeros((uint64_t)facts.strides[bit]));
        facts.strides[bit] = 0;
    }
    facts.known &= keep;
    facts.residue &= low_bits(facts.low_bits);
    return facts;
}

static uint32_t equal_strides(const struct facts *a, const struct facts *b) {
    uint32_t bits = 0;
    EACH_BIT (bit, a->known & b->known)
        bits |= (uint32_t)(a->strides[bit] == b->strides[bit]) << bit;
    return bits;
}

static struct facts either_along(const struct facts *a, const struct facts *b, uint32_t keep) {
    struct facts x = facts_keep(*a, keep);
    struct facts y = facts_keep(*b, keep);
    x.low_bits = MIN(MIN(x.low_bits, y.low_bits), trailing_zeros(x.residue ^ y.residue));
    x.residue &= low_bits(x.low_bits);
    x.least = MIN(x.least, y.least);
    x.most = MAX(x.most, y.most);
    return x;
}

struct facts facts_either(const struct facts *a, const struct facts *b) {
    return either_along(a, b, equal_strides(a, b));
}

struct facts facts_settle(struct facts facts, struct ir_type type) {
    int width = ir_width(type.elem);
    EACH_BIT (bit, facts.known)
        facts.strides[bit] = sign_extend((uint64_t)facts.strides[bit], width);
    if (ir_is_float(type.elem))
        return (struct facts){.known = facts_constant_bits(&facts)};
    facts.low_bits = MIN(facts.low_bits, width);
    facts.residue &= low_bits(facts.low_bits);
    if (facts.least < type_least(type.elem) || facts.most > type_most(type.elem)) {
        facts.least = type_least(type.elem);
        facts.most = type_most(type.elem);
    }
    struct facts every = facts_keep(facts, 0);
    wide_int mask = low_bits(every.low_bits);
    wide_int least = facts.least + (((wide_int)every.residue - facts.least) & mask);
    wide_int most = facts.most - ((facts.most - (wide_int)every.residue) & mask);
    /* An empty range belongs to code that never runs. */
    if (least > most)
        return facts;
    if (least == most)
        return facts_constant(type, (uint64_t)least & low_bits(width));
    facts.least = least;
    facts.most = most;
    return facts;
}

static bool is_exact(const struct facts *facts) {
    return facts->least == facts->most;
}

/* Whether strides are true differences, and not only so modulo 2^width. */
static bool strides_are_true(const struct facts *facts, int width) {
    return facts->most - facts->least < (wide_int)1 << (width - 1);
}

struct split {
    uint32_t bits;       /* that move L alone, those of stride 0 among them */
    int64_t least, most; /* of L */
};

static bool split_at(const struct facts *facts, int m, struct split *split) {
    if (m > facts->low_bits)
        return false;
    int64_t size = INT64_C(1) << m;
    int64_t base = (int64_t)(facts->residue & low_bits(m));
    *split = (struct split){0, base, base};
    EACH_BIT (bit, facts->known) {
        int64_t stride = facts->strides[bit];
        if (stride > -size && stride < size) {
            split->bits |= 1U << bit;
            *(stride < 0 ? &split->least : &split->most) += stride;
        } else if (stride % size) {
            return false;
        }
    }
    return split->least >= 0 && split->most < size;
}

enum {
    HIGHEST_SPLIT = 40
};

/* The highest split at or below bit `m`, which is returned. There is always one at bit 0. */
static int split_below(const struct facts *facts, int m, struct split *split) {
    m = MIN(MIN(m, facts->low_bits), HIGHEST_SPLIT);
    while (!split_at(facts, m, split))
        m--;
    return m;
}

static struct facts add(const struct facts *a, const struct facts *b) {
    struct facts sum = facts_keep(*a, b->known);
    struct facts y = facts_keep(*b, a->known);
    EACH_BIT (bit, sum.known)
        sum.strides[bit] = (int64_t)((uint64_t)sum.strides[bit] + (uint64_t)y.strides[bit]);
    sum.low_bits = MIN(sum.low_bits, y.low_bits);
    sum.residue += y.residue;
    sum.least += y.least;
    sum.most += y.most;
    return sum;
}

/* The range may pass the type's, for facts_settle to notice. */
static void multiply_ranges(struct facts *product, const struct facts *a, const struct facts *b) {
    const wide_int huge = (wide_int)1 << 100;
    wide_int least = huge;
    wide_int most = -huge;
    for (int corner = 0; corner < 4; corner++) {
        wide_int x = 0;
        if (__builtin_mul_overflow(corner & 1 ? a->least : a->most, corner & 2 ? b->least : b->most,
                                   &x))
            x = huge;
        least = MIN(least, MAX(x, -huge));
        most = MAX(most, MIN(x, huge));
    }
    product->least = least;
    product->most = most;
}

static struct facts scale(const struct facts *a, wide_int factor) {
    struct facts product = *a;
    EACH_BIT (bit, a->known)
        product.strides[bit] = (int64_t)((uint64_t)a->strides[bit] * (uint64_t)factor);
    product.low_bits = MIN(a->low_bits + trailing_zeros((uint64_t)factor), 64);
    product.residue *= (uint64_t)factor;
    multiply_ranges(&product, a, &(struct facts){.least = factor, .most = factor});
    return product;
}

static struct facts multiply(const struct facts *a, const struct facts *b, uint32_t constant) {
    if (is_exact(a) || is_exact(b))
        return is_exact(b) ? scale(a, b->least) : scale(b, a->least);
    struct facts x = facts_keep(*a, constant);
    struct facts y = facts_keep(*b, constant);
    struct facts product = {.known = constant, .residue = x.residue * y.residue};
    product.low_bits =
        MIN(MIN(x.low_bits + facts_alignment(&y, 0), y.low_bits + facts_alignment(&x, 0)), 64);
    multiply_ranges(&product, a, b);
    return product;
}

/* The bits whose strides `divisor` divides. */
static uint32_t whole_steps(const struct facts *x, int width, const struct facts *divisor) {
    uint32_t bits = 0;
    if (!is_exact(divisor) || divisor->least <= 0 || !strides_are_true(x, width))
        return 0;
    EACH_BIT (bit, x->known)
        bits |= (uint32_t)(x->strides[bit] % divisor->least == 0) << bit;
    return bits;
}

/* The strides and low bits of a division that rounds down. */
static struct facts floor_quotient(const struct facts *a, const struct facts *b, int width) {
    struct facts x = facts_keep(*a, facts_constant_bits(b));
    struct split split;
    split_below(&x, MIN(facts_alignment(b, 0), width - 1), &split);
    uint32_t whole = whole_steps(&x, width, b);
    struct facts quotient = {.known = split.bits | whole};
    EACH_BIT (bit, whole)
        quotient.strides[bit] = (int64_t)(x.strides[bit] / b->least);
    x = facts_keep(x, quotient.known);
    int shift = trailing_zeros((uint64_t)b->least);
    if (is_exact(b) && shift < x.low_bits && b->least == (wide_int)1 << shift) {
        quotient.low_bits = x.low_bits - shift;
        quotient.residue = x.residue >> shift;
    }
    return quotient;
}

static struct facts floor_remainder(const struct facts *a, const struct facts *b, int width) {
    struct facts x = facts_keep(*a, facts_constant_bits(b));
    struct split split;
    int alignment = MIN(facts_alignment(b, 0), width - 1);
    split_below(&x, alignment, &split);
    uint32_t whole = whole_steps(&x, width, b);
    EACH_BIT (bit, whole)
        x.strides[bit] = 0;
    struct facts rest = facts_keep(x, split.bits | whole);
    rest.low_bits = MIN(rest.low_bits, alignment);
    return rest;
}

static wide_int largest_magnitude(const struct facts *facts) {
    return MAX(-facts->least, facts->most);
}

/* A divisor that may be 0 makes the result unspecified, so any fact about it will do. */
static struct facts divide(const struct facts *a, const struct facts *b, int width,
                           uint32_t constant) {
    struct facts quotient = {.known = constant};
    if (a->least >= 0)
        quotient = floor_quotient(a, b, width);
    if (b->least >= 0 && b->most > 0) {
        wide_int smallest = MAX(b->least, 1);
        quotient.least = MIN(a->least / smallest, a->least / b->most);
        quotient.most = MAX(a->most / smallest, a->most / b->most);
    } else {
        quotient.most = largest_magnitude(a);
        quotient.least = -quotient.most;
    }
    return quotient;
}

static struct facts remainder_of(const struct facts *a, const struct facts *b, int width,
                                 uint32_t constant) {
    if (a->least >= 0 && a->most < b->least)
        return *a;
    struct facts rest = facts_keep(*a, constant);
    rest.low_bits = MIN(rest.low_bits, facts_alignment(b, 0));
    if (a->least >= 0)
        rest = floor_remainder(a, b, width);
    wide_int bound = MAX(largest_magnitude(b) - 1, 0);
    rest.least = MAX(MIN(a->least, 0), -bound);
    rest.most = MIN(MAX(a->most, 0), bound);
    return rest;
}

/* A step that is short beside the divisor seldom crosses a multiple of it. It then adds nothing to
 * the quotient, and itself to the remainder: `share` is 0 or 1. */
static struct facts guess_short_steps(struct facts result, const struct facts *a,
                                      const struct facts *divisor, int share) {
    EACH_BIT (bit, a->known & facts_constant_bits(divisor) & ~result.known) {
        if (a->strides[bit] > 0 && a->strides[bit] <= divisor->most / 4) {
            result.known |= 1U << bit;
            result.strides[bit] = share * a->strides[bit];
        }
    }
    return result;
}

static struct facts power_of_two(struct ir_type type, int exponent) {
    return facts_constant(ir_with_elem(type, IR_U64), UINT64_C(1) << exponent);
}

static struct facts shift_right(const struct facts *a, struct ir_type type, int count) {
    struct facts divisor = power_of_two(type, count);
    struct facts quotient = floor_quotient(a, &divisor, ir_width(type.elem));
    quotient.least = a->least >> count;
    quotient.most = a->most >> count;
    return quotient;
}

static struct facts bitwise(const struct ir_op *op, const struct facts *a, const struct facts *b,
                            uint32_t constant) {
    struct ir_type type = op->results[0]->type;
    struct facts x = facts_keep(*a, constant);
    struct facts y = facts_keep(*b, constant);
    struct facts result = facts_unknown(type);
    result.known = constant;
    result.low_bits = MIN(x.low_bits, y.low_bits);
    if (op->opcode != IR_AND) {
        result.residue = op->opcode == IR_OR ? x.residue | y.residue : x.residue ^ y.residue;
        if (x.least >= 0 && y.least >= 0) {
            uint64_t either = (uint64_t)(x.most | y.most);
            result.least = op->opcode == IR_OR ? MAX(x.least, y.least) : 0;
            result.most = either ? low_bits(floor_log2(either) + 1) : 0;
        }
        return result;
    }
    result.low_bits = MAX(result.low_bits, MAX(facts_alignment(&x, 0), facts_alignment(&y, 0)));
    result.residue = x.residue & y.residue;
    if (is_exact(b) && b->least > 0 && is_power_of_two((uint64_t)b->least + 1)) {
        struct facts divisor = power_of_two(type, floor_log2((uint64_t)b->least + 1));
        result = floor_remainder(a, &divisor, ir_width(type.elem));
    }
    if (x.least >= 0 || y.least >= 0) {
        result.least = 0;
        result.most = MIN(x.least >= 0 ? x.most : y.most, y.least >= 0 ? y.most : x.most);
    }
    return result;
}

/* The bits along which a < b cannot change: those that move only L, where the L's are ordered. */
static uint32_t steady_order(const struct facts *a, const struct facts *b, int width) {
    uint32_t best = 0;
    for (int m = MIN(MIN(a->low_bits, b->low_bits), MIN(width - 1, HIGHEST_SPLIT)); m > 0; m--) {
        struct split x;
        struct split y;
        if (split_at(a, m, &x) && split_at(b, m, &y) && (x.most < y.least || x.least >= y.most))
            best |= x.bits & y.bits;
    }
    return best;
}

static struct facts less_than(const struct facts *a, const struct facts *b, int width,
                              uint32_t constant) {
    return (struct facts){.known = constant | steady_order(a, b, width),
                          .least = a->most < b->least,
                          .most = a->least < b->most};
}

static struct facts equal(const struct facts *a, const struct facts *b) {
    return (struct facts){.known = equal_strides(a, b),
                          .least = is_exact(a) && is_exact(b) && a->least == b->least,
                          .most = a->least <= b->most && b->least <= a->most};
}

static struct facts negate(struct facts truth) {
    return (struct facts){.known = truth.known, .least = !truth.most, .most = !truth.least};
}

/* The same number, as far as a wider type can hold it. */
static struct facts widen(const struct facts_table *table, const struct facts *a, int width) {
    if (width > 1 && (table->guesses || strides_are_true(a, width)))
        return *a;
    struct split split;
    split_below(a, width - 1, &split);
    return facts_keep(*a, split.bits);
}

static struct facts choose(const struct facts *condition, const struct facts *a,
                           const struct facts *b) {
    if (is_exact(condition))
        return condition->least ? *a : *b;
    return either_along(a, b, equal_strides(a, b) & facts_constant_bits(condition));
}

static struct facts extreme(bool is_min, const struct facts *a, const struct facts *b, int width,
                            uint32_t constant) {
    struct facts order = less_than(a, b, width, constant);
    struct facts result = is_min ? choose(&order, a, b) : choose(&order, b, a);
    result.least = is_min ? MIN(a->least, b->least) : MAX(a->least, b->least);
    result.most = is_min ? MIN(a->most, b->most) : MAX(a->most, b->most);
    return result;
}

static struct facts of_integers(const struct facts_table *table, const struct ir_op *op,
                                const struct facts *a, const struct facts *b, struct facts plain) {
    struct ir_type type = op->results[0]->type;
    int width = ir_width(op->operands[0]->type.elem);
    uint32_t constant = plain.known;
    bool counts = is_exact(b) && b->least >= 0 && b->least < width;
    struct facts term;
    switch (op->opcode) {
    case IR_ADD:
        return add(a, b);
    case IR_SUB:
        term = scale(b, -1);
        return add(a, &term);
    case IR_OFFSET:
        term = widen(table, b, ir_width(op->operands[1]->type.elem));
        term = scale(&term, op->attr.number);
        return add(a, &term);
    case IR_MUL:
        return multiply(a, b, constant);
    case IR_DIV:
        term = divide(a, b, width, constant);
        return table->guesses ? guess_short_steps(term, a, b, 0) : term;
    case IR_REM:
        term = remainder_of(a, b, width, constant);
        return table->guesses ? guess_short_steps(term, a, b, 1) : term;
    case IR_SHL:
        return counts ? scale(a, (wide_int)1 << (int)b->least) : plain;
    case IR_SHR:
        return counts ? shift_right(a, type, (int)b->least) : plain;
    case IR_AND:
    case IR_OR:
    case IR_XOR:
        return bitwise(op, a, b, constant);
    case IR_MIN:
    case IR_MAX:
        return extreme(op->opcode == IR_MIN, a, b, width, constant);
    case IR_LT:
        return less_than(a, b, width, constant);
    case IR_LE:
        return negate(less_than(b, a, width, constant));
    case IR_EQ:
        return equal(a, b);
    case IR_NE:
        return negate(equal(a, b));
    case IR_CAST:
    case IR_BITCAST:
        return ir_width(type.elem) > width ? widen(table, a, width) : *a;
    default:
        return plain;
    }
}

struct facts facts_of_elementwise(const struct facts_table *table, const struct ir_op *op) {
    struct ir_type type = op->results[0]->type;
    struct facts plain = facts_unknown(type);
    bool has_floats = ir_is_float(type.elem);
    plain.known = ir_index_mask(type);
    for (int i = 0; i < op->operand_count; i++) {
        plain.known &= facts_constant_bits(facts_of(table, op->operands[i]));
        has_floats |= ir_is_float(op->operands[i]->type.elem);
    }
    if (has_floats || !op->operand_count || !ir_has_trait(op, IR_ELEMENTWISE))
        return plain;
    const struct facts *a = facts_of(table, op->operands[0]);
    const struct facts *b = facts_of(table, op->operands[op->operand_count > 1]);
    if (op->opcode == IR_SELECT)
        return choose(a, b, facts_of(table, op->operands[2]));
    return of_integers(table, op, a, b, plain);
}
