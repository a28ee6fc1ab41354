/* Plans from files in the style of torch.compile's. Each is test/kernels/plans/prologue.py, which
 * has the imports and the kernels, followed by a `call` of the test's own. */
#include "test/support/planned.h"
#include "test/support/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 3
};

static kiln_status try_load(struct host *host, const char *rest, kiln_plan_options options,
                            kiln_plan **plan) {
    options.size = sizeof options;
    options.path = "model.py";
    options.source = planned_file(rest);
    return kiln_plan_create(host->runtime, &options, plan);
}

static kiln_plan *load(struct host *host, const char *rest, const kiln_external *external) {
    kiln_plan *plan;
    assert_ok(try_load(host, rest, (kiln_plan_options){.externals = external, !!external}, &plan));
    return plan;
}

static kiln_extent measure(kiln_plan *plan, const kiln_arg *inputs, uint32_t count,
                           uint32_t index) {
    kiln_extent extent = {.size = sizeof extent};
    assert_ok(kiln_plan_measure(plan, inputs, count, index, &extent));
    return extent;
}

static const char dynamic[] =
    "def partition_0(args):\n"
    "    arg1_1, s0 = args\n"
    "    args.clear()\n"
    "    assert_size_stride(arg1_1, (s0, 4), (4, 1))\n"
    "    with torch.cuda._DeviceGuard(0):\n"
    "        torch.cuda.set_device(0)\n"
    "        buf0 = empty_strided_cuda((s0, 4), (4, 1), torch.float32)\n"
    "        affine_xnumel = max(4, 4*s0)\n"
    "        stream0 = get_raw_stream(0)\n"
    "        affine.run(arg1_1, buf0, affine_xnumel, stream=stream0)\n"
    "        buf1 = reinterpret_tensor(buf0, (4*s0, ), (1, ), 0); del buf0  # reuse\n"
    "        subtract.run(buf1, arg1_1, 4*s0, stream=stream0)\n"
    "    return (buf1, )\n"
    "class Runner:\n"
    "    def __init__(self, partitions):\n"
    "        self.partitions = partitions\n"
    "    def call(self, args):\n"
    "        arg0_1, arg1_1 = args\n"
    "        args.clear()\n"
    "        s0 = arg0_1\n"
    "        if not (s0 >= 2):\n"
    "            raise RuntimeError('s0 >= 2')\n"
    "        (buf1, ) = self.partitions[0]([arg1_1, s0])\n"
    "        return (buf1, None, math.floor(s0 / 2), reinterpret_tensor(buf1, (4, ), (1, ), 4),\n"
    "                reinterpret_tensor(arg1_1, (3, ), (1, ), 1), buf1, )\n"
    "runner = Runner(partitions=[partition_0])\n"
    "call = runner.call\n";

static void a_dynamic_file_has_every_kind_of_output(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = load(host, dynamic, NULL);
    kiln_instance *instance = planned_instance(plan);
    kiln_arg memory = planned_ramp(host, 400, 0);
    kiln_arg outputs[] = {host_buffer(host, KILN_F32, 400, NULL),
                          kiln_none(),
                          kiln_none(),
                          host_buffer(host, KILN_F32, 4, NULL),
                          host_buffer(host, KILN_F32, 3, NULL),
                          host_buffer(host, KILN_F32, 400, NULL)};
    static const int64_t lengths[] = {7, 33, 99, 33, 7, 99, 7};
    int compiles = 0;
    for (uint32_t i = 0; i < LENGTH(lengths); i++) {
        int64_t n = lengths[i];
        kiln_arg inputs[] = {kiln_int(n), planned_shaped(memory, 2, AXES(n, 4), NULL)};
        outputs[0].count = outputs[5].count = measure(plan, inputs, 2, 0).value.count;
        assert_int_equal(outputs[0].count, 4 * n);
        assert_int_equal(measure(plan, inputs, 2, 1).value.kind, KILN_ARG_NONE);
        assert_int_equal(measure(plan, inputs, 2, 2).value.as.i, n / 2);
        assert_ptr_equal(measure(plan, inputs, 2, 4).value.as.data, (float *)memory.as.data + 1);
        assert_ok(kiln_fill(host->runtime, NULL, outputs[0].as.data, 0, sizeof(float[400])));
        assert_ok(kiln_instance_run(instance, NULL, inputs, 2, outputs, LENGTH(outputs)));
        assert_ramp(host, outputs[0], 1, 1);
        assert_ramp(host, outputs[3], 5, 1);
        assert_ramp(host, outputs[4], 1, 1);
        assert_ramp(host, outputs[5], 1, 1);
        compiles = i ? compiles : host_event_count(KILN_EVENT_COMPILE);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), compiles);
    assert_refused(kiln_instance_run(instance, NULL,
                                     ARGS(kiln_int(1), planned_shaped(memory, 2, AXES(1, 4), NULL)),
                                     outputs, LENGTH(outputs)),
                   KILN_ERROR_ARGUMENT, "model.py:121: the plan needs not (not (arg0_1 >= 2))");
}

static const char described[] =
    "class Runner:\n"
    "  def call(self, args):\n"
    "    arg0_1, arg1_1, arg2_1 = args\n"
    "    arg0_1_size = arg0_1.size()\n"
    "    s1 = arg0_1_size[0]\n"
    "    assert_size_stride(arg0_1, (s1, ), (1, ))\n"
    "    assert_size_stride(arg1_1, (), ())\n"
    "    subtract.run(arg0_1, _tensor_constant0, min(s1, 5), stream=0)\n"
    "    buf0 = empty_strided_cuda((2, ), (1, ), torch.float32)\n"
    "    buf0.fill_(arg1_1.item())\n"
    "    return (buf0, )\n"
    "call = Runner().call\n"
    "def get_args():\n"
    "    from torch._dynamo.testing import rand_strided\n"
    "    global _tensor_constant0\n"
    "    _tensor_constant0 = rand_strided((5, ), (1, ), device='cuda:0', dtype=torch.float32)\n"
    "    arg0_1 = rand_strided((9, ), (1, ), device='cuda:0', dtype=torch.float32)\n"
    "    arg1_1 = rand_strided((), (), device='cpu', dtype=torch.float64)\n"
    "    arg2_1 = 12\n"
    "    return [arg0_1, arg1_1, arg2_1]\n";

static void a_file_describes_itself_and_takes_constants(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = load(host, described, NULL);
    const kiln_plan_info *info = kiln_plan_describe(plan);
    assert_int_equal(info->input_count, 3);
    assert_string_equal(info->inputs[0]->shape, "arg0_1.size(0)");
    assert_int_equal(info->inputs[0]->fixed_shape[0], -1);
    assert_int_equal(info->inputs[0]->example->shape[0], 9);
    assert_int_equal(info->inputs[1]->dtype, KILN_F64);
    assert_int_equal(info->inputs[1]->device, KILN_ON_HOST);
    assert_int_equal(info->inputs[2]->kind, KILN_ARG_INT);
    assert_string_equal(info->constants[0]->name, "_tensor_constant0");
    assert_string_equal(info->outputs[0]->name, "return0");
    assert_int_equal(info->kernel_count, 1);
    assert_int_equal(kiln_kernel_describe(info->kernels[0])->line, 49);

    kiln_instance *instance;
    kiln_named constant = {"_tensor_constant0", planned_ramp(host, 4, 0)};
    kiln_instance_options options = {sizeof options, 1, .constants = &constant};
    assert_refused(kiln_instance_create(plan, NULL, &instance), KILN_ERROR_NOT_FOUND,
                   "needs the constant '_tensor_constant0'");
    assert_refused(kiln_instance_create(plan, &options, &instance), KILN_ERROR_ARGUMENT,
                   "constant '_tensor_constant0' has shape (4), and the plan needs (5)");
    constant.value = planned_ramp(host, 5, 0);
    assert_ok(kiln_instance_create(plan, &options, &instance));
    double scale;
    kiln_arg inputs[] = {planned_ramp(host, 5, 0), kiln_tensor(&scale, KILN_F64, 0, NULL, NULL),
                         kiln_int(0)};
    kiln_arg y = host_buffer(host, KILN_F32, 2, NULL);
    inputs[1].device = KILN_ON_HOST;
    for (int run = 0; run < RUNS; run++) {
        scale = run ? 0.5 : 3;
        assert_ok(kiln_instance_run(instance, NULL, inputs, 3, &y, 1));
        assert_ramp(host, inputs[0], 0, (float)-run);
        assert_ramp(host, y, (float)scale, 0);
    }
}

static const char workspaces[] =
    "def call(args):\n"
    "    arg0_1, = args\n"
    "    assert_size_stride(arg0_1, (12, ), (1, ))\n"
    "    pool0 = empty_strided_cuda((64 + 48, ), (1, ), torch.uint8)\n"
    "    pool0.zero_()\n"
    "    buf0 = alloc_from_pool(pool0, 64, torch.float32, (12, ), (1, ))\n"
    "    subtract.run(buf0, arg0_1, 12, stream=0)\n"
    "    buf1 = buf0[0 * 8 : 1 * 8].view(2, 4).sum(dim=0)\n"
    "    buf2 = empty_strided_cuda((2, ), (1, ), torch.int64)\n"
    "    aten.randint.low_out(-9223372036854775808, 9223372036854775807, [2], out=buf2)\n"
    "    return (buf1, aten.view.dtype(buf2, torch.float64), buf0.view(3, 4).amax(dim=0))\n";

static void pools_reductions_and_seeds(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan = load(host, workspaces, NULL);
    kiln_instance *instance = planned_instance(plan);
    kiln_arg x = planned_ramp(host, 12, 0);
    kiln_arg outputs[] = {host_buffer(host, KILN_F32, 4, NULL),
                          host_buffer(host, KILN_F64, 2, NULL),
                          host_buffer(host, KILN_F32, 4, NULL)};
    int64_t seeds[RUNS + 1][2];
    for (int run = 0; run <= RUNS; run++) {
        assert_ok(kiln_instance_run(run < RUNS ? instance : planned_instance(plan), NULL, &x, 1,
                                    outputs, 3));
        assert_ramp(host, outputs[0], -4, -2);
        assert_ramp(host, outputs[2], 0, -1);
        host_read(host, outputs[1], seeds[run]);
        assert_true(seeds[run][0] != seeds[run][1]);
        assert_true(run == 0 || seeds[run][0] != seeds[run - 1][0]);
    }
    assert_memory_equal(seeds[0], seeds[RUNS], sizeof seeds[0]);
}

static const char formulas[] =
    "def call(args):\n"
    "    n, = args\n"
    "    n = n + 0\n"
    "    return (round(n / 4), math.trunc(math.sqrt(torch.sym_float(n))), "
    "math.ceil(math.log2(n)),\n"
    "            math.floor(100 * torch.sym_float(n) ** -0.5), round(abs(10 * math.cos(n))),\n"
    "            round(n * torch.sym_float(3) / -12))\n";

static void sizes_have_pythons_functions(void **state) {
    static const int64_t answers[][7] = {
        {10, 2, 3, 4, 31, 8, -2}, {14, 4, 3, 4, 26, 1, -4}, {64, 16, 8, 6, 12, 4, -16}};
    kiln_plan *plan = load(host_of(state), formulas, NULL);
    for (uint32_t i = 0; i < LENGTH(answers); i++)
        for (uint32_t k = 1; k < LENGTH(answers[i]); k++)
            assert_int_equal(measure(plan, ARGS(kiln_int(answers[i][0])), k - 1).value.as.i,
                             answers[i][k]);
    assert_refused(
        kiln_plan_measure(plan, ARGS(kiln_int(-1)), 0, &(kiln_extent){.size = sizeof(kiln_extent)}),
        KILN_ERROR_ARGUMENT, "has no value");
}

static const char optional[] =
    "from torch.cuda import nvtx\n"
    "import triton\n"
    "halve = AsyncCompile().triton('halve', '''\n"
    "import triton\n"
    "from torch._inductor.runtime import triton_heuristics\n"
    "@triton_heuristics.user_autotune(configs=[], triton_meta={'signature': {}},\n"
    "    inductor_meta={'grid_type': 'FixedGrid', 'fixed_grid': [3, 1, 1]})\n"
    "@triton.jit\n"
    "def halve(source, target):\n"
    "    at = [triton.language.program_id(0) * 2, 0]\n"
    "    target.store(at, source.load(at) / 2)\n"
    "''', device_str='cuda')\n"
    "either = AsyncCompile().multi_kernel('either', [affine, subtract],\n"
    "    arg_index={0: [slice(0, 2, None), slice(3, 4, None)], 1: [slice(1, 4, None)]})\n"
    "def call(args):\n"
    "    x, = args\n"
    "    assert_size_stride(x, (5, 8), (8, 1))\n"
    "    from torch.profiler import record_function\n"
    "    mark = nvtx._device_range_start('inference')\n"
    "    with record_function('graph'):\n"
    "        odd = empty_strided_cuda((5, 8), (8, 1), torch.float32)\n"
    "        either.run(x, odd, x, 40, stream=0)\n"
    "        y = empty_strided_cuda((5, 8), (8, 1), torch.float32)\n"
    "        describe = triton.tools.tensor_descriptor.TensorDescriptor.from_tensor\n"
    "        halve.run(describe(odd, [2, 8]), describe(y, [2, 8]), stream=0)\n"
    "    nvtx._device_range_end(mark)\n"
    "    return (y, )\n";

static void descriptors_alternatives_and_marks(void **state) {
    struct host *host = host_of(state);
    kiln_instance *instance = planned_instance(load(host, optional, NULL));
    for (int run = 0; run < RUNS; run++) {
        kiln_arg x = planned_shaped(planned_ramp(host, 40, (float)run), 2, AXES(5, 8), NULL);
        kiln_arg y = host_buffer(host, KILN_F32, 40, NULL);
        assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
        assert_ramp(host, y, (float)run + 0.5F, 1);
    }
}

/* ---- Externals ---- */

static const char mixed[] = "def call(args):\n"
                            "    arg0_1, = args\n"
                            "    assert_size_stride(arg0_1, (1000, ), (1, ))\n"
                            "    with torch.cuda._DeviceGuard(0):\n"
                            "        buf0 = empty_strided_cuda((1000, ), (1, ), torch.float32)\n"
                            "        affine.run(arg0_1, buf0, 1000, stream=get_raw_stream(0))\n"
                            "    buf1 = empty_strided_cpu((1000, ), (1, ), torch.float32)\n"
                            "    buf1.copy_(buf0, False)\n"
                            "    buf2 = empty_strided_cpu((1000, ), (1, ), torch.float32)\n"
                            "    cpp_fused_mul_0(buf1, buf2)\n"
                            "    buf3 = buf0; del buf0  # reuse\n"
                            "    buf3.copy_(buf2, False)\n"
                            "    subtract.run(buf3, arg0_1, 1000, stream=get_raw_stream(0))\n"
                            "    return (buf3, )\n";

/* Inductor may square in place, with one argument. */
static kiln_status square(void *user, const kiln_call *call) {
    kiln_call both = *call;
    both.args = (const kiln_arg *[]){call->args[0], call->args[call->arg_count - 1]};
    return planned_square(user, &both);
}

static void check_mixed(struct host *host, const char *path) {
    kiln_plan *plan;
    kiln_plan_options options = {sizeof options, KILN_PLAN_DESCRIBE_ONLY, .path = path};
    assert_ok(kiln_plan_create(host->runtime, &options, &plan));
    assert_int_equal(kiln_plan_describe(plan)->import_count, 1);
    const kiln_plan_import *import = kiln_plan_describe(plan)->imports[0];
    assert_non_null(strstr(import->signature, "float*"));
    assert_non_null(strstr(import->source, "kernel("));
    assert_refused(kiln_plan_load(host->runtime, path, &plan), KILN_ERROR_NOT_FOUND, import->name);

    kiln_external external = {.name = import->name, square};
    options = (kiln_plan_options){sizeof options, .path = path, .externals = &external, 1};
    assert_ok(kiln_plan_create(host->runtime, &options, &plan));
    kiln_instance *instance = planned_instance(plan);
    kiln_stream stream = planned_stream(host);
    for (int run = 0; run < RUNS; run++) {
        float got[1000];
        kiln_arg x = planned_ramp(host, 1000, (float)run),
                 y = host_buffer(host, KILN_F32, 1000, NULL);
        assert_ok(kiln_synchronize(host->runtime, NULL));
        assert_ok(kiln_instance_run(instance, stream, &x, 1, &y, 1));
        assert_ok(kiln_copy(host->runtime, stream, got, y.as.data, sizeof got));
        for (int i = run; i < 1000 + run; i++)
            assert_true(got[i - run] == (float)((2 * i + 1) * (2 * i + 1) - i));
    }
    planned_stream_destroy(host, stream);
}

static void a_file_mixes_the_cpu_and_the_gpu(void **state) {
    struct host *host = host_of(state);
    check_mixed(host, host_write_file(host, "mixed.py", planned_file(mixed)));
}

static void so_does_a_file_from_pytorch(void **state) {
    SKIP_UNLESS(getenv("MIXED_PLAN"), "MIXED_PLAN names no file from bench/peer/write_mixed.py");
    check_mixed(host_of(state), getenv("MIXED_PLAN"));
}

static const char fallback[] =
    "def call(args):\n"
    "    arg0_1, = args\n"
    "    assert_size_stride(arg0_1, (6, ), (1, ))\n"
    "    buf1 = empty_strided_cuda((6, ), (1, ), torch.float32)\n"
    "    affine.run(arg0_1, buf1, 6, stream=0)\n"
    "    buf0 = torch.ops.aten.split_up.default([buf1, None], (2, 3), mode='both')\n"
    "    buf2 = buf0[2]\n"
    "    assert_size_stride(buf2, (6, ), (1, ), 'torch.ops.aten.split_up.default')\n"
    "    assert_alignment(buf2, 16, 'torch.ops.aten.split_up.default')\n"
    "    return (buf2, )\n";

static kiln_status split_up(void *user, const kiln_call *call) {
    ++*(int *)user;
    assert_int_equal(call->arg_count, 4);
    assert_int_equal(call->args[0]->as.items[0].shape[0], 6);
    assert_int_equal(call->args[0]->as.items[1].kind, KILN_ARG_NONE);
    assert_int_equal(call->args[1]->as.items[1].as.i, 3);
    assert_string_equal(call->names[2], "mode");
    assert_string_equal(call->args[2]->as.string, "both");
    assert_string_equal(call->names[3], "return2");
    assert_int_equal(call->args[3]->dtype, KILN_I64);
    return kiln_fill(call->runtime, call->stream, call->args[3]->as.data, 0xff, sizeof(int64_t[6]));
}

static void an_external_gets_its_results_allocated(void **state) {
    struct host *host = host_of(state);
    int calls = 0;
    kiln_external external = {"aten.split_up", split_up, &calls, KILN_REPLAYABLE, "fp32, i1, i64"};
    kiln_instance *instance = planned_instance(load(host, fallback, &external));
    kiln_arg x = planned_ramp(host, 6, 0), y = {0};
    for (int run = 0; run < RUNS; run++) {
        y = host_buffer(host, KILN_I64, 6, NULL);
        assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
        assert_int_equal(host_read_int(host, y, 5), -1);
    }
    int before = calls;
    assert_ok(kiln_instance_run(instance, NULL, &x, 1, &y, 1));
    assert_int_equal(calls - before, host->options.device == KILN_DEVICE_CPU);
}

static void a_result_has_the_type_that_its_call_asks_for(void **state) {
    kiln_plan *plan;
    assert_ok(try_load(host_of(state),
                       "def call(args):\n"
                       "    order = aten.randperm.default(9, dtype=torch.int16, device='cuda')\n"
                       "    assert_size_stride(order, (9, ), (1, ))\n"
                       "    return (order, )\n",
                       (kiln_plan_options){.flags = KILN_PLAN_DESCRIBE_ONLY}, &plan));
    assert_int_equal(kiln_plan_describe(plan)->outputs[0]->dtype, KILN_I16);
}

static void what_is_unsupported_names_its_line(void **state) {
    static const struct {
        const char *statement;
        kiln_status status;
        const char *words;
    } mistakes[] = {
        {"b = a.nonzero()", KILN_ERROR_UNSUPPORTED, "no 'nonzero'"},
        {"u0 = a.item()", KILN_ERROR_UNSUPPORTED, "cannot depend on what it computes"},
        {"if n > 4: a.zero_()", KILN_ERROR_UNSUPPORTED, "cannot branch on n > 4"},
        {"torch.cuda.set_device(1)", KILN_ERROR_UNSUPPORTED, "not cuda:1"},
        {"torch.distributed.barrier()", KILN_ERROR_UNSUPPORTED, "torch.distributed.barrier"},
        {"empty_strided_cuda((2,), (1,), torch.complex64)", KILN_ERROR_UNSUPPORTED, "complex64"},
        {"empty_strided_cuda((1,) * 17, (1,) * 17, torch.bool)", KILN_ERROR_LIMIT, "17 axes"},
        {"assert_size_stride(a, (9,), (1,))", KILN_ERROR_COMPILE, "do not agree"},
        {"affine.run(a, a, 8, 1, 2, stream=0)", KILN_ERROR_ARGUMENT, "takes 3 arguments"},
        {"affine.run(aten.median(a), a, 8)", KILN_ERROR_UNSUPPORTED, "never states the shape"},
        {"for i in range(20): n = n * n", KILN_ERROR_LIMIT, "limit on one expression"},
        {"while True: a.zero_()", KILN_ERROR_LIMIT, "limit of 65536 steps"},
        {"aten.median(a); extern_kernels._grouped_mm(a)", KILN_ERROR_NOT_FOUND,
         "aten.median (line 104), extern_kernels._grouped_mm (line 104)"},
    };
    struct host *host = host_of(state);
    kiln_plan *plan;
    for (uint32_t i = 0; i < LENGTH(mistakes); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "def call(args):\n    a, n = args\n    assert_size_stride(a, (8,), (1,))\n"
                 "    %s\n    return ()\n",
                 mistakes[i].statement);
        assert_refused(try_load(host, text, (kiln_plan_options){0}, &plan), mistakes[i].status,
                       mistakes[i].words);
        if (!strstr(kiln_last_error(), "104"))
            fail_msg("there is no line in: %s", kiln_last_error());
        assert_null(plan);
    }
    assert_refused(try_load(host, "", (kiln_plan_options){0}, &plan), KILN_ERROR_NOT_FOUND,
                   "has no 'call'");
}

/* ---- The command ---- */

static void write_case(struct host *host, const char *name, int last) {
    char text[1024];
    snprintf(
        text, sizeof text,
        "{\"source\": \"model.py\", \"kernel\": \"call\", \"args\": ["
        "{\"name\": \"n\", \"type\": \"i64\", \"value\": 2},"
        "{\"name\": \"x\", \"type\": \"*fp32\", \"count\": 8, \"values\": [0, 1, 2, 3, 4, 5, 6, 7],"
        " \"shape\": [2, 4], \"stride\": [4, 1]}],"
        "\"expect\": [{\"name\": \"return3\", \"samples\": [5, 6, 7, %d], \"rtol\": 0,"
        " \"atol\": 0, \"sum_abs\": 26, \"sum_rtol\": 0, \"nonfinite\": 0}]}",
        last);
    host_write_file(host, name, text);
}

static void the_command_runs_graph_cases(void **state) {
    struct host *host = host_of(state);
    const char *device = host->options.device == KILN_DEVICE_CPU ? "cpu" : "cuda";
    host_write_file(host, "model.py", planned_file(dynamic));
    write_case(host, "right.json", 8);
    write_case(host, "wrong.json", 9);
    shell(1, "$KILN check --device %s %s/*.json", device, host->folder);
    shell_printed("wrong.json: return3[3], sample 3: got 8, want 9");
    shell_printed("1 passed, 1 failed");
    shell(0, "$KILN bench --json --pinned --device %s %s/right.json", device, host->folder);
    assert_true(json_number_value(json_object_get(json_array_get(shell_json(), 0), "us")) > 0);
    shell(0, "$KILN compile --verbose %s/right.json", host->folder);
    shell_printed("2 kernels");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_dynamic_file_has_every_kind_of_output),
        ON_BOTH(a_file_describes_itself_and_takes_constants),
        ON_BOTH(pools_reductions_and_seeds),
        ON_CPU(sizes_have_pythons_functions),
        ON_BOTH(descriptors_alternatives_and_marks),
        ON_BOTH(a_file_mixes_the_cpu_and_the_gpu),
        ON_BOTH(so_does_a_file_from_pytorch),
        ON_BOTH(an_external_gets_its_results_allocated),
        ON_CPU(a_result_has_the_type_that_its_call_asks_for),
        ON_CPU(what_is_unsupported_names_its_line),
        ON_BOTH(the_command_runs_graph_cases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
