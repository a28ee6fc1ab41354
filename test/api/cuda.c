/* CUDA C++ through NVRTC, and plain PTX. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static kiln_module *module_with(struct host *host, kiln_module_options options) {
    kiln_module *module;
    options.size = sizeof options;
    assert_ok(kiln_module_create(host->runtime, &options, &module));
    return module;
}

static kiln_module *cuda_module(struct host *host, const char *source) {
    return module_with(host, (kiln_module_options){.path = "test.cu", .source = source});
}

static kiln_kernel *kernel_with(kiln_module *module, const char *name,
                                kiln_kernel_options options) {
    kiln_kernel *kernel;
    options.size = sizeof options;
    options.grid = options.grid ? options.grid : "1";
    options.block = options.block ? options.block : "1";
    assert_ok(kiln_kernel_register(module, name, &options, &kernel));
    return kernel;
}

static kiln_kernel *plain_kernel(kiln_module *module, const char *name) {
    return kernel_with(module, name, (kiln_kernel_options){0});
}

#define CONFIGS(...) \
    .configs = (kiln_config[]){__VA_ARGS__}, .config_count = LENGTH(((kiln_config[]){__VA_ARGS__}))

static void a_second_process_neither_compiles_nor_tunes(void **state) {
    host_with_nvrtc(state);
    shell(0, "$BUILD/examples/transpose");
    shell_printed("compiled  TILE=32, ROWS=8");
    shell_printed("(just tuned)\n0 of 60000 elements are wrong");
    const char *output = shell(0, "LD_DEBUG=files $BUILD/examples/transpose 2>&1 | "
                                  "grep -v '^ *[0-9]*:.[ \t]' | grep -v '^ *[0-9]*:.$'");
    assert_non_null(strstr(output, "file=libcuda.so.1"));
    assert_non_null(strstr(output, "(remembered from an earlier run)\n0 of 60000"));
    assert_null(strstr(output, "compiled"));
    assert_null(strstr(output, "tried"));
    assert_null(strstr(output, "libnvrtc"));
    assert_null(strstr(output, "libkiln-llvm"));
}

static void declarations_are_read_with_no_compiler(void **state) {
    kiln_module *module =
        cuda_module(host_of(state),
                    "// __global__ void in_a_comment(int) {}\n"
                    "const char *text = R\"x(__global__ void in_a_string(int) {})\")x\";\n"
                    "#define LAUNCH(n) __launch_bounds__(n) /* __global__ void in_a_macro() {} */\n"
                    "__global__ void only_declared(int);\n"
                    "namespace a { namespace b::c {\n"
                    "template <typename T, int N = (1 << 3), class U = Pair<int, float>>\n"
                    "__global__ void LAUNCH(1'024) deep(const T *__restrict__ x, unsigned int n, "
                    "U, double d[],\n"
                    "                                   std::size_t size = 1 << 4) { if (n) { } }\n"
                    "} }\n"
                    "extern \"C\" { __global__ void plain(void) {} }\n");
    assert_string_equal(kiln_module_kernel_name(module, 0), "a::b::c::deep");
    assert_string_equal(kiln_module_kernel_name(module, 1), "plain");
    assert_null(kiln_module_kernel_name(module, 2));
    assert_null(kiln_kernel_parameter(plain_kernel(module, "plain"), 0));

    kiln_kernel *kernel = plain_kernel(module, "a::b::c::deep");
    char list[256] = "";
    const kiln_parameter *parameter;
    for (uint32_t i = 0; (parameter = kiln_kernel_parameter(kernel, i)); i++)
        sprintf(list + strlen(list), "%s:%s ", parameter->name,
                parameter->type ? parameter->type : "?");
    assert_string_equal(list, "x:? n:u32 arg2:? d:*fp64 size:u64 N:constexpr U:constexpr ");
    assert_int_equal(kiln_kernel_describe(kernel)->line, 7);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 0);
}

static void constants_become_macros_and_template_arguments(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_named base = {"BASE", kiln_int(1000)};
    kiln_module *module = module_with(
        host, (kiln_module_options){
                  .language = KILN_LANGUAGE_CUDA,
                  .values = &base,
                  .value_count = 1,
                  .compiler_options = "-std=c++20 -DEXTRA=20000",
                  .source = "#include <cstdint>\n"
                            "#ifndef BONUS\n#define BONUS 0\n#endif\n"
                            "template <class Wide, int A = 3, int B = A + 1, bool NEGATE = false>\n"
                            "__global__ void sum(std::int64_t *out) {\n"
                            "    int64_t all = EXTRA + BASE + BONUS + 10 * A + B + sizeof(Wide);\n"
                            "    *out = NEGATE ? -all : all;\n"
                            "}\n"});
    kiln_kernel *kernel = kernel_with(
        module, "sum",
        (kiln_kernel_options){CONFIGS({.text = "A=12 // 2, BONUS='100 * 3'"}, {.text = "A=7"})});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_launch_options launch = {.size = sizeof launch, .config = kiln_kernel_config(kernel, 0)};
    assert_ok(kiln_launch_with(kernel, NULL, ARGS(out, kiln_type(KILN_F64)), &launch));
    assert_int_equal(host_read_int(host, out, 0), 21000 + 300 + 60 + 7 + 8);
    launch.config = kiln_kernel_config(kernel, 1);
    assert_ok(kiln_launch_with(
        kernel, NULL, ARGS(out, kiln_string("char"), kiln_default(), kiln_bool(true)), &launch));
    assert_int_equal(host_read_int(host, out, 0), -(21000 + 70 + 8 + 1));
}

static const char mixed_source[] =
    "typedef long long index_t;\n"
    "typedef const float *input;\n"
    "typedef double real;\n"
    "struct Pair { short a, b; };\n"
    "enum Mode { OFF, ON };\n"
    "__global__ void mix(double *out, input in, const float *bias, index_t at, Pair pair, real r,\n"
    "                    bool twice, Mode mode, unsigned char small) {\n"
    "    double sum = in[at + 2] + (bias ? *bias : 0) + pair.a * pair.b + r + small;\n"
    "    *out = mode == ON && twice ? 2 * sum : sum;\n"
    "}\n";

static void arguments_are_checked_against_parameters(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_kernel *kernel = plain_kernel(cuda_module(host, mixed_source), "mix");
    kiln_arg out = host_buffer(host, KILN_F64, 1, NULL);
    kiln_arg in = host_buffer(host, KILN_F32, 2, (float[]){1, 2});
    kiln_arg half = kiln_float(0.5);
    half.dtype = KILN_F64;
    const int16_t pair[] = {3, -4};
    const kiln_arg good[] = {out,  in,          kiln_none(), kiln_int(-1), kiln_bytes(pair, 4),
                             half, kiln_int(1), kiln_int(1), kiln_int(200)};
    double result;
    assert_ok(kiln_launch(kernel, NULL, good, LENGTH(good)));
    host_read(host, out, &result);
    assert_true(result == 2 * (2 - 12 + 0.5 + 200));

    const struct {
        int slot;
        kiln_arg arg;
        const char *words;
    } mistakes[] = {
        {0, in, "'out': it must be *fp64, and is a buffer of fp32"},
        {1, out, "'in': it must be *fp32, and is *fp64"},
        {1, kiln_string("x"), "'in': CUDA C++ and PTX cannot take a string"},
        {3, in, "'at': it must be i64, and is *fp32"},
        {4, kiln_bytes(pair, 2), "'pair': it must be 4 raw bytes, and is 2 raw bytes"},
        {5, kiln_float(0.5), "'r': it must be fp64, and is fp32"},
        {7, kiln_int(INT64_C(1) << 40), "'mode': it must be an integer of 4 bytes, and is i64"},
        {8, kiln_none(), "'small': it must be u8, and is None"},
        {8, kiln_int(256), "256 does not fit u8"},
    };
    for (uint32_t i = 0; i < LENGTH(mistakes); i++) {
        kiln_arg args[LENGTH(good)];
        memcpy(args, good, sizeof good);
        args[mistakes[i].slot] = mistakes[i].arg;
        assert_refused(kiln_launch(kernel, NULL, args, LENGTH(args)), KILN_ERROR_ARGUMENT,
                       mistakes[i].words);
    }
    assert_refused(kiln_launch(kernel, NULL, good, 3), KILN_ERROR_ARGUMENT, "takes 9 arguments");
}

static void tuning_undoes_writes_through_pointers_that_are_not_const(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module = cuda_module(
        host, "typedef const float *input;\n"
              "struct Boxed { float *x; };\n"
              "__global__ void bump(float *x, input step) { x[threadIdx.x % 4] += *step; }\n"
              "__global__ void hidden(Boxed box) { *box.x += 1; }\n");
    kiln_kernel_options options = {CONFIGS({.text = "N=1"}, {.text = "N=2"}), .block = "N"};
    kiln_kernel *kernel = kernel_with(module, "bump", options);
    kiln_arg x = host_buffer(host, KILN_F32, 4, NULL);
    kiln_arg step = host_buffer(host, KILN_F32, 1, &(float){1});
    const kiln_binary *binary;
    kiln_resolution choice = {.size = sizeof choice};
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, step)));
    assert_true(host_read_float(host, x, 0) == 1);
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 2);
    /* The source never mentions N, so both configs have one binary. */
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
    assert_ok(kiln_kernel_compile(kernel, ARGS(x, step), NULL, &binary));
    assert_int_equal(binary->access[0], KILN_READS | KILN_WRITES);
    assert_int_equal(binary->access[1], KILN_READS);

    options.block = "1 + 0 * N";
    kernel = kernel_with(module, "hidden", options);
    kiln_arg box = kiln_bytes(&x.as.data, sizeof x.as.data);
    assert_ok(kiln_launch(kernel, NULL, &box, 1));
    assert_true(host_read_float(host, x, 0) == 2);
    assert_ok(kiln_kernel_resolve(kernel, &box, 1, NULL, &choice));
    assert_int_equal(choice.origin, KILN_ORIGIN_UNTIMED);
}

static void blocks_and_shared_memory_follow_each_call(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module =
        cuda_module(host, "extern __shared__ int pool[];\n"
                          "__global__ void __launch_bounds__(64) shape(long *out, int z, int n) {\n"
                          "    ((volatile int *)pool)[n - 1] = 0;\n"
                          "    *out = blockDim.x * 10000 + blockDim.y * 100 + blockDim.z;\n"
                          "}\n");
    kiln_kernel *kernel =
        kernel_with(module, "shape", (kiln_kernel_options){.block = "4, 2, z", .shared = "4 * n"});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(3), kiln_int(8))));
    assert_int_equal(host_read_int(host, out, 0), 40203);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(8), kiln_int(15000))));
    assert_int_equal(host_read_int(host, out, 0), 40208);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(9), kiln_int(8))),
                   KILN_ERROR_RESOURCES, "72 threads, and the limit is 64");
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(1), kiln_int(1 << 20))),
                   KILN_ERROR_RESOURCES, "shared memory is 4194304");
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(0), kiln_int(8))),
                   KILN_ERROR_ARGUMENT, "at least 1");

    kiln_kernel_options by_warps = {.size = sizeof by_warps,
                                    CONFIGS({.num_warps = 2, .maxnreg = 32}),
                                    .grid = "1",
                                    .shared = "4"};
    assert_ok(kiln_kernel_register(module, "shape", &by_warps, &kernel));
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(0), kiln_int(1))));
    assert_int_equal(host_read_int(host, out, 0), 640101);
}

static void configs_that_cannot_run_are_skipped(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_kernel *kernel = kernel_with(
        cuda_module(host, "__global__ void put(long *out) {\n"
                          "    static_assert(N != 3, \"never three\");\n"
                          "    *out = N;\n"
                          "}\n"),
        "put",
        (kiln_kernel_options){CONFIGS({.text = "N=3"}, {.text = "N=2000"}, {.text = "N=5"}),
                              .block = "N"});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_resolution choice = {.size = sizeof choice};
    assert_ok(kiln_kernel_tune(kernel, NULL, &out, 1, NULL, &choice));
    assert_int_equal(choice.trials[0]->status, KILN_ERROR_STATIC_ASSERT);
    assert_non_null(strstr(choice.trials[0]->reason, "test.cu(2)"));
    assert_int_equal(choice.trials[1]->status, KILN_ERROR_RESOURCES);
    assert_true(choice.trials[2]->won);
}

static int64_t run_file(struct host *host, const char *path) {
    host_restart(host);
    char search_path[300];
    snprintf(search_path, sizeof search_path, "%s/lib", host->folder);
    kiln_module *module =
        module_with(host, (kiln_module_options){.path = path, .search_path = search_path});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(plain_kernel(module, "put"), NULL, &out, 1));
    return host_read_int(host, out, 0);
}

static void the_key_covers_every_header(void **state) {
    struct host *host = host_with_nvrtc(state);
    shell(0, "mkdir -p %s/lib/inner", host->folder);
    host_write_file(host, "same.h", "#pragma once\n#include <outer.h>\nconstexpr int near = 1;\n");
    host_write_file(host, "lib/outer.h", "#include \"inner/middle.h\"\n");
    host_write_file(host, "lib/inner/middle.h", "  #  include \"same.h\" // its own\n");
    host_write_file(host, "lib/inner/same.h", "constexpr int far = 20;\n");
    host_write_file(host, "lib/named.h", "constexpr int named = 300;\n");
    char *path = strdup(host_write_file(
        host, "main.cu",
        "#include \"same.h\"\n#include \"./same.h\"\n"
        "#define HEADER <ROOT/named.h>\n#define ROOT inner/UP\n#define UP ..\n#include HEADER\n"
        "#if __has_include(\"late.h\")\n#include \"late.h\"\n"
        "#else\nconstexpr int late = 0;\n#endif\n"
        "__global__ void put(long *out) {\n"
        "    *out = near + far + named + late;\n}\n"));
    assert_int_equal(run_file(host, path), 321);
    assert_int_equal(run_file(host, path), 321);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
    host_write_file(host, "lib/inner/same.h", "constexpr int far = 40;\n");
    assert_int_equal(run_file(host, path), 341);
    host_write_file(host, "lib/named.h", "constexpr int named = 500;\n");
    assert_int_equal(run_file(host, path), 541);
    host_write_file(host, "late.h", "constexpr int late = 6000;\n");
    assert_int_equal(run_file(host, path), 6541);
    free(path);
}

static void a_header_that_the_key_would_miss_is_not_read(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module = cuda_module(host, "#define QUOTE(x) #x\n"
                                            "#include QUOTE(examples/transpose.cu)\n"
                                            "__global__ void k() {}\n");
    assert_refused(kiln_launch(plain_kernel(module, "k"), NULL, NULL, 0), KILN_ERROR_COMPILE,
                   "could not open source file");
}

static void the_toolkits_headers_are_found(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_kernel *kernel = plain_kernel(
        cuda_module(host,
                    "#include <cuda_fp16.h>\n#include <cuda/std/cstdint>\n#include <stdint.h>\n"
                    "template <class T> __global__ void widen(float *out, const T *in, half by) {\n"
                    "    *out = __half2float(*in * by);\n}\n"),
        "widen");
    kiln_arg out = host_buffer(host, KILN_F32, 1, NULL);
    kiln_arg three = host_buffer(host, KILN_F16, 1, &(uint16_t){0x4200});
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, three, kiln_float(0.5))));
    assert_true(host_read_float(host, out, 0) == 1.5F);
}

static void mistakes_are_refused_by_name(void **state) {
    struct host *host = host_with_nvrtc(state);
    kiln_module *module =
        cuda_module(host, "__global__ void k(int n) {\n    n = TILE + oops;\n}\n");
    kiln_kernel *kernel;
#define REFUSES(module, name, status, words, ...)                                                  \
    assert_refused(kiln_kernel_register(                                                           \
                       module, name,                                                               \
                       &(kiln_kernel_options){sizeof(kiln_kernel_options), __VA_ARGS__}, &kernel), \
                   status, words)
    REFUSES(module, "j", KILN_ERROR_NOT_FOUND, "no kernel named 'j'", .grid = "1");
    REFUSES(module, "k", KILN_ERROR_ARGUMENT, "TIEL", CONFIGS({.text = "TIEL=4"}));
    REFUSES(module, "k", KILN_ERROR_ARGUMENT, "THREADS", .block = "THREADS");
    REFUSES(module, "k", KILN_ERROR_ARGUMENT, "one to three", .block = "1, 1, 1, 1");
    REFUSES(host_module(host, "@triton.jit\ndef k():\n    pass\n"), "k", KILN_ERROR_ARGUMENT,
            "not for Triton", .block = "32");
    kernel = kernel_with(module, "k", (kiln_kernel_options){CONFIGS({.text = "TILE=4"})});
    assert_refused(kiln_launch(kernel, NULL, ARGS(kiln_int(1))), KILN_ERROR_COMPILE,
                   "test.cu(2): error: identifier \"oops\"");
    assert_null(strstr(kiln_last_error(), "/dev/null"));
    kiln_module_options options = {
        .size = sizeof options, .path = "a.cu", .source = "", .compiler_options = "-I/usr/include"};
    assert_refused(kiln_module_create(host->runtime, &options, &module), KILN_ERROR_ARGUMENT,
                   "search_path");
}

static void line_information_takes_any_path(void **state) {
    struct host *host = host_with_nvrtc(state);
    host->options.flags = KILN_LINE_INFORMATION;
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_80";
    host_restart(host);
    const kiln_module_options files[] = {
        {.path = "дом/a \"b\" \\c.cu", .source = "__global__ void k(int *x) { *x = 7; }\n"},
        {.path = "дом/a \"b\" \\c.py",
         .source = "import triton\n@triton.jit\ndef k(x):\n    triton.language.store(x, 7)\n"}};
    for (size_t i = 0; i < LENGTH(files); i++) {
        const kiln_binary *binary;
        assert_ok(kiln_kernel_compile(host_kernel(module_with(host, files[i]), "k", "1", NULL),
                                      ARGS(kiln_buffer(NULL, KILN_I32, 1)), NULL, &binary));
        SKIP_UNLESS(binary->assembled, "no assembler is installed");
    }
}

static void the_cpu_refuses_them(void **state) {
    kiln_kernel *kernel;
    kiln_module *module = cuda_module(host_of(state), "__global__ void k() {}");
    REFUSES(module, "k", KILN_ERROR_UNSUPPORTED, "cannot run on the CPU", .grid = "1");
}

static void ptx_is_a_source_too(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = module_with(
        host, (kiln_module_options){
                  .path = "scale.ptx",
                  .source = "\xef\xbb\xbf.version 7.0\r\n.target sm_75\n.address_size 64\n"
                            ".visible .entry scale(.param .u64 x, .param .f32 by, .param .u32 at)\n"
                            "{\n.reg .b64 %a<2>;\n.reg .b32 %i;\n.reg .f32 %f<2>;\n"
                            "ld.param.u64 %a0, [x];\nld.param.f32 %f0, [by];\n"
                            "ld.param.u32 %i, [at];\nmad.wide.u32 %a1, %i, STRIDE, %a0;\n"
                            "ld.f32 %f1, [%a1];\nmul.f32 %f1, %f1, %f0;\nst.f32 [%a1], %f1;\n"
                            "ret;\n}\n"});
    kiln_kernel *kernel = kernel_with(
        module, "scale",
        (kiln_kernel_options){CONFIGS({.text = "STRIDE=8"}, {.text = "STRIDE=8, maxnreg=32"})});
    kiln_arg x = host_buffer(host, KILN_F32, 3, (float[]){1, 2, 3});
    assert_ok(kiln_launch(kernel, NULL, ARGS(x, kiln_int(5), kiln_int(1))));
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 2);
    assert_true(host_read_float(host, x, 2) == 15);
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(5), x)), KILN_ERROR_ARGUMENT,
                   "'at': it must be an integer of 4 bytes");
    assert_refused(kiln_launch(kernel, NULL, ARGS(x, kiln_int(5), kiln_float(1))),
                   KILN_ERROR_ARGUMENT, "and is fp32");
}

/* The rest run in a process of their own, which has no driver and has not met NVRTC. */

static kiln_kernel *guest_kernel;
static _Atomic bool is_done;

static kiln_status compile_instance(int n) {
    const kiln_binary *binary;
    return kiln_kernel_compile(guest_kernel, ARGS(kiln_none(), kiln_int(n)), NULL, &binary);
}

static void *compile_several(void *failures) {
    for (int n = 0; n < 3; n++)
        *(int *)failures += compile_instance(n) != KILN_OK;
    is_done = true;
    return NULL;
}

static bool child_compiles(void) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(compile_instance(100));
    }
    return waitpid(child, &status, 0) == child && status == 0;
}

static int be_a_guest(void) {
    kiln_runtime_options where = {.size = sizeof where,
                                  .flags = KILN_NO_DISK_CACHE,
                                  .device = KILN_DEVICE_NONE,
                                  .target = "sm_90"};
    struct host host = {0};
    assert_ok(kiln_runtime_create(&where, &host.runtime));
    guest_kernel = plain_kernel(
        cuda_module(&host, "template <int N> __global__ void k(int *x) { *x = N; }"), "k");
    assert_false(host_has_mapped("libnvrtc"));
    assert_non_null(setlocale(LC_ALL, "C.UTF-8"));
    struct rlimit before, during;
    getrlimit(RLIMIT_STACK, &before);

    int failures = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, compile_several, &failures);
    for (bool has_forked = false; !is_done; usleep(200)) {
        getrlimit(RLIMIT_STACK, &during);
        assert_int_equal(during.rlim_cur, before.rlim_cur);
        if (!has_forked && host_has_mapped("libnvrtc"))
            assert_true(has_forked = child_compiles());
    }
    pthread_join(thread, NULL);
    assert_string_equal(setlocale(LC_ALL, NULL), "C.UTF-8");
    assert_false(host_has_mapped("libcuda.so"));
    assert_ptr_equal(signal(SIGINT, SIG_DFL), SIG_DFL);
    kiln_runtime_destroy(host.runtime);
    return failures;
}

static void the_process_is_left_as_it_was_and_may_fork(void **state) {
#ifdef __SANITIZE_THREAD__
    SKIP_UNLESS(false, "ThreadSanitizer lets no child of a threaded process start threads");
#endif
    host_with_nvrtc(state);
    assert_int_equal(host_run_self("guest", "", NULL), 0);
}

static void the_command_lists_and_compiles_them(void **state) {
    host_with_nvrtc(state);
    shell(0, "$KILN list examples/transpose.cu");
    shell_printed("transpose.cu:4: transpose\n  arguments  out, in, height: i32, width: i32, TILE");
    shell(0, "$KILN compile examples/transpose.cu --signature '*fp64, *fp64, i32, i32' "
             "--config 'TILE=32, ROWS=8' --emit ptx");
    shell_printed(".entry _Z9transposeIdLi32EE");
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "guest") == 0) {
        signal(SIGINT, SIG_DFL);
        return be_a_guest();
    }
    const struct CMUnitTest tests[] = {
        ON_GPU(a_second_process_neither_compiles_nor_tunes),
        ON_GPU(declarations_are_read_with_no_compiler),
        ON_GPU(constants_become_macros_and_template_arguments),
        ON_GPU(arguments_are_checked_against_parameters),
        ON_GPU(tuning_undoes_writes_through_pointers_that_are_not_const),
        ON_GPU(blocks_and_shared_memory_follow_each_call),
        ON_GPU(configs_that_cannot_run_are_skipped),
        ON_GPU(the_key_covers_every_header),
        ON_GPU(a_header_that_the_key_would_miss_is_not_read),
        ON_GPU(the_toolkits_headers_are_found),
        ON_GPU(mistakes_are_refused_by_name),
        ON_GPU(line_information_takes_any_path),
        ON_CPU(the_cpu_refuses_them),
        ON_GPU(ptx_is_a_source_too),
        ON_CPU(the_process_is_left_as_it_was_and_may_fork),
        ON_CPU(the_command_lists_and_compiles_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
