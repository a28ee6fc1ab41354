#include "codegen/nvrtc/types.h"

#include "base/bits.h"

#include <stdlib.h>
#include <string.h>

/* The first row of a dtype is how Kiln spells it. An alias is a typedef, or another row's type. */
static const struct {
    const char *spelling;
    kiln_dtype dtype;
    bool is_alias;
} spellings[] = {
    {"bool", KILN_BOOL, false},
    {"signed char", KILN_I8, false},
    {"int8_t", KILN_I8, true},
    {"short", KILN_I16, false},
    {"int16_t", KILN_I16, true},
    {"int", KILN_I32, false},
    {"int32_t", KILN_I32, true},
    {"long long", KILN_I64, false},
    {"long", KILN_I64, false},
    {"long long int", KILN_I64, true},
    {"int64_t", KILN_I64, true},
    {"ptrdiff_t", KILN_I64, true},
    {"unsigned char", KILN_U8, false},
    {"uint8_t", KILN_U8, true},
    {"unsigned short", KILN_U16, false},
    {"uint16_t", KILN_U16, true},
    {"unsigned", KILN_U32, false},
    {"unsigned int", KILN_U32, true},
    {"uint32_t", KILN_U32, true},
    {"unsigned long long", KILN_U64, false},
    {"unsigned long", KILN_U64, false},
    {"unsigned long long int", KILN_U64, true},
    {"uint64_t", KILN_U64, true},
    {"size_t", KILN_U64, true},
    {"__nv_fp8_e4m3", KILN_F8E4M3, false},
    {"__nv_fp8_e5m2", KILN_F8E5M2, false},
    {"__half", KILN_F16, false},
    {"half", KILN_F16, true},
    {"__nv_bfloat16", KILN_BF16, false},
    {"nv_bfloat16", KILN_BF16, true},
    {"float", KILN_F32, false},
    {"double", KILN_F64, false},
};

kiln_dtype cu_dtype_named(const char *spelling) {
    for (int i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(spellings[i].spelling, spelling) == 0)
            return spellings[i].dtype;
    return 0;
}

const char *cu_dtype_spelling(kiln_dtype dtype) {
    for (int i = 0; i < COUNT_OF(spellings); i++)
        if (spellings[i].dtype == dtype)
            return spellings[i].spelling;
    return NULL;
}

/* ---- The probe ----
 *
 * Each parameter becomes one number: a dtype, these flags, and its size. */

enum {
    FACT_DTYPE = 0xff,
    FACT_POINTER = 1 << 8,
    FACT_CONST = 1 << 9,
    FACT_HIDES_POINTERS = 1 << 10,
    FACT_ENUM = 1 << 11,
    FACT_SIZE_SHIFT = 16
};

/* Types that have no dtype, and are known to hold no address. */
static const char *const plain_types[] = {
    "void",  "char",   "short4", "ushort4", "int2",    "int3",      "int4",       "uint2", "uint3",
    "uint4", "float2", "float3", "float4",  "double2", "longlong2", "ulonglong2", "dim3",
};

/* Every name has the prefix, so that no macro of the user's can touch it. */
static const char probe[] =
    "template <class kiln_t, class = void> struct kiln_other {\n"
    "    static constexpr long kiln_v = kiln_hides; };\n"
    "template <class kiln_t> struct kiln_other<kiln_t, decltype(void(sizeof(kiln_t)))> {\n"
    "    static constexpr long kiln_v =\n"
    "        __is_enum(kiln_t) ? kiln_enum : sizeof(kiln_t) < 8 ? 0 : kiln_hides; };\n"
    "template <class kiln_t> struct kiln_item : kiln_other<kiln_t> {};\n"
    "template <class kiln_t> struct kiln_to : kiln_item<kiln_t> {};\n"
    "template <class kiln_t> struct kiln_to<volatile kiln_t> : kiln_item<kiln_t> {};\n"
    "template <class kiln_t> struct kiln_fact : kiln_item<kiln_t> {};\n"
    "template <class kiln_t> struct kiln_fact<kiln_t *> {\n"
    "    static constexpr long kiln_v = kiln_to<kiln_t>::kiln_v | kiln_pointer; };\n"
    "template <class kiln_t> struct kiln_fact<const kiln_t *> {\n"
    "    static constexpr long kiln_v = kiln_fact<kiln_t *>::kiln_v | kiln_const; };\n"
    "template <long...> struct kiln_facts {};\n"
    "template <class> struct kiln_signature;\n"
    "template <class... kiln_t> struct kiln_signature<void (*)(kiln_t...)> {\n"
    "    using kiln_all = kiln_facts<(kiln_fact<kiln_t>::kiln_v |\n"
    "                                 long(sizeof(kiln_t)) << kiln_shift)...>; };\n"
    "template <class> __device__ char kiln_probe;\n";

static void add_item(struct text *source, const char *type, int facts) {
    text_format(source,
                "template <> struct kiln_item<%s> { static constexpr long kiln_v = %d; };\n", type,
                facts);
}

void cu_probe_append(struct text *source) {
    text_format(source,
                "\n\n#line 1 \"<kiln>\"\n"
                "constexpr long kiln_pointer = %d, kiln_const = %d, kiln_hides = %d;\n"
                "constexpr long kiln_enum = %d, kiln_shift = %d;\n%s",
                FACT_POINTER, FACT_CONST, FACT_HIDES_POINTERS, FACT_ENUM, FACT_SIZE_SHIFT, probe);
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        const char *type = spellings[i].spelling;
        if (starts_with(type, "__"))
            text_format(source, "struct %s;\n", type);
        if (!spellings[i].is_alias)
            add_item(source, type, spellings[i].dtype);
    }
    for (int i = 0; i < COUNT_OF(plain_types); i++)
        add_item(source, plain_types[i], 0);
    add_item(source, "char16_t", KILN_U16);
    add_item(source, "char32_t", KILN_U32);
}

const char *cu_probe_expression(struct arena *arena, const char *kernel) {
    return arena_format(arena, "&kiln_probe<kiln_signature<decltype(&%s)>::kiln_all>", kernel);
}

static struct cu_type type_of(unsigned long facts) {
    struct cu_type type = {
        .dtype = facts & FACT_DTYPE,
        .size = (uint32_t)(facts >> FACT_SIZE_SHIFT),
        .is_const = facts & FACT_CONST,
        .hides_pointers = facts & FACT_HIDES_POINTERS,
    };
    if (facts & FACT_POINTER)
        type.form = CU_POINTER;
    else if (facts & FACT_ENUM)
        type.form = CU_INTEGER;
    else
        type.form = type.dtype ? CU_SCALAR : CU_RECORD;
    return type;
}

/* The Itanium ABI writes a template's argument of type long as "Ll", its digits, and "E". */
struct cu_types cu_probe_read(struct arena *arena, const char *mangled) {
    struct cu_types types = {0};
    const char *at = strstr(mangled, "kiln_facts");
    INVARIANT(at);
    while ((at = strstr(at + 1, "Ll")))
        PUSH(arena, types.list, type_of(strtoul(at + 2, NULL, 10)));
    return types;
}
