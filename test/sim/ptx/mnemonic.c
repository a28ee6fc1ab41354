/* From an instruction's dotted name to its opcode and modifiers. */
#include "test/sim/ptx/program.h"

#include <ctype.h>

const struct opcode_info opcode_info[OP_COUNT] = {
#define AS_INFO(id, name, handler, operands, target, traits) {name, operands, target, traits},
    OPCODES(AS_INFO)
#undef AS_INFO
};

enum field {
    FIELD_TYPE,
    FIELD_FLAG,
    FIELD_MODE,
    FIELD_SPACE,
    FIELD_ROUNDING,
    FIELD_INTEGRAL_ROUNDING,
    FIELD_COMPARISON,
    FIELD_VECTOR,
};

#define AS_TYPE(id, name, ...) {name, FIELD_TYPE, TYPE_##id},
#define AS_FLAG(id, name) {name, FIELD_FLAG, FLAG_##id},
#define AS_MODE(id, name) {name, FIELD_MODE, MODE_##id},

static const struct modifier {
    const char *name;
    enum field field;
    int value;
} modifiers[] = {
    /* clang-format off */
    TYPES(AS_TYPE)
    FLAGS(AS_FLAG)
    MODES(AS_MODE)
    /* clang-format on */
    {"global", FIELD_SPACE, SPACE_GLOBAL},
    {"shared", FIELD_SPACE, SPACE_SHARED},
    {"shared::cta", FIELD_SPACE, SPACE_SHARED},
    {"shared::cluster", FIELD_SPACE, SPACE_SHARED},
    {"local", FIELD_SPACE, SPACE_LOCAL},
    {"const", FIELD_SPACE, SPACE_CONST},
    {"param", FIELD_SPACE, SPACE_PARAM},
    {"param::entry", FIELD_SPACE, SPACE_PARAM},
    {"param::func", FIELD_SPACE, SPACE_PARAM},
    {"rn", FIELD_ROUNDING, ROUND_EVEN},
    {"rz", FIELD_ROUNDING, ROUND_ZERO},
    {"rm", FIELD_ROUNDING, ROUND_DOWN},
    {"rp", FIELD_ROUNDING, ROUND_UP},
    {"rna", FIELD_ROUNDING, ROUND_AWAY},
    {"rni", FIELD_INTEGRAL_ROUNDING, ROUND_EVEN},
    {"rzi", FIELD_INTEGRAL_ROUNDING, ROUND_ZERO},
    {"rmi", FIELD_INTEGRAL_ROUNDING, ROUND_DOWN},
    {"rpi", FIELD_INTEGRAL_ROUNDING, ROUND_UP},
    {"eq", FIELD_COMPARISON, EQUAL},
    {"ne", FIELD_COMPARISON, LESS | GREATER},
    {"lt", FIELD_COMPARISON, LESS},
    {"le", FIELD_COMPARISON, LESS | EQUAL},
    {"ls", FIELD_COMPARISON, LESS | EQUAL},
    {"gt", FIELD_COMPARISON, GREATER},
    {"ge", FIELD_COMPARISON, GREATER | EQUAL},
    {"hs", FIELD_COMPARISON, GREATER | EQUAL},
    {"equ", FIELD_COMPARISON, UNORDERED | EQUAL},
    {"neu", FIELD_COMPARISON, UNORDERED | LESS | GREATER},
    {"ltu", FIELD_COMPARISON, UNORDERED | LESS},
    {"leu", FIELD_COMPARISON, UNORDERED | LESS | EQUAL},
    {"gtu", FIELD_COMPARISON, UNORDERED | GREATER},
    {"geu", FIELD_COMPARISON, UNORDERED | GREATER | EQUAL},
    {"num", FIELD_COMPARISON, LESS | EQUAL | GREATER},
    {"nan", FIELD_COMPARISON, UNORDERED},
    {"v2", FIELD_VECTOR, 2},
    {"v4", FIELD_VECTOR, 4},
    {"v8", FIELD_VECTOR, 8},
    {"x1", FIELD_VECTOR, 1},
    {"x2", FIELD_VECTOR, 2},
    {"x4", FIELD_VECTOR, 4},
    {"1d", FIELD_VECTOR, 1},
    {"2d", FIELD_VECTOR, 2},
    {"3d", FIELD_VECTOR, 3},
    {"4d", FIELD_VECTOR, 4},
    {"5d", FIELD_VECTOR, 5},
};

/* Defaults spelled out, scopes, and hints that change no result. */
/* clang-format off */
static const char *const ignored[] = {
    "sync", "aligned", "row", "col", "r", "wrap", "full", "noftz", "weak", "sc", "tile", "b1024",
    "cta", "gpu", "sys", "gl", "read", "noComplete", "wait", "launch_dependents", "bulk_group",
    "proxy", "tensormap", "tensormap::generic", "mbarrier_init", "mbarrier::complete_tx::bytes",
    "nc", "ca", "cs", "lu", "cv", "wb", "wt", "fractional", "L1", "L2",
    "L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
    "L1::no_allocate", "L2::evict_normal", "L2::evict_unchanged", "L2::evict_first",
    "L2::evict_last", "L2::64B", "L2::128B", "L2::256B",
};
/* clang-format on */

static bool spells(const char *name, const char *word, size_t length) {
    return name[0] == word[0] && strncmp(name, word, length) == 0 && name[length] == '\0';
}

static bool apply(const struct modifier *modifier, struct instruction *in) {
    switch (modifier->field) {
    case FIELD_TYPE:
        if (in->type_count == MAX_TYPES)
            return false;
        in->types[in->type_count++] = modifier->value;
        break;
    case FIELD_FLAG:
        in->flags |= UINT64_C(1) << modifier->value;
        break;
    case FIELD_MODE:
        in->mode = modifier->value;
        break;
    case FIELD_SPACE:
        if (in->space == SPACE_GENERIC)
            in->space = modifier->value;
        break;
    case FIELD_INTEGRAL_ROUNDING:
        in->flags |= UINT64_C(1) << FLAG_INTEGRAL;
        /* fall through */
    case FIELD_ROUNDING:
        in->rounding = modifier->value;
        break;
    case FIELD_COMPARISON:
        in->comparison = modifier->value;
        break;
    case FIELD_VECTOR:
        in->vector = modifier->value;
        break;
    }
    return true;
}

/* "m16n8k16" or "m8n8". */
static bool decode_shape(const char *word, size_t length, struct instruction *in) {
    const char *end = word + length;
    uint16_t *extents[] = {&in->m, &in->n, &in->k};
    for (size_t i = 0; i < COUNT(extents) && *word == "mnk"[i] && isdigit(word[1]); i++) {
        char *after;
        *extents[i] = strtoul(word + 1, &after, 10);
        word = after;
    }
    return word == end && in->n;
}

static bool decode_modifier(const char *word, size_t length, struct instruction *in) {
    for (size_t i = 0; i < COUNT(modifiers); i++)
        if (spells(modifiers[i].name, word, length))
            return apply(&modifiers[i], in);
    for (size_t i = 0; i < COUNT(ignored); i++)
        if (spells(ignored[i], word, length))
            return true;
    return decode_shape(word, length, in);
}

/* Returns the length of the longest opcode that starts the word. */
static size_t decode_opcode(const char *word, size_t length, struct instruction *in) {
    size_t longest = 0;
    for (enum opcode opcode = 0; opcode < OP_COUNT; opcode++) {
        const char *name = opcode_info[opcode].name;
        size_t size = name[0] == word[0] ? strlen(name) : 0;
        if (size > longest && size <= length && memcmp(name, word, size) == 0 &&
            (size == length || word[size] == '.')) {
            longest = size;
            in->opcode = opcode;
        }
    }
    return longest;
}

const char *decode_mnemonic(const char *word, size_t length, struct instruction *in) {
    const char *end = word + length, *at = word + decode_opcode(word, length, in);
    if (at == word)
        return word;
    in->vector = 1;
    while (at < end) {
        const char *part = at + 1, *dot = memchr(part, '.', end - part);
        at = dot ? dot : end;
        if (!decode_modifier(part, at - part, in))
            return part;
    }
    /* In a comparison, lo and hi are the unsigned less and greater. */
    if (!in->comparison)
        in->comparison = has(in, FLAG_LO) ? LESS : has(in, FLAG_HI) ? GREATER : 0;
    return NULL;
}

static bool names_element(const struct instruction *in, enum type element) {
    for (unsigned i = 0; i < in->type_count; i++)
        if (element_of(in->types[i]) == element)
            return true;
    return false;
}

static int first_bf16_target(const struct instruction *in) {
    switch (in->opcode) {
    case OP_FMA:
    case OP_MIN:
    case OP_MAX:
    case OP_ABS:
    case OP_NEG:
    case OP_MMA:
        return 80;
    case OP_CVT:
        return names_element(in, TYPE_F32) ? 80 : 90;
    default:
        return 90;
    }
}

static int first_mma_target(const struct instruction *in) {
    bool half = in->types[1] == TYPE_F16 && in->k == 8;
    bool bytes = bits_of(in->types[1]) == 8 && in->m == 8;
    if (in->types[1] == TYPE_F64 && in->m == 16)
        return 90;
    return half || bytes ? 75 : 80;
}

static bool is_mixed_precision(const struct instruction *in) {
    bool has_form = in->opcode == OP_ADD || in->opcode == OP_SUB || in->opcode == OP_FMA;
    return has_form && in->types[0] == TYPE_F32 &&
           (in->types[1] == TYPE_F16 || in->types[1] == TYPE_BF16);
}

unsigned most_types(const struct instruction *in) {
    switch (in->opcode) {
    case OP_MMA:
        return 4;
    case OP_WGMMA:
        return 3;
    case OP_CVT:
    case OP_SET:
    case OP_DP2A:
    case OP_DP4A:
        return 2;
    default:
        return is_mixed_precision(in) ? 2 : 1;
    }
}

int first_target(const struct instruction *in) {
    bool atomic = in->opcode == OP_ATOM || in->opcode == OP_RED;
    bool extremum = in->opcode == OP_MIN || in->opcode == OP_MAX;
    bool half_pair = in->opcode == OP_CVT && in->types[0] == TYPE_F16X2;
    int target = (int)opcode_info[in->opcode].first_target;
    if (has(in, FLAG_NAN) || has(in, FLAG_RELU) || has(in, FLAG_CACHE_HINT) || half_pair ||
        names_element(in, TYPE_TF32) || (extremum && names_element(in, TYPE_F16)))
        target = MAX(target, 80);
    if (names_element(in, TYPE_E4M3) || names_element(in, TYPE_E5M2))
        target = MAX(target, 89);
    if ((atomic && in->vector > 1) || has(in, FLAG_EXPECT_TX))
        target = MAX(target, 90);
    if (is_mixed_precision(in) || in->types[0] == TYPE_F32X2 ||
        in->vector * bytes_of(in->types[0]) > 16)
        target = MAX(target, 100);
    if (names_element(in, TYPE_BF16))
        target = MAX(target, first_bf16_target(in));
    if (in->opcode == OP_MMA)
        target = MAX(target, first_mma_target(in));
    return target;
}
