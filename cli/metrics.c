#include "cli/commands.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/sources.h"
#include "cli/table.h"

#include <stdlib.h>

/* The keys are those of Inductor's kernel_metadata table. */
static const struct column columns[] = {
    {"model_name", NULL, 0},
    {"kernel_name", "kernel", 0},
    {"kernel_path", NULL, 0},
    {"kernel_category", "category", 0},
    {"size_hints", "size hints", 0},
    {"reduction_hint", "hint", 0},
    {"line_of_code", "lines", 0},
    {"num_load", "loads", 0},
    {"num_store", "stores", 0},
    {"num_for_loop", "loops", 0},
    {"num_atomic_add", "atomic adds", 0},
    {"num_args", "args", 0},
    {"xnumel", "xnumel", 0},
    {"ynumel", "ynumel", 0},
    {"rnumel", "rnumel", 0},
    {"kernel_args_num_gb", "GB", -6},
    {0},
};

static json_t *count_if_known(int64_t count) {
    return count < 0 ? json_null() : json_integer(count);
}

static json_t *text_if_any(const char *text) {
    return json_text(text && *text ? text : NULL);
}

static json_t *describe_kernel(kiln_kernel *kernel) {
    const kiln_kernel_info *info = kiln_kernel_describe(kernel);
    kiln_metrics metrics = {.size = sizeof metrics};
    if (!succeeded(kiln_kernel_metrics(kernel, &metrics)))
        return NULL;
    json_t *cells[] = {
        json_stem(info->path),
        json_text(info->name),
        json_text(info->path),
        json_text(metrics.kernel_category),
        text_if_any(metrics.size_hints),
        text_if_any(metrics.reduction_hint),
        json_integer(metrics.line_of_code),
        json_integer(metrics.num_load),
        json_integer(metrics.num_store),
        json_integer(metrics.num_for_loop),
        json_integer(metrics.num_atomic_add),
        json_integer(metrics.num_args),
        count_if_known(metrics.xnumel),
        count_if_known(metrics.ynumel),
        count_if_known(metrics.rnumel),
        json_measure(metrics.kernel_args_num_gb),
    };
    _Static_assert(COUNT_OF(cells) + 1 == COUNT_OF(columns), "a cell for each column");
    json_t *row = json_object();
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        json_object_set_new(row, columns[i].key, cells[i]);
    return row;
}

/* A case has arguments, so its bytes are known even if its source does not state them. */
static json_t *describe_call(const struct call *call) {
    kiln_cost cost = {.size = sizeof cost};
    if (!succeeded(
            kiln_kernel_cost(call->kernel, call->args, call->arg_count, &call->launch, &cost)))
        return NULL;
    json_t *row = describe_kernel(call->kernel);
    if (json_is_null(json_object_get(row, "kernel_args_num_gb")))
        json_object_set_new(row, "kernel_args_num_gb", json_measure((double)cost.bytes / 1e9));
    json_object_set_new(row, "flops", count_if_known(cost.flops));
    return row;
}

static int run(const struct options *options) {
    json_t *rows = json_array();
    bool whole =
        sources_describe(options, &(struct describer){describe_kernel, describe_call, true}, rows);
    table_print(options, columns, rows);
    json_decref(rows);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command metrics_command = {
    .name = "metrics",
    .operands = "FILE...",
    .summary = "Count each kernel's loads, stores, loops and bytes, as Inductor does",
    .flags = "target kernel path define exclude csv json",
    .examples = "  kiln metrics kernels.py\n"
                "  kiln metrics cases/softmax.json    # with bytes worked out from its arguments\n"
                "  kiln metrics --csv generated/ > metrics.csv\n",
    .run = run,
};
