/* The generated source, in C99: what a person would write against kiln.h. */
#include "cli/wrap/wrapper.h"

#include <stdlib.h>
#include <string.h>

static const char try_macro[] = "#define TRY(call)                    \\\n"
                                "    do {                             \\\n"
                                "        kiln_status status = (call); \\\n"
                                "        if (status != KILN_OK)       \\\n"
                                "            return status;           \\\n"
                                "    } while (0)\n\n";

/* ---- Arguments ---- */

static const char *constant_argument(const kiln_arg *value) {
    switch (value->kind) {
    case KILN_ARG_BOOL:
        return value->as.i ? "kiln_bool(true)" : "kiln_bool(false)";
    case KILN_ARG_INT:
        return KEPT("kiln_int(%s)", c_integer(value->as.i));
    case KILN_ARG_FLOAT:
        return KEPT("kiln_float(%s)", c_double(value->as.f));
    case KILN_ARG_STRING:
        return KEPT("kiln_string(%s)", c_string(value->as.string));
    case KILN_ARG_DTYPE:
        return KEPT("kiln_type(%s)", dtype_constant(value->dtype));
    case KILN_ARG_NONE:
        return "kiln_none()";
    default:
        return "kiln_default()";
    }
}

static const char *tensor_argument(const kiln_arg *value, const char *name) {
    const char *layout = value->rank ? KEPT("%s.shape, %s.strides", name, name) : "NULL, NULL";
    return KEPT("kiln_tensor(%s.data, %s, %d, %s)", name, dtype_constant(value->dtype), value->rank,
                layout);
}

static const char *descriptor_argument(const kiln_arg *value, const char *name) {
    const char *block = "";
    for (int axis = 0; axis < value->rank; axis++)
        block = KEPT("%s%s%s", block, axis ? ", " : "", c_integer(value->block_shape[axis]));
    return KEPT("kiln_descriptor(%s,\n                        (const int64_t[]){%s})",
                tensor_argument(value, name), block);
}

static const char *passed_argument(const kiln_arg *value, const char *name) {
    switch (value->kind) {
    case KILN_ARG_BOOL:
        return KEPT("kiln_bool(%s)", name);
    case KILN_ARG_INT:
        return KEPT("%s(%s)", value->dtype == KILN_U64 ? "kiln_uint" : "kiln_int", name);
    case KILN_ARG_FLOAT:
        return KEPT("kiln_float(%s)", name);
    case KILN_ARG_BUFFER:
        return KEPT("kiln_buffer(%s.data, %s, %s.count)", name, dtype_constant(value->dtype), name);
    case KILN_ARG_TENSOR:
        return tensor_argument(value, name);
    case KILN_ARG_DESCRIPTOR:
        return descriptor_argument(value, name);
    default:
        return name;
    }
}

/* Writes the array `array`, and gives the two arguments that pass it on. `weights` is the member
 * that holds the weights among them. */
static const char *write_arguments(FILE *out, const char *array,
                                   const struct parameters *parameters, const char *weights) {
    if (parameters->count == 0)
        return "NULL, 0";
    fprintf(out, "    kiln_arg %s[] = {\n", array);
    int weight = 0;
    EACH (parameter, parameters->items, parameters->count) {
        const char *label = comment_text(parameter->label);
        if (parameter->supply == PASSED)
            fprintf(out, "        %s,\n", passed_argument(&parameter->value, parameter->name));
        else if (parameter->supply == FIXED)
            fprintf(out, "        %s, /* %s */\n", constant_argument(&parameter->value), label);
        else
            fprintf(out, "        self->%s[%d], /* %s */\n", weights, weight++, label);
    }
    fputs("    };\n", out);
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->items[i].supply == PASSED &&
            parameters->items[i].value.device == KILN_ON_HOST)
            fprintf(out, "    %s[%zu].device = KILN_ON_HOST;\n", array, i);
    return KEPT("%s, %zu", array, parameters->count);
}

/* Triton would make any small integer an i32, and any float an fp32. */
static void write_scalar_types(FILE *out, const struct parameters *parameters) {
    for (size_t i = 0; i < parameters->count; i++) {
        const kiln_arg *value = &parameters->items[i].value;
        bool is_number = value->kind == KILN_ARG_INT || value->kind == KILN_ARG_FLOAT;
        if (is_number && value->dtype && value->dtype != KILN_I32 && value->dtype != KILN_F32)
            fprintf(out, "    args[%zu].dtype = %s;\n", i, dtype_constant(value->dtype));
    }
}

/* ---- The typed functions ---- */

static void define_kernel(FILE *out, const struct wrapper *wrapper,
                          const struct wrapped_kernel *kernel) {
    write_kernel_prototype(out, wrapper, kernel, " {\n");
    const char *args = write_arguments(out, "args", &kernel->parameters, NULL);
    write_scalar_types(out, &kernel->parameters);
    const char *call =
        KEPT("self->%s, %s, %s", kernel->member, kernel->module->on_cpu ? "NULL" : "stream", args);
    if (!kernel->takes_grid) {
        fprintf(out, "    return kiln_launch(%s);\n}\n\n", call);
        return;
    }
    fputs("    kiln_launch_options options = {\n"
          "        .size = sizeof options,\n"
          "        .flags = KILN_EXPLICIT_GRID,\n"
          "        .grid = {grid[0], grid[1], grid[2]},\n"
          "    };\n",
          out);
    fprintf(out, "    return kiln_launch_with(%s, &options);\n}\n\n", call);
}

static void define_plan(FILE *out, const struct wrapper *wrapper, const struct wrapped_plan *plan) {
    write_run_prototype(out, wrapper, plan, " {\n");
    const char *inputs = write_arguments(out, "inputs", &plan->inputs, plan->weights);
    const char *outputs = write_arguments(out, "outputs", &plan->outputs, NULL);
    fprintf(out, "    return kiln_instance_run(self->%s, stream, %s, %s);\n}\n\n", plan->instance,
            inputs, outputs);
    if (plan->outputs.count == 0)
        return;

    write_extents_prototype(out, wrapper, plan, " {\n");
    write_arguments(out, "inputs", &plan->inputs, plan->weights);
    fprintf(out,
            "    for (uint32_t index = 0; index < %zu; index++) {\n"
            "        extents[index] = (kiln_extent){.size = sizeof(kiln_extent)};\n"
            "        TRY(kiln_plan_measure(self->%s, %s, index, &extents[index]));\n"
            "    }\n"
            "    return KILN_OK;\n}\n\n",
            plan->outputs.count, plan->member, inputs);
}

/* ---- Opening ---- */

static void write_text_field(FILE *out, const char *field, const char *text) {
    if (text)
        fprintf(out, "        .%s = %s,\n", field, c_string(text));
}

static void start_options(FILE *out, const char *type, const char *name) {
    fprintf(out, "    %s %s = {\n        .size = sizeof %s,\n", type, name, name);
}

static void write_file_fields(FILE *out, const struct embedded *file) {
    write_text_field(out, "path", file->path);
    fprintf(out, "        .source = %s%s,\n", file->is_binary ? "(const char *)" : "", file->array);
    if (file->is_binary)
        fprintf(out, "        .source_size = sizeof %s,\n", file->array);
}

static void define_module_opener(FILE *out, const struct wrapper *wrapper,
                                 const struct wrapped_module *module) {
    const kiln_module_options *options = &wrapper->module_options;
    fprintf(out, "static kiln_status %s(%s *self) {\n", module->opener, wrapper->type);
    if (options->value_count) {
        fputs("    kiln_named values[] = {\n", out);
        EACH (named, options->values, options->value_count)
            fprintf(out, "        {%s, %s},\n", c_string(named->name),
                    constant_argument(&named->value));
        fputs("    };\n", out);
    }
    start_options(out, "kiln_module_options", "options");
    write_file_fields(out, module->file);
    write_text_field(out, "search_path", options->search_path);
    if (options->value_count)
        fprintf(out, "        .values = values,\n        .value_count = %u,\n",
                options->value_count);
    fprintf(out, "    };\n    return kiln_module_create(self->%s, &options, &self->%s);\n}\n\n",
            module->on_cpu ? "cpu" : "runtime", module->member);
}

static void write_kernel_options(FILE *out, const kiln_kernel_options *options) {
    if (options->config_count) {
        fputs("    kiln_config configs[] = {\n", out);
        EACH (config, options->configs, options->config_count)
            fprintf(out, "        {.text = %s},\n", c_string(config->text));
        fputs("    };\n", out);
    }
    start_options(out, "kiln_kernel_options", "options");
    if (options->config_count)
        fprintf(out, "        .configs = configs,\n        .config_count = %u,\n",
                options->config_count);
#define AS_WRITE(field) write_text_field(out, #field, options->field);
    WRAP_KERNEL_TEXTS(AS_WRITE)
    fputs("    };\n", out);
}

static void define_kernel_opener(FILE *out, const struct wrapper *wrapper,
                                 const struct wrapped_kernel *kernel) {
    fprintf(out, "static kiln_status %s(%s *self) {\n", kernel->opener, wrapper->type);
    if (has_options(kernel))
        write_kernel_options(out, &kernel->options);
    fprintf(out, "    return kiln_kernel_register(self->%s, %s, %s, &self->%s);\n}\n\n",
            kernel->module->member, c_string(kernel->name),
            has_options(kernel) ? "&options" : "NULL", kernel->member);
}

static void write_declaration(FILE *out, const struct declaration *declaration) {
    static const char *const roles[] = {[KILN_INPUT] = "KILN_INPUT",
                                        [KILN_OUTPUT] = "KILN_OUTPUT",
                                        [KILN_TEMPORARY] = "KILN_TEMPORARY"};
    static const char *const kinds[] = {[KILN_ARG_BOOL] = "KILN_ARG_BOOL",
                                        [KILN_ARG_INT] = "KILN_ARG_INT",
                                        [KILN_ARG_FLOAT] = "KILN_ARG_FLOAT"};
    const kiln_plan_value *value = &declaration->value;
    fprintf(out, "    TRY(kiln_plan_declare(plan, %s, &(kiln_plan_value){\n",
            roles[declaration->role]);
    fputs("        .size = sizeof(kiln_plan_value),\n", out);
    write_text_field(out, "name", value->name);
    if (value->kind == KILN_ARG_TENSOR)
        fprintf(out, "        .dtype = %s,\n", dtype_constant(value->dtype));
    else
        fprintf(out, "        .kind = %s,\n", kinds[value->kind]);
    if (value->device == KILN_ON_HOST)
        fputs("        .device = KILN_ON_HOST,\n", out);
    write_text_field(out, "shape", value->shape);
    write_text_field(out, "strides", value->strides);
    fputs("    }));\n", out);
}

static void write_steps(FILE *out, const struct wrapped_plan *plan) {
    fprintf(out, "\n    kiln_plan *plan = self->%s;\n", plan->member);
    EACH (declaration, plan->declarations, plan->declaration_count)
        write_declaration(out, declaration);
    EACH (step, plan->steps, plan->step_count) {
        const char *first =
            step->kernel ? KEPT("self->%s", step->kernel->member) : c_string(step->first);
        fprintf(out, "    TRY(kiln_plan_add_%s(plan, %s, %s%s));\n", step->verb, first,
                c_string(step->second), step->kernel ? ", NULL" : "");
    }
    fputs("    TRY(kiln_plan_finish(plan));\n\n", out);
}

static void write_weight_search(FILE *out, const struct parameter *weight, const char *place) {
    fprintf(out, "    TRY(kiln_weights_find(weights, %s, &%s));\n", c_string(weight->label), place);
}

static void write_instance(FILE *out, const struct wrapped_plan *plan) {
    int weight = 0;
    EACH (input, plan->inputs.items, plan->inputs.count)
        if (input->supply == WEIGHT)
            write_weight_search(out, input, KEPT("self->%s[%d]", plan->weights, weight++));

    size_t count = plan->constants.count;
    if (count) {
        fprintf(out, "\n    kiln_named constants[%zu];\n", count);
        for (size_t i = 0; i < count; i++) {
            fprintf(out, "    constants[%zu].name = %s;\n", i,
                    c_string(plan->constants.items[i].name));
            write_weight_search(out, &plan->constants.items[i], KEPT("constants[%zu].value", i));
        }
        start_options(out, "kiln_instance_options", "given");
        fprintf(out, "        .constants = constants,\n        .constant_count = %zu,\n    };\n",
                count);
    }
    fprintf(out, "    return kiln_instance_create(self->%s, %s, &self->%s);\n", plan->member,
            count ? "&given" : "NULL", plan->instance);
}

static void define_plan_opener(FILE *out, const struct wrapper *wrapper,
                               const struct wrapped_plan *plan) {
    struct words list = {0};
    words_add(&list, KEPT("%s *self", wrapper->type));
    if (plan->weights)
        words_add(&list, "const kiln_weights *weights");
    if (wrapper->takes_externals)
        words_add(&list, "const kiln_external *externals, uint64_t external_count");
    write_list(out, KEPT("static kiln_status %s", plan->opener), &list, " {\n");
    free(list.items);

    start_options(out, "kiln_plan_options", "options");
    if (plan->file)
        write_file_fields(out, plan->file);
    if (wrapper->takes_externals)
        fputs("        .externals = externals,\n        .external_count = external_count,\n", out);
    fprintf(out, "    };\n    TRY(kiln_plan_create(self->runtime, &options, &self->%s));\n",
            plan->member);
    if (!plan->file)
        write_steps(out, plan);
    write_instance(out, plan);
    fputs("}\n\n", out);
}

static void write_attempt(FILE *out, const char *function, const char *arguments) {
    fprintf(out, "    if (status == KILN_OK)\n        status = %s(%s);\n", function, arguments);
}

static void define_open(FILE *out, const struct wrapper *wrapper) {
    write_open_prototype(out, wrapper, " {\n");
    fprintf(out, "    *self = (%s){.runtime = runtime};\n", wrapper->type);
    if (wrapper->cpu)
        fputs("    kiln_runtime_options cpu = {.size = sizeof cpu, .device = KILN_DEVICE_CPU};\n"
              "    const kiln_runtime_info *given = kiln_runtime_describe(runtime);\n"
              "    cpu.cache_folder = given ? given->cache_folder : NULL;\n"
              "    cpu.cache_limit = given ? given->cache_limit : 0;\n"
              "    cpu.flags = cpu.cache_folder ? 0 : KILN_NO_DISK_CACHE;\n"
              "    cpu.remote_cache = \"\";\n"
              "    kiln_status status = kiln_runtime_create(&cpu, &self->cpu);\n",
              out);
    else
        fputs("    kiln_status status = KILN_OK;\n", out);
    EACH (module, wrapper->modules, wrapper->module_count)
        write_attempt(out, module->opener, "self");
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        write_attempt(out, kernel->opener, "self");
    EACH (plan, wrapper->plans, wrapper->plan_count)
        write_attempt(out, plan->opener,
                      KEPT("self%s%s", plan->weights ? KEPT(", %s", plan->weights) : "",
                           wrapper->takes_externals ? ", externals, external_count" : ""));
    fprintf(out, "    if (status != KILN_OK)\n        %s(self);\n    return status;\n}\n\n",
            wrapper->close);
}

static void define_close(FILE *out, const struct wrapper *wrapper) {
    fprintf(out, "void %s(%s *self) {\n", wrapper->close, wrapper->type);
    EACH (plan, wrapper->plans, wrapper->plan_count)
        fprintf(out, "    kiln_plan_destroy(self->%s);\n", plan->member);
    EACH (module, wrapper->modules, wrapper->module_count)
        fprintf(out, "    kiln_module_destroy(self->%s);\n", module->member);
    if (wrapper->cpu)
        fputs("    kiln_runtime_destroy(self->cpu);\n", out);
    fprintf(out, "    *self = (%s){.runtime = NULL};\n}\n", wrapper->type);
}

/* ---- The whole ---- */

static void define_file(FILE *out, const struct embedded *file) {
    fprintf(out, "static const %schar %s[] =", file->is_binary ? "unsigned " : "", file->array);
    if (file->is_binary)
        write_bytes(out, file->bytes, file->size);
    else
        write_text(out, file->bytes);
    fputs(";\n\n", out);
}

void write_source(FILE *out, const struct wrapper *wrapper) {
    fprintf(out, WRAP_BANNER " %s. Do not edit. */\n#include \"%s.h\"\n\n", kiln_version(),
            wrapper->stem);
    if (wrapper->plan_count)
        fputs(try_macro, out);
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        if (kernel->function)
            define_kernel(out, wrapper, kernel);
    EACH (plan, wrapper->plans, wrapper->plan_count)
        define_plan(out, wrapper, plan);

    fputs("#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n", out);
    EACH (file, wrapper->files, wrapper->file_count)
        define_file(out, file);
    EACH (module, wrapper->modules, wrapper->module_count)
        define_module_opener(out, wrapper, module);
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        define_kernel_opener(out, wrapper, kernel);
    EACH (plan, wrapper->plans, wrapper->plan_count)
        define_plan_opener(out, wrapper, plan);
    define_open(out, wrapper);
    define_close(out, wrapper);
}
