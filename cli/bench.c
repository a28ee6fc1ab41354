#include "cli/call.h"
#include "cli/commands.h"
#include "cli/graph.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/suite.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The compiles of one case, which the tuner makes on several threads. */
struct compiles {
    pthread_mutex_t lock;
    json_t *by_config;
};

static void note_compile(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    struct compiles *compiles = user;
    const uint64_t *stages = event->stage_times;
    if (event->status != KILN_OK)
        return;
    pthread_mutex_lock(&compiles->lock);
    json_object_set_new(compiles->by_config, event->config->text,
                        json_pack("{sfsfsfsfsf}", "total", 1e-6 * (double)event->duration, "ir",
                                  1e-6 * (double)stages[KILN_STAGE_IR], "llvm",
                                  1e-6 * (double)stages[KILN_STAGE_LLVM], "ptx",
                                  1e-6 * (double)stages[KILN_STAGE_PTX], "binary",
                                  1e-6 * (double)stages[KILN_STAGE_BINARY]));
    pthread_mutex_unlock(&compiles->lock);
}

static json_t *rate(int64_t amount, double nanoseconds, double unit) {
    return json_measure(amount < 0 ? -1 : (double)amount / nanoseconds / unit);
}

static void add_times(const struct call *call, const uint64_t nanoseconds[3], json_t *facts) {
    kiln_cost cost = {.size = sizeof cost};
    if (kiln_kernel_cost(call->kernel, call->args, call->arg_count, &call->launch, &cost) !=
        KILN_OK)
        cost.bytes = cost.flops = -1;
    double median = (double)nanoseconds[1];
    double peak = 1e-9 * (double)kiln_runtime_describe(call->runtime)->bytes_per_second;
    json_object_update_new(facts, json_pack("{sfsfsfsososo}", "us", 1e-3 * median, "us_p20",
                                            1e-3 * (double)nanoseconds[0], "us_p80",
                                            1e-3 * (double)nanoseconds[2], "gb_per_s",
                                            rate(cost.bytes, median, 1), "share_of_peak",
                                            rate(cost.bytes, median, peak), "tflop_per_s",
                                            rate(cost.flops, median, 1e3)));
}

static bool measure(struct call *call, const struct compiles *compiles, json_t *facts) {
    uint64_t nanoseconds[3];
    kiln_resolution chosen = {.size = sizeof chosen};
    if (!succeeded(kiln_kernel_time(call->kernel, NULL, call->args, call->arg_count, &call->launch,
                                    nanoseconds)) ||
        !succeeded(
            kiln_kernel_resolve(call->kernel, call->args, call->arg_count, &call->launch, &chosen)))
        return false;
    add_times(call, nanoseconds, facts);
    json_object_set_new(facts, "config", json_text(chosen.config->text));
    json_object_set_new(facts, "device", json_text(kiln_runtime_describe(call->runtime)->name));
    json_t *compile = json_object_get(compiles->by_config, chosen.config->text);
    json_object_set(facts, "compile_ms", compile ? compile : json_null());
    return true;
}

static bool bench_case(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                       json_t *facts) {
    if (c->is_graph)
        return graph_bench(options, runtime, c, facts);
    struct compiles compiles = {PTHREAD_MUTEX_INITIALIZER, json_object()};
    kiln_subscriber subscriber = {sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_COMPILE),
                                  note_compile, &compiles};
    kiln_subscription *subscription;
    struct call call = {0};
    bool pinned = options->pinned || options->warps || options->stages;
    bool passed = succeeded(kiln_subscribe(&subscriber, &subscription)) &&
                  call_open(&call, options, runtime, c, pinned ? CALL_PINNED : CALL_TUNED) &&
                  call_check(&call) && measure(&call, &compiles, facts);
    kiln_unsubscribe(subscription);
    call_close(&call);
    json_decref(compiles.by_config);
    return passed;
}

static void print_figure(const json_t *figure, double scale, int width, int decimals) {
    if (json_is_number(figure))
        printf("%*.*f", width, decimals, scale * json_number_value(figure));
    else
        printf("%*s", width, "-");
}

/* A row is printed as soon as it is known, so the columns have fixed widths. */
static void show_times(const struct options *options, const char *path, const json_t *facts) {
    (void)options;
    static bool has_heading;
    if (!has_heading)
        print_line("%10s%10s%7s%9s%12s  case and config", "us", "GB/s", "% peak", "TFLOP/s",
                   "compile ms");
    has_heading = true;
    progress_clear();
    print_figure(json_object_get(facts, "us"), 1, 10, 2);
    print_figure(json_object_get(facts, "gb_per_s"), 1, 10, 1);
    print_figure(json_object_get(facts, "share_of_peak"), 100, 7, 1);
    print_figure(json_object_get(facts, "tflop_per_s"), 1, 9, 2);
    print_figure(json_object_get(json_object_get(facts, "compile_ms"), "total"), 1, 12, 1);
    print_line("  %s  %s", basename(path), json_string_value(json_object_get(facts, "config")));
}

static int run(const struct options *options) {
    return suite_run(
        &(struct suite){.launches = true, .times = true, .step = bench_case, .show = show_times},
        options);
}

const struct command bench_command = {
    .name = "bench",
    .operands = "PATH...",
    .summary = "Tune, check and time cases: the median on the device, with a cold L2 cache",
    .flags = "device target pinned warps stages path define exclude timeout no-cache all-blas "
             "no-branches "
             "verbose json",
    .examples = "  kiln bench cases/\n"
                "  kiln bench --json --no-cache cases/matmul.json\n",
    .run = run,
};
