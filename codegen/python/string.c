/* The methods of str. Those about case and kinds of character refuse text outside ASCII. */
#include "codegen/python/internal.h"

/* Several methods share a function, and their `data` has a letter for each side that they work
 * on: "l", "r" or "lr". */
static bool on_side(const struct py *py, char side) {
    return strchr(py_native_data(py), side) != NULL;
}

static struct py_value *text_of(struct py *py, struct py_value *value) {
    py_as_string(py, value);
    value = py_unwrap(py, value);
    py_charge(py, (int64_t)(value->length / 16));
    return value;
}

static const struct py_value *ascii_of(struct py *py, struct py_value *value) {
    value = text_of(py, value);
    if ((size_t)py_length(py, value) != value->length)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "str.%s() works only on ASCII text",
                py_native_name(py));
    return value;
}

static struct py_value *part_of(struct py *py, const struct py_value *string, size_t start,
                                size_t end) {
    return py_substr(py, string->string + start, end - start);
}

static bool is_at(const struct py_value *string, size_t offset, const struct py_value *part) {
    return offset + part->length <= string->length &&
           memcmp(string->string + offset, part->string, part->length) == 0;
}

/* The offset of the first or last `part` within [start, end), or -1. */
static int64_t search(struct py *py, const struct py_value *string, size_t start, size_t end,
                      const struct py_value *part, bool from_right) {
    for (size_t i = 0; start + i + part->length <= end; i++) {
        size_t offset = from_right ? end - part->length - i : start + i;
        py_charge(py, (int64_t)((i % 16 == 0) + part->length / 256));
        if (is_at(string, offset, part))
            return (int64_t)offset;
    }
    return -1;
}

static struct py_value *change_case(struct py *py, struct py_value **args) {
    const char *name = py_native_name(py);
    const struct py_value *self = ascii_of(py, args[0]);
    char *bytes = arena_substring(py->arena, self->string, self->length);
    bool in_word = false;
    for (size_t i = 0; i < self->length; i++) {
        bool is_letter = bytes[i] && strchr(LOWER_CASE UPPER_CASE, bytes[i]);
        bool raise = same_name(name, "upper") || (i == 0 && same_name(name, "capitalize")) ||
                     (!in_word && same_name(name, "title"));
        if (is_letter)
            bytes[i] = (char)(raise ? bytes[i] & ~('a' ^ 'A') : bytes[i] | ('a' ^ 'A'));
        in_word = is_letter;
    }
    return py_shared_str(py, bytes, self->length);
}

static struct py_value *is_all_of(struct py *py, struct py_value **args) {
    const struct py_value *self = ascii_of(py, args[0]);
    return py_bool(self->length && strspn(self->string, py_native_data(py)) == self->length);
}

static struct py_value *has_case(struct py *py, struct py_value **args) {
    const char *wanted = py_native_data(py);
    const char *string = ascii_of(py, args[0])->string;
    return py_bool(strpbrk(string, wanted) &&
                   !strpbrk(string, *wanted == 'a' ? UPPER_CASE : LOWER_CASE));
}

static struct py_value *is_identifier(struct py *py, struct py_value **args) {
    const struct py_value *self = ascii_of(py, args[0]);
    return py_bool(self->length && !is_digit(self->string[0]) &&
                   strspn(self->string, LOWER_CASE UPPER_CASE DIGITS "_") == self->length);
}

static struct py_value *strip(struct py *py, struct py_value **args) {
    const struct py_value *self = text_of(py, args[0]);
    const char *unwanted = py_is_absent(args[1]) ? PY_SPACES : py_as_string(py, args[1]);
    size_t start = self->length;
    size_t end = 0;
    for (size_t i = 0, next = 0; i < self->length; i = next) {
        next = py_next_character(self, i);
        if (!memmem(unwanted, strlen(unwanted), self->string + i, next - i)) {
            start = MIN(start, i);
            end = next;
        }
    }
    start = on_side(py, 'l') ? start : 0;
    end = on_side(py, 'r') ? end : self->length;
    return part_of(py, self, start, MAX(start, end));
}

static bool has_at_edge(const struct py *py, const struct py_value *self,
                        const struct py_value *part) {
    return part->length <= self->length &&
           is_at(self, on_side(py, 'l') ? 0 : self->length - part->length, part);
}

static struct py_value *has_affix(struct py *py, struct py_value **args) {
    const struct py_value *choices =
        args[1]->kind == PY_TUPLE ? args[1] : py_tuple(py, args + 1, 1);
    for (int i = 0; i < choices->count; i++)
        if (has_at_edge(py, args[0], text_of(py, choices->items[i])))
            return py_bool(true);
    return py_bool(false);
}

static struct py_value *remove_affix(struct py *py, struct py_value **args) {
    const struct py_value *self = text_of(py, args[0]);
    const struct py_value *part = text_of(py, args[1]);
    size_t length = has_at_edge(py, self, part) ? part->length : 0;
    return on_side(py, 'l') ? part_of(py, self, length, self->length)
                            : part_of(py, self, 0, self->length - length);
}

static size_t offset_of(struct py *py, struct py_value *self, struct py_value *position,
                        size_t absent) {
    if (py_is_absent(position))
        return absent;
    int64_t count = py_as_int64(py, position);
    count += count < 0 ? py_length(py, self) : 0;
    size_t offset = 0;
    for (; count > 0 && offset < self->length; count--)
        offset = py_next_character(self, offset);
    return offset;
}

static struct py_value *find(struct py *py, struct py_value **args) {
    struct py_value *self = text_of(py, args[0]);
    int64_t offset =
        search(py, self, offset_of(py, self, args[2], 0),
               offset_of(py, self, args[3], self->length), text_of(py, args[1]), on_side(py, 'r'));
    if (offset < 0 && ends_with(py_native_name(py), "index"))
        py_raise(py, "ValueError", "substring not found");
    return py_int(py, offset < 0 ? -1 : py_character_count(self->string, (size_t)offset));
}

static struct py_value *separator_of(struct py *py, struct py_value *value) {
    value = text_of(py, value);
    if (value->length == 0)
        py_raise(py, "ValueError", "empty separator");
    return value;
}

static struct py_value *partition(struct py *py, struct py_value **args) {
    struct py_value *self = text_of(py, args[0]);
    struct py_value *separator = separator_of(py, args[1]);
    int64_t offset = search(py, self, 0, self->length, separator, on_side(py, 'r'));
    size_t start = offset >= 0 ? (size_t)offset : on_side(py, 'r') ? 0 : self->length;
    size_t end = offset >= 0 ? start + separator->length : start;
    struct py_value *parts[] = {part_of(py, self, 0, start), part_of(py, self, start, end),
                                part_of(py, self, end, self->length)};
    return py_tuple(py, parts, COUNT_OF(parts));
}

static struct py_value *split_at(struct py *py, const struct py_value *self,
                                 const struct py_value *separator, int64_t most, bool from_right) {
    struct py_value *parts = py_list(py, NULL, 0);
    size_t start = 0;
    size_t end = self->length;
    for (int64_t found; parts->count != most &&
                        (found = search(py, self, start, end, separator, from_right)) >= 0;) {
        size_t after = (size_t)found + separator->length;
        py_list_append(py, parts,
                       from_right ? part_of(py, self, after, end)
                                  : part_of(py, self, start, (size_t)found));
        *(from_right ? &end : &start) = from_right ? (size_t)found : after;
    }
    py_list_append(py, parts, part_of(py, self, start, end));
    return parts;
}

static struct py_value *split_at_spaces(struct py *py, const struct py_value *self, int64_t most,
                                        bool from_right) {
    struct py_value *parts = py_list(py, NULL, 0);
    size_t length = self->length;
    size_t word = 0; /* both it and i count from the side where splitting starts */
    for (size_t i = 0; i <= length; i++) {
        char c = i == length ? ' ' : self->string[from_right ? length - 1 - i : i];
        if (!c || !strchr(PY_SPACES, c))
            continue;
        if (word < i && parts->count == most)
            i = length;
        if (word < i)
            py_list_append(py, parts,
                           from_right ? part_of(py, self, length - i, length - word)
                                      : part_of(py, self, word, i));
        word = i + 1;
    }
    return parts;
}

static struct py_value *split(struct py *py, struct py_value **args) {
    const struct py_value *self = text_of(py, args[0]);
    int64_t most = args[2] ? py_as_int64(py, args[2]) : -1;
    bool from_right = on_side(py, 'r');
    struct py_value *parts = py_is_absent(args[1])
                                 ? split_at_spaces(py, self, most, from_right)
                                 : split_at(py, self, separator_of(py, args[1]), most, from_right);
    if (from_right)
        py_reverse(py, parts);
    return parts;
}

static struct py_value *join(struct py *py, struct py_value **args) {
    const struct py_value *items = py_items(py, args[1]);
    struct text out = {.arena = py->arena};
    for (int i = 0; i < items->count; i++) {
        const struct py_value *item = text_of(py, items->items[i]);
        text_append(&out, args[0]->string, i ? args[0]->length : 0);
        text_append(&out, item->string, item->length);
    }
    return py_text_to_str(py, &out);
}

static struct py_value *replace(struct py *py, struct py_value **args) {
    struct py_value *parts = split_at(py, text_of(py, args[0]), separator_of(py, args[1]),
                                      args[3] ? py_as_int64(py, args[3]) : -1, false);
    return join(py, (struct py_value *[]){text_of(py, args[2]), parts});
}

static struct py_value *count(struct py *py, struct py_value **args) {
    return py_int(
        py, split_at(py, text_of(py, args[0]), separator_of(py, args[1]), -1, false)->count - 1);
}

static struct py_value *split_lines(struct py *py, struct py_value **args) {
    struct py_value *newline = py_str(py, "\n");
    struct py_value *text =
        replace(py, (struct py_value *[]){args[0], py_str(py, "\r\n"), newline, NULL});
    struct py_value *lines = split_at(py, text, newline, -1, false);
    lines->count -= lines->items[lines->count - 1]->length == 0;
    return lines;
}

/* `data` is the alignment, as a format specification spells it. */
static struct py_value *pad(struct py *py, struct py_value **args) {
    const char *spec =
        arena_format(py->arena, "%s%s%lld", args[2] ? py_as_string(py, args[2]) : " ",
                     (const char *)py_native_data(py), (long long)MAX(py_as_int64(py, args[1]), 0));
    struct text out = {.arena = py->arena};
    py_add_formatted(py, &out, args[0], 0, spec);
    return py_text_to_str(py, &out);
}

static struct py_value *zero_fill(struct py *py, struct py_value **args) {
    size_t sign = args[0]->string[0] == '-' || args[0]->string[0] == '+';
    struct py_value *width = py_int(py, (py_integer)py_as_int64(py, args[1]) - sign);
    struct py_value *digits = part_of(py, args[0], sign, args[0]->length);
    return py_binary(py, PY_OP_ADD, part_of(py, args[0], 0, sign),
                     pad(py, (struct py_value *[]){digits, width, py_str(py, "0")}));
}

/* A str is kept as UTF-8 already. */
static struct py_value *recode(struct py *py, struct py_value **args) {
    const char *encoding = args[1] ? py_as_string(py, args[1]) : "utf-8";
    if (!same_name(encoding, "utf-8") && !same_name(encoding, "utf8"))
        py_fail(py, KILN_ERROR_UNSUPPORTED, "the only encoding is 'utf-8'");
    struct py_value *result = py_shared_str(py, args[0]->string, args[0]->length);
    result->kind = args[0]->kind == PY_STR ? PY_BYTES : PY_STR;
    return result;
}

static struct py_value *from_hex(struct py *py, struct py_value **args) {
    const struct py_value *text = text_of(py, args[0]);
    char *bytes = arena_alloc(py->arena, text->length / 2 + 1, 1);
    size_t count = 0;
    const char *at = text->string, *end = at + text->length;
    for (; (at += strspn(at, PY_SPACES)) < end; at += 2) {
        int high = digit_value(at[0]), low = digit_value(at[1]);
        if (high >= 16 || low >= 16)
            py_raise(py, "ValueError", "fromhex() needs pairs of hexadecimal digits");
        bytes[count++] = (char)(16 * high + low);
    }
    struct py_value *result = py_shared_str(py, bytes, count);
    result->kind = PY_BYTES;
    return result;
}

const struct py_native py_str_methods[] = {
    {"capitalize", "self", change_case, NULL},
    {"casefold", "self", change_case, NULL},
    {"center", "self, width, fill?", pad, "^"},
    {"count", "self, part", count, NULL},
    {"encode", "self, encoding?", recode, NULL},
    {"endswith", "self, suffix", has_affix, "r"},
    {"find", "self, part, start?, end?", find, "l"},
    {"format", "self, /, *args, **named", py_str_format, NULL},
    {"index", "self, part, start?, end?", find, "l"},
    {"isalnum", "self", is_all_of, LOWER_CASE UPPER_CASE DIGITS},
    {"isalpha", "self", is_all_of, LOWER_CASE UPPER_CASE},
    {"isdecimal", "self", is_all_of, DIGITS},
    {"isdigit", "self", is_all_of, DIGITS},
    {"isidentifier", "self", is_identifier, NULL},
    {"islower", "self", has_case, LOWER_CASE},
    {"isnumeric", "self", is_all_of, DIGITS},
    {"isspace", "self", is_all_of, PY_SPACES},
    {"isupper", "self", has_case, UPPER_CASE},
    {"join", "self, iterable", join, NULL},
    {"ljust", "self, width, fill?", pad, "<"},
    {"lower", "self", change_case, NULL},
    {"lstrip", "self, chars?", strip, "l"},
    {"partition", "self, sep", partition, "l"},
    {"removeprefix", "self, prefix", remove_affix, "l"},
    {"removesuffix", "self, suffix", remove_affix, "r"},
    {"replace", "self, old, new, count?", replace, NULL},
    {"rfind", "self, part, start?, end?", find, "r"},
    {"rindex", "self, part, start?, end?", find, "r"},
    {"rjust", "self, width, fill?", pad, ">"},
    {"rpartition", "self, sep", partition, "r"},
    {"rsplit", "self, sep?, maxsplit?", split, "r"},
    {"rstrip", "self, chars?", strip, "r"},
    {"split", "self, sep?, maxsplit?", split, "l"},
    {"splitlines", "self", split_lines, NULL},
    {"startswith", "self, prefix", has_affix, "l"},
    {"strip", "self, chars?", strip, "lr"},
    {"title", "self", change_case, NULL},
    {"upper", "self", change_case, NULL},
    {"zfill", "self, width", zero_fill, ">"},
    {0}};

const struct py_native py_bytes_methods[] = {
    {"decode", "self, encoding?", recode, NULL}, {"fromhex", "string", from_hex, NULL}, {0}};
