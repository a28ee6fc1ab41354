/* Python's arithmetic. An int has 128 bits, and a result that needs more is an error. */
#include "codegen/python/internal.h"

#include <math.h>

enum {
    INTEGER_BITS = 128
};

_Noreturn static void overflow(struct py *py) {
    py_fail_size(py, "the bits of an int", INTEGER_BITS);
}

static py_integer add(struct py *py, py_integer a, py_integer b) {
    if (__builtin_add_overflow(a, b, &a))
        overflow(py);
    return a;
}

static py_integer subtract(struct py *py, py_integer a, py_integer b) {
    if (__builtin_sub_overflow(a, b, &a))
        overflow(py);
    return a;
}

static py_integer multiply(struct py *py, py_integer a, py_integer b) {
    if (__builtin_mul_overflow(a, b, &a))
        overflow(py);
    return a;
}

static py_integer power(struct py *py, py_integer base, py_integer exponent) {
    py_integer result = 1;
    while (exponent) {
        if (exponent & 1)
            result = multiply(py, result, base);
        exponent >>= 1;
        if (exponent)
            base = multiply(py, base, base);
    }
    return result;
}

static py_integer floor_divide(struct py *py, py_integer a, py_integer b) {
    if (b == -1)
        return subtract(py, 0, a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static py_integer modulo(py_integer a, py_integer b) {
    py_integer remainder = b == -1 ? 0 : a % b;
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static py_integer shift(struct py *py, enum py_operator op, py_integer a, py_integer count) {
    if (count < 0)
        py_raise(py, "ValueError", "negative shift count");
    if (op == PY_OP_RSHIFT)
        return a >> MIN(count, INTEGER_BITS - 1);
    for (; a != 0 && count > 0; count--)
        a = add(py, a, a);
    return a;
}

static double float_modulo(double a, double b) {
    double remainder = fmod(a, b);
    if (remainder == 0)
        return copysign(0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/* Dividing what is left after the remainder keeps a == (a // b) * b + a % b as nearly as can be. */
static double float_floor_divide(double a, double b) {
    double remainder = fmod(a, b);
    double quotient = round((a - remainder) / b);
    if (remainder != 0 && (remainder < 0) != (b < 0))
        quotient -= 1;
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static double float_power(struct py *py, double a, double b) {
    bool finite = isfinite(a) && isfinite(b);
    if (finite && a == 0 && b < 0)
        py_raise(py, "ZeroDivisionError", "zero cannot be raised to a negative power");
    if (finite && a < 0 && b != floor(b))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "complex numbers are not supported");
    double result = pow(a, b);
    if (finite && isinf(result))
        py_raise(py, "OverflowError", "the result is too large for a float");
    return result;
}

static struct py_value *float_binary(struct py *py, enum py_operator op, double a, double b) {
    switch (op) {
    case PY_OP_ADD:
        return py_float(py, a + b);
    case PY_OP_SUB:
        return py_float(py, a - b);
    case PY_OP_MUL:
        return py_float(py, a * b);
    case PY_OP_DIV:
        return py_float(py, a / b);
    case PY_OP_FLOOR_DIV:
        return py_float(py, float_floor_divide(a, b));
    case PY_OP_MOD:
        return py_float(py, float_modulo(a, b));
    case PY_OP_POW:
        return py_float(py, float_power(py, a, b));
    default:
        return NULL;
    }
}

__extension__ typedef unsigned __int128 magnitude;

static magnitude magnitude_of(py_integer a) {
    return a < 0 ? -(magnitude)a : (magnitude)a;
}

/* Long division, so that ints too wide for a double are still rounded only once. */
static double true_divide(py_integer a, py_integer b) {
    magnitude divisor = magnitude_of(b);
    magnitude quotient = magnitude_of(a) / divisor;
    magnitude remainder = magnitude_of(a) % divisor;
    int exponent = 0;
    for (; remainder && quotient >> 56 == 0; exponent--) {
        remainder <<= 1;
        quotient = quotient << 1 | (remainder >= divisor);
        remainder -= remainder >= divisor ? divisor : 0;
    }
    double result = ldexp((double)(quotient | (remainder != 0)), exponent);
    return (a < 0) != (b < 0) ? -result : result;
}

static struct py_value *integer_binary(struct py *py, enum py_operator op, py_integer a,
                                       py_integer b) {
    switch (op) {
    case PY_OP_ADD:
        return py_int(py, add(py, a, b));
    case PY_OP_SUB:
        return py_int(py, subtract(py, a, b));
    case PY_OP_MUL:
        return py_int(py, multiply(py, a, b));
    case PY_OP_DIV:
        return py_float(py, true_divide(a, b));
    case PY_OP_FLOOR_DIV:
        return py_int(py, floor_divide(py, a, b));
    case PY_OP_MOD:
        return py_int(py, modulo(a, b));
    case PY_OP_POW:
        return b < 0 ? float_binary(py, op, (double)a, (double)b) : py_int(py, power(py, a, b));
    case PY_OP_LSHIFT:
    case PY_OP_RSHIFT:
        return py_int(py, shift(py, op, a, b));
    case PY_OP_BIT_AND:
        return py_int(py, a & b);
    case PY_OP_BIT_OR:
        return py_int(py, a | b);
    case PY_OP_BIT_XOR:
        return py_int(py, a ^ b);
    default:
        return NULL;
    }
}

struct py_value *py_number_binary(struct py *py, enum py_operator op, struct py_value *a,
                                  struct py_value *b) {
    if ((op == PY_OP_DIV || op == PY_OP_FLOOR_DIV || op == PY_OP_MOD) && !py_truth(py, b))
        py_raise(py, "ZeroDivisionError", "division by zero");
    if (a->kind == PY_FLOAT || b->kind == PY_FLOAT)
        return float_binary(py, op, py_as_double(py, a), py_as_double(py, b));
    struct py_value *result = integer_binary(py, op, a->integer, b->integer);
    bool is_logical = op == PY_OP_BIT_AND || op == PY_OP_BIT_OR || op == PY_OP_BIT_XOR;
    if (result && is_logical && a->kind == PY_BOOL && b->kind == PY_BOOL)
        return py_bool(result->integer);
    return result;
}

struct py_value *py_number_unary(struct py *py, enum py_operator op, struct py_value *operand) {
    if (operand->kind == PY_FLOAT && op == PY_OP_INVERT)
        return NULL;
    if (operand->kind == PY_FLOAT)
        return op == PY_OP_NEG ? py_float(py, -operand->real) : operand;
    if (op == PY_OP_NEG)
        return py_int(py, subtract(py, 0, operand->integer));
    return py_int(py, op == PY_OP_INVERT ? ~operand->integer : operand->integer);
}

/* Exact, where converting the int would round it. */
static int order_integer_and_float(py_integer a, double b) {
    if (isnan(b))
        return 2;
    if (b >= 0x1p127 || b < -0x1p127)
        return b > 0 ? -1 : 1;
    py_integer whole = (py_integer)floor(b);
    if (a != whole)
        return a < whole ? -1 : 1;
    return b == floor(b) ? 0 : -1;
}

int py_number_order(const struct py_value *a, const struct py_value *b) {
    if (py_is_int(a) && py_is_int(b))
        return (a->integer > b->integer) - (a->integer < b->integer);
    if (py_is_int(a))
        return order_integer_and_float(a->integer, b->real);
    if (py_is_int(b))
        return isnan(a->real) ? 2 : -order_integer_and_float(b->integer, a->real);
    if (isnan(a->real) || isnan(b->real))
        return 2;
    return (a->real > b->real) - (a->real < b->real);
}

py_integer py_truncate(struct py *py, double real) {
    if (isnan(real))
        py_raise(py, "ValueError", "cannot convert float NaN to integer");
    if (isinf(real))
        py_raise(py, "OverflowError", "cannot convert float infinity to integer");
    if (real >= 0x1p127 || real < -0x1p127)
        overflow(py);
    return (py_integer)real;
}

static int prefix_base(const char *text) {
    if (text[0] != '0')
        return 0;
    int letter = text[1] | ('a' ^ 'A');
    return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
}

bool py_parse_integer(struct py *py, const char *text, int base, py_integer *result) {
    text += strspn(text, PY_SPACES);
    int sign = *text == '-' ? -1 : 1;
    text += *text == '-' || *text == '+';
    int prefixed = prefix_base(text);
    if (prefixed && (base == 0 || base == prefixed)) {
        base = prefixed;
        text += text[2] == '_' ? 3 : 2;
    }
    base = base ? base : 10;

    *result = 0;
    for (;;) {
        if (digit_value(*text) >= base)
            return false;
        py_charge(py, 1);
        *result = add(py, multiply(py, *result, base), (py_integer)sign * digit_value(*text++));
        if (*text == '_')
            text++;
        else if (digit_value(*text) >= base)
            return text[strspn(text, PY_SPACES)] == '\0';
    }
}
