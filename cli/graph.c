#include "cli/graph.h"

#include "cli/buffers.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/workers.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A plan's first run is plain, its second makes graphs, and its third moves them. */
    CHECKED_RUNS = 3,
    POISON = 0xff,
    MOST_TIMED_RUNS = 1000
};

#define TIMING_SECONDS 0.3

struct graph {
    kiln_runtime *runtime;
    struct test_case *c;
    kiln_plan *plan;
    const kiln_plan_info *info;
    kiln_instance *instance;
};

/* The inputs and outputs of one run. */
struct memory {
    struct buffers buffers;
    kiln_arg *inputs, *outputs;
    kiln_extent *extents;
    void **allocations; /* for each output on the device */
};

static bool graph_open(struct graph *graph, const struct options *options, kiln_runtime *runtime,
                       struct test_case *c, uint32_t flags) {
    *graph = (struct graph){.runtime = runtime, .c = c};
    flags |= options->all_blas ? KILN_PLAN_ALL_BLAS : 0;
    flags |= options->no_branches ? KILN_PLAN_NO_BRANCHES : 0;
    kiln_plan_options wanted = {sizeof wanted, flags, .path = c->source};
    if (!succeeded(kiln_plan_create(runtime, &wanted, &graph->plan)))
        return false;
    graph->info = kiln_plan_describe(graph->plan);
    if (c->arg_count != graph->info->input_count)
        return failure("'call' takes %u arguments, and the case has %zu", graph->info->input_count,
                       c->arg_count);
    return flags & KILN_PLAN_DESCRIBE_ONLY ||
           succeeded(kiln_instance_create(graph->plan, NULL, &graph->instance));
}

/* ---- Memory ---- */

static bool is_on_host(const struct graph *graph, size_t input) {
    return graph->info->inputs[input]->device == KILN_ON_HOST &&
           graph->c->args[input].contents.type;
}

static uint64_t bytes_of(const struct case_arg *arg) {
    return (uint64_t)arg->contents.count * arg->contents.type->size;
}

/* Buffers are made and judged on the device, so the host's inputs are copies of them. */
static bool create_inputs(const struct graph *graph, struct memory *memory, bool real) {
    struct test_case *c = graph->c;
    if (!buffers_create(&memory->buffers, graph->runtime, c, real))
        return false;
    memory->inputs = case_allocate(c, c->arg_count, sizeof *memory->inputs);
    for (size_t i = 0; i < c->arg_count; i++) {
        kiln_arg *input = &memory->inputs[i];
        *input = memory->buffers.values[i];
        if (!is_on_host(graph, i))
            continue;
        input->device = KILN_ON_HOST;
        input->as.data = case_allocate(c, bytes_of(&c->args[i]) + 1, 1);
        if (real && !succeeded(kiln_copy(graph->runtime, NULL, input->as.data,
                                         memory->buffers.values[i].as.data, bytes_of(&c->args[i]))))
            return false;
    }
    return true;
}

static bool create_output(const struct graph *graph, struct memory *memory, uint32_t index) {
    kiln_extent *extent = &memory->extents[index];
    kiln_arg *output = &memory->outputs[index];
    extent->size = sizeof *extent;
    if (!succeeded(kiln_plan_measure(graph->plan, memory->inputs, graph->info->input_count, index,
                                     extent)))
        return false;
    *output = extent->value;
    if (output->kind != KILN_ARG_BUFFER)
        return true;
    if (output->device == KILN_ON_HOST) {
        output->as.data =
            memset(case_allocate(graph->c, extent->bytes + 1, 1), POISON, extent->bytes);
        return true;
    }
    if (!succeeded(kiln_allocate(graph->runtime, extent->bytes, &memory->allocations[index])))
        return false;
    output->as.data = memory->allocations[index];
    return succeeded(kiln_fill(graph->runtime, NULL, output->as.data, POISON, extent->bytes));
}

/* Release the memory even on failure. */
static bool memory_create(const struct graph *graph, struct memory *memory) {
    uint32_t count = graph->info->output_count;
    memory->outputs = case_allocate(graph->c, count, sizeof *memory->outputs);
    memory->extents = case_allocate(graph->c, count, sizeof *memory->extents);
    memory->allocations = case_allocate(graph->c, count, sizeof *memory->allocations);
    bool made = create_inputs(graph, memory, true);
    for (uint32_t i = 0; made && i < count; i++)
        made = create_output(graph, memory, i);
    return made;
}

static void memory_release(const struct graph *graph, struct memory *memory) {
    for (uint32_t i = 0; memory->allocations && i < graph->info->output_count; i++)
        kiln_free(graph->runtime, memory->allocations[i]);
    buffers_release(&memory->buffers);
    *memory = (struct memory){0};
}

/* ---- Running and judging ---- */

static bool run(const struct graph *graph, const struct memory *memory) {
    return succeeded(kiln_instance_run(graph->instance, NULL, memory->inputs,
                                       graph->info->input_count, memory->outputs,
                                       graph->info->output_count)) &&
           succeeded(kiln_synchronize(graph->runtime, NULL));
}

static int64_t elements_of(const kiln_extent *extent) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < extent->rank; axis++)
        count *= extent->shape[axis];
    return count;
}

/* In row-major order, for free(). */
static char *flatten(const kiln_extent *extent, const char *span, size_t width) {
    int64_t count = elements_of(extent);
    char *flat = allocate((size_t)count + 1, width);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = 0;
        for (int64_t axis = (int64_t)extent->rank - 1, rest = i; axis >= 0; axis--) {
            offset += rest % extent->shape[axis] * extent->strides[axis];
            rest /= extent->shape[axis];
        }
        memcpy(flat + (size_t)i * width, span + (size_t)offset * width, width);
    }
    return flat;
}

static bool output_holds(const struct graph *graph, const struct memory *memory, uint32_t index,
                         const struct expectation *expectation) {
    const kiln_extent *extent = &memory->extents[index];
    if (extent->value.kind != KILN_ARG_BUFFER)
        return failure("%s is not a tensor", expectation->name);
    const struct element_type *type = element_type_of(extent->value.dtype);
    if (!type)
        return failure("%s has a type that a case cannot check", expectation->name);
    char *span = allocate(extent->bytes + 1, 1);
    bool holds = succeeded(
        kiln_copy(graph->runtime, NULL, span, memory->outputs[index].as.data, extent->bytes));
    char *flat = flatten(extent, span, (size_t)type->size);
    holds =
        holds && expectation_holds(graph->runtime, expectation, type, flat, elements_of(extent));
    free(flat);
    free(span);
    return holds;
}

static bool verify_expectation(const struct graph *graph, const struct memory *memory,
                               const struct expectation *expectation) {
    const struct case_arg *arg = case_find_arg(graph->c, expectation->name);
    for (uint32_t i = 0; i < graph->info->output_count; i++)
        if (strcmp(graph->info->outputs[i]->name, expectation->name) == 0)
            return output_holds(graph, memory, i, expectation);
    return (arg && arg->contents.type) ||
           failure("there is no buffer or output named \"%s\"", expectation->name);
}

static bool verify(const struct graph *graph, const struct memory *memory) {
    const struct test_case *c = graph->c;
    for (size_t i = 0; i < c->expectation_count; i++)
        if (!verify_expectation(graph, memory, &c->expectations[i]))
            return false;
    for (size_t i = 0; i < c->arg_count; i++)
        if (is_on_host(graph, i) &&
            !succeeded(kiln_copy(graph->runtime, NULL, memory->buffers.values[i].as.data,
                                 memory->inputs[i].as.data, bytes_of(&c->args[i]))))
            return false;
    return buffers_verify(&memory->buffers);
}

/* When the first run began and ended. */
struct span {
    double start, end;
};

/* Each run's memory is made while the last one's is still there, so its addresses are new. */
static bool check_runs(const struct graph *graph, struct memory memories[2], struct span *first) {
    bool has_graphs = kiln_runtime_describe(graph->runtime)->device == KILN_DEVICE_CUDA;
    for (int i = 0; i < (has_graphs ? CHECKED_RUNS : 1); i++) {
        struct memory *memory = &memories[i % 2];
        memory_release(graph, memory);
        bool passed = memory_create(graph, memory);
        double start = seconds_now();
        passed = passed && run(graph, memory);
        if (i == 0)
            *first = (struct span){start, seconds_now()};
        if (!passed || !verify(graph, memory))
            return i == 0 ? false : failure("run %d: %s", i + 1, problem());
    }
    return true;
}

static void graph_close(struct graph *graph, struct memory memories[2]) {
    kiln_synchronize(graph->runtime, NULL);
    memory_release(graph, &memories[0]);
    memory_release(graph, &memories[1]);
    kiln_plan_destroy(graph->plan);
}

bool graph_check(const struct options *options, kiln_runtime *runtime, struct test_case *c) {
    struct graph graph;
    struct memory memories[2] = {0};
    bool passed =
        graph_open(&graph, options, runtime, c, options->tune ? 0 : KILN_PLAN_NO_TUNING) &&
        check_runs(&graph, memories, &(struct span){0});
    graph_close(&graph, memories);
    return passed;
}

/* ---- Timing ---- */

static int by_value(const void *first, const void *second) {
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The 20th, 50th and 80th percentiles, in microseconds, of runs that take turns with two memories.
 */
static bool time_runs(const struct graph *graph, const struct memory *even,
                      const struct memory *odd, double percentiles[3]) {
    double times[MOST_TIMED_RUNS];
    int count = 0;
    for (double end = seconds_now() + TIMING_SECONDS;
         count < MOST_TIMED_RUNS && (count < CHECKED_RUNS || seconds_now() < end); count++) {
        double start = seconds_now();
        if (!run(graph, count % 2 ? odd : even))
            return false;
        times[count] = 1e6 * (seconds_now() - start);
    }
    qsort(times, (size_t)count, sizeof *times, by_value);
    for (int i = 0; i < 3; i++)
        percentiles[i] = times[count * (2 + 3 * i) / 10];
    return true;
}

/* As when a model is served: the weights stay, and the first input and the outputs move. */
static struct memory moved(const struct graph *graph, const struct memory memories[2]) {
    uint32_t count = graph->info->input_count;
    struct memory memory = memories[1].inputs ? memories[1] : memories[0];
    kiln_arg *inputs = case_allocate(graph->c, count, sizeof *inputs);
    bool has_moved = false;
    for (uint32_t i = 0; i < count; i++) {
        inputs[i] = has_moved ? memories[0].inputs[i] : memory.inputs[i];
        has_moved |= graph->c->args[i].contents.type != NULL;
    }
    memory.inputs = inputs;
    return memory;
}

static bool measure(const struct graph *graph, const struct memory memories[2], json_t *facts) {
    struct memory other = moved(graph, memories);
    double moving[3], still[3];
    if (!time_runs(graph, &memories[0], &other, moving) ||
        !time_runs(graph, &memories[0], &memories[0], still))
        return false;
    json_object_update_new(facts,
                           json_pack("{sfsfsfsfso}", "us", still[1], "us_p20", still[0], "us_p80",
                                     still[2], "us_moved", moving[1], "device",
                                     json_text(kiln_runtime_describe(graph->runtime)->name)));
    json_object_set_new(facts, "config", json_sprintf("%u steps", graph->info->step_count));
    return true;
}

bool graph_bench(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                 json_t *facts) {
    struct graph graph;
    struct memory memories[2] = {0};
    struct span first;
    double start = seconds_now();
    bool passed =
        graph_open(&graph, options, runtime, c, options->pinned ? KILN_PLAN_NO_TUNING : 0);
    double loaded = seconds_now();
    passed = passed && check_runs(&graph, memories, &first) && measure(&graph, memories, facts);
    if (passed)
        json_object_update_new(facts, json_pack("{sfsfsf}", "load_ms", 1e3 * (loaded - start),
                                                "first_run_ms", 1e3 * (first.end - first.start),
                                                "first_result_at", first.end));
    graph_close(&graph, memories);
    return passed;
}

bool graph_compile(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                   json_t *facts) {
    struct graph graph;
    struct memory memory = {0};
    bool passed =
        graph_open(&graph, options, runtime, c, KILN_PLAN_DESCRIBE_ONLY | KILN_PLAN_NO_TUNING) &&
        create_inputs(&graph, &memory, false) &&
        succeeded(kiln_plan_compile(graph.plan, memory.inputs, graph.info->input_count));
    if (passed)
        json_object_set_new(facts, "kernels", json_integer(graph.info->kernel_count));
    memory_release(&graph, &memory);
    kiln_plan_destroy(graph.plan);
    return passed;
}
