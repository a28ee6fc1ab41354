#include "lib/bundle/schema.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/build_id.h"
#include "lib/arg.h"

#include <string.h>

/* ---- Plain fields ----
 *
 * One that is zero is left out. A list of them ends with a zeroed one. */

struct field {
    const char *name;
    enum {
        NUMBER, /* unsigned, or else written as its bits */
        WORDS,  /* an array of 32-bit numbers */
        REAL,
        TEXT
    } kind;
    size_t offset, size;
};

#define FIELD(type, name, kind, member) \
    { name, kind, offsetof(type, member), sizeof(((type *)0)->member) }

static void pack_real(struct packer *packer, json_t *parent, const char *key, double real) {
    struct text text = {.arena = packer->arena};
    text_add_double(&text, real);
    pack_text(parent, key, text.bytes);
}

static void pack_words(json_t *list, const char *bytes, size_t size) {
    int32_t word;
    for (size_t at = 0; at < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        pack(list, NULL, json_integer(word));
    }
}

static void pack_fields(struct packer *packer, json_t *object, const struct field *field,
                        const void *from) {
    for (; field->name; field++) {
        const char *at = (const char *)from + field->offset;
        size_t used = field->size;
        while (used && !at[used - 1])
            used--;
        json_int_t number = 0;
        if (!used)
            continue;
        if (field->kind == WORDS)
            pack_words(pack(object, field->name, json_array()), at, used);
        else if (field->kind == REAL)
            pack_real(packer, object, field->name, *(const double *)at);
        else if (field->kind == TEXT)
            pack_text(object, field->name, *(const char *const *)at);
        else
            pack(object, field->name, json_integer(*(json_int_t *)memcpy(&number, at, used)));
    }
}

static void unpack_words(const json_t *object, const struct field *field, char *to) {
    const json_t *list = unpack(object, field->name, JSON_ARRAY);
    unpack_expect(json_array_size(list) <= field->size / sizeof(int32_t), field->name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int32_t word = (int32_t)json_integer_value(json_array_get(list, i));
        memcpy(to + i * sizeof word, &word, sizeof word);
    }
}

static void unpack_fields(const json_t *object, const struct field *field, void *to) {
    for (; field->name; field++) {
        char *at = (char *)to + field->offset;
        if (field->kind == WORDS) {
            unpack_words(object, field, at);
        } else if (field->kind == TEXT) {
            *(const char **)at = unpack_text(object, field->name);
        } else if (field->kind == REAL) {
            const char *digits = unpack_text(object, field->name);
            *(double *)at = digits ? parse_double(digits, NULL) : 0;
        } else {
            json_int_t number = json_integer_value(unpack(object, field->name, JSON_INTEGER));
            memcpy(at, &number, field->size);
        }
    }
}

/* ---- Values ---- */

static const struct field arg_fields[] = {
    FIELD(kiln_arg, "kind", NUMBER, kind),
    FIELD(kiln_arg, "dtype", NUMBER, dtype),
    {0},
};

static bool can_hold(const kiln_arg *arg) {
    for (int64_t i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        if (!can_hold(&arg->as.items[i]))
            return false;
    return arg->kind <= KILN_ARG_BYTES;
}

bool schema_can_hold(const kiln_named *values, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        if (!can_hold(&values[i].value))
            return false;
    return true;
}

static void pack_arg(struct packer *packer, json_t *object, const kiln_arg *arg) {
    pack_fields(packer, object, arg_fields, arg);
    if (arg->kind >= KILN_ARG_BOOL && arg->kind <= KILN_ARG_UINT) {
        pack(object, "integer", json_integer(arg->as.i));
    } else if (arg->kind == KILN_ARG_FLOAT) {
        pack_real(packer, object, "real", arg->as.f);
    } else if (arg->kind == KILN_ARG_STRING || arg->kind == KILN_ARG_FUNCTION) {
        pack_text(object, "text", arg->as.string);
    } else if (arg->kind == KILN_ARG_BYTES) {
        pack_blob(packer, object, "bytes", arg->as.bytes, (size_t)arg->count);
    } else if (arg->kind == KILN_ARG_TUPLE) {
        json_t *items = pack(object, "items", json_array());
        for (int64_t i = 0; i < arg->count; i++)
            pack_arg(packer, pack(items, NULL, json_object()), &arg->as.items[i]);
    }
}

static kiln_arg unpack_arg(const struct unpacker *unpacker, const json_t *object) {
    kiln_arg arg = kiln_default();
    size_t count = 0;
    unpack_fields(object, arg_fields, &arg);
    unpack_expect(arg.kind <= KILN_ARG_BYTES, "kind");
    if (arg.kind == KILN_ARG_FLOAT) {
        arg.as.f = parse_double(unpack_needed_text(object, "real"), NULL);
    } else if (arg.kind == KILN_ARG_STRING || arg.kind == KILN_ARG_FUNCTION) {
        arg.as.string = unpack_needed_text(object, "text");
    } else if (arg.kind == KILN_ARG_BYTES) {
        arg.as.bytes = unpack_blob(unpacker, object, "bytes", &count);
    } else if (arg.kind == KILN_ARG_TUPLE) {
        const json_t *list = unpack(object, "items", JSON_ARRAY);
        kiln_arg *items = NEW_ARRAY(unpacker->arena, kiln_arg, json_array_size(list));
        for (; count < json_array_size(list); count++)
            items[count] = unpack_arg(unpacker, json_array_get(list, count));
        arg.as.items = items;
    } else {
        arg.as.i = json_integer_value(unpack(object, "integer", JSON_INTEGER));
    }
    arg.count = (int64_t)count;
    return arg;
}

void pack_values(struct packer *packer, json_t *parent, const char *key, const kiln_named *values,
                 uint64_t count) {
    if (!schema_can_hold(values, count))
        fail(KILN_ERROR_UNSUPPORTED, "a bundle cannot hold an object among its `%s`", key);
    json_t *list = count ? pack(parent, key, json_array()) : NULL;
    for (uint64_t i = 0; i < count; i++) {
        json_t *object = pack(list, NULL, json_object());
        pack_text(object, "name", values[i].name);
        pack_arg(packer, object, &values[i].value);
    }
}

kiln_named *unpack_values(const struct unpacker *unpacker, const json_t *parent, const char *key,
                          uint32_t *count) {
    const json_t *list = unpack(parent, key, JSON_ARRAY);
    *count = (uint32_t)json_array_size(list);
    kiln_named *values = NEW_ARRAY(unpacker->arena, kiln_named, *count);
    for (uint32_t i = 0; i < *count; i++) {
        const json_t *object = json_array_get(list, i);
        values[i] = (kiln_named){unpack_needed_text(object, "name"), unpack_arg(unpacker, object)};
    }
    return values;
}

/* ---- Options ---- */

static const struct field config_fields[] = {
    FIELD(kiln_config, "text", TEXT, text),
    FIELD(kiln_config, "num_warps", NUMBER, num_warps),
    FIELD(kiln_config, "num_stages", NUMBER, num_stages),
    FIELD(kiln_config, "num_ctas", NUMBER, num_ctas),
    FIELD(kiln_config, "maxnreg", NUMBER, maxnreg),
    {0},
};

static const struct field kernel_fields[] = {
    FIELD(kiln_kernel_options, "key", TEXT, key),
    FIELD(kiln_kernel_options, "grid", TEXT, grid),
    FIELD(kiln_kernel_options, "extras", TEXT, extras),
    FIELD(kiln_kernel_options, "generic", TEXT, generic),
    FIELD(kiln_kernel_options, "block", TEXT, block),
    FIELD(kiln_kernel_options, "shared", TEXT, shared),
    {0},
};

static const struct field tuning_fields[] = {
    FIELD(kiln_tune_options, "flags", NUMBER, flags),
    FIELD(kiln_tune_options, "space", TEXT, space),
    FIELD(kiln_tune_options, "constraints", TEXT, constraints),
    FIELD(kiln_tune_options, "reset_to_zero", TEXT, reset_to_zero),
    FIELD(kiln_tune_options, "top_k", NUMBER, top_k),
    FIELD(kiln_tune_options, "key_limit", NUMBER, key_limit),
    FIELD(kiln_tune_options, "measure_ms", NUMBER, measure_ms),
    FIELD(kiln_tune_options, "descent_ms", NUMBER, descent_ms),
    FIELD(kiln_tune_options, "copy_limit", NUMBER, copy_limit),
    FIELD(kiln_tune_options, "tolerance", REAL, tolerance),
    {0},
};

static const struct field module_fields[] = {
    FIELD(kiln_module_options, "path", TEXT, path),
    FIELD(kiln_module_options, "search_path", TEXT, search_path),
    FIELD(kiln_module_options, "compiler_options", TEXT, compiler_options),
    {0},
};

static void own_texts(struct arena *arena, const struct field *field, void *object) {
    for (; field->name; field++) {
        const char **text = field->kind == TEXT ? (void *)((char *)object + field->offset) : NULL;
        if (text)
            *text = arena_string_or_null(arena, *text);
    }
}

static void own_options(void *data) {
    struct arena *arena = &((kiln_kernel *)data)->arena;
    kiln_kernel_options *options = &((kiln_kernel *)data)->given;
    own_texts(arena, kernel_fields, options);
    options->bound = named_copy(arena, options->bound, options->bound_count);

    kiln_config *configs = NEW_ARRAY(arena, kiln_config, options->config_count);
    for (uint32_t i = 0; i < options->config_count; i++) {
        configs[i] = options->configs[i];
        own_texts(arena, config_fields, &configs[i]);
        configs[i].values = named_copy(arena, configs[i].values, configs[i].value_count);
    }
    options->configs = configs;

    kiln_tune_options *tuning = NEW(arena, kiln_tune_options);
    INVARIANT(SIZED_READ(tuning, options->tuning, kiln_tune_options) == KILN_OK);
    own_texts(arena, tuning_fields, tuning);
    options->tuning = tuning;
}

kiln_status bundle_keep_options(kiln_kernel *kernel, const kiln_kernel_options *options) {
    kernel->given = *options;
    return protect(own_options, kernel);
}

void pack_kernel_options(struct packer *packer, json_t *object,
                         const kiln_kernel_options *options) {
    pack_fields(packer, object, kernel_fields, options);
    pack_fields(packer, object, tuning_fields, options->tuning);
    pack_values(packer, object, "bound", options->bound, options->bound_count);
    json_t *list = pack(object, "configs", json_array());
    for (uint32_t i = 0; i < options->config_count; i++) {
        const kiln_config *config = &options->configs[i];
        json_t *item = pack(list, NULL, json_object());
        pack_fields(packer, item, config_fields, config);
        pack_values(packer, item, "values", config->values, config->value_count);
    }
}

kiln_kernel_options unpack_kernel_options(const struct unpacker *unpacker, const json_t *object) {
    const json_t *list = unpack(object, "configs", JSON_ARRAY);
    kiln_config *configs = NEW_ARRAY(unpacker->arena, kiln_config, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        unpack_fields(item, config_fields, &configs[i]);
        configs[i].values = unpack_values(unpacker, item, "values", &configs[i].value_count);
    }
    kiln_tune_options *tuning = NEW(unpacker->arena, kiln_tune_options);
    tuning->size = sizeof *tuning;
    unpack_fields(object, tuning_fields, tuning);

    uint32_t bound_count;
    kiln_kernel_options options = {
        .size = sizeof options,
        .config_count = (uint32_t)json_array_size(list),
        .configs = configs,
        .bound = unpack_values(unpacker, object, "bound", &bound_count),
        .tuning = tuning,
    };
    options.bound_count = bound_count;
    unpack_fields(object, kernel_fields, &options);
    return options;
}

void pack_module_options(struct packer *packer, json_t *object,
                         const kiln_module_options *options) {
    pack_fields(packer, object, module_fields, options);
    pack_values(packer, object, "values", options->values, options->value_count);
    pack_blob(packer, object, "source", options->source, options->source_size);
}

kiln_module_options unpack_module_options(const struct unpacker *unpacker, const json_t *object) {
    size_t size;
    kiln_module_options options = {.size = sizeof options};
    unpack_fields(object, module_fields, &options);
    options.values = unpack_values(unpacker, object, "values", &options.value_count);
    options.source = unpack_blob(unpacker, object, "source", &size);
    options.source_size = size;
    unpack_expect(options.path || options.source, "source");
    return options;
}

/* ---- Devices ---- */

static const struct field device_fields[] = {
    FIELD(struct tl_device, "name", TEXT, name),
    FIELD(struct tl_device, "capability", NUMBER, capability),
    FIELD(struct tl_device, "processors", NUMBER, processors),
    FIELD(struct tl_device, "shared_bytes", NUMBER, shared_bytes),
    FIELD(struct tl_device, "memory_bytes", NUMBER, memory_bytes),
    FIELD(struct tl_device, "l2_bytes", NUMBER, l2_bytes),
    {0},
};

void pack_device(struct packer *packer, json_t *object, const struct tl_device *device) {
    pack_fields(packer, object, device_fields, device);
}

struct tl_device unpack_device(const json_t *object) {
    struct tl_device device = {0};
    unpack_fields(object, device_fields, &device);
    return device;
}

/* ---- Binaries ---- */

_Static_assert(sizeof(struct launch_record) == 1328 && sizeof(struct tensor_map_recipe) == 1276,
               "a new field needs a row below, where zero means what older binaries did");

_Static_assert(HOST_CONSTANT == 0 && HOST_PARAM == 1 && HOST_GRID == 2 && HOST_WRAP32 == 3 &&
                   HOST_ADD == 4 && HOST_SUB == 5 && HOST_MUL == 6 && HOST_DIV == 7 &&
                   HOST_REM == 8 && HOST_MIN == 9 && HOST_MAX == 10 && HOST_SPAN == 11 &&
                   HOST_OPCODE_COUNT == 12,
               "bundles hold these numbers, and a new opcode needs a new version of the format");

static const struct field binary_fields[] = {
    FIELD(struct bundled, "signature", TEXT, signature),
    FIELD(struct bundled, "function", TEXT, binary.name),
    FIELD(struct bundled, "symbol", TEXT, binary.symbol),
    FIELD(struct bundled, "target", TEXT, binary.target),
    FIELD(struct bundled, "assembled_for", NUMBER, assembled_for),
    FIELD(struct bundled, "arch_specific", NUMBER, binary.facts.record.arch_specific),
    FIELD(struct bundled, "threads", NUMBER, binary.facts.record.threads),
    FIELD(struct bundled, "shared_bytes", NUMBER, binary.facts.record.shared_bytes),
    FIELD(struct bundled, "grid_limit", WORDS, binary.facts.record.grid_limit),
    FIELD(struct bundled, "guard_length", NUMBER, binary.facts.record.guard_length),
    FIELD(struct bundled, "guard", WORDS, binary.facts.record.guard),
    FIELD(struct bundled, "has_asserts", NUMBER, binary.facts.record.has_asserts),
    FIELD(struct bundled, "registers", NUMBER, binary.facts.registers),
    FIELD(struct bundled, "spill_bytes", NUMBER, binary.facts.spill_bytes),
    FIELD(struct bundled, "untraced", NUMBER, binary.facts.untraced),
    {0},
};

static const struct field site_fields[] = {
    FIELD(struct binary_site, "message", TEXT, message),
    FIELD(struct binary_site, "place", NUMBER, place),
    {0},
};

/* An expression is its count, and then each step's opcode and operand. */
static const struct field map_fields[] = {
    FIELD(struct tensor_map_recipe, "data_type", NUMBER, data_type),
    FIELD(struct tensor_map_recipe, "swizzle", NUMBER, swizzle),
    FIELD(struct tensor_map_recipe, "fill", NUMBER, fill),
    FIELD(struct tensor_map_recipe, "rank", NUMBER, rank),
    FIELD(struct tensor_map_recipe, "box", WORDS, box),
    FIELD(struct tensor_map_recipe, "base", WORDS, base),
    FIELD(struct tensor_map_recipe, "size0", WORDS, sizes[0]),
    FIELD(struct tensor_map_recipe, "size1", WORDS, sizes[1]),
    FIELD(struct tensor_map_recipe, "size2", WORDS, sizes[2]),
    FIELD(struct tensor_map_recipe, "size3", WORDS, sizes[3]),
    FIELD(struct tensor_map_recipe, "size4", WORDS, sizes[4]),
    FIELD(struct tensor_map_recipe, "stride1", WORDS, strides[0]),
    FIELD(struct tensor_map_recipe, "stride2", WORDS, strides[1]),
    FIELD(struct tensor_map_recipe, "stride3", WORDS, strides[2]),
    FIELD(struct tensor_map_recipe, "stride4", WORDS, strides[3]),
    {0},
};

static void pack_array(struct packer *packer, json_t *parent, const char *key,
                       const struct field *fields, const void *items, uint32_t count, size_t size) {
    json_t *list = count ? pack(parent, key, json_array()) : NULL;
    for (uint32_t i = 0; i < count; i++)
        pack_fields(packer, pack(list, NULL, json_object()), fields,
                    (const char *)items + i * size);
}

static void *unpack_array(const struct unpacker *unpacker, const json_t *parent, const char *key,
                          const struct field *fields, uint32_t *count, size_t size) {
    const json_t *list = unpack(parent, key, JSON_ARRAY);
    *count = (uint32_t)json_array_size(list);
    char *items = arena_alloc(unpacker->arena, *count, size);
    for (uint32_t i = 0; i < *count; i++)
        unpack_fields(json_array_get(list, i), fields, items + i * size);
    return items;
}

struct binary bundled_ptx(const struct bundled *bundled) {
    struct binary binary = bundled->binary;
    if (binary.facts.assembled) {
        binary.code = binary.ptx;
        binary.code_size = strlen(binary.ptx);
        binary.ptx = NULL;
        binary.facts.assembled = binary.facts.registers = binary.facts.spill_bytes = 0;
    }
    return binary;
}

void pack_binary(struct packer *packer, json_t *object, const struct bundled *bundled) {
    const struct binary *binary = &bundled->binary;
    struct binary ptx = bundled_ptx(bundled);
    pack_fields(packer, object, binary_fields, bundled);
    pack_array(packer, object, "asserts", site_fields, binary->sites, binary->facts.site_count,
               sizeof *binary->sites);
    pack_array(packer, object, "tensor_maps", map_fields, binary->tensor_maps,
               binary->facts.record.tensor_map_count, sizeof *binary->tensor_maps);
    pack_blob(packer, object, "access", binary->access, binary->facts.parameter_count);
    pack_blob(packer, object, "cost", binary->cost.steps,
              binary->cost.count * sizeof *binary->cost.steps);
    pack_blob(packer, object, "ptx", ptx.code, ptx.code_size);
    if (binary->facts.assembled)
        pack_blob(packer, object, "cubin", binary->code, binary->code_size);
}

/* A cost model is in the terms of the IR that made it, and only a profiler misses it. */
static struct ir_cost_model unpack_cost(const struct unpacker *unpacker, const json_t *object) {
    size_t size;
    const char *steps = unpack_blob(unpacker, object, "cost", &size);
    size_t count = size / sizeof(struct ir_cost_step);
    if (!count || strcmp(unpack_needed_text(unpacker->root, "build"), build_id) != 0)
        return (struct ir_cost_model){0};
    return (struct ir_cost_model){
        arena_copy(unpacker->arena, steps, count, sizeof(struct ir_cost_step)), (uint32_t)count};
}

struct bundled unpack_binary(const struct unpacker *unpacker, const json_t *object) {
    struct bundled bundled = {0};
    struct binary *binary = &bundled.binary;
    struct binary_facts *facts = &binary->facts;
    unpack_fields(object, binary_fields, &bundled);
    binary->sites = unpack_array(unpacker, object, "asserts", site_fields, &facts->site_count,
                                 sizeof *binary->sites);
    binary->tensor_maps =
        unpack_array(unpacker, object, "tensor_maps", map_fields, &facts->record.tensor_map_count,
                     sizeof *binary->tensor_maps);
    binary->cost = unpack_cost(unpacker, object);

    size_t size;
    binary->access = (const uint8_t *)unpack_blob(unpacker, object, "access", &size);
    facts->parameter_count = (uint32_t)size;
    const char *ptx = unpack_blob(unpacker, object, "ptx", &size);
    const char *cubin = unpack_blob(unpacker, object, "cubin", &binary->code_size);
    facts->assembled = cubin != NULL;
    binary->code = cubin ? cubin : ptx;
    binary->code_size = cubin ? binary->code_size : size;
    binary->ptx = cubin ? ptx : NULL;

    unpack_expect(ptx && bundled.signature && binary->name && binary->symbol && binary->target &&
                      facts->record.tensor_map_count <= MAX_TENSOR_MAPS,
                  "a binary");
    for (uint32_t i = 0; i < facts->site_count; i++)
        unpack_expect(binary->sites[i].message, "asserts");
    return bundled;
}
