/* Values as text: repr, str, format specifications, `%` and str.format. */
#include "codegen/python/module.h"

#include <math.h>

enum {
    WIDEST_FIELD = 1 << 16,
    REPR_STEPS = 8 /* about what writing any value costs */
};

static const char hex_digits[] = "0123456789abcdef";

void py_add_integer(struct text *out, py_integer integer, int base, const char *prefix) {
    char digits[128];
    size_t start = sizeof digits;
    text_format(out, "%s%s", integer < 0 ? "-" : "", prefix);
    do {
        int digit = (int)(integer % base);
        digits[--start] = hex_digits[digit < 0 ? -digit : digit];
        integer /= base;
    } while (integer);
    text_append(out, digits + start, sizeof digits - start);
}

static void add_quoted(struct text *out, const struct py_value *string) {
    bool prefers_double = memchr(string->string, '\'', string->length) &&
                          !memchr(string->string, '"', string->length);
    unsigned char quote = prefers_double ? '"' : '\'';
    text_format(out, "%s%c", string->kind == PY_BYTES ? "b" : "", quote);
    for (size_t i = 0; i < string->length; i++) {
        unsigned char c = (unsigned char)string->string[i];
        if (c == quote || c == '\\')
            text_append(out, (unsigned char[]){'\\', c}, 2);
        else if (c == '\n' || c == '\r' || c == '\t')
            text_add(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (c < ' ' || c == 0x7F || (c > 0x7F && string->kind == PY_BYTES))
            text_append(out, (char[]){'\\', 'x', hex_digits[c / 16], hex_digits[c % 16]}, 4);
        else
            text_append(out, &c, 1);
    }
    text_append(out, &quote, 1);
}

static void add_sequence(struct py *py, struct text *out, struct py_value *sequence) {
    const struct py_value *fields = py_tuple_fields(py, sequence);
    bool is_list = sequence->kind == PY_LIST;
    text_format(out, "%s%s", fields ? py_type_name(sequence) : "", is_list ? "[" : "(");
    for (int i = 0; i < sequence->count; i++) {
        text_add(out, i ? ", " : "");
        if (fields && i < fields->count)
            text_format(out, "%s=", py_as_string(py, fields->items[i]));
        py_add_repr(py, out, sequence->items[i]);
    }
    text_add(out, is_list ? "]" : sequence->count == 1 && !fields ? ",)" : ")");
}

static void add_table(struct py *py, struct text *out, const struct py_value *table) {
    if (table->kind == PY_SET && table->table.count == 0) {
        text_format(out, "%s()", py_type_name(table));
        return;
    }
    text_add(out, table->table.frozen ? "frozenset({" : "{");
    for (int i = 0; i < table->table.count; i++) {
        struct py_entry entry = table->table.entries[i];
        text_add(out, i ? ", " : "");
        py_add_repr(py, out, entry.key);
        if (table->kind == PY_DICT) {
            text_add(out, ": ");
            py_add_repr(py, out, entry.value);
        }
    }
    text_add(out, table->table.frozen ? "})" : "}");
}

static void add_object(struct py *py, struct text *out, struct py_value *value) {
    if (value->kind == PY_FOREIGN && value->foreign.cls->repr)
        value->foreign.cls->repr(py, value, out);
    else if (py_unwrap(py, value) != value)
        py_add_repr(py, out, py_unwrap(py, value));
    else
        text_format(out, "<%s object>", py_type_name(value));
}

static void add_plain_repr(struct py *py, struct text *out, struct py_value *value) {
    switch (value->kind) {
    case PY_NONE:
    case PY_ELLIPSIS:
        text_add(out, value->kind == PY_NONE ? "None" : "Ellipsis");
        break;
    case PY_BOOL:
        text_add(out, value->integer ? "True" : "False");
        break;
    case PY_INT:
        py_add_integer(out, value->integer, 10, "");
        break;
    case PY_FLOAT:
        py_charge(py, PY_SLOW_STEP);
        text_add_double(out, value->real);
        break;
    case PY_STR:
    case PY_BYTES:
        py_charge(py, (int64_t)value->length);
        add_quoted(out, value);
        break;
    case PY_TUPLE:
    case PY_LIST:
        add_sequence(py, out, value);
        break;
    case PY_DICT:
    case PY_SET:
        add_table(py, out, value);
        break;
    case PY_RANGE:
        text_format(out, "range(%lld, %lld", (long long)value->range.start,
                    (long long)value->range.stop);
        if (value->range.step != 1)
            text_format(out, ", %lld", (long long)value->range.step);
        text_add(out, ")");
        break;
    case PY_SLICE:
        text_format(out, "slice(%s, %s, %s)", py_repr(py, value->slice.start),
                    py_repr(py, value->slice.stop), py_repr(py, value->slice.step));
        break;
    case PY_FUNCTION:
        text_format(out, "<function %s>", value->function->name);
        break;
    case PY_NATIVE:
        text_format(out, "<built-in function %s>", value->native->name);
        break;
    case PY_MODULE:
        text_format(out, "<module '%s'>", value->module->name);
        break;
    case PY_CLASS:
        text_format(out, "<class '%s'>", value->type->name);
        break;
    default:
        add_object(py, out, value);
        break;
    }
}

void py_add_repr(struct py *py, struct text *out, struct py_value *value) {
    py_descend(py);
    py_charge(py, REPR_STEPS);
    struct py_value *own = py_call_special(py, value, "__repr__", NULL, 0);
    if (own)
        text_add(out, py_as_string(py, own));
    else
        add_plain_repr(py, out, value);
    py_ascend(py);
}

const char *py_repr(struct py *py, struct py_value *value) {
    struct text out = {.arena = py->arena};
    py_add_repr(py, &out, value);
    return text_string(&out);
}

const char *py_to_string(struct py *py, struct py_value *value) {
    struct py_value *own = py_call_special(py, value, "__str__", NULL, 0);
    if (own)
        return py_as_string(py, own);
    struct py_value *plain = py_unwrap(py, value);
    if (plain->kind == PY_STR)
        return plain->string;
    return py_repr(py, value->kind == PY_FOREIGN ? plain : value);
}

/* [[fill]align][sign][#][0][width][grouping][.precision][type] */
struct spec {
    const char *fill;
    char align, sign, grouping, type;
    bool alternate;
    int width, precision; /* -1 for no precision */
};

static int read_count(struct py *py, const char **text) {
    int count = 0;
    for (; is_digit(**text); ++*text) {
        count = 10 * count + (**text - '0');
        if (count > WIDEST_FIELD)
            py_fail_size(py, "a format's width", WIDEST_FIELD);
    }
    return count;
}

/* Takes the next character if it is one of `choices`; or gives 0. */
static char take(const char **text, const char *choices) {
    return **text && strchr(choices, **text) ? *(*text)++ : '\0';
}

static struct spec parse_spec(struct py *py, const char *whole) {
    struct spec spec = {.precision = -1};
    const char *text = whole;
    size_t first =
        *text ? py_next_character(&(struct py_value){.string = text, .length = strlen(text)}, 0)
              : 0;
    if (text[first] && strchr("<>=^", text[first])) {
        spec.fill = arena_substring(py->arena, text, first);
        text += first;
    }
    spec.align = take(&text, "<>=^");
    spec.sign = take(&text, "+- ");
    spec.alternate = take(&text, "#");
    if (take(&text, "0")) {
        spec.fill = spec.fill ? spec.fill : "0";
        spec.align = spec.align ? spec.align : '=';
    }
    spec.width = read_count(py, &text);
    spec.grouping = take(&text, ",_");
    if (take(&text, "."))
        spec.precision = read_count(py, &text);
    spec.type = take(&text, "bdeEfFgGosxX%");
    if (*text)
        py_raise(py, "ValueError", "invalid format specifier '%s'", whole);
    return spec;
}

static void add_padded(struct text *out, const struct spec *spec, char default_align,
                       const char *prefix, const char *body) {
    int64_t missing =
        spec->width - (int64_t)strlen(prefix) - py_character_count(body, strlen(body));
    int align = spec->align ? spec->align : default_align;
    int64_t before = align == '<' ? 0 : align == '^' ? missing / 2 : missing;
    text_add(out, align == '=' ? prefix : "");
    for (int64_t i = 0; i < before; i++)
        text_add(out, spec->fill ? spec->fill : " ");
    text_format(out, "%s%s", align == '=' ? "" : prefix, body);
    for (int64_t i = MAX(before, 0); i < missing; i++)
        text_add(out, spec->fill ? spec->fill : " ");
}

static const char *float_digits(struct py *py, const struct spec *spec, double real) {
    struct text out = {.arena = py->arena};
    py_charge(py, PY_SLOW_STEP + 2 * (int64_t)MAX(spec->precision, 0));
    if (!isfinite(real) || (!spec->type && spec->precision < 0)) {
        text_add_double(&out, real);
        return text_string(&out);
    }
    int precision = spec->precision < 0 ? 6 : spec->precision;
    size_t size = (size_t)precision + 320; /* DBL_MAX has 309 digits */
    char *digits = arena_alloc(py->arena, size, 1);
    if (spec->type == 'e' || spec->type == 'E')
        format_in_c_locale(digits, size, "%.*e", precision, real);
    else if (spec->type == 'f' || spec->type == 'F')
        format_in_c_locale(digits, size, "%.*f", precision, real);
    else if (spec->type == '%')
        format_in_c_locale(digits, size, "%.*f%%", precision, 100 * real);
    else
        format_in_c_locale(digits, size, "%.*g", precision, real);
    return !spec->type && !strpbrk(digits, ".e") ? arena_format(py->arena, "%s.0", digits) : digits;
}

static void add_number(struct py *py, struct text *out, const struct spec *spec,
                       struct py_value *number) {
    int base = !spec->type                ? 10
               : strchr("xX", spec->type) ? 16
               : spec->type == 'o'        ? 8
               : spec->type == 'b'        ? 2
                                          : 10;
    bool as_integer = spec->type ? strchr("bdoxX", spec->type) != NULL : py_is_int(number);
    struct text digits = {.arena = py->arena};
    if (as_integer)
        py_add_integer(&digits, py_as_integer(py, number), base, "");
    else
        text_add(&digits, float_digits(py, spec, py_as_double(py, number)));

    const char *rest = text_string(&digits);
    struct text prefix = {.arena = py->arena};
    if (take(&rest, "-"))
        text_add(&prefix, "-");
    else if (spec->sign == '+' || spec->sign == ' ')
        text_append(&prefix, &spec->sign, 1);
    if (spec->alternate && base != 10)
        text_format(&prefix, "0%c", spec->type);

    struct text body = {.arena = py->arena};
    size_t whole = as_integer ? strlen(rest) : strspn(rest, DIGITS);
    bool is_upper = spec->type >= 'A' && spec->type <= 'Z';
    for (size_t i = 0; rest[i]; i++) {
        if (spec->grouping && i && i < whole && (whole - i) % (base == 10 ? 3 : 4) == 0)
            text_append(&body, &spec->grouping, 1);
        text_format(&body, "%c", is_upper && rest[i] >= 'a' ? rest[i] - ('a' - 'A') : rest[i]);
    }
    add_padded(out, spec, '>', text_string(&prefix), text_string(&body));
}

static void add_string(struct py *py, struct text *out, const struct spec *spec,
                       const char *string) {
    struct py_value whole = {.string = string, .length = strlen(string)};
    size_t end = spec->precision < 0 ? whole.length : 0;
    for (int i = 0; i < spec->precision && end < whole.length; i++)
        end = py_next_character(&whole, end);
    add_padded(out, spec, '<', "", arena_substring(py->arena, string, end));
}

void py_add_formatted(struct py *py, struct text *out, struct py_value *value, int conversion,
                      const char *spec_text) {
    if (conversion)
        value = py_str(py, conversion == 's' ? py_to_string(py, value) : py_repr(py, value));
    if (!*spec_text) {
        text_add(out, py_to_string(py, value));
        return;
    }
    struct spec spec = parse_spec(py, spec_text);
    py_charge(py, spec.width / 4);
    if (spec.type ? spec.type != 's' : py_is_number(py_unwrap(py, value)))
        add_number(py, out, &spec, py_unwrap(py, value));
    else
        add_string(py, out, &spec, py_to_string(py, value));
}

/* Reads what follows a `%` and its key. */
static struct spec parse_percent(struct py *py, const char **text) {
    struct spec spec = {.align = '>', .precision = -1};
    for (char flag; (flag = take(text, "-+ #0"));) {
        if (flag == '-' || (flag == '0' && spec.align != '<'))
            spec.align = flag == '-' ? '<' : '=';
        else if (flag == '#')
            spec.alternate = true;
        else if (flag != '0')
            spec.sign = flag;
    }
    spec.fill = spec.align == '=' ? "0" : " ";
    spec.width = read_count(py, text);
    if (take(text, "."))
        spec.precision = read_count(py, text);
    spec.type = take(text, "dieEfFgGorsxX");
    if (!spec.type)
        py_raise(py, "ValueError", "unsupported conversion in a %% format");
    if (spec.type == 'i')
        spec.type = 'd';
    py_charge(py, spec.width / 4);
    return spec;
}

static void add_percent_field(struct py *py, struct text *out, const struct spec *spec,
                              struct py_value *value) {
    if (spec->type == 's' || spec->type == 'r')
        add_string(py, out, spec, spec->type == 's' ? py_to_string(py, value) : py_repr(py, value));
    else if (spec->type == 'd' && value->kind == PY_FLOAT)
        add_number(py, out, spec, py_int(py, py_truncate(py, value->real)));
    else
        add_number(py, out, spec, py_unwrap(py, value));
}

struct py_value *py_percent_format(struct py *py, struct py_value *format,
                                   struct py_value *values) {
    struct py_value *items = values->kind == PY_TUPLE ? values : py_tuple(py, &values, 1);
    struct text out = {.arena = py->arena};
    int used = 0;
    for (const char *text = format->string; *text;) {
        py_charge(py, 1);
        if (!take(&text, "%") || *text == '%') {
            text_append(&out, text++, 1);
            continue;
        }
        struct py_value *value = NULL;
        if (take(&text, "(")) {
            size_t length = strcspn(text, ")");
            value = py_getitem(py, values, py_substr(py, text, length));
            text += length + (text[length] != '\0');
        } else if (used < items->count) {
            value = items->items[used++];
        } else {
            py_raise(py, "TypeError", "not enough arguments for the format string");
        }
        struct spec spec = parse_percent(py, &text);
        add_percent_field(py, &out, &spec, value);
    }
    if (used < items->count && values->kind != PY_DICT)
        py_raise(py, "TypeError", "not all arguments were converted by the format string");
    return py_text_to_str(py, &out);
}

struct template {
    const char *text; /* what is left */
    struct py_value *positional, *named;
    int next;
};

/* A number if the text is one, and otherwise a str. */
static struct py_value *field_key(struct py *py, const char **text, const char *stops) {
    struct py_value *key = py_substr(py, *text, strcspn(*text, stops));
    *text += key->length;
    py_integer number = 0;
    return py_parse_integer(py, key->string, 10, &number) ? py_int(py, number) : key;
}

static struct py_value *field_value(struct py *py, struct template *template) {
    const char **text = &template->text;
    struct py_value *key = field_key(py, text, ".[!:}");
    if (key->kind == PY_STR && key->length == 0)
        key = py_int(py, template->next++);
    struct py_value *value =
        py_getitem(py, key->kind == PY_INT ? template->positional : template->named, key);
    for (char step; (step = take(text, ".["));) {
        key = field_key(py, text, step == '.' ? ".[!:}" : "]");
        value =
            step == '.' ? py_getattr(py, value, py_as_string(py, key)) : py_getitem(py, value, key);
        take(text, "]");
    }
    return value;
}

/* Expands to the end of the text, or of the field whose specification this is. */
static struct py_value *expand(struct py *py, struct template *template, bool in_spec) {
    const char **text = &template->text;
    struct text out = {.arena = py->arena};
    py_descend(py);
    while (**text && !(in_spec && **text == '}')) {
        py_charge(py, 1);
        char brace = take(text, "{}");
        if (!brace || (!in_spec && **text == brace)) {
            text_append(&out, (*text)++, 1);
            continue;
        }
        if (brace == '}')
            py_raise(py, "ValueError", "a single '}' in a format string");
        struct py_value *value = field_value(py, template);
        int conversion = take(text, "!") ? take(text, "ars") : 0;
        const char *spec = take(text, ":") ? expand(py, template, true)->string : "";
        if (!take(text, "}"))
            py_raise(py, "ValueError", "a field in a format string lacks its '}'");
        py_add_formatted(py, &out, value, conversion, spec);
    }
    py_ascend(py);
    return py_text_to_str(py, &out);
}

struct py_value *py_str_format(struct py *py, struct py_value **args) {
    return expand(py, &(struct template){args[0]->string, args[1], args[2], 0}, false);
}
