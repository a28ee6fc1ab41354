#include "codegen/ir/math.h"

#include "base/bits.h"
#include "codegen/ir/math_list.h"

#include <string.h>

enum {
    I32 = KILN_I32,
    U32 = KILN_U32,
    I64 = KILN_I64,
    U64 = KILN_U64,
    F32 = KILN_F32,
    F64 = KILN_F64,
    TEST = -1
};

#define AS_INDEX(name, symbol, result, operands, rounding, cpu) INDEX_##symbol,
enum {
    MATH_FUNCTIONS(AS_INDEX)
};

#define OPERANDS(...)                   \
    sizeof((uint8_t[]){__VA_ARGS__}), { \
        __VA_ARGS__                     \
    }
#define AS_ROW(name, symbol, result, operands, rounding, cpu)                          \
    {#name,          "__nv_" #symbol, INDEX_##symbol,   result == TEST ? I32 : result, \
     result == TEST, rounding,        OPERANDS operands},

const struct math_function math_functions[] = {MATH_FUNCTIONS(AS_ROW)};
const int math_function_count = COUNT_OF(math_functions);

const struct math_function *math_first_overload(const char *name) {
    for (int i = 0; i < math_function_count; i++)
        if (strcmp(math_functions[i].name, name) == 0)
            return &math_functions[i];
    return NULL;
}

const struct math_function *math_next_overload(const struct math_function *function) {
    int next = function->index + 1;
    if (next == math_function_count || strcmp(math_functions[next].name, function->name) != 0)
        return NULL;
    return &math_functions[next];
}

static bool takes(const struct math_function *function, const kiln_dtype *operands, int count) {
    if (function->operand_count != count)
        return false;
    for (int i = 0; i < count; i++)
        if (function->operands[i] != operands[i])
            return false;
    return true;
}

const struct math_function *math_find(const char *name, const kiln_dtype *operands, int count) {
    const struct math_function *function = math_first_overload(name);
    while (function && !takes(function, operands, count))
        function = math_next_overload(function);
    return function;
}

const struct math_function *math_find_symbol(const char *symbol) {
    for (int i = 0; i < math_function_count; i++)
        if (strcmp(math_functions[i].symbol, symbol) == 0)
            return &math_functions[i];
    return NULL;
}
