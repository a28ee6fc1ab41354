/* Finding kernels in a file, reading their decorators, and their fingerprints. */
#include "base/bits.h"
#include "codegen/triton/kernel.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define IMPORTS "import torch, triton\nimport triton.language as tl\n"
#define INDUCTOR_IMPORTS                                              \
    IMPORTS "from torch._inductor.runtime import triton_heuristics\n" \
            "from torch._inductor.runtime.hints import *\n"

static struct py *world;
static struct tl_device device;

static int close_world(void **state) {
    (void)state;
    if (world)
        py_destroy(world);
    world = NULL;
    return 0;
}

struct request {
    const char *source, *expression;
    const struct tl_kernel *kernel;
    const char *answer;
};

static struct py_module *load(struct py *py, const struct request *request) {
    tl_install_world(py, &device);
    return py_load_text(py, "k.py", request->source, strlen(request->source));
}

static void run_describe(struct py *py, void *data) {
    struct request *request = data;
    request->kernel = tl_find_kernel(py, load(py, request), request->expression);
}

static void run_list(struct py *py, void *data) {
    struct request *request = data;
    struct tl_names names = tl_list_kernels(py, load(py, request));
    struct text list = {.arena = py_arena(py)};
    for (int i = 0; i < names.count; i++)
        text_format(&list, "%s%s", i ? " " : "", names.items[i]);
    request->answer = text_string(&list);
}

static void run_evaluate(struct py *py, void *data) {
    struct request *request = data;
    struct py_frame *frame = py_module_frame(py, load(py, request));
    request->answer = py_repr(py, py_eval_text(frame, request->expression));
}

/* What it gives lasts until the next request. */
static kiln_status attempt(void (*body)(struct py *, void *), struct request *request) {
    close_world(NULL);
    world = py_create(NULL);
    return py_run(world, NULL, body, request);
}

static struct request ask(void (*body)(struct py *, void *), const char *source, const char *text) {
    struct request request = {.source = source, .expression = text};
    if (attempt(body, &request) != KILN_OK)
        fail_msg("%s", error_message());
    return request;
}

static const struct tl_kernel *describe(const char *source) {
    return ask(run_describe, source, "k").kernel;
}

static void assert_refused(const char *source, kiln_status status, const char *message) {
    assert_int_equal(attempt(run_describe, &(struct request){.source = source, .expression = "k"}),
                     status);
    if (!strstr(error_message(), message))
        fail_msg("wanted: %s\ngot: %s", message, error_message());
}

static void kernels_are_found_however_they_are_written(void **state) {
    (void)state;
    static const char source[] = IMPORTS "import functools, numba, absent\n"
                                         "from triton import jit as J\n"
                                         "quiet = functools.partial(triton.jit, debug=False)\n"
                                         "@J\ndef aliased(): pass\n"
                                         "@absent.wrap\n@triton.jit(noinline=True)\n"
                                         "def wrapped(): pass\n"
                                         "@quiet\ndef partial(): pass\n"
                                         "@numba.jit\ndef foreign(): pass\n"
                                         "@torch.compiler.disable\ndef host(): pass\n"
                                         "if torch.version.hip:\n"
                                         "    @triton.jit\n    def amd(): pass\n"
                                         "else:\n"
                                         "    @triton.jit\n    def nvidia(): pass\n"
                                         "def plain(): pass\n"
                                         "called = triton.jit(plain)\n"
                                         "tuned = triton.autotune([], [])(called)\n";
    assert_string_equal(ask(run_list, source, NULL).answer,
                        "aliased wrapped partial nvidia called tuned");
    assert_string_equal(ask(run_describe, source, "tuned").kernel->name, "plain");
    assert_refused(IMPORTS "@triton.jit\ndef something(): pass", KILN_ERROR_NOT_FOUND,
                   "k.py has no kernel 'k'; it has something");
    static const char shadowed[] = IMPORTS "@triton.jit\ndef kept(): pass\n"
                                           "_kept = kept\n"
                                           "def kept(): pass\n"
                                           "@triton.jit\ndef lost(): pass\n"
                                           "def lost(): pass\n"
                                           "def late(): pass\n"
                                           "@triton.jit\ndef late(): pass\n";
    assert_string_equal(ask(run_list, shadowed, NULL).answer, "_kept late");
    static const char guarded[] = "import absent\nREADY = bool(absent.probe())\n"
                                  "if READY:\n    import triton\n@triton.jit\ndef k(): pass\n";
    assert_string_equal(ask(run_list, guarded, NULL).answer, "k");
    assert_refused(guarded, KILN_ERROR_COMPILE, "'READY' is needed at k.py:3");
    assert_refused("def k(): pass", KILN_ERROR_NOT_FOUND, "not a @triton.jit kernel");
    assert_refused(IMPORTS "@triton.jit(do_not_specialise=[])\ndef k(): pass", KILN_ERROR_COMPILE,
                   "did you mean 'do_not_specialize'?");
}

static void annotations_give_types(void **state) {
    (void)state;
    const struct tl_kernel *kernel = describe(
        IMPORTS "C = tl.constexpr\n"
                "@triton.jit(do_not_specialize=['a', 2], do_not_specialize_on_alignment=['b'])\n"
                "def k(a: tl.int64, b: 'const float16*', c: float, d: tl.pointer_type(tl.int8),\n"
                "      e: torch.Tensor, f: Missing, g: tl.const, h: C, i: 'tl.constexpr' = 3):\n"
                "    pass");
    static const kiln_dtype types[9] = {KILN_I64, KILN_F16, KILN_F32, KILN_I8};
    assert_int_equal(kernel->parameter_count, COUNT_OF(types));
    for (int i = 0; i < COUNT_OF(types); i++) {
        const struct tl_parameter *parameter = &kernel->parameters[i];
        assert_int_equal(parameter->dtype, types[i]);
        assert_int_equal(parameter->is_pointer, i == 1 || i == 3);
        assert_int_equal(parameter->is_const, i == 1 || i == 6);
        assert_int_equal(parameter->is_constexpr, i >= 7);
        assert_int_equal(parameter->do_not_specialize, i == 0 || i == 2);
        assert_int_equal(parameter->do_not_specialize_on_alignment, i == 1);
        assert_int_equal(parameter->default_value != NULL, i == 8);
    }
}

static void layers_are_read_outermost_first(void **state) {
    (void)state;
    const struct tl_kernel *kernel = describe(
        IMPORTS "from triton.runtime.autotuner import Autotuner\n"
                "class Logged(Autotuner):\n"
                "    def __init__(self, fn, **options):\n"
                "        super().__init__(fn, fn.arg_names, reset_to_zero=['x'],\n"
                "                         restore_value=None, **options)\n"
                "        self.pre_hook = print\n"
                "CONFIGS = [triton.Config({'B': b}, num_warps=b // 16) for b in (32, 64)]\n"
                "@triton.heuristics({'E': lambda a: a['n'] % 2 == 0, 'F': lambda a: 1})\n"
                "@lambda fn: Logged(fn, configs=CONFIGS, key=['n'], post_hook=print,\n"
                "                   prune_configs_by={'top_k': 1})\n"
                "@triton.jit\n"
                "def k(x, n, B: tl.constexpr, E: tl.constexpr, F: tl.constexpr): pass");
    assert_int_equal(kernel->layer_count, 2);
    assert_int_equal(kernel->layers[0].kind, TL_LAYER_HEURISTICS);
    assert_int_equal(kernel->layers[0].heuristic_count, 2);
    assert_string_equal(kernel->layers[0].heuristics[1].name, "F");
    const struct tl_autotune *tuner = &kernel->layers[1].autotune;
    assert_null(kernel->layers[1].problem);
    assert_int_equal(tuner->config_count, 2);
    assert_int_equal(tuner->configs[1].num_warps, 4);
    assert_int_equal(tuner->configs[1].num_stages, 3);
    assert_string_equal(tuner->key.items[0], "n");
    assert_string_equal(tuner->reset_to_zero.items[0], "x");
    assert_null(tuner->pre_hook);
    assert_non_null(tuner->post_hook);
    assert_int_equal(tuner->top_k->integer, 1);
}

static void a_decorator_that_needs_python_spoils_only_its_layer(void **state) {
    (void)state;
    const struct tl_kernel *kernel =
        describe(IMPORTS "import settings\n"
                         "@settings.trace\n"
                         "@triton.autotune(configs=settings.configs(), key=['n'])\n"
                         "@triton.heuristics({'E': lambda a: True})\n"
                         "@triton.jit\ndef k(n, E: tl.constexpr): pass");
    assert_int_equal(kernel->layer_count, 3);
    assert_int_equal(kernel->layers[0].kind, TL_LAYER_OTHER);
    assert_non_null(strstr(kernel->layers[0].problem, "settings.trace"));
    assert_int_equal(kernel->layers[1].kind, TL_LAYER_AUTOTUNE);
    assert_non_null(strstr(kernel->layers[1].problem, "settings.configs"));
    assert_null(kernel->layers[2].problem);
    assert_int_equal(kernel->layers[2].heuristic_count, 1);

    assert_refused(IMPORTS "import settings\n"
                           "if settings.FAST:\n    @triton.jit\n    def k(a): pass\n"
                           "else:\n    @triton.jit\n    def k(b): pass\n",
                   KILN_ERROR_COMPILE, "settings.FAST");
}

static void a_wrapper_may_read_the_kernels_parameters(void **state) {
    (void)state;
    static const char source[] =
        IMPORTS "@triton.jit(do_not_specialize=['n'])\ndef k(n, B: tl.constexpr = 8): pass\n"
                "key = k.cache_key\n";
    static const char *const answers[][2] = {
        {"[(p.num, p.name, p.is_constexpr, p.do_not_specialize, p.has_default) for p in k.params]",
         "[(0, 'n', False, True, False), (1, 'B', True, False, True)]"},
        {"k.params[1].default, list(k.signature.parameters), len([key])", "(8, ['n', 'B'], 1)"},
    };
    for (int i = 0; i < COUNT_OF(answers); i++)
        assert_string_equal(ask(run_evaluate, source, answers[i][0]).answer, answers[i][1]);
}

static void a_wrapper_may_pose_as_the_plain_function(void **state) {
    (void)state;
    const struct tl_kernel *kernel =
        describe(IMPORTS "import functools\n"
                         "class Launcher:\n"
                         "    def __init__(self, fn):\n"
                         "        self.fn = fn\n"
                         "        functools.update_wrapper(self, fn.fn)\n"
                         "@Launcher\n@triton.jit\ndef k(n): pass");
    assert_int_equal(kernel->layer_count, 0);
}

static void check_row_sum(const struct tl_kernel *kernel) {
    const struct tl_inductor *inductor = kernel->inductor;
    assert_string_equal(inductor->category, "reduction");
    assert_string_equal(inductor->reduction_hint, "OUTER");
    assert_memory_equal(inductor->size_hints, ((int64_t[]){8, 0, 0, 64, 0}),
                        sizeof inductor->size_hints);
    assert_string_equal(kernel->parameters[0].signature, "*fp16");
    assert_true(kernel->parameters[0].divisible_by_16);
    assert_false(kernel->parameters[1].divisible_by_16);
    assert_int_equal(kernel->parameters[1].constant->integer, 1);
    assert_true(kernel->debug);
    assert_false(kernel->check_overflows);
}

static void both_of_inductors_spellings_say_the_same(void **state) {
    (void)state;
    check_row_sum(describe(
        INDUCTOR_IMPORTS "@triton_heuristics.reduction(\n"
                         "    size_hints={'x': 8, 'r0_': 64}, reduction_hint=ReductionHint.OUTER,\n"
                         "    triton_meta={'signature': {'p': '*fp16', 'n': 'constexpr'},\n"
                         "        'device': DeviceProperties(type='cuda', index=0, cc=90),\n"
                         "        'constants': {'n': 1},\n"
                         "        'configs': [{(0,): [['tt.divisibility', 16]]}]})\n"
                         "@triton.jit\ndef k(p, n): pass"));
    check_row_sum(describe(
        IMPORTS "from triton.compiler.compiler import AttrsDescriptor\n"
                "from torch._inductor.ir import ReductionHint\n"
                "from torch._inductor.triton_heuristics import reduction\n"
                "@reduction(size_hints=[8, 64], reduction_hint=ReductionHint.OUTER,\n"
                "    triton_meta={'signature': {0: '*fp16', 1: 'i32'}, 'device': 0,\n"
                "        'constants': {1: 1},\n"
                "        'configs': [AttrsDescriptor(divisible_by_16=(0,), equal_to_1=(1,))]})\n"
                "@triton.jit\ndef k(p, n): pass"));
}

static void questions_are_answered_from_the_device(void **state) {
    (void)state;
    static const char *const answers[][2] = {
        {"torch.cuda.get_device_capability(0)", "(8, 6)"},
        {"torch.cuda.get_device_name()", "'A10'"},
        {"torch.cuda.get_device_properties(torch.device('cuda:0')).multi_processor_count", "72"},
        {"triton.runtime.driver.active.get_current_target().arch", "86"},
        {"triton.runtime.driver.active.utils.get_device_properties(0)['max_shared_mem']", "101376"},
        {"tl.target_info.cuda_capability_geq(9)", "False"},
        {"torch.utils._triton.has_triton(), torch.utils._triton.has_triton_tma()", "(True, False)"},
        {"torch.version.hip, torch.xpu.is_available()", "(None, False)"},
        {"hasattr(torch, 'npu'), getattr(torch.version, 'musa', 0)", "(False, 0)"},
        {"hasattr(torch.version, 'git_version'), hasattr(tl.extra, 'intel')", "(True, False)"},
        {"[bool(find_spec('triton.experimental.' + n)) for n in ('gluon', 'x')]", "[True, False]"},
        {"torch.finfo(torch.half).max, torch.finfo(torch.float8_e4m3fn).max", "(65504.0, 448.0)"},
        {"torch.finfo(torch.bfloat16).tiny == 2.0 ** -126", "True"},
        {"torch.iinfo(torch.int8).min, torch.long.itemsize", "(-128, 8)"},
        {"[triton.next_power_of_2(n) for n in (0, 1, 5, 8)], triton.cdiv(7, 2)",
         "([0, 1, 8, 8], 4)"},
        {"isinstance(tl.cdiv, triton.JITFunction), isinstance(1, torch.Tensor)", "(True, False)"},
    };
    static const char source[] = IMPORTS "from importlib.util import find_spec\n";
    device = (struct tl_device){"A10", .capability = 86, .processors = 72, .shared_bytes = 101376};
    for (int i = 0; i < COUNT_OF(answers); i++)
        assert_string_equal(ask(run_evaluate, source, answers[i][0]).answer, answers[i][1]);
    device = (struct tl_device){0};
}

#define HELPER(factor) "@triton.jit\ndef scale(x):\n    return x * " factor "\n"
#define KERNEL "@triton.jit\ndef k(p):\n    tl.store(p, scale(tl.load(p)))\n"

static void a_fingerprint_covers_all_that_is_reached_and_no_more(void **state) {
    (void)state;
    const struct tl_kernel *kernel = describe(IMPORTS "N = tl.constexpr(2)\n" HELPER("N") KERNEL);
    struct digest plain = kernel->fingerprint;
    struct digest placed = kernel->placed_fingerprint;

    kernel = describe(IMPORTS "# moved\n" KERNEL "M = 7\nN = tl.constexpr(1 + 1)\n" HELPER("(N)"));
    assert_true(digest_equal(kernel->fingerprint, plain));
    assert_false(digest_equal(kernel->placed_fingerprint, placed));

    kernel = describe(IMPORTS "N = tl.constexpr(3)\n" HELPER("N") KERNEL);
    assert_false(digest_equal(kernel->fingerprint, plain));
    kernel = describe(IMPORTS "N = tl.constexpr(2)\n" HELPER("-N") KERNEL);
    assert_false(digest_equal(kernel->fingerprint, plain));
}

static void a_place_follows_its_code(void **state) {
    (void)state;
    int32_t place = tl_place_of(describe(IMPORTS HELPER("2") KERNEL), "k.py", 5, 16);
    const struct tl_kernel *moved = describe(IMPORTS KERNEL HELPER("(\n\n  2)"));
    const struct py_node *node = tl_node_at(moved, place);
    assert_int_equal(node->integer, 2);
    assert_int_equal(node->line, 10);
    assert_int_equal(tl_place_of(moved, "other.py", 10, 3), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_found_however_they_are_written),
        cmocka_unit_test(annotations_give_types),
        cmocka_unit_test(layers_are_read_outermost_first),
        cmocka_unit_test(a_decorator_that_needs_python_spoils_only_its_layer),
        cmocka_unit_test(a_wrapper_may_read_the_kernels_parameters),
        cmocka_unit_test(a_wrapper_may_pose_as_the_plain_function),
        cmocka_unit_test(both_of_inductors_spellings_say_the_same),
        cmocka_unit_test(questions_are_answered_from_the_device),
        cmocka_unit_test(a_fingerprint_covers_all_that_is_reached_and_no_more),
        cmocka_unit_test(a_place_follows_its_code),
    };
    return cmocka_run_group_tests(tests, NULL, close_world);
}
