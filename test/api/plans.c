/* Plans that are built through the API: their steps, their memory and their graphs. */
#include "test/support/planned.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    N = 300,
    RUNS = 4 /* plain, captured, and twice replayed */
};

static const char source[] = "@triton.jit\n"
                             "def add(x, y, amount, n, BLOCK: tl.constexpr):\n"
                             "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
                             "    tl.store(y + i, tl.load(x + i, i < n) + amount, i < n)\n";

static kiln_kernel *adder(struct host *host) {
    return host_kernel(host_module(host, source), "add", "cdiv(n, BLOCK)", "BLOCK=128");
}

static kiln_plan *new_plan(struct host *host, const kiln_external *external) {
    kiln_plan *plan;
    kiln_plan_options options = {sizeof options, .externals = external, external != NULL};
    assert_ok(kiln_plan_create(host->runtime, &options, &plan));
    return plan;
}

static kiln_plan *plan_with_flags(struct host *host, uint32_t flags) {
    kiln_plan *plan;
    kiln_plan_options options = {sizeof options, .flags = flags};
    assert_ok(kiln_plan_create(host->runtime, &options, &plan));
    return plan;
}

#define VALUE(...) (&(kiln_plan_value){sizeof(kiln_plan_value), __VA_ARGS__})
#define FLOATS(text, ...) VALUE(.name = text, .dtype = KILN_F32, __VA_ARGS__)

static void declare(kiln_plan *plan, kiln_role role, const char *name, const char *shape) {
    assert_ok(kiln_plan_declare(plan, role, FLOATS(name, .shape = shape)));
}

/* y = x + 4, by way of three temporaries. */
static kiln_plan *chain(struct host *host) {
    static const char *const launches[] = {"x, a, 1.0, n", "a, b, 1.0, n", "b, c, 1.0, n",
                                           "c, y, 1.0, n"};
    kiln_plan *plan = new_plan(host, NULL);
    kiln_kernel *add = adder(host);
    declare(plan, KILN_INPUT, "x", "n");
    declare(plan, KILN_OUTPUT, "y", "n");
    declare(plan, KILN_TEMPORARY, "a", "n");
    declare(plan, KILN_TEMPORARY, "b", "n");
    declare(plan, KILN_TEMPORARY, "c", "n");
    for (uint32_t i = 0; i < LENGTH(launches); i++)
        assert_ok(kiln_plan_add_launch(plan, add, launches[i], NULL));
    assert_ok(kiln_plan_finish(plan));
    return plan;
}

static void run_chain(struct host *host, kiln_instance *instance, kiln_arg x, kiln_arg y,
                      int64_t count, float first) {
    x.count = y.count = count;
    assert_ok(kiln_fill(host->runtime, NULL, y.as.data, 0, (uint64_t)count * sizeof(float)));
    assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
    assert_ramp(host, y, first + 4, 1);
}

static void replays_follow_the_addresses(void **state) {
    struct host *host = host_of(state);
    kiln_instance *instance = planned_instance(chain(host));
    kiln_arg x = {0}, y = {0};
    for (int i = 0; i < RUNS; i++) {
        x = planned_ramp(host, N, (float)(10 * i));
        y = host_buffer(host, KILN_F32, N, NULL);
        run_chain(host, instance, x, y, N - 1, (float)(10 * i));
    }
    /* This needs another binary, in a graph that has been made. */
    x.as.data = (float *)x.as.data + 1;
    run_chain(host, instance, x, y, N - 1, 10 * (RUNS - 1) + 1);
}

static void a_warm_run_is_one_graph_and_allocates_nothing(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator counts calls");
    kiln_instance *instance = planned_instance(chain(host));
    kiln_arg x = planned_ramp(host, N, 0), y = host_buffer(host, KILN_F32, N, NULL);
    kiln_arg other = planned_ramp(host, N, 7);
    run_chain(host, instance, x, y, N, 0);
    struct sim_counters before = sim->counters();
    run_chain(host, instance, x, y, N, 0);

    sim->fail_call("cuLaunchKernelEx", 1, 1);
    run_chain(host, instance, x, y, N, 0);
    assert_true(sim->fail_call("cuLaunchKernelEx", 2, 1));
    run_chain(host, instance, other, y, N, 7); /* records only the one kernel again */
    assert_true(sim->fail_call(NULL, 0, 0));
    assert_int_equal(sim->counters().allocations, before.allocations);
    assert_int_equal(sim->counters().launches, before.launches + 12);
}

static void sizes_come_and_go_without_compiling(void **state) {
    struct host *host = host_of(state);
    kiln_instance *instance;
    kiln_instance_options options = {sizeof options, .shape_limit = 2};
    assert_ok(kiln_instance_create(chain(host), &options, &instance));
    kiln_arg x = planned_ramp(host, N, 0), y = host_buffer(host, KILN_F32, N, NULL);
    run_chain(host, instance, x, y, 3, 0);
    int compiles = host_event_count(KILN_EVENT_COMPILE);
    static const int64_t lengths[] = {3, 50, 3, 50, 299, 3, 299, 299, 50, 50, 3};
    for (uint32_t i = 0; i < LENGTH(lengths); i++)
        run_chain(host, instance, x, y, lengths[i], 0);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), compiles);
    x.count = y.count = 0;
    assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
}

static void temporaries_share_the_hosts_workspace(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = chain(host);
    kiln_instance *instance = planned_instance(plan);
    kiln_arg x = planned_ramp(host, 256, 0), y = host_buffer(host, KILN_F32, 256, NULL);
    uint64_t bytes;
    assert_ok(kiln_plan_workspace(plan, &x, 1, &bytes));
    assert_int_equal(bytes, sizeof(float[2][256]));

    kiln_arg workspace = host_buffer(host, KILN_F32, 512, NULL);
    assert_refused(kiln_instance_set_workspace(instance, (char *)workspace.as.data + 4, bytes),
                   KILN_ERROR_ARGUMENT, "not aligned");
    assert_ok(kiln_instance_set_workspace(instance, workspace.as.data, bytes - 1));
    assert_refused(kiln_instance_run(instance, NULL, &x, 1, &y, 1), KILN_ERROR_ARGUMENT,
                   "has 2047 bytes, and the plan needs 2048");
    assert_ok(kiln_instance_set_workspace(instance, workspace.as.data, bytes));
    for (int i = 0; i < RUNS; i++)
        run_chain(host, instance, x, y, 256, 0);
    assert_true(host_read_float(host, workspace, 0) == 3);
    assert_ok(kiln_instance_set_workspace(instance, NULL, 0));
    run_chain(host, instance, x, y, 256, 0);
}

/* ---- Subscribers ---- */

struct tally {
    int entered, replayed, external, captured, completed;
    const void *last_address;
};

static void count(void *user, const kiln_event *event, uint64_t *slot) {
    (void)slot;
    struct tally *tally = user;
    tally->completed += event->kind == KILN_EVENT_COMPLETE;
    if (event->kind != KILN_EVENT_ENTER || event->flags & KILN_TRIAL)
        return;
    tally->entered++;
    tally->replayed += (event->flags & KILN_REPLAYED) != 0;
    tally->external += (event->flags & KILN_EXTERNAL) != 0;
    tally->captured += (event->flags & KILN_CAPTURING) != 0;
    tally->last_address = event->call->args[1]->as.data;
}

static kiln_subscription *watch(struct tally *tally, kiln_event_kind also) {
    kiln_subscription *subscription;
    kiln_subscriber subscriber = {
        sizeof subscriber, KILN_EVENT_BIT(KILN_EVENT_ENTER) | KILN_EVENT_BIT(also), count, tally};
    *tally = (struct tally){0};
    assert_ok(kiln_subscribe(&subscriber, &subscription));
    return subscription;
}

static void subscribers_see_replays(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = plan_with_flags(host, KILN_PLAN_ALL_BLAS);
    declare(plan, KILN_INPUT, "x", "n, n");
    declare(plan, KILN_TEMPORARY, "t", "n, n");
    declare(plan, KILN_OUTPUT, "y", "n, n");
    assert_ok(kiln_plan_add_call(plan, "extern_kernels.mm", "x, x, out=t"));
    assert_ok(kiln_plan_add_launch(plan, adder(host), "t, y, 1.0, n * n", NULL));
    assert_ok(kiln_plan_finish(plan));
    kiln_instance *instance = planned_instance(plan);
    kiln_arg x = planned_shaped(planned_ramp(host, 4, 0), 2, AXES(2, 2), NULL);

    struct tally tally;
    kiln_arg y = {0};
    kiln_subscription *subscription = watch(&tally, KILN_EVENT_EXIT);
    for (int i = 0; i < RUNS; i++) {
        y = host_buffer(host, KILN_F32, 4, NULL);
        assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
    }
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(tally.entered, 2 * RUNS);
    assert_int_equal(tally.replayed, 2 * (RUNS - 1));
    assert_int_equal(tally.external, RUNS);
    assert_int_equal(tally.captured, 0);
    assert_ptr_equal(tally.last_address, y.as.data);
    assert_true(host_read_float(host, y, 3) == 2 * 1 + 3 * 3 + 1);

    subscription = watch(&tally, KILN_EVENT_COMPLETE);
    assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
    assert_ok(kiln_runtime_flush(host->runtime));
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(tally.replayed, 0);
    assert_int_equal(tally.completed, 2);
}

static void the_hosts_capture_gets_plain_launches(void **state) {
    struct host *host = host_of(state);
    kiln_instance *instance = planned_instance(chain(host));
    kiln_arg x = planned_ramp(host, 5000, 0), y = host_buffer(host, KILN_F32, 5000, NULL);
    kiln_arg short_x = x, short_y = host_buffer(host, KILN_F32, N, NULL);
    short_x.count = N;
    run_chain(host, instance, x, y, N, 0);
    run_chain(host, instance, x, y, N, 0);

    struct tally tally;
    void *graph, *executable;
    kiln_stream stream = planned_stream(host);
    kiln_subscription *subscription = watch(&tally, KILN_EVENT_EXIT);
    CALL_DRIVER("cuStreamBeginCapture_v2", (void *, int), stream, 0);
    assert_ok(kiln_instance_run(instance, stream, &short_x, 1, &short_y, 1));
    CALL_DRIVER("cuStreamEndCapture", (void *, void **), stream, &graph);
    assert_ok(kiln_unsubscribe(subscription));
    assert_int_equal(tally.captured, 4);
    assert_int_equal(tally.replayed, 0);

    run_chain(host, instance, x, y, 5000, 0); /* outgrows the workspace that the graph holds */
    planned_enter(host);
    CALL_DRIVER("cuGraphInstantiateWithFlags", (void **, void *, uint64_t), &executable, graph, 0);
    CALL_DRIVER("cuGraphLaunch", (void *, void *), executable, stream);
    planned_stream_destroy(host, stream);
    CALL_DRIVER("cuGraphExecDestroy", (void *), executable);
    CALL_DRIVER("cuGraphDestroy", (void *), graph);
    planned_leave();
    assert_ramp(host, short_y, 4, 1);
}

/* The GPU, the CPU and the GPU again: y = ((x + 2) + 1)^2 + 2. */
static kiln_plan *round_trip(struct host *host, kiln_runtime *cpu, kiln_status *failure) {
    kiln_external square = {"square", planned_square, .user = failure};
    kiln_plan *plan = new_plan(host, &square);
    kiln_kernel *add = adder(host);
    kiln_kernel *add_on_cpu = adder(&(struct host){.runtime = cpu});
    declare(plan, KILN_INPUT, "x", "n");
    declare(plan, KILN_OUTPUT, "y", "n");
    declare(plan, KILN_TEMPORARY, "t", "n");
    assert_ok(kiln_plan_declare(plan, KILN_TEMPORARY, FLOATS("h", KILN_ON_HOST, "n")));
    assert_ok(kiln_plan_declare(plan, KILN_OUTPUT, FLOATS("seen", KILN_ON_HOST, "n")));
    assert_ok(kiln_plan_add_launch(plan, add, "x, t, 1.0, n", NULL));
    assert_ok(kiln_plan_add_launch(plan, add, "t, t, 1.0, n", NULL));
    assert_ok(kiln_plan_add_copy(plan, "h", "t"));
    assert_ok(kiln_plan_add_launch(plan, add_on_cpu, "h, h, 1.0, n", NULL));
    assert_ok(kiln_plan_add_call(plan, "square", "h, h"));
    assert_ok(kiln_plan_add_copy(plan, "t", "h"));
    assert_ok(kiln_plan_add_launch(plan, add, "t, t, 1.0, n", NULL));
    assert_ok(kiln_plan_add_launch(plan, add, "t, y, 1.0, n", NULL));
    assert_ok(kiln_plan_add_copy(plan, "seen", "y"));
    if (host->options.device == KILN_DEVICE_CUDA) {
        assert_refused(kiln_plan_add_launch(plan, add, "h, t, 1.0, n", NULL), KILN_ERROR_ARGUMENT,
                       "add runs on the GPU, but 'x' is in the host's memory");
        assert_refused(kiln_plan_add_launch(plan, add_on_cpu, "h, t, 1.0, n", NULL),
                       KILN_ERROR_ARGUMENT, "add runs on the CPU, but 'y' is on the GPU");
    }
    assert_ok(kiln_plan_finish(plan));
    return plan;
}

static void a_plan_crosses_to_the_cpu_and_back(void **state) {
    struct host *host = host_of(state);
    kiln_runtime *cpu;
    kiln_runtime_options options = {sizeof options, .device = KILN_DEVICE_CPU};
    assert_ok(kiln_runtime_create(&options, &cpu));
    kiln_status failure = KILN_OK;
    kiln_plan *plan = round_trip(host, cpu, &failure);
    kiln_instance *instance = planned_instance(plan);
    kiln_stream stream = planned_stream(host);
    for (int run = 0; run < RUNS; run++) {
        float seen[N] = {0};
        kiln_arg x = planned_ramp(host, N, (float)run);
        kiln_arg outputs[] = {host_buffer(host, KILN_F32, N, NULL), kiln_buffer(seen, KILN_F32, N)};
        outputs[1].device = KILN_ON_HOST;
        assert_ok(kiln_synchronize(host->runtime, NULL));
        failure = KILN_ERROR_IO;
        assert_refused(kiln_instance_run(instance, stream, &x, 1, outputs, 2), KILN_ERROR_IO,
                       "step 4: square failed: KILN_ERROR_IO");
        assert_ok(kiln_instance_run(instance, stream, &x, 1, outputs, 2));
        for (int i = 0; i < N; i++)
            assert_true(seen[i] == (float)((i + run + 3) * (i + run + 3) + 2));
        assert_true(host_read_float(host, outputs[0], N - 1) == seen[N - 1]);
    }
    planned_stream_destroy(host, stream);
    kiln_plan_destroy(plan);
    kiln_runtime_destroy(cpu);
}

static void cuda_and_triton_share_a_graph(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module;
    kiln_module_options file = {sizeof file, .path = "twice.cu",
                                .source =
                                    "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"};
    assert_ok(kiln_module_create(host->runtime, &file, &module));
    kiln_kernel *twice;
    kiln_kernel_options options = {sizeof options, .grid = "1", .block = "32"};
    assert_ok(kiln_kernel_register(module, "twice", &options, &twice));
    kiln_plan *plan = new_plan(host, NULL);
    declare(plan, KILN_INPUT, "x", "32");
    declare(plan, KILN_OUTPUT, "y", "32");
    assert_ok(kiln_plan_add_launch(plan, adder(host), "x, y, 1.0, 32", NULL));
    assert_ok(kiln_plan_add_launch(plan, twice, "y", NULL));
    assert_ok(kiln_plan_finish(plan));
    kiln_instance *instance = planned_instance(plan);
    for (int run = 0; run < RUNS; run++) {
        kiln_arg x = planned_ramp(host, 32, 0), y = host_buffer(host, KILN_F32, 32, NULL);
        assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
        assert_ramp(host, y, 2, 2);
    }
}

/* ---- Copies, fills and products ---- */

static void copies_rearrange_and_fills_keep_to_their_views(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = new_plan(host, NULL);
    assert_ok(kiln_plan_declare(plan, KILN_INPUT, FLOATS("x", KILN_ON_HOST, "m, n")));
    assert_ok(kiln_plan_declare(plan, KILN_INPUT, VALUE(.kind = KILN_ARG_INT, "k")));
    assert_ok(
        kiln_plan_declare(plan, KILN_OUTPUT, VALUE(.name = "y", KILN_I64, .shape = "n, m + 2")));
    declare(plan, KILN_OUTPUT, "z", "max(k, 1) if k < 9 else 9");
    assert_ok(kiln_plan_add_fill(plan, "y", "-1"));
    assert_ok(kiln_plan_add_fill(plan, "view(y, (n,), (m + 2,), m)", "k << 40"));
    assert_ok(kiln_plan_add_copy(plan, "view(y, (m, n), (1, m + 2))", "x"));
    assert_ok(kiln_plan_add_fill(plan, "z", "k / 2"));
    assert_ok(kiln_plan_finish(plan));

    const float x[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const int64_t big = INT64_C(5) << 40;
    const int64_t wanted[3][4] = {{1, 4, big, -1}, {2, 5, big, -1}, {3, 6, big, -1}};
    kiln_arg inputs[] = {kiln_tensor(x, KILN_F32, 2, AXES(2, 3), NULL), kiln_int(5)};
    inputs[0].device = KILN_ON_HOST;
    kiln_instance *instance = planned_instance(plan);
    for (int run = 0; run < RUNS; run++) {
        int64_t got[3][4];
        kiln_arg outputs[] = {host_buffer(host, KILN_I64, 12, NULL),
                              host_buffer(host, KILN_F32, 5, NULL)};
        assert_ok(kiln_instance_run(instance, NULL, inputs, 2, outputs, 2));
        host_read(host, outputs[0], got);
        assert_memory_equal(got, wanted, sizeof got);
        assert_ramp(host, outputs[1], 2.5F, 0);
    }
}

struct product {
    const char *function;
    kiln_dtype dtype;
    int batch, m, n, k;
    int64_t a[3], b[3], c[3], addend[3]; /* strides */
    int alpha, beta;                     /* a beta of -1 means that there is no addend */
};

static int input_at(const int64_t strides[3], int batch, int row, int column) {
    return (int)((batch * strides[0] + row * strides[1] + column * strides[2]) * 7 % 11 % 3) - 1;
}

static void add_product(kiln_plan *plan, const struct product *p) {
#define VIEW "view(%s, (%d, %d, %d)[%d:], (%d, %d, %d)[%d:])"
#define OF(name, rows, columns, s) \
    name, p->batch, rows, columns, flat, (int)(s)[0], (int)(s)[1], (int)(s)[2], flat
    char addend[128] = "", scales[64] = "", text[512];
    int flat = !strstr(p->function, "bmm");
    if (p->beta >= 0) {
        snprintf(addend, sizeof addend, VIEW ", ", OF("t", p->m, p->n, p->addend));
        snprintf(scales, sizeof scales, ", alpha=%d, beta=%d", p->alpha, p->beta);
    }
    snprintf(text, sizeof text, "%s" VIEW ", " VIEW ", out=" VIEW "%s", addend,
             OF("t", p->m, p->k, p->a), OF("t", p->k, p->n, p->b), OF("u", p->m, p->n, p->c),
             scales);
    assert_ok(kiln_plan_add_call(plan, p->function, text));
}

static void check_product(struct host *host, const struct product *p, uint32_t flags) {
    enum {
        COUNT = 2048
    };
    kiln_plan *plan = plan_with_flags(host, flags);
    declare(plan, KILN_INPUT, "x", "n");
    declare(plan, KILN_OUTPUT, "y", "n");
    assert_ok(kiln_plan_declare(plan, KILN_TEMPORARY, VALUE(.name = "t", p->dtype, .shape = "n")));
    assert_ok(kiln_plan_declare(plan, KILN_TEMPORARY, VALUE(.name = "u", p->dtype, .shape = "n")));
    assert_ok(kiln_plan_add_copy(plan, "t", "x"));
    assert_ok(kiln_plan_add_fill(plan, "u", "float('nan')"));
    add_product(plan, p);
    assert_ok(kiln_plan_add_copy(plan, "y", "u"));
    assert_ok(kiln_plan_finish(plan));

    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)input_at(AXES(0, 0, 1), 0, 0, i);
    kiln_arg x = host_buffer(host, KILN_F32, COUNT, values),
             y = host_buffer(host, KILN_F32, COUNT, NULL);
    kiln_instance *instance = planned_instance(plan);
    for (int run = 0; run < 2; run++)
        assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
    host_read(host, y, values);
    for (int i = 0; i < p->batch * p->m * p->n; i++) {
        int z = i / p->n / p->m, row = i / p->n % p->m, column = i % p->n, sum = 0;
        for (int k = 0; k < p->k; k++)
            sum += input_at(p->a, z, row, k) * input_at(p->b, z, k, column);
        if (p->beta >= 0)
            sum = p->alpha * sum + p->beta * input_at(p->addend, z, row, column);
        float got = values[z * p->c[0] + row * p->c[1] + column * p->c[2]];
        if (got != (float)sum)
            fail_msg("%s, k = %d: element %d is %g, not %d", p->function, p->k, i, got, sum);
    }
    kiln_plan_destroy(plan);
}

static void products_are_right_in_every_layout(void **state) {
    static const struct product products[] = {
        {"aten.mm", KILN_F32, 1, 5, 19, 7, {0, 7, 1}, {0, 1, 7}, {0, 20, 1}, {0}, 1, -1},
        {"aten.mm", KILN_F16, 1, 5, 4, 8, {0, 1, 7}, {0, 5, 1}, {0, 1, 5}, {0}, 1, -1},
        {"aten.mm", KILN_F32, 1, 6, 4, 1, {0, 1, 1}, {0, 0, 1}, {0, 4, 1}, {0}, 1, -1},
        {"aten.mm", KILN_F32, 1, 3, 4, 5, {0, 0, 2}, {0, 4, 1}, {0, 4, 1}, {0}, 1, -1},
        {"aten.mm", KILN_F64, 1, 2, 3, 301, {0, 301, 1}, {0, 1, 301}, {0, 3, 1}, {0}, 1, -1},
        {"aten.bmm", KILN_BF16, 4, 5, 4, 10, {50, 10, 1}, {0, 4, 1}, {20, 4, 1}, {0}, 1, -1},
        {"aten.addmm", KILN_F32, 1, 5, 4, 11, {0, 11, 1}, {0, 1, 11}, {0, 4, 1}, {0, 0, 1}, 1, 1},
        {"aten.addmm", KILN_F32, 1, 5, 4, 0, {0, 1, 1}, {0, 4, 1}, {0, 4, 1}, {0, 4, 1}, 1, 2},
        {"aten.baddbmm", KILN_F32, 2, 5, 4, 2, {10, 2, 1}, {8, 4, 1}, {20, 4, 1}, {0, 1, 0}, 3, 2},
    };
    struct host *host = host_of(state);
    for (uint32_t i = 0; i < LENGTH(products); i++) {
        check_product(host, &products[i], KILN_PLAN_ALL_BLAS);
        if (host->options.device == KILN_DEVICE_CUDA)
            check_product(host, &products[i], KILN_PLAN_NO_BLAS);
    }
}

/* ---- Bad input, and failures ---- */

/* A malformed URL is refused, so it shows whether anything reads the variable. */
static void the_cpus_share_of_a_plan_heeds_the_hosts_choice_of_remote_cache(void **state) {
    struct host *host = host_of(state);
    host->options.remote_cache = "";
    host_restart(host);
    kiln_plan *plan = new_plan(host, NULL);
    assert_ok(
        kiln_plan_declare(plan, KILN_OUTPUT, FLOATS("y", .shape = "2", .device = KILN_ON_HOST)));
    assert_ok(kiln_plan_add_fill(plan, "y", "3.0"));
    assert_ok(kiln_plan_finish(plan));
    float y[2] = {0};
    kiln_instance *instance = planned_instance(plan);
    kiln_arg output = kiln_buffer(y, KILN_F32, 2);
    output.device = KILN_ON_HOST;
    setenv("KILN_REMOTE_CACHE", "malformed", 1);
    kiln_status status = kiln_instance_run(instance, NULL, NULL, 0, &output, 1);
    unsetenv("KILN_REMOTE_CACHE");
    assert_ok(status);
    assert_true(y[1] == 3);
}

static void wrong_inputs_are_named(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = new_plan(host, NULL);
    declare(plan, KILN_INPUT, "x", "m, 4");
    declare(plan, KILN_INPUT, "w", "2 * m");
    declare(plan, KILN_OUTPUT, "y", "m, 4");
    assert_ok(kiln_plan_add_copy(plan, "y", "x"));
    assert_ok(kiln_plan_finish(plan));
    kiln_instance *instance = planned_instance(plan);
    kiln_arg memory = planned_ramp(host, 24, 1), y = host_buffer(host, KILN_F32, 12, NULL);
    kiln_arg x = planned_shaped(memory, 2, AXES(3, 4), NULL), w = planned_ramp(host, 6, 0);
    kiln_arg elsewhere = x;
    elsewhere.device = KILN_ON_GPU(5);
    const struct {
        kiln_arg x, w, y;
        const char *words;
    } mistakes[] = {
        {planned_shaped(x, 2, AXES(3, 5), NULL), w, y,
         "input 'x' has shape (3, 5), and the plan needs (m, 4) = (3, 4)"},
        {memory, w, y, "input 'x' has shape (24), and the plan needs (m, 4)"},
        {planned_shaped(x, 2, AXES(3, 4), AXES(1, 3)), w, y,
         "input 'x' has strides (1, 3), and the plan needs (4, 1)"},
        {x, memory, y, "input 'w' has shape (24), and the plan needs (2 * m) = (6)"},
        {x, kiln_buffer(w.as.data, KILN_F16, 6), y, "'w' has type fp16, and the plan needs fp32"},
        {x, kiln_buffer(NULL, KILN_F32, 6), y, "'w' has elements, but its address is NULL"},
        {x, kiln_buffer((char *)w.as.data + 1, KILN_F32, 6), y, "not aligned for fp32"},
        {x, kiln_int(6), y, "input 'w' is an integer, and the plan needs a tensor"},
        {elsewhere, w, y, "input 'x' is on GPU 5, and the plan needs it on"},
        {x, w, w, "output 'y' has 6 elements, and the plan needs 12"},
        {x, w, planned_shaped(y, 2, AXES(4, 3), NULL), "output 'y' has shape (4, 3)"},
    };
    for (uint32_t i = 0; i < LENGTH(mistakes); i++)
        assert_refused(kiln_instance_run(instance, NULL, ARGS(mistakes[i].x, mistakes[i].w),
                                         &mistakes[i].y, 1),
                       KILN_ERROR_ARGUMENT, mistakes[i].words);
    assert_refused(kiln_instance_run(instance, NULL, &x, 1, &y, 1), KILN_ERROR_ARGUMENT,
                   "takes 2 inputs, and was given 1");
    assert_refused(kiln_instance_run(instance, NULL, ARGS(x, w), NULL, 0), KILN_ERROR_ARGUMENT,
                   "has 1 outputs, and was given 0");
    assert_ramp(host, y, 0, 0);
    assert_ok(kiln_instance_run(instance, NULL, ARGS(x, w), &y, 1));
    assert_ramp(host, y, 1, 1);
}

static void a_refused_addition_leaves_no_trace(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = new_plan(host, NULL);
    kiln_instance *instance;
    assert_refused(kiln_plan_declare(plan, KILN_INPUT, FLOATS("x", .shape = "n, 2 * k")),
                   KILN_ERROR_COMPILE, "'k'");
    assert_refused(kiln_plan_declare(plan, KILN_INPUT, FLOATS("a b", .shape = "")),
                   KILN_ERROR_SYNTAX, "a b");
    declare(plan, KILN_INPUT, "x", "n");
    assert_refused(kiln_plan_declare(plan, KILN_OUTPUT, FLOATS("n", .shape = "")),
                   KILN_ERROR_ARGUMENT, "already has a 'n'");
    declare(plan, KILN_OUTPUT, "y", "n");
    assert_refused(kiln_plan_add_call(plan, "sort", "x, y"), KILN_ERROR_NOT_FOUND, "sort");
    assert_refused(kiln_plan_add_copy(plan, "y", "n"), KILN_ERROR_COMPILE, "a tensor is needed");
    assert_refused(kiln_instance_create(plan, NULL, &instance), KILN_ERROR_ARGUMENT,
                   "not finished");
    assert_null(kiln_plan_describe(plan));
    assert_ok(kiln_plan_add_fill(plan, "y", "1"));
    assert_ok(kiln_plan_add_copy(plan, "view(y, (8,), (1,))", "view(x, (8,), (1,), 1)"));
    assert_ok(kiln_plan_finish(plan));
    assert_refused(kiln_plan_add_copy(plan, "y", "x"), KILN_ERROR_ARGUMENT, "finished");

    const kiln_plan_info *info = kiln_plan_describe(plan);
    assert_int_equal(info->input_count + info->output_count + info->import_count, 2);
    kiln_arg x = planned_ramp(host, 8, 0), y = host_buffer(host, KILN_F32, 8, NULL);
    assert_refused(kiln_instance_run(planned_instance(plan), NULL, &x, 1, &y, 1),
                   KILN_ERROR_ARGUMENT,
                   "step 1: a view of 8 elements from 1 on is outside the 8 of x");
    assert_ramp(host, y, 0, 0);
}

/* Fails each call of the driver in turn, in a plain run, a capture and a move. */
static void a_failing_driver_leaks_nothing(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator's calls can be made to fail");
    static const char *const functions[] = {"cuMemAlloc",
                                            "cuLaunchKernelEx",
                                            "cuStreamCreate",
                                            "cuStreamBeginCapture",
                                            "cuGraphGetNodes",
                                            "cuGraphLaunch",
                                            "cuEventCreate",
                                            "cuGraphInstantiateWithFlags",
                                            "cuGraphExecKernelNodeSetParams"};
    kiln_plan *plan = chain(host);
    kiln_arg x[] = {planned_ramp(host, 8, 0), planned_ramp(host, 8, 0)};
    kiln_arg y = host_buffer(host, KILN_F32, 8, NULL);
    struct sim_counters before = sim->counters();
    for (uint32_t i = 0; i < LENGTH(functions); i++) {
        uint64_t nth = 0;
        for (bool spared = false; !spared;) {
            kiln_instance *instance = planned_instance(plan);
            sim->fail_call(functions[i], ++nth, 1);
            for (int run = 0; run < RUNS; run++)
                kiln_instance_run(instance, NULL, &x[run % 2], 1, &y, 1);
            spared = sim->fail_call(NULL, 0, 0);
            run_chain(host, instance, x[0], y, 8, 0);
            kiln_instance_destroy(instance);
        }
        assert_true(nth > 1);
    }
    assert_int_equal(sim->counters().live_allocations, before.live_allocations);
    assert_int_equal(sim->counters().live_streams, before.live_streams);
    assert_int_equal(sim->counters().live_events, before.live_events);
}

struct runner {
    kiln_instance *instance;
    kiln_stream stream;
    kiln_arg x, y;
    kiln_status status;
};

static void *run_often(void *data) {
    struct runner *runner = data;
    for (int i = 0; i < 3 * RUNS && runner->status == KILN_OK; i++)
        runner->status =
            kiln_instance_run(runner->instance, runner->stream, &runner->x, 1, &runner->y, 1);
    return NULL;
}

static void instances_run_side_by_side(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = chain(host);
    struct runner runners[3];
    pthread_t threads[LENGTH(runners)];
    for (uint32_t i = 0; i < LENGTH(runners); i++)
        runners[i] = (struct runner){planned_instance(plan), planned_stream(host),
                                     planned_ramp(host, N, (float)i),
                                     host_buffer(host, KILN_F32, N, NULL), KILN_OK};
    assert_ok(kiln_synchronize(host->runtime, NULL));
    for (uint32_t i = 0; i < LENGTH(runners); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_often, &runners[i]), 0);
    for (uint32_t i = 0; i < LENGTH(runners); i++)
        pthread_join(threads[i], NULL);
    for (uint32_t i = 0; i < LENGTH(runners); i++) {
        assert_ok(runners[i].status);
        planned_stream_destroy(host, runners[i].stream);
        assert_ramp(host, runners[i].y, (float)i + 4, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(replays_follow_the_addresses),
        ON_GPU(a_warm_run_is_one_graph_and_allocates_nothing),
        ON_BOTH(sizes_come_and_go_without_compiling),
        ON_BOTH(temporaries_share_the_hosts_workspace),
        ON_GPU(subscribers_see_replays),
        ON_GPU(the_hosts_capture_gets_plain_launches),
        ON_BOTH(a_plan_crosses_to_the_cpu_and_back),
        ON_GPU(cuda_and_triton_share_a_graph),
        ON_BOTH(copies_rearrange_and_fills_keep_to_their_views),
        ON_BOTH(products_are_right_in_every_layout),
        ON_BOTH(wrong_inputs_are_named),
        ON_GPU(the_cpus_share_of_a_plan_heeds_the_hosts_choice_of_remote_cache),
        ON_CPU(a_refused_addition_leaves_no_trace),
        ON_GPU(a_failing_driver_leaks_nothing),
        ON_BOTH(instances_run_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
