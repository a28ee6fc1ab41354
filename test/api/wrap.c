/* kiln wrap: what it generates is built, with every warning an error, and run. */
#include "test/support/host.h"
#include "test/support/shell.h"
#include "test/support/weights.h"

#include <string.h>

#define STRICT " -Wall -Wextra -Wshadow -Wpedantic -Werror -trigraphs -Iinclude -I$TMPDIR"
#define WRAP_KERNELS "$KILN wrap test/wrap/kernels.json --define SUPPLIED=42 --output $TMPDIR/ops"

/* Builds $TMPDIR/host from a host and the generated source of that name. */
static void build_host(const char *host, const char *name) {
    shell(0, "cc -std=c99" STRICT " -Wconversion -Wmissing-prototypes -fsyntax-only $TMPDIR/%s.c",
          name);
    shell(0,
          "cc -std=c99" STRICT " -Wno-pedantic %s $TMPDIR/%s.c -o $TMPDIR/host" SHELL_WITH_KILN
          " -ldl",
          host, name);
}

/* Away from the sources, which the host must not need. */
static void run_host(const struct host *host, const char *arguments) {
    bool on_cpu = kiln_runtime_describe(host->runtime)->device == KILN_DEVICE_CPU;
    shell(0, "cd $TMPDIR && KILN_DEVICE=%s ./host %s", on_cpu ? "cpu" : "cuda", arguments);
}

static void kernels_run_through_their_functions(void **state) {
    struct host *host = host_of(state);
    shell(0, WRAP_KERNELS);
    build_host("test/wrap/kernels_host.c", "ops");
    run_host(host, "");
}

static void a_plan_goes_to_the_cpu_and_back_on_the_hosts_stream(void **state) {
    struct host *host = host_of(state);
    shell(0, "$KILN wrap test/wrap/detour.json --output $TMPDIR/detour");
    build_host("test/wrap/detour_host.c", "detour");
    run_host(host, "");
}

static void write_graph_weights(const char *layout) {
    char header[512];
    snprintf(header, sizeof header,
             "{'__metadata__': {'arg0_1': 'layer */ weight', 'arg1_1': 'rows', 'arg2_1': 'class'},"
             " 'layer */ weight': {%s, 'data_offsets': [0, 16]},"
             " '_tensor_constant0': {'dtype': 'F32', 'shape': [2, 2], 'data_offsets': [16, 32]}}",
             layout);
    weights_write(shell_path("model.safetensors"), header, (float[]){1, 2, 3, 4, 0, 10, 10, 0}, 32);
}

#define WRAP_GRAPH "$KILN wrap test/wrap/graph.py --output $TMPDIR/model"
#define WITH_WEIGHTS " --weights $TMPDIR/model.safetensors"

static void a_compiled_model_takes_weights_and_externals(void **state) {
    struct host *host = host_of(state);
    write_graph_weights("'dtype': 'F32', 'shape': [2, 2]");
    shell(0, WRAP_GRAPH WITH_WEIGHTS " && cat $TMPDIR/model.h");
    shell_printed("cpp_negate_0(float*, const int64_t)");
    shell_printed("int64_t rows, kiln_f32_2d class_,");
    build_host("test/wrap/graph_host.c", "model");
    run_host(host, "model.safetensors");
}

static void a_recipe_says_what_externals_return(void **state) {
    (void)state;
    shell_write("draw.py", "import torch\ndef call(args):\n"
                           "    order = torch.ops.aten.randperm.default(9, device='cuda')\n"
                           "    torch._C._dynamo.guards.assert_size_stride(order, (9,), (1,))\n"
                           "    return (order,)\n");
    shell(1, "$KILN wrap $TMPDIR/draw.py --output $TMPDIR/draw");
    shell_printed("the external needs `results`");
    shell_write("draw.json",
                "{\"version\": 1, \"plans\": [{\"name\": \"run\", \"file\": \"draw.py\","
                " \"results\": {\"aten.randperm\": \"i64\"}}]}");
    shell(0, "$KILN wrap $TMPDIR/draw.json --output $TMPDIR/draw && cat $TMPDIR/draw.h");
    shell_printed("kiln_i64_buffer return0");
    shell_printed("aten.randperm");
}

static void the_wrong_weights_are_refused(void **state) {
    (void)state;
    shell(1, WRAP_GRAPH);
    shell_printed("needs the constant '_tensor_constant0'");
    write_graph_weights("'dtype': 'I32', 'shape': [2, 2]");
    shell(1, WRAP_GRAPH WITH_WEIGHTS);
    shell_printed("is i32, and the plan takes fp32");
    write_graph_weights("'dtype': 'F32', 'shape': [4, 1]");
    shell(1, WRAP_GRAPH WITH_WEIGHTS);
    shell_printed("has the shape (4, 1), and the plan takes (2, 2)");
}

/* With a plan of the same interface in place of PyTorch's. */
static void the_guides_program_runs(void **state) {
    struct host *host = host_of(state);
    weights_write(shell_path("model.safetensors"),
                  "{'table': {'dtype': 'F32', 'shape': [3, 2], 'data_offsets': [0, 24]}}",
                  (float[]){0, 1, 0.25f, 0.75f, 0.5f, 0.5f}, 24);
    shell(0, "cp test/wrap/lookup.json test/wrap/kernels.py $TMPDIR &&"
             " $KILN wrap $TMPDIR/lookup.json --output $TMPDIR/model && rm $TMPDIR/kernels.py");
    build_host("examples/pytorch/tag.c", "model");
    run_host(host, "model.safetensors 2 0 1");
    shell_printed("0.500000 0.500000\n0.000000 1.000000\n0.250000 0.750000\n");
}

static void write_file(void *path, const void *bytes, uint64_t size) {
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* The bundle brings its grid, its config and the file that its kernel imports. */
static void a_bundle_is_embedded_whole(void **state) {
    struct host *host = host_of(state);
    shell_write("factors.py", "import triton.language as tl\nTWO = tl.constexpr(2)\n");
    shell_write("twice.py",
                "import triton, triton.language as tl\nfrom factors import TWO\n"
                "@triton.jit\ndef twice(x, n, STEP: tl.constexpr):\n"
                "    x += STEP * tl.program_id(0)\n    tl.store(x, TWO * tl.load(x))\n");
    kiln_module *module;
    assert_ok(kiln_module_load(host->runtime, shell_path("twice.py"), &module));
    kiln_kernel *kernel = host_kernel(module, "twice", "n", "STEP=1");
    assert_ok(kiln_kernel_prepare(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(2)), NULL));
    assert_ok(kiln_bundle_export(&kernel, NULL, 1, write_file, (void *)shell_path("twice.kiln")));

    shell(0, "cd $TMPDIR && rm factors.py twice.py &&"
             " $KILN wrap twice.kiln --signature '*fp32, i32' --output one && rm twice.kiln");
    build_host("test/wrap/twice_host.c", "one");
    run_host(host, "");
}

static void a_cuda_kernel_is_wrapped_too(void **state) {
    struct host *host = host_of(state);
    shell_skip_unless("$KILN doctor --json | grep NVRTC | grep '\"found\": true'",
                      "NVRTC is not installed");
    shell_write("twice.cu", "extern \"C\" __global__ void twice(float *x, int n) {\n"
                            "    x[threadIdx.x] *= 2;\n}\n");
    shell(0, "cd $TMPDIR && $KILN wrap twice.cu --kernel twice --signature '*fp32, i32' --grid 1"
             " --block n --output one && rm twice.cu");
    build_host("test/wrap/twice_host.c", "one");
    run_host(host, "");
}

/* No flag turns a warning into an error here. */
static void a_wrong_argument_does_not_compile(void **state) {
    (void)state;
    static const char *const calls[] = {
        "ops_scale(ops, 0, f32, f32, 2, 3)", /* the right one */
        "ops_scale(ops, 0, f32, f64, 2, 3)",      "ops_scale(ops, 0, f32, on_host, 2, 3)",
        "ops_scale(ops, 0, f32, f32.data, 2, 3)", "ops_scale(ops, 0, f32, 2, f32, 3)",
        "ops_scale(ops, 0, f32, f32, 2)",         "ops_corners(ops, 0, f32, f32, matrix)",
    };
    shell(0, WRAP_KERNELS " && $KILN wrap test/wrap/detour.json --output $TMPDIR/detour");
    for (uint32_t i = 0; i < LENGTH(calls); i++) {
        shell_write("call.c",
                    "#include \"ops.h\"\n#include \"detour.h\"\n"
                    "kiln_f32_buffer f32; kiln_f64_buffer f64; kiln_host_f32_buffer on_host;\n"
                    "kiln_f32_2d matrix;\n"
                    "kiln_status call(ops_wrapper *ops) { return %s; }\n",
                    calls[i]);
        shell(i > 0, "cc -w -fsyntax-only -Iinclude $TMPDIR/call.c");
        shell(i > 0, "c++ -x c++ -std=c++20 -w -fsyntax-only -Iinclude $TMPDIR/call.c");
    }
}

static void an_inductor_kernel_needs_no_flags(void **state) {
    (void)state;
    shell_write(
        "fused.py",
        "import triton, triton.language as tl\n"
        "from torch._inductor.runtime import triton_heuristics\n"
        "@triton.jit\ndef helper(x):\n    return x\n"
        "@triton_heuristics.pointwise(size_hints={'x': 4}, filename=__file__, triton_meta={\n"
        "    'signature': {'out': '*bf16', 'ks0': 'constexpr', 'xnumel': 'i64', 'XBLOCK': "
        "'constexpr'},\n"
        "    'constants': {'ks0': 1}}, inductor_meta={'grid_type': 'Grid1D'})\n"
        "@triton.jit\ndef fill(out, ks0, xnumel, XBLOCK: tl.constexpr):\n"
        "    tl.store(out, helper(ks0))\n");
    shell(0, "cd $TMPDIR && $KILN wrap fused.py --output fused && cat fused.h fused.c | tr -s ' "
             "\n' ' '");
    shell_printed("kiln_stream stream, kiln_bf16_buffer out, int64_t xnumel);");
    shell_printed("kiln_default(), /* ks0 */");
}

static void a_files_name_stays_text(void **state) {
    (void)state;
    const char *name = "k\"\n#error ?\?) \xff\\.py";
    shell(0, "cp examples/softmax.py '%s'", shell_path(name));
    shell(0,
          "$KILN wrap '%s' --name '/* int' --signature '*fp32, *fp32, i32, i32, 16, 1'"
          " --path '*/\"?\?/' --output \"$TMPDIR/my-ops 2.h\"",
          shell_path(name));
    shell(0,
          "cc -std=c99" STRICT " -c \"$TMPDIR/my-ops 2.c\" -o $TMPDIR/ops.o && nm $TMPDIR/ops.o");
    shell_printed("T my_ops_2_int\n");
}

static void a_mistake_is_explained_and_nothing_is_written(void **state) {
    (void)state;
#define SOFTMAX "examples/softmax.py --signature "
    static const char *const lines[][2] = {
        {"examples/softmax.py", "softmax does not declare its types, so it needs a signature"},
        {SOFTMAX "'*fp32, *fp32'", "the signature has no entry for 'rows'"},
        {SOFTMAX "'*fp32, *fp32, i32, i32, 8, 1, 1'", "takes 6 arguments, and the signature has 7"},
        {SOFTMAX "'*float'", "there is no type '*float'"},
        {SOFTMAX "'tensordesc<fp32[4'", "there is no type"},
        {SOFTMAX "'*fp32, fp32, i32, i32, 8, 1'", "softmax.py:14"},
        {SOFTMAX "'*fp32' --grid 'cdiv(row, 2)'", "'row'"},
        {SOFTMAX "'*fp32' --config 'ROWS=\"a\\0b\"'", "holds a NUL"},
        {"test/wrap/kernels.json", "SUPPLIED"},
        {"$TMPDIR/importer.py --signature '*fp32'", "helper"},
        {"$TMPDIR/nul.json", "byte 1 is NUL"},
        {"$TMPDIR/typo.json", "grids"},
        {"$TMPDIR/step.json", "run: step 1: the recipe has no kernel called 'k'"},
        {"$TMPDIR/newer.json", "reads only a recipe with \"version\": 1"},
    };
    shell_write("helper.py", "import triton.language as tl\nONE = tl.constexpr(1)\n");
    shell_write("importer.py", "import triton, triton.language as tl\nfrom helper import ONE\n"
                               "@triton.jit\ndef k(out):\n    tl.store(out, ONE)\n");
    shell_write("nul.py", "#%c", 0);
#define RECIPE(name, text) shell_write(name, "{\"version\": " text "}")
    RECIPE("nul.json", "1, \"plans\": [{\"name\": \"run\", \"file\": \"nul.py\"}]");
    RECIPE("typo.json", "1, \"kernels\": [{\"file\": \"a\", \"kernel\": \"k\", \"grids\": \"1\"}]");
    RECIPE("step.json",
           "1, \"plans\": [{\"name\": \"run\", \"steps\": [{\"launch\": \"k\", \"args\": \"\"}]}]");
    RECIPE("newer.json", "2, \"novelty\": 1");
    for (uint32_t i = 0; i < LENGTH(lines); i++) {
        shell(1, "$KILN wrap %s --output $TMPDIR/refused", lines[i][0]);
        shell_printed(lines[i][1]);
    }
    shell(1, "test -e $TMPDIR/refused.h");
    shell(
        0,
        "$KILN wrap $TMPDIR/importer.py --signature '*fp32' --path $TMPDIR --output $TMPDIR/found");
}

static void only_generated_files_are_replaced(void **state) {
    (void)state;
    shell(0, WRAP_KERNELS " && cp $TMPDIR/ops.c $TMPDIR/first.c");
    shell(0, WRAP_KERNELS " && cmp $TMPDIR/ops.c $TMPDIR/first.c");
    shell_write("mine.c", "int main;\n");
    shell(1, "$KILN wrap test/wrap/detour.json --output $TMPDIR/mine");
    shell_printed("mine.c was not generated, so it will not be replaced");
    assert_string_equal(shell(0, "cat $TMPDIR/mine.*"), "int main;\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(kernels_run_through_their_functions),
        ON_GPU(a_plan_goes_to_the_cpu_and_back_on_the_hosts_stream),
        ON_BOTH(a_compiled_model_takes_weights_and_externals),
        cmocka_unit_test(a_recipe_says_what_externals_return),
        cmocka_unit_test(the_wrong_weights_are_refused),
        ON_BOTH(the_guides_program_runs),
        ON_BOTH(a_bundle_is_embedded_whole),
        ON_GPU(a_cuda_kernel_is_wrapped_too),
        cmocka_unit_test(a_wrong_argument_does_not_compile),
        cmocka_unit_test(an_inductor_kernel_needs_no_flags),
        cmocka_unit_test(a_files_name_stays_text),
        cmocka_unit_test(a_mistake_is_explained_and_nothing_is_written),
        cmocka_unit_test(only_generated_files_are_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
