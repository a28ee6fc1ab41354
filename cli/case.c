#include "cli/case.h"

#include "cli/files.h"
#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_ELEMENTS 0x1p48

enum {
    CASE_VERSION = 1,
    MAX_RANK = 32
};

struct case_memory {
    struct case_memory *next;
    void *block;
};

static void *keep(struct test_case *c, void *block) {
    struct case_memory *memory = allocate(1, sizeof *memory);
    *memory = (struct case_memory){c->memory, block};
    c->memory = memory;
    return block;
}

void *case_allocate(struct test_case *c, size_t count, size_t size) {
    return keep(c, allocate(count, size));
}

void case_close(struct test_case *c) {
    while (c->memory) {
        struct case_memory *memory = c->memory;
        c->memory = memory->next;
        free(memory->block);
        free(memory);
    }
    json_decref(c->document);
    *c = (struct test_case){0};
}

const struct case_arg *case_find_arg(const struct test_case *c, const char *name) {
    for (size_t i = 0; i < c->arg_count; i++)
        if (strcmp(c->args[i].name, name) == 0)
            return &c->args[i];
    return NULL;
}

const struct expectation *case_find_expectation(const struct test_case *c, const char *name) {
    for (size_t i = 0; i < c->expectation_count; i++)
        if (strcmp(c->expectations[i].name, name) == 0)
            return &c->expectations[i];
    return NULL;
}

/* ---- Members of an object ---- */

static bool wrong_member(const json_t *object, const char *key, const char *wanted) {
    if (!json_object_get(object, key))
        return failure("\"%s\" is missing", key);
    return failure("\"%s\" must be %s", key, wanted);
}

static bool read_string(const json_t *object, const char *key, const char **string) {
    *string = json_string_value(json_object_get(object, key));
    return *string || wrong_member(object, key, "a string");
}

static bool read_list(const json_t *object, const char *key, const json_t **list) {
    *list = json_object_get(object, key);
    return json_is_array(*list) || wrong_member(object, key, "a list");
}

static bool is_count(const json_t *json) {
    double number = json_number_value(json);
    return json_is_number(json) && number >= 0 && number <= MAX_ELEMENTS && number == trunc(number);
}

static bool read_count(const json_t *object, const char *key, int64_t *count) {
    const json_t *member = json_object_get(object, key);
    if (!is_count(member))
        return wrong_member(object, key, "an integer from 0 to 2^48");
    *count = (int64_t)json_number_value(member);
    return true;
}

static bool read_counts(const json_t *object, const char *key, size_t least, size_t most,
                        int64_t *counts) {
    const json_t *list;
    if (!read_list(object, key, &list))
        return false;
    if (json_array_size(list) < least || json_array_size(list) > most)
        return failure("\"%s\" cannot have %zu entries", key, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!is_count(json_array_get(list, i)))
            return wrong_member(object, key, "a list of integers from 0 to 2^48");
        counts[i] = (int64_t)json_number_value(json_array_get(list, i));
    }
    return true;
}

static bool read_real(const json_t *json, double *real) {
    static const struct {
        const char *spelling;
        double value;
    } nonfinite[] = {{"nan", NAN}, {"inf", INFINITY}, {"-inf", -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(nonfinite) && json_is_string(json); i++) {
        *real = nonfinite[i].value;
        if (strcmp(json_string_value(json), nonfinite[i].spelling) == 0)
            return true;
    }
    *real = json_is_true(json) ? 1 : json_number_value(json);
    return json_is_number(json) || json_is_boolean(json);
}

static bool read_tolerance(const json_t *object, const char *key, double *real) {
    return (read_real(json_object_get(object, key), real) && *real >= 0) ||
           wrong_member(object, key, "a number that is not negative");
}

bool case_number(const json_t *json, const struct element_type *type, union number *number) {
    if (type->kind == ELEMENT_FLOAT)
        return read_real(json, &number->real);
    double real;
    if (json_is_integer(json))
        number->integer = json_integer_value(json);
    else if (read_real(json, &real) && fabs(real) < 0x1p63 && real == trunc(real))
        number->integer = (int64_t)real;
    else
        return false;
    return true;
}

static const char *path_beside(struct test_case *c, const char *case_path, const char *name) {
    const char *slash = strrchr(case_path, '/');
    if (!slash || name[0] == '/')
        return name;
    return keep(c, format_text("%.*s%s", (int)(slash + 1 - case_path), case_path, name));
}

/* ---- Arguments ---- */

static bool read_type(const char *name, const struct element_type **type) {
    *type = element_type_named(name);
    return *type || failure("there is no type \"%s\"", name);
}

static bool read_constant(struct test_case *c, const json_t *json, kiln_arg *value) {
    const char *dtype = json_string_value(json_object_get(json, "dtype"));
    const char *function = json_string_value(json_object_get(json, "function"));
    const struct element_type *type;
    double real;
    if (json_is_null(json)) {
        *value = kiln_none();
    } else if (json_is_boolean(json)) {
        *value = kiln_bool(json_is_true(json));
    } else if (json_is_integer(json)) {
        *value = kiln_int(json_integer_value(json));
    } else if (json_is_string(json)) {
        *value = kiln_string(json_string_value(json));
    } else if (read_real(json, &real) || read_real(json_object_get(json, "float"), &real)) {
        *value = kiln_float(real);
    } else if (json_is_integer(json_object_get(json, "u64"))) {
        *value = kiln_uint((uint64_t)json_integer_value(json_object_get(json, "u64")));
    } else if (function) {
        *value = kiln_function(function);
    } else if (dtype) {
        if (!read_type(dtype, &type))
            return false;
        *value = kiln_type(type->dtype);
    } else if (json_is_array(json)) {
        kiln_arg *items = case_allocate(c, json_array_size(json), sizeof *items);
        for (size_t i = 0; i < json_array_size(json); i++)
            if (!read_constant(c, json_array_get(json, i), &items[i]))
                return false;
        *value = kiln_tuple(items, (int64_t)json_array_size(json));
    } else {
        return failure(
            "a constant is a number, a bool, a string, null, a list or {\"dtype\": ...}");
    }
    return true;
}

/* As in Triton, the kernel's annotation or else the value decides a scalar's type. */
static bool read_scalar(const json_t *json, const char *type_name, kiln_arg *value) {
    const json_t *member = json_object_get(json, "value");
    const struct element_type *type;
    union number number;
    if (!read_type(type_name, &type))
        return false;
    if (!case_number(member, type, &number))
        return wrong_member(json, "value", type->kind == ELEMENT_FLOAT ? "a number" : "an integer");
    if (type->kind == ELEMENT_FLOAT)
        *value = kiln_float(number.real);
    else if (json_is_boolean(member))
        *value = kiln_bool(json_is_true(member));
    else if (type->dtype == KILN_U64 && number.integer < 0)
        *value = kiln_uint((uint64_t)number.integer);
    else
        *value = kiln_int(number.integer);
    if (json_is_true(json_object_get(json, "force_type")))
        value->dtype = type->dtype;
    return true;
}

static bool read_values(struct test_case *c, const json_t *list, struct contents *contents) {
    contents->value_count = json_array_size(list);
    if (!json_is_array(list) || (contents->value_count == 0 && contents->count > 0))
        return failure("\"values\" must be a list that is not empty");
    union number *values = case_allocate(c, contents->value_count, sizeof *values);
    for (size_t i = 0; i < contents->value_count; i++)
        if (!case_number(json_array_get(list, i), contents->type, &values[i]))
            return failure("entry %zu of \"values\" is not of type %s", i, contents->type->name);
    contents->values = values;
    return true;
}

static bool read_fill(const json_t *fill, struct contents *contents) {
    const struct element_type *type = contents->type;
    if (json_array_size(fill) != 2 || !case_number(json_array_get(fill, 0), type, &contents->low) ||
        !case_number(json_array_get(fill, 1), type, &contents->high))
        return failure("\"fill\" must be two numbers of type %s", type->name);
    if (type->kind != ELEMENT_FLOAT && contents->low.integer > contents->high.integer)
        return failure("\"fill\" must have its lower bound first");
    return true;
}

static bool read_file(struct test_case *c, const char *path, struct contents *contents) {
    size_t size = (size_t)contents->count * contents->type->size;
    FILE *file = fopen(path, "rb");
    if (!file)
        return failure("cannot read %s: %s", path, strerror(errno));
    struct stat status;
    bool whole = fstat(fileno(file), &status) == 0 && (size_t)status.st_size == size;
    char *bytes = whole ? case_allocate(c, size, 1) : NULL;
    whole = whole && fread(bytes, 1, size, file) == size;
    fclose(file);
    contents->bytes = bytes;
    return whole || failure("%s must hold %zu bytes", path, size);
}

static bool read_contents(struct test_case *c, const char *path, const json_t *json,
                          struct contents *contents) {
    if (json_object_get(json, "values"))
        return read_values(c, json_object_get(json, "values"), contents);
    if (json_object_get(json, "fill"))
        return read_fill(json_object_get(json, "fill"), contents);
    if (!json_object_get(json, "file"))
        return failure("a buffer needs \"values\" or \"fill\"");
    const char *name;
    return read_string(json, "file", &name) && read_file(c, path_beside(c, path, name), contents);
}

/* Turns a buffer into a tensor, or a tensor descriptor, that lies within it. */
static bool read_shape(struct test_case *c, const json_t *json, kiln_arg *value) {
    int64_t *shape = case_allocate(c, 3 * MAX_RANK, sizeof *shape);
    int64_t *strides = shape + MAX_RANK, *block_shape = strides + MAX_RANK;
    size_t rank = json_array_size(json_object_get(json, "shape"));
    if (!read_counts(json, "shape", 0, MAX_RANK, shape) ||
        !read_counts(json, "stride", rank, rank, strides))
        return false;
    double extent = 1;
    for (size_t i = 0; i < rank; i++)
        extent = shape[i] ? extent + (double)(shape[i] - 1) * (double)strides[i] : -INFINITY;
    if (extent > (double)value->count)
        return failure("\"shape\" and \"stride\" reach %.0f elements, more than \"count\"", extent);
    *value = kiln_tensor(NULL, value->dtype, (int)rank, shape, strides);
    if (!json_object_get(json, "block_shape"))
        return true;
    *value = kiln_descriptor(*value, block_shape);
    value->flags = json_is_true(json_object_get(json, "pad_nan")) ? KILN_PAD_NAN : 0;
    return read_counts(json, "block_shape", rank, rank, block_shape);
}

static bool read_buffer(struct test_case *c, const char *path, const json_t *json,
                        const char *type_name, struct case_arg *arg) {
    struct contents *contents = &arg->contents;
    contents->position = (uint32_t)(arg - c->args);
    if (!read_type(type_name, &contents->type) || !read_count(json, "count", &contents->count) ||
        (json_object_get(json, "offset") && !read_count(json, "offset", &arg->offset)) ||
        !read_contents(c, path, json, contents))
        return false;
    arg->value = kiln_buffer(NULL, contents->type->dtype, contents->count);
    return !json_object_get(json, "shape") || read_shape(c, json, &arg->value);
}

static bool read_bytes(struct test_case *c, const json_t *json, kiln_arg *value) {
    const char *dtype = json_string_value(json_object_get(json, "dtype"));
    const struct element_type *type = NULL;
    struct contents contents = {.type = element_type_of(KILN_U8)};
    if ((dtype && !read_type(dtype, &type)) ||
        !read_values(c, json_object_get(json, "values"), &contents))
        return false;
    void *bytes = case_allocate(c, contents.value_count, 1);
    elements_store(contents.type, bytes, contents.values, contents.value_count);
    *value = kiln_bytes(bytes, (int64_t)contents.value_count);
    value->dtype = type ? type->dtype : 0;
    return true;
}

static bool read_tuple(struct test_case *c, const json_t *json, struct case_arg *arg) {
    const json_t *names;
    if (!read_list(json, "items", &names))
        return false;
    arg->value = kiln_tuple(NULL, (int64_t)json_array_size(names));
    arg->items = case_allocate(c, json_array_size(names), sizeof *arg->items);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || !(arg->items[i] = case_find_arg(c, name)))
            return wrong_member(json, "items", "a list of earlier arguments' names");
        c->args[arg->items[i] - c->args].is_item = true;
    }
    return true;
}

static bool read_arg(struct test_case *c, const char *path, const json_t *json,
                     struct case_arg *arg) {
    const char *type;
    if (!read_string(json, "name", &arg->name) || !read_string(json, "type", &type))
        return false;
    if (case_find_arg(c, arg->name))
        return failure("an earlier argument has the same name");
    if (type[0] == '*')
        return read_buffer(c, path, json, type + 1, arg);
    if (strcmp(type, "bytes") == 0)
        return read_bytes(c, json, &arg->value);
    if (strcmp(type, "tuple") == 0)
        return read_tuple(c, json, arg);
    if (strcmp(type, "constexpr") != 0)
        return read_scalar(json, type, &arg->value);
    const json_t *value = json_object_get(json, "value");
    return value ? read_constant(c, value, &arg->value) : failure("\"value\" is missing");
}

static bool find_owner(struct test_case *c, const json_t *list, size_t index) {
    const json_t *beside = json_object_get(json_array_get(list, index), "beside");
    const char *name = json_string_value(beside);
    const struct case_arg *owner = c->args[index].owner =
        name ? case_find_arg(c, name) : &c->args[index];
    if (beside && (!owner || !owner->contents.type ||
                   json_object_get(json_array_get(list, owner - c->args), "beside")))
        return failure("args[%zu] (%s): \"beside\" must name a buffer that is beside no other",
                       index, c->args[index].name);
    return true;
}

static bool read_args(struct test_case *c, const char *path) {
    const json_t *list;
    if (!read_list(c->document, "args", &list))
        return false;
    c->args = case_allocate(c, json_array_size(list), sizeof *c->args);
    for (; c->arg_count < json_array_size(list); c->arg_count++) {
        struct case_arg *arg = &c->args[c->arg_count];
        if (!read_arg(c, path, json_array_get(list, c->arg_count), arg))
            return failure("args[%zu] (%s): %s", c->arg_count, arg->name ? arg->name : "no name",
                           problem());
    }
    for (size_t i = 0; i < c->arg_count; i++)
        if (c->args[i].contents.type && !find_owner(c, list, i))
            return false;
    return true;
}

/* ---- Results ---- */

static bool need_buffer(const struct test_case *c, const char *name) {
    const struct case_arg *arg = case_find_arg(c, name);
    return (arg && arg->contents.type) || failure("there is no buffer named \"%s\"", name);
}

static bool read_expectation(const struct test_case *c, const json_t *json, struct expectation *e) {
    return read_string(json, "name", &e->name) && (c->is_graph || need_buffer(c, e->name)) &&
           (!case_find_expectation(c, e->name) || failure("\"%s\" is expected twice", e->name)) &&
           read_list(json, "samples", &e->samples) && read_tolerance(json, "rtol", &e->rtol) &&
           read_tolerance(json, "atol", &e->atol) && read_tolerance(json, "sum_abs", &e->sum_abs) &&
           read_tolerance(json, "sum_rtol", &e->sum_rtol) &&
           read_count(json, "nonfinite", &e->nonfinite);
}

static bool read_expectations(struct test_case *c) {
    const json_t *list;
    if (!read_list(c->document, "expect", &list))
        return false;
    c->expectations = case_allocate(c, json_array_size(list), sizeof *c->expectations);
    for (size_t i = 0; i < json_array_size(list); i++, c->expectation_count++)
        if (!read_expectation(c, json_array_get(list, i), &c->expectations[i]))
            return failure("expect[%zu]: %s", i, problem());
    return true;
}

static bool read_scratch(struct test_case *c) {
    const json_t *list = NULL;
    if (json_object_get(c->document, "scratch") && !read_list(c->document, "scratch", &list))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!need_buffer(c, name ? name : ""))
            return failure("scratch[%zu]: %s", i, problem());
        c->args[case_find_arg(c, name) - c->args].unchecked = true;
    }
    return true;
}

/* ---- Configs and grids ---- */

/* The library reads num_warps and the other options among the values. */
static bool read_config(struct test_case *c, json_t *json, kiln_config *config) {
    if (!json_is_object(json))
        return failure("a config must be an object, such as {\"BLOCK\": 64, \"num_warps\": 4}");
    kiln_named *values = case_allocate(c, json_object_size(json), sizeof *values);
    *config = (kiln_config){.values = values};
    const char *name;
    json_t *value;
    json_object_foreach(json, name, value) {
        kiln_named *named = &values[config->value_count++];
        named->name = name;
        if (!read_constant(c, value, &named->value))
            return failure("config \"%s\": %s", name, problem());
    }
    return true;
}

static bool read_tunable(struct test_case *c, const json_t *tunable) {
    const json_t *axes, *configs = NULL;
    if (!read_list(tunable, "grid", &axes) ||
        (json_object_get(tunable, "configs") && !read_list(tunable, "configs", &configs)))
        return false;
    c->tunable_grid = "";
    for (size_t i = 0; i < json_array_size(axes); i++) {
        const char *axis = json_string_value(json_array_get(axes, i));
        if (!axis)
            return wrong_member(tunable, "grid", "a list of expressions in strings");
        c->tunable_grid = keep(c, format_text("%s%s%s", c->tunable_grid, i ? ", " : "", axis));
    }
    c->tunable_config_count = (uint32_t)json_array_size(configs);
    c->tunable_configs = case_allocate(c, c->tunable_config_count, sizeof *c->tunable_configs);
    for (size_t i = 0; i < c->tunable_config_count; i++)
        if (!read_config(c, json_array_get(configs, i), &c->tunable_configs[i]))
            return false;
    return true;
}

/* Axes that a list leaves out are 1. */
static bool read_axes(const json_t *object, const char *key, int64_t axes[3]) {
    axes[1] = axes[2] = 1;
    return read_counts(object, key, 1, 3, axes);
}

static bool read_block(struct test_case *c) {
    int64_t threads[3], shared = 0;
    if (!read_axes(c->document, "block", threads) ||
        (json_object_get(c->document, "shared") && !read_count(c->document, "shared", &shared)))
        return false;
    c->block = keep(
        c, format_text("%" PRId64 ", %" PRId64 ", %" PRId64, threads[0], threads[1], threads[2]));
    c->shared = keep(c, format_text("%" PRId64, shared));
    return true;
}

static bool read_launch(struct test_case *c) {
    const json_t *tunable = json_object_get(c->document, "tunable");
    json_t *config = json_object_get(c->document, "config");
    if (json_is_true(json_object_get(c->document, "cooperative")))
        c->launch_flags = KILN_COOPERATIVE;
    return (config || failure("\"config\" is missing")) && read_config(c, config, &c->config) &&
           read_axes(c->document, "grid", c->grid) &&
           (!json_object_get(c->document, "cluster") ||
            read_axes(c->document, "cluster", c->cluster)) &&
           (!json_object_get(c->document, "block") || read_block(c)) &&
           (!tunable || read_tunable(c, tunable) || failure("tunable: %s", problem()));
}

static bool read_document(struct test_case *c, const char *path) {
    if (!read_json(path, &c->document))
        return false;
    const json_t *version = json_object_get(c->document, "version");
    if (version && json_integer_value(version) != CASE_VERSION)
        return failure("\"version\" must be %d: it may be from a newer Kiln", CASE_VERSION);
    return json_is_object(c->document) || failure("a case is a JSON object, not a list");
}

bool case_read(struct test_case *c, const char *path) {
    *c = (struct test_case){0};
    if (!read_document(c, path) || !read_string(c->document, "source", &c->source) ||
        !read_string(c->document, "kernel", &c->kernel))
        return false;
    c->source = path_beside(c, path, c->source);
    c->is_graph = strcmp(c->kernel, "call") == 0 && !json_object_get(c->document, "grid");
    return read_args(c, path) && read_expectations(c) && read_scratch(c) &&
           (c->is_graph || read_launch(c));
}
