/* Triton as a kind of source: the bridge from modules, kernels and builds to the front end. */
#include "base/map.h"
#include "base/thread.h"
#include "codegen/ir/effects.h"
#include "codegen/triton/kernel.h"
#include "codegen/triton/language.h"
#include "codegen/triton/signature.h"
#include "lib/build.h"
#include "lib/device/compiler.h"
#include "lib/python.h"

#include <string.h>

_Static_assert((int)IR_ACCESS_READ == KILN_READS && (int)IR_ACCESS_WRITE == KILN_WRITES &&
                   (int)IR_ACCESS_ATOMIC == KILN_UPDATES,
               "the IR's accesses are the API's");

/* ---- Modules ---- */

struct loading {
    kiln_module *module;
    const kiln_module_options *options;
};

static void supply(kiln_module *module, const kiln_named *named) {
    static const char environment[] = "os.environ.";
    struct py *py = module->py;
    const char *name = arena_string(py_arena(py), named->name);
    struct py_value *value = arg_to_python(module, &named->value);
    if (starts_with(name, environment))
        py_supply_environment(py, name + strlen(environment), py_to_string(py, value));
    else
        py_supply(py, name, value);
}

static void read_source(struct py *py, void *data) {
    kiln_module *module = ((struct loading *)data)->module;
    const kiln_module_options *options = ((struct loading *)data)->options;
    tl_install_world(py, &module->device);
    py_use_shelf(py, &module->shelf);
    const char *list = options->search_path;
    for (const char *folder; (folder = next_word(py_arena(py), &list, ":"));)
        py_add_search_path(py, folder);

    module->file = options->source
                       ? py_load_text(py, module->path, options->source, options->source_size)
                       : py_load_file(py, module->path);
    for (uint32_t i = 0; i < options->value_count; i++)
        supply(module, &options->values[i]);
    struct tl_names names = tl_list_kernels(py, module->file);
    for (int i = 0; i < names.count; i++)
        PUSH(&module->arena, module->kernel_names, names.items[i]);
}

static kiln_status load(kiln_module *module, const kiln_module_options *options) {
    module->py = py_create(module);
    if (!module->py)
        return error_no_memory();
    return module_run(module, NULL, read_source, &(struct loading){module, options});
}

static void unload(kiln_module *module) {
    if (module->py)
        py_destroy(module->py);
}

static bool can_compile(const kiln_module *module) {
    (void)module;
    return compiler_is_installed();
}

/* ---- Kernels ---- */

/* Inductor's word on divisibility is not taken: each launch looks at its own arguments. */
static struct rule rule_of(const struct tl_parameter *source) {
    const char *signature = source->signature;
    if (source->is_constexpr || (signature && strcmp(signature, "constexpr") == 0))
        return (struct rule){.kind = RULE_CONSTEXPR};
    bool is_pointer = signature ? signature[0] == '*' : source->is_pointer;
    kiln_dtype dtype = signature ? tl_dtype_parse(signature + is_pointer) : source->dtype;
    enum rule_kind typed = is_pointer ? RULE_POINTER : RULE_SCALAR;
    return (struct rule){
        .kind = dtype ? typed : RULE_ANY,
        .dtype = (uint8_t)dtype,
        .on_one = !source->do_not_specialize && !dtype,
        .on_alignment = !source->do_not_specialize && !source->do_not_specialize_on_alignment,
    };
}

static const char *declared_type(struct arena *arena, struct rule rule) {
    if (rule.kind == RULE_ANY)
        return NULL;
    if (rule.kind == RULE_CONSTEXPR)
        return "constexpr";
    return arena_format(arena, "%s%s", rule.kind == RULE_POINTER ? "*" : "",
                        kiln_dtype_name(rule.dtype));
}

static void add_parameter(kiln_kernel *kernel, const struct tl_parameter *source) {
    struct rule rule = rule_of(source);
    struct py_value *value = source->constant ? source->constant : source->default_value;
    uint32_t flags =
        (rule.kind == RULE_CONSTEXPR ? KILN_CONSTEXPR : 0) | (value ? KILN_HAS_DEFAULT : 0);
    struct parameter *parameter = kernel_add_slot(kernel, source->name, flags);
    parameter->rule = rule;
    parameter->info.type = declared_type(&kernel->arena, rule);
    if (value)
        parameter->value = arg_from_python(kernel, (struct tl_names){0}, &kernel->arena, value);
    /* Inductor's wrappers still pass a size that became a constant by being 1. */
    parameter->is_preset = source->constant && (source->is_constexpr || !source->signature);
}

/* The frame gives a place to the error, if a default cannot be an argument. */
static void add_parameters(struct py *py, kiln_kernel *kernel, const struct tl_kernel *source) {
    struct py_frame *frame = tl_enter_def(py, source->jit);
    for (int i = 0; i < source->parameter_count; i++) {
        frame->node = source->node->items[i];
        add_parameter(kernel, &source->parameters[i]);
    }
    py_leave(frame);
}

/* A description lasts as long as its module, so registering a kernel again must not make another.
 */
static const struct tl_kernel *description_of(kiln_module *module, const char *name) {
    if (!module->source)
        module->source = NEW(&module->arena, struct map);
    const struct tl_kernel *description = map_get_string(module->source, name);
    if (!description) {
        description = tl_find_kernel(module->py, module->file, name);
        map_put_string(&module->arena, module->source, name, (void *)description);
    }
    return description;
}

static void read_kernel(struct py *py, void *data) {
    kiln_kernel *kernel = data;
    const struct tl_kernel *source = description_of(kernel->module, kernel->info.name);
    bool placed = kernel->runtime->flags & KILN_LINE_INFORMATION;
    kernel->source = source;
    kernel->fingerprint = placed ? source->placed_fingerprint : source->fingerprint;
    kernel->info.path = source->node->source->path;
    kernel->info.line = (uint32_t)source->node->line;
    kernel->options = (struct source_options){
        .debug = source->debug,
        .check_overflows = source->check_overflows,
        .fp_fusion = source->fp_fusion,
        .flush_to_zero = source->flush_to_zero,
        .launch_flags =
            (source->cooperative ? KILN_COOPERATIVE : 0) | (source->dependent ? KILN_DEPENDENT : 0),
    };
    add_parameters(py, kernel, source);
    if (!source->inductor)
        return;
    kernel->info.category = source->inductor->category;
    struct tl_names extras =
        tl_read_names(py, tl_entry(py, source->inductor->inductor_meta, "extra_launcher_args"));
    for (int i = 0; i < extras.count; i++)
        kernel_add_slot(kernel, extras.items[i], KILN_EXTRA);
}

static kiln_status describe(kiln_kernel *kernel, const kiln_kernel_options *options) {
    (void)options;
    return module_run(kernel->module, NULL, read_kernel, kernel);
}

static void hash_function(struct py *py, void *function) {
    struct hasher hasher;
    hasher_start(&hasher);
    py_hash(py, function, &hasher);
}

/* Hashing a function evaluates each global that it reaches. One that fails would fail if called. */
static void reach(struct py *py, struct py_value *function) {
    if (function && py_protect(py, hash_function, function) == KILN_ERROR_MEMORY)
        fail_with(KILN_ERROR_MEMORY);
}

/* The fingerprint has reached all that the body needs, which leaves the decorators' functions. */
static void reach_layers(struct py *py, void *data) {
    const struct tl_kernel *source = ((kiln_kernel *)data)->source;
    for (int i = 0; i < source->layer_count; i++) {
        const struct tl_layer *layer = &source->layers[i];
        for (int j = 0; j < layer->heuristic_count; j++)
            reach(py, layer->heuristics[j].function);
        for (int j = 0; j < layer->autotune.config_count; j++)
            reach(py, layer->autotune.configs[j].pre_hook);
        reach(py, layer->autotune.pre_hook);
        reach(py, layer->autotune.post_hook);
        reach(py, layer->autotune.early_config_prune);
        reach(py, layer->autotune.perf_model);
    }
}

static kiln_status gather(kiln_kernel *kernel) {
    struct arena scratch = {0};
    kiln_status status = module_run(kernel->module, &scratch, reach_layers, kernel);
    arena_release(&scratch);
    return status;
}

struct search {
    const struct tl_kernel *source;
    int32_t place;
    const struct py_node *node;
};

static void find_node(void *data) {
    struct search *search = data;
    search->node = tl_node_at(search->source, search->place);
}

static void locate(const kiln_kernel *kernel, int32_t place, const char **path, int *line) {
    struct search search = {kernel->source, place, NULL};
    if (protect_on_large_stack(find_node, &search) == KILN_OK && search.node) {
        *path = search.node->source->path;
        *line = search.node->line;
    }
}

/* ---- Signatures ---- */

static struct tl_argument argument_of(kiln_module *module, const kiln_arg *arg, struct rule rule) {
    unsigned code = specialize_code(arg, rule);
    enum form form = code & FORM_MASK;
    struct tl_argument argument = {
        .dtype = code & ~FORM_MASK,
        .divisible_by_16 = form == FORM_SCALAR_16 || form == FORM_POINTER_16,
    };
    switch (form) {
    case FORM_CONSTANT:
        return (struct tl_argument){.kind = TL_CONSTANT, .value = arg_to_python(module, arg)};
    case FORM_ONE:
        argument.kind = TL_CONSTANT;
        argument.value = py_int(module->py, 1);
        break;
    case FORM_SCALAR:
    case FORM_SCALAR_16:
        argument.kind = TL_SCALAR;
        break;
    case FORM_POINTER:
    case FORM_POINTER_16:
        argument.kind = TL_POINTER;
        break;
    case FORM_DESCRIPTOR:
        argument.kind = TL_DESCRIPTOR;
        argument.divisible_by_16 = true;
        argument.count = arg->rank;
        argument.pad_with_nan = arg->flags & KILN_PAD_NAN;
        for (int axis = 0; axis < arg->rank; axis++)
            argument.block_shape[axis] = (int)arg->block_shape[axis];
        break;
    case FORM_TUPLE: {
        if (rule.kind == RULE_CONSTEXPR)
            return (struct tl_argument){.kind = TL_CONSTANT, .value = arg_to_python(module, arg)};
        struct tl_argument *items = NEW_ARRAY(py_arena(module->py), struct tl_argument, arg->count);
        for (int i = 0; i < arg->count; i++)
            items[i] = argument_of(module, &arg->as.items[i], rule);
        return (struct tl_argument){.kind = TL_TUPLE, .count = (int)arg->count, .items = items};
    }
    }
    return argument;
}

static struct tl_signature signature_of(const struct build *build) {
    const kiln_kernel *kernel = build->call->kernel;
    int count = kernel->parameter_count;
    struct tl_argument *arguments =
        NEW_ARRAY(py_arena(kernel->module->py), struct tl_argument, count);
    for (int slot = 0; slot < count; slot++)
        arguments[slot] = argument_of(kernel->module, build->call->slots[slot],
                                      specialize_rules(kernel, build->which)[slot]);
    return (struct tl_signature){
        .arguments = arguments,
        .count = count,
        .arch = build->options.arch,
        .num_warps = build->options.num_warps,
        .debug = build->debug,
        .check_overflows = kernel->options.check_overflows,
    };
}

/* Leaves the constants' values to the caller, in a list. */
static void hash_argument(struct py *py, const struct tl_argument *argument, struct hasher *hasher,
                          struct py_value *constants) {
    const int64_t numbers[] = {argument->kind, argument->dtype, argument->divisible_by_16,
                               argument->count, argument->pad_with_nan};
    hasher_add(hasher, numbers, sizeof numbers);
    hasher_add(hasher, argument->block_shape, sizeof argument->block_shape);
    if (argument->kind == TL_CONSTANT)
        py_list_append(py, constants, argument->value);
    for (int i = 0; argument->kind == TL_TUPLE && i < argument->count; i++)
        hash_argument(py, &argument->items[i], hasher, constants);
}

static bool holds_object(const kiln_arg *arg) {
    for (int64_t i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        if (holds_object(&arg->as.items[i]))
            return true;
    return arg->kind == KILN_ARG_OBJECT || arg->kind == KILN_ARG_FUNCTION;
}

struct hashing {
    struct build *build;
    struct hasher *hasher;
};

static void hash_signature(struct py *py, void *data) {
    const struct hashing *hashing = data;
    struct build *build = hashing->build;
    const struct tl_kernel *source = build->call->kernel->source;
    struct tl_signature signature = signature_of(build);
    struct py_value *constants = py_list(py, NULL, 0);
    bool has_object = false;
    for (int i = 0; i < signature.count; i++) {
        hash_argument(py, &signature.arguments[i], hashing->hasher, constants);
        has_object |= holds_object(build->call->slots[i]);
    }
    /* `is` tells two like objects apart, so the key must show which of the kernel's each one is. */
    if (has_object)
        py_list_append(py, constants, source->jit);
    bool is_covered = py_hash_reaching(py, constants, hashing->hasher, NULL, NULL);
    build->is_private = !is_covered || !source->is_covered;
}

/* Runs the interpreter for a build, and keeps none of its values. */
static kiln_status run_for(const struct build *build, void (*body)(struct py *py, void *data),
                           void *data) {
    struct arena scratch = {0};
    kiln_status status = module_run(build->call->kernel->module, &scratch, body, data);
    arena_release(&scratch);
    return status;
}

static kiln_status hash(struct build *build, struct hasher *hasher) {
    return run_for(build, hash_signature, &(struct hashing){build, hasher});
}

/* ---- Compiling ---- */

struct translation {
    struct build *build;
    struct backend_job *job;
};

/* How many of the IR's parameters an argument stands for. */
static int params_in(const struct tl_argument *argument) {
    int width = 0;
    switch (argument->kind) {
    case TL_CONSTANT:
        return 0;
    case TL_DESCRIPTOR:
        return 2 * argument->count;
    case TL_TUPLE:
        for (int i = 0; i < argument->count; i++)
            width += params_in(&argument->items[i]);
        return width;
    default:
        return 1;
    }
}

static void note_accesses(struct build *build, const struct tl_signature *signature,
                          struct ir_function *function) {
    struct ir_effects effects = ir_effects_of(function, function->body);
    uint8_t *access = NEW_ARRAY(&build->arena, uint8_t, signature->count);
    int param = 0;
    for (int slot = 0; slot < signature->count; slot++) {
        int end = param + params_in(&signature->arguments[slot]);
        INVARIANT(end <= function->params.count);
        while (param < end)
            access[slot] |= effects.params[param++];
    }
    INVARIANT(param == function->params.count);
    build->binary.access = access;
    build->binary.facts.untraced = effects.untraced;
}

static void note_sites(struct build *build, const struct ir_function *function) {
    struct binary_site *sites = NEW_ARRAY(&build->arena, struct binary_site, function->sites.count);
    for (int i = 0; i < function->sites.count; i++) {
        struct ir_location at = function->sites.items[i].location;
        sites[i].message = function->sites.items[i].message;
        sites[i].place =
            at.file ? tl_place_of(build->call->kernel->source, at.file, at.line, at.column) : -1;
    }
    build->binary.sites = sites;
    build->binary.facts.site_count = (uint32_t)function->sites.count;
}

static void run_front_end(struct py *py, void *data) {
    struct translation *translation = data;
    struct build *build = translation->build;
    const struct tl_kernel *source = build->call->kernel->source;
    struct tl_signature signature = signature_of(build);
    struct ir_function *function = tl_build(py, source->jit, &signature, &build->arena);
    note_accesses(build, &signature, function);
    note_sites(build, function);
    build->log = function->log.bytes;
    build->binary.cost = ir_cost_model_of(function);
    translation->job = NEW(&build->arena, struct backend_job);
    translation->job->function = function;
}

static kiln_status run_back_end(struct build *build, struct backend_job *job) {
    const struct toolchain *toolchain = &build->call->kernel->runtime->toolchain;
    const struct backend *backend;
    TRY(compiler_open(&backend));
    job->options = build->options;
    job->options.libdevice_path = toolchain->libdevice_path;
    job->options.ptx_version = toolchain->arch ? toolchain_ptx_version(toolchain) : 0;
    job->wants_listings = build->wants_listings;
    kiln_status status = backend->compile(job);
    if (status != KILN_OK)
        return error_set(status, "%s", job->message);

    build->binary.code = job->code;
    build->binary.code_size = job->code_size;
    build->binary.symbol = job->symbol;
    build->binary.facts.record = job->record;
    build->binary.tensor_maps = job->tensor_maps;
    build->listings[KILN_STAGE_IR] = job->ir_listing;
    build->listings[KILN_STAGE_LLVM] = job->llvm_listing;
    build->stage_times[KILN_STAGE_IR] += job->passes_ns;
    build->stage_times[KILN_STAGE_LLVM] = job->lowering_ns;
    build->stage_times[toolchain->arch ? KILN_STAGE_PTX : KILN_STAGE_BINARY] = job->llvm_ns;
    return KILN_OK;
}

/* Only the front end holds the module's lock, so back ends run side by side. */
static kiln_status translate(struct build *build) {
    uint64_t start = clock_nanoseconds();
    int most_stages = 0;
    kiln_status status;
    do { /* the back end changes the function, so each try needs its own */
        struct translation translation = {build, NULL};
        TRY(run_for(build, run_front_end, &translation));
        build->stage_times[KILN_STAGE_IR] = clock_nanoseconds() - start;
        translation.job->most_stages = most_stages;
        status = run_back_end(build, translation.job);
        most_stages = translation.job->fewer_stages;
    } while (most_stages);
    return status;
}

const struct language triton_language = {
    .name = "triton",
    .load = load,
    .unload = unload,
    .can_compile = can_compile,
    .gather = gather,
    .describe = describe,
    .hash = hash,
    .translate = translate,
    .locate = locate,
};
