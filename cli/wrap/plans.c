/* The plans of a recipe: files from torch.compile, and lists of steps. */
#include "cli/elements.h"
#include "cli/wrap/wrapper.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- A plan that the recipe spells out ---- */

static const char *const role_lists[] = {
    [KILN_INPUT] = "inputs", [KILN_OUTPUT] = "outputs", [KILN_TEMPORARY] = "temporaries"};

static void read_type(const char *subject, const char *text, kiln_plan_value *value) {
    static const kiln_arg_kind kinds[] = {[ELEMENT_BOOL] = KILN_ARG_BOOL,
                                          [ELEMENT_SIGNED] = KILN_ARG_INT,
                                          [ELEMENT_UNSIGNED] = KILN_ARG_INT,
                                          [ELEMENT_FLOAT] = KILN_ARG_FLOAT};
    bool is_tensor = text[0] == '*';
    const struct element_type *type = element_type_named(text + is_tensor);
    if (!type)
        quit(EXIT_FAILURE, "%s: there is no type '%s'", subject, text);
    value->kind = is_tensor ? KILN_ARG_TENSOR : kinds[type->kind];
    value->dtype = is_tensor ? type->dtype : 0;
}

static void declare(struct wrapped_plan *plan, kiln_plan *made, kiln_role role, json_t *entry) {
    const char *subject = KEPT("%s: one of the %s", plan->label, role_lists[role]);
    check_keys(subject, entry, " name type shape strides device ");
    struct declaration *declaration = &plan->declarations[plan->declaration_count++];
    kiln_plan_value *value = &declaration->value;
    declaration->role = role;
    value->size = sizeof *value;
    value->name = required_text(subject, entry, "name");
    subject = KEPT("%s: '%s'", plan->label, value->name);
    read_type(subject, required_text(subject, entry, "type"), value);
    value->shape = optional_text(subject, entry, "shape");
    value->strides = optional_text(subject, entry, "strides");
    value->device = is_on_cpu(subject, entry) ? KILN_ON_HOST : KILN_ON_RUNTIME;
    insist(plan->label, kiln_plan_declare(made, role, value));
}

/* A step is {"VERB": first, "SECOND": second}. */
static const struct verb {
    const char *name, *second;
    kiln_status (*add)(kiln_plan *plan, const char *first, const char *second);
} verbs[] = {
    {"launch", "args", NULL},
    {"copy", "from", kiln_plan_add_copy},
    {"fill", "with", kiln_plan_add_fill},
    {"call", "args", kiln_plan_add_call},
};

static const struct verb *find_verb(const char *subject, const json_t *entry) {
    EACH (verb, verbs, COUNT_OF(verbs))
        if (json_object_get(entry, verb->name))
            return verb;
    quit(EXIT_FAILURE, "%s is not a \"launch\", \"copy\", \"fill\" or \"call\"", subject);
}

static const struct wrapped_kernel *find_kernel(const struct wrapper *wrapper, const char *subject,
                                                const char *label) {
    EACH (kernel, wrapper->kernels, wrapper->kernel_count)
        if (strcmp(kernel->label, label) == 0)
            return kernel;
    quit(EXIT_FAILURE, "%s: the recipe has no kernel called '%s'", subject, label);
}

static void add_step(const struct wrapper *wrapper, struct wrapped_plan *plan, kiln_plan *made,
                     json_t *entry) {
    struct step *step = &plan->steps[plan->step_count++];
    const char *subject = KEPT("%s: step %zu", plan->label, plan->step_count);
    const struct verb *verb = find_verb(subject, entry);
    step->verb = verb->name;
    check_keys(subject, entry, KEPT(" %s %s ", verb->name, verb->second));
    step->first = required_text(subject, entry, verb->name);
    step->second = optional_text(subject, entry, verb->second);
    step->second = step->second ? step->second : "";
    if (verb->add) {
        insist(subject, verb->add(made, step->first, step->second));
    } else {
        step->kernel = find_kernel(wrapper, subject, step->first);
        insist(subject, kiln_plan_add_launch(made, step->kernel->kernel, step->second, NULL));
    }
}

static void build_plan(const struct wrapper *wrapper, struct wrapped_plan *plan, kiln_plan *made,
                       const json_t *entry) {
    const json_t *lists[COUNT_OF(role_lists)], *steps = optional_list(plan->label, entry, "steps");
    size_t count = 0;
    for (size_t role = 0; role < COUNT_OF(role_lists); role++) {
        lists[role] = role_lists[role] ? optional_list(plan->label, entry, role_lists[role]) : NULL;
        count += json_array_size(lists[role]);
    }
    if (json_array_size(steps) == 0)
        quit(EXIT_FAILURE, "%s needs a \"file\", or \"steps\"", plan->label);
    plan->declarations = keep(allocate(count, sizeof *plan->declarations));
    plan->steps = keep(allocate(json_array_size(steps), sizeof *plan->steps));

    for (size_t role = 0; role < COUNT_OF(role_lists); role++)
        for (size_t i = 0; i < json_array_size(lists[role]); i++)
            declare(plan, made, role, json_array_get(lists[role], i));
    for (size_t i = 0; i < json_array_size(steps); i++)
        add_step(wrapper, plan, made, json_array_get(steps, i));
    insist(plan->label, kiln_plan_finish(made));
}

/* ---- Any plan's parameters ---- */

static const char *describe_tensor(const kiln_plan_value *value) {
    if (value->kind != KILN_ARG_TENSOR || !value->shape)
        return NULL;
    const char *strides = value->strides ? KEPT(", strides (%s)", value->strides) : "";
    return KEPT("shape (%s)%s", value->shape, strides);
}

/* The plan's own name for a value may stand for a better one in the weights' metadata. */
static struct parameter parameter_of(const kiln_plan_value *value, const kiln_weights *weights) {
    const char *better = kiln_weights_metadata(weights, value->name);
    struct parameter parameter = {.label = KEPT("%s", better ? better : value->name),
                                  .note = describe_tensor(value)};
    switch (value->kind) {
    case KILN_ARG_INT:
        parameter.value = kiln_arg_of(KILN_ARG_INT, KILN_I64, 0);
        break;
    case KILN_ARG_FLOAT:
        parameter.value = kiln_arg_of(KILN_ARG_FLOAT, KILN_F64, 0);
        break;
    case KILN_ARG_BOOL:
        parameter.value = kiln_arg_of(KILN_ARG_BOOL, KILN_BOOL, 0);
        break;
    case KILN_ARG_NONE:
        parameter.value = kiln_none();
        parameter.supply = FIXED;
        break;
    default:
        parameter.value = kiln_tensor(NULL, value->dtype, (int)value->rank, NULL, NULL);
        parameter.value.device = value->device;
        if (!value->dtype || !value->shape)
            parameter.value = kiln_default(); /* The caller passes a kiln_arg. */
    }
    return parameter;
}

static void check_weight(const kiln_plan_value *value, const char *name, const kiln_arg *tensor) {
    if (value->dtype && value->dtype != tensor->dtype)
        quit(EXIT_FAILURE, "the weight '%s' is %s, and the plan takes %s", name,
             kiln_dtype_name(tensor->dtype), kiln_dtype_name(value->dtype));
    bool fits = !value->shape || value->rank == tensor->rank;
    const char *shape = "";
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t wanted = fits && value->shape ? value->fixed_shape[axis] : -1;
        fits &= wanted < 0 || wanted == tensor->shape[axis];
        shape = KEPT("%s%s%" PRId64, shape, axis ? ", " : "", tensor->shape[axis]);
    }
    if (!fits)
        quit(EXIT_FAILURE, "the weight '%s' has the shape (%s), and the plan takes (%s)", name,
             shape, value->shape);
}

/* Weights are loaded onto the runtime's device, so they never serve a tensor on the host. */
static bool take_from_weights(struct parameter *parameter, const kiln_plan_value *value,
                              const kiln_weights *weights) {
    kiln_arg tensor;
    if (!weights || value->kind != KILN_ARG_TENSOR || value->device == KILN_ON_HOST ||
        kiln_weights_find(weights, parameter->label, &tensor) != KILN_OK)
        return false;
    check_weight(value, parameter->label, &tensor);
    parameter->supply = WEIGHT;
    return true;
}

static struct parameters make_parameters(uint32_t count) {
    return (struct parameters){keep(allocate(count, sizeof(struct parameter))), count};
}

static void read_inputs(struct wrapped_plan *plan, const kiln_weights *weights,
                        struct scope *scope) {
    plan->inputs = make_parameters(plan->info->input_count);
    for (size_t i = 0; i < plan->inputs.count; i++) {
        struct parameter *input = &plan->inputs.items[i];
        *input = parameter_of(plan->info->inputs[i], weights);
        if (take_from_weights(input, plan->info->inputs[i], weights))
            plan->weight_count++;
        else
            input->name = claim_name(scope, input->label);
    }
}

/* The plan decides an output's layout, so the caller gives only room for it. */
static void read_outputs(struct wrapped_plan *plan, struct scope *scope) {
    plan->outputs = make_parameters(plan->info->output_count);
    for (size_t i = 0; i < plan->outputs.count; i++) {
        const kiln_plan_value *value = plan->info->outputs[i];
        struct parameter *output = &plan->outputs.items[i];
        *output = parameter_of(value, NULL);
        output->name = claim_name(scope, output->label);
        if (value->kind != KILN_ARG_TENSOR) {
            output->supply = FIXED;
            output->value = kiln_none();
        } else if (output->value.kind == KILN_ARG_TENSOR) {
            output->value.kind = KILN_ARG_BUFFER;
        }
    }
}

/* A size's expression, with each input that it mentions called what it is in C. */
static const char *in_c_names(const struct wrapped_plan *plan, const char *text) {
    const char *result = "";
    for (size_t length; *text; text += length) {
        for (length = 0; isalnum((unsigned char)text[length]) || text[length] == '_';)
            length++;
        length += length == 0;
        const char *word = KEPT("%.*s", (int)length, text), *name = NULL;
        for (size_t i = 0; i < plan->inputs.count; i++)
            if (strcmp(plan->info->inputs[i]->name, word) == 0)
                name = plan->inputs.items[i].name;
        result = KEPT("%s%s", result, name ? name : word);
    }
    return result;
}

static void translate_notes(const struct wrapped_plan *plan, struct parameters *parameters) {
    EACH (parameter, parameters->items, parameters->count)
        if (parameter->supply == PASSED && parameter->note)
            parameter->note = in_c_names(plan, parameter->note);
}

static void read_constants(struct wrapped_plan *plan, const kiln_weights *weights) {
    plan->constants = make_parameters(plan->info->constant_count);
    for (size_t i = 0; i < plan->constants.count; i++) {
        const kiln_plan_value *value = plan->info->constants[i];
        struct parameter *constant = &plan->constants.items[i];
        *constant = parameter_of(value, weights);
        constant->name = value->name;
        if (!take_from_weights(constant, value, weights))
            quit(EXIT_FAILURE, "%s needs the constant '%s', which no weights give", plan->label,
                 constant->label);
    }
}

static void read_interface(struct wrapper *wrapper, struct wrapped_plan *plan, const char *path) {
    kiln_weights *weights = NULL;
    if (path)
        insist(plan->label,
               kiln_weights_load(wrapper->runtime, recipe_path(wrapper, path), &weights));
    struct scope scope = function_scope(wrapper);
    read_inputs(plan, weights, &scope);
    read_outputs(plan, &scope);
    read_constants(plan, weights);
    kiln_weights_destroy(weights);
    translate_notes(plan, &plan->inputs);
    translate_notes(plan, &plan->outputs);

    if (plan->weight_count || plan->constants.count)
        plan->weights = claim_name(&wrapper->members, KEPT("%s_weights", plan->label));
    else if (path)
        quit(EXIT_FAILURE, "no tensor of %s is an input of the plan, by name or by its metadata",
             path);
    wrapper->takes_externals |= plan->info->import_count > 0;
}

static void name_plan(struct wrapper *wrapper, struct wrapped_plan *plan) {
    plan->member = claim_name(&wrapper->members, KEPT("%s_plan", plan->label));
    plan->instance = claim_name(&wrapper->members, KEPT("%s_instance", plan->label));
    plan->opener = claim_name(&wrapper->globals, KEPT("make_%s", plan->member));
    plan->function = claim_name(&wrapper->globals, KEPT("%s%s", wrapper->prefix, plan->label));
    plan->extents = claim_name(&wrapper->globals, KEPT("%s_extents", plan->function));
}

static kiln_status never_called(void *user, const kiln_call *call) {
    (void)user;
    (void)call;
    return KILN_ERROR_UNSUPPORTED;
}

/* A file does not say what types its externals return, and an output may be one of them. */
static void read_results(const char *subject, json_t *results, kiln_plan_options *options) {
    if (results && !json_is_object(results))
        quit(EXIT_FAILURE, "%s: \"results\" must map externals to their types", subject);
    kiln_external *externals = keep(allocate(json_object_size(results) + 1, sizeof *externals));
    const char *name;
    json_t *types;
    options->externals = externals;
    json_object_foreach(results, name, types) {
        externals[options->external_count++] =
            (kiln_external){name, never_called, .results = required_text(subject, results, name)};
    }
}

void read_plan(struct wrapper *wrapper, json_t *entry) {
    const char *subject = KEPT("plan %zu of the recipe", wrapper->plan_count + 1);
    struct wrapped_plan *plan = &wrapper->plans[wrapper->plan_count++];
    const char *file = optional_text(subject, entry, "file");
    check_keys(subject, entry,
               file ? " name weights file results "
                    : " name weights inputs outputs temporaries steps ");
    plan->label = required_text(subject, entry, "name");
    name_plan(wrapper, plan);

    kiln_plan_options options = {.size = sizeof options, .flags = KILN_PLAN_DESCRIBE_ONLY};
    if (file) {
        plan->file = embed_file(wrapper, file);
        options.path = plan->file->path;
        options.source = plan->file->bytes;
        read_results(subject, json_object_get(entry, "results"), &options);
    }
    kiln_plan *made;
    insist(file ? file : plan->label, kiln_plan_create(wrapper->runtime, &options, &made));
    if (!file)
        build_plan(wrapper, plan, made, entry);
    plan->info = kiln_plan_describe(made);
    read_interface(wrapper, plan, optional_text(subject, entry, "weights"));
}
