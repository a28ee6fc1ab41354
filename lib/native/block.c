#include "lib/native/block.h"

#include "lib/native/native.h"
#include "lib/tune/tune.h"

#include <inttypes.h>

enum {
    WARP_SIZE = 32,
    MOST_THREADS = 1024,
    MOST_THREADS_IN_Z = 64
};

struct block_formulas {
    int axis_count; /* 0 if num_warps decides */
    struct formula axes[3], shared;
};

struct creation {
    kiln_kernel *kernel;
    const kiln_kernel_options *options;
};

static int compile_list(struct py *py, struct scope *scope, const char *what, const char *text,
                        int most, struct formula *formulas) {
    if (!text)
        return 0;
    const struct py_node *list = formula_parse(py, scope, what, text, NULL);
    if (list->count < 1 || list->count > most)
        fail(KILN_ERROR_ARGUMENT, "`%s` has %d expressions, and may have %s", what, list->count,
             most == 1 ? "only one" : "one to three");
    for (int i = 0; i < list->count; i++)
        formulas[i] = formula_of_expression(py, scope, (struct known){0}, list->items[i]);
    return list->count;
}

static void create(struct py *py, void *data) {
    const struct creation *creation = data;
    const kiln_kernel_options *options = creation->options;
    struct scope *scope = &creation->kernel->tuning->catalog.scope;
    struct block_formulas *block = NEW(&scope->arena, struct block_formulas);
    block->axis_count = compile_list(py, scope, "block", options->block, 3, block->axes);
    block->shared = formula_of_integer(0);
    compile_list(py, scope, "shared", options->shared, 1, &block->shared);
    creation->kernel->block = block;
}

kiln_status block_create(kiln_kernel *kernel, const kiln_kernel_options *options) {
    if (!kernel->options.is_native && (options->block || options->shared))
        return error_set(KILN_ERROR_ARGUMENT, "%s: `block` and `shared` are not for Triton kernels",
                         kernel->info.name);
    if (!kernel->options.is_native)
        return KILN_OK;
    kiln_status status =
        scope_run(&kernel->tuning->catalog.scope, create, &(struct creation){kernel, options});
    return error_within(status, "%s", kernel->info.name);
}

static kiln_status evaluate(const struct call *call, const struct formula *formula,
                            const char *what, int64_t least, int64_t most, uint32_t *result) {
    const char *name = call->kernel->info.name;
    struct expr_value value;
    kiln_status status = formula_run(formula, call->slots, &value);
    if (status != KILN_OK)
        return error_within(status == KILN_ERROR_MEMORY ? status : KILN_ERROR_ARGUMENT,
                            "%s: cannot work out %s", name, what);
    if (value.kind != KILN_ARG_INT || value.i < least)
        return error_set(KILN_ERROR_ARGUMENT, "%s: %s must be an integer of at least %" PRId64,
                         name, what, least);
    if (value.i > most)
        return error_set(KILN_ERROR_RESOURCES, "%s: %s is %" PRId64 ", and the limit is %" PRId64,
                         name, what, value.i, most);
    *result = (uint32_t)value.i;
    return KILN_OK;
}

kiln_status block_evaluate(const struct call *call, const kiln_config *config,
                           const struct device_code *code, struct device_block *block) {
    const kiln_kernel *kernel = call->kernel;
    const struct block_formulas *formulas = kernel->block;
    bool is_loaded = code && code->most_threads;
    uint32_t most_threads = is_loaded ? code->most_threads : MOST_THREADS;
    uint64_t most_shared = is_loaded ? code->most_shared : kernel->runtime->device->shared_bytes;

    *block = (struct device_block){{WARP_SIZE * config->num_warps, 1, 1}, 0};
    for (int axis = 0; axis < formulas->axis_count; axis++)
        TRY(evaluate(call, &formulas->axes[axis], "an axis of the block", 1,
                     axis < 2 ? MOST_THREADS : MOST_THREADS_IN_Z, &block->threads[axis]));
    if (device_block_threads(block) > most_threads)
        return error_set(KILN_ERROR_RESOURCES, "%s: the block has %u threads, and the limit is %u",
                         kernel->info.name, device_block_threads(block), most_threads);
    return evaluate(call, &formulas->shared, "the dynamic shared memory", 0, (int64_t)most_shared,
                    &block->shared_bytes);
}

void block_pass_parameters(const struct call *call, const struct specialization *specialization) {
    static const uint64_t null_pointer;
    const kiln_kernel *kernel = call->kernel;
    const struct native_kernel *native = kernel->source;
    uint64_t *word = specialization->words;
    for (int slot = 0; slot < native->entry->parameters.count; slot++) {
        const kiln_arg *arg = call->slots[slot];
        if (arg->kind == KILN_ARG_NONE)
            specialization->params[slot] = (void *)&null_pointer;
        else if (specialize_is_record(arg, kernel->rules[slot]))
            specialization->params[slot] = arg->as.data;
        else
            specialization->params[slot] = word++;
    }
}
