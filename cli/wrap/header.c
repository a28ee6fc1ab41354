/* The generated header: valid as C99 and as C++.
 *
 * Memory is passed as a small struct, with one type for each element type, rank and place. C only
 * warns of a pointer of the wrong type, but a struct of the wrong type is an error. */
#include "cli/wrap/wrapper.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A type that C lacks is `void` in memory, and a float as an argument. */
static const struct {
    const char *word, *element;
} types[] = {
    [KILN_BOOL] = {"bool", "bool"},     [KILN_I8] = {"i8", "int8_t"},
    [KILN_I16] = {"i16", "int16_t"},    [KILN_I32] = {"i32", "int32_t"},
    [KILN_I64] = {"i64", "int64_t"},    [KILN_U8] = {"u8", "uint8_t"},
    [KILN_U16] = {"u16", "uint16_t"},   [KILN_U32] = {"u32", "uint32_t"},
    [KILN_U64] = {"u64", "uint64_t"},   [KILN_F8E4M3] = {"f8e4m3", "void"},
    [KILN_F8E5M2] = {"f8e5m2", "void"}, [KILN_F8E4B15] = {"f8e4b15", "void"},
    [KILN_F16] = {"f16", "void"},       [KILN_BF16] = {"bf16", "void"},
    [KILN_F32] = {"f32", "float"},      [KILN_F64] = {"f64", "double"},
};

static const char *capitals(const char *text) {
    char *copy = keep(format_text("%s", text));
    for (char *c = copy; *c; c++)
        *c = (char)toupper(*c);
    return copy;
}

const char *dtype_constant(kiln_dtype dtype) {
    return capitals(KEPT("kiln_%s", types[dtype].word));
}

static bool is_memory(const kiln_arg *value) {
    return value->kind >= KILN_ARG_BUFFER;
}

static const char *type_of(const kiln_arg *value) {
    if (value->kind == KILN_ARG_DEFAULT)
        return "kiln_arg";
    const char *element = types[value->dtype].element;
    if (!is_memory(value))
        return strcmp(element, "void") == 0 ? "float" : element;
    return KEPT("kiln_%s%s_%s", value->device == KILN_ON_HOST ? "host_" : "",
                types[value->dtype].word,
                value->kind == KILN_ARG_BUFFER ? "buffer" : KEPT("%dd", value->rank));
}

/* ---- Prototypes ---- */

static void add_parameters(struct words *list, const struct parameters *parameters) {
    EACH (parameter, parameters->items, parameters->count)
        if (parameter->supply == PASSED)
            words_add(list, KEPT("%s %s", type_of(&parameter->value), parameter->name));
}

static struct words start_list(const struct wrapper *wrapper, const char *qualifier) {
    struct words list = {0};
    words_add(&list, KEPT("%s%s *self", qualifier, wrapper->type));
    return list;
}

static void write_prototype(FILE *out, const char *function, struct words *list, const char *tail) {
    write_list(out, KEPT("kiln_status %s", function), list, tail);
    free(list->items);
}

void write_open_prototype(FILE *out, const struct wrapper *wrapper, const char *tail) {
    struct words list = start_list(wrapper, "");
    words_add(&list, "kiln_runtime *runtime");
    EACH (plan, wrapper->plans, wrapper->plan_count)
        if (plan->weights)
            words_add(&list, KEPT("const kiln_weights *%s", plan->weights));
    if (wrapper->takes_externals) {
        words_add(&list, "const kiln_external *externals");
        words_add(&list, "uint64_t external_count");
    }
    write_prototype(out, wrapper->open, &list, tail);
}

void write_kernel_prototype(FILE *out, const struct wrapper *wrapper,
                            const struct wrapped_kernel *kernel, const char *tail) {
    struct words list = start_list(wrapper, "const ");
    if (!kernel->module->on_cpu)
        words_add(&list, "kiln_stream stream");
    if (kernel->takes_grid)
        words_add(&list, "const int64_t grid[3]");
    add_parameters(&list, &kernel->parameters);
    write_prototype(out, kernel->function, &list, tail);
}

void write_run_prototype(FILE *out, const struct wrapper *wrapper, const struct wrapped_plan *plan,
                         const char *tail) {
    struct words list = start_list(wrapper, "");
    words_add(&list, "kiln_stream stream");
    add_parameters(&list, &plan->inputs);
    add_parameters(&list, &plan->outputs);
    write_prototype(out, plan->function, &list, tail);
}

void write_extents_prototype(FILE *out, const struct wrapper *wrapper,
                             const struct wrapped_plan *plan, const char *tail) {
    struct words list = start_list(wrapper, "const ");
    add_parameters(&list, &plan->inputs);
    words_add(&list, KEPT("kiln_extent extents[%zu]", plan->outputs.count));
    write_prototype(out, plan->extents, &list, tail);
}

/* ---- Types ---- */

/* Each has a guard of its own, so that all wrappers share it. */
static void write_memory_type(FILE *out, const kiln_arg *value) {
    const char *name = type_of(value), *guard = capitals(KEPT("%s_defined", name));
    fprintf(out, "#ifndef %s\n#define %s\ntypedef struct %s {\n", guard, guard, name);
    fprintf(out, "    %s *data; /* in the %s's memory */\n", types[value->dtype].element,
            value->device == KILN_ON_HOST ? "host" : "device");
    if (value->kind == KILN_ARG_BUFFER)
        fputs("    int64_t count;\n", out);
    else if (value->rank > 0)
        fprintf(out,
                "    int64_t shape[%d];\n"
                "    const int64_t *strides; /* in elements; NULL means contiguous */\n",
                value->rank);
    fprintf(out, "} %s;\n#endif\n\n", name);
}

static void write_new_types(FILE *out, const struct parameters *parameters, json_t *written) {
    EACH (parameter, parameters->items, parameters->count) {
        const kiln_arg *value = &parameter->value;
        if (parameter->supply != PASSED || !is_memory(value) ||
            json_object_get(written, type_of(value)))
            continue;
        json_object_set_new(written, type_of(value), json_true());
        write_memory_type(out, value);
    }
}

static void write_memory_types(FILE *out, const struct wrapper *wrapper) {
    json_t *written = json_object();
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        write_new_types(out, &kernel->parameters, written);
    EACH (plan, wrapper->plans, wrapper->plan_count) {
        write_new_types(out, &plan->inputs, written);
        write_new_types(out, &plan->outputs, written);
    }
    json_decref(written);
}

static void write_handles(FILE *out, const struct wrapper *wrapper) {
    write_comment(out, "",
                  "The handles behind the functions below. They work with the rest of kiln.h too.");
    fprintf(out, "typedef struct %s {\n    kiln_runtime *runtime;\n", wrapper->type);
    if (wrapper->cpu)
        fputs("    kiln_runtime *cpu;\n", out);
    EACH (module, wrapper->modules, wrapper->module_count)
        fprintf(out, "    kiln_module *%s;\n", module->member);
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        fprintf(out, "    kiln_kernel *%s;\n", kernel->member);
    EACH (plan, wrapper->plans, wrapper->plan_count) {
        fprintf(out, "    kiln_plan *%s;\n    kiln_instance *%s;\n", plan->member, plan->instance);
        if (plan->weight_count)
            fprintf(out, "    kiln_arg %s[%zu];\n", plan->weights, plan->weight_count);
    }
    fprintf(out, "} %s;\n\n", wrapper->type);
}

/* ---- Functions ---- */

static void declare_open_and_close(FILE *out, const struct wrapper *wrapper) {
    const char *text = "Compiles nothing yet. What it is given must outlive the wrapper. After a "
                       "failure, kiln_last_error says why, and nothing is left to close.";
    if (wrapper->takes_externals)
        text = KEPT("%s\n\nThe externals must include:", text);
    EACH (plan, wrapper->plans, wrapper->plan_count) {
        for (uint32_t i = 0; i < plan->info->import_count; i++) {
            const kiln_plan_import *import = plan->info->imports[i];
            const char *signature = import->signature ? KEPT("(%s)", import->signature) : "";
            text = KEPT("%s\n  %s%s", text, import->name, signature);
        }
    }
    write_comment(out, "", text);
    write_open_prototype(out, wrapper, ";\n");
    write_comment(out, "", "Its work must have finished on the device.");
    fprintf(out, "void %s(%s *self);\n\n", wrapper->close, wrapper->type);
}

static void declare_kernel(FILE *out, const struct wrapper *wrapper,
                           const struct wrapped_kernel *kernel) {
    write_comment(out, "",
                  KEPT("Launches %s%s, from %s. Any number of threads may call it.", kernel->name,
                       kernel->module->on_cpu ? " on the CPU" : "",
                       basename(kernel->module->file->path)));
    write_kernel_prototype(out, wrapper, kernel, ";\n\n");
}

static const char *add_notes(const char *text, const struct parameters *parameters) {
    EACH (parameter, parameters->items, parameters->count)
        if (parameter->supply == PASSED && parameter->note)
            text = KEPT("%s\n  %s: %s", text, parameter->name, parameter->note);
    return text;
}

static void declare_plan(FILE *out, const struct wrapper *wrapper,
                         const struct wrapped_plan *plan) {
    const char *what = plan->file ? basename(plan->file->path) : KEPT("the plan %s", plan->label);
    const char *text =
        KEPT("Runs %s. Calls must follow each other, on the host and on the device.", what);
    write_comment(out, "", add_notes(add_notes(text, &plan->inputs), &plan->outputs));
    write_run_prototype(out, wrapper, plan, ";\n");
    if (plan->outputs.count) {
        write_comment(out, "",
                      "Gives each output's shape, strides and size, or its value if it is a "
                      "number. The inputs' addresses may be NULL.");
        write_extents_prototype(out, wrapper, plan, ";\n");
    }
    fputs("\n", out);
}

void write_header(FILE *out, const struct wrapper *wrapper) {
    const char *guard = capitals(KEPT("%s_h", wrapper->type));
    fprintf(out, WRAP_BANNER " %s. Do not edit. */\n", kiln_version());
    fprintf(out, "#ifndef %s\n#define %s\n\n#include <kiln.h>\n\n#include <stdbool.h>\n\n", guard,
            guard);
    fputs("#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n", out);
    write_memory_types(out, wrapper);
    write_handles(out, wrapper);
    declare_open_and_close(out, wrapper);
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        if (kernel->function)
            declare_kernel(out, wrapper, kernel);
    EACH (plan, wrapper->plans, wrapper->plan_count)
        declare_plan(out, wrapper, plan);
    fputs("#ifdef __cplusplus\n}\n#endif\n\n#endif\n", out);
}
